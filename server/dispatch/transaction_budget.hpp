#pragma once

#include "server/dispatch/error.hpp"

// The limits on what one transaction may do while it holds the locks of its shards.
namespace holdfast {

struct Context;

// Each of these returns a refusal that names the limit.
Status check_transaction_time(const Context& context);
// It requires Transaction::enable_rollback().
Status check_transaction_size(const Context& context);
// For a transaction that logs about `added_bytes` of new keys, labels and elements.
Status check_log_capacity(const Context& context, std::size_t added_bytes);

}  // namespace holdfast
