#pragma once

#include <optional>

#include "tests/simulation/simulator.hpp"

namespace holdfast::simulation {

// The number of writes that etcd had applied at `time`.
struct WriteCount {
  Time time;
  std::size_t count;
  std::size_t epoch;
};

// A standby learns the leader's TIME from a write between two polls that are close together.
// Otherwise it cannot know how old the last write is, and must rely on its own wall clock.
class LeaderObserver {
 public:
  void record_poll(const WriteCount& before, const WriteCount& after) {
    constexpr Time max_poll_interval = 900ms;
    if (last_poll_ && before.count > last_poll_->second.count &&
        after.time - last_poll_->first.time < max_poll_interval) {
      observed_epoch_ = before.epoch;
    }
    last_poll_ = {before, after};
  }
  // The latest epoch whose TIME the node has certainly learned, or 0.
  std::size_t observed_epoch() const { return observed_epoch_; }

 private:
  std::optional<std::pair<WriteCount, WriteCount>> last_poll_;
  std::size_t observed_epoch_ = 0;
};

}  // namespace holdfast::simulation
