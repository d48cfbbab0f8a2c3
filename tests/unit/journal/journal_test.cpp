#include "server/journal/journal.hpp"

#include <future>
#include <thread>

#include <gmock/gmock.h>

#include "server/base/limits.hpp"
#include "server/journal/frame.hpp"
#include "tests/support/manual_clock.hpp"
#include "tests/support/simulated_disk.hpp"

namespace holdfast::test {
namespace {

using testing::HasSubstr;
using testing::Optional;
using TokenList = std::vector<std::uint64_t>;

// A journal whose records are identified by their tokens.
struct JournalTest : testing::Test {
  JournalTest() { open_journal(); }

  JournalContents replay_journal() {
    replayed.clear();
    return read_journal(disk, [&](std::span<const LogRecord> records, StoreTime) {
      for (const LogRecord& record : records) {
        if (const auto* ended = std::get_if<LeaseEnded>(&record)) {
          replayed.push_back(std::to_underlying(ended->token));
        }
      }
    });
  }
  void open_journal() {
    ++run_count;
    journal.emplace(disk, disk.crash_marker(), replay_journal(), run_count, run_count, store_clock,
                    [] { return 0; });
    append_record(StoreMetadata{.run_id = run_count});
    journal->begin_run();
  }
  template <typename Record>
  void append_record(const Record& record) {
    RecordWriter writer;
    writer.add(record);
    journal->append(writer.bytes(), SyncMode::deferred);
  }
  // Writes one frame, and returns its end offset in the last segment.
  std::size_t write_frame(std::uint64_t token, std::string_view key = "key") {
    append_record(LeaseEnded{key, Token{token}});
    journal->write_frames();
    return disk.open(format_segment_name(list_segments(disk).back()))->size();
  }

  ManualClock clock;
  StoreClock store_clock{clock};
  SimulatedDisk disk;
  std::optional<Journal> journal;
  TokenList replayed;
  std::uint64_t run_count = 0;
  const std::string first_segment = format_segment_name(1);
};

TEST_F(JournalTest, TruncationAtAnyByteKeepsCompleteFramesAndAllowsAppends) {
  const std::size_t metadata_end = disk.files().at(first_segment).size() - frame_header_size;
  const std::vector<std::size_t> frame_ends{write_frame(1), write_frame(2), write_frame(3)};
  const std::string original = disk.files().at(first_segment);
  for (std::size_t size = 0; size <= original.size(); ++size) {
    SCOPED_TRACE(size);
    disk.set_files({{first_segment, original.substr(0, size)}});
    ASSERT_EQ(replay_journal().corruption.has_value(), size < metadata_end);
    if (size < metadata_end) continue;

    TokenList expected;
    for (const std::size_t end : frame_ends) {
      if (end <= size) expected.push_back(expected.size() + 1);
    }
    open_journal();
    write_frame(9);
    expected.push_back(9);
    EXPECT_FALSE(replay_journal().torn_tail);
    EXPECT_EQ(replayed, expected);
  }
}

TEST_F(JournalTest, BitFlipIsCorruptionIfSyncedAndTornTailOtherwise) {
  const std::size_t synced_end = write_frame(1);
  journal->sync();
  const std::size_t second_end = write_frame(2);
  write_frame(3);
  const std::string original = disk.files().at(first_segment);
  for (std::size_t bit = 0; bit < 8 * original.size(); ++bit) {
    std::string bytes = original;
    bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ (1 << bit % 8));
    disk.set_files({{first_segment, bytes}});
    const JournalContents contents = replay_journal();
    if (bit / 8 < synced_end) {
      ASSERT_THAT(contents.corruption, Optional(HasSubstr(first_segment))) << bit;
    } else {
      ASSERT_TRUE(contents.torn_tail && !contents.corruption) << bit;
      ASSERT_EQ(replayed, (bit / 8 < second_end ? TokenList{1} : TokenList{1, 2})) << bit;
    }
  }
}

TEST_F(JournalTest, ZeroRemainderEndsSegmentCleanly) {
  write_frame(1);
  ASSERT_TRUE(journal->begin_compaction());
  write_frame(2);
  SimulatedDisk::Files files = disk.files();
  for (auto& [name, bytes] : files) bytes.append(300'000, '\0');
  disk.set_files(files);
  const JournalContents contents = replay_journal();
  EXPECT_FALSE(contents.torn_tail || contents.corruption);

  open_journal();
  write_frame(3);
  EXPECT_FALSE(replay_journal().torn_tail);
  EXPECT_EQ(replayed, (TokenList{1, 2, 3}));
  EXPECT_EQ(disk.files().size(), 2U);
}

TEST_F(JournalTest, ZeroedSyncedFramesInEarlierSegmentAreCorruption) {
  const std::size_t first_end = write_frame(1);
  const std::size_t second_end = write_frame(2);
  ASSERT_TRUE(journal->begin_compaction());
  journal->sync();
  SimulatedDisk::Files files = disk.files();
  files[first_segment].replace(first_end, second_end - first_end, second_end - first_end, '\0');
  disk.set_files(files);
  EXPECT_TRUE(replay_journal().corruption);
}

TEST_F(JournalTest, LatestTornTailsAreSaved) {
  for (std::size_t number = 1; number <= limits::max_saved_torn_tails + 2; ++number) {
    disk.open(first_segment)->append("tail " + std::to_string(number));
    open_journal();
    EXPECT_EQ(disk.files().at("torn-tail-" + std::to_string(number)),
              "tail " + std::to_string(number));
  }
  EXPECT_EQ(disk.files().size(), 1 + limits::max_saved_torn_tails);
  EXPECT_FALSE(disk.contains("torn-tail-2"));
}

TEST_F(JournalTest, CorruptionOfLastSyncedFrameIsDetected) {
  const std::size_t end = write_frame(1);
  journal->sync();
  SimulatedDisk::Files files = disk.files();
  files[first_segment][end - 1] = '!';
  disk.set_files(files);
  EXPECT_TRUE(replay_journal().corruption);
}

TEST_F(JournalTest, FrameEmbeddedInKeyIsIgnored) {
  std::string fake_frame(frame_header_size, '\0');
  seal_frame(fake_frame, 100, 99, {}, 0);
  const std::size_t end = write_frame(1, fake_frame + "!");
  disk.set_files({{first_segment, disk.files().at(first_segment).substr(0, end - 1)}});
  EXPECT_FALSE(replay_journal().corruption);
}

TEST_F(JournalTest, MissingTruncatedOrForeignEarlierSegmentIsCorruption) {
  for (const std::uint64_t token : {1U, 2U}) {
    ASSERT_TRUE(journal->begin_compaction());
    write_frame(token);
  }
  append_record(StoreMetadata{});
  journal->flush();
  journal->sync();
  const SimulatedDisk::Files original = disk.files();
  ASSERT_FALSE(replay_journal().corruption);
  for (const std::string& name : {first_segment, format_segment_name(2)}) {
    SimulatedDisk::Files files = original;
    const auto is_corrupt = [&] {
      disk.set_files(files);
      return replay_journal().corruption.has_value();
    };
    for (; !files[name].empty(); files[name].pop_back()) {
      ASSERT_EQ(is_corrupt(), files[name] != original.at(name)) << files[name].size();
    }
    files[name] = encode_segment_header({.store_id = 1});
    EXPECT_TRUE(is_corrupt());
    files.erase(name);
    EXPECT_TRUE(is_corrupt());
  }
}

TEST_F(JournalTest, TornTailIsNeverReplayedAfterRepeatedStartupCrashes) {
  write_frame(1);
  ASSERT_TRUE(journal->begin_compaction());
  write_frame(2);
  SimulatedDisk::Files torn_files = disk.files();
  torn_files[first_segment].pop_back();

  const auto kill_open_after = [&](std::uint64_t operation_count) {
    disk.fail_after(operation_count, Fault::kill);
    EXPECT_THROW(open_journal(), ProcessKilled);
    disk.reset_fault();
  };
  for (std::uint64_t kill_points = 0; kill_points < 49; ++kill_points) {
    for (int attempt = 0; attempt < 8; ++attempt) {
      disk.set_files(torn_files);
      kill_open_after(kill_points / 7);
      kill_open_after(kill_points % 7);
      disk.lose_unsynced(Loss::random);
      ASSERT_FALSE(replay_journal().corruption);
      ASSERT_EQ(replayed, TokenList{}) << kill_points;
    }
  }
}

TEST_F(JournalTest, CompactionBlockedByFailedSyncKeepsOlderSegment) {
  ASSERT_TRUE(journal->begin_compaction());
  journal->sync();
  append_record(StoreMetadata{.run_id = run_count});
  journal->write_frames();

  const std::uint64_t bytes_before_checkpoint = journal->get_file_stats()->bytes;
  std::future<void> compaction;
  int sync_count = 0;
  disk.on_file_sync = [&] {
    if (++sync_count > 1) return;
    compaction = std::async(std::launch::async, [&] { journal->finish_compaction(); });
    while (journal->get_file_stats()->bytes == bytes_before_checkpoint) std::this_thread::yield();
    disk.fail_after(0, Fault::io_error);
  };
  EXPECT_THROW(journal->sync(), std::system_error);
  EXPECT_THROW(compaction.get(), std::system_error);
  EXPECT_EQ(sync_count, 1);
  EXPECT_TRUE(disk.files().contains(first_segment));
  EXPECT_FALSE(replay_journal().corruption);
}

}  // namespace
}  // namespace holdfast::test
