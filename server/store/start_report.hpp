#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "server/base/time.hpp"

namespace holdfast {

// The state from which this run started.
enum class StartupReason : std::uint8_t {
  new_store,
  clean_stop,
  crash,
  power_loss,
  recovered,
  memory_only,
  lost_store,
};

enum class GraceReason : std::uint8_t {
  none,
  option,
  unfinished,
  power_loss,
  recovered,
  lost_store
};

constexpr std::string_view get_reason_name(StartupReason reason) {
  constexpr std::array names{"new_store", "clean_stop",  "crash",     "power_loss",
                             "recovered", "memory_only", "lost_store"};
  return names[std::to_underlying(reason)];
}

constexpr std::string_view get_reason_name(GraceReason reason) {
  constexpr std::array names{"none",       "option",    "unfinished",
                             "power_loss", "recovered", "lost_store"};
  return names[std::to_underlying(reason)];
}

struct StartReport {
  StartupReason reason = StartupReason::new_store;
  GraceReason grace_reason = GraceReason::none;
  Duration grace{};
  std::size_t leases = 0;
};

}  // namespace holdfast
