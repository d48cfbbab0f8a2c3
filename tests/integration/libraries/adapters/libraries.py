"""The adapter for redis-py, Django's cache and django-redis."""
import uuid

import django.conf
import redis
from django.utils.module_loading import import_string

from adapter_server import PORT, serve

URL = f'redis://127.0.0.1:{PORT}/0'


class RedisPyLock:
    def __init__(self, lock):
        self.lock = lock

    def try_acquire(self):
        return self.lock.acquire(blocking=False)

    def wait(self):
        return self.lock.acquire()

    def renew(self):
        try:
            return self.lock.reacquire() and self.lock.extend(self.lock.timeout, replace_ttl=True)
        except redis.exceptions.LockNotOwnedError:
            return False

    def release(self):
        is_owned = self.lock.owned()
        self.lock.release()
        return is_owned


class CacheLock:
    def __init__(self, cache, options):
        self.cache = cache
        self.options = options
        self.owner = uuid.uuid4().hex

    def try_acquire(self):
        return bool(self.cache.add(self.options.key, self.owner, self.options.ttl))

    def renew(self):
        return bool(self.cache.touch(self.options.key, self.options.ttl))

    def release(self):
        is_owned = self.cache.get(self.options.key) == self.owner
        return is_owned and self.cache.delete(self.options.key)


class PermanentCacheLock(CacheLock):
    def try_acquire(self):
        if not super().try_acquire():
            return False
        assert self.cache.touch(self.options.key, None), 'touch() did not remove the expiry'
        return True


def make_django_cache():
    return import_string('django.core.cache.backends.redis.RedisCache')(URL, {})


def make_django_redis_cache():
    return import_string('django_redis.cache.RedisCache')(URL, {})


django.conf.settings.configure()
serve({
    'redis-py': lambda options: RedisPyLock(redis.from_url(URL).lock(options.key, options.ttl)),
    'redis-py-no-expiry': lambda options: RedisPyLock(redis.from_url(URL).lock(options.key)),
    'django-redis-lock': lambda options: RedisPyLock(
        make_django_redis_cache().lock(options.key, timeout=options.ttl)),
    'django-redis-cache': lambda options: CacheLock(make_django_redis_cache(), options),
    'django-cache': lambda options: CacheLock(make_django_cache(), options),
    'django-cache-no-expiry': lambda options: PermanentCacheLock(make_django_cache(), options),
})
