#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "server/base/limits.hpp"
#include "server/base/time.hpp"
#include "server/cli/resource_plan.hpp"
#include "server/net/tls.hpp"
#include "server/replication/etcd.hpp"
#include "server/store/account_table.hpp"

namespace holdfast {

// The program's options.
struct Config {
  std::optional<std::uint16_t> port = 6479;
  std::vector<std::string> bind{"127.0.0.1"};
  std::string unixsocket;
  unsigned unixsocket_mode = 0600;
  std::optional<std::uint16_t> http_port;
  std::vector<std::string> http_bind;
  std::vector<std::string> http_hosts;
  bool http_allow_plaintext = false;
  // These three are from `resource_plan`.
  std::size_t threads = 1;
  std::size_t max_clients = default_max_clients;
  std::size_t max_memory = limits::default_max_memory;
  ResourcePlan resource_plan;
  UserQuotas user_quotas;
  Duration default_ttl = std::chrono::seconds(30);
  Duration max_ttl = std::chrono::hours(24);

  std::string password;
  std::string acl_file;
  bool allow_no_password = false;
  std::optional<std::uint16_t> tls_port;
  TlsFiles tls;
  std::optional<bool> tls_auth_clients;

  std::string data_directory = "holdfast-data";
  std::string crash_marker_directory = "/dev/shm";
  Duration sync_above = std::chrono::seconds(60);
  std::optional<Duration> grace;
  bool recover = false;
  bool memory_only = false;
  std::optional<std::uint64_t> replaced_store_id;
  bool no_endpoint_record = false;

  EtcdOptions etcd;
  std::string cluster_name = "holdfast";
  std::string advertised_address;
};

// Returns the options, or the process's exit status if it has printed an error or the output of a
// flag such as --help.
std::variant<Config, int> read_config(int argc, const char* const* argv);

}  // namespace holdfast
