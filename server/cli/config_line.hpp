#pragma once

#include <cstdint>
#include <expected>
#include <string>
#include <string_view>
#include <vector>

namespace holdfast {

enum class ConfigSyntax : std::uint8_t {
  toml,   // name = value
  redis,  // name value
  // name =value, with no quotes. It is parsed as TOML, but in Redis the = is part of the value.
  ambiguous,
};

struct ConfigLine {
  std::string name;                 // as written, in any letter case
  std::vector<std::string> values;  // unquoted; one element per list item
  ConfigSyntax syntax = ConfigSyntax::toml;
  bool has_list_punctuation = false;  // brackets or a comma
  // A # directly follows an unquoted value, so the comment may be meant as part of the value.
  bool has_adjacent_comment = false;

  bool operator==(const ConfigLine&) const = default;
};

// Parses a line of the configuration file. An error is a static message, so it never contains part
// of a password.
std::expected<ConfigLine, std::string_view> parse_config_line(std::string_view line);

}  // namespace holdfast
