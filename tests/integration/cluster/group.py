"""The nodes of one cluster, and the base class of the tests that use them."""
import contextlib
import pathlib
import sys
import tempfile
import unittest

from processes import EtcdCluster, Node, wait_until
from proxy import Proxy


def make_temporary_directory(stack):
    return pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory(prefix='holdfast-test-')))


class NodeGroup:
    def __init__(self, stack, etcd, name):
        self.stack = stack
        self.etcd = etcd
        self.name = name
        self.directory = make_temporary_directory(stack)
        self.nodes = []

    def add_node(self, *options, urls=None):
        """Starts a node. Unless `urls` is given, it connects to etcd through its own proxy."""
        proxy = Proxy(self.stack, [member.port for member in self.etcd.members])
        node = Node(self.stack, self.directory, self.name, urls or proxy.urls, options)
        node.proxy = proxy
        node.wait_for_log('is ready on')
        self.nodes.append(node)
        return node

    def wait_for_active(self, excluded_node=None):
        """Returns the node, other than `excluded_node`, that serves lease commands."""
        def find_active():
            candidates = (node for node in self.nodes if node is not excluded_node)
            return next((node for node in candidates if node.call('ISLOCKED', 'none') == 0), None)
        return wait_until(find_active, 'a node is active')

    def call(self, *arguments):
        """Retries until the reply is an integer, since CPU load can cause a failover."""
        def try_call():
            reply = self.wait_for_active().call(*arguments)
            return isinstance(reply, int) and [reply]
        return wait_until(try_call, f'{arguments} returns an integer')[0]

    def stop(self):
        for node in filter(Node.is_running, self.nodes):
            node.stop()
        for node in self.nodes:
            log = node.read_log()
            assert 'Sanitizer' not in log and ' critical ' not in log, log


class ClusterTest(unittest.TestCase):
    """The tests of a class share one etcd cluster, and each uses its own --cluster-name."""

    @classmethod
    def start_etcd(cls, stack, directory):
        return EtcdCluster(stack, directory)

    @classmethod
    def setUpClass(cls):
        stack = cls.enterClassContext(contextlib.ExitStack())
        cls.etcd = cls.start_etcd(stack, make_temporary_directory(stack))

    def setUp(self):
        self.etcd.start_all_members()
        self.stack = self.enterContext(contextlib.ExitStack())
        self.group = NodeGroup(self.stack, self.etcd, self.id().rpartition('.')[2])

    def tearDown(self):
        # The runner prints this output only if the test fails.
        for node in self.group.nodes:
            print(f'--- the node on port {node.port}\n{node.read_log()}', file=sys.stderr)
        self.group.stop()
