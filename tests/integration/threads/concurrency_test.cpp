// Workers on real threads that share one store. The leases guard non-atomic data, so
// ThreadSanitizer also reports any two holders without a happens-before relation.
#include <deque>
#include <thread>

#include <gtest/gtest.h>

#include "server/store/recovery.hpp"
#include "tests/support/server_core.hpp"
#include "tests/support/test_server.hpp"

namespace holdfast::test {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t thread_count = 4;
constexpr int round_count = 300;

template <typename Work>
void run_on_each_thread(Work work) {
  std::vector<std::jthread> threads;
  threads.reserve(thread_count);
  for (std::size_t index = 0; index < thread_count; ++index) threads.emplace_back(work, index);
}

std::deque<ManualEventLoop> make_loops(const Clock& clock) {
  std::deque<ManualEventLoop> loops;
  while (loops.size() < thread_count) loops.emplace_back(clock);
  return loops;
}

// One thread's advance of the shared clock must not count as the cost of another's request.
struct ClockWithoutCpuTime final : Clock {
  explicit ClockWithoutCpuTime(const Clock& source_clock) : source(source_clock) {}

  std::chrono::nanoseconds elapsed() const override { return source.elapsed(); }
  std::chrono::system_clock::time_point wall_time() const override { return source.wall_time(); }
  std::chrono::nanoseconds thread_cpu_time() const override { return {}; }

  const Clock& source;
};

struct ConcurrencyTest : testing::Test {
  // A connection to the worker at `index`. The calling thread runs that worker's event loop.
  class ThreadClient final : public ClientInterface {
   public:
    ThreadClient(ConcurrencyTest& test, std::size_t index)
        : worker_index(index),
          loop_(test.loops[index]),
          transport_(
              MemoryTransport::connect(test.workers[index], loop_, test.make_client_id(index))) {}

    void send_bytes(std::string_view bytes) override {
      transport_->input += bytes;
      transport_->poll();
    }
    Reply receive() override {
      for (;;) {
        do {
          loop_.run_posted_tasks();
        } while (loop_.run_expired_timer());
        if (std::optional<Reply> reply = transport_->take_reply()) return *std::move(reply);
        loop_.wait_for_task(1ms);
        // A worker polls for its long turn with a timer, which a stopped clock never fires.
        Connection& connection = transport_->connection();
        if (connection.client().awaited_turn()) connection.process_requests();
      }
    }

    const std::size_t worker_index;

   private:
    ManualEventLoop& loop_;
    std::shared_ptr<MemoryTransport> transport_;
  };

  ConcurrencyTest() {
    Recovery(store).start({});
    while (workers.size() < thread_count) workers.emplace_back(state, queues, workers.size());
  }

  // Returns an unused ID that `queues` routes to the worker at `index`.
  ClientId make_client_id(std::size_t index) {
    return thread_count * connection_count++ + index + 1;
  }

  template <typename Work>
  void run_concurrently(Work work) {
    run_on_each_thread([&](std::size_t index) {
      ThreadClient client(*this, index);
      for (int round = 0; round < round_count && !HasFailure(); ++round) work(client);
    });
  }
  // The critical section of an exclusive holder.
  void write_guarded_data(const Reply& token) {
    EXPECT_GT(token.integer(), latest_token);
    latest_token = token.integer();
    std::this_thread::yield();
    EXPECT_EQ(token, latest_token);
    ++write_count;
  }

  ManualClock clock;
  ClockWithoutCpuTime server_clock{clock};
  std::deque<ManualEventLoop> loops = make_loops(clock);
  WorkerQueues queues{loops};
  ServerCore core{server_clock,
                  queues,
                  queues,
                  {.max_memory = 64 * limits::mib, .threads = thread_count},
                  "entropy"};
  Store& store = core.store;
  ServerState& state = core.state;
  std::deque<Worker> workers;
  std::atomic<std::size_t> connection_count = 0;
  std::int64_t latest_token = 0;
  std::size_t write_count = 0;
};

TEST(Mutex, ProvidesMutualExclusionAndWakesBlockedThreads) {
  Mutex mutex;
  std::size_t count = 0;
  run_on_each_thread([&](std::size_t /*index*/) {
    for (int i = 0; i < 10'000; ++i) {
      const std::scoped_lock lock(mutex);
      const std::size_t observed = count;
      if (i % 500 == 0) std::this_thread::sleep_for(100us);  // longer than the other threads spin
      count = observed + 1;
    }
  });
  EXPECT_EQ(count, thread_count * 10'000);
  ASSERT_TRUE(mutex.try_lock());
  EXPECT_FALSE(mutex.try_lock());
}

TEST_F(ConcurrencyTest, KeyHasOneHolderAndIncreasingTokens) {
  run_concurrently([&](ThreadClient& client) {
    const Reply token = client("LOCK k {}", client.worker_index);
    if (token.is_nil()) return;
    write_guarded_data(token);
    EXPECT_EQ(client("UNLOCK k {}", client.worker_index), 1);
  });
  EXPECT_GT(write_count, 0U);
}

TEST_F(ConcurrencyTest, EveryWaiterIsGrantedAndReadersExcludeWriters) {
  run_concurrently([&](ThreadClient& client) {
    const bool is_reader = client.worker_index % 2 == 0;
    const Reply token =
        client("LOCK k {} BLOCK 0 {}", client.worker_index, is_reader ? "SHARED" : "");
    if (is_reader) {
      EXPECT_GT(token.integer(), latest_token);
    } else {
      write_guarded_data(token);
    }
    EXPECT_EQ(client("UNLOCK k {}", client.worker_index), 1);
  });
  EXPECT_EQ(write_count, thread_count / 2 * round_count);
}

TEST_F(ConcurrencyTest, WaiterHoldsKeyIfAndOnlyIfItReceivesToken) {
  std::atomic<int> timeout_count = 0;
  run_concurrently([&](ThreadClient& client) {
    const Reply token = client("LOCK k {} EX 3600 BLOCK 1", client.worker_index);
    if (token.is_nil()) {
      ++timeout_count;
    } else {
      write_guarded_data(token);
      clock.advance(2ms);
    }
    EXPECT_EQ(client("UNLOCK k {}", client.worker_index), token.is_nil() ? 0 : 1);
  });
  EXPECT_EQ(write_count + static_cast<std::size_t>(timeout_count), thread_count * round_count);
}

TEST_F(ConcurrencyTest, BatchesAndMultiInOppositeOrdersAreAtomicAndNeverDeadlock) {
  run_concurrently([&](ThreadClient& client) {
    const auto [first, second] =
        client.worker_index % 2 == 0 ? std::pair("x", "y") : std::pair("y", "x");
    const Reply observed = client("MISLOCKED {} {}", first, second);
    EXPECT_EQ(observed[0], observed[1]);
    const Reply tokens =
        client("MLOCK {} KEYS 3 {} {} {}", client.worker_index, first, second, first);
    if (tokens.is_nil()) return;
    write_guarded_data(tokens[client.worker_index % 2]);
    client("MULTI");
    for (const char* key : {first, second}) client("UNLOCK {} {}", key, client.worker_index);
    EXPECT_EQ(client("EXEC"), "[1, 1]");
  });
  EXPECT_GT(write_count, 0U);
}

TEST_F(ConcurrencyTest, PurgeAndListingsKeepLeasesThatAreBeingRenewed) {
  std::atomic<int> serial = 0;
  run_concurrently([&](ThreadClient& client) {
    if (client.worker_index == 0) {
      clock.advance(1ms);
      EXPECT_FALSE(
          client("{}", std::array{"PURGE", "SCAN 0", "LOCKS", "INFO"}.at(++serial % 4)).is_error());
      return;
    }
    client("MLOCK o PX 1 KEYS 2 brief{} brief{}", ++serial, ++serial);
    const Reply token = client("LOCK own{} o PX {}", client.worker_index, round_count);
    EXPECT_EQ(client("TOUCH own{} o TOKEN {}", client.worker_index, token.integer()), 1);
  });
  EXPECT_EQ(ThreadClient(*this, 0)("MISLOCKED own1 own2 own3"), "[1, 1, 1]");
}

TEST_F(ConcurrencyTest, SubscriberReceivesKeyEventsInOrder) {
  ThreadClient subscriber(*this, 0);
  subscriber("SUBSCRIBE __keyspace@0__:k");
  run_on_each_thread([&](std::size_t index) {
    if (index == 0) {
      for (std::size_t i = 0; i < 2 * (thread_count - 1) * round_count; ++i) {
        EXPECT_EQ(subscriber.receive()[2], i % 2 == 0 ? "granted" : "released");
      }
      return;
    }
    ThreadClient client(*this, index);
    for (int round = 0; round < round_count; ++round) {
      for (const char* request : {"SUBSCRIBE other", "UNSUBSCRIBE"}) client("{}", request);
      client("LOCK k {} BLOCK 0", index);
      client("UNLOCK k {}", index);
    }
  });
}

}  // namespace
}  // namespace holdfast::test
