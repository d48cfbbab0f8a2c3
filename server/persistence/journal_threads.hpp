#pragma once

#include <thread>

#include "server/persistence/durable_store.hpp"

namespace holdfast {

// Runs the write, sync and maintenance (compaction) threads for the lifetime of this object, so
// that workers never wait for the disk. An exception in any of them terminates the process.
class JournalThreads {
 public:
  explicit JournalThreads(DurableStore& durable_store);

 private:
  std::jthread write_thread_;
  std::jthread sync_thread_;
  std::jthread maintenance_thread_;
};

}  // namespace holdfast
