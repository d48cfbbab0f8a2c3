#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/pubsub/notifier.hpp"
#include "server/store/account_table.hpp"

namespace holdfast {

// The part of a connection's state that other threads can read, and its CLIENT KILL flag.
class ClientInfo {
 public:
  struct Identity {
    std::string user;  // empty until the connection has authenticated
    std::string name;
    std::string library;
    std::string library_version;
  };
  // Updated after each batch of requests.
  struct Activity {
    std::uint8_t db = 0;
    bool is_waiting : 1 = false;
    bool is_in_multi : 1 = false;
    std::uint16_t subscription_count = 0;
  };

  ClientInfo(ClientId client_id, std::string peer_address, Instant now)
      : id(client_id), address(std::move(peer_address)), connect_time(now), last_input_time(now) {}

  Identity get_identity() const {
    const std::scoped_lock lock(mutex_);
    return identity_;
  }
  void set(std::string Identity::* field, std::string_view value) {
    const std::scoped_lock lock(mutex_);
    identity_.*field = value;
  }

  const ClientId id;
  const std::string address;
  const Instant connect_time;
  std::atomic<Instant> last_input_time;
  std::atomic<Activity> activity{Activity{}};
  std::atomic<bool> is_killed = false;
  std::atomic<bool> is_evicted = false;  // it must close at once, to make room for another

 private:
  friend class ClientRegistry;

  UserAccount* account_ = nullptr;  // guarded by the registry's mutex
  mutable std::mutex mutex_;
  Identity identity_;
};

// The ClientInfo of every open connection. Thread-safe.
class ClientRegistry {
 public:
  using ClientList = std::vector<std::shared_ptr<ClientInfo>>;

  void add(const std::shared_ptr<ClientInfo>& info) {
    const std::scoped_lock lock(mutex_);
    clients_.insert_or_assign(info->id, info);
  }
  void remove(ClientId id) {
    const std::scoped_lock lock(mutex_);
    unauthenticated_ids_.erase(id);
    const auto node = clients_.extract(id);
    if (node && node.mapped()->account_ != nullptr) --node.mapped()->account_->client_count;
  }
  // Counts the connection against `account`, which may be nullptr, instead of its previous one.
  // Returns false, and changes nothing, if that account is at its quota.
  [[nodiscard]] bool set_login(ClientInfo& info, bool is_authenticated, UserAccount* account) {
    const std::scoped_lock lock(mutex_);
    if (account != info.account_) {
      if (account != nullptr) {
        if (account->client_count >= account->quota.client_count.value_or(SIZE_MAX)) return false;
        ++account->client_count;
      }
      if (info.account_ != nullptr) --info.account_->client_count;
      info.account_ = account;
    }
    if (is_authenticated) {
      unauthenticated_ids_.erase(info.id);
    } else if (clients_.contains(info.id)) {
      unauthenticated_ids_.insert(info.id);
    }
    return true;
  }
  // Marks the oldest unauthenticated connection as evicted and returns its id, unless there is none
  // that connected by `latest_connect_time`.
  std::optional<ClientId> evict_unauthenticated(Instant latest_connect_time) {
    const std::scoped_lock lock(mutex_);
    if (unauthenticated_ids_.empty()) return std::nullopt;
    ClientInfo& oldest = *clients_.at(*unauthenticated_ids_.begin());
    if (oldest.connect_time > latest_connect_time) return std::nullopt;
    unauthenticated_ids_.erase(oldest.id);
    oldest.is_evicted = true;
    return oldest.id;
  }
  // Returns nullptr if no open connection has `id`.
  std::shared_ptr<ClientInfo> find(ClientId id) const {
    const std::scoped_lock lock(mutex_);
    const auto entry = clients_.find(id);
    return entry == clients_.end() ? nullptr : entry->second;
  }
  // Returns at most `max_count` clients whose id is above `id`, in ascending order.
  ClientList list_after(ClientId id, std::size_t max_count) const {
    const std::scoped_lock lock(mutex_);
    ClientList found;
    for (auto entry = clients_.upper_bound(id); entry != clients_.end() && found.size() < max_count;
         ++entry) {
      found.push_back(entry->second);
    }
    return found;
  }

 private:
  mutable std::mutex mutex_;
  std::map<ClientId, std::shared_ptr<ClientInfo>> clients_;
  std::set<ClientId> unauthenticated_ids_;
};

}  // namespace holdfast
