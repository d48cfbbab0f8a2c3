#include "tests/simulation/lock_scripts.hpp"

#include <array>
#include <utility>

namespace holdfast::simulation {
namespace {

constexpr const char* lock_prologue = R"(
local call, lock = redis.call, KEYS[1]
local action, owner, ttl, option = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4]
local status, number = 0, 0
local function extend(key)
  if call('pttl', key) < ttl then call('pexpire', key, ttl) end
end)";

constexpr const char* time_prologue = R"(
local time = call('time')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local expired_count = call('zremrangebyscore', lock, '-inf', now)
local is_holder = call('zscore', lock, owner))";

constexpr const char* reentrant_body = R"(
local is_holder = call('hexists', lock, owner) == 1
if action == 'acquire' and (is_holder or call('hlen', lock) == 0) then
  if option ~= '' then number = call('incr', option) end
  call('hincrby', lock, owner, 1)
  extend(lock)
  status = is_holder and 2 or 1
elseif action == 'renew' and is_holder then
  extend(lock)
  status = 1
elseif action == 'release' and call('get', option) then
  status = 2
elseif action == 'release' and is_holder then
  if call('hincrby', lock, owner, -1) == 0 then
    call('del', lock)
    call('publish', 'objects:reentrant', 'message published')
  end
  call('set', option, 1, 'px', ttl)
  status = 1
end
return {status, call('hkeys', lock), number})";

constexpr const char* read_write_body = R"(
local function get_timeout_key(holder) return lock .. ':timeout:' .. holder end
local is_holder, has_conflict = false, false
for _, holder in ipairs(call('hkeys', lock)) do
  if not call('get', get_timeout_key(holder)) then
    call('hdel', lock, holder)
  elseif holder == owner then
    is_holder = true
  elseif option == 'write' or call('hget', lock, holder) == 'write' then
    has_conflict = true
  end
end
if action == 'acquire' and not is_holder and not has_conflict then
  call('set', get_timeout_key(owner), 1)
  call('hset', lock, owner, option)
  status = 1
elseif is_holder and action ~= 'inspect' then
  status = action == 'acquire' and 2 or 1
end
if status > 0 and action == 'release' then
  call('hdel', lock, owner)
  call('del', get_timeout_key(owner))
elseif status > 0 then
  extend(get_timeout_key(owner))
  extend(lock)
end
return {status, call('hkeys', lock), number})";

constexpr const char* sorted_body = R"(
if action == 'release' then
  status = call('zrem', lock, owner)
elseif action ~= 'inspect' and is_holder or action == 'acquire' and call('zcard', lock) == 0 then
  call('zadd', lock, now + ttl, owner)
  call('pexpireat', lock, now + ttl)
  status = action == 'acquire' and is_holder and 2 or 1
end
return {status, call('zrange', lock, 0, -1), number})";

constexpr const char* permits_body = R"(
local counter = lock .. ':available'
if not call('get', counter) then call('set', counter, option) end
if expired_count > 0 then call('incrby', counter, expired_count) end
if action == 'release' and is_holder then
  call('incr', counter)
  status = call('zrem', lock, owner)
elseif action ~= 'inspect' and is_holder then
  call('zadd', lock, 'xx', now + ttl, owner)
  status = action == 'acquire' and 2 or 1
elseif action == 'acquire' and tonumber(call('get', counter)) > 0 then
  call('decr', counter)
  status = call('zadd', lock, now + ttl, owner)
end
return {status, call('zrange', lock, 0, -1), call('get', counter) + call('zcard', lock)})";

}  // namespace

// A trace shows only the first line of a script.
const std::string& get_lock_script(ScriptLock lock) {
  using namespace std::string_literals;
  static const std::array scripts{"--reentrant"s + lock_prologue + reentrant_body,
                                  "--read_write"s + lock_prologue + read_write_body,
                                  "--sorted"s + lock_prologue + time_prologue + sorted_body,
                                  "--permits"s + lock_prologue + time_prologue + permits_body};
  return scripts.at(std::to_underlying(lock));
}

}  // namespace holdfast::simulation
