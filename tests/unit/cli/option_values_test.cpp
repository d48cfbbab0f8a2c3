#include "server/cli/option_values.hpp"

#include <functional>

#include <gmock/gmock.h>

#include "server/base/limits.hpp"

namespace holdfast::test {
namespace {

using testing::ElementsAre;

void expect_invalid(const std::function<void(std::string_view)>& parse_value,
                    std::initializer_list<std::string_view> texts, const std::string& reason) {
  for (const std::string_view text : texts) {
    EXPECT_THAT([&] { parse_value(text); },
                testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr(reason)))
        << text;
  }
}

TEST(OptionValues, IntegersFollowToml) {
  const auto parse_small_count = std::bind_back(parse_count, 100U);
  for (const char* text : {"10", "+10", "1_0", "0xa", "0x0A", "0o12", "0b1010"}) {
    EXPECT_EQ(parse_small_count(text), 10) << text;
    EXPECT_EQ(parse_port(text), 10) << text;
  }
  expect_invalid(parse_small_count,
                 {"", "0", "101", "-1", "+", "++1", "_1", "1_", "1__0", "0x", "0x-1", "1.0", "1e1",
                  "1,0", "true", "18446744073709551626"},
                 "not an integer between 1 and 100");
}

TEST(OptionValues, QuotasAreSeparatedByCommasOrSpaces) {
  const UserQuotas expected{{"*", {.client_count = 5}}, {"app:1", {2 * limits::mib, 10}}};
  EXPECT_EQ(parse_user_quotas({"app:1:memory=2mb,clients=10", "*:clients=5"}), expected);
  EXPECT_EQ(parse_user_quotas({"app:1:Clients=10", "MEMORY=2Mi *: clients=5,"}), expected);

  const auto parse_quota = [](std::string_view text) { parse_user_quotas({std::string(text)}); };
  expect_invalid(parse_quota, {"memory=1mb", "alice", "a,b:memory=1mb"}, "has no user name");
  expect_invalid(parse_quota, {":memory=1mb", "a:memory=1mb;b:clients=1", "\"a:clients=1"},
                 "is not a user name");
  expect_invalid(parse_quota, {"a:keys=1", "a:memory", "a:memory = 1mb"}, "is not a limit");
  expect_invalid(parse_quota, {"a:", "a: b:clients=1"}, "has no limit");
  expect_invalid(parse_quota, {"a:clients=1,clients=2"}, "repeats a limit");
  expect_invalid(parse_quota, {"a:clients=1 a:memory=1mb"}, "more than one quota");
  expect_invalid(parse_quota, {"a:memory=0"}, "is ambiguous");
  expect_invalid(parse_quota, {"a:memory=100", "a:clients=0"}, "between 1");
  expect_invalid(parse_quota, {"", ","}, "is not a quota");
}

TEST(OptionValues, LeadingZeroIsRejected) {
  expect_invalid(std::bind_back(parse_count, 100U), {"010", "+010", "0_10", "08"}, "leading zero");
  expect_invalid(parse_port, {"010", "00"}, "leading zero");
  expect_invalid(parse_memory_limit, {"010mb", "010000000"}, "leading zero");
  EXPECT_EQ(parse_duration("010s", {}), std::chrono::seconds(10));
}

TEST(OptionValues, SizesHaveTheUnitsOfRedis) {
  const std::vector<std::pair<std::string, std::size_t>> cases{
      {"2000000", 2'000'000},  {"2_000_000b", 2'000'000}, {"2000k", 2'000'000},
      {"2000kb", 2'048'000},   {"100m", 100'000'000},     {"100mb", 104'857'600},
      {"100 MB", 104'857'600}, {"100Mi", 104'857'600},    {"1G", 1'000'000'000},
      {"1gB", 1'073'741'824},  {"1GiB", 1'073'741'824},   {"0", limits::max_keyspace_bytes}};
  for (const auto& [text, bytes] : cases) EXPECT_EQ(parse_memory_limit(text), bytes) << text;
  expect_invalid(parse_memory_limit, {"", "mb", "1.5gb", "-1gb", "50%", "1gbb"}, "not a size");
  expect_invalid(parse_memory_limit, {"100", "1k", "65gb", "17179869185gb"}, "not between");
}

TEST(OptionValues, SocketModeIsAlwaysOctal) {
  for (const char* text : {"660", "0660", "0o660"}) EXPECT_EQ(parse_socket_mode(text), 0660);
  expect_invalid(parse_socket_mode, {"", "0", "680", "1660", "0x1b0"}, "not an octal mode");
}

TEST(OptionValues, BooleansAcceptTheSpellingsOfTomlAndRedis) {
  for (const char* text : {"true", "yes", "YES", "on", "1"}) EXPECT_TRUE(parse_boolean(text));
  for (const char* text : {"false", "no", "No", "off", "0"}) EXPECT_FALSE(parse_boolean(text));
  expect_invalid(parse_boolean, {"", "optional", "2", "1no"}, "not a boolean");
}

TEST(OptionValues, BindAcceptsWildcardsAndOptionalAddresses) {
  EXPECT_THAT(parse_bind_addresses({"*  ::*", "localhost"}),
              ElementsAre("0.0.0.0", "::", "127.0.0.1"));
  // 192.0.2.0/24 is reserved for documentation, so no interface has an address in it.
  EXPECT_THAT(parse_bind_addresses({"-127.0.0.1", "-192.0.2.77", "192.0.2.78"}),
              ElementsAre("127.0.0.1", "192.0.2.78"));
  expect_invalid([](std::string_view text) { parse_bind_addresses({std::string(text)}); },
                 {"", "-192.0.2.77"}, "no address");
}

}  // namespace
}  // namespace holdfast::test
