#include "server/commands/lease_checks.hpp"

#include <format>

#include "server/base/escape.hpp"
#include "server/dispatch/request_validation.hpp"

namespace holdfast {
namespace {

std::string describe_mode(Mode mode) {
  if (is_limit(mode)) return std::format("with LIMIT {}", std::to_underlying(mode));
  return mode == Mode::shared ? "as SHARED" : "as exclusive";
}

[[gnu::cold, gnu::noinline]] Failure make_decision_error(Mode held_mode, Mode requested_mode,
                                                         AcquireDecision decision) {
  if (decision == AcquireDecision::too_many_holders) {
    return refuse("the key has too many holders: the limit is {}", limits::max_holders_per_key);
  }
  return fail("contradictory mode: {} the key {}, but it was requested {}",
              decision == AcquireDecision::own_mode_mismatch ? "this owner holds" : "others hold",
              describe_mode(held_mode), describe_mode(requested_mode));
}

}  // namespace

[[gnu::noinline]] Failure make_max_ttl_error(const Settings& settings, Duration ttl) {
  return refuse("invalid TTL: {} is above {}, which is {}{}",
                ttl > limits::max_ttl ? "the value" : format_duration(ttl), settings.max_ttl_option,
                format_duration(settings.max_ttl),
                ttl == settings.default_ttl ? "; specify a shorter EX or PX" : "");
}

[[gnu::noinline]] Failure make_reserved_owner_error(std::string_view name, std::string_view owner) {
  return refuse("the {} {} is reserved: replies contain it in place of an owner that is {}", name,
                quote_for_message(owner), owner == grace_placeholder ? "unknown" : "hidden");
}

[[gnu::noinline]] Failure make_conversion_error(const Settings& settings, Duration ttl) {
  return refuse(
      "invalid TTL: this string key's TTL of {} is above {}, which is {}; shorten it with EXPIRE, "
      "or release it first",
      ttl == infinite_ttl ? "over " + format_duration(limits::max_ttl) : format_duration(ttl),
      settings.max_ttl_option, format_duration(settings.max_ttl));
}

Status check_lease_request(const Context& context, const LeaseEntry& entry,
                           const LeaseRequest& request, AcquireDecision decision) {
  const bool is_renewal = is_success(decision) && decision != AcquireDecision::grant;
  if (!is_renewal) RETURN_IF_ERROR(check_new_owner("owner", request.owner));
  const Record* renewed = is_renewal ? &entry.record(entry.find_holder(request.owner)) : nullptr;
  RETURN_IF_ERROR(check_ttl(context, request.ttl, renewed));
  if (is_success(decision)) {
    if (decision == AcquireDecision::renew || has_ample_capacity(context)) return {};
    return check_capacity(context, decision, get_allocation(entry, request));
  }
  if (decision == AcquireDecision::busy) return {};
  return make_decision_error(entry.mode(), request.mode, decision);
}

[[gnu::noinline]] Status authorize_forced_release(const Call& call, const LeaseEntry& entry,
                                                  Handle handle, std::string_view action) {
  if (!call.command.has(flag::forces)) RETURN_IF_ERROR(check_force_permission(*call.client.user()));
  const Record& record = entry.record(handle);
  return call.executor.audit_forced_release(
      call.client, std::format("{} of key {}, owner {}, token {}",
                               action.empty() ? to_upper(call.command.name) : action,
                               quote_for_message(record.key()), quote_for_message(record.owner()),
                               std::to_underlying(record.token())));
}

}  // namespace holdfast
