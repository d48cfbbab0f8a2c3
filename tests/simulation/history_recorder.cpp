#include "tests/simulation/history_recorder.hpp"

#include <algorithm>

#include "server/dispatch/owner_digest.hpp"

namespace holdfast::simulation {
namespace {

using Operation = Call::Operation;

// The errors that a correct client can receive. All but the first mean that the command had no
// effect.
constexpr auto expected_errors = std::to_array<std::string_view>(
    {"TRYAGAIN this node", "TRYAGAIN no new lease", "TRYAGAIN the key is being handed", "READONLY",
     "OOM", "WRONGTYPE", "NOSCRIPT", "EXECABORT", "ERR contradictory mode",
     "ERR the lease has been revoked", "ERR FLUSH"});

Token parse_token(const Reply& reply) { return Token{static_cast<std::uint64_t>(reply.integer())}; }
Duration parse_duration(const Reply& reply) {
  return reply == -1 ? infinite_ttl : Duration{reply.integer()};
}

class KeyRecorder {
 public:
  KeyRecorder(History& history, KeyId key, Simulator& simulator, const Call& call,
              OperationInterval interval)
      : service_history_(history),
        history_(history.keys[key]),
        simulator_(simulator),
        call_(call),
        interval_(interval) {}

  void record_attempt(CallResult result, Duration waited = {}) {
    using Kind = Attempt::Kind;
    const auto add = [&](Kind kind, LeaseIdentity identity) -> Attempt& {
      return history_.attempts.emplace_back(
          Attempt{interval_, identity, kind, result.outcome, call_.ttl});
    };
    if (call_.operation <= Operation::set) {
      Attempt& acquire = add(Kind::acquire, {call_.identity.owner, result.token});
      acquire.block_timeout = call_.block_timeout;
      acquire.waited = waited;
      acquire.creates_string_key = call_.operation != Operation::lock;
      acquire.is_multi_key = call_.keys.size() > 1;
      acquire.bypasses_queue =
          call_.operation == Operation::set || call_.takeover_token != Token::none;
    }
    if (call_.operation == Operation::set) add(Kind::end, {});
    if (call_.takeover_token != Token::none) add(Kind::end, {any_owner, call_.takeover_token});
    if (call_.operation == Operation::touch || call_.operation == Operation::reschedule) {
      add(Kind::renew, call_.identity).replaces_deadline = call_.operation == Operation::reschedule;
    }
    if (call_.operation >= Operation::reschedule && call_.operation <= Operation::purge) {
      add(Kind::end, call_.identity);
    }
    if (call_.operation == Operation::revoke) add(Kind::revoke, call_.identity);
  }

  CallResult record_outcome(const Reply& reply, Duration waited) {
    if (!reply.is_nil() && !reply.is_integer() && reply.text != "OK") {
      throw InvariantViolation("expected nil, an integer or OK");
    }
    const bool succeeded = !reply.is_nil() && reply.text != call_.failure_reply;
    const CallResult result{succeeded ? Outcome::success : Outcome::failure,
                            succeeded && call_.operation == Operation::lock ? parse_token(reply)
                                                                            : call_.identity.token};
    record_attempt(result, waited);
    if (succeeded && call_.identity.owner != any_owner) {
      const Duration ttl = call_.ttl > 0ms ? call_.ttl : call_.min_ttl;
      record_held({interval_,
                   {call_.identity.owner, result.token},
                   ttl,
                   waited + ttl,
                   call_.operation == Operation::lock || call_.operation == Operation::touch ||
                       call_.operation == Operation::reschedule});
    }
    if (const std::optional<NotHeldObservation::Kind> kind = get_implied_observation(succeeded)) {
      record_not_held(*kind, call_.identity);
    }
    if (succeeded && call_.takeover_token != Token::none && call_.takeover_token != result.token) {
      simulator_.count_event("takeover");
    }
    return result;
  }

  void record_value(const Reply& reply) {
    using Kind = NotHeldObservation::Kind;
    // Only in a script can nil also mean that the holder is unknown.
    const bool is_in_script = call_.arguments[0].starts_with("EVAL");
    if (reply.is_nil()) return record_not_held(is_in_script ? Kind::absent : Kind::key_is_free, {});
    if (reply.text == grace_placeholder) {
      if (is_in_script) throw InvariantViolation("a script read the grace period's placeholder");
      simulator_.count_event("grace placeholder observed");
      return record_not_held(Kind::absent, {});
    }
    record_held({interval_, {parse_owner(reply)}});
    record_not_held(Kind::absent, {}, {{parse_owner(reply)}});
  }

  void record_info(const Reply& reply) {
    std::vector<LeaseIdentity> holders;
    for (const Reply& holder : reply.get_field("holders").elements) {
      holders.push_back(record_holder(holder));
    }
    const std::string& state = reply.get_field("state").text;
    if (state == "grace") {
      simulator_.count_event("grace period observed");
      service_history_.grace_observations.push_back(
          {interval_, parse_duration(reply.get_field("free_in_ms"))});
    }
    // A released key passes to its waiters only when the transaction commits.
    if (state == "free" && reply.get_field("waiters") != 0 && !call_.is_mid_transaction) {
      throw InvariantViolation("a free key has waiters");
    }
    record_not_held(
        state == "free" ? NotHeldObservation::Kind::key_is_free : NotHeldObservation::Kind::absent,
        {}, std::move(holders));
  }

  void record_lease_listing(const Reply& reply, std::string_view name) {
    std::vector<LeaseIdentity> holders;
    for (const Reply& holder : reply.elements) {
      if (holder.get_field("key").text == name) holders.push_back(record_holder(holder));
    }
    record_not_held(NotHeldObservation::Kind::unlisted, {}, std::move(holders));
  }

  void record_key_listing(const Reply& reply, std::string_view name) {
    const Reply& names = call_.arguments[0] == "SCAN" ? reply[1] : reply;
    if (std::ranges::count(names.elements, name, &Reply::text) == 0) {
      record_not_held(NotHeldObservation::Kind::unlisted, {});
    }
  }

 private:
  std::optional<NotHeldObservation::Kind> get_implied_observation(bool succeeded) const {
    using Kind = NotHeldObservation::Kind;
    if (call_.operation == Operation::release) return Kind::absent;
    if (call_.operation == Operation::purge) return Kind::unlisted;
    if (call_.operation == Operation::revoke) return Kind::unrenewable;
    if (succeeded || call_.operation <= Operation::set) return std::nullopt;
    if (call_.operation <= Operation::reschedule) return Kind::unrenewable;
    const bool is_about_key =
        call_.operation == Operation::exists ||
        (call_.operation == Operation::is_locked && call_.identity.token == Token::none);
    return is_about_key ? Kind::key_is_free : Kind::absent;
  }

  LeaseIdentity record_holder(const Reply& holder) {
    const LeaseIdentity identity{parse_owner(holder.get_field("owner")),
                                 parse_token(holder.get_field("token"))};
    record_held({interval_, identity, parse_duration(holder.get_field("lease_ms")),
                 parse_duration(holder.get_field("ttl_ms")), false,
                 Duration{holder.get_field("age_ms").integer()}});
    return identity;
  }

  void record_held(const HeldObservation& observation) {
    // A command is granted at most two tokens.
    if (observation.token >
        Token{service_history_.max_first_token + 2 * service_history_.command_count}) {
      throw InvariantViolation("tokens ran ahead of the clock");
    }
    history_.held_observations.push_back(observation);
    history_.latest_token = std::max(history_.latest_token, observation.token);
  }
  void record_not_held(NotHeldObservation::Kind kind, LeaseIdentity identity,
                       std::vector<LeaseIdentity> excluded = {}) {
    history_.not_held_observations.push_back({interval_, identity, kind, std::move(excluded)});
  }

  History& service_history_;
  KeyHistory& history_;
  Simulator& simulator_;
  const Call& call_;
  OperationInterval interval_;
};

CallResult record_key(KeyRecorder recorder, const Call& call, std::size_t index,
                      const Reply& reply) {
  const Reply& first_element =
      call.with_info || !reply.elements.empty() ? reply.elements.front() : reply;
  const auto get_key_reply = [&]() -> const Reply& {
    return index == 0 || reply.elements.empty() ? first_element : reply[index];
  };
  if (call.operation == Operation::get) {
    recorder.record_value(get_key_reply());
  } else if (call.operation == Operation::info) {
    recorder.record_info(reply);
  } else if (call.operation == Operation::list_leases) {
    recorder.record_lease_listing(reply, get_key_name(call.keys[index]));
  } else if (call.operation == Operation::list_keys) {
    recorder.record_key_listing(reply, get_key_name(call.keys[index]));
  } else if (call.with_info) {
    recorder.record_info(reply[1]);
    return recorder.record_outcome(
        first_element, call.block_timeout ? parse_duration(reply[1].get_field("waited_ms")) : 0ms);
  } else {
    return recorder.record_outcome(get_key_reply(), 0ms);
  }
  return {Outcome::success};
}

}  // namespace

Owner parse_owner(const Reply& reply) { return std::stoul(reply.text.substr(1)); }

Outcome classify_error(Simulator& simulator, const Reply& reply) {
  const auto* known = std::ranges::find_if(
      expected_errors, [&](std::string_view prefix) { return reply.is_error_with(prefix); });
  if (known == expected_errors.end()) throw InvariantViolation("unexpected error reply");
  simulator.count_event(*known);
  return known == expected_errors.begin() ? Outcome::unknown : Outcome::failure;
}

bool is_wrong_node_error(const Reply& reply) {
  return reply.is_error_with("READONLY") || reply.is_error_with("TRYAGAIN this node");
}

CallResult record_call(History& history, Simulator& simulator, const Call& call,
                       OperationInterval interval, const Reply* reply) {
  if (reply != nullptr) simulator.count_event(call.arguments[0]);
  const bool failed = reply == nullptr || reply->is_error();
  CallResult first;
  if (failed && reply != nullptr) {
    first.is_wrong_node = is_wrong_node_error(*reply);
    if (classify_error(simulator, *reply) == Outcome::failure) return first;
  }
  if (call.operation == Operation::end_grace) {
    history.forced_grace_ends.push_back({interval, failed ? Outcome::unknown : Outcome::success});
  }

  for (std::size_t index = call.keys.size(); index-- > 0;) {
    KeyRecorder recorder(history, call.keys[index], simulator, call, interval);
    if (failed) {
      recorder.record_attempt({});
    } else {
      first = record_key(recorder, call, index, *reply);
    }
  }
  return first;
}

void record_replacement(History& history, Simulator& simulator, KeyId key,
                        OperationInterval interval, const Reply& replies) {
  const Reply& old_info = replies.elements.front();
  const Reply& new_info = replies.elements.back();
  if (old_info.get_field("mode") != "exclusive" || new_info.get_field("mode") != "exclusive")
    return;
  const Replacement replacement{interval,
                                parse_token(old_info.get_field("holders")[0].get_field("token")),
                                parse_token(new_info.get_field("holders")[0].get_field("token"))};
  history.keys[key].replacements.push_back(replacement);
  if (replacement.new_token != replacement.old_token && old_info.get_field("waiters") != 0) {
    simulator.count_event("key with waiters replaced");
  }
}

}  // namespace holdfast::simulation
