#include <algorithm>
#include <format>

#include <gmock/gmock.h>

#include "tests/support/server_process.hpp"

namespace holdfast::test {
namespace {

void expect_startup_error(const std::string& options, const std::string& expected_fragment) {
  const TemporaryDirectory parent_directory;
  StringList command = split_arguments(options);
  command.insert(command.begin(),
                 {server_program, "--port", "0", "--dir", parent_directory.path() / "store"});
  Process program(command);
  const int status = program.wait();
  EXPECT_TRUE(status == 1 || status == 2) << options << " exited with status " << status;
  EXPECT_THAT(program.read_output(), testing::HasSubstr(expected_fragment)) << options;
  EXPECT_EQ(std::ranges::count(program.read_output(), '\n'), 1) << program.read_output();
  EXPECT_TRUE(std::filesystem::is_empty(parent_directory.path())) << options;
}

TEST(ProgramOptions, PortInUseGivesOneLineErrorAndCreatesNoFiles) {
  const ServerProcess running_server;
  expect_startup_error(std::format("--port {}", running_server.port()),
                       std::format("127.0.0.1:{}: Address already in use", running_server.port()));
}

TEST(ProgramOptions, InvalidOptionGivesOneLineErrorWithItsName) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--colour", "--colour"},
      {"--port 65536", "--port"},
      {"--port -1", "--port"},
      {"--bind nowhere", "--bind takes an IP address"},
      {"--threads 0", "--threads"},
      {"--max-clients 0", "--max-clients"},
      {"--max-memory 100", "--max-memory: '100' is not between 1mb and 64gb"},
      {"--max-memory lots", "--max-memory: 'lots' is not a size"},
      {"--default-ttl 30", "with a unit"},
      {"--default-ttl 0", "--default-ttl"},
      {"--max-ttl 99999999999999999h", "--max-ttl"},
      {"--default-ttl 2m --max-ttl 1m", "exceeds --max-ttl"},
      {"--memory-only", "requires --grace"},
      {"--memory-only --grace 0 --recover", "--recover"}};
  for (const auto& [options, expected_fragment] : cases)
    expect_startup_error(options, expected_fragment);
}

TEST(ProgramOptions, HelpShowsTheDefaults) {
  Process program({server_program, "--help"});
  EXPECT_EQ(program.wait(), 0);
  for (const char* line : {"--port[^\n]*6479", "--bind[^\n]*127.0.0.1", "--default-ttl[^\n]*30s",
                           "--max-memory[^\n]*2gb", "--dir[^\n]*holdfast-data"}) {
    EXPECT_THAT(program.read_output(), testing::ContainsRegex(line));
  }
}

TEST(ProgramOptions, DefaultTtlAndMaxTtlApplyToLeases) {
  const ServerProcess server({"--default-ttl", "1500ms", "--max-ttl", "1m"});
  RedisClient client = server.connect();
  EXPECT_EQ(client("LOCK doc owner WITHINFO")[1].get_field("holders")[0].get_field("lease_ms"),
            1500);
  EXPECT_TRUE(client("LOCK doc owner EX 61").is_error_with("ERR", "--max-ttl"));
}

TEST(ProgramOptions, SeveralAddressesShareOnePort) {
  ServerProcess server({"--bind", "127.0.0.2,127.0.0.1"});
  EXPECT_THAT(server.process().read_output(),
              testing::HasSubstr(std::format("127.0.0.2:{0}, 127.0.0.1:{0}", server.port())));
  EXPECT_EQ(server.connect()("PING"), "PONG");
}

}  // namespace
}  // namespace holdfast::test
