<?php

// Holds a lock while a job runs, with phpredis. Try: seq 3 | php hold_lock.php
// PHP has no threads, so a forked child renews the lease. This requires pcntl and posix (CLI only).
// phpcs:disable PSR1.Files.SideEffects -- the functions and their use are one example.

declare(strict_types=1);

/** Opens a connection for each command, so that parent and child never share one. */
function sendCommand(string|int ...$args): ?int
{
    $url = parse_url(getenv('LOCKS_URL') ?: 'redis://127.0.0.1:6479');
    $timeout = getTtlMs() / 3000;
    $redis = new Redis();
    $redis->connect($url['host'], $url['port'] ?? 6479, $timeout, null, 0, $timeout);
    $reply = $redis->rawCommand(...$args);
    // phpredis returns false both for nil and for an error.
    if ($redis->getLastError() !== null) {
        throw new RedisException($redis->getLastError());
    }
    return is_int($reply) ? $reply : null;
}

function getTtlMs(): int
{
    return (int) (getenv('LEASE_MS') ?: 30000);
}

/** Only logs errors: a failed RENEW is retried, and after a failed UNLOCK the lease expires. */
function trySendCommand(string ...$args): void
{
    try {
        sendCommand(...$args);
    } catch (RedisException $error) {
        error_log("Holdfast: {$error->getMessage()}");
    }
}

/** @param callable(int $token, callable(): void $assertHeld): mixed $work */
function withLock(string $key, callable $work): mixed
{
    $owner = bin2hex(random_bytes(16));
    $token =
        sendCommand('LOCK', $key, $owner, 'PX', getTtlMs()) ??
        throw new RuntimeException("$key is busy");

    $parentPid = posix_getpid();
    $childPid = pcntl_fork();
    if ($childPid === 0) {
        // An orphaned child must stop renewing the lease.
        while (posix_getppid() === $parentPid) {
            trySendCommand('RENEW', $key, $owner);
            usleep(intdiv(getTtlMs() * 1000, 3));
        }
        exit();
    }

    // The parent cannot see the child's renewal results, so it queries the server.
    $assertHeld = function () use ($key, $token): void {
        if (sendCommand('ISLOCKED', $key, 'TOKEN', $token) !== 1) {
            throw new RuntimeException('lost the lock');
        }
    };
    try {
        return $childPid > 0
            ? $work($token, $assertHeld)
            : throw new RuntimeException('cannot fork');
    } finally {
        if ($childPid > 0) {
            posix_kill($childPid, SIGKILL);
            pcntl_waitpid($childPid, $status);
        }
        trySendCommand('UNLOCK', $key, $owner);
    }
}

withLock('invoices', function (int $token, callable $assertHeld): void {
    while (($line = fgets(STDIN)) !== false) {
        $assertHeld();
        $invoice =
            filter_var($line, FILTER_VALIDATE_INT, FILTER_NULL_ON_FAILURE) ??
            throw new ValueError("not a number: $line");
        // Pass the token to the protected resource, so that it can reject lower tokens.
        echo "sent invoice $invoice with token $token\n";
    }
});
