#include "tests/support/process.hpp"

#include <csignal>
#include <format>

#include <gmock/gmock.h>
#include <sched.h>

namespace holdfast::test {
namespace {

TEST(Process, CapturesBothOutputStreamsAndExitStatus) {
  Process process({"sh", "-c", "echo out; echo err >&2; exit 3"});
  EXPECT_EQ(process.wait(std::nullopt), 3);
  EXPECT_EQ(process.read_output(), "out\nerr\n");
  EXPECT_FALSE(process.is_running());
}

TEST(Process, WaitThrowsOnTimeoutAndReportsTerminatingSignal) {
  Process process({"sleep", "60"});
  EXPECT_THROW(process.wait(std::chrono::seconds(0)), std::runtime_error);
  process.send_signal(SIGKILL);
  EXPECT_EQ(process.wait(), 128 + SIGKILL);
}

TEST(Process, ExplicitVariableReplacesInheritedOne) {
  Process process({"printenv", "PATH", "HOLDFAST_PORT"}, {"PATH=/none", "HOLDFAST_PORT=1"});
  EXPECT_EQ(process.wait(), 0);
  EXPECT_EQ(process.read_output(), "/none\n1\n");
}

TEST(Process, SetsCpuAffinity) {
  const int cpu = ::sched_getcpu();
  Process process({"cat", "/proc/self/status"}, {}, std::span(&cpu, 1));
  EXPECT_EQ(process.wait(), 0);
  EXPECT_THAT(process.read_output(),
              testing::HasSubstr(std::format("Cpus_allowed_list:\t{}\n", cpu)));
}

TEST(Process, MissingProgramExitsWithStatus127) {
  const TemporaryDirectory directory;
  Process process({directory.path() / "missing"});
  EXPECT_EQ(process.wait(), 127);
  EXPECT_THAT(process.read_output(), testing::HasSubstr("missing"));
}

}  // namespace
}  // namespace holdfast::test
