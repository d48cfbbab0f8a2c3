// A record is a 32-byte header followed by the bytes of its key and its owner:
//
//   word 0  | token, owner size                   |
//   word 1  | deadline, key size, db, flags, kind |  and the top bit of the grant time
//   word 2  | grant time, prev                    |
//   word 3  | next, TTL                           |
//           | key bytes ... | owner bytes ...     |
//
// An object has no owner. A pointer to its value follows its key instead.
//
// Data that most records do not have (a label, a wait queue, the set of a key's other records) is
// kept in side tables by the layer above.
//
// The header is four 64-bit words, not bit-fields. GCC initializes adjacent bit-fields with narrow,
// overlapping stores, and the loads that follow then stall because store forwarding fails.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "server/base/limits.hpp"
#include "server/base/time.hpp"
#include "server/keyspace/key.hpp"
#include "server/keyspace/token.hpp"

namespace holdfast {

// Identifies a record within its shard's slab. Only the low 28 bits are used.
using Handle = std::uint32_t;
inline constexpr Handle no_handle = 0;

// Stored in two bits.
enum class RecordKind : std::uint8_t {
  exclusive_lease,
  string,        // created by a Redis string command; the owner bytes are the value
  shared_lease,  // the only kind of which a key can have several records
  object,        // a hash, set, sorted set or list; it has no owner
};

// See Record::has_distant_deadline().
constexpr bool is_distant_ttl(Duration ttl) { return ttl > limits::max_ttl && ttl != infinite_ttl; }
constexpr Duration get_stored_ttl(Duration ttl) {
  return ttl > limits::max_ttl ? infinite_ttl : ttl;
}

// The contents of a new record, apart from its key and its timestamps.
struct RecordContents {
  RecordKind kind = RecordKind::exclusive_lease;
  Duration ttl{};
  Token token = Token::none;
  std::string_view owner;
};

namespace record_layout {

struct Field {
  unsigned word;
  unsigned shift;
  unsigned width;

  constexpr std::uint64_t max_value() const { return (std::uint64_t{1} << width) - 1; }
};

inline constexpr std::size_t word_count = 4;

// clang-format off
//                                  word shift width
inline constexpr Field token        {0,   0,   53};
inline constexpr Field owner_size   {0,  53,   11};
inline constexpr Field deadline     {1,   0,   40};
inline constexpr Field key_size     {1,  40,   13};  // 0 marks a free record
inline constexpr Field db           {1,  53,    4};
inline constexpr Field has_label    {1,  57,    1};
inline constexpr Field is_revoked   {1,  58,    1};
inline constexpr Field kind         {1,  59,    2};
inline constexpr Field is_recovered {1,  61,    1};
inline constexpr Field is_durable   {1,  62,    1};
inline constexpr Field granted_high {1,  63,    1};
inline constexpr Field granted_low  {2,   0,   36};
inline constexpr Field prev         {2,  36,   28};
inline constexpr Field next         {3,   0,   28};
inline constexpr Field ttl          {3,  28,   36};
// clang-format on

// The grant time is stored modulo 2^37 ms, because that of a restored lease can precede the start
// of the process and so be negative.
inline constexpr std::uint64_t granted_modulus = std::uint64_t{1}
                                                 << (granted_high.width + granted_low.width);

static_assert(std::to_underlying(max_token) <= token.max_value());
static_assert(limits::max_owner_bytes <= owner_size.max_value());
static_assert(no_deadline.time_since_epoch() <= Duration{deadline.max_value()});
static_assert(limits::max_key_bytes <= key_size.max_value());
static_assert(limits::database_count - 1 <= db.max_value());
static_assert(limits::max_ttl < infinite_ttl && infinite_ttl <= Duration{ttl.max_value()});

}  // namespace record_layout

// The slab aligns records to 4 bytes.
#pragma pack(push, 4)
class Record {
 public:
  // Initializes the whole record, whose allocation must have space for the key and the owner.
  // Every value must fit its field; the request limits and the journal decoder ensure that.
  void fill(const Key& key, const RecordContents& contents, Instant now, Instant deadline) {
    std::array<Word, record_layout::word_count> words{};
    const auto pack = [&words](Field field, Word value) {
      words[field.word] |= value << field.shift;
    };
    const Word granted = ticks(now) % record_layout::granted_modulus;
    pack(record_layout::token, std::to_underlying(contents.token));
    pack(record_layout::owner_size, contents.owner.size());
    pack(record_layout::deadline, ticks(deadline));
    pack(record_layout::key_size, key.name.size());
    pack(record_layout::db, key.db);
    pack(record_layout::kind, std::to_underlying(contents.kind));
    pack(record_layout::granted_high, granted >> record_layout::granted_low.width);
    pack(record_layout::granted_low, granted & record_layout::granted_low.max_value());
    pack(record_layout::ttl, static_cast<Word>(contents.ttl.count()));
    for (std::size_t i = 0; i < words.size(); ++i) words_[i] = words[i];
    key.name.copy(text(), key.name.size());
    contents.owner.copy(text() + key.name.size(), contents.owner.size());
  }

  char* text() { return reinterpret_cast<char*>(this + 1); }
  const char* text() const { return reinterpret_cast<const char*>(this + 1); }
  std::string_view key() const { return {text(), get(record_layout::key_size)}; }
  std::string_view owner() const { return {text() + key().size(), get(record_layout::owner_size)}; }
  std::size_t size() const { return sizeof(Record) + key().size() + owner().size(); }

  // For RecordKind::object. The layer above owns the value.
  void* object_value() const {
    void* value = nullptr;
    std::memcpy(static_cast<void*>(&value), key().end(), sizeof value);
    return value;
  }
  void set_object_value(void* value) {
    std::memcpy(text() + key().size(), static_cast<const void*>(&value), sizeof value);
  }

  std::uint8_t db() const { return static_cast<std::uint8_t>(get(record_layout::db)); }
  RecordKind kind() const { return static_cast<RecordKind>(get(record_layout::kind)); }
  void set_kind(RecordKind kind) { set(record_layout::kind, std::to_underlying(kind)); }
  bool is_string_key() const { return kind() == RecordKind::string; }
  bool is_object() const { return kind() == RecordKind::object; }
  // Whether a Redis command created it, so that LOCK's rules do not apply to it.
  bool is_redis_key() const { return is_string_key() || is_object(); }
  Token token() const { return Token{get(record_layout::token)}; }

  bool has_label() const { return get(record_layout::has_label) != 0; }
  void mark_labeled() { set(record_layout::has_label, 1); }
  bool is_revoked() const { return get(record_layout::is_revoked) != 0; }
  void set_revoked(bool is_revoked) { set(record_layout::is_revoked, is_revoked ? 1 : 0); }
  // Whether the log has this record's exact deadline, so that a restart must not extend it.
  bool is_recovered() const { return get(record_layout::is_recovered) != 0; }
  void set_recovered(bool is_recovered) { set(record_layout::is_recovered, is_recovered ? 1 : 0); }
  // Whether its changes are synced, and a power loss keeps it, whatever its TTL.
  bool is_durable() const { return get(record_layout::is_durable) != 0; }
  void mark_durable() { set(record_layout::is_durable, 1); }
  bool is_free() const { return key().empty(); }
  void mark_free() { set(record_layout::key_size, 0); }

  // The logged TTL, which covers every TTL that is still promised. It is not the time that remains.
  Duration ttl() const { return Duration{get(record_layout::ttl)}; }
  void set_ttl(Duration ttl) { set(record_layout::ttl, static_cast<Word>(ttl.count())); }
  Instant deadline() const { return Instant{Duration{get(record_layout::deadline)}}; }
  void set_deadline(Instant deadline) { set(record_layout::deadline, ticks(deadline)); }

  Duration get_age(Instant now) const {
    const Word granted = get(record_layout::granted_high) << record_layout::granted_low.width |
                         get(record_layout::granted_low);
    return Duration{(ticks(now) - granted) % record_layout::granted_modulus};
  }
  void set_granted(Instant time) {
    set(record_layout::granted_high, ticks(time) >> record_layout::granted_low.width);
    set(record_layout::granted_low, ticks(time));
  }

  // A TTL above limits::max_ttl does not fit. Such a record has infinite_ttl and a finite deadline,
  // which may be clamped, and the layer above keeps the exact one.
  bool has_distant_deadline() const { return ttl() == infinite_ttl && deadline() != no_deadline; }

  // The links of a timer wheel slot's list. `next` also links the free records of a slab page.
  Handle prev() const { return static_cast<Handle>(get(record_layout::prev)); }
  void set_prev(Handle handle) { set(record_layout::prev, handle); }
  Handle next() const { return static_cast<Handle>(get(record_layout::next)); }
  void set_next(Handle handle) { set(record_layout::next, handle); }

  // Milliseconds since the start of the process.
  static std::uint64_t ticks(Instant time) {
    return static_cast<std::uint64_t>(time.time_since_epoch().count());
  }

 private:
  using Word = std::uint64_t;
  using Field = record_layout::Field;

  Word get(Field field) const { return words_[field.word] >> field.shift & field.max_value(); }
  // Truncates `value` to the width of `field`.
  void set(Field field, Word value) {
    const Word mask = field.max_value() << field.shift;
    words_[field.word] = (words_[field.word] & ~mask) | (value << field.shift & mask);
  }

  // NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array would return misaligned references
  Word words_[record_layout::word_count];
};
#pragma pack(pop)

static_assert(sizeof(Record) == 32 && alignof(Record) == 4);

}  // namespace holdfast
