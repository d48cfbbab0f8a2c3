#include "bench/isolation/limited_server.hpp"

#include <algorithm>
#include <fstream>

#include <fcntl.h>
#include <sys/stat.h>

namespace holdfast::bench::isolation {
namespace {

constexpr const char* tenant_password = "only-for-the-benchmark";
constexpr size_t default_max_clients = 10'000;
// 16 MiB for the program's code and stacks, and 32 MiB for the journal's buffers.
constexpr size_t process_overhead_bytes = 48 * limits::mib;

// RLIMIT_DATA also counts mappings that are not resident, such as thread stacks and the address
// space that the allocator retains, so the limit is above the allowance.
std::string make_limit_option(const Input& input, const RunParameters& parameters) {
  const size_t allowance = compute_memory_allowance(input, parameters);
  return input.process_limit != nullptr
             ? std::format("{}={}", input.process_limit, allowance)
             : std::format("--data={}", 2 * allowance + 256 * limits::mib);
}

}  // namespace

size_t compute_memory_allowance(const Input& input, const RunParameters& parameters) {
  if (input.process_limit != nullptr) return input.max_memory_bytes;
  const size_t connection_count =
      std::min(parameters.scale(input.connection_count), default_max_clients);
  return input.max_memory_bytes + input.pool_bytes + process_overhead_bytes +
         connection_count * limits::reserved_buffer_bytes;
}

LimitedServer::LimitedServer(Program program, const Input& input, const RunParameters& parameters)
    : directory_(program.scratch_directory) {
  if (parameters.thread_count > 1) program.cpu = all_cpus;
  program.launcher = {"prlimit", "--core=0", make_limit_option(input, parameters), "--"};
  StringList options = input.options;
  StringList environment;
  options.append_range(StringList{"--threads", std::to_string(parameters.thread_count)});
  if (input.process_limit == nullptr) {
    options.append_range(StringList{"--max-memory", std::to_string(input.max_memory_bytes)});
  }
  switch (input.fixture) {
    case Fixture::none:
      break;
    case Fixture::tenant: {
      const fs::path acl_file = directory_.path() / "users.acl";
      std::ofstream(acl_file) << "user default on nopass ~* &* +@all\n"
                              << "user tenant on >" << tenant_password << " ~tenant:* &* +@all\n";
      options.append_range(StringList{"--aclfile", acl_file});
      break;
    }
    case Fixture::tls:
      options.append_range(tls_port_.emplace(KeyType::rsa2048).make_options(program));
      break;
    case Fixture::disk_faults:
      environment = {make_preload_variable(),
                     "HOLDFAST_TEST_DISK_CONTROL=" + directory_.path().native()};
      break;
    case Fixture::log_pipe: {
      const fs::path fifo = directory_.path() / "log";
      check_syscall(mkfifo(fifo.c_str(), 0600), "create", fifo.native());
      log_pipe_ = FileDescriptor(check_syscall(open(fifo.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC),
                                               "open", fifo.native()));
      program.launcher.append_range(StringList{"sh", "-c", R"(exec "$@" 2>"$0")", fifo});
      break;
    }
  }
  server_.emplace(std::move(program), options, std::move(environment));
}

Endpoint LimitedServer::get_tenant_endpoint() const {
  return {.port = server_->port(), .handshake_command = {"AUTH", "tenant", tenant_password}};
}

}  // namespace holdfast::bench::isolation
