#pragma once

#include <functional>
#include <span>

#include "server/base/limits.hpp"
#include "server/persistence/run_record.hpp"

// Decides whether a server may start on a store, given the records of earlier runs. It performs no
// I/O and reads no clock.
namespace holdfast {

// The record of an earlier run, with what the machine shows about it now.
struct KnownRun {
  RunRecord record;
  Duration remaining_wait{};
  bool is_running = false;
  bool is_on_endpoint = false;    // its clients may reach the starting server
  bool exists_elsewhere = false;  // its store exists, at another location than the starting one

  bool may_have_holders() const { return remaining_wait > Duration{} || record.has_no_expiry; }
};

// The store on which the server is starting.
struct StoreSummary {
  StoreKind kind = StoreKind::journal;
  std::string location;
  std::uint64_t store_id = 0;  // 0 if there is no segment with a valid header
  RunPosition position;        // the end of the journal
  std::optional<std::string> corruption;
  // The longest TTL in any readable frame, and whether one has a key with no expiry.
  Duration longest_logged_ttl{};
  bool has_logged_no_expiry = false;
  std::optional<KnownRun> state;  // from the state file
  // Derives a record from the journal's leases. It is slow, and needed only without a state file.
  std::function<KnownRun()> scan_journal;
};

struct StartPolicy {
  Duration max_wait = limits::max_ttl;  // a longer wait is refused
  // If set, a corrupt store is replaced. The value is the wait if no record bounds its leases.
  std::optional<Duration> recovery_grace;
  std::optional<std::uint64_t> replaced_store_id;
};

struct StartDecision {
  // If set, the journal must be replaced by an empty one, for this reason.
  std::optional<std::string> discard_reason;
  bool is_corrupt = false;
  // Describes the store whose leases this run does not know, if there is one.
  std::optional<std::string> lost_store;
  Duration wait{};
  std::vector<RunPosition> awaited_runs;  // the runs whose leases `wait` covers
  Token min_token = Token::none;
};

// Returns the record that covers the journal's own leases, or nullptr if there is none.
const KnownRun* find_journal_run(const StoreSummary& store, std::span<const KnownRun> runs);

// Throws std::runtime_error, with one line that names the remedy, if the server must not start.
StartDecision decide_start(const StoreSummary& store, std::span<const KnownRun> runs,
                           const StartPolicy& policy);

[[noreturn]] void refuse_running_copy(std::uint64_t store_id, const std::string& location);

}  // namespace holdfast
