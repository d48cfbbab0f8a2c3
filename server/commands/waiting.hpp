#pragma once

#include "server/commands/lease_options.hpp"

// The client's side of LOCK ... BLOCK, BLPOP and BRPOP. The shard decides how each wait ends.
//
// A function that returns a LogSequenceNumber returns the LSN that its reply must wait for.
namespace holdfast {

// Adds the client to the key's wait queue and blocks it.
Status begin_wait(const Call& call, LeaseEntry& entry, const LeaseRequest& request,
                  const LeaseOptions& options);

// Adds the client to the queue of each of `call.keys`, which must be free, and blocks it. A
// `timeout` of zero has no limit.
Status begin_list_wait(const Call& call, ListEnd end, Duration timeout);

void write_popped_element(ReplyWriter& reply, std::string_view key, std::string_view element);

// Replies to the blocked command, unless `wakeup` belongs to an earlier wait. The reply must also
// wait for the notification's own LSN.
[[nodiscard]] LogSequenceNumber complete_wait(const Context& context, const Wakeup& wakeup);

// Leaves the wait queues and replies nil. If the shard has already ended the wait, the client stays
// blocked until the pending Wakeup arrives.
[[nodiscard]] LogSequenceNumber cancel_wait(const Context& context);

}  // namespace holdfast
