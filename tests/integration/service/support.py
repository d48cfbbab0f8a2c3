"""A server process and a minimal client. The working directory must be a temporary one."""

import os
import socket
import subprocess
import time
import unittest

PROGRAM = os.path.join(os.environ["build_dir"], "holdfast")
TIMEOUT = 20


def find_unused_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def try_connect(port):
    try:
        return socket.create_connection(("127.0.0.1", port), TIMEOUT)
    except ConnectionRefusedError:
        return None


class Client:
    def __init__(self, connection):
        self.connection = connection
        self.replies = connection.makefile("rb")

    def close(self):
        self.replies.close()
        self.connection.close()

    def call_all(self, requests):
        """Pipelines inline requests. Returns each bulk string, or else the reply's line."""
        self.connection.sendall("".join(f"{request}\r\n" for request in requests).encode())
        return [self.read_reply() for _ in requests]

    def call(self, request):
        return self.call_all([request])[0]

    def read_reply(self):
        line = self.replies.readline().decode().strip()
        return self.replies.read(int(line[1:]) + 2).decode() if line.startswith("$") else line

    def get_info_field(self, name):
        return int(self.call("INFO").split(f"\n{name}:")[1].split()[0])


class ServerTest(unittest.TestCase):
    def start_server(self, *options, storage=("--memory-only", "--grace", "0"), **arguments):
        """`arguments` are those of subprocess.Popen."""
        self.port = find_unused_port()
        self.server = subprocess.Popen(
            [PROGRAM, "--port", str(self.port), "--no-endpoint-record", *storage, *options],
            **arguments)
        self.addCleanup(self.server.wait)
        self.addCleanup(self.server.kill)

    def connect(self):
        client = Client(wait_until(lambda: try_connect(self.port)))
        self.addCleanup(client.close)
        return client

    def stop_server(self):
        self.server.terminate()
        self.assertEqual(self.server.wait(TIMEOUT), 0)
