#pragma once

#include "server/journal/log.hpp"
#include "server/types/shard.hpp"

namespace holdfast {

using ClientId = std::uint64_t;

// The end of a wait. A connection has one wait at a time, so --max-clients bounds their number.
struct Notification {
  Wakeup wakeup;
  LogSequenceNumber required_lsn;  // must be committed before the client receives the reply

  ClientId client_id() const { return wakeup.waiter.client; }
};

// The interface from the store to the threads that serve clients. It is called with shards locked,
// so an implementation must only enqueue.
class Notifier {
 public:
  virtual ~Notifier() = default;

  virtual void deliver(Notification notification) = 0;
  // The MessageRouter of the worker with this index has work.
  virtual void schedule_routing(std::size_t worker_index) = 0;
  // The next expiry in the shard with this index has moved earlier.
  virtual void reschedule_sweep(std::size_t shard_index) = 0;
};

}  // namespace holdfast
