#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "bench/process.hpp"
#include "server/base/limits.hpp"

namespace holdfast::bench::isolation {

class InputRun;

// The pools outside --max-memory that docs/limits.md documents.
constexpr size_t buffer_pool_bytes = limits::max_pooled_buffer_bytes;
constexpr size_t pubsub_pool_bytes = buffer_pool_bytes + limits::max_queued_message_bytes;
constexpr size_t script_pool_bytes =
    2 * limits::max_script_memory_bytes + limits::max_cached_script_bytes;

// What the server needs in addition to its options.
enum class Fixture : uint8_t {
  none,
  tenant,       // An ACL file with the user `tenant`, who may access only the keys `tenant:*`.
  tls,          // A TLS port with an RSA-2048 certificate.
  disk_faults,  // The fault injection library.
  log_pipe,     // A pipe as standard error.
};

struct Input {
  std::string name;
  std::function<void(InputRun&)> run;  // Throws if the input did not have its intended effect.
  size_t pool_bytes = 0;               // The pools that this input may use.
  size_t connection_count = 0;         // If the input scales its connections, their number at 1×.
  size_t max_memory_bytes = 256 * limits::mib;
  Fixture fixture = Fixture::none;
  StringList options;
  // If set, the prlimit option that limits the process to `max_memory_bytes`. --max-memory then has
  // its default, and the server must also restart under the limit.
  const char* process_limit = nullptr;
};
using Inputs = std::vector<Input>;

Inputs make_command_inputs();
Inputs make_removal_inputs();
Inputs make_pubsub_inputs();
Inputs make_connection_inputs();
Inputs make_memory_inputs();
Inputs make_io_inputs();

}  // namespace holdfast::bench::isolation
