#pragma once

#include <map>
#include <mutex>
#include <set>
#include <utility>

#include <sys/socket.h>

#include "server/dispatch/admission.hpp"

namespace holdfast {

// The sockets whose TLS handshakes are incomplete. Thread-safe.
class PendingHandshakes final : public EvictableSockets {
 public:
  void add(int descriptor, Instant accept_time) {
    const std::scoped_lock lock(mutex_);
    accept_times_.emplace(descriptor, accept_time);
    by_age_.emplace(accept_time, descriptor);
  }
  // Must precede closing `descriptor`, so that evict_oldest() cannot affect a reuse of its number.
  void remove(int descriptor) {
    const std::scoped_lock lock(mutex_);
    if (const auto node = accept_times_.extract(descriptor))
      by_age_.erase({node.mapped(), descriptor});
  }

  Instant get_oldest_accept_time() const override {
    const std::scoped_lock lock(mutex_);
    return by_age_.empty() ? no_deadline : by_age_.begin()->first;
  }
  // The handshake then fails on its own thread, as if the peer had disconnected.
  bool evict_oldest() override {
    const std::scoped_lock lock(mutex_);
    if (by_age_.empty()) return false;
    ::shutdown(by_age_.extract(by_age_.begin()).value().second, SHUT_RDWR);
    return true;
  }

 private:
  mutable std::mutex mutex_;
  std::map<int, Instant> accept_times_;
  std::set<std::pair<Instant, int>> by_age_;
};

}  // namespace holdfast
