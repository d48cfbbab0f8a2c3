#pragma once

#include "server/cli/config.hpp"
#include "server/persistence/endpoint_registry.hpp"

namespace holdfast {

// The machine state and the endpoints that `config` selects.
class EndpointConfig {
 public:
  explicit EndpointConfig(const Config& config);

  const EndpointOptions& options() const { return options_; }

 private:
  std::unique_ptr<Machine> machine_;
  EndpointOptions options_;
};

// Throws if a new store in `disk` would be lost with its container while its clients go on running,
// and --grace is not set.
void check_store_is_persistent(const Config& config, Disk& disk);

}  // namespace holdfast
