#pragma once

#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "server/journal/store_clock.hpp"
#include "server/types/lease.hpp"
#include "server/types/object.hpp"

// Log records describe outcomes, never commands. Their times are relative to the store time of
// their frame. docs/journal-format.md specifies the encoding.
namespace holdfast {

struct LeaseEnded {
  std::string_view key;
  Token token = Token::none;
  std::uint8_t db = 0;

  bool operator==(const LeaseEnded&) const = default;
};

// Replaces the lease of an object, and applies `updates` to its elements.
struct ObjectChanged {
  Lease lease;
  bool is_whole = false;  // the object is created empty first; otherwise it must exist
  std::vector<ElementUpdate> updates;

  bool operator==(const ObjectChanged&) const = default;
};

enum class RunState : std::uint8_t {
  running,
  stopped,
  stopped_with_ttls,  // preceded by a put of every lease with its remaining TTL
};

// State that applies to the whole store. The latest record replaces all earlier ones.
struct StoreMetadata {
  std::uint64_t run_id = 0;
  Token token_ceiling = Token::none;  // greater than every issued token
  Duration sync_above{};
  Duration max_short_ttl{};  // bounds the TTL of any lease that a power loss can lose
  StoreTime grace_end{};
  RunState state = RunState::running;
  Token next_token = Token::none;  // greater than every token that no later record contains
  Duration max_ttl{};              // bounds every finite TTL
  bool has_no_expiry = false;      // whether a key with no expiry may exist
  // Whether the grace period covers more than the short leases that a power loss dropped.
  bool may_have_lost_long_keys = false;
  Duration time_offset{};  // the server time minus the store clock, or 0 if it is unknown
  Duration time_lag{};     // the wall clock minus the server time
  std::uint64_t boot_id = 0;
  Duration boot_time{};  // the server time minus the uptime in that boot, or 0 if it is unknown

  bool operator==(const StoreMetadata&) const = default;
};

// Written after a power loss: leases with a TTL of at most `max_ttl` may be stale, and are removed.
struct ShortLeasesDropped {
  Duration max_ttl{};

  bool operator==(const ShortLeasesDropped&) const = default;
};

// Written after a crash or a failover, which loses the renewals: each lease that is not yet marked
// as recovered gets its full TTL and the mark.
struct LeasesExtended {
  bool operator==(const LeasesExtended&) const = default;
};

// Every live lease has been written again since segment `segment_number` began.
struct Checkpoint {
  std::uint64_t segment_number = 0;

  bool operator==(const Checkpoint&) const = default;
};

// A Lease is a put record: it replaces any lease that its owner held on the key.
using LogRecord = std::variant<Lease, LeaseEnded, StoreMetadata, ShortLeasesDropped, Checkpoint,
                               LeasesExtended, ObjectChanged>;

// Returns the lease that `record` puts, or nullptr.
inline const Lease* find_put_lease(const LogRecord& record) {
  if (const auto* changed = std::get_if<ObjectChanged>(&record)) return &changed->lease;
  return std::get_if<Lease>(&record);
}

enum class RecordType : std::uint8_t;

class RecordWriter {
 public:
  void add(const Lease& lease);
  void add(const ObjectChanged& changed);
  void add(const LeaseEnded& ended);
  void add(const StoreMetadata& metadata);
  void add(const ShortLeasesDropped& dropped);
  void add(const Checkpoint& checkpoint);
  void add(const LeasesExtended& extended);

  std::string_view bytes() const { return {buffer_.data(), size_}; }
  void clear();

 private:
  template <typename... Fields>
  void write(RecordType type, std::size_t text_size, Fields... fields);
  char* reserve(std::size_t count) {
    if (buffer_.size() < size_ + count) buffer_.resize(2 * (size_ + count));
    return buffer_.data() + size_;
  }

  std::vector<char> buffer_;
  std::size_t size_ = 0;
};

enum class DecodeStatus : std::uint8_t {
  ok,
  invalid,
  unsupported,  // a newer program wrote a record type or a flag that cannot be ignored
};

// Decodes up to `max_count` records from the start of `bytes`, which are the records of a frame
// with that `version`. It removes them from `bytes` and appends them to `records`. Their strings
// point into the input.
[[nodiscard]] DecodeStatus read_records(std::string_view& bytes, std::uint8_t version,
                                        std::size_t max_count, std::vector<LogRecord>& records);

}  // namespace holdfast
