#include "bench/isolation/lease_holder.hpp"

#include <algorithm>

namespace holdfast::bench::isolation {

LeaseHolder::LeaseHolder(const Endpoint& endpoint, std::string key)
    : connection_(endpoint),
      key_(std::move(key)),
      client_id_(static_cast<size_t>(parse_number_after(connection_.call({"CLIENT", "ID"}), ":"))) {
  const std::string reply = acquire_lease();
  if (!reply.starts_with(':')) throw_error("the holder's LOCK failed with {:?}", reply);
  thread_ = std::jthread([this](const std::stop_token& stop) { renew_until_stopped(stop); });
}

LeaseHolder::Result LeaseHolder::finish() {
  thread_.request_stop();
  thread_.join();
  return result_;
}

std::string LeaseHolder::acquire_lease() {
  return connection_.call({"LOCK", key_, "holder", "PX", "1000"});
}

void LeaseHolder::renew_until_stopped(const std::stop_token& stop) {
  pin_to_cpu(all_cpus);  // Otherwise a wait for the load generator's CPU would count as latency.
  while (!stop.stop_requested() && !has_failed_) {
    const auto send_time = Clock::now();
    try {
      const std::string reply = connection_.call({"TOUCH", key_, "holder"});
      if (reply == reply_zero) {
        result_.has_lost_lease = true;
        acquire_lease();
      } else if (reply != reply_one) {
        throw_error("TOUCH replied {:?}", reply);
      }
    } catch (const std::exception& error) {
      result_.error = error.what();
      has_failed_ = true;
    }
    result_.max_latency = std::max<Seconds>(result_.max_latency, Clock::now() - send_time);
    ++renewal_count_;
    std::this_thread::sleep_until(send_time + 10ms);
  }
}

}  // namespace holdfast::bench::isolation
