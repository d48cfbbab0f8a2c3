#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/acl/user_registry.hpp"
#include "server/dispatch/client_registry.hpp"
#include "server/dispatch/request.hpp"
#include "server/dispatch/subscriber_group.hpp"
#include "server/types/list_waiters.hpp"

namespace holdfast {

struct Context;

struct MultiQueue {
  std::vector<StoredRequest> requests;
  std::size_t memory_bytes = 0;
  bool is_aborted = false;
  std::optional<Error> exec_error;  // why EXEC itself was rejected
};

// The state of a key when WATCH was sent.
struct Watch {
  std::uint64_t version = 0;
  Token token = Token::none;
  Instant deadline{};

  bool operator==(const Watch&) const = default;
};

// A LOCK, BLPOP or BRPOP that is blocked in the wait queues of its keys.
struct Wait {
  std::vector<std::string> keys;
  std::string owner;
  Instant start_time;
  Instant deadline;
  bool with_info = false;
  std::shared_ptr<ListWait> list_wait;  // nullptr for LOCK
};

struct SliceOutcome {
  LogSequenceNumber required_lsn = 0;  // the highest that the slice's transactions returned
  bool has_replied = false;
};

// A command that runs in slices. It is called until it has replied or fails. A failure carries no
// LSN, so a slice that fails must not have run a transaction.
using Continuation = std::move_only_function<Result<SliceOutcome>(const Context&)>;

// The state that commands keep for one connection.
class ClientState {
 public:
  ClientState(ClientId client_id, std::string peer_address, Instant now = {})
      : id(client_id),
        info(std::make_shared<ClientInfo>(id, std::move(peer_address), now)),
        address(info->address) {}

  bool is_blocked() const { return wait || continuation; }
  std::size_t subscription_count() const {
    return subscriber != nullptr ? subscriber->subscription_count() : 0;
  }
  const Subscriber::TopicsByName& get_subscriptions(SubscriptionKind kind) const {
    static const Subscriber::TopicsByName no_topics;
    return subscriber != nullptr ? subscriber->get_topics(kind) : no_topics;
  }
  WaiterId waiter_id() const { return {id, wait_generation}; }

  // nullptr until the connection has authenticated.
  const User* user() const { return user_.get(); }
  const UserRegistry::UserPtr& shared_user() const { return user_; }
  bool has_all_permissions() const { return has_all_permissions_; }
  // The password that the client sent, with which it is authenticated again after an ACL reload.
  const PasswordHash& password() const { return password_; }
  void set_user(UserRegistry::UserPtr user, const PasswordHash& password = {}) {
    user_ = std::move(user);
    password_ = password;
    if (subscriber != nullptr) subscriber->group.set_user(*subscriber, user_);
    has_all_permissions_ = user_ != nullptr && user_->has_all_keys && user_->commands.is_all();
    info->set(&ClientInfo::Identity::user, user_ == nullptr ? "" : user_->name);
  }

  const ClientId id;
  std::uint8_t db = 0;
  bool has_quit = false;
  std::uint8_t login_failure_count = 0;
  // It would be logged in as the default user, but for that user's quota.
  bool is_over_client_quota = false;
  UserAccount* memory_account = nullptr;  // set if its user has a memory quota
  std::optional<MultiQueue> multi;
  std::map<std::pair<std::uint8_t, std::string>, Watch> watches;  // by database and key
  // A client may ignore WATCH's error, so the next EXEC must fail too.
  bool has_failed_watch = false;
  Continuation continuation;
  std::optional<Instant> resume_time;  // `continuation` is a delayed login, which runs at this time
  std::optional<Wait> wait;
  std::uint64_t wait_generation = 0;
  Subscriber* subscriber = nullptr;  // owned by the worker's MessageRouter
  std::size_t subscription_bytes = 0;
  std::size_t active_node_subscription_count = 0;  // those that a standby does not accept
  bool is_throttled = false;  // it has published, and runs nothing while the channels are congested
  const std::shared_ptr<ClientInfo> info;
  const std::string& address;

 private:
  UserRegistry::UserPtr user_;
  bool has_all_permissions_ = false;
  PasswordHash password_{};
};

}  // namespace holdfast
