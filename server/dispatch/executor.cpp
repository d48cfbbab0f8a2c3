#include "server/dispatch/executor.hpp"

#include <algorithm>
#include <format>
#include <tuple>

#include <boost/container/small_vector.hpp>

#include "server/base/logging.hpp"
#include "server/dispatch/admission.hpp"
#include "server/dispatch/call.hpp"
#include "server/dispatch/request_validation.hpp"

namespace holdfast {
namespace {

bool has_one_key(const Request& request) {
  return request.command != nullptr && request.command->keys == KeySpec::first &&
         request.arguments.size() > 1;
}

bool may_be_script_with_key(const Request& request) {
  return request.command != nullptr && request.command->keys == KeySpec::counted &&
         request.arguments.size() > 3;
}

// A lock library's script usually begins with the object of its first key.
[[gnu::noinline]] void prefetch_script_objects(const Store& store,
                                               std::span<const Request> requests) {
  for (const auto step : {Shard::PrefetchStep::object, Shard::PrefetchStep::first_element}) {
    for (const Request& request : requests) {
      if (may_be_script_with_key(request)) store.prefetch_object(request.key_hash, step);
    }
  }
}

bool is_valid_key(std::string_view name) { return name.size() - 1 < limits::max_key_bytes; }

Status enqueue_request(const Request& request, MultiQueue& queue) {
  StoredRequest stored(request);
  if (queue.requests.size() >= limits::max_multi_commands ||
      queue.memory_bytes + stored.memory_bytes() > limits::max_multi_bytes) {
    queue = {.is_aborted = true};
    return fail("the MULTI queue is at its limit of {} commands or {} MiB",
                limits::max_multi_commands, limits::max_multi_bytes / limits::mib);
  }
  if (!queue.is_aborted) {
    queue.memory_bytes += stored.memory_bytes();
    queue.requests.push_back(std::move(stored));
  }
  return {};
}

}  // namespace

void Executor::prepare(std::span<Request> requests) const {
  const Store& store = server_.store;
  const CommandRegistry& commands = server_.commands;
  bool has_script = false;
  for (Request& request : requests) {
    request.command = commands.find(request.arguments);
    std::size_t key_index = 1;
    if (!has_one_key(request)) {
      if (!may_be_script_with_key(request)) continue;
      key_index = 3;
      has_script = true;
    }
    request.key_hash = store.make_key(request.arguments[key_index]).hash;
    store.prefetch_index(request.key_hash);
  }
  if (requests.size() == 1) return;
  std::uint64_t previous_hash = 0;
  for (const Request& request : requests) {
    const std::uint64_t hash = request.key_hash;
    if (hash != previous_hash && hash != 0) store.prefetch_record(hash);
    previous_hash = hash;
  }
  if (has_script) prefetch_script_objects(store, requests);
}

[[gnu::flatten]] LogSequenceNumber Executor::execute(const Request& request,
                                                     const Context& context) {
  const ClientState& client = context.client;
  transaction_.set_account(client.memory_account);
  const bool can_skip_validation =
      request.command != nullptr && request.command->accepts(request.arguments.size()) &&
      !client.multi && client.subscription_count() == 0 && client.has_all_permissions() &&
      server_.node.role.load(std::memory_order_acquire) == Role::active;
  if (!can_skip_validation && !validate_or_enqueue(request, context)) [[unlikely]] {
    return 0;
  }
  const LogSequenceNumber required_lsn = run_command(request, context, false);
  if (!audit_lines_.empty()) write_audit_lines();
  return required_lsn;
}

LogSequenceNumber Executor::resume(const Context& context) {
  Continuation& continuation = context.client.continuation;
  const Result<SliceOutcome> slice = continuation(context);
  if (!slice) write_error(context.reply, slice.error());
  if (!slice || slice->has_replied) continuation = nullptr;
  return slice ? slice->required_lsn : 0;
}

void Executor::execute_nested(const Request& request, const Context& context) {
  if (is_aborted()) return;
  if (Status status = check_budget(request, context); !status) {
    return abort_run(std::move(status.error()));
  }
  // A script's commands have not been validated, and permissions may have changed since MULTI.
  if (!context.client.has_all_permissions()) {
    if (Status status = check_permissions(context.client, request); !status) {
      return report_failure(request, context, std::move(status.error()));
    }
  }
  Request prepared = request;
  if (context.origin == CallOrigin::script && !lock_shards(request, prepared.key_hash)) return;
  try {
    run_command(prepared, context, true);
  } catch (const BufferAllocationError&) {
    abort_run(make_reply_allocation_error().error());
  }
}

// No two commands can use up the time limit, so a typical script of a lock library reads no clock.
Status Executor::check_budget(const Request& request, const Context& context) {
  constexpr std::size_t nontrivial_cost = 16;
  if (atomic_run_.unchecked_cost >= 2 * nontrivial_cost) {
    atomic_run_.unchecked_cost = nontrivial_cost;
    RETURN_IF_ERROR(check_transaction_time(context));
  }
  atomic_run_.unchecked_cost += CostModel::is_trivial_to_run(request) ? 1 : nontrivial_cost;
  return check_transaction_size(context);
}

// A script may use keys that it has not declared.
bool Executor::lock_shards(const Request& request, std::uint64_t& key_hash) {
  ShardSet shards;
  if (has_one_key(request)) {
    key_hash = server_.store.make_key(request.arguments[1]).hash;
    shards.add(Store::get_shard_index(key_hash));
  } else {
    add_shards(request, shards);
  }
  if (transaction_.try_add_shards(shards)) return true;
  atomic_run_.missing_shards = shards;
  return false;
}

[[gnu::noinline]] void Executor::roll_back() {
  transaction_.roll_back();
  audit_lines_.clear();
}

// A command that cannot be rolled back writes its reply either before or after all of its changes.
void Executor::end_interrupted_transaction() {
  if (!transaction_.is_active()) return;
  if (transaction_.can_roll_back()) roll_back();
  std::ignore = transaction_.commit();
  write_audit_lines();
}

[[gnu::noinline]] void Executor::report_failure(const Request& request, const Context& context,
                                                Error error) {
  if (context.is_nested() && error.is_refusal()) return abort_run(std::move(error));
  write_error(context.reply, error);
  // Redis's own errors for WATCH, which have the prefix ERR, leave a later EXEC alone.
  const bool is_watch = request.command != nullptr && request.command->name == "watch";
  if (is_watch && !context.client.multi &&
      (error.is_refusal() || error.prefix() != ErrorPrefix::err)) {
    context.client.has_failed_watch = true;
  }
}

// Returns true if the request is to run now. Otherwise it has written an error or QUEUED.
[[gnu::noinline]] bool Executor::validate_or_enqueue(const Request& request,
                                                     const Context& context) {
  std::optional<MultiQueue>& multi = context.client.multi;
  if (Status status = validate_request(context, request); !status) {
    if (context.client.is_over_client_quota && status.error().prefix() == ErrorPrefix::noauth) {
      status = make_client_quota_error(server_, default_user);
      context.client.has_quit = true;
    }
    if (request.command != nullptr && request.command->name == "exec" &&
        context.client.user() != nullptr) {
      // As in Redis, a rejected EXEC still ends the transaction. Its handler runs nothing.
      multi = MultiQueue{.exec_error = std::move(status.error())};
      Call call{context, *request.command, request.arguments, {}};
      status = Failure(request.command->handler(call).error());
    }
    report_failure(request, context, std::move(status.error()));
    if (request.command != nullptr) counters_.commands[request.command->index].rejected.add();
    if (multi) multi->is_aborted = true;
    return false;
  }
  if (!multi || request.command->has(flag::never_queued)) return true;
  if (const Status status = enqueue_request(request, *multi)) {
    context.reply.write_simple_string("QUEUED");
  } else {
    write_error(context.reply, status.error());
  }
  return false;
}

LogSequenceNumber Executor::run_command(const Request& request, const Context& context,
                                        bool is_nested) {
  const Command& command = *request.command;
  CommandCounters& counters = counters_.commands[command.index];
  counters.calls.add();
  if (!is_nested) untimed_commands_.push_back(&counters);

  // An error reply is deferred too, because it can reveal the state of a key.
  LogSequenceNumber required_lsn = 0;
  Call call{context, command, request.arguments, {}};
  CommandResult result = [&] {
    if (command.keys == KeySpec::first && is_valid_key(request.arguments[1])) [[likely]] {
      const Key key{request.arguments[1], request.key_hash, context.client.db};
      call.keys = {&key, 1};
      ++key_count_;
      if (!is_nested) transaction_.begin(Store::get_shard_index(key.hash));
      CommandResult handler_result = command.handler(call);
      if (!is_nested) required_lsn = commit(handler_result);
      return handler_result;
    }
    return command.keys == KeySpec::none ? command.handler(call)
                                         : run_with_keys(call, required_lsn);
  }();
  if (result) [[likely]] {
    return std::max(required_lsn, *result);
  }
  counters.failed.add();
  report_failure(request, context, std::move(result.error()));
  return required_lsn;
}

[[gnu::noinline]] CommandResult Executor::run_with_keys(Call& call,
                                                        LogSequenceNumber& required_lsn) {
  const KeyRange names = find_keys(call.command, call.arguments);
  boost::container::small_vector<Key, 4> keys;
  keys.reserve(names.size());
  ShardSet shards;
  for (const std::string_view name : names) {
    RETURN_IF_ERROR(check_size("key", name, limits::max_key_bytes));
    const Key& key = keys.emplace_back(server_.store.make_key(name, call.client.db));
    server_.store.prefetch_index(key.hash);
    shards.add(Store::get_shard_index(key.hash));
  }
  call.keys = {keys.data(), keys.size()};
  key_count_ += keys.size();
  if (!call.is_nested()) transaction_.begin(shards);
  if (keys.size() > 1) transaction_.prefetch(call.keys);
  CommandResult result = call.command.handler(call);
  if (!call.is_nested()) required_lsn = commit(result);
  return result;
}

void Executor::add_shards(const Request& request, ShardSet& shards) const {
  if (request.command->has(flag::all_shards)) return shards.add_all();
  for (const std::string_view name : find_keys(*request.command, request.arguments)) {
    shards.add(Store::get_shard_index(server_.store.make_key(name).hash));
  }
}

[[gnu::noinline]] void Executor::write_error(ReplyWriter& reply, const Error& error) {
  counters_.errors[std::to_underlying(error.prefix())].add();
  reply.write_error(error.text());
}

void Executor::record_elapsed_time(std::chrono::nanoseconds elapsed) {
  if (untimed_commands_.empty()) return;
  const std::uint64_t share =
      static_cast<std::uint64_t>(elapsed.count()) / untimed_commands_.size();
  for (CommandCounters* counters : untimed_commands_) counters->time_ns.add(share);
  untimed_commands_.clear();
}

[[gnu::noinline]] Status Executor::audit_forced_release(ClientState& client,
                                                        std::string_view description) {
  Result<AuditLine> line = AuditLine::reserve(client, description.size());
  RETURN_IF_ERROR(line);
  line->set_description(description);
  add_audit_line(std::move(*line));
  return {};
}

void Executor::add_audit_line(AuditLine line) {
  audit_lines_.push_back(std::move(line));
  if (!transaction_.is_active()) write_audit_lines();
}

void Executor::log_throttled_warning(std::string_view line) {
  if (transaction_.now() < next_warning_time_) return;
  next_warning_time_ = transaction_.now() + std::chrono::seconds(1);
  logging::write_line(logging::Level::warn, line);
}

[[gnu::noinline]] void Executor::write_audit_lines() {
  for (AuditLine& line : audit_lines_) line.write();
  audit_lines_.clear();
}

}  // namespace holdfast
