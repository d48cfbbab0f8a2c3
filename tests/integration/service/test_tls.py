"""Handshakes and key updates delay no other connection, and use a fast key exchange."""

import contextlib
import os
import pathlib
import resource
import select
import socket
import ssl
import subprocess

from support import TIMEOUT, Client, ServerTest, find_unused_port, wait_until

CONTEXT = ssl.create_default_context(cafile="ca.crt")


def make_client_hello():
    output = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        CONTEXT.wrap_bio(ssl.MemoryBIO(), output, server_hostname="127.0.0.1").do_handshake()
    return output.read()


class TlsTest(ServerTest):
    def start_tls_server(self, *options, **arguments):
        self.tls_port = find_unused_port()
        self.start_server("--threads", "1", "--tls-port", str(self.tls_port),
                          "--tls-cert-file", "server.crt", "--tls-key-file", "server.key", *options,
                          stderr=self.enterContext(open("server.log", "w")), **arguments)
        client = self.connect()
        self.assertEqual(client.call("PING"), "+PONG")
        return client

    def open_socket(self, source_host="127.0.0.1"):
        return self.enterContext(
            socket.create_connection(("127.0.0.1", self.tls_port), TIMEOUT, (source_host, 0)))

    def connect_tls(self, source_host="127.0.0.1"):
        client = Client(CONTEXT.wrap_socket(self.open_socket(source_host),
                                            server_hostname="127.0.0.1"))
        self.addCleanup(client.close)
        return client

    def make_s_client_command(self, *options):
        return ["openssl", "s_client", "-connect", f"127.0.0.1:{self.tls_port}", *options]

    def run_s_client(self, *options):
        return subprocess.run(self.make_s_client_command("-ign_eof", *options), input="QUIT\r\n",
                              capture_output=True, text=True, timeout=TIMEOUT).stdout

    def test_other_clients_overtake_handshake_flood(self):
        resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
        plain_client = self.start_tls_server()
        tls_client = self.connect_tls()
        flood = [self.open_socket() for _ in range(3000)]
        wait_until(lambda: plain_client.get_info_field("connected_clients") == len(flood) + 2)
        client_hello = make_client_hello()
        answered = select.poll()
        for connection in flood:
            answered.register(connection, select.POLLIN)
            connection.sendall(client_hello)

        for client in plain_client, tls_client, self.connect_tls("127.0.0.2"):
            self.assertEqual(client.call("PING"), "+PONG")
        self.assertLess(len(answered.poll(0)), len(flood))
        for connection in flood:
            connection.close()
        wait_until(lambda: plain_client.get_info_field("connected_clients") == 3)

    def test_incomplete_handshake_gives_way_at_max_clients(self):
        client = self.start_tls_server("--max-clients", "2")
        stalled = self.open_socket()
        self.assertEqual(self.connect_tls().call("PING"), "+PONG")
        self.assertEqual(stalled.recv(1), b"")
        self.assertEqual(client.get_info_field("evicted_clients"), 1)
        self.assertEqual(self.open_socket().recv(1), b"")
        self.assertEqual(client.get_info_field("rejected_connections"), 1)
        self.stop_server()

    def test_key_update_flood_closes_connection(self):
        self.start_tls_server()
        peer = self.enterContext(subprocess.Popen(
            self.make_s_client_command(), bufsize=0, stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))

        def send_key_update_until_closed():
            with contextlib.suppress(BrokenPipeError):
                peer.stdin.write(b"K\n")
            return peer.poll() is not None

        wait_until(send_key_update_until_closed)
        wait_until(lambda: "more than 8 key updates" in pathlib.Path("server.log").read_text())

    def test_fast_group_is_chosen_if_client_supports_one(self):
        self.start_tls_server("--tls-ca-cert-file", "ca.crt")
        for version in "-tls1_2", "-tls1_3":
            for groups, expected in (("P-384:P-256", "prime256v1"),
                                     ("P-521:P-384:P-256:X25519", "X25519"),
                                     ("P-256:P-384:X25519", "prime256v1"),
                                     ("P-384", "secp384r1")):
                output = self.run_s_client(version, "-groups", groups,
                                           "-cert", "p384.crt", "-key", "p384.key")
                self.assertRegex(output, f"Temp Key: (ECDH, )?{expected}")
                self.assertIn("+OK", output)

    def test_group_that_system_policy_excludes_is_not_chosen(self):
        pathlib.Path("policy.cnf").write_text(
            "openssl_conf = init\n[init]\nssl_conf = ssl\n[ssl]\nsystem_default = policy\n"
            "[policy]\nGroups = P-384\n")
        self.start_tls_server(env={**os.environ, "OPENSSL_CONF": "policy.cnf"})
        for version in "-tls1_2", "-tls1_3":
            self.assertIn("Temp Key: ECDH, secp384r1",
                          self.run_s_client(version, "-groups", "P-384:P-256:X25519"))
