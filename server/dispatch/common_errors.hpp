#pragma once

#include <string_view>

#include "server/dispatch/command.hpp"
#include "server/dispatch/error.hpp"

// The errors that more than one command returns.
namespace holdfast {

[[gnu::cold]] Failure make_arity_error(const Command& command);
[[gnu::cold]] Failure make_subcommand_error(const Command& command, std::string_view subcommand);
// For an `argument` that `command` does not accept at its position.
[[gnu::cold]] Failure make_syntax_error(const Command& command, std::string_view argument);
[[gnu::cold]] Failure make_integer_error();
[[gnu::cold]] Failure make_reply_size_error(std::size_t max_bytes);
// For a key with no expiry, on a server that does not allow one.
[[gnu::cold]] Failure make_no_expiry_error();
// For a request whose outcome a cluster node cannot commit.
[[gnu::cold]] Failure make_unconfirmed_error();
// `name` identifies the argument that has `size` bytes, such as "key".
[[gnu::cold]] Failure make_size_error(std::string_view name, std::size_t size,
                                      std::size_t max_size);

// Requires `text` to have at most `max_size` bytes.
inline Status check_max_size(std::string_view name, std::string_view text, std::size_t max_size) {
  if (text.size() <= max_size) return {};
  return make_size_error(name, text.size(), max_size);
}

// Requires `text` to have from 1 to `max_size` bytes.
inline Status check_size(std::string_view name, std::string_view text, std::size_t max_size) {
  if (text.size() - 1 < max_size) return {};
  return make_size_error(name, text.size(), max_size);
}

// For a BufferAllocationError in a script or an EXEC.
[[gnu::cold]] Failure make_reply_allocation_error();

}  // namespace holdfast
