"""The adapter for locks that use the server as libraries with no package do.

The hash locks and the semaphores stand for Redisson, the BLPOP lock for python-redis-lock, and the
WATCH lock for suo and older versions of StackExchange.Redis.
"""
import os

import redis

import hash_patterns
from adapter_server import serve
from pattern_client import PatternClient, SubscribingClient, get_time_ms

PERMIT_COUNT = 2


class CountingSemaphore(SubscribingClient):
    def __init__(self, options):
        super().__init__(options)
        self.redis.setnx(self.key, PERMIT_COUNT)

    def request_lock(self, is_waiting):
        return self.run_script('''
            if tonumber(redis.call('GET', KEYS[1])) < 1 then return tonumber(ARGV[1]) end
            redis.call('DECRBY', KEYS[1], 1)''', [self.key], self.ttl_ms)

    def release(self):
        available_count = self.run_script('''
            local available_count = redis.call('INCRBY', KEYS[1], 1)
            redis.call('PUBLISH', ARGV[1], available_count)
            return available_count''', [self.key], self.channel)
        return available_count <= PERMIT_COUNT


class ExpirableSemaphore(CountingSemaphore):
    """A sorted set has each permit's binary ID, scored by its deadline on the client's clock."""

    def __init__(self, options):
        super().__init__(options)
        self.permit = b'\0\r\n\xff' + os.urandom(12)

    def run_permit_script(self, source):
        prologue = '''
            local counter, permits = KEYS[1], KEYS[2]
            local permit, now, ttl, channel = unpack(ARGV)
            local expired = redis.call('ZRANGEBYSCORE', permits, 0, now, 'LIMIT', 0, -1)
            for index = 1, #expired do
              redis.call('ZREM', permits, expired[index])
              redis.call('INCRBY', counter, 1)
            end'''
        return self.run_script(prologue + source, [self.key, f'{self.key}:permits'],
                               self.permit, get_time_ms(), self.ttl_ms, self.channel)

    def request_lock(self, is_waiting):
        return self.run_permit_script(f'''
            local available_count = tonumber(redis.call('GET', counter))
            assert(available_count + redis.call('ZCOUNT', permits, 0, '+inf') == {PERMIT_COUNT},
                   'the counter and the sorted set disagree')
            if available_count < 1 then
              return redis.call('ZRANGE', permits, 0, 0, 'WITHSCORES')[2] - now
            end
            redis.call('DECRBY', counter, 1)
            redis.call('ZADD', permits, now + ttl, permit)''')

    def renew(self):
        return 1 == self.run_permit_script('''
            if not redis.call('ZSCORE', permits, permit) then return 0 end
            redis.call('ZADD', permits, now + ttl, permit)
            return 1''')

    def release(self):
        return 1 == self.run_permit_script('''
            if redis.call('ZREM', permits, permit) == 0 then return 0 end
            redis.call('PUBLISH', channel, redis.call('INCRBY', counter, 1))
            return 1''')


class StringLock(PatternClient):
    def try_acquire(self):
        return bool(self.redis.set(self.key, self.owner, nx=True, ex=self.options.ttl))


class BlpopLock(StringLock):
    """A release pushes an element onto a list, on which the waiters block."""

    def run_as_holder(self, source):
        guard = "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end "
        return 1 == self.run_script(guard + source, [self.key, f'{self.key}:signal'],
                                    self.owner, self.options.ttl)

    def wait(self):
        while not self.try_acquire():
            self.redis.blpop([f'{self.key}:signal'], max(self.redis.pttl(self.key), 10) / 1000)
        return True

    def renew(self):
        return self.run_as_holder("return redis.call('EXPIRE', KEYS[1], ARGV[2])")

    def release(self):
        return self.run_as_holder('''
            redis.call('DEL', KEYS[2])
            redis.call('LPUSH', KEYS[2], 1)
            redis.call('EXPIRE', KEYS[2], 30)
            return redis.call('DEL', KEYS[1])''')


class WatchLock(StringLock):
    transaction = None

    def begin_as_holder(self):
        transaction = self.redis.pipeline()
        transaction.watch(self.key)
        if transaction.get(self.key) != self.owner.encode():
            transaction.reset()
            return False
        self.transaction = transaction
        return True

    def execute_as_holder(self, *command):
        if self.transaction is None and not self.begin_as_holder():
            return False
        transaction, self.transaction = self.transaction, None
        transaction.multi()
        try:
            return transaction.execute_command(*command).execute() == [1]
        except redis.WatchError:
            return False

    def try_acquire(self):
        # A holder that lets its lock expire sends WATCH now, and EXEC once another client has it.
        return super().try_acquire() and (self.options.is_renewed or self.begin_as_holder())

    def renew(self):
        return self.execute_as_holder('PEXPIRE', self.key, self.ttl_ms)

    def release(self):
        return self.execute_as_holder('UNLINK', self.key)


serve({
    'reentrant': hash_patterns.ReentrantLock,
    'fenced': hash_patterns.FencedLock,
    'hash-read': hash_patterns.ReadLock,
    'hash-write': hash_patterns.WriteLock,
    'fair': hash_patterns.FairLock,
    'counting-semaphore': CountingSemaphore,
    'expirable-semaphore': ExpirableSemaphore,
    'blpop': BlpopLock,
    'watch': WatchLock,
})
