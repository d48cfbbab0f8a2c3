#pragma once

#include <cstddef>
#include <random>
#include <string>

#include <gtest/gtest.h>

#include "server/keyspace/counted_memory.hpp"
#include "server/keyspace/slab.hpp"

namespace holdfast::test {

struct SlabFixture : testing::Test {
  // Allocates a record of `size` bytes, in which everything after the header is the key.
  Handle allocate_record(std::size_t size = 40, char key_byte = 'k') {
    const Handle handle = slab.allocate(size);
    slab[handle].fill({std::string(size - sizeof(Record), key_byte)}, {}, Instant{}, Instant{});
    return handle;
  }

  std::mt19937_64 random{3};
  CountedMemory pages;
  CountedMemory tables;
  MemoryLedger ledger;
  Slab slab{pages, tables, ledger};
};

}  // namespace holdfast::test
