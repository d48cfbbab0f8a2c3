// The input is a sequence of chunks, each a delimiter, a ChunkKind and a body, from which a journal
// is built. The builder adds the checksums, because otherwise no mutation would reach the record
// decoder. The server must either start on the journal, or reject it without modifying it and then
// start with --recover.
#include "server/journal/frame.hpp"
#include "tests/fuzz/fuzzer.hpp"
#include "tests/fuzz/keyspace_checks.hpp"
#include "tests/unit/persistence/simulated_host.hpp"

namespace holdfast::test {
namespace {

constexpr std::string_view delimiter = "\xf5\xf5";

enum class ChunkKind : char {
  frame = 'f',         // a frame whose records are the body
  synced_frame = 's',  // like frame, and marks all earlier frames as synced
  lost_frame = 'l',
  raw = 'r',                 // appends the body to the file unchanged
  segment = 'n',             // starts a segment
  lost_segment = 'g',        // starts a segment and deletes the oldest one
  headerless_segment = 'b',  // starts a segment with the body in place of its header
};

class JournalBuilder {
 public:
  JournalBuilder() { begin_segment(); }

  void add(ChunkKind kind, std::string_view body) {
    switch (kind) {
      case ChunkKind::frame:
        return add_frame(body);
      case ChunkKind::synced_frame:
        synced_lsn_ = last_lsn_;
        return add_frame(body);
      case ChunkKind::lost_frame:
        ++last_lsn_;
        return;
      case ChunkKind::raw:
        get_current_file() += body;
        return;
      case ChunkKind::lost_segment:
        files.erase(files.begin());
        return begin_segment();
      case ChunkKind::segment:
        return begin_segment();
      case ChunkKind::headerless_segment:
        ++segment_number_;
        get_current_file() = body;
        return;
    }
  }

  SimulatedDisk::Files files;

 private:
  std::string& get_current_file() { return files[format_segment_name(segment_number_)]; }
  void begin_segment() {
    ++segment_number_;
    get_current_file() = encode_segment_header({.store_id = 7, .salt = segment_number_});
  }
  void add_frame(std::string_view records) {
    std::string frame = std::string(frame_header_size, '\0').append(records);
    ++last_lsn_;
    seal_frame(frame, last_lsn_, synced_lsn_, StoreTime{100 * last_lsn_}, segment_number_);
    get_current_file() += frame;
  }

  std::uint64_t segment_number_ = 0;
  LogSequenceNumber last_lsn_ = 0;
  LogSequenceNumber synced_lsn_ = 0;
};

template <typename... Records>
std::string make_chunk(ChunkKind kind, const Records&... records) {
  RecordWriter writer;
  (writer.add(records), ...);
  return std::string(delimiter) + static_cast<char>(kind) + std::string(writer.bytes());
}

// Returns a record that creates an object of `type`, and one that replaces its first element.
std::string make_object_chunk(ObjectType type) {
  const Lease lease{.key = get_type_name(type),
                    .token = Token{20U + std::to_underlying(type)},
                    .ttl = 9s,
                    .remaining_ttl = 9s,
                    .is_durable = true,
                    .object_type = type};
  const EncodedNumber score = encode_score(1.5);
  std::string_view value = type == ObjectType::set ? "" : "value";
  if (type == ObjectType::sorted_set) value = score.view();
  // A list's members are positions of 8 bytes.
  return make_chunk(ChunkKind::frame,
                    ObjectChanged{lease, true, {{"@member1", value}, {"@member2", value}}},
                    ObjectChanged{lease, false, {{"@member1", std::nullopt}, {"@member3", value}}});
}

// Follows the advice of a second refusal, which a key beyond --max-ttl causes.
void start_with_recover(SimulatedHost& host) {
  host.options.recovery_grace = 1s;
  try {
    host.start();
  } catch (const std::runtime_error& error) {
    const std::string message = error.what();
    constexpr std::string_view remedy = "--recover --replace-store ";
    const std::size_t offset = message.find(remedy);
    require(offset != std::string::npos, "a refused recovery names its remedy", message);
    host.options.replaced_store_id =
        std::stoull(message.substr(offset + remedy.size()), nullptr, 16);
    host.start();
  }
  host.options.recovery_grace.reset();
  host.options.replaced_store_id.reset();
}

void start_or_recover(SimulatedHost& host) {
  const SimulatedDisk::Files files = host.disk.files();
  try {
    host.start();
  } catch (const std::runtime_error& error) {
    const std::string_view message = error.what();
    require(host.disk.files() == files, "a rejected journal is not modified", message);
    if (message.contains("run the newer version")) return;
    require(message.starts_with("the store is corrupt: /simulated/"),
            "a startup error names the file", message);
    start_with_recover(host);
    require(collect_and_check_leases(*host.server).empty(),
            "no lease is restored from a corrupt store");
    require(host.server->store.get_remaining_grace() >= 1s, "a recovery has a grace period");
  }
}

}  // namespace

SeedCorpus make_seed_corpus() {
  const auto make_lease = [](std::string_view key, std::string_view owner, std::uint64_t token,
                             Duration ttl, Mode mode = Mode::exclusive) {
    return Lease{key, owner, "", Token{token}, ttl, ttl, 5ms, mode};
  };
  const StoreMetadata running{1, Token{1000}, 60s, 5s};
  const StoreMetadata stopped{1, Token{1000}, 60s, 5s, 2s, RunState::stopped_with_ttls};
  const Lease flagged{"m", "a", "label", Token{9}, 99s, 3s, 1s, Mode::exclusive, 3, true, true};
  const std::vector<std::string> chunks{
      make_chunk(ChunkKind::frame, make_lease("k", "a", 1, 90s), make_lease("short", "a", 2, 1s),
                 flagged),
      make_chunk(ChunkKind::frame, make_lease("r", "a", 3, 90s, Mode::shared),
                 make_lease("r", "b", 4, 9s, Mode::shared)),
      make_chunk(ChunkKind::frame, make_lease("p", "a", 5, 90s, Mode{2}),
                 make_lease("p", "b", 6, infinite_ttl, Mode{2})),
      make_object_chunk(ObjectType::hash),
      make_object_chunk(ObjectType::set),
      make_object_chunk(ObjectType::sorted_set),
      make_object_chunk(ObjectType::list),
      make_chunk(ChunkKind::frame, make_lease("hash", "a", 30, 90s), LeaseEnded{"list", Token{24}}),
      make_chunk(ChunkKind::synced_frame, LeaseEnded{"k", Token{1}}, ShortLeasesDropped{2s}),
      make_chunk(ChunkKind::frame, LeasesExtended{}),
      make_chunk(ChunkKind::lost_segment) + make_chunk(ChunkKind::frame, stopped, Checkpoint{2}),
      make_chunk(ChunkKind::lost_frame),
      make_chunk(ChunkKind::segment),
      make_chunk(ChunkKind::raw) + std::string(frame_marker),
      make_chunk(ChunkKind::headerless_segment) + encode_segment_header({}),
  };
  SeedCorpus corpus{.dictionary = chunks};
  std::string all_chunks = make_chunk(ChunkKind::frame, running);
  for (const std::string& chunk : chunks) {
    corpus.seeds.push_back(all_chunks += chunk);
    corpus.seeds.push_back(make_chunk(ChunkKind::frame, running) + chunk +
                           make_chunk(ChunkKind::frame, stopped));
  }
  return corpus;
}

void run_fuzz_input(std::string_view input) {
  JournalBuilder journal;
  consume_until(input, delimiter);
  while (!input.empty()) {
    const auto kind = static_cast<ChunkKind>(consume_byte(input));
    journal.add(kind, consume_until(input, delimiter));
  }
  SimulatedHost host;
  host.disk.set_files(journal.files);
  start_or_recover(host);
  if (!host.durable_store) return;

  // The replayed leases must survive another restart, and then expire normally.
  const LeaseMap replayed = collect_and_check_leases(*host.server);
  host.restart_cleanly();
  require_leases_preserved(replayed, collect_and_check_leases(*host.server));
  host.advance_time(infinite_ttl);
  for (const auto& [name, state] : collect_and_check_leases(*host.server)) {
    // A distant deadline is beyond infinite_ttl.
    require(replayed.at(name).remaining_ttl >= infinite_ttl,
            "every lease with a finite TTL expires", std::get<1>(name));
  }
  require_memory_released(host);
}

}  // namespace holdfast::test
