<?php

// The adapter's side of the protocol that ../clients.py describes.

function describeError(?Throwable $error): string
{
    return $error
        ? $error::class . ": {$error->getMessage()}; " . describeError($error->getPrevious())
        : '';
}

function serveClient($socket, array $factories): void
{
    $operations = null;
    while (($line = fgets($socket)) !== false) {
        try {
            if ($operations) {
                $reply = json_encode($operations[trim($line)]());
            } else {
                [$name, $key, $ttl] = explode(' ', $line);
                $operations = $factories[$name]($key, (int) $ttl);
                $reply = 'true';
            }
        } catch (Throwable $error) {
            $reply = 'error ' . json_encode(describeError($error));
        }
        fwrite($socket, "$reply\n");
    }
    // Unlike exit(), this runs no `finally` block that would release a lock.
    posix_kill(getmypid(), SIGKILL);
}

// $factories maps the name of each lock type to a function of the key and the TTL, which returns
// the operations by name. The libraries block, so each client is a process.
function serve(string $socketPath, array $factories): never
{
    $context = stream_context_create(['socket' => ['backlog' => 1024]]);
    $listener = stream_socket_server("unix://$socketPath", context: $context);
    pcntl_signal(SIGCHLD, SIG_IGN);
    echo "listening\n";
    while (true) {
        $socket = stream_socket_accept($listener, -1);
        if (pcntl_fork() === 0) {
            serveClient($socket, $factories);
        }
        fclose($socket);
    }
}
