// The state that the server process restores after a restart.
#include <csignal>

#include "tests/integration/server/storage_fixture.hpp"

namespace holdfast::test {
namespace {

TEST_F(ServerStorageTest, LeasesSurviveRestartWithDifferentOptions) {
  expect_log("created a new store in " + server.directory().native());
  const Reply token = call("LOCK k alice EX 50 LABEL Alice");
  for (const auto& [signal, option, expected_log] :
       {std::tuple{SIGKILL, "--threads=3", "after a crash"},
        {SIGTERM, "--max-ttl=40s", "after a clean stop"},
        {SIGKILL, "--sync-above=0", "after a crash"}}) {
    server.stop(signal);
    server.start({option});
    expect_log(expected_log);
    EXPECT_EQ(call("TOUCH k alice TOKEN " + token.text), 1);
    EXPECT_EQ(call("LOCKINFO k").get_field("holders")[0].get_field("label"), "Alice");
    EXPECT_EQ(call("LOCK k bob"), "nil");
    EXPECT_GT(call(std::string("LOCK ") + option + " bob").integer(), token.integer());
  }
  server.stop(SIGTERM);
  EXPECT_TRUE(std::filesystem::is_empty(server.crash_marker_directory()));
}

TEST_F(ServerStorageTest, MissingCrashMarkerKeepsLongLeasesAndLogsGracePeriod) {
  call("LOCK page alice EX 1800");
  call("LOCK draft bob EX 30");
  server.stop(SIGKILL);
  std::filesystem::remove(*std::filesystem::directory_iterator(server.crash_marker_directory()));
  server.start();
  expect_log("power loss");
  expect_log("granting no leases for 60s, until every discarded short lease has expired");
  EXPECT_EQ(call("INFO").get_info_field("grace_reason"), "power_loss");
  EXPECT_EQ(call("TOUCH page alice"), 1);
  EXPECT_EQ(call("LOCK draft carol"), "nil");
}

TEST_F(ServerStorageTest, FilesAreOwnerOnlyRegardlessOfUmask) {
  server.stop(SIGTERM);
  std::filesystem::remove_all(server.directory());
  StringList command = server.make_command();
  command.insert(command.begin(), {"sh", "-c", "umask 0 && exec \"$@\"", "sh"});
  server.start_command(command);
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(server.directory()).permissions(), perms::owner_all);
  EXPECT_EQ(read_all_files().size(), 4U);
  for (const auto& [path, bytes] : read_all_files()) {
    EXPECT_EQ(std::filesystem::status(path).permissions(), perms::owner_read | perms::owner_write);
  }
}

TEST_F(ServerStorageTest, MemoryOnlyCreatesNoFilesAndLetsHoldersReclaimLeases) {
  const Reply token = call("LOCK k alice");
  server.stop(SIGTERM);
  std::filesystem::remove_all(server.directory());
  server.start({"--memory-only", "--grace", "5m"});
  EXPECT_EQ(call("LOCK k bob"), "nil");
  EXPECT_TRUE(call("TOUCH k alice EX 301 TOKEN " + token.text).is_error_with("ERR", "--grace"));
  EXPECT_EQ(call("TOUCH k alice EX 300 TOKEN " + token.text), 1);
  EXPECT_FALSE(std::filesystem::exists(server.directory()));
  EXPECT_TRUE(std::filesystem::is_empty(server.crash_marker_directory()));
}

}  // namespace
}  // namespace holdfast::test
