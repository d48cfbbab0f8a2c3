#include "tests/simulation/command_generator.hpp"

#include "tests/simulation/process.hpp"

namespace holdfast::simulation {
namespace {

using Operation = Call::Operation;
using Style = LeasePlan::Style;

// The scripts that Redis lock libraries send.
constexpr std::string_view extend_script =
    "if redis.call('get', KEYS[1]) ~= ARGV[1] then return 0 end "
    "return redis.call('pexpire', KEYS[1], ARGV[2])";
constexpr std::string_view release_script =
    "if redis.call('get', KEYS[1]) ~= ARGV[1] then return 0 end return redis.call('del', KEYS[1])";

std::string format_argument(std::string_view text) { return std::string(text); }
std::string format_argument(std::size_t count) { return std::to_string(count); }
std::string format_argument(Duration time) { return std::to_string(time.count()); }
std::string format_argument(Token token) { return std::to_string(std::to_underlying(token)); }
std::string format_argument(const LeaseIdentity& identity) { return format_owner(identity.owner); }

template <typename... Values>
void append_arguments(Call& call, const Values&... values) {
  (call.arguments.push_back(format_argument(values)), ...);
}

template <typename... Values>
Call make_call(Operation operation, std::vector<KeyId> keys, const Values&... values) {
  Call call{.operation = operation, .keys = std::move(keys)};
  call.arguments.reserve(12);
  append_arguments(call, values...);
  return call;
}

// Makes a command on the keys of `plan`, by its owner.
template <typename... Values>
Call make_call(Operation operation, const LeasePlan& plan, const Values&... values) {
  Call call = make_call(operation, plan.keys, values...);
  call.identity.owner = plan.identity.owner;
  return call;
}

std::string_view get_first_key_name(const LeasePlan& plan) {
  return get_key_name(plan.keys.front());
}

void append_keys(Call& call) {
  for (const KeyId key : call.keys) append_arguments(call, get_key_name(key));
}

Call with_counted_keys(Call call) {
  append_arguments(call, "KEYS", call.keys.size());
  append_keys(call);
  return call;
}

void append_ttl(Call& call, Duration ttl) {
  call.ttl = ttl;
  ttl % 1s == 0ms ? append_arguments(call, "EX", static_cast<std::size_t>(ttl / 1s))
                  : append_arguments(call, "PX", ttl);
}

void append_token(Call& call, Token token) {
  if (token == Token::none) return;
  call.identity.token = token;
  append_arguments(call, "TOKEN", token);
}

void append_with_info(Call& call) {
  call.with_info = true;
  append_arguments(call, "WITHINFO");
}

}  // namespace

WorkloadConfig::WorkloadConfig(Simulator& simulator, Duration unit)
    : time_unit(unit),
      key_count(simulator.one_of<std::size_t>({1, 2, 3, 3})),
      block_odds(simulator.one_of<std::size_t>({1, 2, 2, 6})),
      string_odds(simulator.one_of<std::size_t>({0, 8, 3})),
      force_odds(simulator.one_of<std::size_t>({0, 40, 10})),
      client_fault_odds(simulator.one_of<std::size_t>({0, 40, 12})),
      shortening_odds(simulator.one_of<std::size_t>({0, 0, 0, 0, 0, 40})),
      allows_unbounded_waits(simulator.one_in(2)) {}

Duration CommandGenerator::draw_ttl() {
  return workload_.time_unit * simulator_.one_of({1, 2, 2, 4, 4, 5, 8, 10, 16, 30}) /
         simulator_.one_of({1, 1, 3});
}

LeasePlan CommandGenerator::generate_lease_plan() {
  LeasePlan plan{Style::single, {draw_key()}, Mode::exclusive, {}, draw_ttl()};
  if (simulator_.one_in(workload_.string_odds)) {
    plan.style = Style::string;
    if (!workload_.allows_unbounded_waits && simulator_.one_in(5)) plan.ttl = infinite_ttl;
  } else if (simulator_.one_in(7)) {
    plan.style = Style::batch;
    plan.keys.push_back(draw_key());
  } else if (get_first_key_name(plan) == "semaphore") {
    plan.mode = simulator_.one_in(8) ? simulator_.one_of({Mode{3}, Mode::shared}) : Mode{2};
  } else if (get_first_key_name(plan) == "rwlock" && !simulator_.one_in(3)) {
    plan.mode = Mode::shared;
  }
  plan.identity.owner = history_.add_owner(plan.mode);
  return plan;
}

Call CommandGenerator::generate_acquire(const LeasePlan& plan) {
  if (plan.style == Style::single) return generate_lock(plan);
  if (plan.style == Style::string)
    return generate_set(plan, simulator_.one_in(workload_.force_odds));
  Call call = make_call(Operation::lock, plan, "MLOCK", plan.identity);
  append_ttl(call, plan.ttl);
  return with_counted_keys(std::move(call));
}

Call CommandGenerator::generate_lock(const LeasePlan& plan) {
  Call call = make_call(Operation::lock, plan, "LOCK", get_first_key_name(plan), plan.identity);
  call.ttl = default_ttl;
  if (plan.ttl > default_ttl || !simulator_.one_in(8)) append_ttl(call, plan.ttl);
  if (plan.mode == Mode::shared) append_arguments(call, "SHARED");
  if (is_limit(plan.mode)) append_arguments(call, "LIMIT", static_cast<std::size_t>(plan.mode));
  if (simulator_.one_in(6)) append_arguments(call, "LABEL", simulator_.one_of({"Alice", "Bob"}));
  if (simulator_.one_in(4)) append_with_info(call);

  const Token latest = history_.keys[plan.keys.front()].latest_token;
  if (latest != Token::none && simulator_.one_in(workload_.force_odds)) {
    call.takeover_token = latest;
    append_arguments(call, "TAKEOVER", latest);
  } else if (simulator_.one_in(workload_.block_odds)) {
    call.block_timeout =
        workload_.allows_unbounded_waits && simulator_.one_in(4) ? 0ms : draw_ttl();
    append_arguments(call, "BLOCK", *call.block_timeout);
  }
  return call;
}

Call CommandGenerator::generate_set(const LeasePlan& plan, bool overwrites) {
  const Operation operation = overwrites ? Operation::set : Operation::set_absent;
  const bool expires = plan.ttl != infinite_ttl;
  const char* name = overwrites ? "MSET" : simulator_.one_of({"SETNX", "MSETNX"});
  Call call =
      make_call(operation, plan, expires ? "SET" : name, get_first_key_name(plan), plan.identity);
  call.ttl = infinite_ttl;
  if (expires && !overwrites) append_arguments(call, "NX");
  if (expires) append_ttl(call, plan.ttl);
  return call;
}

void CommandGenerator::maybe_add_token(Call& call, const LeasePlan& plan) {
  if (simulator_.one_in(2)) append_token(call, plan.identity.token);
}

Call CommandGenerator::generate_renewal(const LeasePlan& plan) {
  const Duration ttl = plan.ttl == infinite_ttl || simulator_.one_in(3) ? draw_ttl() : plan.ttl;
  if (plan.style == Style::string) {
    Call call = simulator_.one_in(2)
                    ? make_call(Operation::reschedule, plan, "SET", get_first_key_name(plan),
                                plan.identity, "IFEQ", plan.identity, "PX", ttl)
                    : make_call(Operation::reschedule, plan, "EVAL", extend_script, "1",
                                get_first_key_name(plan), plan.identity, ttl);
    call.ttl = ttl;
    return call;
  }
  const bool batch = plan.style == Style::batch;
  Call call = batch ? make_call(Operation::touch, plan, "MTOUCH", plan.identity)
                    : make_call(Operation::touch, plan, simulator_.one_of({"TOUCH", "RENEW"}),
                                get_first_key_name(plan), plan.identity);
  call.min_ttl = plan.ttl;
  if (!simulator_.one_in(3)) append_ttl(call, ttl);
  if (batch) return with_counted_keys(std::move(call));
  maybe_add_token(call, plan);
  if (simulator_.one_in(12)) append_with_info(call);
  return call;
}

Call CommandGenerator::generate_release(const LeasePlan& plan) {
  const std::string_view key = get_first_key_name(plan);
  if (plan.style == Style::batch) {
    Call call = make_call(Operation::release, plan, "MUNLOCK", plan.identity);
    // A duplicate key's second release would fail, which the checks would take for an early end.
    if (call.keys.front() == call.keys.back()) call.keys.pop_back();
    return with_counted_keys(std::move(call));
  }
  switch (plan.style == Style::string ? simulator_.draw_below(4) : 3) {
    case 0:
      return make_call(Operation::release, plan, "DELEX", key, "IFEQ", plan.identity);
    case 1:
      return make_call(Operation::release, plan, "DELIFEQ", key, plan.identity);
    case 2:
      return make_call(Operation::release, plan, "EVAL", release_script, "1", key, plan.identity);
    default:
      Call call = make_call(Operation::release, plan, "UNLOCK", key, plan.identity);
      maybe_add_token(call, plan);
      return call;
  }
}

Call CommandGenerator::generate_token_check(const LeasePlan& plan) {
  if (plan.identity.token == Token::none) return generate_read();
  Call call = make_call(Operation::is_locked, plan, "ISLOCKED", get_first_key_name(plan));
  call.keys.resize(1);
  append_token(call, plan.identity.token);
  return call;
}

std::vector<Call> CommandGenerator::generate_replacement(LeasePlan plan) {
  plan.keys.resize(1);
  // UNLOCK releases a lease of any style, and a script can call it.
  plan.style = Style::single;
  const Call info = make_call(Operation::info, plan.keys, "LOCKINFO", get_first_key_name(plan));
  const Call release = generate_release(plan);
  plan = {
      Style::single, plan.keys, Mode::exclusive, {history_.add_owner(Mode::exclusive)}, draw_ttl()};
  const bool overwrites = workload_.force_odds != 0 && simulator_.one_in(2);
  Call acquire =
      overwrites || simulator_.one_in(2) ? generate_set(plan, overwrites) : generate_lock(plan);
  acquire.block_timeout.reset();
  return {info, release, acquire, info};
}

Call CommandGenerator::generate_read() {
  const KeyId key = draw_key();
  const std::string_view name = get_key_name(key);
  const std::size_t choice = simulator_.draw_below(16);
  if (choice < 4) return make_call(Operation::is_locked, {key}, "ISLOCKED", name);
  if (choice < 8) return make_call(Operation::info, {key}, "LOCKINFO", name);
  if (choice < 9) return make_call(Operation::get, {key}, "GET", name);
  if (choice < 11) {
    Call call =
        make_call(Operation::exists, {key}, simulator_.one_of({"EXISTS", "TTL", "PTTL"}), name);
    if (call.arguments[0] != "EXISTS") call.failure_reply = "-2";
    return call;
  }
  if (choice < 12) {
    return make_call(Operation::other, std::vector<KeyId>(), "GETRANGE", name, "0", "1");
  }
  if (choice >= 14) return generate_keyspace_command();
  Call call = choice < 13 ? make_call(Operation::is_locked, {key, draw_key()}, "MISLOCKED")
                          : make_call(Operation::get, {key, draw_key()}, "MGET");
  append_keys(call);
  return call;
}

Call CommandGenerator::generate_keyspace_command() {
  std::vector<KeyId> keys;
  const std::size_t choice = simulator_.draw_below(8);
  if (choice >= 4) {
    return make_call(Operation::other, keys,
                     simulator_.one_of({"PURGE", "PURGE", "DBSIZE", "FLUSHALL", "FLUSHDB"}));
  }
  for (std::size_t name = 0; name < workload_.key_count; ++name) {
    keys.push_back(make_key_id(db_, name));
  }
  if (choice < 2) return make_call(Operation::list_leases, keys, "LOCKS");
  return choice < 3 ? make_call(Operation::list_keys, keys, "KEYS", "*")
                    : make_call(Operation::list_keys, keys, "SCAN", "0", "COUNT", "100");
}

Call CommandGenerator::generate_forced_command() {
  if (simulator_.one_in(12)) {
    return make_call(Operation::end_grace, std::vector<KeyId>(), "GRACE", "END", "FORCE");
  }
  const KeyId key = draw_key();
  const std::string_view name = get_key_name(key);
  const std::size_t choice = simulator_.draw_below(9);
  if (choice < 1) return make_call(Operation::purge, {key}, "PURGE", "MATCH", name, "FORCE");
  if (choice < 2)
    return make_call(Operation::release, {key}, simulator_.one_of({"DEL", "UNLINK", "DELEX"}),
                     name);
  if (choice < 3) {
    const bool uses_seconds = simulator_.one_in(2);
    Call call = make_call(Operation::reschedule, {key}, uses_seconds ? "EXPIRE" : "PEXPIRE", name);
    call.ttl = uses_seconds ? 1s : draw_ttl();
    uses_seconds ? append_arguments(call, "1") : append_arguments(call, call.ttl);
    return call;
  }
  Call call = make_call(choice < 5 ? Operation::release : Operation::revoke, {key}, "REVOKE", name);
  if (call.operation == Operation::release) append_arguments(call, "NOW");
  if (simulator_.one_in(2)) append_token(call, history_.keys[key].latest_token);
  return call;
}

Call CommandGenerator::generate_cold_key_lock() {
  if (!workload_.do_all_keys_expire() && simulator_.one_in(6)) {
    return generate_set({Style::string,
                         {draw_cold_key()},
                         Mode::exclusive,
                         {history_.add_owner(Mode::exclusive)},
                         infinite_ttl},
                        false);
  }
  const Mode mode = simulator_.one_of({Mode::exclusive, Mode::shared});
  return generate_lock(
      {Style::single, {draw_cold_key()}, mode, {history_.add_owner(mode)}, draw_ttl()});
}

std::vector<Call> CommandGenerator::generate_shortening() {
  const LeasePlan plan{simulator_.one_of({Style::single, Style::string}),
                       {draw_cold_key()},
                       Mode::exclusive,
                       {history_.add_owner(Mode::exclusive)},
                       30 * workload_.time_unit};
  const Duration ttl = draw_ttl();
  Call expire =
      make_call(Operation::reschedule, plan.keys, "PEXPIRE", get_first_key_name(plan), ttl);
  expire.ttl = ttl;
  return {generate_acquire(plan), expire,
          make_call(Operation::info, plan.keys, "LOCKINFO", get_first_key_name(plan))};
}

Call CommandGenerator::generate_cold_key_read() {
  const KeyId key = draw_cold_key();
  return make_call(Operation::info, {key}, "LOCKINFO", get_key_name(key));
}

}  // namespace holdfast::simulation
