#include "server/dispatch/cost_model.hpp"

#include <algorithm>
#include <bit>

#include <xxhash.h>

namespace holdfast {
namespace {

std::uint64_t hash_with_magnitude(std::uint64_t value, std::size_t count) {
  return XXH3_64bits_withSeed(&value, sizeof value,
                              static_cast<std::uint64_t>(std::bit_width(count)));
}

std::uint64_t compute_signature(const Request& request) {
  const bool is_script = request.command->group == Group::scripting &&
                         request.command->keys == KeySpec::counted && request.arguments.size() > 1;
  const std::uint64_t identity =
      is_script ? XXH3_64bits(request.arguments[1].data(), request.arguments[1].size())
                : request.command->index;
  return hash_with_magnitude(identity, request.arguments.size());
}

// It depends on which signatures occur, but not on their order or on how often each does.
std::uint64_t compute_signature(const MultiQueue& queue) {
  std::array<std::uint64_t, 4> occurrences{};
  for (const StoredRequest& request : queue.requests) {
    const std::uint64_t signature = compute_signature(request.get());
    occurrences[signature / 64 % occurrences.size()] |= std::uint64_t{1} << signature % 64;
  }
  return hash_with_magnitude(XXH3_64bits(occurrences.data(), sizeof occurrences),
                             queue.requests.size());
}

bool is_short_and_trivial(const MultiQueue& queue) {
  constexpr std::size_t max_request_count = 16;
  return queue.requests.size() <= max_request_count &&
         std::ranges::all_of(queue.requests, CostModel::is_trivial_to_run, &StoredRequest::get);
}

}  // namespace

void CostModel::Observation::update(std::chrono::nanoseconds new_cost,
                                    std::chrono::nanoseconds now) {
  // Lower costs are not retained, because noise would then defer many cheap requests.
  constexpr std::chrono::milliseconds min_retained_cost{4};
  constexpr int retention_factor = 20;
  if (new_cost < cost / 2 && cost > min_retained_cost && now < expiry_time) return;
  cost = new_cost;
  expiry_time = now + retention_factor * new_cost;
}

CostModel::Prediction CostModel::predict(const Request& request, const ClientState& client,
                                         std::chrono::nanoseconds now) const {
  const bool is_exec = client.multi && request.command->name == "exec";
  const std::uint64_t signature =
      is_exec ? compute_signature(*client.multi) : compute_signature(request);
  const Entry& entry = entries_[signature % entries_.size()];
  if (entry.signature == signature) return {signature, entry.observation.cost, true};
  // Two workers must not each run an unexpectedly long EXEC, one after the other.
  if (is_exec && !is_short_and_trivial(*client.multi)) {
    return {signature, limits::max_transaction_time};
  }
  const Observation& observation = costs_by_command_[request.command->index];
  if (is_exec || now >= observation.expiry_time) return {signature};
  return {signature, observation.cost};
}

void CostModel::record(const Request& request, const Prediction& prediction,
                       std::chrono::nanoseconds cost, std::chrono::nanoseconds now) {
  Entry& entry = entries_[prediction.signature % entries_.size()];
  if (!prediction.is_known) {
    entry = {prediction.signature};
    costs_by_command_[request.command->index].update(cost, now);
  }
  entry.observation.update(cost, now);
}

}  // namespace holdfast
