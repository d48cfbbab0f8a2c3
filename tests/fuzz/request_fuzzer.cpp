// The input is the byte stream that clients send to a server with a journal. The byte 0xf5 followed
// by an Event letter ends the current read and applies that event before the next read. After
// a refusal event, the lines of the next read run in a transaction that the server must roll back.
#include <array>
#include <format>
#include <set>

#include "tests/fuzz/fuzzer.hpp"
#include "tests/fuzz/keyspace_checks.hpp"
#include "tests/fuzz/request_examples.hpp"
#include "tests/fuzz/strict_resp.hpp"
#include "tests/unit/persistence/simulated_host.hpp"

namespace holdfast::test {
namespace {

constexpr std::string_view delimiter = "\xf5";

enum class Event : char {
  next_client = 'n',
  disconnect = 'h',
  half_close = 'e',
  millisecond = 'm',
  second = 's',
  minute = 'M',
  day = 'D',
  crash = 'K',
  power_loss = 'P',
  clean_restart = 'R',
  compaction = 'C',
  refused_exec = 'X',
  refused_script = 'Y',
};
constexpr std::string_view event_letters = ".nhemsMDKPRCXY";

class FuzzSession {
 public:
  FuzzSession() { host_.start(); }

  void send(std::string_view bytes) {
    if (bytes.empty()) return;
    if (const std::optional<TransactionKind> kind = std::exchange(pending_refusal_, std::nullopt)) {
      require_rollback(host_, bytes, *kind);
      return read_replies();
    }
    TestClient*& client = clients_[current_index_];
    if (client != nullptr && client->is_closed()) disconnect_client(client);
    if (client == nullptr) {
      client = &host_.server->connect();
      client->reads_replies = false;
    }
    client->send_bytes(bytes);
    read_replies();
  }

  void apply_event(Event event) {
    switch (event) {
      case Event::next_client:
        current_index_ = (current_index_ + 1) % clients_.size();
        return;
      case Event::disconnect:
        return disconnect_client(clients_[current_index_]);
      case Event::half_close:
        if (TestClient* client = clients_[current_index_])
          client->transport->is_input_closed = true;
        return read_replies();
      case Event::millisecond:
        return advance_time(1ms);
      case Event::second:
        return advance_time(1s);
      case Event::minute:
        return advance_time(1min);
      case Event::day:
        return advance_time(24h);
      case Event::crash:
      case Event::power_loss:
      case Event::clean_restart:
        return restart(event);
      case Event::compaction:
        std::ignore = host_.durable_store->begin_compaction();
        return advance_time(0ms);
      case Event::refused_exec:
        pending_refusal_ = TransactionKind::multi;
        return;
      case Event::refused_script:
        pending_refusal_ = TransactionKind::script;
        return;
    }
  }

  // After all clients disconnect, only their leases may remain.
  void finish() {
    for (TestClient*& client : clients_) disconnect_client(client);
    TestServer& server = *host_.server;
    require(server.executor.transaction().compute_totals().waiters == 0, "no waiter remains");
    require(server.state.channels.count() == 0, "no subscription remains");
    require(server.state.pooled_buffer_bytes == 0, "no buffer remains");
    // Without a replay here, only the inputs with a restart event would check the log.
    if (has_objects(collect_and_check_leases(server))) replay_log(Event::crash);
    require_memory_released(host_);
  }

 private:
  void read_replies() {
    std::array<std::string, std::tuple_size_v<decltype(clients_)>> replies;
    for (bool has_progress = true; std::exchange(has_progress, false);) {
      host_.server->run_until_idle();
      host_.run_pending_syncs();
      for (std::size_t i = 0; i < clients_.size(); ++i) {
        if (clients_[i] == nullptr) continue;
        MemoryTransport& transport = *clients_[i]->transport;
        transport.accepts_output = true;
        transport.poll();
        transport.accepts_output = false;
        const std::string bytes = transport.take_output();
        if (bytes.empty()) continue;
        replies[i] += bytes;
        has_progress = true;
      }
    }
    for (const std::string& bytes : replies) {
      require(is_strict_resp(bytes), "replies are complete and well-formed", bytes);
    }
  }

  void disconnect_client(TestClient*& client) {
    if (client == nullptr) return;
    std::exchange(client, nullptr)->disconnect();
    read_replies();
  }

  void advance_time(Duration duration) {
    host_.advance_time(duration);
    read_replies();
  }

  void restart(Event kind) {
    // Restarts are slow, and more than three add no coverage.
    if (++restart_count_ <= 3) replay_log(kind);
  }

  void replay_log(Event kind) {
    LeaseMap before = collect_and_check_leases(*host_.server);
    clients_ = {};
    if (kind == Event::clean_restart) host_.durable_store->close();
    if (kind == Event::power_loss) host_.simulate_power_loss(Loss::all);
    host_.start();
    if (kind == Event::power_loss) {
      const Duration grace = host_.server->store.get_remaining_grace();
      std::erase_if(before, [&](const auto& lease) {
        return !lease.second.is_durable && lease.second.remaining_ttl < grace;
      });
    }
    const LeaseMap after = collect_and_check_leases(*host_.server);
    require_leases_preserved(before, after);
    require(kind == Event::power_loss || after.size() == before.size(), "a restart adds no key");
  }

  SimulatedHost host_;
  std::array<TestClient*, 3> clients_{};
  std::size_t current_index_ = 0;
  int restart_count_ = 0;
  std::optional<TransactionKind> pending_refusal_;
};

std::string encode_event(Event event) { return std::string(delimiter) + static_cast<char>(event); }

// Each creates the key of the examples.
constexpr std::array object_setups{"hset k a 2 b x\n", "sadd k a b\n", "zadd k 2 a 1.5 b\n",
                                   "rpush k a b a\n", "set k 2\n"};

// Adds seeds that run `lines` on an object: logged, compacted, in a grace period and rolled back.
void add_object_seeds(SeedCorpus& corpus, const Command& command, const std::string& lines) {
  constexpr std::array groups{Group::hash, Group::set, Group::sorted_set, Group::list};
  const auto index =
      static_cast<std::size_t>(std::ranges::find(groups, command.group) - groups.begin());
  for (const char* setup : {object_setups.at(index), object_setups.at(command.name.size() % 4)}) {
    corpus.seeds.push_back(std::format("{}{}{}lock j a\n{}{}", setup, lines,
                                       encode_event(Event::compaction),
                                       encode_event(Event::power_loss), lines));
    if (!command.has(flag::writes)) return;
    corpus.seeds.push_back(std::format("{}{}{}{}{}", setup, encode_event(Event::refused_exec),
                                       lines, encode_event(Event::refused_script), lines));
  }
}

}  // namespace

SeedCorpus make_seed_corpus() {
  std::set<std::string> dictionary{"\r\n",
                                   "*2\r\n",
                                   "$1\r\n",
                                   "$-1\r\n",
                                   " -1",
                                   " 9223372036854775807",
                                   " -9223372036854775808",
                                   " 86400000",
                                   " 1800000000000000",
                                   " 4000000000",
                                   " -inf",
                                   " (2",
                                   " nan",
                                   " 1e308",
                                   " ''"};
  dictionary.insert_range(object_setups);
  for (const char letter : event_letters) dictionary.insert(encode_event(Event{letter}));
  for (const char* lua :
       {"redis.call(", "redis.error_reply(", "unpack(ARGV)", "string.format(", "string.rep(",
        "table.sort(", "table.insert(", "table.concat(", "math.max(", "math.random(", "xpcall(",
        "tostring(", "error(", "%f[a]", "function() ", " end ", "{ok=", "{err="}) {
    dictionary.insert(lua);
  }

  // Scripts that pass client bytes to each reply type and to each function that parses a string.
  SeedCorpus corpus;
  for (const char* result : {"{ok=s}", "redis.error_reply(s)", "error(s)", "{s, {#s / 3}}",
                             "s:format(1)", "{s:match(s)}", "redis.call(unpack(ARGV))"}) {
    corpus.seeds.push_back(
        std::format("eval 'local s = ARGV[1] return {}' 1 k \"get\\r\\n\" k\n", result));
  }
  const std::string next = encode_event(Event::next_client);
  const std::string contention_setup =
      "psubscribe *\n" + next + "lock k a\nlock k b block 9000\n" + next;
  for (const Command& command : get_command_registry().commands()) {
    std::string lines;
    for (const StringList& example : generate_examples(command)) {
      lines += format_inline_request(example);
      if (command.group != Group::scripting) dictionary.insert(format_inline_request(example));
      for (const std::string& text : example) dictionary.insert(' ' + text);
    }
    corpus.seeds.push_back(lines + encode_request(*generate_examples(command).begin()));
    if (!command.has(flag::reads | flag::writes)) continue;
    corpus.seeds.push_back(std::format("{}hello 3\nmulti\n{}exec\n{}", contention_setup, lines,
                                       encode_event(Event::minute)));
    corpus.seeds.push_back("set k a ex 99\nlock j a\n" + encode_event(Event::power_loss) + lines);
    add_object_seeds(corpus, command, lines);
  }
  corpus.seeds.push_back("blpop j k 9\n" + next + "watch k\nmulti\n" + next +
                         "eval 'return redis.call(unpack(ARGV))' 0 rpush k a b\n" + next + next +
                         "exec\n");
  // libFuzzer ignores dictionary entries longer than 64 bytes.
  std::erase_if(dictionary, [](const std::string& text) { return text.size() > 64; });
  corpus.dictionary.assign(dictionary.begin(), dictionary.end());
  return corpus;
}

void run_fuzz_input(std::string_view input) {
  FuzzSession session;
  while (!input.empty()) {
    session.send(consume_until(input, delimiter));
    session.apply_event(static_cast<Event>(consume_byte(input)));
  }
  session.finish();
}

}  // namespace holdfast::test
