"""What the locks of patterns.py have in common."""
import time
import uuid

import redis

from adapter_server import PORT


class PatternClient:
    def __init__(self, options):
        self.redis = redis.Redis('127.0.0.1', PORT, protocol=2 + options.index % 2)
        self.redis.ping()
        self.options = options
        self.key = options.key
        self.ttl_ms = options.ttl * 1000
        self.owner = uuid.uuid4().hex

    def run_script(self, source, keys, *arguments):
        return self.redis.register_script(source)(keys, arguments)


class SubscribingClient(PatternClient):
    """`request_lock` returns None on success, and otherwise the milliseconds until an expiry."""

    def __init__(self, options):
        super().__init__(options)
        self.channel = f'{self.key}:released'

    def get_grant_reply(self):
        return True

    def try_acquire(self):
        return self.request_lock(is_waiting=False) is None and self.get_grant_reply()

    def wait(self):
        with self.redis.pubsub() as subscription:
            subscription.subscribe(self.channel, f'{self.channel}:{self.owner}')
            for _ in range(2):
                assert subscription.get_message(timeout=None)['type'] == 'subscribe'
            while (timeout_ms := self.request_lock(is_waiting=True)) is not None:
                subscription.get_message(timeout=max(timeout_ms, 1) / 1000)
        return self.get_grant_reply()


def get_time_ms():
    return time.time_ns() // 1_000_000
