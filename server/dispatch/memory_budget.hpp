#pragma once

#include <cstddef>
#include <string>

#include "server/base/limits.hpp"

namespace holdfast {

// The sizes of the memory pools outside the keyspace. The defaults are the full sizes, which are
// reduced at startup if they do not fit in the process's memory limit.
struct MemoryBudget {
  std::size_t limit_bytes = 0;                // for the whole process
  std::string limit_source;                   // what sets `limit_bytes`
  std::size_t max_restored_bytes = SIZE_MAX;  // see Store::max_restored_bytes()
  std::size_t reserved_buffer_bytes = limits::reserved_buffer_bytes;  // for each connection
  std::size_t pooled_buffer_bytes = limits::max_pooled_buffer_bytes;
  std::size_t queued_message_bytes = limits::max_queued_message_bytes;
  std::size_t script_memory_bytes = limits::max_script_memory_bytes;  // for each thread
  std::size_t log_backlog_bytes = limits::max_log_backlog_bytes;
};

}  // namespace holdfast
