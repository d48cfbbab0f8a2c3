"""Locks that keep their state as Redisson's do: a hash with a hold count for each owner."""
import uuid

from pattern_client import SubscribingClient, get_time_ms

PROLOGUE = '''
local lock, owner, ttl, channel = KEYS[1], ARGV[1], ARGV[2], ARGV[3]
local function is_holder() return redis.call('HEXISTS', lock, owner) == 1 end
local function is_free() return redis.call('EXISTS', lock) == 0 end
local function add_hold()
  redis.call('HINCRBY', lock, owner, 1)
  redis.call('PEXPIRE', lock, ttl)
end
'''

# A marker key stores the result, so that a resent release does not remove a second hold.
RELEASE_EPILOGUE = '''
local result = redis.call('GET', KEYS[2])
if not result then
  result = 0
  if is_holder() then
    remove_hold(redis.call('HINCRBY', lock, owner, -1))
    result = 1
  end
  redis.call('SET', KEYS[2], result, 'PX', 16000)
end
return tonumber(result)
'''


class ReentrantLock(SubscribingClient):
    """Each acquisition enters the lock twice, and each release leaves it twice."""

    entry_count = 2
    acquire_script = '''
        if not is_free() and not is_holder() then return redis.call('PTTL', lock) end
        add_hold()'''
    renew_script = '''
        return is_holder() and redis.call('PEXPIRE', lock, ttl)'''
    release_script = '''
        local function remove_hold(holds_left)
          if holds_left > 0 then return redis.call('PEXPIRE', lock, ttl) end
          redis.call('DEL', lock)
          redis.call('PUBLISH', channel, 0)
        end'''

    def run_lock_script(self, source, other_keys=(), *other_arguments):
        return self.run_script(PROLOGUE + source, [self.key, *other_keys],
                               self.owner, self.ttl_ms, self.channel, *other_arguments)

    def enter(self, is_waiting):
        return self.run_lock_script(self.acquire_script)

    def request_lock(self, is_waiting):
        timeout_ms = self.enter(is_waiting)
        if timeout_ms is None:
            for _ in range(self.entry_count - 1):
                assert self.enter(is_waiting=False) is None, 'the holder could not enter again'
        return timeout_ms

    def renew(self):
        return self.run_lock_script(self.renew_script) == 1

    def leave(self):
        marker = f'{self.key}:release:{uuid.uuid4().hex}'
        script = self.release_script + RELEASE_EPILOGUE
        result, resent_result = (self.run_lock_script(script, [marker]) for _ in range(2))
        assert resent_result == result, f'a resent release returned {resent_result}'
        self.redis.delete(marker)
        return result == 1

    def release(self):
        return all(self.leave() for _ in range(self.entry_count))


class FencedLock(ReentrantLock):
    acquire_script = '''
        if not is_free() and not is_holder() then return {redis.call('PTTL', lock)} end
        add_hold()
        return {-1, redis.call('INCR', KEYS[2])}'''

    def enter(self, is_waiting):
        reply = self.run_lock_script(self.acquire_script, [f'{self.key}:fence'])
        if len(reply) == 1:
            return reply[0]
        self.token = reply[1]
        return None

    def get_grant_reply(self):
        return self.token


class WriteLock(ReentrantLock):
    acquire_script = '''
        local mode = redis.call('HGET', lock, 'mode')
        if mode and not (mode == 'write' and is_holder()) then return redis.call('PTTL', lock) end
        redis.call('HSET', lock, 'mode', 'write')
        add_hold()'''


class ReadLock(ReentrantLock):
    """Each hold also has a string key with its own TTL, which no script declares.

    The loops start from a string, as HGET returns it. Lua 5.4 would then count in floats, and
    name the key of the first hold with `1.0`.
    """

    hold_keys = '''
        local function get_hold_key(reader, number)
          return lock .. ':' .. reader .. ':' .. number
        end
        local function for_each_hold(reader, visit)
          for number = redis.call('HGET', lock, reader), 1, -1 do
            visit(get_hold_key(reader, number))
          end
        end'''
    acquire_script = hold_keys + '''
        if redis.call('HGET', lock, 'mode') == 'write' then return redis.call('PTTL', lock) end
        redis.call('HSET', lock, 'mode', 'read')
        local hold_key = get_hold_key(owner, redis.call('HINCRBY', lock, owner, 1))
        redis.call('SET', hold_key, 1)
        redis.call('PEXPIRE', hold_key, ttl)
        redis.call('PEXPIRE', lock, math.max(redis.call('PTTL', lock), ttl))'''
    renew_script = hold_keys + '''
        if not is_holder() then return 0 end
        for_each_hold(owner, function(hold_key) redis.call('PEXPIRE', hold_key, ttl) end)
        return redis.call('PEXPIRE', lock, ttl)'''
    release_script = hold_keys + '''
        local function remove_hold(holds_left)
          redis.call('DEL', get_hold_key(owner, holds_left + 1))
          if holds_left == 0 then redis.call('HDEL', lock, owner) end
          local longest_ttl = 0
          for _, field in ipairs(redis.call('HKEYS', lock)) do
            if field ~= 'mode' then
              for_each_hold(field, function(hold_key)
                longest_ttl = math.max(longest_ttl, redis.call('PTTL', hold_key))
              end)
            end
          end
          if redis.call('HLEN', lock) > 1 and longest_ttl > 0 then
            return redis.call('PEXPIRE', lock, longest_ttl)
          end
          redis.call('DEL', lock)
          redis.call('PUBLISH', channel, 0)
        end'''


class FairLock(ReentrantLock):
    """A list orders the waiters, and a sorted set has the time at which each is presumed dead."""

    acquire_script = '''
        local queue, deadlines, now, is_waiting = lock .. ':queue', KEYS[2], ARGV[4], ARGV[5] == '1'
        if is_holder() then return add_hold() end
        for _, waiter in ipairs(redis.call('ZRANGEBYSCORE', deadlines, '-inf', now)) do
          redis.call('LREM', queue, 0, waiter)
          redis.call('ZREM', deadlines, waiter)
        end
        local head = redis.call('LINDEX', queue, 0)
        if is_free() and (not head or head == owner) then
          redis.call('LPOP', queue)
          redis.call('ZREM', deadlines, owner)
          for _, waiter in ipairs(redis.call('LRANGE', queue, 0, -1)) do
            redis.call('ZINCRBY', deadlines, ttl, waiter)
          end
          return add_hold()
        end
        if is_waiting and redis.call('ZADD', deadlines, now + 2 * ttl, owner) == 1 then
          redis.call('RPUSH', queue, owner)
        end
        return is_free() and tonumber(ttl) or redis.call('PTTL', lock)'''
    release_script = '''
        local function remove_hold(holds_left)
          if holds_left > 0 then return end
          redis.call('DEL', lock)
          local head = redis.call('LINDEX', lock .. ':queue', 0)
          if head then redis.call('PUBLISH', channel .. ':' .. head, 0) end
        end'''

    def enter(self, is_waiting):
        return self.run_lock_script(self.acquire_script, [f'{self.key}:deadlines'],
                                    get_time_ms(), int(is_waiting))

    def count_waiters(self):
        return self.redis.llen(f'{self.key}:queue')
