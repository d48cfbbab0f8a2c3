"""etcd and Holdfast processes on loopback. Each receives SIGKILL when the test process exits."""
import base64
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request

import redis


def wait_until(probe, description, timeout_s=40):
    """Returns the first truthy result of `probe`."""
    deadline = time.monotonic() + timeout_s
    while not (result := probe()):
        assert time.monotonic() < deadline, f'timed out waiting until {description}'
        time.sleep(0.02)
    return result


def reserve_port(stack):
    """Binds a port without listening, so that only a server configured for it can use it."""
    reservation = stack.enter_context(socket.socket())
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(('127.0.0.1', 0))
    return reservation.getsockname()[1]


class Process:
    def __init__(self, stack, command, log_path):
        self.command = command
        self.log_path = log_path
        self.start()
        stack.callback(self.kill)

    def start(self):
        with open(self.log_path, 'ab') as log:
            self.child = subprocess.Popen(['setpriv', '--pdeathsig', 'KILL', *self.command],
                                          stdout=log, stderr=log)

    def is_running(self):
        return self.child.poll() is None

    def send_signal(self, signal_number):
        self.child.send_signal(signal_number)

    def kill(self):
        self.child.kill()
        self.child.wait()

    def read_log(self):
        return self.log_path.read_text(errors='replace')


def encode_base64(text):
    return base64.b64encode(text.encode()).decode()


class EtcdMember(Process):
    def __init__(self, stack, directory, name, peers, options, tls):
        self.port = reserve_port(stack)
        self.url = f'{"https" if tls else "http"}://127.0.0.1:{self.port}'
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                                  urllib.request.HTTPSHandler(context=tls))
        initial_cluster = ','.join(f'{peer}={url}' for peer, url in peers.items())
        super().__init__(stack, [
            'etcd', '--name', name, '--data-dir', directory / name,
            '--initial-cluster', initial_cluster,
            '--listen-peer-urls', peers[name], '--initial-advertise-peer-urls', peers[name],
            '--listen-client-urls', self.url, '--advertise-client-urls', self.url, *options,
        ], directory / f'{name}.log')

    def post(self, path, **fields):
        """Returns the decoded response, or None if the request fails."""
        try:
            with self.opener.open(f'{self.url}/v3/{path}', json.dumps(fields).encode(), 5) as reply:
                return json.load(reply)
        except OSError:
            return None

    def is_leader(self):
        status = self.post('maintenance/status')
        return status and status.get('leader') == status['header']['member_id']


class EtcdCluster:
    def __init__(self, stack, directory, member_count=3, options=(), tls=None):
        peers = {f'etcd{i}': f'http://127.0.0.1:{reserve_port(stack)}'
                 for i in range(member_count)}
        self.members = [EtcdMember(stack, directory, name, peers, options, tls) for name in peers]
        self.start_all_members()

    def start_all_members(self):
        for member in self.members:
            if not member.is_running():
                member.start()
        for member in self.members:
            wait_until(lambda: member.post('kv/range', key=encode_base64('any')), 'etcd responds')

    def wait_for_leader(self):
        return wait_until(lambda: next(filter(EtcdMember.is_leader, self.members), None),
                          'etcd has a leader')

    def post(self, path, **fields):
        def try_post():
            response = self.members[0].post(path, **fields)
            return response is not None and [response]
        return wait_until(try_post, f'{path} succeeds')[0]

    def get(self, key):
        response = self.post('kv/range', key=encode_base64(key))
        return base64.b64decode(response['kvs'][0]['value']).decode()

    def put(self, key, value):
        self.post('kv/put', key=encode_base64(key), value=encode_base64(value))


class Node(Process):
    def __init__(self, stack, directory, cluster_name, urls, options=()):
        self.port = reserve_port(stack)
        witness_directory = stack.enter_context(tempfile.TemporaryDirectory(dir='/dev/shm'))
        self.command_without_cluster = [
            'env', f'XDG_STATE_HOME={directory}/state', os.environ['HOLDFAST'],
            '--port', str(self.port), '--threads', '2', '--dir', directory / 'store',
            '--witness-dir', witness_directory]
        super().__init__(stack, [
            *self.command_without_cluster,
            '--advertise', f'127.0.0.1:{self.port}', '--cluster-name', cluster_name,
            '--etcd', ','.join(urls), *options,
        ], directory / f'node-{self.port}.log')

    def connect(self, timeout=20):
        """Returns a connection that connects on its first command and never retries one."""
        return redis.Connection('127.0.0.1', self.port, socket_timeout=timeout,
                                decode_responses=True)

    def call(self, *arguments):
        """Returns the reply, or the message of an error."""
        connection = self.connect()
        try:
            connection.send_command(*arguments)
            return connection.read_response()
        except redis.RedisError as error:
            return str(error)
        finally:
            connection.disconnect()

    def has_role(self, role):
        return f'holdfast_role:{role}' in self.call('INFO', 'replication')

    def wait_for_role(self, role):
        wait_until(lambda: self.has_role(role), f'the node is {role}')

    def wait_for_log(self, text):
        wait_until(lambda: text in self.read_log(), f'the node logs "{text}"')

    def stop(self):
        self.send_signal(signal.SIGTERM)
        assert self.child.wait(30) == 0, self.read_log()
