#include "tests/simulation/script_lock_workload.hpp"

#include <format>
#include <ranges>

#include "tests/simulation/history_recorder.hpp"

namespace holdfast::simulation {

ScriptLockWorkload::Plan ScriptLockWorkload::generate_plan() {
  Mode mode = lock_ == ScriptLock::permits ? Mode{permit_count} : Mode::exclusive;
  if (lock_ == ScriptLock::read_write && !simulator_.one_in(3)) mode = Mode::shared;
  return {history_.add_owner(mode), time_unit_ * simulator_.one_of({2, 4, 4, 8, 8, 16, 30})};
}

LockOperation ScriptLockWorkload::generate_operation(Plan& plan) {
  using Action = LockOperation::Action;
  const bool is_holder = std::ranges::contains(holders_, plan.owner);
  Action action = Action::acquire;
  if (simulator_.one_in(8)) {
    action = simulator_.one_of({Action::inspect, Action::inspect, Action::renew});
  } else if (plan.owner != any_owner && plan.owner == latest_releaser_ && simulator_.one_in(2)) {
    action = Action::release;  // a resend, which the marker must make harmless
  } else if (is_holder && !simulator_.one_in(12)) {
    action = simulator_.one_of({Action::acquire, Action::renew, Action::renew, Action::renew,
                                Action::release, Action::release, Action::release});
    if (action == Action::release) ++plan.release_number;
  } else if (is_holder || simulator_.one_in(2)) {
    plan = generate_plan();
  }
  if (plan.owner == any_owner) plan = generate_plan();

  const KeyId key = make_key_id(object_db, first_object_name + std::to_underlying(lock_));
  LockOperation operation{action, key, plan.owner, plan.ttl};
  if (reads_time(lock_)) {
    // TIME may run 1% fast, and the script rounds it down.
    operation.guaranteed_ttl = plan.ttl * 100 / 101 - 2ms;
  } else if (action == Action::renew && simulator_.one_in(6)) {
    operation.guaranteed_ttl = operation.ttl = 2 * plan.ttl;
  }
  return operation;
}

std::string ScriptLockWorkload::make_option(const Plan& plan, LockOperation::Action action) const {
  if (lock_ == ScriptLock::permits) return std::to_string(permit_count);
  if (lock_ != ScriptLock::reentrant) {
    return history_.modes[plan.owner] == Mode::shared ? "read" : "write";
  }
  if (action != LockOperation::Action::release) return may_use_fence_ ? "reentrant:fence" : "";
  return std::format("reentrant:released:{}:{}", plan.owner, plan.release_number);
}

Request ScriptLockWorkload::generate_request(std::size_t client_index) {
  constexpr std::array action_names{"acquire", "renew", "release", "inspect"};
  Plan& plan = plans_[client_index];
  const LockOperation operation = generate_operation(plan);
  const std::string option = make_option(plan, operation.action);
  const Call call{
      .arguments = {"EVAL", get_lock_script(lock_), "1", std::string(get_key_name(operation.lock)),
                    action_names.at(std::to_underlying(operation.action)), format_owner(plan.owner),
                    std::to_string(operation.ttl.count()), option}};
  return {.calls = {call},
          .on_execution =
              std::bind_front(&ScriptLockWorkload::record_execution, this, operation, option)};
}

void ScriptLockWorkload::record_execution(const LockOperation& operation, const std::string& option,
                                          const Execution& execution) {
  if (execution.reply == nullptr) {
    return record_lock_attempt(history_, operation, execution, Outcome::unknown);
  }
  const Reply& reply = *execution.reply;
  const auto status = static_cast<LockStatus>(reply[0].integer());
  record_lock_reply(history_, operation, execution, status, reply[1]);
  holders_.assign_range(reply[1].elements | std::views::transform(parse_owner));
  if (operation.action == LockOperation::Action::acquire && status == LockStatus::done) {
    simulator_.count_event(std::format("{} granted", get_key_name(operation.lock)));
  }

  if (lock_ == ScriptLock::permits && reply[2] != permit_count) {
    throw InvariantViolation("the semaphore's counter and sorted set disagree");
  }
  if (lock_ != ScriptLock::reentrant) return;
  if (reply[2] != 0) fence_checker_.check_value(execution, reply[2].integer());
  if (operation.action == LockOperation::Action::release) {
    latest_releaser_ = operation.owner;
    check_marker(option, operation.ttl, execution, status);
  }
}

// The marker's TTL may be short, so only the flag of its transaction makes it durable.
void ScriptLockWorkload::check_marker(const std::string& marker, Duration ttl,
                                      const OperationInterval& interval, LockStatus status) {
  const auto creation = marker_creations_.find(marker);
  if (creation != marker_creations_.end() && creation->second.precedes(interval) &&
      interval.end < creation->second.start + ttl &&
      !history_.may_have_lost_store({creation->second.start, interval.end})) {
    if (status != LockStatus::repeated) {
      throw InvariantViolation(
          std::format("the release marker of #{} was lost", creation->second.number));
    }
    simulator_.count_event("resent release found its marker");
  }
  if (status == LockStatus::done) marker_creations_[marker] = interval;
}

}  // namespace holdfast::simulation
