#pragma once

#include "server/commands/lease_checks.hpp"
#include "server/commands/owner_redactor.hpp"

// The checks that Redis's string commands share. A string key is an exclusive lease whose owner is
// the value.
namespace holdfast {

// A condition on a key's current value.
struct Condition {
  enum class Kind : std::uint8_t { none, absent, present, equal, unequal };

  bool is_met_by(const LeaseEntry& entry) const {
    if (!entry.is_held()) return kind != Kind::present && kind != Kind::equal;
    if (kind == Kind::none || kind == Kind::present) return true;
    return kind != Kind::absent && (entry.find_holder(value) != no_handle) == (kind == Kind::equal);
  }
  bool compares_value() const { return kind == Kind::equal || kind == Kind::unequal; }
  bool names_owner() const { return kind == Kind::equal; }

  Kind kind = Kind::none;
  std::string_view value;
};

[[gnu::cold]] Failure make_wrong_type_error(const LeaseEntry& entry);
[[gnu::cold]] Failure make_invalid_expiry_error(const Command& command);
[[gnu::cold]] Failure make_revoked_error();
// For an unknown option of SET or DELEX. One that Redis has is a refusal.
[[gnu::cold]] Failure reject_string_option(ArgumentParser parser);
// For a key that is free but has waiters.
[[gnu::cold]] Failure make_handoff_error();
[[gnu::cold]] Failure make_grace_error(const Context& context);

inline Status check_exclusive(const LeaseEntry& entry) {
  if (entry.mode() == Mode::exclusive) return {};
  return make_wrong_type_error(entry);
}
inline Status check_string_type(const LeaseEntry& entry) {
  if (entry.mode() == Mode::exclusive && !entry.holds_object()) return {};
  return make_wrong_type_error(entry);
}
Status check_all_exclusive(const Call& call);

// How an argument states an expiry.
struct ExpiryFormat {
  Duration unit{1};
  bool is_absolute = false;  // it is a Unix time

  bool operator==(const ExpiryFormat&) const = default;
};
inline constexpr ExpiryFormat in_seconds{Duration{1000}};
inline constexpr ExpiryFormat in_milliseconds{};
inline constexpr ExpiryFormat at_second{Duration{1000}, true};
inline constexpr ExpiryFormat at_millisecond{Duration{1}, true};

// Returns the format of the parser's option if that is EX, PX, EXAT or PXAT, and otherwise nullptr.
inline const ExpiryFormat* find_expiry_format(const ArgumentParser& parser) {
  if (parser.is("px")) return &in_milliseconds;
  if (parser.is("ex")) return &in_seconds;
  if (parser.is("pxat")) return &at_millisecond;
  return parser.is("exat") ? &at_second : nullptr;
}

// Converts `text` to a TTL, which may be zero or negative, and is never infinite_ttl. With
// `requires_positive`, the number in `text` must be positive.
Result<Duration> parse_expiry(const Call& call, std::string_view text, const ExpiryFormat& format,
                              bool requires_positive);

// The slow path of check_expiry(), for a `ttl` above --max-ttl.
Status check_long_expiry(const Context& context, Duration ttl, const Record* renewed);

// Checks the TTL, which may be infinite_ttl, that a Redis command gives to the lease `renewed`, or
// to a new string key if that is nullptr.
inline Status check_expiry(const Context& context, Duration ttl, const Record* renewed) {
  if (ttl <= context.server().settings.max_ttl) return {};
  return check_long_expiry(context, ttl, renewed);
}

// Whether the key may be held by a lease that the server has forgotten.
inline bool has_unknown_holder(const LeaseEntry& entry) {
  return !entry.is_held() && entry.in_grace();
}

// Must be called for a reply that shows a key with no known holder as existing.
inline void note_unknown_key_shown(const Context& context) {
  context.executor.atomic_run().has_shown_unknown_key = true;
}

// Whether a rejected write may reply nil or 0. A script often ignores that reply once GET or EXISTS
// has shown it the key, so in a script it must be an error.
inline bool can_reply_nil_on_conflict(const Call& call) {
  return call.origin != CallOrigin::script;
}

// Whether the key's value reads as `grace_placeholder`. It never does in a script, because a
// library's release script may require a marker key to be absent.
inline bool reads_as_placeholder(const Context& context, const LeaseEntry& entry) {
  return has_unknown_holder(entry) && context.origin != CallOrigin::script;
}

// Writes GET's reply: the owner or its digest, `grace_placeholder`, or nil, also for an object.
void write_value(const Context& context, const LeaseEntry& entry, OwnerRedactor& redactor);

// The following functions require `entry` to have one exclusive holder.

// Returns infinite_ttl if the lease has no expiry.
inline Duration get_remaining_ttl(const LeaseEntry& entry) {
  return entry.get_remaining_ttl(entry.get_first_holder());
}
inline bool extends_revoked_lease(const LeaseEntry& entry, Duration ttl) {
  return entry.record(entry.get_first_holder()).is_revoked() &&
         is_longer_ttl(ttl, get_remaining_ttl(entry));
}
// LOCK guarantees its lease to one owner, so ending it without naming that owner is a forced
// release. Redis's commands guarantee nothing of the kind.
inline bool requires_force(const LeaseEntry& entry, bool is_owner_named) {
  return !is_owner_named && !entry.record(entry.get_first_holder()).is_redis_key();
}
// Whether a script has the owner of this lease of LOCK in its ARGV, as a lock library's release
// script does. Its caller could equally send UNLOCK.
inline bool is_owner_named_by_script(OwnerRedactor& redactor, const LeaseEntry& entry) {
  const Record& holder = entry.record(entry.get_first_holder());
  return !holder.is_redis_key() && redactor.is_named(holder.owner());
}
// The last check before the lease is ended, shortened or overwritten.
inline Status authorize_if_forced(const Call& call, const LeaseEntry& entry, bool is_owner_named) {
  if (!requires_force(entry, is_owner_named)) return {};
  return authorize_forced_release(call, entry, entry.get_first_holder());
}
inline void delete_holder(LeaseEntry& entry, bool is_owner_named) {
  const bool is_forced = requires_force(entry, is_owner_named);
  entry.remove_lease(entry.get_first_holder(),
                     is_forced ? ChangeKind::force_released : ChangeKind::released);
}
// Deletes the key, unless that is a forced release which the user may not make.
inline Status delete_key(const Call& call, LeaseEntry& entry, bool is_owner_named) {
  OwnerRedactor redactor(call);
  is_owner_named = is_owner_named || is_owner_named_by_script(redactor, entry);
  RETURN_IF_ERROR(authorize_if_forced(call, entry, is_owner_named));
  delete_holder(entry, is_owner_named);
  return {};
}

// Calls `change`, which returns a Status, if the key is held. Then writes the reply that GET would
// have given before.
template <typename Change>
CommandResult reply_with_value_before(const Call& call, const LeaseEntry& entry, Change change) {
  OwnerRedactor redactor(call);
  if (!entry.is_held()) {
    write_value(call, entry, redactor);
    return {};
  }
  // A deleted record stays readable until the commit.
  const Record& holder = entry.record(entry.get_first_holder());
  RETURN_IF_ERROR(change());
  redactor.write_owner(call.reply, holder.owner(), holder.is_string_key());
  return {};
}

}  // namespace holdfast
