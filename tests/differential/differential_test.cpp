// Sends the same requests to Holdfast and to a real Redis, and compares the replies.
#include <algorithm>
#include <functional>

#include "server/script/digest.hpp"
#include "tests/differential/server_pair.hpp"

namespace holdfast::test {
namespace {

// Whether the replies of `command` describe the server or differ by design, so that no test here
// compares them.
bool is_server_specific(const Command& command) {
  constexpr std::array names{"acl",  "auth",  "client", "command", "config",   "hello",  "info",
                             "quit", "reset", "role",   "touch",   "flushall", "flushdb"};
  return std::ranges::contains(names, command.name.substr(0, command.name.find('|')));
}

struct DifferentialTest : testing::TestWithParam<Protocol> {
  void SetUp() override {
    const std::string version = servers.redis()("INFO server").get_info_field("redis_version");
    if (std::stoi(version) < 8) {
      GTEST_SKIP() << "the replies of Redis " << version << " differ; put Redis 8 on PATH";
    }
    ASSERT_TRUE(servers.compare(subscriber, {"SUBSCRIBE", "c1"}));
    ASSERT_TRUE(servers.compare(subscriber, {"PSUBSCRIBE", "c*"}));
  }

  void compare(const StringList& request) { EXPECT_TRUE(servers.compare(client, request)); }
  void compare_template(std::string_view text) { compare(generator.expand_template(text)); }

  // Stops at the first difference, because the states of the servers differ from then on.
  void run_steps(int step_count, const std::function<void()>& run_step) {
    for (int step = 0; step < step_count; ++step) {
      run_step();
      if (step % 4 == 0) {
        EXPECT_TRUE(servers.compare_key(client, generator.expand_template("<key>")[0]));
      }
      if (step % 64 == 0) {
        EXPECT_TRUE(servers.compare(subscriber, {"PING"}));
      }
      ASSERT_FALSE(HasFailure()) << "at step " << step;
    }
  }

  void expect_coverage(const std::function<bool(const Command&)>& is_required) {
    if (HasFailure()) return;
    for (const Command* command : servers.find_uncovered_commands()) {
      EXPECT_TRUE(is_server_specific(*command) || !is_required(*command))
          << command->name << " was never generated, or never succeeded";
    }
  }

  void compare_transaction() {
    if (generator.pick_index(3) == 0) {
      compare_template("WATCH +<key>");
      ConnectionPair& writer = generator.pick_index(2) == 0 ? client : other_client;
      EXPECT_TRUE(servers.compare(writer, generator.generate_command()));
    }
    std::vector<StringList> requests{{"MULTI"}};
    for (std::size_t count = generator.pick_index(7); count > 0; --count) {
      requests.push_back(generator.pick_index(16) == 0 ? generator.generate_script()
                                                       : generator.generate_command());
    }
    requests.push_back({generator.pick_index(20) == 0 ? "DISCARD" : "EXEC"});
    EXPECT_TRUE(servers.compare_pipeline(client, requests));
  }

  // Runs a script that returns the reply to one command.
  void compare_nested_command() {
    const std::string source = std::format("{}return redis.{}(unpack(ARGV))",
                                           generator.pick_one({"", "", "redis.setresp(3) "}),
                                           generator.pick_one({"call", "pcall"}));
    const std::string name =
        generator.pick_one({"EVAL", "EVAL", "EVALSHA", "EVALSHA", "EVAL_RO", "EVALSHA_RO"});
    const StringList nested_request = generator.generate_command();
    StringList request{name, source, "0"};
    if (name.contains("SHA")) request[1] = script::Digest::compute(source).text();
    request.append_range(nested_request);
    EXPECT_TRUE(servers.compare(client, request, nested_request));
  }

  ServerPair servers{GetParam()};
  RequestGenerator generator = servers.make_generator();
  ConnectionPair& client = servers.connect();
  ConnectionPair& other_client = servers.connect();
  ConnectionPair& subscriber = servers.connect();
};

INSTANTIATE_TEST_SUITE_P(BothProtocols, DifferentialTest,
                         testing::Values(Protocol::resp2, Protocol::resp3));

TEST_P(DifferentialTest, RandomCommandsGetTheSameReplies) {
  run_steps(1500, [&] {
    std::vector<StringList> requests(8);
    for (StringList& request : requests) request = generator.generate_command();
    EXPECT_TRUE(servers.compare_pipeline(client, requests));
  });
  for (const char* request : {"UNSUBSCRIBE c1", "PUNSUBSCRIBE", "PING"}) {
    compare({"PUBSUB", "NUMPAT"});
    compare({"PUBSUB", "NUMSUB", "c1", "c2"});
    EXPECT_TRUE(servers.compare(subscriber, split_arguments(request)));
  }
  // The next tests cover these two groups.
  expect_coverage([](const Command& command) {
    return command.group != Group::scripting && command.group != Group::transactions;
  });
}

TEST_P(DifferentialTest, RandomTransactionsGetTheSameReplies) {
  run_steps(2000, [&] { compare_transaction(); });
  expect_coverage([](const Command& command) {
    return command.group != Group::scripting &&
           (command.group != Group::pubsub || command.name == "publish");
  });
}

TEST_P(DifferentialTest, RandomCommandsInScriptsGetTheSameReplies) {
  compare({"SCRIPT", "FLUSH"});
  compare({"SCRIPT", "LOAD", "return 1"});
  compare({"SCRIPT", "EXISTS", std::string(script::Digest::compute("return 1").text())});
  run_steps(6000, [&] { compare_nested_command(); });
  expect_coverage([](const Command& command) {
    return command.group == Group::scripting || command.has(flag::in_scripts);
  });
}

TEST_P(DifferentialTest, RandomScriptsGetTheSameReplies) {
  run_steps(2000, [&] { compare(generator.generate_script()); });
}

TEST_P(DifferentialTest, BlockedClientsPopTheSameElements) {
  const std::array waiters{&other_client, &servers.connect(), &servers.connect()};
  const auto count_blocked_clients = [](ClientInterface& connection) {
    return std::stoi(connection("INFO clients").get_info_field("blocked_clients"));
  };
  run_steps(60, [&] {
    compare({"DEL", "l1", "l2"});
    std::vector<StringList> requests;
    for (ConnectionPair* waiter : waiters) {
      requests.push_back(generator.expand_template("BLPOP|BRPOP +l1|l2 0"));
      waiter->redis.send_bytes(encode_request(requests.back()));
      waiter->holdfast.send_bytes(encode_request(requests.back()));
      ASSERT_TRUE(wait_for_info_field(servers.redis(), "blocked_clients", std::ssize(requests)));
    }
    // Each transaction changes one list. Of several, the servers may serve different ones first.
    for (const char* key : {"l1", "l2"}) {
      compare({"MULTI"});
      for (std::size_t count = generator.pick_index(4); count > 0; --count) {
        compare_template(
            std::format("LPUSH,{0},<member>,<member>|RPUSH,{0},<member>|LPOP,{0}|DEL,{0}", key));
      }
      compare({"EXEC"});
    }
    EXPECT_EQ(count_blocked_clients(client.holdfast), count_blocked_clients(client.redis));
    compare_template("RPUSH l1 x1 x2 x3");
    compare_template("RPUSH l2 y1 y2 y3");
    for (std::size_t index = 0; index < waiters.size(); ++index) {
      EXPECT_TRUE(servers.compare_next_replies(*waiters[index], requests[index]));
    }
    for (const char* key : {"l1", "l2"}) EXPECT_TRUE(servers.compare_key(client, key));
  });
}

TEST_P(DifferentialTest, ProtocolEdgeCasesGetTheSameReplies) {
  for (const char* request : {"MULTI", "EXEC x", "PING", "EXEC", "MULTI", "WATCH a", "MULTI",
                              "PING", "EXEC", "DISCARD", "WATCH"}) {
    compare(split_arguments(request));
  }
}

}  // namespace
}  // namespace holdfast::test
