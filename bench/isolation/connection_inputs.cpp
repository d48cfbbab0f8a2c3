// Many connections that wait, handshake or log in at once.
#include "bench/isolation/datasets.hpp"

namespace holdfast::bench::isolation {
namespace {

// Measures the time from `wake_requests` until every waiter has its reply. A waiter that is
// disconnected instead would hold a lease or an element without knowing it.
void measure_wakeup(InputRun& run, Requests wait_requests,
                    const std::function<Requests(size_t waiter_count)>& make_wake_requests) {
  ClientGroup& waker = run.open_clients(1);
  ClientGroup& waiters = run.open_clients(run.get_connection_count());
  const GroupStatistics& statistics = waiters.statistics();
  waiters.submit(std::move(wait_requests));
  run.wait_until("the clients to block", [&] {
    run.wait_for(10ms);
    return run.get_statistic("blocked_clients") == statistics.get_pending_count();
  });
  const size_t waiter_count = statistics.get_pending_count();
  if (waiter_count == 0) throw_error("no client blocked: {}", statistics.first_error);

  run.start_timer();
  waker.submit(make_wake_requests(waiter_count));
  run.wait_until("the waiters' replies", [&] { return statistics.get_pending_count() == 0; });
  run.stop_timer();
  run.add_note(std::format("{} of {} clients waited", waiter_count, run.get_connection_count()));
  if (statistics.success_count != waiter_count) {
    throw_error("{} of {} waiters were disconnected or refused after the wakeup: {}",
                waiter_count - statistics.success_count, waiter_count, statistics.first_error);
  }
}

void run_shared_waiters(InputRun& run) {
  run.control().call_and_expect({"LOCK", "shared", "writer", "PX", dataset_ttl_ms}, reply_token);
  const auto make_wait = [](size_t index) {
    StringList command = make_shared_lock("shared", index);
    command.append_range(StringList{"BLOCK", "0", "WITHINFO"});
    return command;
  };
  measure_wakeup(run, {1, make_wait, "*2\r\n"}, [](size_t) {
    return repeat_command(1, {"UNLOCK", "shared", "writer"}, ":1\r\n");
  });
}

void run_list_waiters(InputRun& run) {
  measure_wakeup(run, repeat_command(1, {"BLPOP", "list", "0"}, "*2\r\n"), [](size_t waiter_count) {
    StringList command = {"RPUSH", "list"};
    command.resize(2 + waiter_count, "element");
    return repeat_command(1, command, ":");
  });
}

// One core cannot start thousands of handshakes at once, so every connection sends the same
// ClientHello and nothing more. It offers only P-384, which is expensive and leaves the server no
// choice, so the server does the key exchange and the signature before it answers.
void run_tls_connections(InputRun& run) {
  const Endpoint tls_endpoint = run.fixture().get_tls_endpoint();
  Connection(tls_endpoint).call_and_expect({"PING"}, "+PONG\r\n");
  ClientGroup& clients = run.open_clients(run.get_connection_count(), Endpoint{tls_endpoint.port});
  const GroupStatistics& statistics = clients.statistics();
  run.start_timer();
  clients.send_client_hello(make_client_hello("P-384"));
  run.measure_until_done([&] { return clients.get_progress(); });
  run.report_refusals(statistics);
  run.add_note(std::format("{} of {} connections received a ServerHello", statistics.success_count,
                           run.get_connection_count()));
  if (statistics.success_count == 0) throw_error("no connection received a ServerHello");
}

constexpr size_t tenant_client_quota = 20;

// The tenant opens at least --max-clients connections, and closes none itself.
void run_client_quota(InputRun& run) {
  const Endpoint tenant = run.fixture().get_tenant_endpoint();
  ClientGroup& clients =
      run.open_clients(std::max(run.get_connection_count(), run.get_statistic("maxclients")));
  run.measure_requests(clients, repeat_command(1, tenant.handshake_command, "+OK\r\n"));
  if (clients.statistics().success_count != tenant_client_quota) {
    throw_error("the tenant logged in on {} connections with a quota of {}",
                clients.statistics().success_count, tenant_client_quota);
  }
  const auto is_other_user_served = [&] {
    ClientGroup& other = run.open_clients(1);
    run.send_and_wait(other, repeat_command(1, {"LOCK", "other", "owner"}, ":"));
    if (other.statistics().success_count == 0) run.wait_for(100ms);
    return other.statistics().success_count == 1;
  };
  run.wait_until("a grant to another user on a new connection", is_other_user_served, 3s);
}

}  // namespace

Inputs make_connection_inputs() {
  return {
      {"shared-waiters", run_shared_waiters, buffer_pool_bytes, 5000},
      {"list-waiters", run_list_waiters, 0, 500},
      {.name = "tls-connections",
       .run = run_tls_connections,
       .connection_count = 2000,
       .fixture = Fixture::tls},
      {.name = "client-quota",
       .run = run_client_quota,
       .connection_count = 1000,
       .fixture = Fixture::tenant,
       .options = {"--max-clients", "1000", "--user-quota",
                   std::format("tenant:clients={}", tenant_client_quota)}},
  };
}

}  // namespace holdfast::bench::isolation
