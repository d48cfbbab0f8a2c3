"""A TCP proxy between one node and the members of etcd, which injects network faults."""
import contextlib
import socket
import threading


class Proxy:
    def __init__(self, stack, ports):
        self.partitioned = False  # Discards all bytes without closing any connection.
        self.replies_to_drop = 0  # Forwards the request, then closes without the reply.
        self.urls = []
        for port in ports:
            listener = stack.enter_context(socket.create_server(('127.0.0.1', 0)))
            stack.callback(listener.shutdown, socket.SHUT_RDWR)
            self.urls.append(f'http://127.0.0.1:{listener.getsockname()[1]}')
            threading.Thread(target=self.accept_connections, args=(listener, port),
                             daemon=True).start()

    def accept_connections(self, listener, port):
        with contextlib.suppress(OSError):
            while True:
                node, _ = listener.accept()
                threading.Thread(target=self.serve_connection, args=(node, port),
                                 daemon=True).start()

    def serve_connection(self, node, port):
        with node, contextlib.suppress(OSError):
            with socket.create_connection(('127.0.0.1', port)) as member:
                reply_thread = threading.Thread(target=self.forward_bytes,
                                                args=(member, node, True), daemon=True)
                reply_thread.start()
                self.forward_bytes(node, member, False)
                reply_thread.join()

    def forward_bytes(self, source, destination, is_reply_stream):
        with contextlib.suppress(OSError):
            destination.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if is_reply_stream and self.replies_to_drop > 0:
                    self.replies_to_drop -= 1
                    break
                if not self.partitioned:
                    destination.sendall(data)
        with contextlib.suppress(OSError):
            destination.shutdown(socket.SHUT_RDWR)
