#pragma once

#include <string>

#include <CLI/App.hpp>

// Option sources other than the command line. Each function sets only the options that are still
// unset. Invalid input throws a CLI::ParseError whose message identifies the variable or line and
// contains no text that could be a password.
namespace holdfast {

void read_environment(CLI::App& app);
void read_config_file(CLI::App& app, const std::string& path);

}  // namespace holdfast
