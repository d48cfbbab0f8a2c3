#pragma once

#include "server/journal/journal_reader.hpp"
#include "server/persistence/endpoint_registry.hpp"

namespace holdfast {

// The result of checking a journal against its state file and the endpoint records.
struct StoreAdmission {
  StartDecision decision;
  // The new run's record, in the `is_starting` state and with no bounds.
  RunRecord record;
};

// Modifies no file of the store. Throws if the server must not start. If the journal is missing or
// must be discarded, the record has `new_store_id`.
StoreAdmission admit_store(Disk& disk, const JournalContents& contents, EndpointRegistry& registry,
                           const StartPolicy& policy, std::uint64_t run_id,
                           std::uint64_t new_store_id);

}  // namespace holdfast
