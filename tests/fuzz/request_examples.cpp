#include "tests/fuzz/request_examples.hpp"

#include "server/dispatch/syntax.hpp"
#include "server/script/digest.hpp"
#include "tests/fuzz/fuzzer.hpp"

namespace holdfast::test {
namespace {

const std::string lua_script =
    "local v = redis.call('get', KEYS[1]) for w in ('a b'):gmatch('(%a+)') do v = v or w end "
    "return {pcall(string.find, v, '^[a-c]%b()%1'), v:gsub('.-', '%0'), redis.pcall('del', 'k')}";

std::string get_example_value(const ArgumentDoc& argument) {
  if (argument.name == "script") return lua_script;
  if (argument.name == "sha1") return std::string(script::Digest::compute(lua_script).text());
  if (argument.name == "numkeys") return "1";
  if (argument.name == "protover") return "3";
  if (argument.name == "channel") return "__keyspace@0__:k";
  if (argument.name == "min" || argument.name == "start") return "0";
  if (argument.name == "max" || argument.name == "score") return "2";
  if (argument.type == "integer" || argument.type == "double") return "2";
  if (argument.type == "pattern") return "*";
  return argument.type == "key" ? "k" : "a";
}

// Appends an example of `argument`. If it has alternatives, `choice` selects one.
void append_example(const ArgumentDoc& argument, std::size_t choice, StringList& arguments) {
  if (!argument.token.empty()) arguments.emplace_back(argument.token);
  if (argument.type == "oneof") {
    append_example(argument.children[choice % argument.children.size()], choice, arguments);
  } else if (argument.type == "block") {
    for (const ArgumentDoc& child : argument.children) append_example(child, choice, arguments);
  } else if (argument.type != "pure-token") {
    arguments.push_back(get_example_value(argument));
  }
}

}  // namespace

std::set<StringList> generate_examples(const Command& command) {
  std::set<StringList> examples;
  for (std::size_t choice = 0; choice < 3; ++choice) {
    StringList arguments;
    for (std::string_view name = command.name; !name.empty();) {
      arguments.emplace_back(consume_until(name, "|"));
    }
    for (const ArgumentDoc& argument : parse_syntax(command.syntax)) {
      if (choice > 0 || !argument.optional) append_example(argument, choice, arguments);
    }
    examples.insert(arguments);
  }
  return examples;
}

std::string format_inline_request(const StringList& arguments) {
  std::string line;
  for (const std::string& text : arguments) {
    line += text == lua_script ? '"' + text + "\" " : text + ' ';
  }
  return line + '\n';
}

}  // namespace holdfast::test
