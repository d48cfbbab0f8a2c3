#pragma once

#include <map>
#include <string>
#include <tuple>

#include "tests/support/test_server.hpp"

namespace holdfast::test {

// The fields of a lease that a restart must preserve.
struct LeaseState {
  Token token = Token::none;
  Mode mode = Mode::exclusive;
  std::string label;
  bool revoked = false;
  Duration remaining_ttl{};
  bool is_durable = false;
  ObjectType object_type = ObjectType::none;
  std::map<std::string, std::string> elements;

  bool operator==(const LeaseState&) const = default;
};
// Keyed by database, key and owner.
using LeaseMap = std::map<std::tuple<int, std::string, std::string>, LeaseState>;

// Returns the unexpired leases. Aborts if a key has more holders than its mode permits, or if an
// object is empty or inconsistent.
LeaseMap collect_and_check_leases(TestServer& server);

// Aborts unless each lease in `before` is in `after`, with at least the same remaining TTL.
void require_leases_preserved(const LeaseMap& before, const LeaseMap& after);

}  // namespace holdfast::test
