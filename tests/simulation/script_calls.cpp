#include "tests/simulation/script_calls.hpp"

#include "server/script/digest.hpp"

namespace holdfast::simulation {
namespace {

constexpr std::string_view relay_script = "return redis.call(unpack(ARGV))";
// In ARGV, each command is preceded by its argument count.
constexpr std::string_view transaction_script =
    "local replies, i = {}, 1 while i <= #ARGV do "
    "replies[#replies + 1] = redis.pcall(unpack(ARGV, i + 1, i + ARGV[i])) i = i + ARGV[i] + 1 end "
    "return replies";

StringList make_script_prefix(const char* command, std::string_view script, const Call& call) {
  StringList arguments{command, std::string(script), std::to_string(call.keys.size())};
  for (const KeyId key : call.keys) arguments.emplace_back(get_key_name(key));
  return arguments;
}

}  // namespace

Call wrap_in_script(Call call) {
  const bool uses_all_shards =
      call.operation >= Call::Operation::list_leases || call.operation == Call::Operation::purge;
  if (uses_all_shards || call.arguments[0] == "EVAL") return call;
  static const std::string digest{script::Digest::compute(relay_script).text()};
  // EVALSHA fails with NOSCRIPT until the current server process has received the script's text.
  call.arguments.insert_range(call.arguments.begin(),
                              call.arguments.size() % 2 == 0
                                  ? make_script_prefix("EVAL", relay_script, call)
                                  : make_script_prefix("EVALSHA", digest, call));
  call.block_timeout.reset();
  return call;
}

StringList make_transaction_script(const std::vector<Call>& calls) {
  StringList arguments = make_script_prefix("EVAL", transaction_script, calls.front());
  for (const Call& call : calls) {
    arguments.push_back(std::to_string(call.arguments.size()));
    arguments.append_range(call.arguments);
  }
  return arguments;
}

}  // namespace holdfast::simulation
