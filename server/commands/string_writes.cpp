#include "server/commands/string_writes.hpp"

namespace holdfast {
namespace {

enum class SetOutcome : std::uint8_t {
  create,
  renew,
  overwrite,
  // The following outcomes change nothing.
  condition_failed,
  in_grace,
  has_waiters,
  revoked,
};

constexpr bool is_write(SetOutcome outcome) { return outcome < SetOutcome::condition_failed; }

SetOutcome evaluate_set(const LeaseEntry& entry, const SetOptions& options) {
  if (!options.condition.is_met_by(entry)) {
    // With XX or GET, a reply of nil would report the key as free.
    const bool reports_absence =
        options.returns_old_value || options.condition.kind == Condition::Kind::present;
    return reports_absence && has_unknown_holder(entry) ? SetOutcome::in_grace
                                                        : SetOutcome::condition_failed;
  }
  if (entry.find_holder(options.value) != no_handle && !entry.holds_object()) {
    return extends_revoked_lease(entry, options.ttl) ? SetOutcome::revoked : SetOutcome::renew;
  }
  if (entry.in_grace()) return SetOutcome::in_grace;
  if (entry.is_held()) return SetOutcome::overwrite;
  const bool is_acquire = options.condition.kind == Condition::Kind::absent;
  return is_acquire && entry.has_waiters() ? SetOutcome::has_waiters : SetOutcome::create;
}

// For the outcomes in_grace, has_waiters and revoked. Succeeds if the command can report them with
// nil.
Status check_conflict(const Call& call, const SetOptions& options, SetOutcome outcome) {
  // With GET, the reply to a conflict would be indistinguishable from the reply to a success.
  const bool can_reply_nil = !options.returns_old_value && can_reply_nil_on_conflict(call);
  const Condition::Kind kind = options.condition.kind;
  if (outcome == SetOutcome::in_grace) {
    if (can_reply_nil && kind == Condition::Kind::absent) return {};
    return make_grace_error(call);
  }
  if (can_reply_nil && kind != Condition::Kind::none) return {};
  if (outcome == SetOutcome::has_waiters) return make_handoff_error();
  return make_revoked_error();
}

// Performs every check except the authorization of a forced release.
Status check_set(const Call& call, const LeaseEntry& entry, const SetOptions& options,
                 SetOutcome outcome) {
  const bool reads_value = options.returns_old_value || options.condition.compares_value();
  RETURN_IF_ERROR(reads_value ? check_string_type(entry) : check_exclusive(entry));
  RETURN_IF_ERROR(check_max_size("value", options.value, limits::max_owner_bytes));
  if (outcome == SetOutcome::renew) {
    const Record& renewed = entry.record(entry.get_first_holder());
    RETURN_IF_ERROR(check_expiry(call, options.ttl, &renewed));
    return check_renewal_capacity(call, renewed, options.ttl);
  }
  RETURN_IF_ERROR(check_new_owner("value", options.value));
  if (options.ttl != infinite_ttl || outcome != SetOutcome::condition_failed) {
    RETURN_IF_ERROR(check_expiry(call, options.ttl, nullptr));
  }
  if (is_write(outcome)) {
    if (has_ample_capacity(call)) return {};
    return check_capacity(call, AcquireDecision::grant, get_allocation(entry, {options.value}));
  }
  if (outcome == SetOutcome::condition_failed) return {};
  return check_conflict(call, options, outcome);
}

Token apply_set(const Call& call, LeaseEntry& entry, const SetOptions& options,
                SetOutcome outcome) {
  const Token current_token =
      entry.is_held() ? entry.record(entry.get_first_holder()).token() : Token::none;
  if (outcome == SetOutcome::renew) {
    entry.set_expiry(entry.get_first_holder(), options.ttl, call.store().has_log_space());
    return current_token;
  }
  const bool is_forced = entry.is_held() && requires_force(entry, options.condition.names_owner());
  const Token token = entry.acquire({.owner = options.value,
                                     .ttl = get_stored_ttl(options.ttl),
                                     .takeover_token = current_token,
                                     .is_string_key = true,
                                     .is_forced = is_forced},
                                    AcquireDecision::grant);
  if (is_distant_ttl(options.ttl)) entry.set_expiry(entry.get_first_holder(), options.ttl);
  return token;
}

}  // namespace

Result<bool> set_one_key(const Call& call, SetOptions& options) {
  LeaseEntry entry = call.open();
  if (options.keeps_ttl && entry.is_held()) options.ttl = get_remaining_ttl(entry);
  const SetOutcome outcome = evaluate_set(entry, options);
  RETURN_IF_ERROR(check_set(call, entry, options, outcome));
  if (outcome == SetOutcome::overwrite) {
    RETURN_IF_ERROR(authorize_if_forced(call, entry, options.condition.names_owner()));
  }
  if (options.returns_old_value) {
    OwnerRedactor redactor(call, {options.value, options.condition.value});
    write_value(call, entry, redactor);
  }
  if (is_write(outcome) && options.is_expired) {
    if (entry.is_held())
      delete_holder(entry, outcome == SetOutcome::renew || options.condition.names_owner());
  } else if (is_write(outcome)) {
    const Token token = apply_set(call, entry, options, outcome);
    if (!options.returns_old_value) call.transaction().narrow_dependency_to_lease(token);
  } else if (options.condition.kind == Condition::Kind::absent) {
    call.executor.counters().refusals.add();
  }
  return is_write(outcome);
}

Result<bool> set_all_keys(const Call& call, Condition condition) {
  if (call.arguments.size() % 2 == 0) return make_arity_error(call.command);
  const auto get_value = [&](std::size_t i) { return call.arguments[2 + 2 * i]; };
  bool can_write_all = true;
  std::size_t added_bytes = 0;
  for (std::size_t i = 0; i < call.keys.size(); ++i) {
    const LeaseEntry entry = call.open(i);
    const SetOptions options{get_value(i), condition};
    const SetOutcome outcome = evaluate_set(entry, options);
    RETURN_IF_ERROR(check_set(call, entry, options, outcome));
    can_write_all = can_write_all && is_write(outcome);
    if (outcome != SetOutcome::renew)
      added_bytes += get_allocation(entry, {options.value}).sizes.get_total();
  }
  if (!can_write_all) {
    call.executor.counters().refusals.add();
    return false;
  }
  RETURN_IF_ERROR(check_batch_capacity(call, added_bytes));
  for (std::size_t i = 0; i < call.keys.size(); ++i) {
    const LeaseEntry entry = call.open(i);
    if (evaluate_set(entry, {get_value(i), condition}) != SetOutcome::overwrite) continue;
    RETURN_IF_ERROR(authorize_if_forced(call, entry, false));
  }
  for (std::size_t i = 0; i < call.keys.size(); ++i) {
    LeaseEntry entry = call.open(i);
    // Without `condition`, because a repeated key exists at its second occurrence.
    const SetOptions options{get_value(i)};
    apply_set(call, entry, options, evaluate_set(entry, options));
  }
  return true;
}

}  // namespace holdfast
