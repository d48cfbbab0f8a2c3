#pragma once

#include "server/commands/capacity_checks.hpp"
#include "server/commands/lease_options.hpp"

// The server-wide limits on leases, for every command that grants or renews one.
namespace holdfast {

[[gnu::cold]] Failure make_max_ttl_error(const Settings& settings, Duration ttl);
[[gnu::cold]] Failure make_conversion_error(const Settings& settings, Duration ttl);
[[gnu::cold]] Failure make_reserved_owner_error(std::string_view name, std::string_view owner);

// Checks the owner of a lease that is to be created. `name` identifies the argument.
inline Status check_new_owner(std::string_view name, std::string_view owner) {
  if (!is_reserved_owner(owner)) return {};
  return make_reserved_owner_error(name, owner);
}

// Checks `ttl` against --max-ttl. `renewed` is the lease that is to get it, if that exists. A lease
// that LOCK granted may keep its TTL if --max-ttl has been lowered. A string key becomes such a
// lease and keeps a finite TTL, so that TTL is checked too.
inline Status check_ttl(const Context& context, Duration ttl, const Record* renewed = nullptr) {
  const Settings& settings = context.server().settings;
  const bool has_finite_ttl = renewed != nullptr && renewed->ttl() != infinite_ttl;
  if (renewed != nullptr && renewed->is_string_key() && renewed->ttl() > settings.max_ttl &&
      renewed->deadline() != no_deadline && ttl > Duration{}) {
    return make_conversion_error(settings, renewed->ttl());
  }
  if (ttl <= settings.max_ttl || (has_finite_ttl && ttl <= renewed->ttl())) return {};
  return make_max_ttl_error(settings, ttl);
}

// Checks that the log has space if `ttl` raises the TTL of `renewed`.
inline Status check_renewal_capacity(const Context& context, const Record& renewed, Duration ttl) {
  return ttl <= renewed.ttl() ? Status() : check_capacity(context, AcquireDecision::raise_ttl);
}

// Checks a renewal for `ttl` of the lease `handle`, which may be no_handle.
inline Status check_renewal(const Context& context, const LeaseEntry& entry, Handle handle,
                            Duration ttl) {
  if (handle == no_handle) return check_ttl(context, ttl);
  const Record& renewed = entry.record(handle);
  RETURN_IF_ERROR(check_ttl(context, ttl, &renewed));
  return check_renewal_capacity(context, renewed, ttl);
}

// Checks `request` and its `decision`. A busy key is not an error.
Status check_lease_request(const Context& context, const LeaseEntry& entry,
                           const LeaseRequest& request, AcquireDecision decision);

// Every forced release of one lease calls this after all other checks and before any change. It
// checks the user's permission, and audits the release as `action`, by default the command's name.
Status authorize_forced_release(const Call& call, const LeaseEntry& entry, Handle handle,
                                std::string_view action = {});

inline LeaseRequest make_lease_request(const Context& context, std::string_view owner,
                                       const LeaseOptions& options) {
  return {.owner = owner,
          .ttl = options.has(option::ttl) ? options.ttl : context.server().settings.default_ttl,
          .label = options.has(option::label) ? std::optional(options.label) : std::nullopt,
          .mode = options.mode,
          .takeover_token = options.has(option::takeover) ? options.token : Token::none};
}

// Returns the lease of `owner`, or no_handle. With the TOKEN option, the token must match too.
inline Handle find_lease(const LeaseEntry& entry, std::string_view owner,
                         const LeaseOptions& options) {
  const Handle handle = entry.find_holder(owner);
  const bool is_other_grant = handle != no_handle && options.has(option::token) &&
                              entry.record(handle).token() != options.token;
  return is_other_grant ? no_handle : handle;
}

// Like find_lease(), but returns no_handle for a revoked lease.
inline Handle find_renewable_lease(const LeaseEntry& entry, std::string_view owner,
                                   const LeaseOptions& options) {
  const Handle handle = find_lease(entry, owner, options);
  return handle != no_handle && !entry.record(handle).is_revoked() ? handle : no_handle;
}

// Renews for the TTL in `options`, or by default for the lease's own TTL.
inline void renew_lease(const Context& context, LeaseEntry& entry, Handle handle,
                        const LeaseOptions& options) {
  const Record& record = entry.record(handle);
  if (options.has(option::ttl)) {
    entry.renew(handle, options.ttl);
  } else if (record.ttl() != infinite_ttl) {
    // A string key stays one, because its TTL may be one that LOCK's rules do not allow.
    entry.extend(handle, record.ttl());
  }
  if (!options.has(option::with_info)) {
    context.transaction().narrow_dependency_to_lease(record.token());
  }
}

}  // namespace holdfast
