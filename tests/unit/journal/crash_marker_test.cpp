// The real crash marker, on tmpfs.
#include <gtest/gtest.h>
#include <sys/stat.h>

#include "server/journal/posix_disk.hpp"
#include "tests/support/process.hpp"

namespace holdfast::test {
namespace {

struct CrashMarkerTest : testing::Test {
  CrashMarkerTest() {
    marker->begin(1, 2);
    path = *std::filesystem::directory_iterator(directory.path());
  }

  // Leaves frames of about `size` bytes in the ring, on both sides of its end.
  std::string push_wrapping_frames(std::size_t size) const {
    const std::string first(marker->ring_capacity() - size, 'a');
    const std::string second(size / 2, 'b');
    const std::string third = std::string(size / 2 + 1, 'c') + std::string(size / 4, 'd');
    marker->push_frame(first);
    marker->push_frame(second);
    marker->pop_frames(first.size());
    marker->push_frame(third);
    return second + third;
  }
  CrashMarker::Contents read_marker() const {
    return open_crash_marker(directory.path())->read(1, 2).value();
  }
  std::size_t get_allocated_bytes() const {
    struct stat status{};
    EXPECT_EQ(::stat(path.c_str(), &status), 0);
    return static_cast<std::size_t>(status.st_blocks) * S_BLKSIZE;
  }

  TemporaryDirectory directory{"/dev/shm"};
  std::unique_ptr<CrashMarker> marker = open_crash_marker(directory.path());
  std::filesystem::path path;
};

TEST_F(CrashMarkerTest, FramesThatWrapAroundAreReadInOrder) {
  const std::string frames = push_wrapping_frames(10'000);
  marker->record_written(7);
  EXPECT_EQ(read_marker().frames, frames);
  EXPECT_EQ(read_marker().written_lsn, 7U);
  EXPECT_TRUE(marker->is_intact());
}

TEST_F(CrashMarkerTest, HeaderKeepsCountingFramesThatTruncatedRingLost) {
  const std::uintmax_t size = file_size(path);
  resize_file(path, 100'000);
  const std::string frame(200'000, 'a');
  marker->push_frame(frame);
  resize_file(path, size);
  marker->record_written(7);
  EXPECT_FALSE(marker->is_intact());
  EXPECT_NE(read_marker().frames, frame);
  EXPECT_EQ(read_marker().written_lsn, 7U);

  marker->recreate(7, {});
  marker->push_frame(frame);
  EXPECT_TRUE(marker->is_intact());
  EXPECT_EQ(read_marker().frames, frame);
}

TEST_F(CrashMarkerTest, AnotherStoreFreesOnlyUnusedSpaceOfEndedRun) {
  const std::string frames = push_wrapping_frames(10'000);
  const std::size_t capacity = marker->ring_capacity();
  open_crash_marker(directory.path())->begin(3, 4);
  EXPECT_GE(get_allocated_bytes(), capacity) << "the run has not ended";

  marker.reset();
  open_crash_marker(directory.path())->begin(3, 5);
  EXPECT_LT(get_allocated_bytes(), capacity / 4);
  EXPECT_EQ(read_marker().frames, frames);
}

}  // namespace
}  // namespace holdfast::test
