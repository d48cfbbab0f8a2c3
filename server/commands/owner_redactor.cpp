#include "server/commands/owner_redactor.hpp"

#include <algorithm>

namespace holdfast {

[[gnu::noinline]] bool OwnerRedactor::is_lock_owner_visible(std::string_view owner) {
  // A blocked client has no user if an ACL reload has invalidated its password.
  const User* user = context_.client.user();
  return (user != nullptr && user->can_force) || is_named(owner);
}

[[gnu::noinline]] bool OwnerRedactor::is_named(std::string_view owner) {
  if (std::ranges::contains(named_owners_, owner)) return true;
  if (context_.origin != CallOrigin::script) return false;
  if (script_arguments_.empty()) {
    script_arguments_.assign_range(context_.executor.script_arguments());
    std::ranges::sort(script_arguments_);
  }
  return std::ranges::binary_search(script_arguments_, owner);
}

[[gnu::noinline]] void OwnerRedactor::write_owner(ReplyWriter& reply, std::string_view owner,
                                                  bool is_string_key) {
  if (is_visible(owner, is_string_key)) return reply.write_bulk_string(owner);
  reply.write_bulk_string(context_.server().owner_hasher.compute_digest(owner));
}

}  // namespace holdfast
