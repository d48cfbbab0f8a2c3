#include "tests/differential/server_pair.hpp"

#include <algorithm>
#include <print>

#include "protocol/text.hpp"
#include "server/commands/command_table.hpp"

namespace holdfast::test {
namespace {

// Unlike Reply::to_string(), this includes the type of every element.
std::string describe_reply(const Reply& reply) {
  std::string text = std::format("{}{:?}", reply.type, reply.text);
  for (const Reply& element : reply.elements) text += " [" + describe_reply(element) + "]";
  return text;
}

// Keeps the first three words of each error, because Holdfast adds detail after them.
void truncate_errors(Reply& reply) {
  for (Reply& element : reply.elements) truncate_errors(element);
  if (!reply.is_error()) return;
  StringList words = split_arguments(reply.text);
  words.resize(3);
  reply.text = words[0] + ' ' + words[1] + ' ' + words[2];
  std::ranges::transform(reply.text, reply.text.begin(), to_lower);
}

// Whether the whole text of the errors of the command `name` must match.
bool has_exact_errors(std::string_view name) {
  const Command* command = get_command_registry().find_by_name(name);
  constexpr std::array groups{Group::hash, Group::set, Group::sorted_set, Group::list};
  return command != nullptr && std::ranges::contains(groups, command->group);
}

void sort_elements(Reply& reply, std::size_t entry_size) {
  std::map<std::string, std::vector<Reply>> entries;
  for (std::size_t index = 0; index < reply.elements.size(); ++index) {
    entries[reply[index - index % entry_size].text].push_back(reply[index]);
  }
  reply.elements.clear();
  for (const auto& [name, elements] : entries) reply.elements.append_range(elements);
}

// Replaces a time in `reply` with the nearest number of steps since `origin_seconds`.
void round_to_ttl_steps(Reply& reply, std::int64_t origin_seconds, bool in_ms) {
  constexpr std::int64_t step = RequestGenerator::ttl_step_seconds;
  const std::int64_t time = std::stoll(reply.text);
  if (time <= 0) return;
  const std::int64_t seconds = time / (in_ms ? 1000 : 1) - origin_seconds;
  reply.text = std::format("{} steps", (seconds + step / 2) / step);
}

// Removes from `reply` what may differ between two correct servers.
void normalize_reply(std::string_view name, Reply& reply, std::chrono::sys_seconds start_time) {
  const std::int64_t start_seconds = start_time.time_since_epoch().count();
  if (reply.is_error() || reply == "QUEUED") return;
  if (has_unordered_reply(name)) sort_elements(reply, name == "HGETALL" ? 2 : 1);
  if (name == "SCAN") sort_elements(reply.elements.at(1), 1);
  if (name.ends_with("TTL")) round_to_ttl_steps(reply, 0, name[0] == 'P');
  if (name.ends_with("EXPIRETIME")) round_to_ttl_steps(reply, start_seconds, name[0] == 'P');
  if (name == "TIME") {
    round_to_ttl_steps(reply.elements.at(0), start_seconds, false);
    reply.elements.at(1).text = std::to_string(std::stoll(reply[1].text) / 1'000'000);
  }
}

bool is_message(const Reply& reply) {
  return !reply.elements.empty() && (reply[0] == "message" || reply[0] == "pmessage");
}

}  // namespace

ServerPair::ServerPair(Protocol protocol)
    : protocol_(protocol),
      start_time_(std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now())),
      server_({.settings = {.max_memory = SIZE_MAX}, .start = [this](TestServer& server) {
                 server.clock.wall_origin = start_time_;
                 Recovery(server.store).start({});
               }}) {}

ConnectionPair& ServerPair::connect() {
  ConnectionPair& connection = connections_.emplace_back(redis_.port(), server_);
  const int version = std::to_underlying(protocol_);
  EXPECT_EQ(connection.redis("HELLO {}", version).get_field("proto"), version);
  EXPECT_EQ(connection.holdfast("HELLO {}", version).get_field("proto"), version);
  return connection;
}

RequestGenerator ServerPair::make_generator() {
  std::vector<RequestTemplate> templates;
  for (const RequestTemplate& row : get_request_templates()) {
    if (row.probe.empty() || !redis()("{}", row.probe).is_error()) {
      templates.push_back(row);
    } else {
      std::print("not compared, because this Redis version does not support it: {}\n", row.text);
    }
    redis()("DEL k");
  }
  return {1 + static_cast<unsigned>(GTEST_FLAG_GET(random_seed)), templates, start_time_};
}

Reply ServerPair::receive_from_holdfast(TestClient& client) {
  if (std::optional<Reply> reply = client.try_receive()) return *std::move(reply);
  // The timeout of a generated BLPOP.
  server_.advance(Duration{2});
  return client.receive();
}

void ServerPair::record_success(const StringList& request, const Reply& reply) {
  const bool is_empty = reply.text.empty() && reply.elements.empty();
  if (reply.is_error() || is_empty || reply == 0 || reply == "QUEUED") return;
  const std::vector<std::string_view> arguments(request.begin(), request.end());
  covered_commands_.insert(get_command_registry().find(arguments));
}

testing::AssertionResult ServerPair::compare(ConnectionPair& connection, const StringList& request,
                                             const StringList& nested_request) {
  const std::string bytes = encode_request(request);
  connection.redis.send_bytes(bytes);
  connection.holdfast.send_bytes(bytes);
  return compare_next_replies(connection, request, nested_request);
}

testing::AssertionResult ServerPair::compare_pipeline(ConnectionPair& connection,
                                                      const std::vector<StringList>& requests) {
  std::string bytes;
  for (const StringList& request : requests) bytes += encode_request(request);
  connection.redis.send_bytes(bytes);
  connection.holdfast.send_bytes(bytes);
  for (const StringList& request : requests) {
    if (testing::AssertionResult result = compare_next_replies(connection, request); !result) {
      return result << "\npipeline: " << testing::PrintToString(requests);
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult ServerPair::compare_next_replies(ConnectionPair& connection,
                                                          const StringList& request,
                                                          const StringList& nested_request) {
  Reply expected;
  Reply actual;
  do {
    expected = connection.redis.receive();
    actual = receive_from_holdfast(connection.holdfast);
  } while (is_message(expected) && actual == expected);

  const std::string& name = request[0];
  const std::vector<StringList>& queued = connection.queued_requests;
  const auto normalize = [&](const StringList& command, bool is_in_script, Reply& reply) {
    record_success(command, reply);
    // A script appends its location to an error, and has its own text for an arity error.
    if (is_in_script || !has_exact_errors(command[0])) truncate_errors(reply);
    normalize_reply(command[0], reply, start_time_);
  };
  const Reply original = actual;
  for (Reply* reply : {&expected, &actual}) {
    if (name == "EXEC" && reply->type == '*' && reply->elements.size() == queued.size()) {
      record_success(request, *reply);
      for (std::size_t index = 0; index < queued.size(); ++index) {
        normalize(queued[index], false, reply->elements[index]);
      }
    } else if (nested_request.empty()) {
      normalize(request, false, *reply);
    } else {
      record_success(request, *reply);
      normalize(nested_request, true, *reply);
    }
  }
  if (actual != expected) {
    return testing::AssertionFailure()
           << testing::PrintToString(request) << "\nqueued: " << testing::PrintToString(queued)
           << "\nRedis: " << describe_reply(expected) << "\nHoldfast: " << describe_reply(actual)
           << "\nbefore normalization: " << original;
  }
  if (actual == "QUEUED") connection.queued_requests.push_back(request);
  if (name == "EXEC" || name == "DISCARD") connection.queued_requests.clear();
  return testing::AssertionSuccess();
}

testing::AssertionResult ServerPair::compare_key(ConnectionPair& connection,
                                                 const std::string& key) {
  const std::map<std::string, StringList> content_queries{
      {"none", {"EXISTS", key}},
      {"string", {"GET", key}},
      {"hash", {"HGETALL", key}},
      {"set", {"SMEMBERS", key}},
      {"zset", {"ZRANGE", key, "0", "-1", "WITHSCORES"}},
      {"list", {"LRANGE", key, "0", "-1"}}};
  const std::string type = connection.holdfast("TYPE {}", key).text;
  // These requests do not count as coverage of the generator.
  std::set<const Command*> covered_commands = std::exchange(covered_commands_, {});
  testing::AssertionResult result =
      compare_pipeline(connection, {content_queries.at(type), {"PTTL", key}, {"DBSIZE"}});
  covered_commands_ = std::move(covered_commands);
  return result;
}

std::vector<const Command*> ServerPair::find_uncovered_commands() {
  std::vector<const Command*> uncovered;
  for (const Reply& name : redis()("COMMAND LIST").elements) {
    const Command* command = get_command_registry().find_by_name(name.text);
    if (command == nullptr || command->handler == reject_subcommand) continue;
    if (!covered_commands_.contains(command)) uncovered.push_back(command);
  }
  return uncovered;
}

}  // namespace holdfast::test
