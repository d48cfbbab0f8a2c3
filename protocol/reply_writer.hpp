#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "protocol/buffer.hpp"

namespace holdfast {

enum class Protocol : std::uint8_t { resp2 = 2, resp3 = 3 };

using DoubleDigits = std::array<char, 32>;

// Formats `value` as Redis does, with the fewest digits that parse back to it. The result may point
// into `digits`.
std::string_view format_double(DoubleDigits& digits, double value);

// Appends RESP replies to a buffer. After an aggregate header, the caller writes its elements.
// Under RESP2, the RESP3-only types fall back to the same encodings as in Redis.
class ReplyWriter {
 public:
  ReplyWriter(Buffer& out, Protocol protocol) : out_(&out), protocol_(protocol) {}

  Protocol protocol() const { return protocol_; }
  void set_protocol(Protocol protocol) { protocol_ = protocol; }
  Buffer& buffer() const { return *out_; }

  void write_ok() { out_->append("+OK\r\n"); }
  void write_boolean_integer(bool value) { out_->append(value ? ":1\r\n" : ":0\r\n"); }
  void write_integer(std::int64_t value) { write_header(':', value); }
  void write_size(std::size_t value) { write_header(':', static_cast<std::int64_t>(value)); }
  void write_null() { out_->append(protocol_ == Protocol::resp3 ? "_\r\n" : "$-1\r\n"); }
  void write_null_array() { out_->append(protocol_ == Protocol::resp3 ? "_\r\n" : "*-1\r\n"); }
  void write_bulk_string(std::string_view bytes) { write_blob('$', {}, bytes); }
  // Uses format_double(). In RESP2 it is a bulk string.
  void write_double(double value);
  void write_boolean(bool value);
  // `digits` is not validated, but its CR and LF cannot inject another reply.
  void write_big_number(std::string_view digits);
  // Human-readable text, which redis-cli prints unquoted. `format` is truncated or padded to three
  // bytes.
  void write_verbatim_string(std::string_view text, std::string_view format = "txt");
  // These replace CR and LF with spaces, so that `text` cannot inject another reply.
  void write_simple_string(std::string_view text) { write_line('+', text); }
  void write_error(std::string_view text) { write_line('-', text); }

  void write_array_header(std::size_t size) { write_aggregate_header('*', size, 1); }
  void write_set_header(std::size_t size) { write_aggregate_header('~', size, 1); }
  void write_push_header(std::size_t size) { write_aggregate_header('>', size, 1); }
  void write_map_header(std::size_t entry_count) { write_aggregate_header('%', entry_count, 2); }

  void write_map_entry(std::string_view name, std::string_view value);
  void write_map_entry(std::string_view name, std::int64_t value);

 private:
  void write_header(char type, std::int64_t value);
  void write_line(char type, std::string_view text);
  void write_blob(char type, std::string_view prefix, std::string_view bytes);
  void write_aggregate_header(char resp3_type, std::size_t size, std::size_t elements_per_item);

  Buffer* out_;
  Protocol protocol_;
};

}  // namespace holdfast
