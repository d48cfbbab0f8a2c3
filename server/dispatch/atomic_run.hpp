#pragma once

#include "server/dispatch/call.hpp"

namespace holdfast {

// Decides what follows each attempt of run_atomically().
class AtomicAttempts {
 public:
  explicit AtomicAttempts(const Context& context);

  // `status` is the attempt's result, and becomes the final one. Returns false if the attempt was
  // rolled back to be repeated.
  bool finish(Status& status);

 private:
  void begin();
  void check_result(Status& status) const;

  const Context& context_;
  std::size_t reply_size_;
  std::uint8_t db_;
  bool is_repeated_ = false;
};

// Calls `work`, which runs nested commands and returns a Status, in the active transaction.
//
// After a refusal, it rolls back the changes, the reply and the choice of database, and returns the
// refusal. Any other error leaves the changes, as in Redis. If a script needs a shard that cannot
// be locked, it rolls back and calls `work` again with that shard, and a third time with all of
// them.
template <typename Work>
Status run_atomically(const Context& context, Work work) {
  if (context.is_nested()) return work();
  for (AtomicAttempts attempts(context);;) {
    Status status = work();
    if (attempts.finish(status)) return status;
  }
}

}  // namespace holdfast
