"""Blocks on a key with a read timeout so short that redis-py keeps resending the LOCK."""
import os
import sys

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

client = redis.Redis(host="127.0.0.1", port=int(os.environ["PORT"]), socket_timeout=0.2,
                     retry_on_timeout=True, retry=Retry(NoBackoff(), 200))
print(client.execute_command("LOCK", sys.argv[1], "retrying-client", "EX", 60, "BLOCK", 0))
