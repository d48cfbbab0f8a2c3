// Compares the server with the model in model.hpp, on random histories and on every order of the
// events that can race with a blocked LOCK.
#include <format>
#include <random>
#include <sstream>

#include "server/base/logging.hpp"
#include "tests/unit/commands/model_comparison.hpp"

namespace holdfast::test {
namespace {

class RandomHistory : public ModelComparison {
 public:
  explicit RandomHistory(unsigned seed)
      : ModelComparison(3, seed % 3 == 0 ? 100 : 0), random_(seed) {}

  void step() {
    const std::string name = draw_key();
    model::Key& key = keys.at(name);
    const std::string mode = StringList{"", "SHARED", "LIMIT 2", "LIMIT 3"}[random_() % 4];
    model::LockRequest lock_request{
        .owner = std::format("o{}", draw_below(6)),
        .ttl = 1 + draw_below(150),
        .mode = key.holders.empty() || draw_below(3) == 0 ? mode : key.holders[0].mode,
        .label = draw_below(3) == 0 ? std::format("l{}", draw_below(2)) : ""};
    const std::int64_t token = key.next_token - 1 - draw_below(3);

    const int kind = draw_below(20);
    if (kind < 6) {
      if (kind < 2) lock_request.takeover_token = token;
      lock(name, lock_request);
    } else if (kind < 10) {
      latest_wait_index_ = send_blocking_lock(name, lock_request, draw_below(3) * draw_below(60));
    } else if (kind < 12) {
      advance_time(draw_below(50), kind == 10);
    } else if (kind == 12) {
      disconnect(latest_wait_index_ - random_() % 3);
    } else if (kind == 13) {
      expect_reply(std::format("TOUCH {} {}", name, lock_request.owner),
                   key.touch(lock_request.owner, 0) ? "1" : "0");
    } else if (kind == 14) {
      expect_reply(std::format("UNLOCK {} {}", name, lock_request.owner),
                   std::to_string(unlock(name, lock_request.owner)));
    } else if (kind == 15) {
      force_release(name, draw_below(2) == 0 ? token : 0);
    } else if (kind == 16) {
      compare_keyspace_queries();
      compare_string_reads(name);
    } else {
      run_batch_command(kind - 17, {name, draw_key()}, {lock_request.owner, lock_request.ttl});
    }
  }

 private:
  int draw_below(unsigned bound) { return static_cast<int>(random_() % bound); }
  std::string draw_key() { return std::next(keys.begin(), draw_below(3))->first; }

  void force_release(const std::string& name, std::int64_t token) {
    const auto matches_token = [&](const model::Holder& holder) {
      return token == 0 || holder.token == token;
    };
    const std::string revoke =
        "REVOKE " + name + (token == 0 ? "" : std::format(" TOKEN {}", token));
    model::Key& key = keys.at(name);
    if (draw_below(2) == 0) {
      for (model::Holder& holder : key.holders) holder.revoked |= matches_token(holder);
      expect_reply(revoke, std::to_string(std::ranges::count_if(key.holders, matches_token)));
    } else {
      const bool purge = token == 0 && draw_below(2) == 0;
      expect_reply(purge ? "PURGE MATCH " + name + " FORCE" : revoke + " NOW",
                   std::to_string(key.remove_holders_if(matches_token)));
    }
  }

  void run_batch_command(int kind, const StringList& names,
                         const model::LockRequest& lock_request) {
    const auto before = keys;
    StringList replies;
    for (const std::string& name : names) {
      if (kind == 0) replies.push_back(keys.at(name).lock(lock_request));
      if (kind == 1) {
        replies.emplace_back(keys.at(name).touch(lock_request.owner, lock_request.ttl) ? "1" : "0");
      }
      if (kind == 2) replies.push_back(std::to_string(unlock(name, lock_request.owner)));
    }
    std::string reply = std::format("[{}]", join(replies, ", "));
    for (const char* failure : {"nil", "ERR"}) {
      if (std::ranges::count(replies, failure) == 0) continue;
      keys = before;
      reply = failure;
    }
    expect_reply(
        std::format("{} {} {} KEYS 2 {}", std::array{"MLOCK", "MTOUCH", "MUNLOCK"}.at(kind),
                    lock_request.owner, kind == 2 ? "" : std::format("PX {}", lock_request.ttl),
                    join(names, " ")),
        reply);
  }

  std::mt19937 random_;
  std::size_t latest_wait_index_ = 0;
};

TEST(Model, MatchesServerOnRandomHistories) {
  std::ostringstream audit_lines;
  const logging::ScopedRedirect redirect(audit_lines);
  for (unsigned seed = 0; seed < 30 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomHistory history(seed);
    for (int step = 0; step < 150 && !HasFailure(); ++step) {
      history.step();
      history.compare_waits();
      history.compare_keys();
    }
  }
}

enum class RaceEvent : std::uint8_t { release, expiry, timeout, retry, disconnect, notification };

// A holds the key, and B and then C wait. The timeout, retry and disconnect apply to the waiter at
// `waiter_index`. No wakeup is delivered before RaceEvent::notification.
void run_race(const std::vector<RaceEvent>& order, std::size_t waiter_index) {
  const auto get_event_time = [&](RaceEvent event) {
    return 10 * static_cast<int>(std::ranges::find(order, event) - order.begin()) + 5;
  };
  ModelComparison comparison(1);
  const std::string key = comparison.keys.begin()->first;
  const std::array<model::LockRequest, 2> requests{{{"B", 1000}, {"C", 1000}}};
  comparison.lock(key, {"A", get_event_time(RaceEvent::expiry)});
  for (std::size_t i = 0; i < 2; ++i) {
    comparison.send_blocking_lock(key, requests[i],
                                  i == waiter_index ? get_event_time(RaceEvent::timeout) : 0);
  }
  comparison.server.delays_notifications = true;
  for (const RaceEvent event : order) {
    if (event == RaceEvent::release) {
      comparison.expect_reply("UNLOCK " + key + " A", std::to_string(comparison.unlock(key, "A")));
    }
    if (event == RaceEvent::retry) comparison.send_blocking_lock(key, requests[waiter_index], 0);
    if (event == RaceEvent::disconnect) comparison.disconnect(waiter_index);
    if (event == RaceEvent::notification) comparison.server.delays_notifications = false;
    comparison.advance_time(10, true);
  }
  for (int round = 0; round < 2; ++round) {
    comparison.compare_waits();
    comparison.compare_keys();
    comparison.advance_time(1001, true);
  }
}

TEST(Model, MatchesServerOnEveryOrderOfRacingEvents) {
  using enum RaceEvent;
  std::vector order{release, expiry, timeout, retry, disconnect, notification};
  do {
    for (const std::size_t waiter_index : {0U, 1U}) run_race(order, waiter_index);
  } while (!HasFailure() && std::ranges::next_permutation(order).found);
}

}  // namespace
}  // namespace holdfast::test
