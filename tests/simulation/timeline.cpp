#include "tests/simulation/timeline.hpp"

#include <algorithm>
#include <ranges>

namespace holdfast::simulation {
namespace {

TimeRange intersect_ranges(TimeRange first, TimeRange second) {
  return {std::max(first.start, second.start), std::min(first.end, second.end)};
}

Time get_range_duration(TimeRange range) {
  return range.start < range.end ? range.end - range.start : Time{};
}

bool starts_in_range(const ServerRun& run, TimeRange range) {
  return range.start < run.lifetime.start && run.lifetime.start <= range.end;
}

}  // namespace

ServerRun& Timeline::add_run(Time now) {
  if (!runs.empty()) runs.back().lifetime.end = std::min(runs.back().lifetime.end, now);
  return runs.emplace_back(ServerRun{.lifetime = {now, Time::max()}});
}

Time Timeline::get_min_serving_time(TimeRange range, Time reply_time) const {
  Time total{};
  for (const ServerRun& run : runs) {
    // The run that replies has read its own clock, so it has lost no time.
    if (reply_time <= run.lifetime.end) {
      return total + get_range_duration(intersect_ranges(range, {run.serving.start, Time::max()}));
    }
    const TimeRange served = intersect_ranges(range, run.serving);
    Time counted = get_range_duration(served) - run.allowance;
    if (run.allowance > 0us && counted > 0us) {
      for (const TimeRange& stall : run.stalls) {
        counted -= get_range_duration(intersect_ranges(served, stall));
      }
    }
    total += std::max(counted, Time{});
  }
  return total;
}

Time Timeline::get_max_serving_time(TimeRange range) const {
  Time total{};
  for (const ServerRun& run : runs) {
    total += get_range_duration(intersect_ranges(range, run.lifetime));
  }
  return total;
}

Time Timeline::get_rounding_error(TimeRange range) const {
  return 1ms + 4ms * std::ranges::count_if(
                         runs, [&](const ServerRun& run) { return starts_in_range(run, range); });
}

bool Timeline::has_restart(TimeRange range) const {
  return std::ranges::any_of(runs | std::views::drop(1),
                             [&](const ServerRun& run) { return starts_in_range(run, range); });
}

bool Timeline::has_extending_restart(TimeRange range) const {
  for (std::size_t index = 1; index < runs.size(); ++index) {
    if (runs[index - 1].allowance > 0us && starts_in_range(runs[index], range)) return true;
  }
  return false;
}

}  // namespace holdfast::simulation
