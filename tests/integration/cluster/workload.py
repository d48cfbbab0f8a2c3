"""Clients that lock, renew and make fenced writes through any node, and record a history."""
import concurrent.futures
import itertools
import random
import threading
import time

import redis

from checker import Lease
from processes import wait_until

KEYS = ['a', 'b', 'c']
# Longer than a failover, so that a lease has to survive one.
TTL_S = 2.5


class WorkloadStopped(Exception):
    pass


class FencedResource:
    """The resource that the locks protect. It rejects a token below the key's highest so far."""

    def __init__(self):
        self.mutex = threading.Lock()
        self.max_tokens = {}

    def write(self, lease):
        with self.mutex:
            if lease.token < self.max_tokens.get(lease.key, 0):
                lease.fenced_out_at = min(lease.fenced_out_at, time.monotonic())
            else:
                self.max_tokens[lease.key] = lease.token


class Client:
    def __init__(self, workload, index, nodes):
        self.workload = workload
        self.index = index
        self.random = random.Random(index)
        # Most clients time out quickly. Some wait, to receive a paused node's reply on resumption.
        self.connections = [node.connect(8 if index % 4 == 3 else 0.4) for node in nodes]
        self.connection = self.connections[0]
        self.renewed_at = 0

    def call(self, *arguments):
        """Retries until a node replies. Returns the reply and the send time of that attempt."""
        while not self.workload.stopping:
            sent_at = time.monotonic()
            try:
                self.connection.send_command(*arguments)
                return self.connection.read_response(), sent_at
            except redis.ResponseError as error:
                assert isinstance(error, redis.ReadOnlyError) or 'TRYAGAIN' in str(error), error
            except (redis.ConnectionError, redis.TimeoutError):
                self.connection.disconnect()
            self.connection = self.random.choice(self.connections)
            time.sleep(0.02)
        raise WorkloadStopped

    def lock(self, key, owner, ttl_s, *options):
        requested_at = time.monotonic()
        token, sent_at = self.call('LOCK', key, owner, 'PX', int(ttl_s * 1000), *options)
        if token is None:
            return None
        lease = Lease(key, token, requested_at, time.monotonic(), sent_at + ttl_s)
        self.workload.history.append(lease)
        return lease

    def renew_and_write(self, lease, owner, ttl_s):
        time.sleep(self.random.uniform(0, 0.03))
        # Any node that replies as the active node must have the lease.
        if self.random.random() < 0.3:
            self.connection = self.random.choice(self.connections)
        held, sent_at = self.call('TOUCH', lease.key, owner, 'TOKEN', lease.token)
        if held:
            lease.guaranteed_until = sent_at + ttl_s
            self.renewed_at = sent_at
        else:
            lease.denied_at = time.monotonic()
        self.workload.resource.write(lease)
        return held

    def run_contending_client(self):
        for attempt in itertools.count():
            owner = f'{self.index}-{attempt}'
            self.connection = self.random.choice(self.connections)
            lease = self.lock(self.random.choice(KEYS), owner, TTL_S, 'BLOCK', 100)
            if lease is None:
                continue
            for _ in range(self.random.randrange(4)):
                if not self.renew_and_write(lease, owner, TTL_S):
                    break
            lease.released_at = time.monotonic()
            self.call('UNLOCK', lease.key, owner)

    def run_holding_client(self):
        """Holds one lease for the whole run."""
        lease = self.lock('long-lived', 'holder', 600)
        while self.renew_and_write(lease, 'holder', 600):
            pass
        raise AssertionError(f'lease lost: {lease}')


class Workload:
    def __init__(self, nodes):
        self.history = []
        self.resource = FencedResource()
        self.stopping = False
        self.holder, *contenders = self.clients = [Client(self, n, nodes) for n in range(8)]
        self.pool = concurrent.futures.ThreadPoolExecutor(len(self.clients))
        self.futures = [self.pool.submit(self.holder.run_holding_client)]
        self.futures += [self.pool.submit(client.run_contending_client) for client in contenders]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stopping = True
        self.pool.shutdown()
        for client in self.clients:
            for connection in client.connections:
                connection.disconnect()
        self.raise_client_errors()

    def raise_client_errors(self):
        for future in self.futures:
            if future.done() and not isinstance(future.exception(), WorkloadStopped):
                future.result()

    def wait_for_progress(self):
        """Waits for new grants, and for a renewal of the lease that is held throughout."""
        start_time, grant_count = time.monotonic(), len(self.history)

        def has_progressed():
            self.raise_client_errors()
            return len(self.history) >= grant_count + 15 and self.holder.renewed_at > start_time
        wait_until(has_progressed, 'the workload progresses')
