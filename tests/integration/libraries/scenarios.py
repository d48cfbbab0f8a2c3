"""What every lock type must do. Each scenario gets a `Lock` with a key of its own.

A scenario is a generator, and each `yield` waits for all the other scenarios of its phase. If it
yields a function, the runner calls that periodically meanwhile. The first `yield` follows the
creation of the clients, which takes too much CPU to run while short TTLs are counting.
"""
import contextlib
import functools
import math
import time
from concurrent.futures import ThreadPoolExecutor

from clients import LibraryError
from lock_types import Trait
from processes import wait_until

PROBE_INTERVAL_S = 0.5
CONTENTION_ROUND_COUNT = 3


def acquire_all(clients):
    return [client.acquire() for client in clients]


def release_all(clients):
    for client in clients:
        client.release()


def renew_all(clients):
    for client in clients:
        if client.lock_type.has(Trait.RENEWS):
            assert client.renew(), 'a holder could not renew its lock'


def get_time_left(holders):
    return min(holder.deadline for holder in holders) - time.monotonic()


def assert_refused(is_granted, holders):
    """A negative time in the message means that this machine stalled for a whole TTL."""
    assert not is_granted, \
        f'a contender acquired the lock, whose holder had {get_time_left(holders):.3f} s left'


def assert_expired(holders):
    time_left = get_time_left(holders)
    assert time_left <= 0, f'two holders: a contender acquired the lock {time_left:.3f} s early'


def assert_token_increased(lock, holders, successor):
    if lock.type.has(Trait.RETURNS_TOKEN):
        assert successor.token > holders[0].token, f'token {successor.token} did not increase'


def repeat_for(duration, action):
    end = time.monotonic() + duration
    while time.monotonic() < end:
        action()
        time.sleep(PROBE_INTERVAL_S)


def check_contention(lock):
    clients = [*lock.connect_holders(), lock.connect(), lock.connect_contender()]
    holders, tokens = set(), []
    yield

    def contend(client):
        for _ in range(CONTENTION_ROUND_COUNT):
            holders.add(client.acquire())
            tokens.append(client.token)
            time.sleep(0.02)
            held_types = [holder.lock_type for holder in holders.copy()]
            assert set(held_types) == {client.lock_type}, 'two holders: a reader and a writer'
            assert len(held_types) <= client.lock_type.limit, f'{len(held_types)} holders at once'
            holders.remove(client)
            client.release()

    with ThreadPoolExecutor(len(clients)) as pool:
        if lock.type.has(Trait.RELEASES):
            list(pool.map(contend, clients))
        else:
            grant_count = sum(pool.map(lambda client: client.try_acquire(), clients))
            assert grant_count == lock.type.limit, f'{grant_count} clients acquired the lock'
    if lock.type.has(Trait.RETURNS_TOKEN):
        assert tokens == sorted(set(tokens)), f'tokens did not increase: {tokens}'


def check_waiting(lock):
    """The TTL exceeds the reply timeout, so only a release can wake a waiter in time."""
    holders = acquire_all(lock.connect_holders())
    waiters = [lock.connect_contender() for _ in range(3 if lock.type.has(Trait.IS_FAIR) else 1)]
    yield
    with ThreadPoolExecutor(len(waiters)) as pool:
        grants = []
        for waiter in waiters:
            grants.append(pool.submit(waiter.acquire))
            if lock.type.has(Trait.IS_FAIR):
                wait_until(lambda: holders[0].call('count_waiters') == len(grants),
                           'the waiter is in the queue')
        time.sleep(1)
        assert not any(grant.done() for grant in grants), 'a waiter returned before the release'
        holders.pop().release()
        for grant in grants:
            grant.result().release()
    release_all(holders)


def check_expiry(lock):
    holders = lock.connect_holders(is_renewed=False)
    successors = lock.connect_holders(lock.conflicting_type, is_renewed=False)
    contender = lock.connect()
    yield
    acquire_all(holders)
    for successor in successors:
        successor.acquire()
        assert_expired(holders)
    assert_token_increased(lock, holders, successors[0])
    if lock.type.has(Trait.CHECKS_OWNER):
        earliest_grant = min(holder.deadline for holder in holders)
        for successor in successors:
            successor.deadline = earliest_grant + successor.promised_duration
        for holder in holders:
            # Libraries differ in how they report that the lock was lost.
            with contextlib.suppress(LibraryError):
                holder.call('release')
        if contender.try_acquire():
            assert_expired(successors)


def check_steady_renewal(lock):
    """The runner compares the journal's size at the last two `yield`s."""
    holders = lock.connect_holders()
    yield
    acquire_all(holders)
    renew = functools.partial(renew_all, holders)
    renew()
    yield renew
    repeat_for(lock.ttl / 2, renew)
    yield renew
    release_all(holders)


def call_unless_in_grace_period(server, operation):
    """Returns False if `operation` fails because of a grace period."""
    is_in_grace_period = server.is_in_grace_period()
    try:
        return operation()
    except LibraryError as error:
        if is_in_grace_period and 'TRYAGAIN' in str(error).upper():
            return False
        raise


def wait_for_grace_end(server):
    time.sleep(max(server.grace_end - time.monotonic(), 0))


def wait_for_succession(server, holders, contender):
    """The holders may have lost the lock, but `contender` must not get it before their deadline."""
    is_renewing = holders[0].lock_type.has(Trait.RENEWS)
    while server.is_in_grace_period():
        is_renewing = is_renewing and call_unless_in_grace_period(server, holders[0].renew)
        if call_unless_in_grace_period(server, contender.try_acquire):
            break
        time.sleep(PROBE_INTERVAL_S)
    else:
        if is_renewing:
            # A library that renews in the background may learn of the loss only now.
            holders[0].call('release')
            holders[0].deadline = -math.inf
        contender.acquire()
    assert_expired(holders)


def check_hold(lock, server, is_power_loss):
    """Holds the lock while the runner restarts the server, at the last `yield`."""
    holders, contender = lock.connect_holders(), lock.connect_contender()
    other_reader = lock.connect() if lock.type.is_shared else None
    is_short = lock.type.has(Trait.EXPIRES) and lock.ttl == server.short_ttl
    will_expire = is_short and not lock.type.has(Trait.RENEWS)
    may_be_dropped = is_short and is_power_loss and not lock.type.has(Trait.USES_OBJECT)

    def assert_held():
        renew_all(holders)
        # A reader's release deletes a read lock that has lost the other readers' state.
        if other_reader and not server.is_in_grace_period():
            other_reader.acquire().release()
        assert_refused(call_unless_in_grace_period(server, contender.try_acquire), holders)

    yield
    if will_expire:
        yield
        acquire_all(holders)
    else:
        acquire_all(holders)
        # After this, only renewals keep a short lock, so a restart that loses them frees it.
        repeat_for(server.short_ttl + 0.5, assert_held)
        yield functools.partial(renew_all, holders)
        renew_all(holders)
    yield

    if will_expire or may_be_dropped:
        wait_for_succession(server, holders, contender)
    else:
        repeat_for(max(server.grace_end - time.monotonic() + 1, server.short_ttl + 0.5),
                   assert_held)
        if not lock.type.has(Trait.RELEASES):
            return
        release_all(holders)
        contender.acquire()
    assert_token_increased(lock, holders, contender)
    if lock.type.has(Trait.RELEASES | Trait.RENEWS):
        contender.release()


def check_release_in_grace_period(lock, server):
    holders, contender = acquire_all(lock.connect_holders()), lock.connect_contender()
    yield
    yield
    yield
    holder = holders.pop()
    is_released = call_unless_in_grace_period(server, lambda: holder.call('release'))
    assert is_released or lock.type.has(Trait.RELEASE_CREATES_KEY), 'the release was refused'
    wait_for_grace_end(server)
    if not is_released:
        assert_refused(contender.try_acquire(), [holder])
        holder.release()
    contender.acquire().release()
    release_all(holders)


def check_acquisition_in_grace_period(lock, server):
    """A blocking acquisition of a free lock fails with TRYAGAIN or returns when the period ends."""
    client = lock.connect()
    yield
    yield
    yield
    if call_unless_in_grace_period(server, client.acquire):
        assert server.get_info()['grace_left_ms'] == 0, 'a lock was granted in the grace period'
    else:
        wait_for_grace_end(server)
        client.acquire()
