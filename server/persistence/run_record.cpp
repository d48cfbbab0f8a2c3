#include "server/persistence/run_record.hpp"

#include <algorithm>
#include <format>

#include <boost/endian/conversion.hpp>

#include "server/journal/frame.hpp"

namespace holdfast {
namespace {

constexpr std::string_view run_record_magic = "HFRECRD1";
constexpr std::size_t word_size = 8;

// Calls `codec` with the fields of `value`, in the order of the encoding.
template <typename Codec, typename Value>
void visit_fields(Codec& codec, Value& value) {
  using Type = std::remove_const_t<Value>;
  if constexpr (std::is_same_v<Type, Endpoint>) {
    codec(value.address, value.port);
  } else if constexpr (std::is_same_v<Type, RunPosition>) {
    codec(value.run_id, value.lsn);
  } else {
    codec(value.generation, value.kind, value.store_id, value.host.machine_id, value.host.boot_id,
          value.host.network_namespace_id, value.run_id, value.run_number, value.is_starting,
          value.is_untrusted, value.synced_lsn, value.token_ceiling, value.wait,
          value.has_no_expiry, value.end_uptime, value.location, value.endpoints, value.ancestors,
          value.superseded_runs, value.awaited_run);
  }
}

struct RunRecordEncoder {
  template <typename... Values>
  void operator()(const Values&... values) {
    (write(values), ...);
  }

  template <typename Value>
  void write(const Value& value) {
    if constexpr (std::is_class_v<Value>) {
      visit_fields(*this, value);
    } else {
      const auto word = boost::endian::native_to_little(static_cast<std::uint64_t>(value));
      bytes.append(reinterpret_cast<const char*>(&word), word_size);
    }
  }
  void write(Duration duration) { write(duration.count()); }
  void write(const std::optional<Duration>& duration) {
    (*this)(duration.has_value(), duration.value_or(Duration{}));
  }
  void write(const std::string& text) {
    write(text.size());
    bytes += text;
  }
  template <typename Element>
  void write(const std::vector<Element>& list) {
    write(list.size());
    for (const Element& element : list) write(element);
  }

  std::string bytes{run_record_magic};
};

struct RunRecordDecoder {
  template <typename... Values>
  void operator()(Values&... values) {
    (read(values), ...);
  }

  std::uint64_t read_word(std::uint64_t max_value = UINT64_MAX) {
    is_valid = is_valid && bytes.size() >= word_size;
    if (!is_valid) return 0;
    const std::uint64_t word =
        boost::endian::load_little_u64(reinterpret_cast<const unsigned char*>(bytes.data()));
    bytes.remove_prefix(word_size);
    is_valid = word <= max_value;
    return is_valid ? word : 0;
  }

  template <typename Value>
  void read(Value& value) {
    if constexpr (std::is_class_v<Value>) {
      visit_fields(*this, value);
    } else {
      value = static_cast<Value>(read_word(std::numeric_limits<Value>::max()));
    }
  }
  void read(StoreKind& kind) {
    kind = static_cast<StoreKind>(read_word(std::to_underlying(StoreKind::etcd)));
  }
  void read(Token& token) { token = Token{read_word(std::to_underlying(max_token))}; }
  void read(Duration& duration) {
    duration = Duration{read_word(no_deadline.time_since_epoch().count())};
  }
  void read(std::optional<Duration>& duration) {
    const bool has_value = read_word(1) == 1;
    read(duration.emplace());
    if (!has_value) duration.reset();
  }
  void read(std::string& text) {
    const std::size_t size = read_word(bytes.size());
    text = bytes.substr(0, size);
    bytes.remove_prefix(text.size());
  }
  template <typename Element>
  void read(std::vector<Element>& list) {
    list.resize(read_word(bytes.size() / word_size));
    for (Element& element : list) read(element);
  }

  std::string_view bytes;
  bool is_valid = true;
};

}  // namespace

bool RunRecord::descends_from(const RunPosition& position) const {
  return std::ranges::any_of(ancestors, [&](const RunPosition& ancestor) {
    return ancestor.run_id == position.run_id && ancestor.lsn >= position.lsn;
  });
}

std::string encode_run_record(const RunRecord& record) {
  RunRecordEncoder encoder;
  encoder(record);
  encoder(compute_checksum(encoder.bytes, 0));
  return std::move(encoder.bytes);
}

std::optional<RunRecord> decode_run_record(std::string_view bytes) {
  if (!bytes.starts_with(run_record_magic)) return std::nullopt;
  RunRecordDecoder decoder{bytes.substr(run_record_magic.size())};
  RunRecord record;
  decoder(record);
  const std::uint64_t checksum =
      compute_checksum(bytes.substr(0, bytes.size() - decoder.bytes.size()), 0);
  if (decoder.read_word() != checksum || !decoder.is_valid) return std::nullopt;
  return record;
}

std::string format_store_id(std::uint64_t store_id) { return std::format("{:016x}", store_id); }

}  // namespace holdfast
