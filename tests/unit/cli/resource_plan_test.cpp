#include "server/cli/resource_plan.hpp"

#include <format>
#include <fstream>

#include <gmock/gmock.h>

#include "tests/support/process.hpp"

namespace holdfast::test {
namespace {

using limits::mib;
using testing::ElementsAre;
using testing::HasSubstr;

struct CgroupTest : testing::Test {
  void write_file(const std::string& path, std::string_view text) const {
    std::filesystem::create_directories((root.path() / path).parent_path());
    std::ofstream(root.path() / path) << text << '\n';
  }
  // Returns the memory limit and the CPU count with their sources.
  std::string read_limits() const {
    ResourceLimits found{.resident_bytes = {9000, "machine"}, .cpu_count = {64, "machine"}};
    apply_cgroup_limits(root.path(), found);
    return std::format("{} ({}), {} ({})", found.resident_bytes.amount, found.resident_bytes.source,
                       found.cpu_count.amount, found.cpu_count.source);
  }

  TemporaryDirectory root;
};

TEST_F(CgroupTest, Version2TakesLowestLimitOfAllAncestors) {
  write_file("proc/self/cgroup", "0::/a.slice/b:c d.service");
  write_file("proc/self/mountinfo",
             "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
             "30 22 0:26 / /sys/fs/c\\040g rw shared:4 master:1 - cgroup2 cgroup2 rw,nsdelegate");
  const std::string parent = "sys/fs/c g/a.slice/";
  const std::string leaf = parent + "b:c d.service/";
  write_file(leaf + "memory.max", "max");
  write_file(leaf + "cpu.max", "max 100000");
  write_file(parent + "sibling/memory.max", "1");
  EXPECT_EQ(read_limits(), "9000 (machine), 64 (machine)");
  write_file(parent + "memory.max", "5000");
  write_file(parent + "cpu.max", "250000 100000");
  EXPECT_EQ(read_limits(), "5000 (cgroup memory.max), 2 (cgroup cpu.max)");
  write_file(leaf + "memory.high", "4000");
  write_file(leaf + "cpu.max", "10000 100000");
  EXPECT_EQ(read_limits(), "4000 (cgroup memory.high), 1 (cgroup cpu.max)");
}

TEST_F(CgroupTest, Version2NamespaceHasItsLimitsAtMountPoint) {
  write_file("proc/self/cgroup", "0::/");
  write_file("proc/self/mountinfo", "30 22 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw");
  write_file("sys/fs/cgroup/memory.max", "5000");
  EXPECT_EQ(read_limits(), "5000 (cgroup memory.max), 64 (machine)");
  write_file("proc/self/cgroup", "0::/../outside");
  EXPECT_EQ(read_limits(), "9000 (machine), 64 (machine)");
}

TEST_F(CgroupTest, Version1MatchesEachControllerToItsMount) {
  write_file("proc/self/cgroup",
             "5:cpuset:/other\n4:memory:/docker/id/job\n3:cpu,cpuacct:/docker/id\n0::/other");
  write_file("proc/self/mountinfo",
             "31 30 0:27 /docker/id /cg/memory ro - cgroup cgroup rw,memory\n"
             "32 30 0:28 / /cg/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct");
  write_file("cg/memory/job/memory.limit_in_bytes", "9223372036854771712");
  write_file("cg/memory/memory.limit_in_bytes", "5000");
  for (const auto& [cgroup, quota] :
       {std::pair{"docker/id", "-1"}, {"docker", "300000"}, {"other", "1000"}}) {
    write_file(std::format("cg/cpu,cpuacct/{}/cpu.cfs_quota_us", cgroup), quota);
    write_file(std::format("cg/cpu,cpuacct/{}/cpu.cfs_period_us", cgroup), "100000");
  }
  EXPECT_EQ(read_limits(), "5000 (cgroup memory.limit_in_bytes), 3 (cgroup cpu.cfs_quota_us)");
}

TEST_F(CgroupTest, MissingAndMalformedFilesSetNoLimit) {
  EXPECT_EQ(read_limits(), "9000 (machine), 64 (machine)");
  write_file("proc/self/cgroup", "\nnonsense\n0::/");
  write_file("proc/self/mountinfo", "\n- cgroup2\n30 22 0:26 / /cg\\ ro - cgroup2 cgroup rw");
  write_file("cg\\/memory.max", "12k");
  write_file("cg\\/cpu.max", "100 0");
  EXPECT_EQ(read_limits(), "9000 (machine), 64 (machine)");
}

ResourceLimits make_limits(std::size_t memory_mib) {
  return {.resident_bytes = {memory_mib * mib, "cgroup"},
          .cpu_count = {16, "CPUs"},
          .thread_stack_bytes = 8 * mib};
}

TEST(ResourcePlanTest, LargeMachineGetsFullDefaults) {
  EXPECT_EQ(describe_plan(plan_resources(make_limits(16'384), {})),
            "memory limit 16384 MiB (cgroup): --max-memory 2048 MiB, --max-clients 10000 with 256 "
            "KiB each, "
            "buffer pool 512 MiB, messages 128 MiB, scripts 16 MiB a thread; --threads 16 (CPUs)");
}

TEST(ResourcePlanTest, DefaultsFitInEveryLimitFrom128Mib) {
  for (std::size_t memory_mib = 128; memory_mib < 200'000; memory_mib += 1 + memory_mib / 50) {
    for (const bool has_etcd : {false, true}) {
      const ResourcePlan plan =
          plan_resources(make_limits(memory_mib), {.has_journal = !has_etcd, .has_etcd = has_etcd});
      ASSERT_LE(plan.total_bytes, memory_mib * mib) << describe_plan(plan);
      ASSERT_THAT(plan.warnings, testing::IsEmpty());
      ASSERT_GT(plan.budget.max_restored_bytes,
                plan.max_memory + limits::get_memory_headroom(plan.max_memory));
    }
  }
}

TEST(ResourcePlanTest, MappingLimitLeavesRoomForStacks) {
  ResourceLimits system_limits = make_limits(16'384);
  system_limits.mapped_bytes = {250 * mib, "RLIMIT_AS"};
  const ResourcePlan plan = plan_resources(system_limits, {});
  EXPECT_EQ(plan.budget.limit_source, "RLIMIT_AS");
  EXPECT_EQ(plan.threads, 1U);
  EXPECT_LE(plan.total_bytes, 250 * mib);
  EXPECT_LT(plan.max_memory + 32 * mib, plan_resources(make_limits(250), {}).max_memory);
}

TEST(ResourcePlanTest, ExplicitMaxMemoryIsLoweredOnlyIfItCannotFit) {
  EXPECT_EQ(plan_resources(make_limits(1024), {.max_memory = 700 * mib}).max_memory, 700 * mib);
  const ResourcePlan plan = plan_resources(make_limits(250), {.max_memory = 2048 * mib});
  EXPECT_LE(plan.total_bytes, 250 * mib);
  EXPECT_THAT(
      plan.warnings,
      ElementsAre(HasSubstr(
          "--max-memory of 2048 MiB does not fit in the memory limit of 250 MiB (cgroup)")));
}

TEST(ResourcePlanTest, PoolsThatCannotFitCauseWarning) {
  const ResourcePlan plan = plan_resources(make_limits(250), {.threads = 8, .max_clients = 10'000});
  EXPECT_EQ(plan.threads, 8U);
  EXPECT_EQ(plan.max_clients, 10'000U);
  EXPECT_THAT(plan.warnings, ElementsAre(HasSubstr("lower --threads or --max-clients")));
  EXPECT_THAT(plan_resources(make_limits(32), {}).warnings, ElementsAre(HasSubstr("exceeds")));
}

}  // namespace
}  // namespace holdfast::test
