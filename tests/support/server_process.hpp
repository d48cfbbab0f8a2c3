#pragma once

#include <memory>

#include "tests/support/client_interface.hpp"
#include "tests/support/process.hpp"

struct redisContext;  // NOLINT(readability-identifier-naming): hiredis's name

namespace holdfast::test {

inline const std::string server_program = HOLDFAST_BUILD_DIR "/holdfast";

// A RESP2 connection that uses hiredis.
class RedisClient final : public ClientInterface {
 public:
  explicit RedisClient(std::uint16_t port);

  void send_bytes(std::string_view bytes) override;
  Reply receive() override;

  // The socket, for operations that hiredis does not provide.
  int descriptor() const;
  // Reads until the server closes the connection, and returns the bytes received.
  std::string read_to_end() const;

 private:
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

// Polls INFO until `field` equals `value`. Returns false on timeout.
[[nodiscard]] bool wait_for_info_field(ClientInterface& client, std::string_view field, int value);

// The server binary on an ephemeral port, with temporary data and crash marker directories that
// persist across restarts. Unless stop() was called, the destructor stops the server and fails the
// test if it does not exit cleanly.
class ServerProcess {
 public:
  explicit ServerProcess(const StringList& options = {}, const StringList& environment = {});
  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;
  ~ServerProcess();

  // Returns the command line that starts a server on these directories.
  StringList make_command(const StringList& options = {}) const;
  // Returns when the server is ready. Each start uses a new port.
  void start(const StringList& options = {}, const StringList& environment = {});
  void start_command(const StringList& arguments, const StringList& environment = {});
  // Returns the exit status.
  int stop(int signal);

  RedisClient connect() const { return RedisClient(port_); }
  std::uint16_t port() const { return port_; }
  Process& process() { return *process_; }
  std::filesystem::path directory() const { return parent_.path() / "store"; }
  // The server's XDG_STATE_HOME.
  std::filesystem::path state_home() const { return parent_.path() / "state"; }
  const std::filesystem::path& crash_marker_directory() const {
    return crash_marker_directory_.path();
  }

 private:
  TemporaryDirectory parent_;
  TemporaryDirectory crash_marker_directory_{"/dev/shm"};
  std::optional<Process> process_;
  bool stopped_ = false;
  std::uint16_t port_ = 0;
};

}  // namespace holdfast::test
