// The server process on a disk that stalls, fails or is full.
#include <csignal>
#include <format>

#include <poll.h>

#include "tests/integration/server/storage_fixture.hpp"

namespace holdfast::test {
namespace {

TEST_F(ServerStorageTest, StalledFdatasyncDoesNotBlockShortLeasesOrRenewals) {
  const Path stall_file = temporary_directory.path() / "stall";
  server.stop(SIGTERM);
  server.start({"--threads", "1"}, make_fault_environment("STALL_FILE=" + stall_file.native()));
  RedisClient client = server.connect();
  client("LOCK short alice EX 60");
  client("LOCK long alice EX 1800");

  std::ofstream(stall_file).put('1');
  const std::string bytes_written = client("INFO").get_info_field("journal_bytes_written");
  RedisClient deferred_client = server.connect();
  deferred_client.send("LOCK new-long bob EX 1800");
  EXPECT_TRUE(wait_until(
      [&] { return client("INFO").get_info_field("journal_bytes_written") != bytes_written; }));
  for (int i = 0; i < 100; ++i) {
    EXPECT_EQ(client("MTOUCH alice KEYS 2 short long"), "[1, 1]");
    EXPECT_TRUE(client("LOCK k{} carol EX 60", i).is_integer());
  }
  pollfd poll_entry{.fd = deferred_client.descriptor(), .events = POLLIN};
  EXPECT_EQ(::poll(&poll_entry, 1, 0), 0);
  std::filesystem::remove(stall_file);
  EXPECT_TRUE(deferred_client.receive().is_integer());
}

TEST_F(ServerStorageTest, GrantsDuringStalledWriteSurviveKill) {
  const Path& control_directory = temporary_directory.path();
  StringList environment = make_fault_environment("DISK_CONTROL=" + control_directory.native());
  environment.push_back("HOLDFAST_TEST_DISK_DIR=" + canonical(server.directory()).native());
  server.stop(SIGTERM);
  server.start({"--threads", "1"}, environment);
  RedisClient client = server.connect();
  client("LOCK held alice EX 60");

  std::ofstream(control_directory / "pwrite").put('1');
  ASSERT_TRUE(wait_until([&] {
    return client("LOCK first bob EX 60").is_integer() && client("UNLOCK first bob") == 1 &&
           exists(control_directory / "blocked");
  }));
  for (int i = 0; i < 100; ++i) {
    EXPECT_EQ(client("TOUCH held alice"), 1);
    EXPECT_TRUE(client("LOCK k{} carol EX 60", i).is_integer());
  }
  EXPECT_EQ(client("INFO").get_info_field("leases"), "101");

  server.stop(SIGKILL);
  server.start();
  EXPECT_EQ(call("INFO").get_info_field("started_from"), "crash");
  EXPECT_EQ(call("INFO").get_info_field("leases_restored"), "101");
  EXPECT_EQ(call("TOUCH k99 carol"), 1);
}

TEST_F(ServerStorageTest, FailedSyncExitsWithoutReplying) {
  const Path fail_file = temporary_directory.path() / "fail";
  server.stop(SIGTERM);
  std::filesystem::remove_all(server.directory());
  server.start({}, make_fault_environment("FAIL_FILE=" + fail_file.native()));
  RedisClient client = server.connect();
  client("LOCK held alice EX 1800");
  std::ofstream(fail_file).put('1');
  client.send("LOCK k alice EX 1800");
  EXPECT_EQ(client.read_to_end(), "");
  EXPECT_EQ(server.process().wait(), 1);
  expect_log("cannot sync a file in " + server.directory().native());
  server.start();
  EXPECT_EQ(call("TOUCH held alice"), 1);
}

TEST_F(ServerStorageTest, FullFilesystemRejectsGrantsButAllowsRenewReleaseAndRestart) {
  // The tmpfs exists only in the mount namespace of `mount`, so it is accessed via /proc/PID/root.
  Process mount({"unshare", "--map-root-user", "--mount", "sh", "-c",
                 "mount -t tmpfs -o size=4m tmpfs \"$0\" && echo mounted && exec sleep 600",
                 temporary_directory.path()});
  ASSERT_TRUE(wait_until([&] { return !mount.read_output().empty(); }));
  ASSERT_EQ(mount.read_output(), "mounted\n") << "this test needs user namespaces";
  const Path mount_path =
      std::format("/proc/{}/root{}", mount.pid(), temporary_directory.path().native());
  const StringList options{"--dir", mount_path / "store"};
  server.stop(SIGTERM);
  server.start(options);
  const std::string padding(1000, 'k');
  RedisClient client = server.connect();
  for (int i = 0; i < 200; ++i) {
    ASSERT_TRUE(client("LOCK {}{} alice EX 1800", padding, i).is_integer());
  }

  ASSERT_TRUE(wait_until([&] {
    std::ofstream(mount_path / "filler", std::ios::app) << std::string(4 << 20, 'x');
    return std::filesystem::space(mount_path).available == 0 &&
           client("INFO").get_info_field("journal_disk_full") == "1";
  }));
  for (const int signal : {SIGKILL, SIGTERM}) {
    EXPECT_TRUE(call("LOCK k bob").is_error_with("OOM", "disk"));
    EXPECT_EQ(server.stop(signal), signal == SIGTERM ? 0 : 128 + SIGKILL);
    server.start(options);
  }
  client = server.connect();
  for (int i = 0; i < 200; ++i) {
    ASSERT_EQ(client("TOUCH {}{} alice", padding, i), 1);
    ASSERT_EQ(client("UNLOCK {}{} alice", padding, i), 1);
  }

  std::filesystem::remove(mount_path / "filler");
  EXPECT_TRUE(wait_until([&] { return client("LOCK k bob").is_integer(); }));
  EXPECT_EQ(server.stop(SIGTERM), 0);
}

}  // namespace
}  // namespace holdfast::test
