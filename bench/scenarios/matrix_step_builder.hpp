#pragma once

#include "bench/scenarios/matrix_jobs.hpp"

namespace holdfast::bench {

constexpr size_t keys_per_batch = 10;
constexpr const char* owner_reply = "$36\r\n<any>-6f2a8c0e4d17\r\n";

// Builds a step from a command line in which K is the persistent key, N the transient key and O the
// owner. N+ expands to a batch of transient keys, and N=O to that batch with the owner after each
// key. H, S, Z and L are the persistent hash, set, sorted set and list.
class StepBuilder {
 public:
  explicit StepBuilder(const MatrixKeys& keys) : keys_(keys) {}

  Step operator()(std::string_view line, std::string_view expected) const {
    Step step = make_step({}, expected);
    for (const std::string& argument : split(line, " ")) expand_argument(argument, step.command);
    return step;
  }

 private:
  void expand_argument(const std::string& argument, StringList& command) const {
    if (argument == "O") {
      command.emplace_back(owner_pattern);
    } else if (argument == "K" || argument == "N") {
      command.push_back(argument == "K" ? keys_.persistent_key : keys_.transient_key);
    } else if (argument == "H" || argument == "S" || argument == "Z" || argument == "L") {
      command.push_back(keys_.object_key_prefix + argument);
    } else if (argument == "N+" || argument == "N=O") {
      for (size_t i = 0; i < keys_per_batch; ++i) {
        command.push_back(keys_.transient_key);
        command.back()[std::string_view("lock:").size()] = static_cast<char>('0' + i);
        if (argument == "N=O") command.emplace_back(owner_pattern);
      }
    } else {
      command.push_back(argument);
    }
  }

  const MatrixKeys& keys_;
};

}  // namespace holdfast::bench
