// The server under limits on its address space, which a sanitizer's shadow memory would exceed.
#ifndef HOLDFAST_SANITIZED

#include <csignal>
#include <format>

#include <gmock/gmock.h>
#include <sys/resource.h>

#include "server/base/limits.hpp"
#include "tests/support/server_process.hpp"

namespace holdfast::test {
namespace {

struct ProcessMemoryLimit : testing::Test {
  StringList make_limited_command(std::string_view option, std::size_t limit_mib) const {
    StringList command = server.make_command();
    command.insert(command.begin(),
                   {"prlimit", std::format("{}={}", option, limit_mib * limits::mib)});
    return command;
  }
  // Lets the running server map only `byte_count` more bytes.
  void limit_address_space(std::size_t byte_count) {
    const pid_t pid = server.process().pid();
    const std::size_t mapped_bytes = std::stoul(read_file(std::format("/proc/{}/statm", pid))) *
                                     static_cast<std::size_t>(::getpagesize());
    const rlimit limit{mapped_bytes + byte_count, RLIM_INFINITY};
    ASSERT_EQ(::prlimit(pid, RLIMIT_AS, &limit, nullptr), 0);
  }
  // Locks keys until that fails, and returns the first error.
  Reply fill_memory(RedisClient& client) {
    std::optional<Reply> error;
    for (int index = 0; !error && index < 100'000; index += 100) {
      std::string requests;
      for (int i = 0; i < 100; ++i) {
        requests +=
            encode_request({"LOCK", make_key(index + i), "owner", "LABEL", std::string(1000, 'l')});
      }
      client.send_bytes(requests);
      for (int i = 0; i < 100; ++i) {
        const Reply reply = client.receive();
        if (reply.is_integer()) ++lease_count;
        if (reply.is_error() && !error) error = reply;
      }
    }
    return error.value_or(Reply{});
  }
  static std::string make_key(int index) { return std::format("{:02000}", index); }

  ServerProcess server;
  int lease_count = 0;
};

TEST_F(ProcessMemoryLimit, DefaultsFitAndFullStoreRestarts) {
  for (const char* option : {"--as", "--data"}) {
    server.stop(SIGKILL);
    server.start_command(make_limited_command(option, 250));
    RedisClient client = server.connect();
    EXPECT_EQ(client("DBSIZE"), lease_count);
    lease_count = 0;
    EXPECT_TRUE(fill_memory(client).is_error_with("OOM", "has reached --max-memory"));
    EXPECT_GT(lease_count, 5000);
    const Reply info = client("INFO memory");
    EXPECT_THAT(info.get_info_field("memory_limit_source"), testing::StartsWith("RLIMIT_"));
    EXPECT_EQ(info.get_info_field("allocation_failures"), "0");
  }
  ASSERT_EQ(server.stop(SIGTERM), 0);

  Process too_small(make_limited_command("--as", 140));
  EXPECT_EQ(too_small.wait(), 1);
  EXPECT_THAT(too_small.read_output(), testing::HasSubstr("the store does not fit in memory"));
  server.start();
  EXPECT_EQ(server.connect()("DBSIZE"), lease_count);
}

TEST_F(ProcessMemoryLimit, FailedAllocationGivesOomUntilLeasesAreReleased) {
  RedisClient client = server.connect();
  ASSERT_TRUE(client("LOCK first owner").is_integer());
  limit_address_space(24 * limits::mib);
  EXPECT_TRUE(fill_memory(client).is_error_with("OOM", "the system has refused memory"));
  EXPECT_EQ(client("DBSIZE"), lease_count + 1);
  EXPECT_EQ(server.connect()("TOUCH first owner"), 1);
  for (int i = 0; i < 100; ++i) ASSERT_EQ(client("UNLOCK {} owner", make_key(i)), 1);
  EXPECT_TRUE(client("LOCK {} owner", make_key(0)).is_integer());
}

TEST_F(ProcessMemoryLimit, ReplyThatCannotBeAllocatedAffectsOnlyItsRequestOrConnection) {
  RedisClient holder = server.connect();
  RedisClient client = server.connect();
  StringList push{"RPUSH", "list"};
  push.resize(3500, std::string(1000, 'e'));
  for (int i = 0; i < 2; ++i) ASSERT_TRUE(holder.call(push).is_integer());
  ASSERT_TRUE(client("LOCK key owner").is_integer());
  limit_address_space(4 * limits::mib);

  for (const char* request : {"MULTI", "UNLOCK key owner"}) client("{}", request);
  for (int i = 0; i < 8; ++i) client("LRANGE list 0 -1");
  EXPECT_TRUE(client("EXEC").is_error_with("EXECABORT", "refused memory"));
  EXPECT_EQ(holder("TOUCH key owner"), 1);

  std::string requests;
  for (int i = 0; i < 8; ++i) requests += "LRANGE list 0 -1\n";
  client.send_bytes(requests);
  EXPECT_TRUE(wait_for_info_field(holder, "connected_clients", 1));
  EXPECT_EQ(holder("TOUCH key owner"), 1);
}

}  // namespace
}  // namespace holdfast::test

#endif
