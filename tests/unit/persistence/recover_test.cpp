#include <gmock/gmock.h>

#include "tests/unit/persistence/simulated_host.hpp"

namespace holdfast::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

struct RecoverOptionTest : DurabilityTest {
  // Leaves the last metadata record readable, and sets the wall clock back so that it cannot keep
  // tokens increasing.
  void corrupt_store() {
    token = call("LOCK k alice EX 100").integer();
    kill();
    corrupt_files = disk.files();
    corrupt_files.begin()->second[corrupt_files.begin()->second.find("alice")] = 'A';
    disk.set_files(corrupt_files);
    wall_clock_offset = -1h;
  }
  void start_with_recover() {
    options.recovery_grace = 24h;
    start();
    options.recovery_grace.reset();
  }

  std::int64_t token = 0;
  SimulatedDisk::Files corrupt_files;
};

TEST_F(RecoverOptionTest, CorruptStoreIsRejectedWithoutModification) {
  corrupt_store();
  const std::uint64_t operation_count = disk.operation_count();
  EXPECT_THAT([&] { start(); }, ThrowsMessage<std::runtime_error>(AllOf(
                                    HasSubstr(format_segment_name(1)), HasSubstr("--recover"))));
  EXPECT_EQ(disk.operation_count(), operation_count);
}

TEST_F(RecoverOptionTest, QuarantinesSegmentsAndStartsGracePeriod) {
  call("LOCK before-corruption bob EX 1000");
  corrupt_store();
  start_with_recover();
  EXPECT_EQ(get_info_field("started_from"), "recovered");
  EXPECT_EQ(get_info_field("leases_restored"), "0");
  EXPECT_EQ(disk.files().at(format_segment_name(1) + ".damaged-1"), corrupt_files.begin()->second);
  restart_after_power_loss();
  expect_grace_period(2000s);
  EXPECT_GT(call("LOCK k bob").integer(), token);
}

TEST_F(RecoverOptionTest, UsesFallbackGracePeriodWithoutStateFile) {
  corrupt_store();
  disk.remove("state");
  start_with_recover();
  expect_grace_period(24h);
}

TEST_F(RecoverOptionTest, ReadableFramesShowLeasesBeyondFallbackGracePeriod) {
  call("SET long v EX 172800");
  corrupt_store();
  disk.remove("state");
  EXPECT_THAT([&] { start_with_recover(); },
              ThrowsMessage<std::runtime_error>(HasSubstr("--recover --grace 2d")));
  options.grace = 48h;
  start_with_recover();
  expect_grace_period(48h);
}

TEST_F(RecoverOptionTest, ReadableFramesShowKeyWithNoExpiry) {
  call("SETNX permanent v");
  corrupt_store();
  disk.remove("state");
  EXPECT_THAT([&] { start_with_recover(); },
              ThrowsMessage<std::runtime_error>(HasSubstr("--recover --replace-store")));
}

TEST_F(RecoverOptionTest, GraceOptionOnlyLengthensRecordedBound) {
  corrupt_store();
  for (const Duration grace : {Duration{10s}, Duration{300s}}) {
    kill();
    disk.set_files(corrupt_files);
    options.grace = grace;
    start_with_recover();
    expect_grace_period(std::max<Duration>(grace, 200s));
  }
}

TEST_F(RecoverOptionTest, FinishesRecoveryThatFormat1ProgramBegan) {
  kill();
  disk.set_files({{"recovering-9000000000000000", ""}});
  EXPECT_THAT([&] { start(); }, ThrowsMessage<std::runtime_error>(HasSubstr("--recover")));
  start_with_recover();
  restart_after_power_loss();
  expect_grace_period(24h);
  EXPECT_GE(call("LOCK k bob").integer(), 9'000'000'000'000'000);
}

TEST_F(RecoverOptionTest, DoesNotOverwriteQuarantinedSegments) {
  disk.create(format_segment_name(1) + ".damaged-1")->append("earlier");
  corrupt_store();
  start_with_recover();
  EXPECT_EQ(disk.files().at(format_segment_name(1) + ".damaged-1"), "earlier");
  EXPECT_EQ(disk.files().at(format_segment_name(1) + ".damaged-2"), corrupt_files.begin()->second);
}

TEST_F(RecoverOptionTest, DoesNotAffectIntactStore) {
  call("LOCK k alice");
  start_with_recover();
  EXPECT_EQ(call("TOUCH k alice"), 1);
  EXPECT_EQ(get_info_field("grace_left_ms"), "0");
}

TEST_F(RecoverOptionTest, CrashAtAnyStepPreservesGracePeriodTokensAndSegments) {
  corrupt_store();
  for (std::uint64_t attempt = 0;; ++attempt) {
    SCOPED_TRACE(attempt);
    constexpr std::uint64_t crash_kind_count = 4;
    kill();
    disk.set_files(corrupt_files);
    disk.fail_after(attempt / crash_kind_count, Fault::kill);
    try {
      start_with_recover();
      ASSERT_GT(attempt, 10 * crash_kind_count);
      return;
    } catch (const ProcessKilled&) {
      if (attempt % crash_kind_count != 0) {
        simulate_power_loss(attempt % crash_kind_count == 1 ? Loss::all : Loss::random);
      }
    }
    options.recovery_grace.reset();
    try {
      start();
    } catch (const std::runtime_error& error) {
      EXPECT_THAT(error.what(), HasSubstr("--recover"));
      start_with_recover();
    }
    expect_grace_period(200s);
    EXPECT_GT(call("LOCK k bob").integer(), token);
    EXPECT_THAT(disk.files(),
                testing::Contains(testing::Pair(testing::_, corrupt_files.begin()->second)));
  }
}

TEST_F(RecoverOptionTest, DoesNotQuarantineNewerFormat) {
  kill();
  disk.set_files(
      {{format_segment_name(1), encode_segment_header({.version = format_version + 1})}});
  const std::uint64_t operation_count = disk.operation_count();
  EXPECT_THAT([&] { start_with_recover(); },
              ThrowsMessage<std::runtime_error>(HasSubstr("newer version")));
  EXPECT_EQ(disk.operation_count(), operation_count);
}

}  // namespace
}  // namespace holdfast::test
