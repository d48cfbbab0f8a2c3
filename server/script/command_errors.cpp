#include "server/script/command_errors.hpp"

#include <algorithm>
#include <ranges>

#include "protocol/text.hpp"
#include "server/acl/redis_names.hpp"
#include "server/base/escape.hpp"
#include "server/base/limits.hpp"
#include "server/base/text.hpp"

namespace holdfast::script {
namespace {

// The commands that have the flag `noscript` in Redis 8.8, or whose subcommands have it.
constexpr std::string_view redis_noscript_commands =
    "acl auth bgrewriteaof bgsave client config debug discard eval eval_ro evalsha evalsha_ro exec "
    "failover fcall fcall_ro function hello hotkeys latency module monitor multi psubscribe psync "
    "punsubscribe quit replconf replicaof reset role save script shutdown slaveof ssubscribe "
    "subscribe sunsubscribe sync unsubscribe unwatch watch";

bool is_disallowed_in_redis(std::string_view command_name) {
  const std::string_view parent_name = command_name.substr(0, command_name.find('|'));
  return std::ranges::any_of(redis_noscript_commands | std::views::split(' '),
                             [&](auto name) { return std::string_view(name) == parent_name; });
}

}  // namespace

Failure make_unknown_command_error(std::string_view command_name) {
  const std::string name(std::from_range, command_name.substr(0, limits::max_quoted_bytes) |
                                              std::views::transform(to_lower));
  // is_redis_name() also knows categories and subcommands.
  if (name.find_first_of("@|") != std::string::npos || !is_redis_name(name)) {
    return fail("Unknown Redis command called from script: {}", quote_for_message(command_name));
  }
  if (is_disallowed_in_redis(name)) return make_disallowed_command_error(name);
  return refuse("Unknown Redis command called from script: Holdfast does not support {}",
                quote_for_message(command_name));
}

Failure make_disallowed_command_error(std::string_view command_name) {
  const std::string message =
      std::format("This Redis command is not allowed from script: {}", to_upper(command_name));
  return is_disallowed_in_redis(command_name) ? fail("{}", message) : refuse("{}", message);
}

}  // namespace holdfast::script
