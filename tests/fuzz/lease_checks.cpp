#include "tests/fuzz/lease_checks.hpp"

#include "tests/fuzz/fuzzer.hpp"

namespace holdfast::test {
namespace {

void check_ranks(const Object& object, std::string_view key) {
  const std::vector<const Element*> ranked = object.get_range(0, object.size());
  for (std::size_t rank = 0; rank < ranked.size(); ++rank) {
    const Element& element = *ranked[rank];
    require(object.find(element.member()) == &element && object.get_rank(element) == rank,
            "an object's two indexes agree", key);
    require(rank == 0 || std::pair(ranked[rank - 1]->score(), ranked[rank - 1]->member()) <
                             std::pair(element.score(), element.member()),
            "elements are ranked by score and then by member", key);
  }
}

std::map<std::string, std::string> collect_and_check_elements(const Object& object,
                                                              std::string_view key) {
  std::map<std::string, std::string> elements;
  std::size_t byte_count = 0;
  for (const Element& element : object) {
    elements.emplace(element.member(), element.value());
    byte_count += element.member().size() + element.value().size();
  }
  require(!elements.empty(), "an object has an element", key);
  require(elements.size() == object.size() && byte_count == object.byte_count(),
          "an object's counts match its elements", key);
  if (object.type() >= ObjectType::sorted_set) check_ranks(object, key);
  return elements;
}

}  // namespace

LeaseMap collect_and_check_leases(TestServer& server) {
  LeaseMap leases;
  std::map<std::pair<int, std::string>, std::vector<Mode>> modes;
  const auto record_lease = [&](const Shard& shard, Handle handle) -> std::size_t {
    const Lease lease = shard.get_lease(handle);
    LeaseState state{lease.token,         lease.mode,       std::string(lease.label), lease.revoked,
                     lease.remaining_ttl, lease.is_durable, lease.object_type};
    if (lease.object_type != ObjectType::none) {
      require(lease.is_durable, "an object is durable", lease.key);
      state.elements = collect_and_check_elements(shard.objects().get(handle), lease.key);
    }
    const bool is_new =
        leases.emplace(LeaseMap::key_type(lease.db, lease.key, lease.owner), state).second;
    require(is_new, "an owner has one lease on a key", lease.key);

    std::vector<Mode>& holders = modes[{lease.db, std::string(lease.key)}];
    holders.push_back(lease.mode);
    require(holders.size() == 1 || (lease.mode == holders[0] &&
                                    holders.size() <= static_cast<std::size_t>(lease.mode)),
            "a key has no more holders than its mode permits", lease.key);
    return 1;
  };
  Transaction transaction(server.store);
  transaction.set_time(server.clock.now());
  std::size_t budget = SIZE_MAX;
  for (LeaseCursor cursor; !cursor.is_done();) {
    std::ignore = cursor.step(transaction, budget, record_lease);
  }
  return leases;
}

void require_leases_preserved(const LeaseMap& before, const LeaseMap& after) {
  for (const auto& [name, old_state] : before) {
    const std::string& key = std::get<1>(name);
    require(after.contains(name), "a restart keeps a lease", key);
    const LeaseState& new_state = after.at(name);
    require(std::tie(new_state.token, new_state.mode, new_state.label, new_state.revoked) ==
                std::tie(old_state.token, old_state.mode, old_state.label, old_state.revoked),
            "a restart does not change a lease", key);
    require(std::tie(new_state.is_durable, new_state.object_type, new_state.elements) ==
                std::tie(old_state.is_durable, old_state.object_type, old_state.elements),
            "a restart does not change an object or a durable flag", key);
    require(!is_longer_ttl(old_state.remaining_ttl, new_state.remaining_ttl),
            "a restart does not shorten a lease", key);
  }
}

}  // namespace holdfast::test
