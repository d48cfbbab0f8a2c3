#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "server/base/time.hpp"
#include "server/journal/log.hpp"
#include "server/keyspace/token.hpp"
#include "server/persistence/endpoint.hpp"

namespace holdfast {

enum class StoreKind : std::uint8_t { journal, memory, etcd };

// Where a run took place. A namespace ID has a meaning only within its boot.
struct HostIdentity {
  std::uint64_t machine_id = 0;
  std::uint64_t boot_id = 0;
  std::uint64_t network_namespace_id = 0;

  bool operator==(const HostIdentity&) const = default;
};

// An earlier run of a store, and the last of its frames that the store contains.
struct RunPosition {
  std::uint64_t run_id = 0;
  LogSequenceNumber lsn = 0;

  bool operator==(const RunPosition&) const = default;
};

// What one run of a server has promised to its clients. The copies outside the store are the
// endpoint record, and the copy inside it is the state file. docs/journal-format.md specifies the
// encoding.
struct RunRecord {
  std::uint64_t generation = 0;  // rises with each write

  StoreKind kind = StoreKind::journal;
  std::uint64_t store_id = 0;
  std::string location;  // the store's absolute path, or the name of its cluster
  HostIdentity host;
  std::vector<Endpoint> endpoints;

  std::uint64_t run_id = 0;
  std::uint64_t run_number = 0;
  // Oldest first. Two copies of a store can reach the same run number, but never the same run ID.
  std::vector<RunPosition> ancestors;
  // The earlier runs on these endpoints. This record has inherited their waits and token ceilings.
  std::vector<std::uint64_t> superseded_runs;
  // Set while the store has done nothing but wait for the leases of this run of a missing store,
  // which can therefore return and continue. Otherwise its `run_id` is 0.
  RunPosition awaited_run;
  // Set until the run's first frame is synced. The journal may still end in the last ancestor.
  bool is_starting = false;
  // Set in a copy that was made from the record of an untrusted user.
  bool is_untrusted = false;

  LogSequenceNumber synced_lsn = 0;
  Token token_ceiling = Token::none;
  // How long after the end of the run an acknowledged lease or a grace period may last.
  Duration wait{};
  bool has_no_expiry = false;
  // An uptime of `host.boot_id` at which the run had ended.
  std::optional<Duration> end_uptime;

  bool operator==(const RunRecord&) const = default;

  // Whether this run's journal began with every frame of `position`.
  bool descends_from(const RunPosition& position) const;
};

// The result ends in a checksum. Its size depends only on the record's strings and lists.
std::string encode_run_record(const RunRecord& record);
// Returns nullopt unless `bytes` begins with a valid record.
std::optional<RunRecord> decode_run_record(std::string_view bytes);

std::string format_store_id(std::uint64_t store_id);

}  // namespace holdfast
