"""Clients and load balancers discover the active node, also after a failover."""
import pathlib
import subprocess
import sys
import urllib.error
import urllib.request

from group import ClusterTest
from processes import EtcdCluster, reserve_port

CLIENTS_DIRECTORY = pathlib.Path(__file__).parents[1] / 'clients'


def http_get(port, path):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = opener.open(f'http://127.0.0.1:{port}{path}', timeout=20)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode()


class DiscoveryTest(ClusterTest):
    @classmethod
    def start_etcd(cls, stack, directory):
        return EtcdCluster(stack, directory, member_count=1)

    def start_client(self, interpreter, script):
        ports = [str(node.port) for node in self.group.nodes]
        client = self.stack.enter_context(subprocess.Popen(
            ['timeout', '90', interpreter, CLIENTS_DIRECTORY / script, self.group.name, *ports],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        self.stack.callback(client.terminate)
        return client

    def test_sentinel_clients_keep_their_leases_through_failovers(self):
        for _ in range(3):
            self.group.add_node()
        clients = [self.start_client(sys.executable, 'sentinel.py'),
                   self.start_client('node', 'sentinel.mjs'),
                   self.start_client('ruby', 'sentinel.rb')]

        def request_tokens():
            for client in clients:
                print(file=client.stdin, flush=True)
            return [int(client.stdout.readline()) for client in clients]
        initial_tokens = request_tokens()

        old_active = self.group.wait_for_active()
        old_active.proxy.partitioned = True
        self.group.wait_for_active(excluded_node=old_active)
        old_active.proxy.partitioned = False
        self.assertEqual(request_tokens(), initial_tokens)
        self.group.wait_for_active().kill()
        self.assertEqual(request_tokens(), initial_tokens)
        self.group.wait_for_active().stop()
        self.assertEqual(request_tokens(), initial_tokens)

    def test_http_shows_the_role_and_only_the_active_node_lists_leases(self):
        ports = [reserve_port(self.stack) for _ in range(2)]
        first = self.group.add_node('--http-port', str(ports[0]))
        self.group.call('LOCK', 'listed', 'a', 'EX', 600)
        self.group.add_node('--http-port', str(ports[1])).wait_for_role('standby')
        self.assertEqual(http_get(ports[1], '/readyz'), (503, 'standby\n'))
        self.assertIn('role{role="standby"} 1', http_get(ports[1], '/metrics')[1])
        self.assertEqual(http_get(ports[1], '/api/leases')[0], 503)

        first.proxy.partitioned = True
        self.assertEqual(http_get(ports[0], '/api/leases')[0], 503)
        self.group.wait_for_active(excluded_node=first)
        self.assertEqual(http_get(ports[1], '/readyz'), (200, 'active\n'))
        self.assertIn('"key":"listed"', http_get(ports[1], '/api/leases')[1])
        first.wait_for_role('unavailable')
        self.assertEqual(http_get(ports[0], '/readyz'), (503, 'unavailable\n'))
        first.proxy.partitioned = False
