#include "server/net/core/input_buffer.hpp"

#include <format>

#include "server/base/limits.hpp"

namespace holdfast {
namespace {

constexpr RequestLimits authenticated_limits{limits::max_request_bytes, limits::max_inline_bytes,
                                             limits::max_request_arguments};
constexpr RequestLimits unauthenticated_limits{limits::max_unauthenticated_request_bytes,
                                               limits::max_unauthenticated_request_bytes,
                                               limits::max_unauthenticated_arguments};

}  // namespace

InputBuffer::InputBuffer(std::size_t reserved_bytes)
    : parser_(authenticated_limits), max_read_bytes_(reserved_bytes / 8) {}

std::span<char> InputBuffer::reserve() {
  bytes_.shrink(2 * max_read_bytes_);
  return bytes_.reserve(read_size_);
}

// Reads start small and grow with the traffic, so an idle connection uses little memory.
void InputBuffer::commit(std::size_t count) {
  bytes_.commit(count);
  has_unparsed_input_ = true;
  if (count >= read_size_) read_size_ = std::min(4 * read_size_, max_read_bytes_);
}

void InputBuffer::discard() {
  bytes_.consume(bytes_.size());
  has_unparsed_input_ = false;
}

std::span<Request> InputBuffer::parse_batch(RequestBatch& batch, bool is_unauthenticated) {
  // These bound the work of one batch when requests are large or the input is all blank lines.
  constexpr std::size_t max_batch_arguments = 512;
  constexpr std::size_t max_batch_lines = 1024;
  auto& offsets = batch.argument_offsets;
  std::size_t count = 0;
  const std::size_t max_count = is_unauthenticated ? 1 : batch.requests.size();
  parser_.set_limits(is_unauthenticated ? unauthenticated_limits : authenticated_limits);
  batch.arguments.clear();
  for (std::size_t line = 0;
       count < max_count && offsets[count] < max_batch_arguments && line < max_batch_lines;
       ++line) {
    const auto [status, size] = parser_.parse(bytes_.bytes(), batch.arguments);
    if (status != ParseStatus::complete) {
      if (status != ParseStatus::incomplete) error_ = status;
      has_unparsed_input_ = false;
      break;
    }
    bytes_.consume(size);
    if (batch.arguments.size() > offsets[count]) offsets[++count] = batch.arguments.size();
  }
  if (bytes_.empty()) has_unparsed_input_ = false;
  for (std::size_t i = 0; i < count; ++i) {
    batch.requests[i] = {
        Arguments(batch.arguments).subspan(offsets[i], offsets[i + 1] - offsets[i])};
  }
  return std::span(batch.requests).first(count);
}

std::span<Request> InputBuffer::peek_request(RequestBatch& batch) {
  // An inline command would be unquoted in place, so it can be parsed only once.
  if (!bytes_.view().starts_with('*')) return {};
  RequestParser parser({.max_bytes = 512, .max_inline_bytes = 0, .max_arguments = 16});
  batch.arguments.clear();
  const ParseStatus status = parser.parse(bytes_.bytes(), batch.arguments).status;
  if (status != ParseStatus::complete || batch.arguments.empty()) return {};
  batch.requests[0] = {batch.arguments};
  return std::span(batch.requests).first(1);
}

std::string describe_parse_error(ParseStatus error, bool is_unauthenticated) {
  if (is_unauthenticated &&
      (error == ParseStatus::too_many_arguments || error == ParseStatus::request_too_large ||
       error == ParseStatus::inline_too_large)) {
    return std::format("before AUTH a request is limited to {} arguments and {} KiB",
                       limits::max_unauthenticated_arguments,
                       limits::max_unauthenticated_request_bytes / limits::kib);
  }
  switch (error) {
    case ParseStatus::bad_array_length:
      return "invalid multibulk length";
    case ParseStatus::bad_bulk_length:
      return "invalid bulk length";
    case ParseStatus::expected_bulk:
      return "expected '$' to begin an argument";
    case ParseStatus::missing_crlf:
      return "expected CRLF after the declared bulk length";
    case ParseStatus::unbalanced_quotes:
      return "unbalanced quotes in request";
    case ParseStatus::too_many_arguments:
      return std::format("too many arguments: the limit is {}", limits::max_request_arguments);
    case ParseStatus::request_too_large:
      return std::format("the request is too large: the limit is {} MiB",
                         limits::max_request_bytes / limits::mib);
    case ParseStatus::inline_too_large:
      return std::format("too big inline request: the limit is {} KiB",
                         limits::max_inline_bytes / limits::kib);
    default:
      return "this is not an HTTP port";
  }
}

}  // namespace holdfast
