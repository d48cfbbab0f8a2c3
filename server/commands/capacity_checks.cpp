#include "server/commands/capacity_checks.hpp"

#include <algorithm>
#include <format>

#include "server/base/escape.hpp"

namespace holdfast {
namespace {

// The keyspace against --max-memory, or one user's keys against its quota.
struct MemoryLimit {
  std::size_t used_bytes = 0;
  std::size_t limit_bytes = 0;
  std::size_t headroom_bytes = 0;
  UserAccount* account = nullptr;  // nullptr for --max-memory

  // A restart can restore more than the limit, so the headroom begins at the lowest use since then.
  bool has_headroom(Store& store) const {
    std::atomic<std::size_t>& lowest_bytes =
        account != nullptr ? account->lowest_memory_bytes : store.lowest_memory_bytes();
    const std::size_t base_bytes = std::max(std::min(lowest_bytes.load(), used_bytes), limit_bytes);
    if (base_bytes < lowest_bytes) lowest_bytes = base_bytes;
    return used_bytes < base_bytes + headroom_bytes;
  }
  // Estimates may use half of the headroom, which leaves the rest to releases.
  bool admits_estimate(std::size_t added_bytes) const {
    return get_excess(added_bytes) < headroom_bytes / 2;
  }
  std::size_t get_excess(std::size_t added_bytes) const {
    return std::max(used_bytes + added_bytes, limit_bytes) - limit_bytes;
  }
};

// Returns the first limit for which `is_exceeded` holds, if any.
template <typename Predicate>
std::optional<MemoryLimit> find_exceeded_limit(const Context& context, Predicate is_exceeded) {
  if (UserAccount* const account = context.client.memory_account) {
    const std::size_t quota_bytes = *account->quota.memory_bytes;
    const MemoryLimit quota{account->memory_bytes.load(std::memory_order_relaxed), quota_bytes,
                            limits::get_memory_headroom(quota_bytes), account};
    if (is_exceeded(quota)) return quota;
  }
  Store& store = context.store();
  const std::size_t limit_bytes = store.get_memory_limit();
  // After a failed allocation the headroom must fit in the released reserve.
  const MemoryLimit total{
      store.memory_bytes(), limit_bytes,
      limits::get_memory_headroom(limit_bytes == store.max_memory() ? limit_bytes : 0)};
  return is_exceeded(total) ? std::optional(total) : std::nullopt;
}

bool is_prepaid(const Context& context, const MemoryLimit& limit, const Allocation& allocation) {
  if (allocation.key == nullptr || !limit.admits_estimate(0)) return false;
  ShardStorage& storage = context.transaction().get_storage(*allocation.key);
  const MemoryUsage usage = limit.account != nullptr ? storage.ledger().get_usage(limit.account->id)
                                                     : storage.ledger().total();
  return usage.is_prepaid(allocation.sizes.get_total()) && storage.has_free_slots(allocation.sizes);
}

Failure make_oom_error(std::string_view cause) {
  return fail(ErrorPrefix::oom, "{}; held leases can still be renewed and released", cause);
}

// `verb` relates the subject to the limit.
[[gnu::cold, gnu::noinline]] Failure make_memory_error(const Context& context,
                                                       const MemoryLimit& limit,
                                                       std::string_view verb = "has reached") {
  if (limit.account != nullptr) {
    return make_oom_error(std::format("user {} {} its --user-quota memory={}",
                                      quote_for_message(limit.account->name), verb,
                                      limit.limit_bytes));
  }
  if (limit.limit_bytes < context.store().max_memory()) {
    return make_oom_error("the system has refused memory to the server, below --max-memory");
  }
  return make_oom_error(std::format("the keyspace {} --max-memory", verb));
}

Status refuse_if_exceeded(const Context& context, const std::optional<MemoryLimit>& limit,
                          std::string_view verb = "has reached") {
  if (!limit) return {};
  if (limit->account != nullptr) ++limit->account->memory_refusals;
  return make_memory_error(context, *limit, verb);
}

}  // namespace

[[gnu::noinline]] Failure make_log_full_error(const Context& context) {
  return make_oom_error(context.store().log()->describe_shortage());
}

// A change to an existing key, which may be a library's renewal, can use the log's headroom. So can
// anything else in a script or an EXEC, like the memory's, but that run fails at its end unless it
// has released something by then.
[[gnu::noinline]] Status check_capacity(const Context& context, AcquireDecision decision,
                                        const Allocation& allocation) {
  if (decision == AcquireDecision::renew) return {};
  Transaction& transaction = context.transaction();
  // One transaction can allocate more than the whole headroom.
  if (transaction.can_roll_back()) transaction.publish_memory_use();
  const Store& store = context.store();
  const bool is_log_full = !store.has_log_space();
  const bool can_use_headroom = transaction.can_roll_back() && store.has_log_headroom();
  if (is_log_full && !can_use_headroom) return make_log_full_error(context);
  if (decision == AcquireDecision::raise_ttl) return {};

  const std::optional<MemoryLimit> exceeded =
      find_exceeded_limit(context, [&](const MemoryLimit& limit) {
        return limit.used_bytes >= limit.limit_bytes && !is_prepaid(context, limit, allocation);
      });
  if (!exceeded && !is_log_full) return {};
  if (!can_use_headroom || !context.is_nested()) {
    return is_log_full ? make_log_full_error(context) : refuse_if_exceeded(context, exceeded);
  }
  RETURN_IF_ERROR(check_memory_headroom(context));
  AtomicRun& run = context.executor.atomic_run();
  if (run.capacity_error) return {};
  run.capacity_error =
      (is_log_full ? make_log_full_error(context) : make_memory_error(context, *exceeded)).error();
  run.exceeded_account = is_log_full ? nullptr : exceeded->account;
  return {};
}

Status check_batch_capacity(const Context& context, std::size_t byte_count) {
  RETURN_IF_ERROR(check_log_capacity(context, byte_count));
  // check_capacity() decides about a batch that cannot exceed a limit by much.
  if (byte_count < limits::min_memory_headroom_bytes / 8) return {};
  const auto is_exceeded = [&](const MemoryLimit& limit) {
    return !limit.admits_estimate(byte_count);
  };
  return refuse_if_exceeded(context, find_exceeded_limit(context, is_exceeded), "would exceed");
}

Status check_memory_headroom(const Context& context) {
  context.transaction().publish_memory_use();
  const auto is_exceeded = [&](const MemoryLimit& limit) {
    return !limit.has_headroom(context.store());
  };
  return refuse_if_exceeded(context, find_exceeded_limit(context, is_exceeded));
}

}  // namespace holdfast
