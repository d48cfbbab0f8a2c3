// ACL rules for messages, objects and scripts. The user `wiki` does not have @force.
#include "server/base/text.hpp"
#include "tests/unit/acl/fixture.hpp"

namespace holdfast::test {
namespace {

TEST_F(AclTest, PublishRequiresItsChannelDirectlyInMultiAndInScripts) {
  ops("PSUBSCRIBE *");
  // The second user has every command and key, for which the executor skips validation.
  for (const char* rules :
       {"on >pw ~wiki:* &wiki:* +@all -@dangerous", "on >pw ~* &wiki:* +@all"}) {
    SCOPED_TRACE(rules);
    load_acl(rules);
    EXPECT_TRUE(wiki("PUBLISH other m").is_error_with("NOPERM", "'other' channel"));
    wiki("MULTI");
    EXPECT_TRUE(wiki("PUBLISH other m").is_error_with("NOPERM"));
    EXPECT_TRUE(wiki("EXEC").is_error_with("EXECABORT"));
    const std::string_view script = "return(redis.call('publish',ARGV[1],'m'))";
    EXPECT_TRUE(wiki("EVAL {} 0 other", script).is_error_with("NOPERM", "'other' channel"));
    EXPECT_EQ(ops.try_receive(), std::nullopt);
    EXPECT_EQ(wiki("EVAL {} 0 wiki:c", script), 1);
    EXPECT_EQ(ops.receive(), "[pmessage, *, wiki:c, m]");
  }
}

TEST_F(AclTest, KeyeventSubscriberReceivesOnlyKeysThatItMayRead) {
  load_acl("on >pw ~wiki:* %R~read %W~write &* +@all");
  wiki("SUBSCRIBE __keyevent@0__:granted __keyevent@0__:updated");
  wiki.receive();
  for (const char* key : {"other", "wiki:a", "write", "read"}) {
    ops("SADD {} first", key);
    ops("SADD {} second", key);
  }
  for (const char* expected :
       {"granted, wiki:a", "updated, wiki:a", "granted, read", "updated, read"}) {
    EXPECT_EQ(wiki.receive(), std::format("[message, __keyevent@0__:{}]", expected));
  }
  EXPECT_EQ(wiki.try_receive(), std::nullopt);
}

TEST_F(AclTest, KeyRulesApplyToTheUndeclaredKeysOfAScript) {
  load_acl("on >pw ~wiki:* %R~read %W~write +@all -@dangerous +keys");
  for (const char* key : {"other", "read", "write"}) ops("HSET {} f v", key);
  const auto run_in_script = [&](std::string_view request) {
    return wiki("EVAL return(redis.call(unpack(ARGV))) 0 {}", request);
  };
  for (const char* request : {"HGET other f", "TYPE other", "DEL wiki:a other", "HSET read f w",
                              "HGET write f", "HINCRBY write n 1", "ZINTERSTORE wiki:a 1 other"}) {
    EXPECT_TRUE(run_in_script(request).is_error_with("NOPERM")) << request;
  }
  EXPECT_EQ(run_in_script("HGET read f"), "v");
  EXPECT_EQ(run_in_script("HSET write g v"), 1);
  EXPECT_EQ(run_in_script("KEYS *"), "[read]");
  EXPECT_EQ(run_in_script("SCAN 0 TYPE hash"), "[0, [read]]");
}

TEST_F(AclTest, BlockedPopIsClosedWhenAReloadRemovesAnyOfItsKeys) {
  wiki.send("BLPOP wiki:a wiki:b 0");
  load_acl("on >pw ~wiki:a +@all");
  EXPECT_TRUE(wiki.is_closed());
  ops("LPUSH wiki:b permit");
  EXPECT_EQ(ops("LLEN wiki:b"), 1);
}

// Returns the requests in the example of `command` that call it, with each key replaced by `key`.
std::vector<StringList> make_example_requests(const Command& command, const std::string& key) {
  std::vector<StringList> requests;
  for (const std::string_view line : split_lines(command.example)) {
    if (!line.starts_with("> ")) continue;
    StringList request = split_arguments(line.substr(2));
    if (!is_keyword(request[0], command.name)) continue;
    const std::vector<std::string_view> arguments(request.begin(), request.end());
    const auto names = std::ranges::to<StringList>(find_keys(command, arguments));
    for (const std::string& name : names) std::ranges::replace(request, name, key);
    requests.push_back(std::move(request));
  }
  return requests;
}

TEST_F(AclTest, NoCommandEndsShortensOrRevealsALeaseOfLockWithoutForce) {
  std::vector<StringList> requests;
  for (const Command& command : get_command_registry().commands()) {
    if (command.keys == KeySpec::none || command.group == Group::scripting) continue;
    requests.append_range(make_example_requests(command, "wiki:a"));
  }
  ASSERT_GT(requests.size(), 80U);
  for (const char* line :
       {"GETEX wiki:a PX 1", "GETEX wiki:a PXAT 1", "GETEX wiki:a PERSIST", "EXPIREAT wiki:a 1",
        "PEXPIREAT wiki:a 1", "PSETEX wiki:a 1 v", "SET wiki:a v PXAT 1", "SET wiki:a v EXAT 1 GET",
        "SUBSTR wiki:a 0 -1", "INCRBY wiki:a 0", "ZINTERSTORE wiki:a 1 wiki:none",
        "ZINTERSTORE wiki:a 1 wiki:z"}) {
    requests.push_back(split_arguments(line));
  }
  ops("ZADD wiki:z 1 m");
  // The owner is an integer, so that the counters apply to it.
  const Reply token = ops("LOCK wiki:a 77701234560 EX 3600");
  for (const StringList& request : requests) {
    StringList script_request{"EVAL", "return redis.call(unpack(ARGV))", "0"};
    script_request.append_range(request);
    for (const StringList& sent : {request, script_request}) {
      SCOPED_TRACE(join(sent, " "));
      TestClient& client = connect_as("wiki");
      client.send_bytes(encode_request(sent));
      if (const std::optional<Reply> reply = client.try_receive()) {
        EXPECT_THAT(reply->to_string(), testing::Not(testing::HasSubstr("777012345")));
      }
      client.disconnect();
      const Reply holder = ops("LOCKINFO wiki:a").get_field("holders")[0];
      ASSERT_EQ(holder.get_field("token"), token);
      ASSERT_EQ(holder.get_field("owner"), "77701234560");
      ASSERT_GE(holder.get_field("ttl_ms").integer(), 3'600'000);
    }
  }
  EXPECT_EQ(wiki("STRLEN wiki:a").integer(), std::ssize(wiki("GET wiki:a").text));
}

TEST_F(AclTest, ObjectShowsItsTypeAndNoOwner) {
  for (const auto& [request, type] : {std::pair("HSET wiki:a f v", "hash"),
                                      {"SADD wiki:a m", "set"},
                                      {"ZADD wiki:a 1 m", "zset"},
                                      {"LPUSH wiki:a e", "list"}}) {
    wiki("{}", request);
    EXPECT_EQ(wiki("TYPE wiki:a"), type);
    EXPECT_EQ(wiki("SCAN 0 TYPE {}", type), "[0, [wiki:a]]");
    EXPECT_EQ(wiki("SCAN 0 TYPE string"), "[0, []]");
    for (const Reply& holder :
         {wiki("LOCKINFO wiki:a").get_field("holders")[0], wiki("LOCKS")[0]}) {
      EXPECT_EQ(holder.get_field("owner"), "");
      EXPECT_THAT(holder.to_string(), testing::EndsWith(std::format("type, {}]", type)));
    }
    EXPECT_EQ(wiki("DEL wiki:a"), 1);
  }
}

}  // namespace
}  // namespace holdfast::test
