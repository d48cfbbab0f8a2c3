#include "bench/server.hpp"

#include <csignal>
#include <thread>

#include <linux/magic.h>
#include <sys/vfs.h>

namespace holdfast::bench {

std::string make_preload_variable() {
  const fs::path library =
      fs::read_symlink("/proc/self/exe").replace_filename("libholdfast-faults.so");
  if (!fs::exists(library)) {
    throw_error("fault injection library {} does not exist", library.string());
  }
  return "LD_PRELOAD=" + library.string();
}

Server::Server(Program program, const StringList& options, StringList environment,
               StringList handshake_command)
    : program_(std::move(program)),
      directory_(program_.scratch_directory),
      state_home_(program_.scratch_directory),
      endpoint_{.port = find_unused_port(), .handshake_command = std::move(handshake_command)},
      environment_(std::move(environment)) {
  const auto add = [&](const StringList& arguments) { arguments_.append_range(arguments); };
  add(program_.launcher);
  if (program_.kind == ServerKind::baseline) {
    add({program_.path, "--serve-floor", std::to_string(port())});
  } else {
    add({program_.path, "--port", std::to_string(port()), "--dir", directory_.path()});
  }
  if (program_.is_holdfast_build()) {
    add({"--witness-dir", crash_marker_directory_.path()});
    environment_.push_back("XDG_STATE_HOME=" + state_home_.path().native());
    environment_.push_back("HOLDFAST_TEST_DISK_DIR=" + fs::canonical(directory()).native());
  }
  if (program_.is_peer()) add({"--bind", "127.0.0.1", "--save", "", "--appendonly", "no"});
  add(options);
  start();
}

Server::Server(const Program& program, Persistence persistence)
    : Server(program, persistence == Persistence::sync_always && program.is_peer()
                          ? StringList{"--appendonly", "yes", "--appendfsync", "always",
                                       "--no-appendfsync-on-rewrite", "no"}
                          : StringList{}) {
  if (persistence == Persistence::sync_always) check_sync_settings();
}

void Server::check_sync_settings() {
  struct statfs file_system{};
  check_syscall(statfs(directory().c_str(), &file_system), "read the file system type");
  if (file_system.f_type == TMPFS_MAGIC) {
    throw_error("the data directory {} is on tmpfs, where a sync does nothing",
                directory().string());
  }
  if (!program_.is_peer()) return;
  control().call_and_expect({"INFO", "persistence"}, "<any>aof_enabled:1<any>");
  control().call_and_expect({"CONFIG", "GET", "appendfsync"}, "<any>\r\nalways\r\n");
}

Server::~Server() {
  if (std::uncaught_exceptions() == 0) return;
  const std::string log = process_->read_output();
  const size_t tail_bytes = std::min<size_t>(log.size(), 600);
  std::fputs(log.c_str() + (log.size() - tail_bytes), stderr);
}

Clock::time_point Server::restart(int signal) {
  process_->send_signal(signal);
  if (process_->wait(std::nullopt) != 0 && signal != SIGKILL) {
    throw_error("the server did not exit with status 0");
  }
  const auto start_time = Clock::now();
  start();
  return start_time;
}

void Server::start() {
  process_.emplace(arguments_, environment_, select_cpus(program_.cpu));
  const auto deadline = Clock::now() + reply_timeout;
  while (!responds_to_ping()) {
    throw_if_interrupted();
    if (!process_->is_running() || Clock::now() > deadline) {
      throw_error("the server did not start: {}", process_->read_output());
    }
    std::this_thread::sleep_for(1ms);
  }
}

bool Server::responds_to_ping() {
  try {
    return !control_.emplace(endpoint_).call({"PING"}).starts_with('-');
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::connection_refused) throw;
    return false;
  }
}

StringList TlsPort::make_options(const Program& program) const {
  StringList arguments = {"--tls-port",      std::to_string(port_), "--tls-cert-file",
                          certificate_file_, "--tls-key-file",      certificate_file_};
  if (program.is_peer()) arguments.insert(arguments.end(), {"--tls-auth-clients", "no"});
  return arguments;
}

}  // namespace holdfast::bench
