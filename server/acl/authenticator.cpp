#include "server/acl/authenticator.hpp"

#include <utility>

#include <arpa/inet.h>

#include "server/base/escape.hpp"
#include "server/base/logging.hpp"

namespace holdfast {
namespace {

// Returns `peer_address` without its port. For IPv6 it returns the bytes of the /64 prefix, because
// one host can use every address in it.
std::string get_peer_network(std::string_view peer_address) {
  const std::string_view host = peer_address.substr(0, peer_address.rfind(':'));
  if (host.starts_with('[')) {
    const std::string address(host.substr(1, host.find_first_of("%]") - 1));
    std::array<char, sizeof(in6_addr)> bytes{};
    if (::inet_pton(AF_INET6, address.c_str(), bytes.data()) == 1) return {bytes.data(), 8};
  }
  return std::string(host);
}

}  // namespace

UserRegistry::UserPtr Authenticator::begin_login(LoginAttempt& attempt, Instant now) {
  if (const std::scoped_lock lock(mutex_); get_peer_bucket(attempt.peer_address).is_empty(now)) {
    return nullptr;
  }
  return finish_login(attempt, now);
}

UserRegistry::UserPtr Authenticator::finish_login(LoginAttempt& attempt, Instant now) {
  if (attempt.has_failed) return nullptr;
  UserRegistry::UserPtr user = users_.authenticate(attempt.user_name, attempt.password);
  attempt.has_failed = user == nullptr;
  if (attempt.has_failed) record_failure(attempt, now);
  return user;
}

Authenticator::PeerBucket& Authenticator::get_peer_bucket(std::string_view peer_address) {
  const std::size_t hash = std::hash<std::string>()(get_peer_network(peer_address));
  return peer_buckets_[hash % peer_buckets_.size()];
}

void Authenticator::record_failure(const LoginAttempt& attempt, Instant now) {
  ++failure_count_;
  std::unique_lock lock(mutex_);
  get_peer_bucket(attempt.peer_address).take_token(now);
  if (log_bucket_.is_empty(now)) {
    ++unlogged_count_;
    return;
  }
  log_bucket_.take_token(now);
  const std::uint64_t unlogged_count = std::exchange(unlogged_count_, 0);
  lock.unlock();

  // A client that swaps the arguments sends its password as the user name.
  const bool is_name_secret = users_.has_password(hash_password(attempt.user_name));
  logging::warn(
      "authentication failed for user {} from {}{}",
      is_name_secret ? "(redacted)" : quote_for_message(attempt.user_name), attempt.peer_address,
      unlogged_count == 0 ? ""
                          : std::format("; {} earlier failures were not logged", unlogged_count));
}

}  // namespace holdfast
