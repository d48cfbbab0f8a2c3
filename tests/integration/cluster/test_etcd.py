"""Tests what a node stores in etcd, and how it handles etcd failures."""
import json
import signal
import ssl
import subprocess
import time

from group import ClusterTest
from processes import EtcdCluster, encode_base64, reserve_port, wait_until


class ThreeMemberTest(ClusterTest):
    def test_node_skips_unreachable_hung_and_killed_members(self):
        first, second, third = self.etcd.members
        closed_port_url = f'http://127.0.0.1:{reserve_port(self.stack)}'
        node = self.group.add_node(urls=[closed_port_url, first.url, second.url, third.url])
        token = self.group.call('LOCK', 'k', 'a', 'EX', 600)
        node.wait_for_log(f'etcd at {closed_port_url}: Connection refused')

        first.send_signal(signal.SIGSTOP)
        self.assertEqual(self.group.call('LOCK', 'k', 'a'), token)
        first.send_signal(signal.SIGCONT)
        second.kill()
        self.assertEqual(self.group.call('LOCK', 'k', 'a'), token)

    def test_quorum_loss_returns_tryagain_until_restored(self):
        nodes = [self.group.add_node(), self.group.add_node()]
        token = self.group.call('LOCK', 'k', 'a', 'EX', 600)
        active = self.group.wait_for_active()
        for member in self.etcd.members[1:]:
            member.kill()

        start_time = time.monotonic()
        self.assertIn('TRYAGAIN', active.call('TOUCH', 'k', 'a'))
        self.assertLess(time.monotonic() - start_time, 10)
        for node in nodes:
            node.wait_for_log('until it has a quorum')
            node.wait_for_role('unavailable')
            self.assertIn('TRYAGAIN', node.call('LOCK', 'k', 'b'))

        self.etcd.start_all_members()
        self.assertEqual(self.group.call('LOCK', 'k', 'a'), token)


class SingleMemberTest(ClusterTest):
    @classmethod
    def start_etcd(cls, stack, directory):
        return EtcdCluster(stack, directory, member_count=1)

    def get_head_key(self):
        return f'/holdfast/{self.group.name}/head'

    def test_node_restarted_without_etcd_is_refused(self):
        node = self.group.add_node()
        self.assertEqual(self.group.call('SETNX', 'permanent', 'a'), 1)
        node.kill()
        result = subprocess.run(node.command_without_cluster, capture_output=True, text=True,
                                timeout=20)
        self.assertEqual(result.returncode, 1)
        self.assertIn(f'--cluster-name {self.group.name}', result.stderr)
        self.assertIn('a key with no expiry', result.stderr)

    def test_new_node_starts_from_checkpoint(self):
        first = self.group.add_node(urls=[self.etcd.members[0].url])
        token = self.group.call('LOCK', 'long-lived', 'a', 'EX', 600)
        keys = [f'{number:4000}' for number in range(200)]

        def write_and_check_for_checkpoint():
            # Each command writes a frame that spans several etcd entries.
            self.group.wait_for_active().call('MLOCK', 'a', 'KEYS', len(keys), *keys)
            self.group.wait_for_active().call('MUNLOCK', 'a', 'KEYS', len(keys), *keys)
            return json.loads(self.etcd.get(self.get_head_key()))['first'] > 1
        wait_until(write_and_check_for_checkpoint, 'a checkpoint is written')
        entry = encode_base64(f'/holdfast/{self.group.name}/log/{1:020}')
        self.assertNotIn('kvs', self.etcd.post('kv/range', key=entry))
        self.assertIsNone(self.etcd.members[0].post('kv/range', key=entry, revision=2))

        self.group.wait_for_active().call('MLOCK', 'b', 'EX', 600, 'KEYS', len(keys), *keys)
        self.group.add_node()
        first.kill()
        self.assertEqual(self.group.call('LOCK', 'long-lived', 'a'), token)
        self.assertEqual(self.group.call('DBSIZE'), 1 + len(keys))

    def test_store_with_newer_format_is_not_modified(self):
        first = self.group.add_node()
        token = self.group.call('LOCK', 'k', 'a', 'EX', 600)
        first.stop()
        head = self.etcd.get(self.get_head_key())
        newer_head = json.dumps({**json.loads(head), 'format': 3})
        self.etcd.put(self.get_head_key(), newer_head)

        node = self.group.add_node()
        node.wait_for_log('has format 3, and this Holdfast reads up to format 2; upgrade this node')
        self.assertIn('TRYAGAIN', node.call('LOCK', 'k', 'b'))
        self.assertEqual(self.etcd.get(self.get_head_key()), newer_head)

        self.etcd.put(self.get_head_key(), head)
        self.assertEqual(self.group.call('LOCK', 'k', 'a'), token)


class QuotaTest(ClusterTest):
    @classmethod
    def start_etcd(cls, stack, directory):
        return EtcdCluster(stack, directory, member_count=1,
                           options=['--quota-backend-bytes', str(2 << 20)])

    def test_exceeded_quota_returns_tryagain_until_cleared(self):
        node = self.group.add_node()
        token = self.group.call('LOCK', 'k', 'a', 'EX', 600)

        def fill_quota():
            self.etcd.members[0].post('kv/put', key=encode_base64('filler'),
                                      value=encode_base64('x' * 200_000))
            return self.etcd.post('maintenance/alarm').get('alarms')
        alarm, = wait_until(fill_quota, 'the quota is full')
        self.assertIn('TRYAGAIN', node.call('TOUCH', 'k', 'a'))
        node.wait_for_log('space exceeded; compact and defragment etcd, then disarm its alarm')

        revision = self.etcd.post('maintenance/status')['header']['revision']
        self.etcd.post('kv/compaction', revision=revision, physical=True)
        self.etcd.post('maintenance/defragment')
        self.etcd.post('maintenance/alarm', action='DEACTIVATE', **alarm)
        self.assertEqual(self.group.call('LOCK', 'k', 'a'), token)


def make_certificate(directory, name, *options):
    certificate, key = directory / f'{name}.crt', directory / f'{name}.key'
    subprocess.run(['openssl', 'req', '-x509', '-newkey', 'ec', '-pkeyopt',
                    'ec_paramgen_curve:P-256', '-nodes', '-days', '2', '-subj', f'/CN={name}',
                    '-out', certificate, '-keyout', key, *options], check=True, capture_output=True)
    return certificate, key


class TlsTest(ClusterTest):
    @classmethod
    def start_etcd(cls, stack, directory):
        cls.ca_cert, key = make_certificate(directory, 'ca', '-addext', 'keyUsage=keyCertSign')
        cls.untrusted_ca, _ = make_certificate(directory, 'untrusted-ca')
        signing_options = ['-CA', cls.ca_cert, '-CAkey', key]
        server = make_certificate(directory, 'etcd', *signing_options,
                                  '-addext', 'subjectAltName=IP:127.0.0.1')
        client = make_certificate(directory, 'node', *signing_options)
        cls.client_cert_options = ['--etcd-cert-file', client[0], '--etcd-key-file', client[1]]
        context = ssl.create_default_context(cafile=cls.ca_cert)
        context.load_cert_chain(*client)
        return EtcdCluster(stack, directory, member_count=1, tls=context, options=[
            '--cert-file', server[0], '--key-file', server[1],
            '--trusted-ca-file', cls.ca_cert, '--client-cert-auth'])

    def assert_connection_fails(self, url, reason, *options):
        node = self.group.add_node(*options, urls=[url])
        node.wait_for_log(f'etcd at {url}: {reason}')
        self.assertIn('TRYAGAIN', node.call('LOCK', 'k', 'a'))

    def test_node_with_client_certificate_connects(self):
        self.group.add_node('--etcd-ca-cert-file', self.ca_cert, *self.client_cert_options,
                            urls=[self.etcd.members[0].url])
        self.assertGreater(self.group.call('LOCK', 'k', 'a'), 0)

    def test_node_without_client_certificate_is_rejected(self):
        # etcd may close the connection before its alert has been read, so the reason varies.
        self.assert_connection_fails(self.etcd.members[0].url, '',
                                     '--etcd-ca-cert-file', self.ca_cert)

    def test_server_certificate_from_another_ca_is_rejected(self):
        self.assert_connection_fails(self.etcd.members[0].url, 'certificate verify failed',
                                     '--etcd-ca-cert-file', self.untrusted_ca,
                                     *self.client_cert_options)

    def test_server_certificate_for_another_host_is_rejected(self):
        self.assert_connection_fails(f'https://localhost:{self.etcd.members[0].port}',
                                     'certificate verify failed',
                                     '--etcd-ca-cert-file', self.ca_cert, *self.client_cert_options)
