// Reads the limits that the system puts on this process's memory and CPU time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace holdfast {

// The lowest of several limits on one resource.
struct ResourceLimit {
  std::size_t amount = SIZE_MAX;
  std::string source;

  void lower_to(std::size_t other_amount, std::string_view other_source) {
    if (other_amount >= amount) return;
    amount = other_amount;
    source = other_source;
  }
};

struct ResourceLimits {
  ResourceLimit resident_bytes;
  ResourceLimit mapped_bytes;  // counts address space that has never been touched too
  ResourceLimit cpu_count;
  std::size_t thread_stack_bytes = 0;
};

// Lowers `limits` to those of the process's cgroups, of version 1 or 2, and of all their visible
// ancestors. Paths such as /proc/self/cgroup are resolved below `root`. A file that is missing or
// has no number sets no limit.
void apply_cgroup_limits(const std::filesystem::path& root, ResourceLimits& limits);

// Combines the cgroups, the resource limits, the physical memory and the CPU affinity.
ResourceLimits read_resource_limits();

}  // namespace holdfast
