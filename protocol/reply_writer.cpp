#include "protocol/reply_writer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

namespace holdfast {

namespace {

// Formats eight decimal digits with SWAR arithmetic: each step splits every lane of a 64-bit word
// into a quotient and a remainder.
void format_eight_digits(char* out, std::uint64_t value) {
  static_assert(std::endian::native == std::endian::little);
  const std::uint64_t four_digit_lanes = value / 10'000 | value % 10'000 << 32;
  const std::uint64_t hundreds = four_digit_lanes * 10'486 >> 20 & 0x0000007f0000007fU;
  const std::uint64_t two_digit_lanes = hundreds | (four_digit_lanes - 100 * hundreds) << 16;
  const std::uint64_t tens = two_digit_lanes * 103 >> 10 & 0x000f000f000f000fU;
  const std::uint64_t digits = (tens | (two_digit_lanes - 10 * tens) << 8) + 0x3030303030303030U;
  std::memcpy(out, &digits, sizeof digits);
}

// Has a fast path for 16 digits, the size of every fencing token, for which std::to_chars would
// take a tenth of the CPU time of a LOCK.
char* format_integer(char* out, char* limit, std::int64_t value) {
  if (value >= 0 && value <= 9) {
    *out = static_cast<char>('0' + value);
    return out + 1;
  }
  if (value < 1'000'000'000'000'000 || value > 9'999'999'999'999'999) {
    return std::to_chars(out, limit, value).ptr;
  }
  format_eight_digits(out, static_cast<std::uint64_t>(value) / 100'000'000);
  format_eight_digits(out + 8, static_cast<std::uint64_t>(value) % 100'000'000);
  return out + 16;
}

char* format_crlf(char* out) {
  out[0] = '\r';
  out[1] = '\n';
  return out + 2;
}

constexpr std::size_t max_header_size = 1 + 20 + 2;

char* format_header(char* out, char type, std::int64_t value) {
  *out = type;
  return format_crlf(format_integer(out + 1, out + max_header_size - 2, value));
}

constexpr std::size_t max_double_size = sizeof(DoubleDigits);

// `value` must be finite. The choice of notation follows Redis, because scripts compare and
// concatenate this text.
char* format_finite_double(char* out, double value) {
  char* const limit = out + max_double_size;
  if (value != 0 && std::abs(value) <= 0x1p62 && std::trunc(value) == value) {
    return format_integer(out, limit, static_cast<std::int64_t>(value));
  }
  char* const end = std::to_chars(out, limit, value, std::chars_format::scientific).ptr;
  char* const mantissa_end = std::find(out, end, 'e');
  char* const exponent_digits = mantissa_end + 2;
  int exponent = 0;
  std::from_chars(exponent_digits, end, exponent);
  char* const point = std::find(out, mantissa_end, '.');
  const int decimal_count = point == mantissa_end ? 0 : static_cast<int>(mantissa_end - point - 1);
  // `value` is its digits, as an integer, times 10 to the power of `scale`.
  const int scale = (mantissa_end[1] == '-' ? -exponent : exponent) - decimal_count;
  if (scale >= 0 && scale <= 7) {
    return std::fill_n(std::remove(point, mantissa_end, '.'), scale, '0');
  }
  if (scale < 0 && (scale > -7 || exponent < 4)) {
    return std::to_chars(out, limit, value, std::chars_format::fixed).ptr;
  }
  return std::to_chars(exponent_digits, limit, exponent).ptr;
}

}  // namespace

std::string_view format_double(DoubleDigits& digits, double value) {
  if (std::isfinite(value)) return {digits.data(), format_finite_double(digits.data(), value)};
  if (std::isnan(value)) return "nan";
  return value > 0 ? "inf" : "-inf";
}

void ReplyWriter::write_header(char type, std::int64_t value) {
  char* const begin = out_->reserve(max_header_size).data();
  out_->commit(static_cast<std::size_t>(format_header(begin, type, value) - begin));
}

void ReplyWriter::write_line(char type, std::string_view text) {
  char* const begin = out_->reserve(text.size() + 1).data();
  *begin = type;
  std::ranges::replace_copy_if(text, begin + 1, [](char c) { return c == '\r' || c == '\n'; }, ' ');
  out_->commit(text.size() + 1);
  out_->append("\r\n");
}

void ReplyWriter::write_blob(char type, std::string_view prefix, std::string_view bytes) {
  const std::size_t size = prefix.size() + bytes.size();
  char* const begin = out_->reserve(max_header_size + size + 2).data();
  char* cursor = format_header(begin, type, static_cast<std::int64_t>(size));
  cursor += prefix.copy(cursor, prefix.size());
  cursor += bytes.copy(cursor, bytes.size());
  out_->commit(static_cast<std::size_t>(format_crlf(cursor) - begin));
}

void ReplyWriter::write_double(double value) {
  DoubleDigits digits{};
  const std::string_view text = format_double(digits, value);
  protocol_ == Protocol::resp3 ? write_line(',', text) : write_bulk_string(text);
}

void ReplyWriter::write_boolean(bool value) {
  protocol_ == Protocol::resp3 ? write_line('#', value ? "t" : "f") : write_boolean_integer(value);
}

void ReplyWriter::write_big_number(std::string_view digits) {
  protocol_ == Protocol::resp3 ? write_line('(', digits) : write_bulk_string(digits);
}

void ReplyWriter::write_verbatim_string(std::string_view text, std::string_view format) {
  if (protocol_ == Protocol::resp2) return write_bulk_string(text);
  std::array prefix{' ', ' ', ' ', ':'};
  format.copy(prefix.data(), 3);
  write_blob('=', {prefix.data(), prefix.size()}, text);
}

void ReplyWriter::write_aggregate_header(char resp3_type, std::size_t size,
                                         std::size_t elements_per_item) {
  if (protocol_ == Protocol::resp3) {
    return write_header(resp3_type, static_cast<std::int64_t>(size));
  }
  write_header('*', static_cast<std::int64_t>(size * elements_per_item));
}

void ReplyWriter::write_map_entry(std::string_view name, std::string_view value) {
  write_bulk_string(name);
  write_bulk_string(value);
}

void ReplyWriter::write_map_entry(std::string_view name, std::int64_t value) {
  write_bulk_string(name);
  write_integer(value);
}

}  // namespace holdfast
