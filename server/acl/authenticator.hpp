#pragma once

#include <algorithm>
#include <array>
#include <mutex>

#include "server/acl/user_registry.hpp"
#include "server/base/limits.hpp"
#include "server/base/time.hpp"

namespace holdfast {

struct LoginAttempt {
  std::string user_name;
  PasswordHash password{};
  std::string peer_address;  // HOST:PORT
  bool has_failed = false;
};

// Checks passwords for all ports, limits the rate of guesses, and logs the failures. Thread-safe.
//
// A failure is reported only after limits::login_delay. That alone would not slow a client that
// treats "no reply yet" as a failure and reconnects. So once a peer has used up its allowance of
// failures, its passwords are not even checked until the delay has passed, and neither timing nor a
// counter reveals the outcome sooner. A correct password is never rejected: a lockout would let
// one client keep the other holders at its address from reconnecting to renew their leases.
class Authenticator {
 public:
  explicit Authenticator(const UserRegistry& users) : users_(users) {}

  // Returns the user if the login succeeds without a delay. Otherwise the caller must process
  // nothing from the connection for limits::login_delay, and then call finish_login().
  UserRegistry::UserPtr begin_login(LoginAttempt& attempt, Instant now);
  // Returns nullptr if the login has failed.
  UserRegistry::UserPtr finish_login(LoginAttempt& attempt, Instant now);

  std::uint64_t get_failure_count() const { return failure_count_; }

 private:
  // A token bucket, stored as the time at which it will be full again.
  template <int capacity, Duration::rep refill_ms>
  class TokenBucket {
   public:
    bool is_empty(Instant now) const { return full_time_ - now > (capacity - 1) * refill_interval; }
    void take_token(Instant now) {
      full_time_ =
          std::min(std::max(full_time_, now) + refill_interval, now + capacity * refill_interval);
    }

   private:
    static constexpr Duration refill_interval{refill_ms};
    Instant full_time_{};
  };
  using PeerBucket = TokenBucket<limits::login_failure_burst,
                                 Duration(limits::login_failure_refill_interval).count()>;
  using LogBucket =
      TokenBucket<limits::login_log_burst, Duration(limits::login_log_interval).count()>;

  PeerBucket& get_peer_bucket(std::string_view peer_address);
  void record_failure(const LoginAttempt& attempt, Instant now);

  const UserRegistry& users_;
  std::atomic<std::uint64_t> failure_count_ = 0;
  std::mutex mutex_;
  // Indexed by a hash of the peer's network, so the memory is fixed and no entry can be evicted. A
  // collision costs the other peer only the delay.
  std::array<PeerBucket, 4096> peer_buckets_{};
  LogBucket log_bucket_;
  std::uint64_t unlogged_count_ = 0;
};

}  // namespace holdfast
