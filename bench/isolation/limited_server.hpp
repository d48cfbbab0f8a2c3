#pragma once

#include <optional>

#include "bench/isolation/input.hpp"
#include "bench/server.hpp"

namespace holdfast::bench::isolation {

struct RunParameters {
  size_t thread_count;
  size_t size_percent;  // Of the input's stated size.
  Seconds input_duration;

  size_t scale(size_t count) const { return (count * size_percent + 99) / 100; }
};

// Returns the resident memory that the server may use for `input`.
size_t compute_memory_allowance(const Input& input, const RunParameters& parameters);

// A fresh server under a hard memory limit, with the fixture that an input needs.
class LimitedServer {
 public:
  LimitedServer(Program program, const Input& input, const RunParameters& parameters);

  Server& server() { return *server_; }
  Endpoint get_tenant_endpoint() const;
  Endpoint get_tls_endpoint() const { return tls_port_.value().endpoint(); }
  int log_pipe() const { return log_pipe_.get(); }  // Non-blocking, and open for both directions.
  // tests/support/faults/disk_control.hpp describes the files in this directory.
  const fs::path& disk_control_directory() const { return directory_.path(); }

 private:
  TemporaryDirectory directory_;
  std::optional<TlsPort> tls_port_;
  FileDescriptor log_pipe_{-1};
  std::optional<Server> server_;
};

}  // namespace holdfast::bench::isolation
