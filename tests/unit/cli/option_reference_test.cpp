#include "server/cli/option_reference.hpp"

#include <ranges>

#include <CLI/Config.hpp>
#include <gmock/gmock.h>

#include "server/cli/option_table.hpp"

namespace holdfast::test {
namespace {

struct OptionReference : testing::Test {
  OptionReference() { add_options(app, config); }

  Config config;
  CLI::App app;
};

TEST_F(OptionReference, HasOneTablePerGroupAndOneRowPerOption) {
  const std::string markdown = format_option_reference(app);
  for (const char* expected :
       {"\n\n### Leases\n\n| Option | Default | Description |\n|---|---|---|\n| `--default-ttl ",
        "\n| `--port PORT` | 6479 | The TCP port", "\n| `--unixsocket PATH` | none | ",
        "\n| `--recover` | off | ", "\n| `--help` | | ", "a nonzero `--grace`. |\n"}) {
    EXPECT_THAT(markdown, testing::HasSubstr(expected));
  }
}

TEST_F(OptionReference, ThreadCountDefaultIsMachineIndependent) {
  EXPECT_THAT(format_option_reference(app), testing::HasSubstr("`--threads N` | one per CPU |"));
}

TEST_F(OptionReference, HelpIsWrappedAt100Columns) {
  app.formatter(std::make_shared<HelpFormatter>());
  const std::string help = app.help();
  for (const auto line : std::views::split(help, '\n')) {
    EXPECT_LE(line.size(), 100) << std::string_view(line);
  }
}

}  // namespace
}  // namespace holdfast::test
