"""The adapter's side of the protocol that ../clients.py describes."""
import dataclasses
import os
import socketserver
import sys

PORT = int(os.environ['PORT'])


@dataclasses.dataclass
class Options:
    key: str
    ttl: int
    index: int
    is_renewed: bool


def serve(factories):
    """`factories` maps the name of each lock type to a function of its `Options`."""

    class Handler(socketserver.StreamRequestHandler):
        lock = None

        def execute(self, request):
            if self.lock is None:
                name, key, ttl, index, is_renewed = request.split()
                self.lock = factories[name](Options(key, int(ttl), int(index), is_renewed == '1'))
                return True
            return getattr(self.lock, 'try_acquire' if request == 'try' else request)()

        def handle(self):
            for line in self.rfile:
                try:
                    reply = str(self.execute(line.decode().strip())).lower()
                except Exception as error:
                    reply = f'error {error!r}'
                self.wfile.write(f'{reply}\n'.encode())

    class Server(socketserver.ThreadingUnixStreamServer):
        request_queue_size = 1024

    with Server(sys.argv[-1], Handler) as server:
        print('listening', flush=True)
        server.serve_forever()
