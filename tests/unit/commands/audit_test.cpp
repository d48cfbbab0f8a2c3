// No forced release happens without its audit line, and no audit line without its release.
#include <sstream>

#include <gmock/gmock.h>

#include "server/base/logging.hpp"
#include "server/dispatch/call.hpp"
#include "tests/unit/commands/fixture.hpp"

namespace holdfast::test {
namespace {

// Leaves about `free_bytes` of the audit queue, as a stalled output would.
logging::AuditReservation fill_audit_queue(std::size_t free_bytes = 0) {
  return logging::AuditReservation::try_reserve(limits::max_audit_queue_bytes - free_bytes - 100)
      .value();
}

struct AuditTest : CommandTest {
  ~AuditTest() override { EXPECT_EQ(logging::get_output_statistics().audit_bytes, 0); }

  // The server throttles a client while the audit queue is more than half full.
  Reply run_throttled(const std::string& line) {
    client_a.send("{}", line);
    server.advance(1ms);
    return client_a.receive();
  }

  std::ostringstream log;
  logging::ScopedRedirect redirect{log};
};

TEST_F(AuditTest, FullQueueRefusesEveryForcedReleaseAndNothingElse) {
  const std::int64_t token = client_b("LOCK k owner").integer();
  {
    const auto reservation = fill_audit_queue();
    for (const std::string& line :
         StringList{"REVOKE k", "REVOKE k NOW", "DEL k", "SET k v", "MSET k v", "PEXPIRE k 1",
                    "PURGE MATCH * FORCE", std::format("LOCK k other TAKEOVER {}", token),
                    "EVAL redis.pcall('del','k') 0"}) {
      const Reply reply = client_a("{}", line);
      EXPECT_TRUE(reply.is_error_with("ERR", "audit lines is full (limit 4 MiB)")) << reply;
      EXPECT_EQ(client_b("TOUCH k owner"), 1) << line;
    }
    EXPECT_EQ(client_a("SET string v"), "OK");
    EXPECT_EQ(client_a("DEL string"), 1);
  }
  EXPECT_EQ(log.str(), "");
  EXPECT_EQ(client_a("DEL k"), 1);
  EXPECT_THAT(log.str(), testing::HasSubstr("DEL of key 'k', owner 'owner'"));
}

TEST_F(AuditTest, FullQueueRefusesToEndGracePeriod) {
  TestServer server_in_grace{{.grace = 10s}};
  TestClient& client = server_in_grace.connect();
  const auto reservation = fill_audit_queue();
  EXPECT_TRUE(client("GRACE END FORCE").is_error_with("ERR", "audit lines"));
  EXPECT_EQ(client("LOCK k owner"), "nil");
}

TEST_F(AuditTest, CommandWhoseLinesFitOnlyInPartReleasesNothing) {
  for (int index = 0; index < 20; ++index) {
    client_b("LOCK shared {} SHARED", index);
    client_b("LOCK k{} owner", index);
  }
  const auto reservation = fill_audit_queue(500);
  for (const char* line : {"REVOKE shared NOW", "DEL k0 k1 k2 k3 k4 k5 k6 k7"}) {
    EXPECT_TRUE(run_throttled(line).is_error_with("ERR", "audit lines")) << line;
  }
  for (int index = 0; index < 20; ++index) {
    EXPECT_EQ(client_b("TOUCH shared {}", index), 1);
    EXPECT_EQ(client_b("TOUCH k{} owner", index), 1);
  }
  EXPECT_EQ(log.str(), "");
  EXPECT_EQ(run_throttled("DEL k0"), 1);
}

TEST_F(AuditTest, RolledBackTransactionLogsNothing) {
  client_b("LOCK k owner");
  for (const char* line : {"MULTI", "PURGE MATCH * FORCE", "FLUSHALL"}) client_a("{}", line);
  EXPECT_TRUE(client_a("EXEC").is_error_with("EXECABORT"));
  EXPECT_EQ(client_b("TOUCH k owner"), 1);
  EXPECT_EQ(log.str(), "");
}

TEST_F(AuditTest, RevokeOfManyHoldersSummarizesThoseAboveLimit) {
  constexpr int holder_count = limits::max_audited_holders + 5;
  for (int index = 0; index < holder_count; ++index) client_b("LOCK k {} SHARED", index);
  EXPECT_EQ(client_a("REVOKE k NOW"), holder_count);
  EXPECT_EQ(std::ranges::count(log.str(), '\n'), limits::max_audited_holders + 1);
  EXPECT_THAT(log.str(), testing::HasSubstr("REVOKE NOW of key 'k', 5 more holders"));
}

TEST_F(AuditTest, PurgeThatIsInterruptedLogsWhatItEnded) {
  constexpr int lease_count = 3000;
  for (int index = 0; index < lease_count; ++index) client_b("LOCK {} owner", index);
  {
    ClientState client(99, "test:99", server.clock.now());
    client.set_user(server.state.users.get_anonymous_user());
    Buffer output;
    ReplyWriter reply(output, Protocol::resp2);
    const std::array<std::string_view, 4> arguments{"PURGE", "MATCH", "*", "FORCE"};
    Request request{.arguments = arguments};
    server.executor.prepare({&request, 1});
    std::ignore = server.executor.execute(request, {server.executor, client, reply});
    ASSERT_TRUE(client.continuation);
  }
  const std::int64_t purged_count = lease_count - client_a("DBSIZE").integer();
  EXPECT_THAT(log.str(), testing::HasSubstr(std::format("ended {} leases before it was interrupted",
                                                        purged_count)));
}

}  // namespace
}  // namespace holdfast::test
