#pragma once

#include <string>

#include <CLI/App.hpp>
#include <CLI/Formatter.hpp>

// Documentation that is generated from the option definitions.
namespace holdfast {

// Formats --help. Unlike CLI11's default formatter, it wraps long descriptions and omits aliases.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter();

  std::string make_option_name(const CLI::Option* option, bool is_positional) const override;
  std::string make_option_desc(const CLI::Option* option) const override;
};

// Returns the option tables of docs/configuration.md: one Markdown table per group of `app`.
std::string format_option_reference(const CLI::App& app);

}  // namespace holdfast
