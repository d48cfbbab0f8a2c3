#include "tests/differential/request_generator.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <ranges>

namespace holdfast::test {
namespace {

StringList split_text(std::string_view text, char separator) {
  StringList parts;
  for (std::size_t begin = 0, end = 0; end != text.npos; begin = end + 1) {
    end = text.find(separator, begin);
    parts.emplace_back(text.substr(begin, end - begin));
  }
  return parts;
}

// Returns Lua code that makes `x`, the reply to `command`, equal on both servers.
std::string_view get_normalizing_code(std::string_view command) {
  if (has_unordered_reply(command)) return "if type(x) == 'table' then table.sort(x) end ";
  if (command == "SCAN") return "x = x[2] and #x[2] ";
  if (command == "TIME") return "x = #x ";
  if (command.ends_with("TTL") || command.ends_with("EXPIRETIME")) {
    return "x = tonumber(x) and math.min(x, 1) ";
  }
  return "";
}

}  // namespace

bool has_unordered_reply(std::string_view command) {
  constexpr std::array names{"KEYS", "HKEYS", "HVALS", "HGETALL", "SMEMBERS"};
  return std::ranges::contains(names, command);
}

RequestGenerator::RequestGenerator(unsigned seed, const std::vector<RequestTemplate>& templates,
                                   std::chrono::sys_seconds start_time)
    : random_(seed), start_time_(start_time) {
  for (const RequestTemplate& row : templates) {
    weighted_templates_.insert(weighted_templates_.end(), row.weight, row.text);
  }
}

std::string RequestGenerator::generate_string(const StringList& fragments, std::size_t max_count) {
  std::string text;
  for (std::size_t count = pick_index(max_count + 1); count > 0; --count) {
    text += pick_one(fragments);
  }
  return text;
}

// `name` is seconds, milliseconds, unix_seconds or unix_milliseconds.
std::string RequestGenerator::generate_expiry(std::string_view name) {
  const bool is_absolute = name.starts_with("unix");
  const bool in_ms = name.ends_with("milliseconds");
  if (pick_index(8) == 0) {
    return pick_one({"0", "-5", "soon", "1.5", "", "99999999999999999999", is_absolute ? "1" : "-1",
                     is_absolute && in_ms ? "1000" : std::to_string(INT64_MAX)});
  }
  // Steps through the residues modulo a prime, so that no expiry repeats.
  std::int64_t step_count = 1 + ++expiry_count_ * 61'803 % 100'003;
  // About 3 years, 1,000 years and 250 million years.
  constexpr auto long_step_counts =
      std::to_array<std::int64_t>({250'000, 80'000'000, 20'000'000'000'000});
  if (pick_index(6) == 0) step_count += long_step_counts[pick_index(long_step_counts.size())];
  const std::int64_t origin = is_absolute ? start_time_.time_since_epoch().count() : 0;
  return std::to_string((origin + step_count * ttl_step_seconds) * (in_ms ? 1000 : 1));
}

std::string RequestGenerator::generate_argument(std::string_view term) {
  if (!term.starts_with('<')) return std::string(term);
  const std::string name(term.substr(1, term.size() - 2));
  if (name.ends_with("seconds")) return generate_expiry(name);
  const ArgumentPool& pool = get_argument_pools().at(name);
  return pick_one(pick_index(12) == 0 ? pool.rare : pool.common);
}

StringList RequestGenerator::expand_template(std::string_view text) {
  StringList arguments;
  for (const std::string& slot : split_text(text, ' ')) {
    std::size_t count = 1;
    if (slot[0] == '?') count = pick_index(2);
    if (slot[0] == '*') count = pick_index(2) * (1 + pick_index(3));
    if (slot[0] == '+') count = 1 + pick_index(3);
    const StringList alternatives = split_text(slot.substr(slot.find_first_not_of("?*+")), '|');
    for (; count > 0; --count) {
      for (const std::string& term : split_text(pick_one(alternatives), ',')) {
        arguments.push_back(generate_argument(term));
      }
    }
  }
  return arguments;
}

StringList RequestGenerator::generate_command() {
  StringList arguments =
      expand_template(weighted_templates_[pick_index(weighted_templates_.size())]);
  const std::size_t mutation = pick_index(40);
  if (mutation < 2 && arguments.size() > 1) arguments.pop_back();
  if (mutation == 2) arguments.emplace_back("extra");
  return arguments;
}

StringList RequestGenerator::generate_script() {
  const StringList expressions{"x",
                               "type(x)",
                               "not x",
                               "x == ARGV[3]",
                               "x and 1 or 0",
                               "{x, {x, 2.9, -2.9}, nil, 1}",
                               "tonumber(x) and math.min(math.abs(x), 1e6) + 1 or -1",
                               "type(x) == 'table' and (x.ok or x.err and 'failed' or #x)",
                               "type(x) == 'string' and x:upper():sub(2, -2) .. #x",
                               "type(x) == 'number' and tostring(x * 4 / 2)",
                               "redis.call('echo', tonumber(x) and x / 4 or 7)",
                               "redis.status_reply(type(x))",
                               "redis.error_reply('MINE ' .. type(x))",
                               "redis.sha1hex(type(x))"};
  // The commands are in ARGV, and most of their keys are undeclared.
  StringList arguments = expand_template("EVAL source 2 <key> <key>");
  const std::size_t prefix_size = arguments.size();
  std::string source = "local r, x = {} ";
  for (std::size_t count = 1 + pick_index(4); count > 0; --count) {
    const StringList request = generate_command();
    const std::size_t first_index = arguments.size() - prefix_size + 1;
    arguments.append_range(request);
    source +=
        std::format("x = redis.{}(unpack(ARGV, {}, {})) {}", pick_one({"call", "pcall", "pcall"}),
                    first_index, arguments.size() - prefix_size, get_normalizing_code(request[0]));
    source += std::format("table.insert(r, {}) ", pick_one(expressions));
  }
  arguments[1] = source + pick_one({"return r", "return r", "return r[1]", "return unpack(r)", ""});
  return arguments;
}

StringList RequestGenerator::generate_pattern_script() {
  const StringList items{"a",      "b",     ".",  "%a", "%d", "%W",    "%s",     "%.",   "[ab]",
                         "[^a]",   "*",     "*",  "+",  "-",  "?",     "(",      ")",    "()",
                         "(a*)",   "(.)",   "%1", "^",  "$",  "%b()",  "%f[%w]", "[]a]", "[a-]",
                         "[0-9b]", "[%d(]", "%",  "[",  "%p", "(%w+)", "[^%s]"};
  const StringList expressions{
      "s:find(p)",
      "s:find(p, n)",
      "s:find(p, n, true)",
      "s:match(p, n)",
      "s:gsub(p, '<%0%%%1>')",
      "s:gsub(p, '-', 2)",
      "s:gsub(p, {a = 'A', b = false})",
      "s:gsub(p, function(x, y) return y end)",
      "(function(t) for x, y in s:gmatch(p) do t[#t+1] = {x, y} end return t end)({})"};
  return {"EVAL",
          std::format("local s, p, n = ARGV[1], ARGV[2], tonumber(ARGV[3]) "
                      "local r = {{pcall(function() return {} end)}} return r[1] and r",
                      pick_one(expressions)),
          "0",
          generate_string({"a", "a", "b", "ab", "1", " ", "(", ")", ".", "-"}, 10),
          generate_string(items, 4),
          pick_one({"0", "1", "2", "-3", "-99", "99"})};
}

}  // namespace holdfast::test
