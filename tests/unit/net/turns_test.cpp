// The order in which a worker serves slow and fast requests. The clock advances at each reading,
// and a script reads it once for each HLEN, which sets the script's cost.
#include <gtest/gtest.h>

#include "tests/support/test_server.hpp"

namespace holdfast::test {
namespace {

using namespace std::chrono_literals;

struct TurnsTest : testing::Test {
  static constexpr std::chrono::microseconds step = 10us;

  TurnsTest() {
    holder("LOCK held alice EX 600");
    server.clock.step_per_reading = step;
  }

  static std::string make_script(std::chrono::microseconds cost, std::size_t variant = 0) {
    return std::format(R"(EVAL "for i=1,{} do redis.call('HLEN','h') end return {}" 1 h)",
                       cost / step, variant);
  }
  Reply call_inline(const std::string& line) {
    holder.send_bytes(line + "\n");
    return holder.receive();
  }
  // Makes the requests arrive together.
  void send_on_new_connections(const StringList& inputs) {
    const std::size_t first_index = clients.size();
    for (std::size_t i = 0; i < inputs.size(); ++i) clients.push_back(&server.connect());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      clients[first_index + i]->transport->input += inputs[i] + "\n";
      clients[first_index + i]->transport->poll();
    }
    server.loop.run_posted_tasks();
  }
  std::size_t count_replies() {
    for (TestClient* client : clients) {
      while (client->try_receive()) ++reply_count;
    }
    return reply_count;
  }
  // Fires at most one timer, so that at most one pause ends.
  void run_next_timer() {
    server.clock.advance(2ms);
    server.loop.run_expired_timer();
    server.loop.run_posted_tasks();
  }
  void expect_replies_in_order_of_turns(std::size_t expected_count) {
    for (int timer_count = 0; timer_count < 1000 && count_replies() < expected_count;
         ++timer_count) {
      const std::size_t previous_count = reply_count;
      EXPECT_EQ(holder("TOUCH held alice"), 1);
      EXPECT_EQ(count_replies(), previous_count) << "the renewal waited for a slow request";
      run_next_timer();
      EXPECT_LE(count_replies(), previous_count + 1);
    }
    EXPECT_EQ(reply_count, expected_count);
  }

  TestServer server;
  TestClient& holder = server.connect();
  std::vector<TestClient*> clients;
  std::size_t reply_count = 0;
};

TEST_F(TurnsTest, PipelineOfSlowScriptsRunsOneAtATime) {
  std::string pipeline;
  for (int i = 0; i < 4; ++i) pipeline += make_script(17ms) + "\n";
  send_on_new_connections({pipeline});
  EXPECT_EQ(count_replies(), 1U);
  expect_replies_in_order_of_turns(4);
}

TEST_F(TurnsTest, SlowScriptsOfManyConnectionsRunOneAtATimeEvenIfAllDiffer) {
  StringList inputs;
  for (std::size_t i = 0; i < 4; ++i) inputs.push_back(make_script(17ms, i));
  send_on_new_connections(inputs);
  EXPECT_EQ(count_replies(), 1U);
  expect_replies_in_order_of_turns(4);
}

TEST_F(TurnsTest, FasterScriptsOvertakeQueuedSlowOnes) {
  const std::string renewal = R"lua(EVAL "return redis.call('TOUCH','held','alice')" 1 held)lua";
  const std::string slower_script = make_script(2ms);
  call_inline(renewal);
  call_inline(slower_script);
  send_on_new_connections(StringList(4, make_script(17ms)));
  holder.send_bytes(renewal + "\n" + slower_script + "\n");
  run_next_timer();
  EXPECT_EQ(holder.receive(), 1);
  EXPECT_EQ(holder.receive(), 0);
  EXPECT_LE(count_replies(), 2U);
}

// The cost of this script depends on its argument, so its signature predicts nothing.
const std::string variable_script =
    R"lua(EVAL "for i=1,ARGV[1] do redis.call('HLEN','h') end return 1" 1 h )lua";

TEST_F(TurnsTest, CheapCallsDoNotLetSlowCallsOfSameScriptRunTogether) {
  send_on_new_connections(StringList(4, variable_script + "1\n" + variable_script + "1700"));
  EXPECT_EQ(count_replies(), 2U);
  for (int timer_count = 0; timer_count < 1000 && count_replies() < 8; ++timer_count) {
    const std::chrono::nanoseconds start_time = server.clock.elapsed();
    run_next_timer();
    EXPECT_LT(server.clock.elapsed() - start_time, 2 * 17ms);
  }
  EXPECT_EQ(reply_count, 8U);
}

TEST_F(TurnsTest, ConnectionThatRanScriptCheaplyOvertakesSlowCallsOfIt) {
  call_inline(variable_script + "1");
  send_on_new_connections(StringList(8, variable_script + "1700"));
  holder.send_bytes(variable_script + "1\n");
  for (int timer_count = 0; timer_count < 1000 && !holder.try_receive(); ++timer_count) {
    run_next_timer();
  }
  EXPECT_LE(count_replies(), 3U);
}

TEST_F(TurnsTest, LongRequestWaitsForThatOfAnotherWorker) {
  SharedTurnState& shared = server.queues.turn_state();
  ++shared.next_ticket;
  send_on_new_connections({"MULTI\nKEYS *\nEXEC"});
  run_next_timer();
  EXPECT_EQ(count_replies(), 2U);
  EXPECT_EQ(holder("TOUCH held alice"), 1);

  ++shared.served_ticket;
  run_next_timer();
  EXPECT_EQ(count_replies(), 3U);
  EXPECT_EQ(shared.served_ticket, shared.next_ticket);
}

TEST_F(TurnsTest, ClosedConnectionPassesOnItsLongTurn) {
  SharedTurnState& shared = server.queues.turn_state();
  ++shared.next_ticket;
  send_on_new_connections({"MULTI\nHSET k f v\nEXEC"});
  clients[0]->disconnect();
  ++shared.served_ticket;
  run_next_timer();
  EXPECT_EQ(shared.served_ticket, shared.next_ticket);
  EXPECT_EQ(holder("EXISTS k"), 0);
}

}  // namespace
}  // namespace holdfast::test
