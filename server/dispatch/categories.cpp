#include "server/dispatch/categories.hpp"

#include <algorithm>
#include <array>
#include <format>

namespace holdfast {
namespace {

using CategoryList = std::vector<std::string>;

struct RedisCategories {
  std::string_view categories;
  std::string_view commands;
};

// The commands that Redis or Valkey also has, with their categories there. TOUCH and SENTINEL are
// not listed: Redis's TOUCH is an unrelated command, and SENTINEL belongs to a separate server.
constexpr auto redis_category_table = std::to_array<RedisCategories>({
    {"@keyspace @read @fast", "dbsize exists type ttl pttl expiretime pexpiretime"},
    {"@keyspace @read @slow", "scan"},
    {"@keyspace @read @slow @dangerous", "keys"},
    {"@keyspace @write @fast", "unlink expire pexpire expireat pexpireat persist"},
    {"@keyspace @write @slow", "del"},
    {"@keyspace @write @slow @dangerous", "flushall flushdb"},
    {"@string @read @fast", "get mget strlen"},
    {"@string @read @slow", "getrange substr"},
    {"@string @write @fast", "setnx delex delifeq getset getex getdel incr incrby decr decrby"},
    {"@string @write @slow", "set setex psetex mset msetnx"},
    {"@hash @read @fast", "hget hmget hexists hlen"},
    {"@hash @read @slow", "hkeys hvals hgetall"},
    {"@hash @write @fast", "hset hsetnx hmset hincrby hdel"},
    {"@set @read @fast", "sismember smismember scard"},
    {"@set @read @slow", "smembers"},
    {"@set @write @fast", "sadd srem"},
    {"@sortedset @read @fast", "zscore zmscore zcard zcount zrank zrevrank"},
    {"@sortedset @read @slow", "zrange zrevrange zrangebyscore zrevrangebyscore zinter"},
    {"@sortedset @write @fast", "zadd zincrby zrem"},
    {"@sortedset @write @slow", "zremrangebyscore zremrangebyrank zinterstore"},
    {"@list @read @fast", "llen"},
    {"@list @read @slow", "lindex lrange"},
    {"@list @write @fast", "lpush rpush lpop rpop"},
    {"@list @write @slow", "lrem"},
    {"@list @write @slow @blocking", "blpop brpop"},
    {"@pubsub @slow", "subscribe psubscribe unsubscribe punsubscribe pubsub|numsub pubsub|numpat"},
    {"@pubsub @fast", "publish"},
    {"@scripting @slow",
     "eval eval_ro evalsha evalsha_ro script script|load script|exists script|flush"},
    {"@transaction @fast", "multi discard watch unwatch"},
    {"@fast", "time"},
    {"@transaction @slow", "exec"},
    {"@connection @fast", "hello auth ping echo quit reset select"},
    {"@connection @slow",
     "client client|id client|getname client|setname client|setinfo command command|count "
     "command|docs command|info command|getkeys"},
    {"@admin @fast @dangerous", "role"},
    {"@admin @slow @dangerous", "client|list client|kill config|get config|set"},
    {"@slow @dangerous", "info"},
    {"@slow", "acl acl|whoami config pubsub"},
});

std::vector<std::string> split_names(std::string_view names) {
  return std::ranges::to<std::vector<std::string>>(names | std::views::split(' '));
}

// Returns the names that deny `command` after a -, although they do not allow it after a +.
CategoryList get_deny_only_names(const Command& command) {
  CategoryList names;
  if (command.has(flag::forces)) names = {"@admin", "@write", "@keyspace", "@slow"};
  if (command.has(flag::may_block)) names.emplace_back("@blocking");
  // Unlike in Redis, +@connection does not allow these two: every lock client needs that category,
  // and could then disconnect other users' waiters.
  if (command.name == "client|list" || command.name == "client|kill") {
    names.emplace_back("@connection");
  }
  if (command.name == "locks") names.emplace_back("scan");
  return names;
}

}  // namespace

const GroupNames& get_group_names(Group group) {
  // Indexed by Group.
  static constexpr auto names = std::to_array<GroupNames>({
      {"lease", "lease", "Leases"},
      {"batch", "lease", "Batches"},
      {"generic", "keyspace", "Keyspace"},
      {"pubsub", "pubsub", "Events"},
      {"string", "string", "Strings"},
      {"hash", "hash", "Hashes"},
      {"set", "set", "Sets"},
      {"sorted-set", "sortedset", "Sorted sets"},
      {"list", "list", "Lists"},
      {"scripting", "scripting", "Scripts"},
      {"transactions", "transaction", "Transactions"},
      {"connection", "connection", "Connections"},
      {"server", "connection", "Server"},
  });
  return names[std::to_underlying(group)];
}

std::vector<std::string> get_categories(const Command& command) {
  for (const RedisCategories& row : redis_category_table) {
    if (std::ranges::contains(split_names(row.commands), command.name)) {
      return split_names(row.categories);
    }
  }
  // These commands are in no other category, so that a broad rule such as +@write cannot allow
  // them.
  if (command.has(flag::forces)) return {"@force", "@dangerous"};
  if (command.has(flag::admin)) return {"@admin", "@slow", "@dangerous"};
  CategoryList categories{std::format("@{}", get_group_names(command.group).category)};
  if (command.has(flag::reads)) categories.emplace_back("@read");
  if (command.has(flag::writes)) categories.emplace_back("@write");
  categories.emplace_back(command.group == Group::lease ? "@fast" : "@slow");
  return categories;
}

RuleNames make_rule_names(const CommandRegistry& registry) {
  RuleNames names{{"@all", {CommandSet::make_all(), CommandSet::make_all()}}};
  const auto add = [&](std::string_view name, const Command& command) {
    RuleTarget& target = names[std::string(name)];
    target.allowed.add(command.index);
    target.denied.add(command.index);
  };
  for (const Command& command : registry.commands()) {
    add(command.name, command);
    if (command.subcommands.empty() && !command.is_subcommand()) {
      names[std::string(command.name)].command_index = command.index;
    }
    for (const Command& subcommand : command.subcommands) add(command.name, subcommand);
    for (const std::string& category : get_categories(command)) add(category, command);
    for (const std::string& name : get_deny_only_names(command)) {
      names[name].denied.add(command.index);
    }
    if (command.acl_alias.empty()) continue;
    add(command.acl_alias, command);
    add(command.name, *registry.find_by_name(command.acl_alias));
  }
  return names;
}

}  // namespace holdfast
