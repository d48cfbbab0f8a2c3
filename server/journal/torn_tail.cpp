#include "server/journal/torn_tail.hpp"

#include <algorithm>
#include <charconv>
#include <format>
#include <map>

#include "server/base/limits.hpp"
#include "server/base/logging.hpp"

namespace holdfast {
namespace {

constexpr std::string_view torn_tail_prefix = "torn-tail-";

std::map<std::uint64_t, std::string> list_torn_tails(Disk& disk) {
  std::map<std::uint64_t, std::string> names;
  for (const std::string& name : disk.list()) {
    if (!name.starts_with(torn_tail_prefix)) continue;
    std::uint32_t number = 0;
    std::from_chars(name.data() + torn_tail_prefix.size(), name.data() + name.size(), number);
    if (name == std::format("{}{}", torn_tail_prefix, number)) names[number] = name;
  }
  return names;
}

}  // namespace

void save_torn_tail(Disk& disk, std::span<const Segment> segments, std::uint64_t offset) {
  std::uint64_t size = 0;
  for (const Segment& segment : segments) size += segment.file->size();
  size -= offset;
  if (disk.get_free_bytes() < 2 * size + limits::mib) {
    return logging::warn("discarded {} unsynced bytes at the end of the journal", size);
  }

  std::map<std::uint64_t, std::string> names = list_torn_tails(disk);
  const std::string name =
      std::format("{}{}", torn_tail_prefix, names.empty() ? 1 : names.rbegin()->first + 1);
  for (; names.size() >= limits::max_saved_torn_tails; names.erase(names.begin())) {
    disk.remove(names.begin()->second);
  }
  const std::unique_ptr<File> file = disk.create(name);
  std::string buffer;
  for (const Segment& segment : segments) {
    for (; offset < segment.file->size(); offset += buffer.size()) {
      buffer.resize(std::min<std::uint64_t>(segment.file->size() - offset, 256 * limits::kib));
      segment.file->read(offset, buffer);
      file->append(buffer);
    }
    offset = 0;
  }
  file->sync();
  disk.sync();
  logging::warn("moved {} unsynced bytes from the end of the journal to {}/{}", size, disk.path(),
                name);
}

}  // namespace holdfast
