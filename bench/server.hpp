#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "bench/connection.hpp"
#include "bench/process.hpp"

namespace holdfast::bench {

// `reference` is another Holdfast executable, given with --compare.
enum class ServerKind : uint8_t { holdfast, reference, redis, valkey, etcd, baseline };

// The persistence of a peer. Holdfast's journal is always on.
enum class Persistence : uint8_t { off, sync_always };

inline std::string_view describe_persistence(Persistence persistence) {
  return persistence == Persistence::off ? "Redis with persistence off"
                                         : "Redis with appendfsync always";
}

// A server executable, with the CPU to pin it to and the parent of its data directories.
struct Program {
  ServerKind kind;
  std::string name;
  fs::path path;
  int cpu;
  fs::path scratch_directory;  // Must be on a disk, not on tmpfs.
  StringList launcher;         // If not empty, a command that executes the server, such as prlimit.

  bool is_holdfast_build() const {
    return kind == ServerKind::holdfast || kind == ServerKind::reference;
  }
  bool is_peer() const { return !is_holdfast_build() && kind != ServerKind::baseline; }
  StringList make_max_clients_options(size_t client_count) const {
    return {is_peer() ? "--maxclients" : "--max-clients", std::to_string(client_count + 100)};
  }
};

// Returns the environment variable that loads the fault injection library into a server.
std::string make_preload_variable();

// A running server with fresh directories: Holdfast with its defaults, or a peer without
// persistence. The constructor returns once the server replies to PING. Each connection first sends
// `handshake_command`, if it is not empty.
class Server {
 public:
  explicit Server(Program program, const StringList& options = {}, StringList environment = {},
                  StringList handshake_command = {});
  // With `Persistence::sync_always`, throws if the server's syncs would not reach a disk.
  Server(const Program& program, Persistence persistence);
  ~Server();

  // Stops the server with `signal` and starts it on the same directories. Returns the time just
  // before the new process was started.
  Clock::time_point restart(int signal);

  const Program& program() const { return program_; }
  Process& process() { return *process_; }
  pid_t pid() const { return process_->pid(); }
  const fs::path& directory() const { return directory_.path(); }
  const Endpoint& endpoint() const { return endpoint_; }
  int port() const { return endpoint_.port; }
  Connection& control() { return *control_; }
  Seconds get_cpu_time() const { return get_process_cpu_time(pid()); }
  double get_lease_count() { return parse_number_after(control_->call({"DBSIZE"}), ":"); }
  double get_compaction_count() {
    return parse_number_after(control_->call({"INFO"}), "journal_compactions:");
  }

 private:
  void start();
  bool responds_to_ping();
  void check_sync_settings();

  Program program_;
  TemporaryDirectory directory_;
  TemporaryDirectory state_home_;  // for the durable copy of the endpoint record
  TemporaryDirectory crash_marker_directory_{"/dev/shm"};
  Endpoint endpoint_;
  StringList arguments_;
  StringList environment_;
  std::optional<Process> process_;
  std::optional<Connection> control_;
};

// A TLS port with a generated certificate, usable by both Holdfast and the peers.
class TlsPort {
 public:
  explicit TlsPort(KeyType key_type = KeyType::p256) {
    write_certificate(certificate_file_, key_type);
  }

  StringList make_options(const Program& program) const;
  Endpoint endpoint() const { return {.port = port_, .tls = true}; }

 private:
  TemporaryDirectory directory_;
  fs::path certificate_file_ = directory_.path() / "server.pem";
  int port_ = find_unused_port();
};

}  // namespace holdfast::bench
