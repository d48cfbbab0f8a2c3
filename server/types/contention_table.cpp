#include "server/types/contention_table.hpp"

#include <tuple>
#include <utility>

namespace holdfast {
namespace {

// `states` is const or mutable, and the returned pointer is likewise.
auto find_contention_state(auto& states, const Key& key) -> decltype(&states.begin()->second) {
  for (auto [iterator, end] = states.equal_range(key.hash); iterator != end; ++iterator) {
    auto& state = iterator->second;
    if (state.db == key.db && state.name == key.name) return &state;
  }
  return nullptr;
}

}  // namespace

[[gnu::noinline]] ContentionState* ContentionTable::find_in_map(const Key& key) {
  return find_contention_state(states_, key);
}

Mode ContentionTable::get_mode(const Key& key) const {
  const ContentionState* state = find_contention_state(states_, key);
  return state != nullptr ? state->mode : Mode::exclusive;
}

[[gnu::noinline]] ContentionState& ContentionTable::insert(const Key& key) {
  filter_.set(get_filter_bit(key.hash));
  return states_
      .emplace(std::piecewise_construct, std::forward_as_tuple(key.hash),
               std::forward_as_tuple(key, slab_, owner_hash_, *states_.get_allocator().resource()))
      ->second;
}

[[gnu::noinline]] void ContentionTable::erase(const Key& key, const ContentionState& state) {
  auto iterator = states_.equal_range(key.hash).first;
  while (&iterator->second != &state) ++iterator;
  states_.erase(iterator);
  // With more states than filter bits, a rebuild would clear few bits.
  if (++erasures_since_rebuild_ < states_.size() || states_.size() > filter_bits) return;
  erasures_since_rebuild_ = 0;
  filter_.reset();
  for (const auto& [hash, remaining] : states_) filter_.set(get_filter_bit(hash));
}

}  // namespace holdfast
