#include "server/script/script_header.hpp"

#include <algorithm>
#include <ranges>

#include "server/base/escape.hpp"

namespace holdfast::script {
namespace {

constexpr std::string_view header_separators = " \t\r";

// Removes the first word from `line` and returns it. Returns an empty string if there is none.
std::string_view consume_header_word(std::string_view& line) {
  line.remove_prefix(std::min(line.find_first_not_of(header_separators), line.size()));
  const std::string_view word = line.substr(0, line.find_first_of(header_separators));
  line.remove_prefix(word.size());
  return word;
}

}  // namespace

Result<ScriptHeader> parse_script_header(std::string_view source) {
  if (!source.starts_with("#!")) return ScriptHeader{};
  ScriptHeader header{.size = source.find('\n')};
  if (header.size == std::string_view::npos) return fail("Invalid script shebang");
  std::string_view line = source.substr(0, header.size);
  if (const std::string_view engine = consume_header_word(line); engine != "#!lua") {
    return fail("Unexpected engine in script shebang: {}", quote_for_message(engine));
  }
  bool allows_oom = false;
  constexpr std::string_view flags_prefix = "flags=";
  for (std::string_view option; !(option = consume_header_word(line)).empty();) {
    if (!option.starts_with(flags_prefix)) {
      return fail("Unknown lua shebang option: {}", quote_for_message(option));
    }
    for (const auto part : option.substr(flags_prefix.size()) | std::views::split(',')) {
      const std::string_view name(part);
      if (name == "no-writes") {
        header.is_read_only = true;
      } else if (name == "allow-oom") {
        allows_oom = true;
      } else if (name == "allow-stale") {
        return refuse("the script flag allow-stale is not supported: a standby runs no scripts");
      } else if (name != "no-cluster" && name != "allow-cross-slot-keys") {
        return fail("Unexpected flag in script shebang: {}", quote_for_message(name));
      }
    }
  }
  if (allows_oom && !header.is_read_only) {
    return refuse(
        "the script flag allow-oom is supported only with no-writes: --max-memory applies to every "
        "script");
  }
  return header;
}

}  // namespace holdfast::script
