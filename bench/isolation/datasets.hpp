#pragma once

#include "bench/isolation/input_run.hpp"

// The requests that create the keys on which the inputs work.
namespace holdfast::bench::isolation {

// The longest TTL that is not synced by default.
constexpr const char* dataset_ttl_ms = "60000";

// `count` keys: `prefix` followed by consecutive numbers from `first_index`.
struct KeyRange {
  size_t first_index;
  size_t count;
  std::string prefix = "k";
};

StringList append_keys(StringList command, const KeyRange& keys);  // Appends `KEYS count key...`.
StringList make_mlock(const KeyRange& keys, const std::string& owner = "owner",
                      const std::string& ttl_ms = dataset_ttl_ms);
// Consecutive values of `index` give different 1 KiB labels.
StringList make_labelled_mlock(const KeyRange& keys, size_t index);
StringList make_shared_lock(const std::string& key, size_t owner_index,
                            const std::string& ttl_ms = dataset_ttl_ms);

void create_leases(InputRun& run, size_t count);  // `count` is a multiple of 1,000.
// Gives the key `shared` the maximum number of holders.
void create_shared_holders(InputRun& run);
// Creates the keys object0, object1 and so on with `command`, which is HSET, ZADD or RPUSH.
void create_objects(InputRun& run, const std::string& command, size_t object_count);
inline size_t get_member_count(const InputRun& run) {
  return run.scale_down(limits::max_object_members);
}

}  // namespace holdfast::bench::isolation
