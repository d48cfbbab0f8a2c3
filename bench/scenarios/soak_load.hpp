#pragma once

#include "bench/lock_commands.hpp"

namespace holdfast::bench {

// A mix of all client behaviours, including abandoned leases and abrupt disconnects. Every reply is
// checked.
class MixedLoad {
 public:
  explicit MixedLoad(Server& server);

  void set_key_bytes(size_t key_bytes);
  void run_iteration();

 private:
  void run_lock_variants();
  void run_waiters_and_subscribers();

  Server& server_;
  Connection pattern_subscriber_;
  std::string key_;
  std::vector<Batch> batches_;
  size_t next_id_ = 0;
};

}  // namespace holdfast::bench
