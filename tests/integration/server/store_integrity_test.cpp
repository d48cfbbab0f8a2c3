// The checks on a store that need no endpoint record.
#include <csignal>
#include <format>

#include <fcntl.h>
#include <sys/file.h>

#include "server/journal/posix_disk.hpp"
#include "tests/integration/server/storage_fixture.hpp"

namespace holdfast::test {
namespace {

// Returns the run ID field of the crash marker at `path`, which is valid only if that is set.
std::string read_marker_run_id(const std::filesystem::path& path) {
  std::string bytes(8, '\0');
  std::ifstream(path).seekg(16).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

TEST_F(ServerStorageTest, ZeroedLastBlockIsCorruptionAndRecoverUsesRecordedBound) {
  for (int i = 0; i < 117; ++i) ASSERT_TRUE(call(std::format("LOCK k{} a EX 90", i)).is_integer());
  server.stop(SIGKILL);
  overwrite_journal(static_cast<std::streamoff>(file_size(get_journal_path())) - 4096,
                    std::string(4096, '\0'));
  expect_startup_failure(server.make_command(), {"corrupt", "--recover"});
  server.start({"--recover"});
  EXPECT_THAT(std::stoi(call("INFO").get_info_field("grace_left_ms")),
              testing::AllOf(testing::Gt(90'000), testing::Le(180'001)));
  EXPECT_EQ(call("LOCK k116 bob"), "nil");
  EXPECT_EQ(call("GRACE END FORCE"), "OK");
  EXPECT_TRUE(call("LOCK k116 bob").is_integer());
}

TEST_F(ServerStorageTest, TornTailIsSavedBesideJournal) {
  call("LOCK k alice EX 1800");
  server.stop(SIGKILL);
  std::ofstream(get_journal_path(), std::ios::app) << "half a frame";
  server.start();
  EXPECT_EQ(call("TOUCH k alice"), 1);
  EXPECT_EQ(read_file(server.directory() / "torn-tail-1"), "half a frame");
  expect_log("torn-tail-1");
}

TEST_F(ServerStorageTest, DamagedCrashMarkerIsWrittenAgain) {
  const std::vector<std::function<void(const Path&)>> faults{
      [](const Path& path) { std::filesystem::remove(path); },
      [](const Path& path) { std::filesystem::resize_file(path, 0); },
      [](const Path& path) { std::filesystem::resize_file(path, 4); },
      [](const Path& path) { std::ofstream(path) << std::string(24, '\0'); }};
  for (const auto& inject_fault : faults) {
    const Path path = find_witness_file(".witness");
    const std::string run_id_bytes = read_marker_run_id(path);
    inject_fault(path);
    EXPECT_TRUE(call("LOCK k alice").is_integer());
    ASSERT_TRUE(wait_until([&] { return read_marker_run_id(path) == run_id_bytes; }));
    EXPECT_EQ(call("UNLOCK k alice"), 1);
    server.stop(SIGKILL);
    server.start();
    EXPECT_EQ(call("INFO").get_info_field("started_from"), "crash");
  }
}

TEST_F(ServerStorageTest, RecreatedCrashMarkerDetectsLaterLoss) {
  call("LOCK first alice");
  const Path path = find_witness_file(".witness");
  const std::string run_id_bytes = read_marker_run_id(path);
  std::filesystem::remove(path);
  ASSERT_TRUE(wait_until([&] { return read_marker_run_id(path) == run_id_bytes; }));
  const std::uintmax_t size = file_size(get_journal_path());
  call("LOCK second alice");
  // The frame must have left the marker's ring, which the second write proves.
  for (const char* line : {"LOCK third alice", "LOCK fourth alice"}) {
    const std::uintmax_t previous_size = file_size(get_journal_path());
    call(line);
    ASSERT_TRUE(wait_until([&] { return file_size(get_journal_path()) > previous_size; }));
  }
  server.stop(SIGKILL);
  resize_file(get_journal_path(), size);
  server.start();
  EXPECT_EQ(call("INFO").get_info_field("started_from"), "power_loss");
}

// Another host on NFS sees only the first lock, and version 0.1.0 takes only the second.
TEST_F(ServerStorageTest, LockOnFileOrDirectoryPreventsStartup) {
  const Path lock_path = server.directory() / "lock";
  EXPECT_NE(try_lock_file(FileDescriptor(::open(lock_path.c_str(), O_RDWR | O_CLOEXEC))), 0);
  server.stop(SIGTERM);
  {
    const FileDescriptor file(::open(lock_path.c_str(), O_RDWR | O_CLOEXEC));
    ASSERT_EQ(try_lock_file(file), 0);
    expect_startup_failure(server.make_command(), {"in use"});
  }
  const FileDescriptor directory(::open(server.directory().c_str(), O_RDONLY | O_CLOEXEC));
  ASSERT_EQ(::flock(directory.get(), LOCK_EX), 0);
  expect_startup_failure(server.make_command(), {"in use"});
}

TEST_F(ServerStorageTest, NewStoreInContainerNeedsGraceBeyondLoopback) {
  server.stop(SIGTERM);
  // Each container has no network, and its own filesystem at $0/data.
  const std::string mount_tmpfs =
      R"(mount -t tmpfs tmpfs "$0" && mkdir "$0/data" "$0/lower" "$0/upper" "$0/work" && )";
  const std::string mount_overlay =
      R"(mount -t overlay -o "lowerdir=$0/lower,upperdir=$0/upper,workdir=$0/work" none "$0/data" && )";
  for (const std::string& setup : {mount_tmpfs, mount_tmpfs + mount_overlay}) {
    const auto make_command = [&](StringList options) {
      options.insert(options.end(), {"--dir", temporary_directory.path() / "data/store",
                                     "--requirepass", "secret"});
      StringList command = server.make_command(options);
      command.insert(command.begin(), {"unshare", "--map-root-user", "--mount", "--net", "sh", "-c",
                                       setup + R"(exec "$@")", temporary_directory.path()});
      return command;
    };
    expect_startup_failure(make_command({"--bind", "0.0.0.0"}), {"volume", "--grace"});
    server.start_command(make_command({"--bind", "0.0.0.0", "--grace", "30s"}));
    expect_log("granting no leases for 30s");
    EXPECT_EQ(server.stop(SIGTERM), 0);

    server.start_command(make_command({"--bind", "127.0.0.1"}));
    EXPECT_FALSE(server.process().read_output().contains("grace"));
    EXPECT_EQ(server.stop(SIGTERM), 0);
  }
}

}  // namespace
}  // namespace holdfast::test
