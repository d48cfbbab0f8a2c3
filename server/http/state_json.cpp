#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "server/http/metrics.hpp"

namespace holdfast {

std::string format_state_json(StatisticsSnapshot& snapshot) {
  const auto to_json = []<typename Value>(const Value& value) -> boost::json::value {
    if constexpr (std::is_same_v<Value, std::monostate>) {
      return nullptr;
    } else if constexpr (std::is_same_v<Value, Duration>) {
      return value.count();
    } else if constexpr (std::is_same_v<Value, std::string>) {
      return boost::json::string(value);
    } else {
      return value;
    }
  };
  boost::json::object state;
  for (const Statistic& statistic : get_statistics()) {
    if (statistic.json_name.empty()) continue;
    state[statistic.json_name] = std::visit(to_json, statistic.read(snapshot));
  }
  return boost::json::serialize(state);
}

}  // namespace holdfast
