#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/keyspace/memory_ledger.hpp"

namespace holdfast {

struct UserQuota {
  std::optional<std::size_t> memory_bytes;
  std::optional<std::size_t> client_count;

  bool operator==(const UserQuota&) const = default;
};

// By user name. Each limit of `any_user` applies to every user who has no such limit by name.
using UserQuotas = std::map<std::string, UserQuota, std::less<>>;
inline constexpr std::string_view any_user = "*";

// What one user has of the resources that quotas limit.
struct UserAccount : Account {
  UserAccount(AccountId account_id, std::string_view user_name, const UserQuota& user_quota)
      : Account{account_id, std::string(user_name)}, quota(user_quota) {}

  const UserQuota quota;
  std::atomic<std::size_t> client_count = 0;
  std::atomic<std::size_t> lowest_memory_bytes = SIZE_MAX;  // see Store::lowest_memory_bytes()
  std::atomic<std::uint64_t> memory_refusals = 0;
  std::atomic<std::uint64_t> client_refusals = 0;
};

// The accounts of the users who have a quota, or whom the log names. An account is never removed,
// so pointers to it stay valid. Thread-safe.
class AccountTable {
 public:
  // Must precede any other use.
  void set_quotas(UserQuotas quotas);

  bool has_quota(std::string_view user_name) const { return get_quota(user_name) != UserQuota{}; }
  // Returns nullptr if the table already has limits::max_user_accounts other accounts.
  UserAccount* find_or_insert(std::string_view user_name);
  // In order of name.
  std::vector<const UserAccount*> list_accounts() const;

 private:
  UserQuota get_quota(std::string_view user_name) const;

  UserQuotas quotas_;
  mutable std::mutex mutex_;
  std::map<std::string, UserAccount, std::less<>> accounts_;
};

}  // namespace holdfast
