#include "server/cli/endpoint_config.hpp"

#include <format>

#include "server/journal/posix_disk.hpp"
#include "server/journal/segment.hpp"
#include "server/net/network.hpp"
#include "server/persistence/posix_machine.hpp"

namespace holdfast {

EndpointConfig::EndpointConfig(const Config& config) {
  if (config.no_endpoint_record) return;
  machine_ = open_machine(config.crash_marker_directory, config.data_directory);
  options_.machine = machine_.get();
  for (const std::optional<std::uint16_t>& port : {config.port, config.tls_port}) {
    // No client expects to find a later run on a port that the kernel selected.
    if (port.value_or(0) == 0) continue;
    for (const std::string& address : config.bind) {
      options_.endpoints.push_back(make_tcp_endpoint(address, *port));
    }
  }
  if (!config.unixsocket.empty()) {
    // Clients may reach the socket through any symbolic link to its directory.
    options_.endpoints.push_back(
        {std::filesystem::weakly_canonical(resolve_path(config.unixsocket))});
  }
}

void check_store_is_persistent(const Config& config, Disk& disk) {
  if (config.grace || (!config.port && !config.tls_port) ||
      Network::are_all_loopback(config.bind, "--bind") || !list_segments(disk).empty() ||
      !is_on_ephemeral_filesystem(disk.path())) {
    return;
  }
  throw std::runtime_error(std::format(
      "{} is on tmpfs or in a container's own filesystem, so an earlier store may have vanished "
      "while remote clients hold its leases; put --dir on a volume, or set --grace to the longest "
      "TTL in use",
      disk.path()));
}

}  // namespace holdfast
