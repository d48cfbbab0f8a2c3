#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "server/journal/store_clock.hpp"
#include "server/replication/etcd.hpp"

// The keys that a cluster stores in etcd:
//
//   /holdfast/NAME/head        the leader record: the active node and the range of log entries
//   /holdfast/NAME/log/NUMBER  an entry: one byte of flags, then a frame or a fragment of one
//
// Every write is a compare-and-swap on `head`. That comparison elects the leader, makes a replaced
// leader's writes fail, and orders the entries.
namespace holdfast {

// The store in etcd is corrupt or has a newer format. A node never takes it over or writes to it
// until an operator intervenes.
struct UnreadableStore : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The format version of the leader record and the entries that this program writes.
inline constexpr std::uint64_t cluster_format = 2;

struct LeaderRecord {
  std::uint64_t store_id = 0;
  std::uint64_t epoch = 0;
  // Random for each epoch, so that two nodes never write identical records.
  std::uint64_t run_id = 0;
  // Incremented by each write in the epoch, so that a record never repeats. Stored as "beat".
  std::uint64_t write_counter = 0;
  // The entries from `first_entry` to `last_entry`, inclusive, describe the complete store.
  std::uint64_t first_entry = 1;
  std::uint64_t last_entry = 0;
  // The grace period of a new store, applied by whichever node writes the first entry.
  Duration initial_grace{};
  // The leader's HOST:PORT, or empty after a leadership transfer.
  std::string active_address;
  // The leader's reading when it built this record. 0 in format 1.
  StoreTime store_time{};

  std::string encode() const;
  // Accepts every format from 1 to `max_format`. Throws UnreadableStore for any other `text`.
  static LeaderRecord decode(std::string_view text, std::uint64_t max_format = cluster_format);
};

inline constexpr char entry_begins_frame = 1;
inline constexpr char entry_ends_frame = 2;
// Added to each entry's size to account for etcd's storage cost per key.
inline constexpr std::uint64_t entry_overhead_bytes = 1024;

class EtcdKeys {
 public:
  explicit EtcdKeys(std::string_view cluster_name);

  const std::string& head_key() const { return head_key_; }
  std::string make_entry_key(std::uint64_t number) const;
  Etcd::Range make_entry_range(std::uint64_t begin_number, std::uint64_t end_number) const {
    return {make_entry_key(begin_number), make_entry_key(end_number)};
  }

 private:
  std::string head_key_;
  std::string entry_prefix_;
};

}  // namespace holdfast
