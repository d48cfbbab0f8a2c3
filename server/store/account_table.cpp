#include "server/store/account_table.hpp"

#include <utility>

namespace holdfast {

void AccountTable::set_quotas(UserQuotas quotas) {
  quotas_ = std::move(quotas);
  for (const auto& [name, quota] : quotas_) {
    if (name != any_user) find_or_insert(name);
  }
}

UserQuota AccountTable::get_quota(std::string_view user_name) const {
  UserQuota quota;
  for (const std::string_view name : {user_name, any_user}) {
    const auto found = quotas_.find(name);
    if (found == quotas_.end()) continue;
    if (!quota.memory_bytes) quota.memory_bytes = found->second.memory_bytes;
    if (!quota.client_count) quota.client_count = found->second.client_count;
  }
  return quota;
}

UserAccount* AccountTable::find_or_insert(std::string_view user_name) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = accounts_.find(user_name); found != accounts_.end()) return &found->second;
  if (accounts_.size() == limits::max_user_accounts) return nullptr;
  const auto id = static_cast<AccountId>(accounts_.size() + 1);
  return &accounts_.try_emplace(std::string(user_name), id, user_name, get_quota(user_name))
              .first->second;
}

std::vector<const UserAccount*> AccountTable::list_accounts() const {
  const std::scoped_lock lock(mutex_);
  std::vector<const UserAccount*> accounts;
  accounts.reserve(accounts_.size());
  for (const auto& [name, account] : accounts_) accounts.push_back(&account);
  return accounts;
}

}  // namespace holdfast
