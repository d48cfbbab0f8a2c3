#pragma once

#include <algorithm>
#include <format>
#include <map>

#include "server/base/text.hpp"
#include "tests/support/reply.hpp"

// An unoptimized reference model of the lease rules for one key. Replies are in the format of
// Reply::to_string(), and times are in milliseconds.
namespace holdfast::test::model {

struct LockRequest {
  std::string owner;
  int ttl = 0;
  std::string mode;  // empty (exclusive), SHARED or LIMIT n
  std::string label;
  std::int64_t takeover_token = 0;
};

struct Holder : LockRequest {
  std::int64_t token = 0;
  int grant_time = 0;
  int deadline = 0;
  bool revoked = false;
};

struct Waiter : LockRequest {
  std::size_t connection = 0;
};

struct ModelState {
  int get_remaining_grace() const { return std::max(grace_end - now, 0); }
  bool in_grace() const { return now < grace_end; }

  int now = 0;
  int grace_end = 0;
  std::map<std::size_t, std::string> wait_replies;  // for completed waits, by connection
};

struct Key {
  ModelState* state;
  std::int64_t next_token;
  std::vector<Holder> holders;
  std::vector<Waiter> waiters;

  template <typename List>
  static auto* find_by_owner(List& list, const std::string& owner) {
    const auto found = std::ranges::find(list, owner, &LockRequest::owner);
    return found == list.end() ? nullptr : &*found;
  }

  bool is_compatible(const LockRequest& request) const {
    if (holders.empty()) return !state->in_grace();
    if (request.mode.empty() || request.mode != holders[0].mode ||
        find_by_owner(holders, request.owner)) {
      return false;
    }
    return request.mode == "SHARED" || holders.size() < std::stoul(request.mode.substr(6));
  }

  std::string grant(const LockRequest& request) {
    holders.push_back({request, next_token, state->now, state->now + request.ttl});
    return std::to_string(next_token++);
  }

  void grant_to_waiters() {
    for (; !waiters.empty() && is_compatible(waiters[0]); waiters.erase(waiters.begin())) {
      state->wait_replies[waiters[0].connection] = grant(waiters[0]);
    }
  }

  template <typename Predicate>
  std::size_t remove_holders_if(Predicate predicate) {
    const std::size_t removed_count = std::erase_if(holders, predicate);
    grant_to_waiters();
    return removed_count;
  }

  bool touch(const std::string& owner, int ttl) {
    Holder* existing = find_by_owner(holders, owner);
    if (existing == nullptr || existing->revoked) return false;
    existing->deadline = std::max(existing->deadline, state->now + (ttl > 0 ? ttl : existing->ttl));
    existing->ttl = std::max(existing->ttl, ttl);
    return true;
  }

  std::string lock(const LockRequest& request) {
    if (Holder* existing = find_by_owner(holders, request.owner);
        existing != nullptr && !existing->revoked) {
      if (existing->mode != request.mode) return "ERR";
      touch(request.owner, request.ttl);
      if (!request.label.empty()) existing->label = request.label;
      return std::to_string(existing->token);
    }
    if (holders.empty()) return state->in_grace() ? "nil" : grant(request);
    const std::string& mode = holders[0].mode;
    if (mode.starts_with("LIMIT") && request.mode.starts_with("LIMIT") && mode != request.mode) {
      return "ERR";
    }
    if (request.takeover_token == 0) {
      return waiters.empty() && is_compatible(request) ? grant(request) : "nil";
    }

    Key candidate = *this;
    const auto is_takeover_target = [&](const Holder& holder) {
      return holder.token == request.takeover_token;
    };
    if (std::erase_if(candidate.holders, is_takeover_target) == 0 ||
        !candidate.is_compatible(request)) {
      return "nil";
    }
    holders = candidate.holders;
    std::string token = grant(request);
    if (const Waiter* existing = find_by_owner(waiters, request.owner)) {
      remove_waiter(existing->connection);
    }
    grant_to_waiters();
    return token;
  }

  void add_waiter(LockRequest request, std::size_t connection) {
    if (Waiter* existing = find_by_owner(waiters, request.owner)) {
      state->wait_replies[existing->connection] = "nil";
      if (request.label.empty()) request.label = existing->label;
      *existing = {request, connection};
    } else {
      waiters.push_back({request, connection});
    }
    grant_to_waiters();
  }

  void remove_waiter(std::size_t connection) {
    if (std::erase_if(waiters,
                      [&](const Waiter& waiter) { return waiter.connection == connection; }) > 0) {
      state->wait_replies[connection] = "nil";
    }
    grant_to_waiters();
  }

  // The replies to GET, EXISTS and PTTL. An error is given by its first three letters.
  StringList format_string_reads() const {
    if (!holders.empty()) {
      if (!holders[0].mode.empty()) return {"WRO", "WRO", "WRO"};
      return {holders[0].owner, "1", std::to_string(holders[0].deadline - state->now)};
    }
    if (!state->in_grace()) return {"nil", "0", "-2"};
    return {"<grace-period>", "1", std::to_string(state->get_remaining_grace())};
  }

  std::string format_info() const {
    StringList holder_maps;
    int time_until_free = state->get_remaining_grace();
    for (const Holder& holder : holders) {
      time_until_free = std::max(time_until_free, holder.deadline - state->now);
      holder_maps.push_back(std::format(
          "[owner, {}, label, {}, token, {}, ttl_ms, {}, lease_ms, {}, age_ms, {}{}]", holder.owner,
          holder.label.empty() ? "nil" : holder.label, holder.token, holder.deadline - state->now,
          holder.ttl, state->now - holder.grant_time, holder.revoked ? ", revoked, 1" : ""));
    }
    const std::string mode = holders.empty() ? "" : holders[0].mode;
    const char* vacant_state = state->in_grace() ? "grace" : "free";
    const bool has_limit = mode.starts_with("LIMIT");
    const char* mode_name = mode.empty() ? "exclusive" : (has_limit ? "limit" : "shared");
    return std::format("[state, {}, mode, {}, waiters, {}, free_in_ms, {}, holders, [{}]{}]",
                       holders.empty() ? vacant_state : "held", holders.empty() ? "nil" : mode_name,
                       waiters.size(), time_until_free, join(holder_maps, ", "),
                       has_limit ? ", limit, " + mode.substr(6) : "");
  }
};

}  // namespace holdfast::test::model
