"""The driver's side of the adapter protocol.

An adapter is a process that listens on the Unix socket named by its last argument, and each
connection is one client of a lock library. The first line is `TYPE KEY TTL INDEX IS_RENEWED`, where
TTL is in seconds, INDEX numbers the clients of KEY, and IS_RENEWED is 0 if the lock is to expire.
Each later line is an operation: `try`, `wait`, `renew`, `release`, or for a fair lock
`count_waiters`. The reply is `true`, `false`, a number such as a fencing token, or `error MESSAGE`.
"""
import contextlib
import itertools
import math
import socket
import time

from lock_types import Trait

REPLY_TIMEOUT_S = 20
POLL_INTERVAL_S = 0.1


class LibraryError(Exception):
    pass


class Client:
    def __init__(self, socket_path, lock_type, key, ttl, index, is_renewed):
        self.lock_type = lock_type
        self.token = None
        # On time.monotonic(), the time until which the library has promised the lock.
        self.deadline = -math.inf
        self.promised_duration = ttl if lock_type.has(Trait.EXPIRES) else math.inf
        if lock_type.has(Trait.TRUNCATES_TO_SECONDS):
            self.promised_duration -= 1
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(socket_path))
            connection.settimeout(REPLY_TIMEOUT_S)
            self.stream = connection.makefile('rw')
        self.call(f'{lock_type.name} {key} {ttl} {index} {int(is_renewed)}')

    def call(self, request):
        print(request, file=self.stream, flush=True)
        reply = self.stream.readline().rstrip('\n')
        if reply.startswith('error '):
            raise LibraryError(f'{request}: {reply}')
        if reply.isdigit():
            return int(reply)
        assert reply in ('true', 'false'), f'the adapter replied {reply!r} to {request}'
        return reply == 'true'

    def call_and_extend_deadline(self, operation, duration):
        sent_at = time.monotonic()
        reply = self.call(operation)
        if reply:
            self.deadline = max(self.deadline, sent_at + duration)
        if not isinstance(reply, bool):
            self.token = reply
        return bool(reply)

    def try_acquire(self):
        return self.call_and_extend_deadline('try', self.promised_duration)

    def acquire(self):
        operation = 'wait' if self.lock_type.has(Trait.WAITS) else 'try'
        timeout_at = time.monotonic() + REPLY_TIMEOUT_S
        while not self.call_and_extend_deadline(operation, self.promised_duration):
            assert operation == 'try', 'the blocking acquisition returned false'
            assert time.monotonic() < timeout_at, 'timed out acquiring the lock'
            time.sleep(POLL_INTERVAL_S)
        return self

    def renew(self):
        # A background renewal was sent up to a third of the TTL before this request.
        fraction = 0.5 if self.lock_type.has(Trait.RENEWS_IN_BACKGROUND) else 1
        return self.call_and_extend_deadline('renew', self.promised_duration * fraction)

    def release(self):
        assert self.call('release'), 'the release returned false'
        self.deadline = -math.inf


class Lock:
    """One key, and the clients that compete for it."""

    def __init__(self, socket_path, lock_type, conflicting_type, key, ttl):
        self.socket_path = socket_path
        self.type = lock_type
        self.conflicting_type = conflicting_type
        self.key = key
        self.ttl = ttl
        self.indices = itertools.count()
        self.clients = []

    def connect(self, lock_type=None, is_renewed=True):
        client = Client(self.socket_path, lock_type or self.type, self.key, self.ttl,
                        next(self.indices), is_renewed)
        self.clients.append(client)
        return client

    def connect_contender(self):
        return self.connect(self.conflicting_type)

    def connect_holders(self, lock_type=None, is_renewed=True):
        """Returns as many clients as must hold the lock to exclude a contender."""
        lock_type = lock_type or self.type
        holder_count = 1 if lock_type.is_shared else lock_type.limit
        return [self.connect(lock_type, is_renewed) for _ in range(holder_count)]

    def close(self):
        for client in self.clients:
            # If the adapter has died, its scenarios report that.
            with contextlib.suppress(BrokenPipeError):
                client.stream.close()
