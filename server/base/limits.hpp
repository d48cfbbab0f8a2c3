#pragma once

#include <chrono>
#include <cstddef>

// Every fixed limit that a client or an operator can reach. docs/limits.md documents them.
namespace holdfast::limits {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;

inline constexpr std::size_t database_count = 16;
inline constexpr std::size_t max_key_bytes = 4 * kib;
inline constexpr std::size_t max_owner_bytes = 1 * kib;
inline constexpr std::size_t max_label_bytes = 1 * kib;
inline constexpr std::size_t max_waiters_per_key = 10'000;
inline constexpr std::size_t max_keys_per_wait = 16;  // for BLPOP and BRPOP
inline constexpr std::size_t max_holders_per_key = 100'000;
// The holders in one LOCKINFO or WITHINFO reply, and the size of their owners and labels.
inline constexpr std::size_t max_listed_holders = 100;
inline constexpr std::size_t max_listed_holder_bytes = 32 * kib;
// The waiters of one key can all be answered at once, so their replies share this many holders.
inline constexpr std::size_t max_listed_holders_per_queue = 10'000;
// For one hash, set, sorted set or list. A compaction copies an object with its shard locked.
inline constexpr std::size_t max_object_members = 100'000;
inline constexpr std::size_t max_object_bytes = 8 * mib;
inline constexpr std::size_t max_element_bytes = 1 * kib;  // for a member, and for its value
// For ZINTER and ZINTERSTORE: the number of inputs times the size of the smallest.
inline constexpr std::size_t max_intersection_lookups = 200'000;
// A transaction that releases something may exceed --max-memory or a quota by this fraction of it,
// or by the minimum.
inline constexpr std::size_t memory_headroom_divisor = 64;
inline constexpr std::size_t min_memory_headroom_bytes = 1 * mib;
constexpr std::size_t get_memory_headroom(std::size_t limit_bytes) {
  const std::size_t fraction = limit_bytes / memory_headroom_divisor;
  return fraction > min_memory_headroom_bytes ? fraction : min_memory_headroom_bytes;
}
// Free space in the pages of one shard, up to which --max-memory and a user's quota do not count
// it. Each size class needs a page in each shard, which would otherwise fill a small limit.
inline constexpr std::size_t uncounted_free_bytes_per_shard = 128 * kib;
// Free pages that stay resident for reuse.
inline constexpr std::size_t max_cached_page_bytes = 8 * mib;
// Address space that is released when an allocation fails.
inline constexpr std::size_t memory_reserve_bytes = 16 * mib;
inline constexpr std::size_t default_max_memory = 2048 * mib;
inline constexpr std::size_t max_user_name_bytes = 64;
// The users to whom a quota applies, and who have connected or hold a key.
inline constexpr std::size_t max_user_accounts = 4096;
// Connections above --max-clients, each admitted in place of an unauthenticated one that its worker
// has yet to close.
inline constexpr std::size_t max_pending_evictions = 8;
// Upper bounds for the options, set by the widths of a record's TTL field and of a shard's handles.
inline constexpr std::chrono::days max_ttl{730};
inline constexpr std::size_t max_keyspace_bytes = 64 * kib * mib;
inline constexpr std::size_t max_client_count = 10'000'000;

inline constexpr std::size_t max_request_bytes = 4 * mib;
inline constexpr std::size_t max_inline_bytes = 64 * kib;
inline constexpr std::size_t max_request_arguments = 10'000;
inline constexpr std::size_t max_reply_bytes = 64 * mib;
inline constexpr std::size_t max_client_name_bytes = 256;
inline constexpr std::size_t max_quoted_bytes = 64;

// A script holds the locks of its keys' shards, so its run time must be short. The scripts in one
// EXEC share the first two limits.
inline constexpr std::chrono::milliseconds max_script_time{50};
inline constexpr std::size_t max_script_command_bytes = 8 * mib;
inline constexpr std::size_t max_script_memory_bytes = 16 * mib;
// The size of one string, table or stack. It bounds the work in one uninterruptible Lua operation.
inline constexpr std::size_t max_script_value_bytes = 512 * kib;
inline constexpr std::size_t max_script_source_bytes = 128 * kib;
inline constexpr std::size_t max_script_reply_depth = 32;
inline constexpr std::size_t max_cached_scripts = 2'000;
inline constexpr std::size_t max_cached_script_bytes = 8 * mib;

// For one EXEC, script or change to an object, which holds the locks of its shards until it ends.
// The time is CPU time. The commit or the rollback can take as long again.
inline constexpr std::chrono::milliseconds max_transaction_time{100};
inline constexpr std::size_t max_transaction_bytes = 32 * mib;
// A transaction that adds more than this must fit in the log's free space as a whole.
inline constexpr std::size_t large_transaction_bytes = 64 * kib;

// The frames that are acknowledged while they are only in the crash marker.
inline constexpr std::size_t max_marker_ring_bytes = 8 * mib;
// What one connection may log while its replies wait for a commit, before it is paused.
inline constexpr std::size_t max_uncommitted_client_bytes = 1 * mib;

// Changes that wait for the disk or for etcd. Above this size, no new lease is granted.
inline constexpr std::size_t max_log_backlog_bytes = 64 * mib;
// Releases and changes to existing keys may exceed that by this fraction of it.
inline constexpr std::size_t log_backlog_headroom_divisor = 4;

// Before a connection has authenticated.
inline constexpr std::size_t max_unauthenticated_request_bytes = 16 * kib;
inline constexpr std::size_t max_unauthenticated_arguments = 32;
inline constexpr std::chrono::seconds authentication_timeout{10};
inline constexpr std::chrono::seconds tls_handshake_timeout{10};

// Key updates, renegotiation requests and warning alerts on one established TLS connection.
inline constexpr int max_tls_control_messages = 8;
inline constexpr std::chrono::seconds tls_control_message_interval{1};

// Password guessing. The delay is short, because a correct password from a throttled peer also
// waits for it.
inline constexpr std::chrono::milliseconds login_delay{250};
inline constexpr int max_login_failures = 5;    // per connection
inline constexpr int login_failure_burst = 10;  // per peer, before it is throttled
inline constexpr std::chrono::seconds login_failure_refill_interval{6};
inline constexpr int login_log_burst = 10;
inline constexpr std::chrono::seconds login_log_interval{1};

// Per connection.
inline constexpr std::size_t max_input_bytes = 8 * mib;
inline constexpr std::size_t max_output_bytes = 32 * mib;
inline constexpr std::size_t max_deferred_replies = 1024;
inline constexpr std::size_t max_multi_bytes = 32 * mib;
inline constexpr std::size_t max_multi_commands = 100'000;
inline constexpr std::size_t max_watched_keys = 1'000;
inline constexpr std::size_t max_channels = 10'000;
inline constexpr std::size_t max_patterns = 100;
// The timeout for receiving the rest of a request, and for a client to read pending replies.
inline constexpr std::chrono::seconds io_timeout{30};
// Each connection can always allocate reserved_buffer_bytes. Any excess is charged to a pool that
// all connections share.
inline constexpr std::size_t reserved_buffer_bytes = 256 * kib;
inline constexpr std::size_t max_pooled_buffer_bytes = 512 * mib;

// A channel is long enough for "__keyspace@DB__:" and any key.
inline constexpr std::size_t max_channel_bytes = max_key_bytes + sizeof("__keyspace@15__:");
inline constexpr std::size_t max_message_bytes = 64 * kib;
// Messages that one worker has not yet taken. Above this size, a connection that publishes is
// paused.
inline constexpr std::size_t publish_throttle_bytes = 8 * mib;
// All queued messages. Above this size, or half of it for those that are not yet matched for one
// user, a message is dropped and its subscribers are disconnected.
inline constexpr std::size_t max_queued_message_bytes = 128 * mib;
// The pattern matching that PUBLISH does for its reply, possibly with shards locked. The unit is
// that of Topic::get_match_cost().
inline constexpr std::size_t max_receiver_count_cost = 131'072;

// Log lines that standard error has not yet accepted. Only warnings are denied the margin.
inline constexpr std::size_t max_log_queue_bytes = 1 * mib;
inline constexpr std::size_t log_margin_bytes = 64 * kib;
inline constexpr std::size_t max_audit_queue_bytes = 4 * mib;
// One REVOKE logs a line for each of this many holders, and one line for all the others.
inline constexpr std::size_t max_audited_holders = 1000;
// How long an exiting process waits for those lines: in total, and without progress. The last is
// for a fatal error while serving, because the other threads reply to clients in the meantime.
inline constexpr std::chrono::seconds log_flush_timeout{3};
inline constexpr std::chrono::seconds log_stall_timeout{1};
inline constexpr std::chrono::milliseconds fatal_log_stall_timeout{50};

// Under a low memory limit the pools shrink, but not below these sizes.
inline constexpr std::size_t min_script_memory_bytes = 4 * mib;
inline constexpr std::size_t min_log_backlog_bytes = 8 * mib;
inline constexpr std::size_t min_reserved_buffer_bytes = 32 * kib;
inline constexpr std::size_t min_pooled_buffer_bytes = 8 * mib;
inline constexpr std::size_t min_queued_message_bytes = 2 * mib;

// The size of a --config or --aclfile file.
inline constexpr std::size_t max_config_file_bytes = 1 * mib;

// The earlier runs that a state file or an endpoint record lists.
inline constexpr std::size_t max_recorded_runs = 64;
inline constexpr std::size_t max_record_file_bytes = 1 * mib;
// The minimum age at which the endpoint record of a store that is gone is removed.
inline constexpr std::chrono::days endpoint_record_retention{7};
inline constexpr std::size_t max_saved_torn_tails = 8;

// For the HTTP listener (--http-port).
inline constexpr std::size_t max_http_connections = 64;
inline constexpr std::size_t max_http_header_bytes = 16 * kib;
// The total time for reading a request, handling it and writing the response.
inline constexpr std::chrono::seconds http_timeout{15};

inline constexpr std::size_t max_listed_leases = 100;
inline constexpr std::size_t max_listed_text_bytes = 512;
inline constexpr std::size_t max_search_bytes = 1 * kib;
// The timeout for a search's keyspace scan and, separately, for its wait for the log to commit.
inline constexpr std::chrono::seconds search_timeout{2};

}  // namespace holdfast::limits
