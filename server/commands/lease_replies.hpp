#pragma once

#include "protocol/reply_writer.hpp"
#include "server/commands/owner_redactor.hpp"
#include "server/types/lease.hpp"

namespace holdfast {

// Writes nil for Token::none.
inline void write_token(ReplyWriter& reply, Token token) {
  if (token == Token::none) return reply.write_null();
  reply.write_size(std::to_underlying(token));
}

// Writes a holder's map. It begins with the field `key` unless `lease.key` is empty.
void write_holder(ReplyWriter& reply, const Lease& lease, OwnerRedactor& redactor);

// Writes LOCKINFO's map. `named_owner` is the request's owner argument, if it has one. `own_info`
// is as in Wakeup.
void write_key_info(const Context& context, const KeyInfo& info, std::string_view named_owner = {},
                    std::optional<Duration> waited = {}, const KeyInfo* own_info = nullptr);

}  // namespace holdfast
