"""The lock types that the adapters implement, and the properties that the scenarios check."""
import dataclasses
import enum
import math


class Trait(enum.Flag):
    EXPIRES = enum.auto()  # the lock ends after the TTL that the scenario requests
    RENEWS = enum.auto()
    RENEWS_IN_BACKGROUND = enum.auto()  # `renew` only reports whether the lock is still held
    RENEWS_WITHOUT_WRITES = enum.auto()
    WAITS = enum.auto()  # otherwise the driver polls
    RELEASES = enum.auto()
    RELEASE_CREATES_KEY = enum.auto()  # which a grace period refuses
    CHECKS_OWNER = enum.auto()
    USES_OBJECT = enum.auto()  # so it survives a power loss even with a short TTL
    TRUNCATES_TO_SECONDS = enum.auto()  # so it may end up to a second early
    RETURNS_TOKEN = enum.auto()
    IS_FAIR = enum.auto()


@dataclasses.dataclass(frozen=True)
class LockType:
    adapter: str
    name: str
    traits: Trait
    limit: float = 1  # the maximum number of concurrent holders
    conflicting_name: str | None = None  # the other half of a read/write lock

    def __str__(self):
        return f'{self.adapter}/{self.name}'

    def has(self, traits):
        return traits in self.traits

    @property
    def is_shared(self):
        return self.limit == math.inf


def make_read_write_pair(adapter, prefix, traits):
    read_name, write_name = f'{prefix}-read', f'{prefix}-write'
    return [LockType(adapter, read_name, traits, math.inf, write_name),
            LockType(adapter, write_name, traits, 1, read_name)]


PERMANENT_LOCK = Trait.WAITS | Trait.RELEASES | Trait.CHECKS_OWNER
EXPIRING_LOCK = PERMANENT_LOCK | Trait.EXPIRES
STRING_LOCK = EXPIRING_LOCK | Trait.RENEWS | Trait.RENEWS_WITHOUT_WRITES
CACHE_ENTRY = Trait.EXPIRES | Trait.RELEASES
RENEWED_CACHE_ENTRY = CACHE_ENTRY | Trait.RENEWS | Trait.RENEWS_WITHOUT_WRITES
SORTED_SET_LOCK = EXPIRING_LOCK | Trait.RENEWS | Trait.USES_OBJECT
HASH_LOCK = STRING_LOCK | Trait.USES_OBJECT | Trait.RELEASE_CREATES_KEY
COUNTER = Trait.WAITS | Trait.RELEASES

LOCK_TYPES = [
    *make_read_write_pair('php', 'symfony', SORTED_SET_LOCK),
    LockType('php', 'symfony-semaphore',
             (SORTED_SET_LOCK | Trait.TRUNCATES_TO_SECONDS) & ~Trait.WAITS, limit=2),
    LockType('php', 'malkusch', EXPIRING_LOCK),
    LockType('php', 'laravel-lock', EXPIRING_LOCK),
    LockType('php', 'laravel-lock-no-expiry', PERMANENT_LOCK),
    LockType('php', 'laravel-cache-add', CACHE_ENTRY),
    LockType('php', 'laravel-funnel', EXPIRING_LOCK, limit=2),
    LockType('php', 'laravel-throttle',
             Trait.EXPIRES | Trait.WAITS | Trait.USES_OBJECT | Trait.TRUNCATES_TO_SECONDS, limit=2),
    LockType('php', 'phpredis-48-hours', Trait.RELEASES | Trait.RENEWS),
    LockType('php', 'phpredis-1000-years', Trait.RELEASES | Trait.RENEWS),

    *(lock_type for adapter in ('python-debian', 'python-conda') for lock_type in (
        LockType(adapter, 'redis-py', STRING_LOCK),
        LockType(adapter, 'redis-py-no-expiry', PERMANENT_LOCK),
        LockType(adapter, 'django-redis-lock', STRING_LOCK),
        LockType(adapter, 'django-redis-cache', RENEWED_CACHE_ENTRY))),
    # Django has had its own Redis backend since version 4, and Debian 12 has version 3.
    LockType('python-conda', 'django-cache', RENEWED_CACHE_ENTRY),
    LockType('python-conda', 'django-cache-no-expiry', Trait.RELEASES),

    LockType('node', 'redlock-4', STRING_LOCK),
    LockType('node', 'redlock-5', STRING_LOCK),
    LockType('node', 'redlock-5-with-token', STRING_LOCK | Trait.RETURNS_TOKEN),
    LockType('node', 'sesamecare-redlock', STRING_LOCK),
    LockType('node', 'sesamecare-redlock-two-databases', STRING_LOCK),
    *(LockType('node', f'redis-semaphore-{name}', STRING_LOCK | Trait.RENEWS_IN_BACKGROUND)
      for name in ('Mutex', 'RedlockMutex')),
    *(LockType('node', f'redis-semaphore-{name}', SORTED_SET_LOCK | Trait.RENEWS_IN_BACKGROUND, 2)
      for name in ('Semaphore', 'MultiSemaphore', 'RedlockSemaphore', 'RedlockMultiSemaphore')),

    LockType('patterns', 'reentrant', HASH_LOCK),
    LockType('patterns', 'fenced', HASH_LOCK | Trait.RETURNS_TOKEN),
    *make_read_write_pair('patterns', 'hash', HASH_LOCK),
    LockType('patterns', 'fair', HASH_LOCK | Trait.IS_FAIR),
    LockType('patterns', 'counting-semaphore', COUNTER, limit=2),
    LockType('patterns', 'expirable-semaphore', SORTED_SET_LOCK, limit=2),
    LockType('patterns', 'blpop', STRING_LOCK),
    LockType('patterns', 'watch', STRING_LOCK & ~Trait.WAITS),
]
