// The value types of the lease rules, which the layers above pass to and receive from a shard.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "server/base/limits.hpp"
#include "server/base/time.hpp"
#include "server/keyspace/token.hpp"

namespace holdfast {

// How many owners may hold a key concurrently. Any other value is a semaphore's permit count.
enum class Mode : std::uint32_t {
  exclusive = 0,
  shared = std::numeric_limits<std::uint32_t>::max(),
};
constexpr bool is_limit(Mode mode) { return mode != Mode::exclusive && mode != Mode::shared; }

// The log stores these numbers.
enum class ObjectType : std::uint8_t { none, hash, set, sorted_set, list };
// The name that Redis gives to the type.
constexpr std::string_view get_type_name(ObjectType type) {
  constexpr std::array names{"string", "hash", "set", "zset", "list"};
  return names[std::to_underlying(type)];
}

struct LeaseRequest {
  std::string_view owner;
  Duration ttl{};
  std::optional<std::string_view> label;
  Mode mode = Mode::exclusive;
  Token takeover_token = Token::none;  // the token of the lease to replace, if any
  bool is_string_key = false;  // from a Redis string command; ignored unless `mode` is exclusive
  bool is_forced = true;       // whether a takeover counts as a forced release
  bool is_object = false;
};

// The complete state of a lease. Its times are durations, so it does not depend on any clock.
struct Lease {
  std::string_view key;
  std::string_view owner;
  std::string_view label;
  Token token = Token::none;
  Duration ttl{};
  Duration remaining_ttl{};  // above `ttl` only if that is infinite_ttl and the deadline is distant
  Duration age{};
  Mode mode = Mode::exclusive;
  std::uint8_t db = 0;
  bool revoked = false;
  bool is_string_key = false;
  bool is_recovered = false;  // see Record::is_recovered()
  bool is_durable = false;    // see Record::is_durable()
  ObjectType object_type = ObjectType::none;
  std::string_view user;  // whose memory quota it counts against, if anyone's

  bool operator==(const Lease&) const = default;
};

// Selects the holders that a KeyInfo lists.
struct HolderSelection {
  std::string_view owner;  // its lease is listed in addition to the others, if it has one
  Token after_token = Token::none;
  std::size_t max_count = limits::max_listed_holders;
};

// A snapshot of one key, which stays valid after the shard's mutex is unlocked.
struct KeyInfo {
  std::vector<Lease> holders;  // in token order; their owners and labels point into `text`
  std::vector<char> text;
  Mode mode = Mode::exclusive;
  std::size_t holder_count = 0;  // includes those that are not listed
  std::size_t waiter_count = 0;
  Duration time_until_free{};  // until every current lease and the grace period have ended
  Instant snapshot_time{};
  bool in_grace = false;

  KeyInfo() = default;
  KeyInfo(KeyInfo&&) = default;
  KeyInfo& operator=(KeyInfo&&) = default;
  ~KeyInfo() = default;
};

// Identifies one blocking request of one client. Neither number is ever reused.
struct WaiterId {
  std::uint64_t client = 0;
  std::uint64_t generation = 0;

  bool operator==(const WaiterId&) const = default;
};

}  // namespace holdfast
