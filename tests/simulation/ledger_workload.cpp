#include "tests/simulation/ledger_workload.hpp"

#include <format>
#include <ranges>

#include "server/base/limits.hpp"
#include "tests/simulation/history_recorder.hpp"
#include "tests/simulation/script_calls.hpp"

namespace holdfast::simulation {
namespace {

constexpr std::size_t ledger_key_count = 4;

StringList make_ledger_insertion(Owner owner) {
  const std::string name = format_owner(owner);
  return {"SADD ledger:set " + name, "HSET ledger:hash " + name + " 1",
          std::format("ZADD ledger:sorted {} {}", owner, name), "LREM ledger:list 0 " + name,
          "RPUSH ledger:list " + name};
}

StringList make_ledger_removal(Owner owner) {
  const std::string name = format_owner(owner);
  return {"SREM ledger:set " + name, "HDEL ledger:hash " + name, "ZREM ledger:sorted " + name,
          "LREM ledger:list 0 " + name};
}

StringList get_sorted_members(const Reply& array) {
  auto members =
      array.elements | std::views::transform(&Reply::text) | std::ranges::to<std::vector>();
  std::ranges::sort(members);
  return members;
}

}  // namespace

Request LedgerWorkload::generate_request(std::size_t client_index) {
  using Action = LockOperation::Action;
  Owner& owner = owners_[client_index];
  const bool is_holder = std::ranges::contains(holders_, owner);
  if (!is_holder) owner = history_.add_owner(Mode::shared);
  if (simulator_.one_in(4)) return generate_refused_request(owner);

  const Action action = simulator_.one_in(3) ? Action::inspect
                        : is_holder          ? Action::release
                                             : Action::acquire;
  StringList lines;
  if (action == Action::acquire) lines = make_ledger_insertion(owner);
  if (action == Action::release) lines = make_ledger_removal(owner);
  if (action == Action::release) lines.emplace_back("PUBLISH objects:ledger committed");
  lines.insert(lines.end(), {"SMEMBERS ledger:set", "HKEYS ledger:hash",
                             "ZRANGE ledger:sorted 0 -1", "LRANGE ledger:list 0 -1"});
  const LockOperation operation{action, make_key_id(object_db, ledger_name), owner, infinite_ttl};
  return {.calls = parse_calls(lines),
          .transaction = draw_transaction_kind(simulator_),
          .on_execution = std::bind_front(&LedgerWorkload::record_execution, this, operation)};
}

Request LedgerWorkload::generate_refused_request(Owner holder) {
  StringList lines = make_ledger_removal(holder);
  if (simulator_.one_in(4)) lines.emplace_back("DEL ledger:hash ledger:list");
  if (simulator_.one_in(4)) lines.emplace_back("PEXPIRE ledger:sorted 1");
  lines.append_range(make_ledger_insertion(history_.add_owner(Mode::shared)));
  lines.push_back(std::format("SET {} 1", refused_name));
  lines.push_back(std::format("PUBLISH {} refused", refused_name));
  Request request{.calls = parse_calls(lines), .on_execution = [](const Execution& execution) {
                    if (execution.reply == nullptr) return;
                    throw InvariantViolation("a transaction that exceeds a limit was not refused");
                  }};
  if (simulator_.one_in(3)) {
    StringList arguments = make_transaction_script(request.calls);
    arguments[1] =
        std::format("--oversized\n(function() {} end)() return #('x'):rep(2^30)", arguments[1]);
    request.calls = {{.arguments = std::move(arguments)}};
    request.expected_refusal = "memory";
    return request;
  }
  request.calls.push_back({.arguments = {"HSET", "ledger:hash", "oversized",
                                         std::string(limits::max_element_bytes + 1, 'x')}});
  request.transaction = draw_transaction_kind(simulator_);
  request.expected_refusal = "limit";
  return request;
}

void LedgerWorkload::record_execution(const LockOperation& operation, const Execution& execution) {
  if (execution.reply == nullptr) {
    return record_lock_attempt(history_, operation, execution, Outcome::unknown);
  }
  const std::span listings = std::span(execution.reply->elements).last(ledger_key_count);
  for (const Reply& listing : listings) {
    if (get_sorted_members(listing) != get_sorted_members(listings.front())) {
      throw InvariantViolation("the keys that every transaction changes together disagree");
    }
  }
  record_lock_reply(history_, operation, execution,
                    (*execution.reply)[0] == 1 ? LockStatus::done : LockStatus::repeated,
                    listings.front());
  holders_.assign_range(listings.front().elements | std::views::transform(parse_owner));
}

}  // namespace holdfast::simulation
