#include "server/dispatch/statistics.hpp"

#include <set>

#include <gtest/gtest.h>

#include "tests/support/test_server.hpp"

namespace holdfast::test {
namespace {

TEST(Statistics, NamesAreUniqueInEachOutput) {
  for (const auto field : {&Statistic::info_name, &Statistic::json_name, &Statistic::metric_name}) {
    std::set<std::string_view> names;
    for (const Statistic& statistic : get_statistics()) {
      const std::string_view name = statistic.*field;
      EXPECT_TRUE(name.empty() || names.insert(name).second) << name;
    }
  }
}

TEST(Statistics, InfoReportsEveryRowThatApplies) {
  TestServer server;
  const Reply info = server.connect()("INFO");
  Transaction transaction(server.store);
  StatisticsSnapshot snapshot(server.state, transaction);
  for (const Statistic& statistic : get_statistics()) {
    const StatisticValue value = statistic.read(snapshot);
    if (!statistic.info_name.empty()) {
      EXPECT_EQ(info.text.contains(std::format("\n{}:", statistic.info_name)),
                !std::holds_alternative<std::monostate>(value))
          << statistic.info_name;
    }
    if (statistic.metric_name.empty()) continue;
    EXPECT_FALSE(std::holds_alternative<std::string>(value)) << statistic.metric_name;
    EXPECT_FALSE(statistic.metric_help.empty()) << statistic.metric_name;
  }
}

}  // namespace
}  // namespace holdfast::test
