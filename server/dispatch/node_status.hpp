#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>

#include "server/base/address.hpp"

namespace holdfast {

enum class Role : std::uint8_t {
  active,  // a single server is always active
  standby,
  unavailable,  // a node that cannot reach etcd, so its state may be stale
};

constexpr std::string_view get_role_name(Role role) {
  if (role == Role::active) return "active";
  return role == Role::standby ? "standby" : "unavailable";
}

// This node's role, and the last known address of the active node. Thread-safe.
class NodeStatus {
 public:
  std::optional<Address> get_active_address() const {
    const std::scoped_lock lock(mutex_);
    return active_address_;
  }
  void set_active_address(std::optional<Address> address) {
    const std::scoped_lock lock(mutex_);
    active_address_ = std::move(address);
  }

  std::atomic<Role> role = Role::active;

 private:
  mutable std::mutex mutex_;
  std::optional<Address> active_address_;
};

}  // namespace holdfast
