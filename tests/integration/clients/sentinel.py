"""redis-py through Sentinel: NAME PORT... Sends LOCK and prints the token for each input line."""
import sys
import time

import redis

name, *ports = sys.argv[1:]
client = redis.Sentinel([('127.0.0.1', int(port)) for port in ports]).master_for(name)


def acquire_lock():
    while True:
        try:
            return client.execute_command('LOCK', 'py', 'alice', 'EX', 600)
        except redis.RedisError:
            time.sleep(0.05)


for _ in sys.stdin:
    print(acquire_lock(), flush=True)
