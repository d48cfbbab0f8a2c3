"""TLS cases that redis-cli cannot produce. Usage: tls.py PORT CA_CERT_FILE"""

import socket
import ssl
import sys

ADDRESS = ("127.0.0.1", int(sys.argv[1]))
CONTEXT = ssl.create_default_context(cafile=sys.argv[2])


def connect():
    tcp_socket = socket.create_connection(ADDRESS, timeout=30)
    return CONTEXT.wrap_socket(tcp_socket, server_hostname=ADDRESS[0], suppress_ragged_eofs=False)


def test_large_values_span_records_in_both_directions():
    value = bytes(range(256)) * 12_000
    bulk = b"$%d\r\n%s\r\n" % (len(value), value)
    with connect() as client:
        client.sendall((b"*2\r\n$4\r\nECHO\r\n" + bulk) * 3)
        assert client.makefile("rb").read(3 * len(bulk)) == bulk * 3


def test_pipeline_of_small_records_ends_with_clean_shutdown():
    with connect() as client:
        for number in range(2000):
            client.sendall(b"ECHO %04d\r\n" % number)
        client.sendall(b"QUIT\r\n")
        expected = b"".join(b"$4\r\n%04d\r\n" % number for number in range(2000))
        assert client.makefile("rb").read() == expected + b"+OK\r\n"


def test_blocked_lock_is_granted():
    with connect() as holder, connect() as waiter:
        holder.sendall(b"LOCK tls:queue a PX 100\r\n")
        first_token = int(holder.recv(100)[1:])
        waiter.sendall(b"LOCK tls:queue b BLOCK 0\r\n")
        assert int(waiter.recv(100)[1:]) > first_token


def test_corrupt_record_closes_connection():
    with connect() as client:
        socket.socket.send(client, b"\x17\x03\x03\x00\x20" + bytes(32))
        try:
            client.recv(100)
        except ssl.SSLError as error:
            assert "BAD_RECORD_MAC" in str(error), error
        else:
            raise AssertionError("expected a TLS alert")


with connect() as idle, socket.create_connection(ADDRESS, timeout=30) as stalled:
    stalled.sendall(b"\x16\x03\x01")
    test_large_values_span_records_in_both_directions()
    test_pipeline_of_small_records_ends_with_clean_shutdown()
    test_blocked_lock_is_granted()
    test_corrupt_record_closes_connection()
    assert stalled.recv(100) == b"", "an incomplete handshake must time out"
    idle.sendall(b"PING\r\n")
    assert idle.recv(100) == b"+PONG\r\n", "an idle connection must stay open after its handshake"
