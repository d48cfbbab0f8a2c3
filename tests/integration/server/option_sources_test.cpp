#include <algorithm>
#include <fstream>
#include <sstream>

#include <gmock/gmock.h>

#include "tests/support/server_process.hpp"

namespace holdfast::test {
namespace {

struct OptionSources : testing::Test {
  StringList write_config_file(std::string_view text) const {
    std::ofstream(config_path) << text;
    return {"--config", config_path};
  }

  // Expects startup to fail with status 2 and a one-line error, and returns that line.
  static std::string get_startup_error(StringList options, const StringList& environment = {}) {
    options.insert(options.begin(), {server_program, "--memory-only", "--grace", "0"});
    Process program(options, environment);
    EXPECT_EQ(program.wait(), 2) << program.read_output();
    EXPECT_EQ(std::ranges::count(program.read_output(), '\n'), 1) << program.read_output();
    EXPECT_THAT(program.read_output(), testing::Not(testing::HasSubstr("secret")));
    return program.read_output();
  }

  TemporaryDirectory directory;
  std::string config_path = directory.path() / "holdfast.conf";
};

TEST_F(OptionSources, CommandLineOverridesEnvironmentWhichOverridesFile) {
  StringList options = write_config_file("default-ttl = 7s\nmax-ttl = 1m\nsync-above = 1s\n");
  options.insert(options.end(), {"--sync-above", "3s"});
  const ServerProcess server(options, {"HOLDFAST_MAX_TTL=2m", "HOLDFAST_SYNC_ABOVE=2s"});
  EXPECT_EQ(server.connect()("CONFIG GET *-ttl sync-above"),
            "[default-ttl, 7s, max-ttl, 2m, sync-above, 3s]");
}

TEST_F(OptionSources, EverySourceAcceptsSeveralQuotas) {
  const auto expect_quotas = [](const StringList& options, const StringList& environment = {}) {
    const ServerProcess server(options, environment);
    EXPECT_THAT(
        server.connect()("INFO quotas").get_info_field("user0"),
        testing::StartsWith("name=default,memory=0,max_memory=2097152,clients=1,max_clients=5,"));
  };
  expect_quotas({"--user-quota", "*:memory=1mb,clients=5", "--user-quota", "default:memory=2mb"});
  expect_quotas(
      write_config_file(R"(user-quota = ["*:memory=1mb,clients=5", "default:memory=2mb"])"));
  expect_quotas(
      write_config_file("user-quota *:memory=1mb,clients=5\nuser-quota default:memory=2mb"));
  expect_quotas(write_config_file("user-quota a:clients=1\nuser-quota b:clients=1"),
                {"HOLDFAST_USER_QUOTA=*:memory=1mb,clients=5 default:memory=2mb"});
}

TEST_F(OptionSources, FileAcceptsBomCrlfCommentsAndMixedCase) {
  const ServerProcess server(write_config_file(
      "\xef\xbb\xbf# Settings\r\n\r\n  Max_TTL\t=\t5M  # not 5 months\r\n"
      "bind = [\"127.0.0.1\", '127.0.0.2']\r\nREQUIREPASS = \"a #b, it's=c\" # d"));
  RedisClient client = server.connect();
  EXPECT_EQ(client.call({"AUTH", "a #b, it's=c"}), "OK");
  EXPECT_EQ(client("CONFIG GET bind max-ttl"), "[bind, 127.0.0.1 127.0.0.2, max-ttl, 5m]");
}

TEST_F(OptionSources, PasswordHasTheMeaningOfItsSyntax) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"(= "abc"#note)", "abc"},  {R"(= "a\\b")", R"(a\b)"}, {R"(= 'a\\b')", R"(a\\b)"},
      {R"(= "[a,b]")", "[a,b]"},   {"= 010", "010"},          {"abc#note", "abc#note"},
      {R"("a \x41\\")", R"(a A\)"}};
  for (const auto& [text, password] : cases) {
    const ServerProcess server(write_config_file("requirepass " + text));
    EXPECT_EQ(server.connect().call({"AUTH", password}), "OK") << text;
  }
}

TEST_F(OptionSources, EverySourceAcceptsTheSpellingsOfRedis) {
  const auto expect_settings = [](const StringList& options, const StringList& environment = {}) {
    const ServerProcess server(options, environment);
    EXPECT_EQ(server.connect()("CONFIG GET bind threads maxclients maxmemory"),
              "[bind, 127.0.0.1 127.0.0.2, threads, 3, maxclients, 10, maxmemory, 100000000]");
  };
  // No interface has an address in 192.0.2.0/24.
  expect_settings(write_config_file(
      "bind 127.0.0.1 -127.0.0.2 -192.0.2.77\nio-threads 3\nmaxclients 10\nmaxmemory 100m\n"
      "recover no\ntls-port 0\n"));
  expect_settings(write_config_file(
      "bind = localhost -127.0.0.2\nio-threads = 3\nmaxclients = 10#note\nmaxmemory = 100m\n"));
  expect_settings(split_arguments(
      "--bind 127.0.0.1 -127.0.0.2 -192.0.2.77 --io-threads 3 --maxclients 10 --maxmemory 100m"));
  expect_settings({}, {"HOLDFAST_BIND=127.0.0.1 -127.0.0.2", "HOLDFAST_IO_THREADS=3",
                       "HOLDFAST_MAXCLIENTS=10", "HOLDFAST_MAXMEMORY=100m"});
}

TEST_F(OptionSources, PortZeroInRedisSyntaxDisablesThePort) {
  EXPECT_THAT(get_startup_error(write_config_file("port 0")),
              testing::HasSubstr("requires --tls-port or --unixsocket"));
}

TEST_F(OptionSources, AmbiguousArgumentOrVariableIsRejected) {
  EXPECT_THAT(get_startup_error({"--max-clients", "010"}), testing::HasSubstr("leading zero"));
  EXPECT_THAT(get_startup_error({}, {"HOLDFAST_THREADS=010"}), testing::HasSubstr("leading zero"));
  EXPECT_THAT(get_startup_error({}, {"HOLDFAST_MAXCLIENTS=1", "HOLDFAST_MAX_CLIENTS=2"}),
              testing::HasSubstr("another variable also sets --max-clients"));
  EXPECT_THAT(get_startup_error({"--requirepass", "--allow-no-password"}),
              testing::HasSubstr("--requirepass: the value is missing"));
  EXPECT_THAT(get_startup_error({"--tls-auth-clients", "yes"}),
              testing::HasSubstr("requires --tls-ca-cert-file"));
}

TEST_F(OptionSources, FileErrorHasLineNumber) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"requirepas = secret", "unknown option --requirepas"},
      {"requirepass: secret", "name = value"},
      {"requirepass my secret", "quote a value"},
      {"requirepass secret # note", "cannot end in a comment"},
      {"requirepass \"\"", "the value is empty"},
      {"requirepass =secret", "would begin with ="},
      {"requirepass = secret#note", "# in an unquoted value"},
      {"dir = /var/lib/holdfast#note", "# in an unquoted value"},
      {"requirepass = [secret]", "quote a value"},
      {"requirepass = secret,", "quote a value"},
      {R"(requirepass = "my\secret")", "invalid escape sequence"},
      {"max-clients = 010", "leading zero"},
      {"http-port 0", "ambiguous"},
      {"allow-no-password = 1no", "not a boolean"},
      {"tls-auth-clients optional", "not a boolean"},
      {"requirepass = my secret", "quote a value"},
      {"requirepass = \"secret", "unterminated quoted string"},
      {"requirepass = \"\"", "the value is empty"},
      {"requirepass =", "no value"},
      {"[server]", "name = value"},
      {"bind = [", "must end with ]"},
      {"max-ttl = 30", "with a unit"},
      {"recover = perhaps", "--recover"},
      {"config = other.conf", "cannot include another"},
      {"version = true", "only on the command line"},
      {"option-reference = true", "only on the command line"},
      {"port = 1", "is already set"}};
  for (const auto& [line, expected_fragment] : cases) {
    EXPECT_THAT(get_startup_error(write_config_file("port = 0\n\n" + line)),
                testing::AllOf(testing::HasSubstr(config_path + ": line 3: "),
                               testing::HasSubstr(expected_fragment)));
  }
  EXPECT_THAT(get_startup_error({"--config", config_path + ".none"}),
              testing::HasSubstr("No such file"));
  EXPECT_THAT(get_startup_error({"--config", directory.path()}),
              testing::HasSubstr("Is a directory"));
}

TEST_F(OptionSources, ErrorIdentifiesInvalidVariableOrArgument) {
  for (const std::string variable : {"HOLDFAST_REQUIREPAS=secret", "HOLDFAST_REQUIREPASS=",
                                     "HOLDFAST_PORT=http", "HOLDFAST_OPTION_REFERENCE=true"}) {
    EXPECT_THAT(get_startup_error({}, {variable}),
                testing::HasSubstr(variable.substr(0, variable.find('=')) + ": "));
  }
  EXPECT_THAT(get_startup_error({"--requirepas", "secret"}), testing::HasSubstr("'--requirepas'"));
  EXPECT_THAT(get_startup_error({"--requirepas=secret"}), testing::HasSubstr("'--requirepas'"));
  EXPECT_THAT(get_startup_error({"--requirepass", "my", "secret"}),
              testing::HasSubstr("positional argument"));
  EXPECT_THAT(get_startup_error({"--port", "off"}),
              testing::HasSubstr("requires --tls-port or --unixsocket"));
}

TEST_F(OptionSources, IgnoresKubernetesServiceVariables) {
  const ServerProcess server(
      write_config_file("max-ttl = 5m"),
      {"HOLDFAST_PORT=tcp://127.0.0.1:6479", "HOLDFAST_HTTP_PORT=tcp://127.0.0.1:6480",
       "HOLDFAST_SERVICE_HOST=127.0.0.1", "HOLDFAST_SERVICE_PORT=6479",
       "HOLDFAST_SERVICE_PORT_RESP=6479", "HOLDFAST_PORT_6479_TCP=tcp://127.0.0.1:6479",
       "HOLDFAST_PORT_6479_TCP_PORT=6479", "HOLDFAST_HTTP_PORT_6480_TCP_PROTO=tcp"});
  EXPECT_EQ(server.connect()("CONFIG GET max-ttl"), "[max-ttl, 5m]");
}

TEST_F(OptionSources, EveryOptionIsDocumented) {
  Process program({server_program, "--help"});
  ASSERT_EQ(program.wait(), 0);
  const std::string page = read_file(HOLDFAST_TESTS_DIR "/../docs/configuration.md");
  std::istringstream help(program.read_output());
  int option_count = 0;
  for (std::string line; std::getline(help, line);) {
    if (!line.starts_with("  --")) continue;
    ++option_count;
    const std::string name = split_arguments(line.substr(2)).at(0);
    EXPECT_NE(page.find("| `" + name), std::string::npos) << name;
  }
  EXPECT_GT(option_count, 30);
}

}  // namespace
}  // namespace holdfast::test
