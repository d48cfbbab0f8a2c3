#include "server/store/server_time.hpp"

#include <algorithm>

namespace holdfast {
namespace {

constexpr int catch_up_divisor = 100;
// A smaller lag is left alone, so that rounding does not make an absolute expiry read differently
// from one request to the next.
constexpr Duration tolerated_lag{1};

}  // namespace

Duration ServerTime::get_wall_offset() const {
  const auto wall_time = clock_.wall_time().time_since_epoch();
  return std::chrono::floor<Duration>(wall_time - clock_.elapsed());
}

void ServerTime::resume(Duration offset) {
  const std::scoped_lock lock(mutex_);
  offset_ = offset;
  catch_up_time_ = clock_.now();
  last_check_time_ = Instant{};
}

Duration ServerTime::pin(Instant now) {
  get_offset(now);
  const std::scoped_lock lock(mutex_);
  ++pin_count_;
  return offset_.load();
}

void ServerTime::follow_wall_clock(Instant now) {
  const std::scoped_lock lock(mutex_);
  // The thread can be preempted between two readings, so these are bounds on the true offset.
  const std::chrono::nanoseconds earlier = clock_.elapsed();
  const auto highest =
      std::chrono::floor<Duration>(clock_.wall_time().time_since_epoch() - earlier);
  const Duration lowest = get_wall_offset();

  Duration offset = std::min(offset_.load(), highest);
  if (lowest - offset > tolerated_lag && (pin_count_ > 0 || has_objects_())) {
    const Duration allowance = std::max(now - catch_up_time_, Duration{}) / catch_up_divisor;
    catch_up_time_ += allowance * catch_up_divisor;
    offset = std::min(lowest, offset + allowance);
  } else {
    if (lowest - offset > tolerated_lag) offset = lowest;
    catch_up_time_ = std::max(catch_up_time_, now);
  }
  offset_ = offset;
  last_check_time_ = std::max(last_check_time_.load(), now);
}

}  // namespace holdfast
