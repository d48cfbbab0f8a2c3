#pragma once

#include <map>

#include "server/persistence/machine.hpp"
#include "server/persistence/start_decision.hpp"

namespace holdfast {

struct EndpointOptions {
  Machine* machine = nullptr;       // nullptr disables endpoint records
  std::vector<Endpoint> endpoints;  // if empty, records are read but this run has none
};

// The endpoint records of a machine, as a starting server finds them. Each run has its own record,
// which lists all of its endpoints, so that a change of addresses or ports still finds it.
class EndpointRegistry {
 public:
  // `location` is that of the starting server's store.
  EndpointRegistry(const EndpointOptions& options, StoreKind kind, std::string location);

  // Returns the earlier runs on these endpoints, and those of `store_id` on any endpoint. The wait
  // of each that crashed starts now, unless it already has. Throws if the record of a run on these
  // endpoints is unreadable, unless `known_runs` contains that run.
  std::vector<KnownRun> find_runs(std::uint64_t store_id,
                                  std::span<const std::uint64_t> known_runs);
  // Adds the remaining wait to a record that came from a store. The result of an earlier
  // find_runs() for that store is taken into account.
  KnownRun evaluate_stored_record(const RunRecord& record) const;
  // Starts the wait of a record that came from a store, in a way that outlasts this process.
  void start_wait(const RunRecord& record);
  bool is_store_running_on_other_endpoint(const std::string& location) const;

  // Fills in the host, the endpoints and the superseded runs. Call it after find_runs().
  void describe_run(RunRecord& record) const;
  // Call it once `current` is durable.
  void remove_obsolete_records(const RunRecord& current, Token clock_token);

  static std::string format_record_name(const RunRecord& record);

 private:
  struct Entry {
    RunRecord record;
    bool has_trusted_file = false;
    bool is_running = false;
    bool is_on_endpoint = false;
  };
  struct UnreadableFile {
    RecordDirectory* directory;
    std::string name;
  };

  void read_directory(RecordDirectory& directory);
  void mark_runs_on_endpoint(std::uint64_t store_id);
  void check_unreadable_files(std::span<const std::uint64_t> known_runs) const;
  bool is_superseded(const Entry& entry) const;
  bool exists_elsewhere(const RunRecord& record) const;
  void mark_ended(Entry& entry);
  Duration compute_remaining_wait(const RunRecord& record) const;
  bool is_obsolete(Entry& entry, const RunRecord& current, Token clock_token);

  Machine* machine_;
  std::vector<Endpoint> endpoints_;
  StoreKind kind_;
  std::string location_;
  HostIdentity host_;
  std::map<std::uint64_t, Entry> entries_;  // by run ID
  std::vector<UnreadableFile> unreadable_files_;
  std::vector<std::uint64_t> superseded_runs_;
};

}  // namespace holdfast
