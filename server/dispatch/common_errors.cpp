#include "server/dispatch/common_errors.hpp"

#include "server/base/escape.hpp"
#include "server/base/limits.hpp"
#include "server/base/text.hpp"

namespace holdfast {

[[gnu::noinline]] Failure make_arity_error(const Command& command) {
  return fail("wrong number of arguments for '{}' command{}", command.name, command.error_hint);
}

[[gnu::noinline]] Failure make_subcommand_error(const Command& command,
                                                std::string_view subcommand) {
  return fail("unknown subcommand {} of {}", quote_for_message(subcommand), to_upper(command.name));
}

[[gnu::noinline]] Failure make_syntax_error(const Command& command, std::string_view argument) {
  return fail("syntax error at {}; the syntax is {} {}{}", quote_for_message(argument),
              to_upper(command.name), command.syntax, command.error_hint);
}

Failure make_integer_error() { return fail("value is not an integer or out of range"); }

Failure make_reply_size_error(std::size_t max_bytes) {
  return refuse("the reply would be above the limit of {} MiB; request fewer elements",
                max_bytes / limits::mib);
}

Failure make_no_expiry_error() {
  return refuse(
      "invalid TTL: with --memory-only, --grace cannot cover a lease with no expiry; specify EX or "
      "PX, or set an expiry in the same script or MULTI");
}

Failure make_unconfirmed_error() {
  return fail(ErrorPrefix::tryagain,
              "this node cannot commit to etcd; the outcome is unknown, so resend the command with "
              "the same owner");
}

[[gnu::noinline]] Failure make_size_error(std::string_view name, std::size_t size,
                                          std::size_t max_size) {
  if (size == 0) return refuse("the {} is empty", name);
  return refuse("the {} is too long: {} bytes, and the limit is {}", name, size, max_size);
}

Failure make_reply_allocation_error() {
  return fail(ErrorPrefix::oom, "the system has refused memory for the reply");
}

}  // namespace holdfast
