#pragma once

#include <CLI/App.hpp>

#include "server/cli/config.hpp"

namespace holdfast {

// Declares the options that populate `config`, each with its description and value validation.
void add_options(CLI::App& app, Config& config);

}  // namespace holdfast
