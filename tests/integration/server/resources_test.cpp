#include <csignal>
#include <format>
#include <sstream>
#include <thread>

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "tests/support/server_process.hpp"

namespace holdfast::test {
namespace {

double get_server_cpu_seconds(RedisClient& client) {
  const Reply info = client("INFO");
  return std::stod(info.get_info_field("used_cpu_user")) +
         std::stod(info.get_info_field("used_cpu_sys"));
}

TEST(Resources, ConnectionAboveMaxClientsIsRejectedUntilAnotherCloses) {
  const ServerProcess server({"--max-clients", "2"});
  RedisClient open_client = server.connect();
  RedisClient closing_client = server.connect();
  EXPECT_EQ(server.connect().read_to_end(), "-ERR max number of clients reached\r\n");
  EXPECT_EQ(open_client("INFO").get_info_field("rejected_connections"), "1");
  ::shutdown(closing_client.descriptor(), SHUT_WR);
  EXPECT_EQ(closing_client.read_to_end(), "");
  EXPECT_EQ(server.connect()("PING"), "PONG");
}

TEST(Resources, UnauthenticatedConnectionsCannotKeepUsersOut) {
  const ServerProcess server({"--max-clients", "4", "--requirepass", "pw"});
  std::vector<RedisClient> idle_clients;
  while (idle_clients.size() < 4) {
    idle_clients.push_back(server.connect());
    ASSERT_TRUE(idle_clients.back()("PING").is_error_with("NOAUTH"));
  }
  EXPECT_EQ(server.connect()("AUTH pw"), "OK");
  EXPECT_EQ(idle_clients.front().read_to_end(), "");
}

TEST(Resources, LowOpenFileLimitReducesMaxClientsAndLogsWarning) {
  ServerProcess server;
  ASSERT_EQ(server.stop(SIGTERM), 0);
  StringList command = server.make_command({"--threads", "2"});
  command.insert(command.begin(), {"prlimit", "--nofile=48"});
  server.start_command(command);
  EXPECT_THAT(server.process().read_output(), testing::HasSubstr("ulimit -n"));

  std::vector<RedisClient> clients;
  clients.push_back(server.connect());
  const std::size_t max_clients = std::stoul(clients[0]("INFO").get_info_field("maxclients"));
  while (clients.size() < max_clients) clients.push_back(server.connect());
  EXPECT_THAT(server.connect().read_to_end(), testing::HasSubstr("max number of clients"));
  EXPECT_TRUE(clients.back()("LOCK page owner EX 1800").is_integer());
}

TEST(Resources, RecoversFromDescriptorExhaustionWithoutBusyLoop) {
  ServerProcess server;
  RedisClient existing_client = server.connect();
  const double cpu_before = get_server_cpu_seconds(existing_client);
  rlimit original_limit{};
  ASSERT_EQ(::prlimit(server.process().pid(), RLIMIT_NOFILE, nullptr, &original_limit), 0);
  const rlimit exhausted_limit{.rlim_cur = 3, .rlim_max = original_limit.rlim_max};
  ASSERT_EQ(::prlimit(server.process().pid(), RLIMIT_NOFILE, &exhausted_limit, nullptr), 0);

  RedisClient new_client = server.connect();
  new_client.send("PING");
  ASSERT_TRUE(wait_until([&] { return server.process().read_output().contains("cannot accept"); }));
  EXPECT_TRUE(existing_client("LOCK doc owner").is_integer());
  std::this_thread::sleep_for(std::chrono::milliseconds(500));

  ASSERT_EQ(::prlimit(server.process().pid(), RLIMIT_NOFILE, &original_limit, nullptr), 0);
  EXPECT_EQ(new_client.receive(), "PONG");
  EXPECT_LT(get_server_cpu_seconds(existing_client) - cpu_before, 0.15);
  const std::string log = server.process().read_output();
  EXPECT_EQ(log.find("cannot accept"), log.rfind("cannot accept"));
}

TEST(Resources, MemoryLimitRejectsGrantsAndEvictsNoLease) {
  const ServerProcess server({"--max-memory", "8mb"});
  RedisClient client = server.connect();
  const std::string padding(2000, 'k');
  int lease_count = 0;
  Reply reply;
  while ((reply = client("LOCK {}{} owner EX 60", lease_count, padding)).is_integer()) {
    ASSERT_LT(++lease_count, 5000);
  }
  EXPECT_TRUE(reply.is_error_with("OOM", "--max-memory")) << reply;
  ASSERT_GT(lease_count, 500);
  EXPECT_EQ(client("DBSIZE"), lease_count);
  for (int i = 0; i < lease_count; ++i) {
    ASSERT_EQ(client("TOUCH {}{} owner", i, padding), 1);
    ASSERT_EQ(client("UNLOCK {}{} owner", i, padding), 1);
  }
  EXPECT_TRUE(client("LOCK {}{} owner", lease_count, padding).is_integer());
}

// A sanitizer's overhead would count toward the resident set size.
#ifndef HOLDFAST_SANITIZED
TEST(Resources, TenThousandIdleConnectionsFitIn40Megabytes) {
  rlimit file_limit{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &file_limit), 0);
  file_limit.rlim_cur = file_limit.rlim_max;
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &file_limit), 0);

  const ServerProcess server({"--threads", "2", "--requirepass", "pw"});
  std::vector<RedisClient> clients;
  while (clients.size() < 10'000) {
    clients.push_back(server.connect());
    clients.back().send("AUTH pw");
  }
  for (RedisClient& client : clients) ASSERT_EQ(client.receive(), "OK");
  EXPECT_LT(std::stoul(clients[0]("INFO").get_info_field("used_memory_rss")), 40'000'000);
}
#endif

TEST(Resources, IdleConnectionHasKeepAliveTimerOfAtMostOneMinute) {
  const ServerProcess server;
  RedisClient client = server.connect();
  ASSERT_TRUE(wait_for_info_field(client, "connected_clients", 1));
  EXPECT_TRUE(wait_until([&] {
    std::istringstream table(read_file("/proc/net/tcp"));
    for (std::string line; std::getline(table, line);) {
      // Column 6 is the active timer's type (02 is keep-alive) and remaining time in centiseconds.
      const StringList row = split_arguments(line);
      if (row[1].ends_with(std::format(":{:04X}", server.port())) && row[5].starts_with("02:")) {
        return std::stoul(row[5].substr(3), nullptr, 16) <= 6000;
      }
    }
    return false;
  }));
}

}  // namespace
}  // namespace holdfast::test
