#pragma once

#include <cstdint>
#include <string>

namespace holdfast::simulation {

// The locks that scripts implement, in the order of their entries in `key_names`.
enum class ScriptLock : std::uint8_t {
  reentrant,   // a hash of hold counts, a marker key per release, and optionally a fence counter
  read_write,  // a hash of modes, and a timeout key per holder
  sorted,      // a sorted set of deadlines by TIME, which expires at the last deadline
  permits,     // such a sorted set without an expiry, and a counter of the available permits
};

inline constexpr int permit_count = 2;

constexpr bool reads_time(ScriptLock lock) { return lock >= ScriptLock::sorted; }

// KEYS[1] is the lock, and the script derives the names of its other keys. ARGV holds the action,
// the owner, the TTL in milliseconds, and an option: the read/write mode, the permit count, or the
// reentrant lock's fence counter (acquire) or marker (release). The reply is a LockStatus, the
// holders, and a number: the fence value, the total of free and held permits, or 0.
const std::string& get_lock_script(ScriptLock lock);

}  // namespace holdfast::simulation
