"""Holds a lock while a job runs, with redis-py. Try: seq 3 | python3 hold_lock.py"""

import os
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import redis

URL = os.environ.get("LOCKS_URL", "redis://127.0.0.1:6479")
TTL_MS = int(os.environ.get("LEASE_MS", "30000"))
TTL_S = TTL_MS / 1000

client = redis.Redis.from_url(URL, socket_timeout=TTL_S / 3)
send_command: Callable[..., int | None] = client.execute_command


def read_clock() -> float:
    """Returns seconds on a clock that counts suspend, because the lease expires meanwhile."""
    if sys.platform == "win32":
        return time.monotonic()
    # CLOCK_MONOTONIC stops during suspend on Linux, but not on macOS, which has no CLOCK_BOOTTIME.
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class LockError(Exception):
    """Another owner holds the lock, or the lease may have expired."""


@dataclass
class Lease:
    token: int
    deadline: float

    def assert_held(self) -> None:
        if read_clock() >= self.deadline:
            raise LockError("lost the lock")


@contextmanager
def hold_lock(key: str) -> Iterator[Lease]:
    owner = str(uuid.uuid4())
    # Count the TTL from the send time: the server may start it at any point after that.
    sent_at = read_clock()
    token = send_command("LOCK", key, owner, "PX", TTL_MS)
    if token is None:
        raise LockError(f"{key} is busy")
    lease = Lease(token, sent_at + TTL_S)
    stopped = threading.Event()

    def renew_periodically() -> None:
        while not stopped.wait(TTL_S / 3):
            sent_at = read_clock()
            # After an error the lease is valid until the current deadline.
            with suppress(redis.RedisError):
                if send_command("RENEW", key, owner) != 1:
                    lease.deadline = sent_at
                    return
                lease.deadline = sent_at + TTL_S

    threading.Thread(target=renew_periodically, daemon=True).start()
    try:
        yield lease
    finally:
        stopped.set()
        with suppress(redis.RedisError):  # If UNLOCK fails, the lease expires after its TTL.
            send_command("UNLOCK", key, owner)


if __name__ == "__main__":
    with hold_lock("invoices") as lease:
        for line in sys.stdin:
            lease.assert_held()
            # Pass the token to the protected resource, so that it can reject lower tokens.
            print(f"sent invoice {int(line)} with token {lease.token}", flush=True)
