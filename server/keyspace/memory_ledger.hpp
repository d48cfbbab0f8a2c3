// Counts the memory of one shard, in total and for each account.
//
// A page is held while any of its slots is used, so a few long leases can hold many times their own
// size. Limits therefore apply to the held bytes, less a fixed allowance of free space.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "server/base/limits.hpp"

namespace holdfast {

using AccountId = std::uint16_t;
inline constexpr AccountId no_account = 0;
static_assert(limits::max_user_accounts <= UINT16_MAX);

// A user to whom memory is charged. Each page belongs to one account, or to none.
struct Account {
  const AccountId id;
  const std::string name;
  std::atomic<std::size_t> memory_bytes = 0;  // the sum of its charges in all shards
};

struct MemoryUsage {
  std::size_t used_bytes = 0;
  std::size_t held_bytes = 0;

  std::size_t get_charged_bytes() const {
    constexpr std::size_t allowance = limits::uncounted_free_bytes_per_shard;
    return std::max(used_bytes + allowance, held_bytes) - allowance;
  }
  // Whether using `size` more of the held bytes leaves the charge unchanged.
  bool is_prepaid(std::size_t size) const { return used_bytes + size <= get_charged_bytes(); }
};

class MemoryLedger {
 public:
  // The account to which new allocations are charged, or nullptr. It must outlive the ledger.
  Account* current_account() const { return current_account_; }
  void set_current_account(Account* account) { current_account_ = account; }
  AccountId get_current_id() const {
    return current_account_ != nullptr ? current_account_->id : no_account;
  }

  // A negative amount wraps. The first call for an account must be made while it is current.
  void add_bytes(AccountId id, std::size_t used_bytes, std::size_t held_bytes) {
    total_.used_bytes += used_bytes;
    total_.held_bytes += held_bytes;
    if (id != no_account) [[unlikely]] {
      add_to_account(id, used_bytes, held_bytes);
    }
  }

  const MemoryUsage& total() const { return total_; }
  MemoryUsage get_usage(AccountId id) const {
    return id < entries_.size() ? entries_[id].usage : MemoryUsage{};
  }
  bool has_accounts() const { return !entries_.empty(); }
  // `id` is no_account, which gives nullptr, or one that has been charged.
  Account* find_account(AccountId id) const {
    return id != no_account ? entries_[id].account : nullptr;
  }

 private:
  struct Entry {
    Account* account = nullptr;
    MemoryUsage usage;
  };

  [[gnu::noinline]] void add_to_account(AccountId id, std::size_t used_bytes,
                                        std::size_t held_bytes) {
    if (id >= entries_.size()) entries_.resize(id + 1U);
    auto& [account, usage] = entries_[id];
    if (account == nullptr) account = current_account_;
    const std::size_t previous_charge = usage.get_charged_bytes();
    usage.used_bytes += used_bytes;
    usage.held_bytes += held_bytes;
    account->memory_bytes.fetch_add(usage.get_charged_bytes() - previous_charge,
                                    std::memory_order_relaxed);
  }

  Account* current_account_ = nullptr;
  MemoryUsage total_;
  std::vector<Entry> entries_;  // by AccountId
};

}  // namespace holdfast
