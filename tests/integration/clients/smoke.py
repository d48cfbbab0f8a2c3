"""Smoke test of redis-py with default settings."""
import os

import redis

client = redis.Redis(host="127.0.0.1", port=int(os.environ["PORT"]))
call = client.execute_command

token = call("LOCK", "py", "alice", "EX", 30, "LABEL", "Alice")
assert isinstance(token, int) and token > 0
rejected_token, info = call("LOCK", "py", "bob", "WITHINFO")
if isinstance(info, list):
    info = dict(zip(info[::2], info[1::2]))
assert rejected_token is None and info[b"state"] == b"held"
assert call("TOUCH", "py", "alice") == 1
assert client.pipeline().execute_command("ISLOCKED", "py", "TOKEN", token).execute() == [1]
assert list(client.scan_iter("py*")) == [b"py"]
assert client.info()["server_name"] == "holdfast"

try:
    call("LOCK", "py", "alice", 30)
    raise AssertionError("a TTL without a unit was accepted")
except redis.ResponseError as error:
    assert "EX 30" in str(error)

events = client.pubsub()
events.subscribe("__keyspace@0__:py")
assert events.get_message(timeout=20)["type"] == "subscribe"
assert call("UNLOCK", "py", "alice") == 1
assert events.get_message(timeout=20)["data"] == b"released"
print("passed with redis-py", redis.__version__)
