#include "server/cli/resource_limits.hpp"

#include <algorithm>
#include <format>
#include <fstream>
#include <optional>
#include <sstream>
#include <vector>

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "server/base/text.hpp"

namespace holdfast {
namespace {

using Path = std::filesystem::path;

struct CgroupMount {
  Path root;  // the cgroup that is mounted
  Path mount_point;
  std::string controllers;  // separated by commas; empty for version 2
};

// mountinfo writes a space, a tab, a newline and a backslash as \ and three octal digits.
std::string unescape_mount_path(std::string text) {
  for (std::size_t offset = 0; (offset = text.find('\\', offset)) != std::string::npos; ++offset) {
    const std::string digits = text.substr(offset + 1, 3);
    if (digits.size() < 3 || digits.find_first_not_of("01234567") != std::string::npos) continue;
    text.replace(offset, 4, 1, static_cast<char>(std::stoi(digits, nullptr, 8)));
  }
  return text;
}

// A line is: id parent device root mount-point options [optional fields] - type source options
std::vector<CgroupMount> read_cgroup_mounts(const Path& root) {
  std::vector<CgroupMount> mounts;
  std::ifstream file(root / "proc/self/mountinfo");
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    std::string skipped;
    std::string mount_root;
    std::string mount_point;
    std::string type;
    fields >> skipped >> skipped >> skipped >> mount_root >> mount_point;
    while (fields >> skipped && skipped != "-") continue;
    if (!(fields >> type) || (type != "cgroup" && type != "cgroup2")) continue;
    mounts.emplace_back(unescape_mount_path(mount_root), unescape_mount_path(mount_point),
                        type == "cgroup" ? line.substr(line.rfind(' ') + 1) : "");
  }
  return mounts;
}

// Returns the word at `index` in `file`, if that is a positive integer. No limit is "max" or -1.
std::optional<std::size_t> read_positive_integer(const Path& file, int index = 0) {
  std::ifstream stream(file);
  std::string word;
  for (int i = 0; i <= index; ++i) {
    if (!(stream >> word)) return std::nullopt;
  }
  const std::int64_t value = parse_integer(word).value_or(0);
  return value > 0 ? std::optional(static_cast<std::size_t>(value)) : std::nullopt;
}

void apply_directory_limits(const Path& directory, ResourceLimits& limits) {
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    if (const std::optional<std::size_t> bytes = read_positive_integer(directory / name)) {
      limits.resident_bytes.lower_to(*bytes, std::format("cgroup {}", name));
    }
  }
  // A fraction is rounded down, because a cgroup that uses up its quota is paused as a whole.
  const auto apply_cpu_quota = [&](const char* name, std::optional<std::size_t> period) {
    const std::optional<std::size_t> quota = read_positive_integer(directory / name);
    if (!quota || !period) return;
    limits.cpu_count.lower_to(std::max<std::size_t>(*quota / *period, 1),
                              std::format("cgroup {}", name));
  };
  apply_cpu_quota("cpu.max", read_positive_integer(directory / "cpu.max", 1));
  apply_cpu_quota("cpu.cfs_quota_us", read_positive_integer(directory / "cpu.cfs_period_us"));
}

void apply_ancestor_limits(const Path& root, const CgroupMount& mount, const Path& cgroup,
                           ResourceLimits& limits) {
  const Path relative = cgroup.lexically_relative(mount.root);
  // The mount shows another part of the hierarchy.
  if (relative.empty() || *relative.begin() == "..") return;
  Path directory = root / mount.mount_point.relative_path();
  apply_directory_limits(directory, limits);
  for (const Path& name : relative) apply_directory_limits(directory /= name, limits);
}

}  // namespace

// A line is: hierarchy:controllers:path
void apply_cgroup_limits(const Path& root, ResourceLimits& limits) {
  const std::vector<CgroupMount> mounts = read_cgroup_mounts(root);
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line.substr(line.find(':') + 1));
    std::string controllers;
    std::string cgroup;
    if (!std::getline(fields, controllers, ':') || !std::getline(fields, cgroup)) continue;
    const std::string item = "," + controllers.substr(0, controllers.find(',')) + ",";
    for (const CgroupMount& mount : mounts) {
      if (("," + mount.controllers + ",").contains(item)) {
        apply_ancestor_limits(root, mount, cgroup, limits);
      }
    }
  }
}

ResourceLimits read_resource_limits() {
  ResourceLimits limits;
  limits.resident_bytes.lower_to(
      static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE)),
      "physical memory");
  cpu_set_t cpus;
  const bool has_affinity = ::sched_getaffinity(0, sizeof cpus, &cpus) == 0;
  limits.cpu_count.lower_to(has_affinity ? static_cast<std::size_t>(CPU_COUNT(&cpus)) : 1,
                            "CPU affinity");
  apply_cgroup_limits("/", limits);

  rlimit limit{};
  if (::getrlimit(RLIMIT_AS, &limit) == 0)
    limits.mapped_bytes.lower_to(limit.rlim_cur, "RLIMIT_AS");
  if (::getrlimit(RLIMIT_DATA, &limit) == 0)
    limits.mapped_bytes.lower_to(limit.rlim_cur, "RLIMIT_DATA");
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_getstacksize(&attributes, &limits.thread_stack_bytes);
  ::pthread_attr_destroy(&attributes);
  return limits;
}

}  // namespace holdfast
