// The stores in fixtures/format-1 were written by Holdfast 0.1.0. Where a store has a leases.txt,
// that file lists the leases as that server reported them.
#pragma once

#include <algorithm>
#include <filesystem>
#include <format>
#include <ranges>

#include <gtest/gtest.h>

#include "tests/support/process.hpp"
#include "tests/support/reply.hpp"

namespace holdfast::test {

inline std::filesystem::path get_format_1_fixture(std::string_view name) {
  return std::filesystem::path(HOLDFAST_TESTS_DIR) / "support/fixtures/format-1" / name;
}

// `call(line)` sends a request on one connection and returns its reply.
template <typename Call>
void expect_fixture_leases(const std::filesystem::path& fixture, Call call) {
  StringList lines;
  for (const int db : {15, 0}) {
    call(std::format("SELECT {}", db));
    for (const Reply& lease : call("LOCKS").elements) {
      std::string line = std::to_string(db);
      for (const char* field : {"key", "owner", "token", "lease_ms"}) {
        line += " " + lease.get_field(field).to_string();
      }
      const bool is_revoked = lease.elements.at(lease.elements.size() - 2) == "revoked";
      lines.push_back(
          std::format("{} {:d} {}\n", line, is_revoked, lease.get_field("label").to_string()));
    }
  }
  std::ranges::sort(lines);
  EXPECT_EQ(lines | std::views::join | std::ranges::to<std::string>(),
            read_file(fixture / "leases.txt"));
  EXPECT_EQ(call("LOCKINFO read").get_field("mode"), "shared");
  EXPECT_EQ(call("LOCKINFO pool").get_field("limit"), 3);
  EXPECT_EQ(call("LOCK page bob"), "nil");

  const std::int64_t token = call("LOCK released bob").integer();
  EXPECT_GT(token, call("LOCKINFO page").get_field("holders")[0].get_field("token").integer());
  EXPECT_EQ(call("UNLOCK released bob"), 1);
}

}  // namespace holdfast::test
