#include "server/cli/option_reference.hpp"

#include <format>
#include <ranges>

namespace holdfast {
namespace {

constexpr std::size_t help_name_width = 36;
constexpr std::size_t help_description_width = 64;

// Formats the option names and paths in `text` as Markdown code spans.
std::string format_table_cell(std::string_view text) {
  std::string cell;
  for (const auto range : std::views::split(text, ' ')) {
    const std::string_view word(range);
    if (!cell.empty()) cell += ' ';
    if (word.starts_with("--") || word.starts_with('/')) {
      const std::size_t name_size = word.find_last_not_of(".,") + 1;
      cell += std::format("`{}`{}", word.substr(0, name_size), word.substr(name_size));
    } else {
      cell += word;
    }
  }
  return cell;
}

std::string format_option_row(const CLI::Option& option) {
  const std::string value_name = option.get_type_name();
  if (value_name.empty()) {
    // A flag that is not configurable, such as --help, is an action and has no default.
    return std::format("| `{}` |{}| {} |\n", option.get_name(),
                       option.get_configurable() ? " off " : " ",
                       format_table_cell(option.get_description()));
  }
  const std::string default_value = option.get_default_str();
  return std::format("| `{} {}` | {} | {} |\n", option.get_name(), value_name,
                     default_value.empty() ? "none" : format_table_cell(default_value),
                     format_table_cell(option.get_description()));
}

}  // namespace

HelpFormatter::HelpFormatter() { column_width(help_name_width); }

std::string HelpFormatter::make_option_name(const CLI::Option* option, bool is_positional) const {
  if (option->get_lnames().size() > 1) return option->get_name();
  return Formatter::make_option_name(option, is_positional);
}

std::string HelpFormatter::make_option_desc(const CLI::Option* option) const {
  std::string text = option->get_description();
  for (std::size_t line_offset = 0; text.size() - line_offset > help_description_width;) {
    const std::size_t space_offset = text.rfind(' ', line_offset + help_description_width);
    if (space_offset == std::string::npos || space_offset < line_offset) break;
    text[space_offset] = '\n';
    line_offset = space_offset + 1;
  }
  return text;
}

std::string format_option_reference(const CLI::App& app) {
  std::string markdown;
  for (const std::string& group : app.get_groups()) {
    if (!markdown.empty()) markdown += '\n';
    markdown += std::format("### {}\n\n| Option | Default | Description |\n|---|---|---|\n", group);
    for (const CLI::Option* option : app.get_options()) {
      if (option->get_group() == group) markdown += format_option_row(*option);
    }
  }
  return markdown;
}

}  // namespace holdfast
