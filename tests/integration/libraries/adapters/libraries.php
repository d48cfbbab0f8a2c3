<?php

// The adapter for Symfony, malkusch/lock, Laravel and phpredis.

use Illuminate\Cache;
use Illuminate\Contracts\Redis\LimiterTimeoutException;
use Illuminate\Redis\RedisManager;
use malkusch\lock\exception\TimeoutException;
use malkusch\lock\mutex\PHPRedisMutex;
use Symfony\Component\Lock;
use Symfony\Component\Semaphore;

require 'Illuminate/Cache/autoload.php';
require 'Illuminate/Redis/autoload.php';
require 'Malkusch/Lock/autoload.php';
require 'Symfony/Component/Lock/autoload.php';
require 'Symfony/Component/Semaphore/autoload.php';
require __DIR__ . '/adapter_server.php';

const WAIT_TIMEOUT_S = 60;
const HOUR_S = 3600;

function connectPhpRedis(): Redis
{
    $redis = new Redis();
    $redis->connect('127.0.0.1', (int) getenv('PORT'));
    return $redis;
}

function connectLaravel(): RedisManager
{
    $server = ['host' => '127.0.0.1', 'port' => getenv('PORT')];
    return new RedisManager(null, 'phpredis', ['default' => $server]);
}

function adaptSymfony(object $lock, callable $acquire): array
{
    return [
        'try' => fn() => $acquire(false),
        'wait' => fn() => $acquire(true),
        'renew' => function () use ($lock) {
            $lock->refresh();
            return $lock->isAcquired();
        },
        'release' => function () use ($lock) {
            $wasAcquired = $lock->isAcquired();
            $lock->release();
            return $wasAcquired && !$lock->isAcquired();
        },
    ];
}

function adaptSymfonyLock(string $acquireMethod, string $key, int $ttl): array
{
    $factory = new Lock\LockFactory(new Lock\Store\RedisStore(connectPhpRedis()));
    $lock = $factory->createLock($key, $ttl, autoRelease: false);
    return adaptSymfony($lock, $lock->$acquireMethod(...));
}

function adaptSymfonySemaphore(string $key, int $ttl): array
{
    $factory = new Semaphore\SemaphoreFactory(new Semaphore\Store\RedisStore(connectPhpRedis()));
    $semaphore = $factory->createSemaphore($key, 2, 1, $ttl, autoRelease: false);
    return adaptSymfony($semaphore, fn() => $semaphore->acquire());
}

// Adapts a library that holds its lock while it runs a callback, by suspending that callback.
// $synchronize takes whether to wait and the callback, and throws $timeoutClass if it is refused.
function adaptCallbackLock(callable $synchronize, string $timeoutClass): array
{
    $holder = null;
    $acquire = function (bool $isWaiting) use (&$holder, $synchronize, $timeoutClass) {
        do {
            try {
                $holder = new Fiber($synchronize);
                $holder->start($isWaiting, fn() => Fiber::suspend());
                return $holder->isSuspended();
            } catch (Exception $error) {
                $error instanceof $timeoutClass or throw $error;
            }
        } while ($isWaiting);
        return false;
    };
    return [
        'try' => fn() => $acquire(false),
        'wait' => fn() => $acquire(true),
        'release' => function () use (&$holder) {
            $holder->resume();
            return $holder->isTerminated();
        },
    ];
}

function adaptMalkusch(string $key, int $ttl): array
{
    $redis = connectPhpRedis();
    // One argument is both the TTL and the timeout, so a single attempt uses its minimum.
    return adaptCallbackLock(function (bool $isWaiting, callable $hold) use ($redis, $key, $ttl) {
        (new PHPRedisMutex([$redis], $key, $isWaiting ? $ttl : 1))->synchronized($hold);
    }, TimeoutException::class);
}

function adaptLaravelLimiter(object $builder): array
{
    return adaptCallbackLock(function (bool $isWaiting, callable $hold) use ($builder) {
        $builder->block($isWaiting ? WAIT_TIMEOUT_S : 0)->then($hold);
    }, LimiterTimeoutException::class);
}

function adaptLaravelLock(string $key, int $ttl): array
{
    $lock = (new Cache\RedisStore(connectLaravel()))->lock($key, $ttl);
    return [
        'try' => $lock->get(...),
        'wait' => fn() => $lock->block(WAIT_TIMEOUT_S),
        'release' => $lock->release(...),
    ];
}

function adaptLaravelCache(string $key, int $ttl): array
{
    $cache = new Cache\Repository(new Cache\RedisStore(connectLaravel()));
    return [
        'try' => fn() => $cache->add($key, getmypid(), $ttl),
        'release' => fn() => $cache->forget($key),
    ];
}

// phpredis returns false for an ERR reply, so an expiry that is refused reads as a held lock.
function adaptPhpRedis(string $key, int $ttl): array
{
    $redis = connectPhpRedis();
    $owner = (string) getmypid();
    $isHeld = fn() => $redis->get($key) === $owner && $redis->ttl($key) > $ttl - 60;
    return [
        'try' => fn() => $redis->set($key, $owner, ['nx', 'px' => $ttl * 1000]),
        'renew' => fn() => $isHeld() && $redis->expire($key, $ttl),
        'release' => fn() => $isHeld() && $redis->del($key) === 1,
    ];
}

serve(end($argv), [
    'symfony-read' => fn($key, $ttl) => adaptSymfonyLock('acquireRead', $key, $ttl),
    'symfony-write' => fn($key, $ttl) => adaptSymfonyLock('acquire', $key, $ttl),
    'symfony-semaphore' => adaptSymfonySemaphore(...),
    'malkusch' => adaptMalkusch(...),
    'laravel-lock' => adaptLaravelLock(...),
    'laravel-lock-no-expiry' => fn($key) => adaptLaravelLock($key, 0),
    'laravel-cache-add' => adaptLaravelCache(...),
    'laravel-funnel' => fn($key, $ttl) => adaptLaravelLimiter(
        connectLaravel()->funnel($key)->limit(2)->releaseAfter($ttl),
    ),
    'laravel-throttle' => fn($key, $ttl) => adaptLaravelLimiter(
        connectLaravel()->throttle($key)->allow(2)->every($ttl),
    ),
    'phpredis-48-hours' => fn($key) => adaptPhpRedis($key, 48 * HOUR_S),
    'phpredis-1000-years' => fn($key) => adaptPhpRedis($key, 1000 * 365 * 24 * HOUR_S),
]);
