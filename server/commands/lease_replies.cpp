#include "server/commands/lease_replies.hpp"

namespace holdfast {
namespace {

// As in Redis, -1 means no expiry.
std::int64_t to_reply_ms(Duration duration) {
  return duration == infinite_ttl ? -1 : duration.count();
}

std::string_view get_mode_name(Mode mode) {
  if (is_limit(mode)) return "limit";
  return mode == Mode::shared ? "shared" : "exclusive";
}

}  // namespace

void write_holder(ReplyWriter& reply, const Lease& lease, OwnerRedactor& redactor) {
  const bool is_object = lease.object_type != ObjectType::none;
  reply.write_map_header(6U + (is_object ? 1U : 0U) + (lease.key.empty() ? 0U : 1U) +
                         (lease.revoked ? 1U : 0U));
  if (!lease.key.empty()) reply.write_map_entry("key", lease.key);
  reply.write_bulk_string("owner");
  redactor.write_owner(reply, lease.owner, lease.is_string_key || is_object);
  reply.write_bulk_string("label");
  if (lease.label.empty()) {
    reply.write_null();
  } else {
    reply.write_bulk_string(lease.label);
  }
  reply.write_map_entry("token", static_cast<std::int64_t>(std::to_underlying(lease.token)));
  reply.write_map_entry("ttl_ms", to_reply_ms(lease.remaining_ttl));
  reply.write_map_entry(
      "lease_ms", to_reply_ms(lease.remaining_ttl == infinite_ttl ? infinite_ttl : lease.ttl));
  reply.write_map_entry("age_ms", lease.age.count());
  if (lease.revoked) reply.write_map_entry("revoked", 1);
  if (is_object) reply.write_map_entry("type", get_type_name(lease.object_type));
}

[[gnu::noinline]] void write_key_info(const Context& context, const KeyInfo& info,
                                      std::string_view named_owner, std::optional<Duration> waited,
                                      const KeyInfo* own_info) {
  ReplyWriter& reply = context.reply;
  const bool is_held = info.holder_count > 0;
  const Mode mode = info.mode;
  const std::size_t listed_count = info.holders.size() + (own_info != nullptr ? 1 : 0);
  const bool is_partial = listed_count < info.holder_count;
  reply.write_map_header(5U + (is_limit(mode) ? 1U : 0U) + (waited ? 1U : 0U) +
                         (is_partial ? 1U : 0U));
  reply.write_map_entry("state", is_held ? "held" : (info.in_grace ? "grace" : "free"));
  reply.write_bulk_string("mode");
  if (is_held) {
    reply.write_bulk_string(get_mode_name(mode));
  } else {
    reply.write_null();
  }
  reply.write_map_entry("waiters", static_cast<std::int64_t>(info.waiter_count));
  reply.write_map_entry("free_in_ms", to_reply_ms(info.time_until_free));
  reply.write_bulk_string("holders");
  reply.write_array_header(listed_count);
  OwnerRedactor redactor(context, {named_owner});
  for (const Lease& lease : info.holders) write_holder(reply, lease, redactor);
  if (own_info != nullptr) write_holder(reply, own_info->holders.front(), redactor);
  if (is_limit(mode)) reply.write_map_entry("limit", static_cast<std::uint32_t>(mode));
  if (waited) reply.write_map_entry("waited_ms", waited->count());
  if (is_partial)
    reply.write_map_entry("holder_count", static_cast<std::int64_t>(info.holder_count));
}

}  // namespace holdfast
