#pragma once

#include "server/dispatch/call.hpp"

// The checks of a change against --max-memory, the user's memory quota and the space in the log.
namespace holdfast {

// What a change allocates. If that fits in pages that are held, it is allowed at a memory limit.
struct Allocation {
  const Key* key = nullptr;  // nullptr if the sizes are unknown
  AllocationSizes sizes;
};

inline Allocation get_allocation(const LeaseEntry& entry, const LeaseRequest& request) {
  const std::size_t label_size = request.label ? request.label->size() : 0;
  // A short label is stored within its string, and a longer one with a terminator.
  return {&entry.key(),
          {.record_bytes = sizeof(Record) + entry.key().name.size() + request.owner.size(),
           .block_bytes = label_size > std::string().capacity() ? label_size + 1 : 0}};
}

[[gnu::cold]] Failure make_log_full_error(const Context& context);

// Whether any change passes check_capacity().
inline bool has_ample_capacity(const Context& context) {
  return context.store().has_free_memory() && context.store().has_log_space() &&
         context.client.memory_account == nullptr && !context.transaction().can_roll_back();
}

// Checks that the memory and the log have space for what `decision` adds.
Status check_capacity(const Context& context, AcquireDecision decision,
                      const Allocation& allocation = {});

// For a command that checks all of its keys before it changes any, and so could exceed a limit by
// the size of the whole batch. `byte_count` is the size of the records and labels that it adds.
Status check_batch_capacity(const Context& context, std::size_t byte_count);

// For an allocation that a release may need, and that may therefore use the headroom.
Status check_memory_headroom(const Context& context);

}  // namespace holdfast
