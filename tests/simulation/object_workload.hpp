#pragma once

#include <memory>

#include "tests/simulation/simulated_connection.hpp"

namespace holdfast::simulation {

// A use of hashes, sets, sorted sets, lists or counters that several clients share. It generates
// their requests, and checks the results. Its keys are in `object_db`.
class ObjectWorkload {
 public:
  ObjectWorkload(Simulator& simulator, History& history, Duration time_unit)
      : simulator_(simulator), history_(history), time_unit_(time_unit) {}
  virtual ~ObjectWorkload() = default;

  // The request may be executed any number of times, because of retries and delayed duplicates.
  virtual Request generate_request(std::size_t client_index) = 0;
  // Checks the complete history. Throws InvariantViolation.
  virtual void check() const {}

 protected:
  Simulator& simulator_;
  History& history_;
  Duration time_unit_;
};

// The object workloads of one seed.
struct ObjectWorkloads {
  // Chooses the workloads, and makes the wall clock continuous if any of them reads TIME.
  void choose(Simulator& simulator, History& history, Duration time_unit);

  std::vector<std::unique_ptr<ObjectWorkload>> members;
  bool do_all_keys_expire = true;
};

// The subscription to `object_channel_pattern` receives the messages of these workloads. A name
// that ends with `refused_name` is used only by transactions that the server must roll back.
inline constexpr std::string_view object_channel_pattern = "*objects:*";
inline constexpr std::string_view refused_name = "objects:refused";

// Makes one call from each of `lines`, in which spaces separate the arguments.
std::vector<Call> parse_calls(const StringList& lines);
Request::Transaction draw_transaction_kind(Simulator& simulator);

}  // namespace holdfast::simulation
