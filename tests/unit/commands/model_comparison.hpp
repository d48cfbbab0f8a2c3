#pragma once

#include <climits>
#include <format>
#include <set>

#include "tests/unit/commands/fixture.hpp"
#include "tests/unit/commands/model.hpp"

namespace holdfast::test {

// Applies each operation to the server and to the model, and compares their replies.
class ModelComparison {
 public:
  explicit ModelComparison(std::size_t key_count, int grace_ms = 0)
      : server({.grace = Duration{grace_ms}}) {
    // Like a lease, a grace period includes its last millisecond.
    if (grace_ms > 0) model_state_.grace_end = grace_ms + 1;
    // Each shard has its own token counter, so keys in different shards have independent tokens.
    const auto first_token =
        static_cast<std::int64_t>(std::to_underlying(make_token_from_clock(server.clock)));
    std::set<std::size_t> shards;
    for (std::string name = "a"; keys.size() < key_count; ++name[0]) {
      if (shards.insert(Store::get_shard_index(server.store.make_key(name).hash)).second) {
        keys[name] = {&model_state_, first_token};
      }
    }
  }

  void expect_reply(const std::string& request, const std::string& expected) {
    history_ += request + "\n";
    const Reply reply = client_("{}", request);
    EXPECT_EQ(reply.is_error() ? reply.text.substr(0, 3) : reply.to_string(), expected) << history_;
  }

  void lock(const std::string& key, const model::LockRequest& lock_request) {
    expect_reply(format_lock_command(key, lock_request), keys.at(key).lock(lock_request));
  }

  // Sends a blocking LOCK on a new connection, and returns the index of that connection.
  std::size_t send_blocking_lock(const std::string& key, const model::LockRequest& lock_request,
                                 int timeout) {
    const std::size_t id = waits_.size();
    const std::string request =
        std::format("{} BLOCK {}", format_lock_command(key, lock_request), timeout);
    history_ += request + "\n";
    waits_.push_back({&server.connect(), key, timeout > 0 ? model_state_.now + timeout : INT_MAX});
    waits_[id].client->send("{}", request);
    if (const std::string reply = keys.at(key).lock(lock_request); reply != "nil") {
      model_state_.wait_replies[id] = reply;
    } else {
      keys.at(key).add_waiter(lock_request, id);
    }
    return id;
  }

  std::size_t unlock(const std::string& key, const std::string& owner) {
    return keys.at(key).remove_holders_if(
        [&](const model::Holder& holder) { return holder.owner == owner; });
  }

  void disconnect(std::size_t id) {
    if (id >= waits_.size()) return;
    history_ += std::format("disconnect {}\n", id);
    waits_[id].client->disconnect();
    keys.at(waits_[id].key).remove_waiter(id);
  }

  // The sweeper expires leases if `uses_sweeper` is true, and a request does otherwise. The result
  // must be the same.
  void advance_time(int duration_ms, bool uses_sweeper) {
    history_ += std::format("advance {}\n", duration_ms);
    model_state_.now += duration_ms;
    if (!uses_sweeper) {
      server.clock.advance(Duration{duration_ms});
      StringList request{"MISLOCKED"};
      for (const auto& [name, key] : keys) request.push_back(name);
      client_.call(request);
    }
    server.advance(Duration{uses_sweeper ? duration_ms : 0});
    for (auto& [name, key] : keys) {
      key.remove_holders_if(
          [&](const model::Holder& holder) { return holder.deadline < model_state_.now; });
    }
    for (std::size_t id = 0; id < waits_.size(); ++id) {
      if (waits_[id].deadline < model_state_.now) keys.at(waits_[id].key).remove_waiter(id);
    }
  }

  void compare_keys() {
    for (const auto& [name, key] : keys) {
      EXPECT_EQ(client_("LOCKINFO {}", name), key.format_info()) << history_;
    }
  }

  void compare_string_reads(const std::string& name) {
    const StringList expected = keys.at(name).format_string_reads();
    expect_reply("GET " + name, expected[0]);
    expect_reply("EXISTS " + name, expected[1]);
    expect_reply("PTTL " + name, expected[2]);
  }

  void compare_waits() {
    for (std::size_t id = 0; id < waits_.size(); ++id) {
      const std::string expected = std::exchange(model_state_.wait_replies[id], {});
      if (waits_[id].client->is_closed()) continue;
      const std::optional<Reply> reply = waits_[id].client->try_receive();
      const std::string actual = reply ? reply->to_string() : "";
      EXPECT_EQ(actual.starts_with("ERR") ? "ERR" : actual, expected) << id << "\n" << history_;
    }
  }

  void compare_keyspace_queries() {
    std::multiset<std::string> held_keys;
    std::size_t lease_count = 0;
    for (const auto& [name, key] : keys) {
      if (!key.holders.empty()) held_keys.insert(name);
      lease_count += key.holders.size();
    }
    const Reply page = client_("SCAN 0 COUNT 100");
    std::multiset<std::string> scanned;
    for (const Reply& key : page[1].elements) scanned.insert(key.text);
    EXPECT_EQ(scanned, held_keys) << history_;
    EXPECT_EQ(client_("LOCKS").elements.size(), lease_count) << history_;
    expect_reply("DBSIZE", std::to_string(held_keys.size()));
    expect_reply("PURGE", "0");
  }

  TestServer server;
  std::map<std::string, model::Key> keys;

 private:
  struct Wait {
    TestClient* client;
    std::string key;
    int deadline;
  };

  static std::string format_lock_command(const std::string& key,
                                         const model::LockRequest& lock_request) {
    return std::format("LOCK {} {} PX {} {}{}{}", key, lock_request.owner, lock_request.ttl,
                       lock_request.mode,
                       lock_request.label.empty() ? "" : " LABEL " + lock_request.label,
                       lock_request.takeover_token == 0
                           ? ""
                           : std::format(" TAKEOVER {}", lock_request.takeover_token));
  }

  TestClient& client_ = server.connect();
  model::ModelState model_state_;
  std::vector<Wait> waits_;
  std::string history_;
};

}  // namespace holdfast::test
