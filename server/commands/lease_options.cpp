#include "server/commands/lease_options.hpp"

#include <algorithm>

#include "server/base/escape.hpp"

namespace holdfast {
namespace {

[[gnu::cold, gnu::noinline]] Failure make_ttl_error(std::string_view name, std::string_view text) {
  const std::optional<std::int64_t> count = parse_integer(text);
  std::string_view problem = "is not an integer";
  if (count) {
    problem = *count == 0 ? "is zero; the minimum is 1 ms" : "is negative";
  } else if (!text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos) {
    problem = "is above --max-ttl";
  } else if (text.contains('.')) {
    problem = "is fractional; use an integer, in milliseconds with PX";
  }
  return fail("invalid TTL: {} {} {}", to_upper(name), quote_for_message(text), problem);
}

// The maximum depends on the lease, so the handler checks it.
Status take_ttl(ArgumentParser& parser, std::int64_t unit_ms, Duration& ttl) {
  std::string_view text;
  RETURN_IF_ERROR(parser.take_value(text));
  std::int64_t count = 0;
  if (!parse_integer(text, count) || count <= 0) return make_ttl_error(parser.option(), text);
  ttl = Duration{std::min(count, infinite_ttl.count()) * unit_ms};
  if (ttl == infinite_ttl) ++ttl;
  return {};
}

// The executor has already found the keys.
Status skip_keys(ArgumentParser& parser, const Call& call) {
  std::string_view count;
  RETURN_IF_ERROR(parser.take_value(count));
  if (call.keys.empty()) {
    return fail("syntax error: KEYS takes a positive count and then that many keys, not {}",
                quote_for_message(count));
  }
  parser.skip(call.keys.size());
  return {};
}

[[gnu::cold, gnu::noinline]] Failure reject_lease_option(const Command& command,
                                                         std::string_view text, bool expects_ttl) {
  if (const std::optional<std::int64_t> count = parse_integer(text); expects_ttl && count > 0) {
    return fail(
        "syntax error: a TTL needs a unit; write EX {0} for seconds or PX {0} for "
        "milliseconds",
        *count);
  }
  return make_syntax_error(command, text);
}

Status parse_lease_option(const Call& call, ArgumentParser& parser, unsigned allowed,
                          LeaseOptions& options) {
  constexpr auto highest_token = static_cast<std::int64_t>(max_token);
  unsigned bit = 0;
  const auto is = [&](Keyword name, unsigned option_bit) {
    bit = option_bit;
    return (allowed & bit) != 0 && parser.is(name);
  };
  const auto mark = [&] { return parser.mark_once(bit, options.given); };

  if (is("px", option::ttl) || is("ex", option::ttl)) {
    RETURN_IF_ERROR(mark());
    return take_ttl(parser, parser.is("px") ? 1 : 1000, options.ttl);
  }
  if (is("token", option::token) || is("takeover", option::takeover)) {
    RETURN_IF_ERROR(mark());
    return parser.take_integer(1, highest_token, options.token);
  }
  if (is("label", option::label)) {
    RETURN_IF_ERROR(mark());
    return parser.take_text("label", limits::max_label_bytes, options.label);
  }
  if (is("block", option::block)) {
    RETURN_IF_ERROR(mark());
    return parser.take_integer(0, INT64_MAX, options.block_timeout);
  }
  if (is("shared", option::mode)) {
    options.mode = Mode::shared;
    return mark();
  }
  if (is("limit", option::mode)) {
    RETURN_IF_ERROR(mark());
    return parser.take_integer(1, limits::max_holders_per_key, options.mode);
  }
  if (is("keys", option::keys)) {
    RETURN_IF_ERROR(mark());
    return skip_keys(parser, call);
  }
  if (is("withinfo", option::with_info) || is("now", option::now)) return mark();
  return reject_lease_option(
      call.command, parser.option(),
      (allowed & option::ttl) != 0 && !options.has(option::ttl | option::keys));
}

}  // namespace

Status parse_lease_options(const Call& call, std::size_t first_index, unsigned allowed,
                           LeaseOptions& options) {
  for (ArgumentParser parser = call.make_parser(first_index); parser.next_option();) {
    RETURN_IF_ERROR(parse_lease_option(call, parser, allowed, options));
  }
  return {};
}

}  // namespace holdfast
