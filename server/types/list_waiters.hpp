#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "server/types/object.hpp"

namespace holdfast {

// One blocked BLPOP or BRPOP, which is in the queue of each of its keys.
//
// Those keys can be in different shards, so try_end() decides the outcome. A shard that wins pops
// an element, sets `key` and `element`, and sends a Wakeup for `id`. A client that wins, at its
// timeout or disconnection, gets no Wakeup. In both cases the client then leaves every queue.
struct ListWait {
  bool try_end() { return !is_ended.exchange(true); }

  WaiterId id;
  ListEnd end = ListEnd::front;
  std::atomic<bool> is_ended = false;
  std::string key;
  std::string element;
  // A wait is created with the shards of its keys locked, so this is its order in every queue.
  const std::uint64_t arrival_number = next_arrival_number++;

  static inline std::atomic<std::uint64_t> next_arrival_number = 0;
};

struct ListWaiter {
  std::shared_ptr<ListWait> wait;
  bool is_counted = false;  // true for one key of each wait, so that its client is counted once
};

// By ListWait::arrival_number.
using ListWaitQueue = std::pmr::map<std::uint64_t, ListWaiter>;

}  // namespace holdfast
