#include "server/replication/follower.hpp"

#include <algorithm>
#include <format>

#include "server/journal/frame.hpp"

namespace holdfast {
namespace {

[[noreturn]] void throw_corrupt_entry(std::uint64_t entry_number) {
  throw UnreadableStore(std::format(
      "the store in etcd is corrupt at entry {}; start the nodes with a new --cluster-name and a "
      "--grace of at least the longest lease TTL",
      entry_number));
}

}  // namespace

void Follower::poll() {
  // Entries vary widely in size, so a poll starts by requesting a few, and requests more as long as
  // they are small.
  const std::uint64_t requested_count = std::exchange(entries_per_poll_, 4);
  Etcd::ReadResult result = etcd_.read(
      keys_.head_key(), keys_.make_entry_range(next_entry_, next_entry_ + requested_count));
  const LeaderRecord previous_record = std::exchange(
      leader_record_, result.value ? LeaderRecord::decode(*result.value) : LeaderRecord{});
  leader_record_text_ = std::move(result.value);
  if (leader_record_.store_id != previous_record.store_id ||
      next_entry_ < leader_record_.first_entry || next_entry_ > leader_record_.last_entry + 1) {
    return resynchronize();
  }
  if (leader_record_.first_entry != previous_record.first_entry) {
    log_bytes_ = store_.get_lease_bytes();
  }

  std::uint64_t max_entry_size = entry_overhead_bytes;
  for (const Etcd::KeyValue& entry : result.key_values) {
    if (entry.key != keys_.make_entry_key(next_entry_) || entry.value.empty()) {
      throw_corrupt_entry(next_entry_);
    }
    consume_entry(entry.value);
    max_entry_size = std::max(max_entry_size, entry.value.size());
    ++next_entry_;
  }
  if (result.key_values.empty() && !is_caught_up()) throw_corrupt_entry(next_entry_);
  entries_per_poll_ =
      std::clamp<std::uint64_t>(2 * limits::mib / max_entry_size, 4, 4 * requested_count);
  entries_per_poll_ = std::min<std::uint64_t>(entries_per_poll_, 256);
}

// Discards the keyspace and reads the log from its first entry, because the next entry was erased
// after a checkpoint or the store was replaced.
void Follower::resynchronize() {
  recovery_.clear();
  next_entry_ = leader_record_.first_entry;
  log_bytes_ = 0;
  partial_frame_.clear();
}

void Follower::consume_entry(std::string_view entry) {
  // This also discards the fragments of a frame whose leader failed before completing it.
  if ((entry[0] & entry_begins_frame) != 0) {
    partial_frame_.clear();
    frame_first_entry_ = next_entry_;
  }
  partial_frame_ += entry.substr(1);
  if ((entry[0] & entry_ends_frame) != 0) apply_frame();
  log_bytes_ += entry.size() + entry_overhead_bytes;
}

void Follower::apply_frame() {
  const std::string bytes = std::exchange(partial_frame_, {});
  const std::optional<Frame> frame = decode_frame(bytes, leader_record_.store_id);
  if (!frame || frame->sequence != frame_first_entry_) throw_corrupt_entry(next_entry_);

  std::vector<LogRecord> records;
  for (std::string_view remaining = frame->records; !remaining.empty();) {
    records.clear();
    const DecodeStatus status = read_records(remaining, frame->version, 256, records);
    if (status == DecodeStatus::invalid) throw_corrupt_entry(next_entry_);
    if (status == DecodeStatus::unsupported) {
      throw UnreadableStore(std::format(
          "entry {} in etcd has a record that this Holdfast cannot read; upgrade this node",
          next_entry_));
    }
    recovery_.apply(records, frame->store_time);
  }
}

}  // namespace holdfast
