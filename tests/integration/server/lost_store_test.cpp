// A server process whose store is wrong, deleted, restored or copied.
#include <csignal>
#include <regex>

#include "tests/integration/server/storage_fixture.hpp"

namespace holdfast::test {
namespace {

namespace fs = std::filesystem;

// The server listens on a fixed port, so it has an endpoint record.
struct LostStoreTest : ServerStorageTest {
  LostStoreTest() {
    server.stop(SIGTERM);
    start();
  }

  StringList make_command(StringList options = {}) const {
    options.insert(options.begin(), {"--port", port});
    return server.make_command(options);
  }
  void start(const StringList& options = {}) { server.start_command(make_command(options)); }
  void lock_key() { token = call("LOCK k alice EX 1800").integer(); }

  // Expects one line with each of `fragments`, and no change to any store. Returns the store ID
  // that the line names, if any.
  std::string expect_refusal(const StringList& command, const StringList& fragments) const {
    const std::vector<Path> directories{server.directory(), temporary_directory.path()};
    const std::string line = expect_startup_failure(command, fragments, directories);
    std::smatch match;
    std::regex_search(line, match, std::regex("--replace-store (\\w+)"));
    return match.str(1);
  }
  void expect_grace_until_forced_end() {
    EXPECT_EQ(call("LOCK k bob"), "nil");
    const std::int64_t grace_ms = std::stoll(call("INFO").get_info_field("grace_left_ms"));
    EXPECT_GT(grace_ms, 1'700'000);
    EXPECT_LE(grace_ms, 3'600'001);
    EXPECT_EQ(call("GRACE END FORCE"), "OK");
    EXPECT_GT(call("LOCK k bob").integer(), token);
  }
  void copy_store() const { fs::copy(server.directory(), copy_path); }

  const std::string port = std::to_string(find_unused_port());
  const Path copy_path = temporary_directory.path() / "copy";
  // Nothing listens on this port, since a node that is refused never connects.
  const StringList etcd_options{"--etcd", "http://127.0.0.1:" + std::to_string(find_unused_port()),
                                "--advertise", "127.0.0.1:" + port};
  std::int64_t token = 0;
};

TEST_F(LostStoreTest, AnotherWorkingDirectoryIsRefusedUntilReplaced) {
  lock_key();
  server.stop(SIGKILL);
  StringList command = make_command({"--dir", "holdfast-data"});
  command.insert(command.begin(), {"env", "--chdir", temporary_directory.path()});
  const std::string store_id = expect_refusal(command, {"--dir " + server.directory().native()});
  EXPECT_TRUE(fs::is_empty(temporary_directory.path()));

  command.insert(command.end(), {"--replace-store", store_id});
  server.start_command(command);
  EXPECT_GT(call("LOCK k bob").integer(), token);
}

TEST_F(LostStoreTest, NewDirectoryServesAtOnceAfterLeasesHaveEnded) {
  lock_key();
  call("UNLOCK k alice");
  server.stop(SIGTERM);
  start({"--dir", copy_path});
  EXPECT_GT(call("LOCK k bob").integer(), token);
}

TEST_F(LostStoreTest, DeletedDirectoryCausesGracePeriod) {
  for (const int signal : {SIGKILL, SIGTERM}) {
    lock_key();
    server.stop(signal);
    fs::remove_all(server.directory());
    start();
    expect_log("is gone");
    expect_grace_until_forced_end();
    call("UNLOCK k bob");
  }
}

TEST_F(LostStoreTest, DurableCopyOfRecordSuffices) {
  lock_key();
  server.stop(SIGKILL);
  fs::remove_all(server.directory());
  fs::remove_all(server.crash_marker_directory());
  fs::create_directory(server.crash_marker_directory());
  start();
  expect_grace_until_forced_end();
}

TEST_F(LostStoreTest, ServerExitsIfStoreIsDeletedOrMovedWhileRunning) {
  const std::vector<std::function<void()>> faults{
      [&] { fs::rename(server.directory(), copy_path); }, [&] { fs::remove(get_journal_path()); },
      [&] {
        server.process().send_signal(SIGSTOP);
        fs::remove_all(server.directory());
        server.process().send_signal(SIGCONT);
      }};
  for (const auto& inject_fault : faults) {
    lock_key();
    inject_fault();
    EXPECT_EQ(server.process().wait(), 1);
    expect_log("while the server was running");
    fs::remove_all(copy_path);
    start();
    expect_grace_until_forced_end();
    call("UNLOCK k bob");
  }
}

TEST_F(LostStoreTest, SwitchingToEtcdOrMemoryIsRefused) {
  lock_key();
  server.stop(SIGTERM);
  const StringList fragments{"--dir " + server.directory().native(), "--replace-store"};
  expect_refusal(make_command(etcd_options), fragments);
  expect_refusal(make_command({"--memory-only", "--grace", "0"}), fragments);
  start();
  EXPECT_EQ(call("TOUCH k alice"), 1);
}

TEST_F(LostStoreTest, SwitchingFormat1StoreToEtcdIsRefused) {
  server.stop(SIGTERM);
  fs::remove_all(server.directory());
  fs::copy(HOLDFAST_TESTS_DIR "/support/fixtures/format-1/stopped/store", server.directory());
  expect_refusal(server.make_command(etcd_options), {"--dir " + server.directory().native()});
}

TEST_F(LostStoreTest, SwitchingFromMemoryCausesGracePeriod) {
  server.stop(SIGTERM);
  start({"--memory-only", "--grace", "30m"});
  server.stop(SIGKILL);
  start();
  expect_grace_until_forced_end();
}

TEST_F(LostStoreTest, RestoredCopyCausesGracePeriod) {
  for (const bool is_taken_running : {true, false}) {
    call("LOCK released carol EX 100");
    if (!is_taken_running) server.stop(SIGTERM);
    copy_store();
    if (!is_taken_running) start();
    call("UNLOCK released carol");
    lock_key();
    server.stop(SIGKILL);
    fs::remove_all(server.directory());
    fs::rename(copy_path, server.directory());

    start();
    expect_log("is an older copy");
    EXPECT_EQ(call("TOUCH released carol"), 0);
    expect_grace_until_forced_end();
    call("UNLOCK k bob");
  }
}

TEST_F(LostStoreTest, CopyOfRunningStoreIsRefusedOnAnyPort) {
  lock_key();
  copy_store();
  const TemporaryDirectory other_witness("/dev/shm");
  for (const std::string& other_port : {std::to_string(find_unused_port()), std::string("0")}) {
    for (const Path& witness : {server.crash_marker_directory(), other_witness.path()}) {
      expect_startup_failure(
          make_command({"--port", other_port, "--dir", copy_path, "--witness-dir", witness}),
          {copy_path, "is a copy"}, {copy_path});
    }
  }
  server.stop(SIGKILL);
  start();
  EXPECT_EQ(call("INFO").get_info_field("started_from"), "crash");
}

TEST_F(LostStoreTest, RecordAppliesAcrossAddressesAndUnixSocket) {
  const std::string socket_path = server.state_home().parent_path() / "socket";
  server.stop(SIGTERM);
  start({"--bind", "127.0.0.1,127.0.0.2", "--unixsocket", socket_path});
  lock_key();
  server.stop(SIGTERM);
  for (StringList options : {StringList{"--bind", "127.0.0.2"},
                             StringList{"--port", "off", "--unixsocket", socket_path}}) {
    options.insert(options.end(), {"--dir", copy_path});
    expect_refusal(make_command(options), {"--replace-store"});
  }
  start({"--dir", copy_path, "--no-endpoint-record"});
  EXPECT_TRUE(call("LOCK k bob").is_integer());
}

TEST_F(LostStoreTest, TokensRiseAfterQuickRestartsAndLostStore) {
  // Without its crash marker, each start skips a block of tokens and gets ahead of the clock.
  for (int restart = 0; restart < 15; ++restart) {
    server.stop(SIGKILL);
    fs::remove(find_witness_file(".witness"));
    start();
  }
  token = call("LOCK k alice PX 1").integer();
  server.stop(SIGKILL);
  fs::remove_all(server.directory());
  start({"--grace", "10ms"});
  EXPECT_GT(call("LOCK k bob BLOCK 0").integer(), token);
}

TEST_F(LostStoreTest, DeletedOrTruncatedRecordIsWrittenAgain) {
  lock_key();
  const Path record_path = find_witness_file(".endpoint");
  const std::uintmax_t size = fs::file_size(record_path);
  const auto is_restored = [&] { return read_file(record_path).size() == size; };
  fs::resize_file(record_path, 0);
  ASSERT_TRUE(wait_until(is_restored));
  fs::remove(record_path);
  ASSERT_TRUE(wait_until(is_restored));
  server.stop(SIGKILL);
  fs::remove_all(server.state_home());
  expect_refusal(make_command({"--dir", copy_path}), {"--replace-store"});
}

TEST_F(LostStoreTest, SymbolicLinksAndDirectoriesAreNotRecords) {
  lock_key();
  server.stop(SIGKILL);
  fs::copy(find_witness_file(".endpoint"), copy_path);
  fs::remove(find_witness_file(".endpoint"));
  fs::remove_all(server.state_home());
  const std::string prefix = server.crash_marker_directory() / ("holdfast-port-" + port);
  fs::create_symlink(copy_path, prefix + "-link.0.endpoint");
  fs::create_directory(prefix + "-directory.0.endpoint");
  start({"--dir", temporary_directory.path() / "new"});
  EXPECT_TRUE(call("LOCK k bob").is_integer());
}

}  // namespace
}  // namespace holdfast::test
