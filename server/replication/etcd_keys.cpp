#include "server/replication/etcd_keys.hpp"

#include <format>

#include <boost/json.hpp>

#include "server/base/escape.hpp"
#include "server/base/text.hpp"

namespace holdfast {

std::string LeaderRecord::encode() const {
  return boost::json::serialize(boost::json::object{{"format", cluster_format},
                                                    {"store_id", store_id},
                                                    {"epoch", epoch},
                                                    {"run_id", run_id},
                                                    {"beat", write_counter},
                                                    {"first", first_entry},
                                                    {"last", last_entry},
                                                    {"first_grace_ms", initial_grace.count()},
                                                    {"active", active_address},
                                                    {"clock_ms", store_time.count()}});
}

LeaderRecord LeaderRecord::decode(std::string_view text, std::uint64_t max_format) {
  std::uint64_t format = 0;
  try {
    const boost::json::value record = boost::json::parse(text);
    const auto get_number = [&](std::string_view name) {
      return record.at(name).to_number<std::uint64_t>();
    };
    format = get_number("format");
    if (format >= 1 && format <= max_format) {
      return {get_number("store_id"),
              get_number("epoch"),
              get_number("run_id"),
              get_number("beat"),
              get_number("first"),
              get_number("last"),
              Duration{get_number("first_grace_ms")},
              std::string(record.at("active").as_string()),
              StoreTime{format == 1 ? 0 : get_number("clock_ms")}};
    }
  } catch (const std::exception&) {
    format = 0;
  }
  if (format > max_format) {
    throw UnreadableStore(
        std::format("the store in etcd has format {}, and this Holdfast reads up to format {}; "
                    "upgrade this node",
                    format, max_format));
  }
  throw UnreadableStore(std::format(
      "the key 'head' in etcd is not a Holdfast leader record: {}; choose another --cluster-name",
      quote_for_message(text)));
}

EtcdKeys::EtcdKeys(std::string_view cluster_name)
    : head_key_(std::format("/holdfast/{}/head", cluster_name)),
      entry_prefix_(std::format("/holdfast/{}/log/", cluster_name)) {}

std::string EtcdKeys::make_entry_key(std::uint64_t number) const {
  return std::format("{}{:020}", entry_prefix_, number);
}

}  // namespace holdfast
