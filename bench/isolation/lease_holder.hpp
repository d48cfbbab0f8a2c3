#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "bench/connection.hpp"

namespace holdfast::bench::isolation {

// Acquires a 1 s lease on its own connection, and renews it every 10 ms on its own thread.
class LeaseHolder {
 public:
  struct Result {
    Seconds max_latency{};  // Includes a renewal that was never answered.
    bool has_lost_lease = false;
    std::string error;  // Why the renewals ended early, if they did.
  };

  LeaseHolder(const Endpoint& endpoint, std::string key);

  size_t client_id() const { return client_id_; }
  size_t renewal_count() const { return renewal_count_; }
  bool has_failed() const { return has_failed_; }
  Result finish();

 private:
  std::string acquire_lease();
  void renew_until_stopped(const std::stop_token& stop);

  Connection connection_;
  std::string key_;
  size_t client_id_;
  Result result_;
  std::atomic<size_t> renewal_count_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::jthread thread_;
};

}  // namespace holdfast::bench::isolation
