// Implements Etcd on the v3 JSON gateway, which encodes all keys and values in base64.
#include <format>

#include <boost/json.hpp>

#include "server/base/base64.hpp"
#include "server/base/escape.hpp"
#include "server/base/text.hpp"
#include "server/replication/http_client.hpp"

namespace holdfast {
namespace {

namespace json = boost::json;

std::string decode_bytes_field(const json::value& field) {
  std::optional<std::string> bytes = decode_base64(field.as_string());
  if (!bytes) throw EtcdError("the response contains invalid base64");
  return *std::move(bytes);
}

json::object make_operation(std::string_view name, json::object fields) {
  json::object wrapped;
  wrapped[name] = std::move(fields);
  return wrapped;
}

json::object make_put_operation(std::string_view key, std::string_view value) {
  return make_operation("request_put",
                        {{"key", encode_base64(key)}, {"value", encode_base64(value)}});
}

// An empty `range.end_key` selects only `range.begin_key`.
json::object make_range_operation(std::string_view name, const Etcd::Range& range) {
  return make_operation(
      name, {{"key", encode_base64(range.begin_key)}, {"range_end", encode_base64(range.end_key)}});
}

// The gateway omits fields that are empty, false or zero.
std::vector<Etcd::KeyValue> parse_key_values(const json::value& response, std::size_t index) {
  std::vector<Etcd::KeyValue> key_values;
  const json::object& range = response.at("responses").at(index).at("response_range").as_object();
  if (!range.contains("kvs")) return key_values;
  for (const json::value& key_value : range.at("kvs").as_array()) {
    const json::value* value = key_value.as_object().if_contains("value");
    key_values.push_back({decode_bytes_field(key_value.at("key")),
                          value != nullptr ? decode_bytes_field(*value) : ""});
  }
  return key_values;
}

std::optional<std::string> parse_first_value(const json::value& response) {
  std::vector<Etcd::KeyValue> key_values = parse_key_values(response, 0);
  if (key_values.empty()) return std::nullopt;
  return std::move(key_values[0].value);
}

class EtcdGateway final : public Etcd {
 public:
  explicit EtcdGateway(const EtcdOptions& options) : http_(options) {}

  std::optional<std::string> compare_and_swap(const CompareAndSwap& swap) override {
    json::object condition{{"key", encode_base64(swap.key)}, {"result", "EQUAL"}};
    condition["target"] = swap.expected ? "VALUE" : "VERSION";
    if (swap.expected) condition["value"] = encode_base64(*swap.expected);
    if (!swap.expected) condition["version"] = "0";

    json::object request;
    request["compare"].emplace_array().push_back(std::move(condition));
    request["failure"].emplace_array().push_back(make_range_operation("request_range", {swap.key}));
    json::array& changes = request["success"].emplace_array();
    changes.push_back(make_put_operation(swap.key, swap.value));
    if (swap.put) changes.push_back(make_put_operation(swap.put->key, swap.put->value));
    if (swap.erase) changes.push_back(make_range_operation("request_delete_range", *swap.erase));

    return send_request("/v3/kv/txn", request, [&](const json::value& response) {
      const json::value* succeeded = response.as_object().if_contains("succeeded");
      return succeeded != nullptr && succeeded->as_bool() ? swap.value
                                                          : parse_first_value(response);
    });
  }

  ReadResult read(const std::string& key, const Range& range) override {
    json::object request;
    json::array& reads = request["success"].emplace_array();
    reads.push_back(make_range_operation("request_range", {key}));
    reads.push_back(make_range_operation("request_range", range));
    return send_request("/v3/kv/txn", request, [](const json::value& response) {
      return ReadResult{parse_first_value(response), parse_key_values(response, 1)};
    });
  }

  void compact() override {
    send_request("/v3/kv/compaction", {{"revision", revision_}},
                 [](const json::value& /*response*/) {});
  }

 private:
  template <typename Parse>
  std::invoke_result_t<Parse, json::value> send_request(const std::string& path,
                                                        const json::object& request,
                                                        Parse parse_response) {
    // The first attempt has a short timeout, so that one unresponsive member delays a write by less
    // than the standbys' failover timeout.
    const std::chrono::milliseconds timeout(last_request_failed_ ? 1500 : 600);
    try {
      const std::string body = http_.post(path, json::serialize(request), timeout);
      json::error_code parse_error;
      const json::value response = json::parse(body, parse_error);
      if (parse_error)
        throw EtcdError(std::format("invalid JSON response {}", quote_for_message(body)));
      if (!response.as_object().contains("header")) {
        throw EtcdError(std::string(response.at("message").as_string()));
      }
      revision_ = response.at("header").at("revision").as_string();
      last_request_failed_ = false;
      return parse_response(response);
    } catch (const std::exception& error) {
      // Every kind of failure is handled by switching to another member.
      const std::string url = http_.url();
      http_.use_next_endpoint();
      last_request_failed_ = true;
      throw EtcdError(std::format("etcd at {}: {}", url, error.what()));
    }
  }

  HttpClient http_;
  bool last_request_failed_ = false;
  std::string revision_;  // the latest revision seen, used only by compact()
};

}  // namespace

std::unique_ptr<Etcd> connect_to_etcd(const EtcdOptions& options) {
  return std::make_unique<EtcdGateway>(options);
}

}  // namespace holdfast
