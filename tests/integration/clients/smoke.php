<?php

// Smoke test of phpredis with default settings.

$client = new Redis();
$client->connect('127.0.0.1', (int) getenv('PORT'));

$expectReply = function ($expected, ...$arguments) use ($client) {
    $reply = $client->rawCommand(...$arguments);
    if ($reply !== $expected) {
        $command = implode(' ', $arguments);
        throw new RuntimeException("$command returned " . var_export($reply, true));
    }
};

$token = $client->rawCommand('LOCK', 'php', 'alice', 'EX', 30, 'LABEL', 'Alice');
$expectReply(1, 'ISLOCKED', 'php', 'TOKEN', $token);
$expectReply(1, 'TOUCH', 'php', 'alice');
$expectReply([1, 0], 'MISLOCKED', 'php', 'other');

// phpredis returns false both for nil and for an error.
$expectReply(false, 'LOCK', 'php', 'bob');
$errorAfterNil = $client->getLastError();
$expectReply(false, 'LOCK', 'php', 'alice', 30);
if ($errorAfterNil !== null || !str_contains($client->getLastError(), 'EX 30')) {
    throw new RuntimeException('getLastError() does not distinguish nil from an error');
}

$expectReply(1, 'UNLOCK', 'php', 'alice');
echo 'passed with phpredis ', phpversion('redis'), "\n";
