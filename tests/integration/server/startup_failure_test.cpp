// Stores and directories that make startup fail, with their files left unchanged.
#include <csignal>

#include <unistd.h>

#include "tests/integration/server/storage_fixture.hpp"

namespace holdfast::test {
namespace {

TEST_F(ServerStorageTest, StartupFailsIfDirectoryIsInUse) {
  // The running server updates its crash marker.
  expect_startup_failure(server.make_command({"--recover"}),
                         {server.directory(), "in use", "--dir"}, {server.directory()});
  EXPECT_TRUE(call("LOCK k alice").is_integer());
}

TEST_F(ServerStorageTest, StartupFailsIfDirectoryIsUnwritable) {
  server.stop(SIGTERM);
  using std::filesystem::perms;
  std::filesystem::permissions(server.directory(), perms::owner_read | perms::owner_exec);
  for (const Path& directory : {server.directory(), server.directory() / "new"}) {
    StringList command = server.make_command({"--dir", directory});
    if (::geteuid() == 0) {
      command.insert(command.begin(),
                     {"setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"});
    }
    expect_startup_failure(command, {directory, "Permission denied", "--dir"});
  }
  std::filesystem::permissions(server.directory(), perms::owner_all);
}

TEST_F(ServerStorageTest, StartupFailsIfCrashMarkerDirectoryIsNotTmpfs) {
  server.stop(SIGTERM);
  expect_startup_failure(server.make_command({"--witness-dir", "/proc"}),
                         {"--witness-dir", "tmpfs"});
}

TEST_F(ServerStorageTest, StartupFailsOnNewerFormatEvenWithRecover) {
  server.stop(SIGKILL);
  overwrite_journal(0, encode_segment_header({.version = format_version + 1}));
  expect_startup_failure(server.make_command({"--recover"}), {get_journal_path(), "newer version"});
}

TEST_F(ServerStorageTest, StartupFailsOnCorruptStoreUntilRecovered) {
  call("LOCK k alice EX 1800");
  server.stop(SIGKILL);
  overwrite_journal(static_cast<std::streamoff>(read_file(get_journal_path()).find("alice")), "A");
  const std::string corrupt_journal = read_file(get_journal_path());
  expect_startup_failure(server.make_command(), {get_journal_path(), "--recover"});

  EXPECT_EQ(
      Process(server.make_command({"--recover"}), make_fault_environment("KILL_AT=renameat:2"))
          .wait(),
      128 + SIGKILL);
  server.start();
  expect_log("granting no leases for 60m");
  EXPECT_EQ(call("LOCK k bob"), "nil");
  EXPECT_EQ(read_file(get_journal_path().native() + ".damaged-1"), corrupt_journal);
}

}  // namespace
}  // namespace holdfast::test
