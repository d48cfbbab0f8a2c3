// The stores of Holdfast 0.1.0 open with nothing lost.
#include <csignal>
#include <set>

#include "server/journal/posix_disk.hpp"
#include "tests/integration/server/storage_fixture.hpp"
#include "tests/support/format_1_fixture.hpp"

namespace holdfast::test {
namespace {

// Other tests may be running copies of the same store.
const StringList fixture_options{"--no-endpoint-record"};

struct Format1Test : ServerStorageTest {
  void install_fixture(std::string_view name) {
    fixture = get_format_1_fixture(name);
    server.stop(SIGTERM);
    std::filesystem::remove_all(server.directory());
    std::filesystem::copy(fixture / "store", server.directory());
  }
  // Checks the leases, and then again after a crash and after a clean stop in the new format.
  void expect_leases_across_restarts() {
    for (const int signal : {0, SIGKILL, SIGTERM}) {
      if (signal != 0) {
        server.stop(signal);
        server.start(fixture_options);
      }
      RedisClient client = server.connect();
      expect_fixture_leases(fixture, [&](std::string_view line) { return client("{}", line); });
    }
  }

  Path fixture;
};

TEST_F(Format1Test, StoppedStoreKeepsRemainingTtls) {
  install_fixture("stopped");
  server.start(fixture_options);
  EXPECT_EQ(call("INFO").get_info_field("started_from"), "clean_stop");
  const Reply page = call("LOCKINFO page").get_field("holders")[0];
  EXPECT_LT(page.get_field("ttl_ms").integer(), 1'797'100);
  EXPECT_GT(page.get_field("ttl_ms").integer(), 1'700'000);
  EXPECT_GE(page.get_field("age_ms").integer(), 3'000);
  expect_leases_across_restarts();
}

TEST_F(Format1Test, CrashedStoreRestartsExactlyWithItsCrashMarker) {
  install_fixture("crashed");
  std::filesystem::copy(fixture / "crash-marker", server.crash_marker_directory());
  server.start(fixture_options);
  EXPECT_EQ(call("INFO").get_info_field("started_from"), "crash");
  expect_leases_across_restarts();
}

// Version 0.1.0 would discard newer frames in its own segment, but it refuses a newer segment.
TEST_F(Format1Test, OldSegmentIsNeverAppendedTo) {
  install_fixture("crashed");
  server.start(fixture_options);
  EXPECT_EQ(call("TOUCH page alice"), 1);
  server.stop(SIGKILL);
  EXPECT_EQ(read_file(get_journal_path()), read_file(fixture / "store" / format_segment_name(1)));
  const std::string next_segment = read_file(server.directory() / format_segment_name(2));
  EXPECT_EQ(decode_segment_header(next_segment, 1).error().newer_version, 2U);
}

TEST_F(Format1Test, StoreWithEveryRecordTypeRestoresLongLeasesAfterPowerLoss) {
  install_fixture("power-loss");
  std::set<std::size_t> record_types;
  read_journal(*open_directory(server.directory()),
               [&](std::span<const LogRecord> records, StoreTime) {
                 for (const LogRecord& record : records) record_types.insert(record.index());
               });
  EXPECT_EQ(record_types.size(), 5U);

  server.start(fixture_options);
  EXPECT_EQ(call("INFO").get_info_field("leases_restored"), "7");
  const Reply page = call("LOCKINFO page").get_field("holders")[0];
  EXPECT_EQ(page.get_field("owner"), "alice");
  EXPECT_EQ(page.get_field("label"), "Alice");
  EXPECT_EQ(page.get_field("lease_ms"), 1'800'000);
  EXPECT_EQ(page.get_field("token"), "1798913518499846");
  EXPECT_EQ(call("LOCKINFO read").get_field("holders").elements.size(), 2U);
  EXPECT_EQ(call("LOCKINFO pool").get_field("limit"), 3);
  EXPECT_EQ(call("LOCKINFO revoked").get_field("holders")[0].get_field("revoked"), 1);
  EXPECT_EQ(call("MTOUCH alice KEYS 3 released short raised"), "[0, 0, 1]");
  RedisClient client = server.connect();
  client("SELECT 15");
  EXPECT_EQ(client("TOUCH page dave"), 1);
}

}  // namespace
}  // namespace holdfast::test
