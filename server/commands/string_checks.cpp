#include "server/commands/string_checks.hpp"

namespace holdfast {

[[gnu::noinline]] Failure make_wrong_type_error(const LeaseEntry& entry) {
  constexpr std::string_view message = "Operation against a key holding the wrong kind of value";
  if (entry.mode() == Mode::exclusive) return Failure(Error(ErrorPrefix::wrongtype, message));
  // A refusal, because a script does not expect this error from SET, EXISTS or DEL.
  return Failure(Error(ErrorPrefix::wrongtype,
                       std::string(message) + ": it is locked with SHARED or LIMIT", true));
}

[[gnu::noinline]] Failure reject_string_option(ArgumentParser parser) {
  if (!parser.is("ifdeq") && !parser.is("ifdne")) return parser.reject();
  return refuse("syntax error: {} is not supported; compare the value with IFEQ or IFNE",
                to_upper(parser.option()));
}

Failure make_handoff_error() {
  return fail(ErrorPrefix::tryagain, "the key is being handed to a client that waited for it");
}

Failure make_invalid_expiry_error(const Command& command) {
  return fail("invalid expire time in '{}' command", command.name);
}

Failure make_revoked_error() {
  return refuse("the lease has been revoked, so it cannot be extended");
}

[[gnu::noinline]] Failure make_grace_error(const Context& context) {
  return fail(ErrorPrefix::tryagain, "no new lease is granted until the grace period ends in {} ms",
              context.store().get_remaining_grace().count());
}

[[gnu::noinline]] Status check_long_expiry(const Context& context, Duration ttl,
                                           const Record* renewed) {
  const Settings& settings = context.server().settings;
  const bool is_lock_lease = renewed != nullptr && !renewed->is_redis_key();
  if (ttl == infinite_ttl) {
    // A script or an EXEC may set an expiry later, so its keys are checked at its end.
    if (!settings.allows_no_expiry && !context.is_nested()) return make_no_expiry_error();
    if (!is_lock_lease || renewed->ttl() == infinite_ttl) return {};
    return refuse(
        "invalid TTL: a lease that LOCK granted must have an expiry of at most {}; specify EX, PX "
        "or KEEPTTL",
        settings.max_ttl_option);
  }
  // If a lease must have an expiry, that is because the grace period must cover every lease.
  if (is_lock_lease) return check_ttl(context, ttl, renewed);
  return settings.allows_no_expiry ? Status() : check_ttl(context, ttl);
}

Status check_all_exclusive(const Call& call) {
  for (std::size_t i = 0; i < call.keys.size(); ++i) RETURN_IF_ERROR(check_exclusive(call.open(i)));
  return {};
}

Result<Duration> parse_expiry(const Call& call, std::string_view text, const ExpiryFormat& format,
                              bool requires_positive) {
  std::int64_t count = 0;
  std::int64_t milliseconds = 0;
  if (!parse_integer(text, count)) return make_integer_error();
  if ((requires_positive && count <= 0) ||
      __builtin_mul_overflow(count, format.unit.count(), &milliseconds)) {
    return make_invalid_expiry_error(call.command);
  }
  Duration ttl{milliseconds};
  if (!format.is_absolute && ttl < infinite_ttl) [[likely]] {
    return ttl;
  }
  const Duration now = call.transaction().get_server_time();
  if (format.is_absolute) {
    ttl = std::max(ttl, Duration{}) - now;
  } else if (ttl > Duration::max() - now) {
    return make_invalid_expiry_error(call.command);
  }
  return ttl == infinite_ttl ? ttl + Duration{1} : std::min(ttl, max_distant_ttl);
}

void write_value(const Context& context, const LeaseEntry& entry, OwnerRedactor& redactor) {
  ReplyWriter& reply = context.reply;
  if (reads_as_placeholder(context, entry)) return reply.write_bulk_string(grace_placeholder);
  if (!entry.is_held() || entry.holds_object()) return reply.write_null();
  const Record& holder = entry.record(entry.get_first_holder());
  redactor.write_owner(reply, holder.owner(), holder.is_string_key());
}

}  // namespace holdfast
