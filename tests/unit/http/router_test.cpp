#include "server/http/router.hpp"

#include <format>

#include <gmock/gmock.h>

#include "server/base/escape.hpp"
#include "server/base/limits.hpp"
#include "tests/unit/persistence/simulated_host.hpp"

namespace holdfast::test {
namespace {

using testing::HasSubstr;
using testing::Not;

struct HttpRouterTest : DurabilityTest {
  HttpRouter::Response route_request(std::string_view target, std::string_view authorization = {}) {
    return HttpRouter(server->state, {})
        .handle_request({"GET", target, "localhost", authorization});
  }
  std::unique_ptr<LeaseSearch> start_search() { return std::get<1>(route_request("/api/leases")); }
  // Returns nullopt if `search` is unfinished after 100 steps, which exceeds what any test needs.
  static std::optional<WebResponse> finish_search(LeaseSearch& search) {
    std::optional<WebResponse> response;
    for (int i = 0; i < 100 && !response; ++i) response = search.step();
    return response;
  }
  WebResponse send_get(std::string_view target, std::string_view authorization = {}) {
    HttpRouter::Response result = route_request(target, authorization);
    if (const auto* attempt = std::get_if<LoginAttempt>(&result)) {
      result = HttpRouter(server->state, {})
                   .finish_login({"GET", target, "localhost", authorization}, *attempt);
    }
    return result.index() == 0 ? std::get<0>(result) : finish_search(*std::get<1>(result)).value();
  }
  std::string get_metrics() { return send_get("/metrics").body; }

  static User make_user(const std::string& name, const std::string& password,
                        std::string_view command) {
    User user{.name = name, .enabled = true, .passwords = {hash_password(password)}};
    user.commands.add(get_command_registry().find_by_name(command)->index);
    user.key_patterns = {Glob(name + ":*")};
    return user;
  }
};

TEST_F(HttpRouterTest, MetricsReportQuotasWithEscapedUserNames) {
  EXPECT_THAT(get_metrics(), Not(HasSubstr("holdfast_user_")));
  user_quotas = {{"default", {.memory_bytes = limits::mib}}, {R"(a"b\)", {.client_count = 3}}};
  restart_cleanly();
  call("LOCK key owner");
  EXPECT_THAT(get_metrics(), HasSubstr("holdfast_user_memory_bytes{user=\"default\"} 40\n"));
  EXPECT_THAT(get_metrics(), HasSubstr(R"(holdfast_user_max_clients{user="a\"b\\"} 3)"));
}

TEST_F(HttpRouterTest, HidesLockOwnersFromListAndSearchWithoutForcePermission) {
  call("LOCK wiki:home Secret-1");
  call("SET wiki:job public-1");
  User forcing_user = make_user("wiki", "a:b", "LOCKS");
  forcing_user.can_force = true;
  server->state.users.replace({forcing_user});
  const auto search = [&](const std::string& query) {
    return send_get("/api/leases?q=" + query, "Basic d2lraTphOmI=").body;
  };
  EXPECT_THAT(search("secret"), HasSubstr(R"("owner":"Secret-1")"));

  server->state.users.replace({make_user("wiki", "a:b", "LOCKS")});
  const std::string digest = server->state.owner_hasher.compute_digest("Secret-1");
  for (const std::string& query : StringList{"", "home", digest, digest.substr(0, 12)}) {
    EXPECT_THAT(search(query), HasSubstr(digest)) << query;
    EXPECT_THAT(search(query), Not(HasSubstr("Secret"))) << query;
  }
  for (const char* query : {"S", "Secret-", "secret-1", "ecret-1"}) {
    EXPECT_THAT(search(query), HasSubstr(R"("matches":0,)")) << query;
  }
  EXPECT_THAT(search("Secret-1"), HasSubstr(R"("owner":"Secret-1")"));
  EXPECT_THAT(search("PUBLIC"), HasSubstr(R"("owner":"public-1")"));
}

TEST_F(HttpRouterTest, ListsAnObjectWithItsTypeAndNoOwner) {
  call("HSET wiki:hash field value");
  call("LOCK wiki:lease a");
  server->state.users.replace({make_user("wiki", "a:b", "LOCKS")});
  const auto search = [&](const std::string& query) {
    return send_get("/api/leases?q=" + query, "Basic d2lraTphOmI=").body;
  };
  EXPECT_THAT(search("hash"), HasSubstr(R"("owner":"",)"));
  EXPECT_THAT(search("hash"), HasSubstr(R"("type":"hash"})"));
  EXPECT_THAT(search("lease"), Not(HasSubstr("type")));
}

TEST_F(HttpRouterTest, EnforcesCommandAndKeyPermissions) {
  call("LOCK wiki:home a LABEL Alice");
  call("LOCK payroll:june b LABEL Alice");
  server->state.users.replace(
      {make_user("wiki", "a:b", "LOCKS"), make_user("default", "pw", "INFO")});
  const char* wiki_credentials = "Basic d2lraTphOmI=";
  const char* default_credentials = "basic ZGVmYXVsdDpwdw==";

  for (const char* target : {"/api/leases", "/api/leases?q=alice"}) {
    EXPECT_THAT(send_get(target, wiki_credentials).body, HasSubstr(R"("matches":1,)"));
    EXPECT_THAT(send_get(target, wiki_credentials).body, Not(HasSubstr("payroll")));
  }
  EXPECT_EQ(send_get("/api/leases", default_credentials).status, 403);
  for (const char* target : {"/metrics", "/api/state"}) {
    EXPECT_EQ(send_get(target, wiki_credentials).status, 403);
    EXPECT_EQ(send_get(target, default_credentials).status, 200);
  }
  // No header, a wrong password (wiki:a), "wiki" with no colon, and three malformed headers.
  for (const char* invalid_credentials :
       {"", "Basic d2lraTph", "Basic d2lraQ==", "Basic ====", "Basic ", "x"}) {
    for (const char* target : {"/", "/metrics", "/api/state", "/api/leases"}) {
      EXPECT_EQ(send_get(target, invalid_credentials).status, 401) << target << invalid_credentials;
    }
    EXPECT_EQ(send_get("/healthz", invalid_credentials).status, 200);
    EXPECT_EQ(send_get("/readyz", invalid_credentials).status, 200);
  }
}

TEST_F(HttpRouterTest, WrongPasswordsAreDelayedAndCountedAndThrottleThePeer) {
  server->state.users.replace({make_user("default", "pw", "INFO")});
  const char* correct_credentials = "Basic ZGVmYXVsdDpwdw==";
  const char* wrong_credentials = "Basic ZGVmYXVsdDpubw==";
  const auto is_delayed = [&](std::string_view authorization) {
    return std::holds_alternative<LoginAttempt>(route_request("/", authorization));
  };
  EXPECT_TRUE(is_delayed(wrong_credentials));
  EXPECT_FALSE(is_delayed(correct_credentials));
  EXPECT_FALSE(send_get("/").closes_connection);
  for (int count = 1; count < 12; ++count) {
    EXPECT_TRUE(send_get("/", wrong_credentials).closes_connection);
  }
  EXPECT_TRUE(is_delayed(correct_credentials));
  EXPECT_THAT(send_get("/metrics", correct_credentials).body,
              HasSubstr("holdfast_authentication_failures_total 12\n"));
}

TEST_F(HttpRouterTest, OnlyActiveNodeIsReadyAndReportsLeases) {
  call("LOCK k a");
  for (const auto& [role, name] :
       {std::pair(Role::standby, "standby"), std::pair(Role::unavailable, "unavailable")}) {
    server->state.node.role = Role::active;
    const auto search = start_search();
    ASSERT_FALSE(search->step());
    server->state.node.role = role;
    EXPECT_EQ(finish_search(*search)->status, 503);
    EXPECT_EQ(send_get("/readyz").status, 503);
    EXPECT_EQ(send_get("/healthz").status, 200);
    EXPECT_THAT(get_metrics(), HasSubstr(std::format("holdfast_role{{role=\"{}\"}} 1\n", name)));
    EXPECT_THAT(get_metrics(), Not(HasSubstr("holdfast_leases")));
  }
}

TEST_F(HttpRouterTest, SearchWaitsUntilLongLeaseReleaseIsSynced) {
  call("LOCK k a EX 600");
  send("UNLOCK k a");
  const auto timed_out_search = start_search();
  EXPECT_FALSE(finish_search(*timed_out_search));
  server->clock.advance(limits::search_timeout);
  EXPECT_EQ(finish_search(*timed_out_search)->status, 503);

  const auto search = start_search();
  EXPECT_FALSE(finish_search(*search));
  run_pending_syncs();
  EXPECT_THAT(finish_search(*search)->body, HasSubstr(R"("matches":0,)"));
}

TEST_F(HttpRouterTest, ListsTheOldestLeasesInOrder) {
  for (std::size_t i = 0; i < 3 * limits::max_listed_leases; ++i) {
    call("LOCK k{} a", i);
    server->clock.advance(1ms);
  }
  const std::string body = send_get("/api/leases").body;
  std::size_t offset = 0;
  for (std::size_t i = 0; i < limits::max_listed_leases; ++i) {
    offset = body.find(std::format("\"k{}\"", i), offset);
    ASSERT_NE(offset, std::string::npos) << i;
  }
  EXPECT_EQ(body.find("\"key\"", offset), std::string::npos);
}

TEST_F(HttpRouterTest, TimedOutSearchIsMarkedIncomplete) {
  const auto search = start_search();
  ASSERT_FALSE(search->step());
  server->clock.advance(limits::search_timeout);
  EXPECT_THAT(finish_search(*search)->body, HasSubstr(R"("complete":false)"));
}

TEST_F(HttpRouterTest, HoldTimeEndsAtDeadlineAndExcessCountsAsTimerLag) {
  call("LOCK k a PX 99");
  TestClient& waiter = send("LOCK k b BLOCK 0");
  advance_time(140ms);
  ASSERT_TRUE(waiter.receive().is_integer());
  for (const char* line :
       {"hold_seconds_sum 0.1\n", "timer_lag_seconds_sum 0.04\n", "wait_seconds_sum 0.14\n",
        "hold_seconds_bucket{le=\"0.064\"} 0\n", "hold_seconds_bucket{le=\"0.128\"} 1\n"}) {
    EXPECT_THAT(get_metrics(), HasSubstr(line));
  }
}

TEST(DisplayEscape, PreservesValidUtf8AndEscapesOtherBytes) {
  EXPECT_EQ(escape_for_display("App\\Jobs Zoë 日本 🔒"), "App\\Jobs Zoë 日本 🔒");
  // A newline, an overlong form, a surrogate, and a truncated character.
  EXPECT_EQ(escape_for_display("\n\xc0\xaf\xed\xa0\x80\xe2\x82"),
            R"(\x0a\xc0\xaf\xed\xa0\x80\xe2\x82)");
  EXPECT_EQ(escape_for_display("\\x0a"), R"(\x5cx0a)");
  const std::string max_size_text(limits::max_listed_text_bytes, 'k');
  EXPECT_EQ(escape_for_display(max_size_text), max_size_text);
  EXPECT_EQ(escape_for_display(max_size_text + "k"), max_size_text + "…");
}

}  // namespace
}  // namespace holdfast::test
