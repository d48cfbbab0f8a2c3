#pragma once

#include "tests/fuzz/lease_checks.hpp"
#include "tests/unit/persistence/simulated_host.hpp"

namespace holdfast::test {

enum class TransactionKind : std::uint8_t { multi, script };

// Runs those of `lines` that are commands on keys in one transaction, whose last command exceeds a
// limit. Aborts unless the reply is an error, nothing is published and the keyspace is unchanged.
void require_rollback(SimulatedHost& host, std::string_view lines, TransactionKind kind);

// Deletes every key, and aborts if any bytes of keys, labels or elements are still counted.
void require_memory_released(SimulatedHost& host);

bool has_objects(const LeaseMap& leases);

}  // namespace holdfast::test
