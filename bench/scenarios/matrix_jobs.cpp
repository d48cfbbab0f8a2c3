#include "bench/scenarios/matrix_jobs.hpp"

#include <algorithm>
#include <cctype>

#include "bench/scenarios/matrix_object_jobs.hpp"

namespace holdfast::bench {
namespace {

using Jobs = std::vector<MatrixJob>;

constexpr const char* hour_ms = "3600000";
constexpr const char* get_script = "return redis.call('get', KEYS[1])";

Jobs make_lease_jobs(const StepBuilder& build) {
  const Step lock = build("LOCK N O PX 30000", reply_token);
  const Step unlock = build("UNLOCK N O", reply_one);
  const Step set = build("SET N O NX PX 30000", reply_ok);
  const Steps set_delex = {set, build("DELEX N IFEQ O", reply_one)};
  const Steps renew = {build("SET K O IFEQ O PX 3600000", reply_ok)};
  const auto make_lock_job = [&](const std::string& options) -> MatrixJob {
    return {{append_arguments(lock, split(options, " ")), unlock},
            set_delex,
            ExecutionMode::script,
            options};
  };
  return {
      {{lock, unlock}, set_delex},
      make_lock_job("LABEL Alice"),
      make_lock_job("SHARED"),
      make_lock_job("LIMIT 3"),
      make_lock_job("BLOCK 1000"),
      {{build("TOUCH K O PX 3600000", reply_one)}, renew},
      {{build("RENEW K O PX 3600000", reply_one)}, renew},
      {{build("ISLOCKED K", reply_one)}, {build("EXISTS K", reply_one)}},
      {{build("LOCKINFO K", "<any>held<any>age_ms\r\n:<any>\r\n")},
       {build("GET K", owner_reply), build("PTTL K", reply_token)}},
      {{lock, build("REVOKE N NOW", reply_one)},
       {set, build("DEL N", reply_one)},
       ExecutionMode::script,
       "logged"},
  };
}

Jobs make_batch_jobs(const StepBuilder& build) {
  const std::string all_ones = make_array_reply(keys_per_batch, reply_one);
  const Step lock =
      build("MLOCK O PX 30000 KEYS 10 N+", make_array_reply(keys_per_batch, reply_token));
  const Step unlock = build("MUNLOCK O KEYS 10 N+", all_ones);
  const Step set = build("MSETEX 10 N=O NX PX 30000", reply_one);
  const Step del = build("DEL N+", ":10\r\n");
  const Step get = build("MGET N+", make_array_reply(keys_per_batch, owner_reply));
  const auto make_job = [](Steps holdfast_steps, Steps redis_steps,
                           const char* note = "10 keys") -> MatrixJob {
    return {std::move(holdfast_steps), std::move(redis_steps), ExecutionMode::script, note};
  };
  return {
      make_job({lock, unlock}, {set, del}),
      make_job({lock, build("MTOUCH O PX 30000 KEYS 10 N+", all_ones), unlock},
               {set, build("MSETEX 10 N=O XX PX 30000", reply_one), del}),
      make_job({lock, build("MISLOCKED N+", all_ones), unlock}, {set, get, del}),
      make_job({lock, get, unlock}, {set, get, del}),
      make_job({build("MSET N=O", reply_ok), del}, {}, "10 keys, synced"),
      make_job({build("MSETNX N=O", reply_one), del}, {}, "10 keys, synced"),
  };
}

Jobs make_string_jobs(const StepBuilder& build) {
  const Step set = build("SET N O NX PX 30000", reply_ok);
  const Step delex = build("DELEX N IFEQ O", reply_one);
  const Step del = build("DEL N", reply_one);
  const auto make_synced_job = [](Steps steps) -> MatrixJob {
    return {std::move(steps), {}, ExecutionMode::script, "synced"};
  };
  return {
      {{set, delex}},
      {{set, build("DELIFEQ N O", reply_one)}, {set, delex}},
      {{set, del}},
      {{set, build("UNLINK N", reply_one)}},
      make_synced_job({build("SETNX N O", reply_one), del}),
      {{build("SET K O IFEQ O PX 3600000", reply_ok)}, {}, ExecutionMode::script, "IFEQ"},
      {{build("GET K", owner_reply)}},
      {{build("GETRANGE K 9 12", "$4\r\n5e1f\r\n")}},
      {{build("EXISTS K", reply_one)}},
      {{build("EXPIRE K 3600", reply_one)}},
      {{build("PEXPIRE K 3600000", reply_one)}},
      {{build("TTL K", reply_token)}},
      {{build("PTTL K", reply_token)}},
      {{build("EXPIRETIME K", reply_token)}},
      {{build("PEXPIRETIME K", reply_token)}},
      {{build("GETEX K PX 3600000", owner_reply)}},
      {{build("SUBSTR K 9 12", "$4\r\n5e1f\r\n")}},
      {{build("STRLEN K", ":36\r\n")}},
      {{build("SETEX N 30 O", reply_ok), del}},
      {{build("PSETEX N 30000 O", reply_ok), build("GETDEL N", owner_reply)}},
      make_synced_job({set, build("GETSET N O", owner_reply), del}),
      make_synced_job({set, build("PERSIST N", reply_one), del}),
      make_synced_job({set, build("EXPIREAT N 4000000000", reply_one), del}),
      make_synced_job({set, build("PEXPIREAT N 4000000000000", reply_one), del}),
      make_synced_job({build("INCR N", reply_one), build("DECR N", reply_zero), del}),
      make_synced_job({build("INCRBY N 2", ":2\r\n"), build("DECRBY N 2", reply_zero), del}),
  };
}

// The patterns match no key, so that the scan is measured and not the size of the reply.
Jobs make_keyspace_jobs(const StepBuilder& build) {
  const Step size = build("DBSIZE", reply_token);
  const Step scan = build("SCAN 0 COUNT 10", "*2\r\n<any>lock:<any>");
  const Step keys = build("KEYS none:*", "*0\r\n");
  return {
      {{size}, {}, ExecutionMode::multi},
      {{build("PURGE", reply_zero)}, {size}, ExecutionMode::multi},
      {{scan}, {}, ExecutionMode::multi},
      {{build("LOCKS LIMIT 10", "*10\r\n<any>lock:<any>")},
       {scan},
       ExecutionMode::multi,
       "LIMIT 10"},
      {{keys}, {}, ExecutionMode::multi, "", true},
      {{build("LOCKS MATCH none:*", "*0\r\n")}, {keys}, ExecutionMode::multi, "MATCH", true},
      {{build("PURGE MATCH none:* FORCE", reply_zero)},
       {keys},
       ExecutionMode::multi,
       "MATCH, logged",
       true},
  };
}

Jobs make_connection_jobs(const StepBuilder& build) {
  const auto make_direct_job = [](Steps steps) -> MatrixJob {
    return {std::move(steps), {}, ExecutionMode::direct};
  };
  const auto make_single_step_job = [&](std::string_view line, std::string_view expected,
                                        bool is_slow = false) {
    return MatrixJob{{build(line, expected)}, {}, ExecutionMode::multi, "", is_slow};
  };
  const Step multi = build("MULTI", reply_ok);
  return {
      make_direct_job({build("SUBSCRIBE __keyspace@0__:doc", "<any>\nsubscribe<any>:1\r\n"),
                       build("UNSUBSCRIBE __keyspace@0__:doc", "<any>\nunsubscribe<any>:0\r\n")}),
      make_direct_job(
          {build("PSUBSCRIBE __keyspace@0__:doc*", "<any>\npsubscribe<any>:1\r\n"),
           build("PUNSUBSCRIBE __keyspace@0__:doc*", "<any>\npunsubscribe<any>:0\r\n")}),
      make_direct_job({multi, build("EXEC", "*0\r\n")}),
      make_direct_job({multi, build("DISCARD", reply_ok)}),
      make_direct_job({build("WATCH K", reply_ok), build("UNWATCH", reply_ok)}),
      {{build("PUBLISH waiters released", reply_zero)}},
      make_single_step_job("PUBSUB NUMSUB waiters", "<any>waiters\r\n:0\r\n"),
      make_single_step_job("PUBSUB NUMPAT", reply_zero),
      {{build("TIME", "*2\r\n$10\r\n<token>\r\n<any>")}},
      make_single_step_job("HELLO", "<any>proto\r\n:<any>"),
      make_direct_job({build("AUTH default any", reply_ok)}),
      make_single_step_job("ACL WHOAMI", "$7\r\ndefault\r\n"),
      {{build("PING", "+PONG\r\n")}},
      {{build("ECHO O", owner_reply)}},
      make_single_step_job("SELECT 0", reply_ok),
      make_single_step_job("CLIENT ID", reply_token),
      {{build("CLIENT SETNAME app", reply_ok), build("CLIENT GETNAME", "$3\r\napp\r\n")},
       {},
       ExecutionMode::multi},
      make_single_step_job("CLIENT SETINFO LIB-NAME bench", reply_ok),
      make_single_step_job("CLIENT LIST", "<any>id=<any>", true),
      make_single_step_job("CLIENT KILL ID 999999999", reply_zero, true),
      make_single_step_job("INFO", "<any>connected_clients:<any>", true),
      make_single_step_job("ROLE", "*3\r\n$6\r\nmaster\r\n<any>"),
      make_single_step_job("CONFIG GET maxmemory", "<any>maxmemory\r\n$<any>"),
      {{make_step({"CONFIG", "SET", "notify-keyspace-events", ""}, reply_ok)},
       {},
       ExecutionMode::multi},
      make_single_step_job("COMMAND", "*<any>\r\npexpire\r\n<any>", true),
      make_single_step_job("COMMAND COUNT", reply_token),
      make_single_step_job("COMMAND DOCS get", "<any>summary<any>"),
      make_single_step_job("COMMAND INFO get", "*1\r\n*10\r\n$3\r\nget\r\n<any>"),
      make_single_step_job("COMMAND GETKEYS GET doc", "*1\r\n$3\r\ndoc\r\n"),
  };
}

// These jobs run last, because the final two flush the scripts and reset the protocol version.
Jobs make_script_jobs(const StepBuilder& build, const std::string& digest) {
  const auto make_eval_job = [&](const std::string& command, const std::string& script) {
    Step step = build(command + " script 1 K", owner_reply);
    step.command[1] = script;
    return MatrixJob{{step}, {}, ExecutionMode::multi};
  };
  const Step load = make_step({"SCRIPT", "LOAD", get_script}, "$40\r\n" + digest + "\r\n");
  return {
      make_eval_job("EVAL", get_script),
      make_eval_job("EVAL_RO", get_script),
      make_eval_job("EVALSHA", digest),
      make_eval_job("EVALSHA_RO", digest),
      {{load}, {}, ExecutionMode::multi},
      {{build("SCRIPT EXISTS " + digest, "*1\r\n:1\r\n")}, {}, ExecutionMode::multi},
      {{load, build("SCRIPT FLUSH", reply_ok)}, {}, ExecutionMode::multi, "", true},
      {{build("RESET", "+RESET\r\n")}, {}, ExecutionMode::direct},
  };
}

// Returns the command name with its subcommand, if any, such as "CLIENT ID".
std::string get_command_name(const Step& step) {
  const StringList containers = {"ACL", "CLIENT", "COMMAND", "CONFIG", "PUBSUB", "SCRIPT"};
  const StringList& command = step.command;
  const bool has_subcommand = command.size() > 1 && std::ranges::contains(containers, command[0]);
  return has_subcommand ? command[0] + ' ' + command[1] : command[0];
}

std::string make_padded_key(std::string_view kind, size_t bytes) {
  return std::format("{:-<{}}{}", std::format("lock:{}", kind), bytes - id_placeholder.size(),
                     id_placeholder);
}

}  // namespace

std::string normalize_command_name(std::string_view listed_name) {
  std::string name;
  for (const char c : listed_name) name += c == '|' ? ' ' : static_cast<char>(std::toupper(c));
  return name;
}

std::string MatrixJob::format_name() const {
  StringList names;
  for (const Step& step : holdfast_steps) names.push_back(get_command_name(step));
  return std::format("{}{}", join(names, ", "), note.empty() ? "" : " (" + note + ")");
}

bool MatrixJob::uses_command(std::string_view command) const {
  const std::string requested = normalize_command_name(command);
  return std::ranges::any_of(holdfast_steps, [&](const Step& step) {
    return step.command[0] == requested || get_command_name(step) == requested;
  });
}

MatrixKeys::MatrixKeys(size_t key_bytes, Server& holdfast, Server& redis)
    : persistent_key(make_padded_key("doc", key_bytes)),
      transient_key(make_padded_key("new", key_bytes)),
      object_key_prefix(std::format("{:-<{}}", "lock:object", key_bytes - 1)),
      digest(load_script(holdfast, get_script)) {
  load_script(redis, get_script);
}

Step MatrixKeys::make_persistent_lock() const {
  return make_conditional_commands({hour_ms, persistent_key}).lock;
}

std::vector<MatrixJob> make_matrix_jobs(const MatrixKeys& keys) {
  const StepBuilder build(keys);
  Jobs jobs;
  for (const Jobs& family :
       {make_lease_jobs(build), make_batch_jobs(build), make_string_jobs(build),
        make_object_jobs(build), make_keyspace_jobs(build), make_connection_jobs(build),
        make_script_jobs(build, keys.digest)}) {
    jobs.append_range(family);
  }
  return jobs;
}

}  // namespace holdfast::bench
