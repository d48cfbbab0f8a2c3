// Messages with many or large recipients, and subscriptions that match nothing.
#include "bench/isolation/datasets.hpp"

namespace holdfast::bench::isolation {
namespace {

constexpr const char* keyspace_channel_prefix = "__keyspace@0__:";

using PatternFunction = std::string (*)(size_t index);

// The server may refuse subscriptions, which is then reported as the outcome.
ClientGroup& subscribe(InputRun& run, size_t pattern_count, PatternFunction make_pattern,
                       bool is_tenant = false) {
  ClientGroup& subscribers =
      run.open_clients(run.get_connection_count(), is_tenant ? run.fixture().get_tenant_endpoint()
                                                             : run.fixture().server().endpoint());
  run.send_and_wait(
      subscribers,
      {pattern_count, [=](size_t index) { return StringList{"PSUBSCRIBE", make_pattern(index)}; },
       "*3\r\n"});
  run.report_refusals(subscribers.statistics());
  return subscribers;
}

// Measures `requests`, which send `message_count` messages to each subscription, until every
// subscriber has received them or has been disconnected. `probe` sends one message beforehand, to
// check that the subscriptions match.
void measure_delivery(InputRun& run, ClientGroup& publisher, ClientGroup& subscribers,
                      const StringList& probe, Requests requests, size_t message_count) {
  run.control().call_and_expect(probe, reply_token);
  run.wait_until(
      "the first message", [&] { return subscribers.get_delivery_progress(1) >= 1; }, 20s);
  const GroupStatistics& delivery = subscribers.statistics();
  if (delivery.message_count == 0) throw_error("no subscriber received the first message");

  subscribers.reset_message_counts();
  const size_t request_count = requests.count;
  run.start_timer();
  publisher.submit(std::move(requests));
  run.measure_until_done([&] {
    const GroupStatistics& statistics = publisher.statistics();
    const size_t accepted_count =
        request_count - statistics.refusal_count - statistics.unanswered_count;
    const size_t expected_count = message_count * accepted_count / request_count;

    return std::min(publisher.get_progress(), subscribers.get_delivery_progress(expected_count));
  });
  run.report_refusals(publisher.statistics());
  run.add_note(std::format("{} messages received, {} subscribers disconnected",
                           delivery.message_count, delivery.closed_count));
}

void measure_key_events(InputRun& run, size_t pattern_count, PatternFunction make_pattern) {
  ClientGroup& publisher = run.open_clients(1);
  ClientGroup& subscribers = subscribe(run, pattern_count, make_pattern);
  const size_t key_count = run.scale_down(5000);
  measure_delivery(run, publisher, subscribers, {"LOCK", "probe", "owner"},
                   repeat_command(1, make_mlock({0, key_count}), std::format("*{}\r\n", key_count)),
                   key_count);
}

void run_event_fanout(InputRun& run) {
  measure_key_events(run, 1, [](size_t) { return std::string(keyspace_channel_prefix) + '*'; });
}

// The patterns differ in their number of asterisks, and each matches every key.
void run_long_patterns(InputRun& run) {
  measure_key_events(run, 100, [](size_t index) {
    std::string pattern = keyspace_channel_prefix;
    pattern.resize(4 * limits::kib - index % 100, '*');
    return pattern;
  });
}

Requests make_publications(size_t count) {
  return repeat_command(count, {"PUBLISH", "news", std::string(limits::max_message_bytes, 'm')},
                        ":");
}

void run_publish_fanout(InputRun& run) {
  ClientGroup& publisher = run.open_clients(1);
  ClientGroup& subscribers = subscribe(run, 1, [](size_t) { return std::string("news"); });
  const size_t count = run.scale_down(20);
  measure_delivery(run, publisher, subscribers, {"PUBLISH", "news", "probe"},
                   make_publications(count), count);
}

// Each subscriber is sent more than its limit on unsent replies, and reads none of it.
void run_slow_subscribers(InputRun& run) {
  ClientGroup& subscribers = subscribe(run, 1, [](size_t) { return std::string("news"); });
  subscribers.set_reading(false);
  run.control().call_and_expect({"PUBLISH", "news", "probe"}, reply_token);
  run.measure_requests(run.open_clients(1), make_publications(run.scale_down(1000)));
  run.add_note(std::format("{} subscriptions remain", run.get_statistic("subscriptions")));
}

void measure_unmatched_locks(InputRun& run, const ClientGroup& subscribers, size_t lock_count) {
  // A subscriber that exhausts the buffer pool is closed, which ends its confirmed subscriptions.
  const size_t subscription_count = run.get_statistic("subscriptions");
  const size_t confirmed_count = subscribers.statistics().success_count;
  run.add_note(std::format("{} subscriptions", subscription_count));
  if (subscription_count > confirmed_count || subscription_count < confirmed_count / 2) {
    throw_error("the server does not have the subscriptions that it confirmed");
  }
  const auto make_lock = [](size_t index) {
    return StringList{"LOCK", "lock:document:" + std::to_string(index), "owner"};
  };
  run.measure_requests(run.open_clients(1), {run.scale_down(lock_count), make_lock, ":"});
  if (subscribers.statistics().message_count != 0) {
    throw_error("a subscriber received a message that matches none of its patterns");
  }
}

std::string make_character_set_pattern(size_t index) {
  return std::format("*[{}]{}", std::string(4000, 'Z'), index);
}

void run_foreign_patterns(InputRun& run) {
  measure_unmatched_locks(run, subscribe(run, 100, make_character_set_pattern, true), 10);
}

void run_visible_patterns(InputRun& run) {
  measure_unmatched_locks(run, subscribe(run, 100, make_character_set_pattern), 10);
}

void run_prefix_patterns(InputRun& run) {
  ClientGroup& subscribers = subscribe(run, 100, [](size_t index) {
    return std::format("{}lock:document:{}:*", keyspace_channel_prefix, index);
  });
  measure_unmatched_locks(run, subscribers, 1000);
  run.control().call_and_expect({"LOCK", "lock:document:0:probe", "owner"}, reply_token);
  run.wait_until(
      "the event of a matching key", [&] { return subscribers.statistics().message_count > 0; },
      20s);
}

}  // namespace

Inputs make_pubsub_inputs() {
  return {
      {"event-fanout", run_event_fanout, pubsub_pool_bytes, 1000},
      {"long-patterns", run_long_patterns, pubsub_pool_bytes, 1, 16 * limits::mib},
      {.name = "foreign-patterns",
       .run = run_foreign_patterns,
       .pool_bytes = buffer_pool_bytes,
       .connection_count = 10,
       .fixture = Fixture::tenant},
      {"visible-patterns", run_visible_patterns, buffer_pool_bytes, 10},
      {"prefix-patterns", run_prefix_patterns, 0, 100},
      {"publish-fanout", run_publish_fanout, pubsub_pool_bytes, 100},
      {"slow-subscribers", run_slow_subscribers, pubsub_pool_bytes, 20},
  };
}

}  // namespace holdfast::bench::isolation
