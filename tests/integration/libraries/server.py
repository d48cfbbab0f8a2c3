"""A Holdfast process that a test can crash, with or without a simulated power loss."""
import math
import tempfile
import time
from pathlib import Path

import redis

from processes import Process, reserve_port, wait_until


class Server:
    def __init__(self, stack, directory, build_directory, short_ttl=4):
        self.short_ttl = short_ttl
        self.grace_end = -math.inf  # on time.monotonic(), and no earlier than the real end
        self.port = reserve_port(stack)
        self.store = directory / 'store'
        self.sync_log = directory / 'sync.log'
        self.witness_directory = Path(
            stack.enter_context(tempfile.TemporaryDirectory(dir='/dev/shm')))
        self.process = Process(stack, [
            'env', f'XDG_STATE_HOME={directory}/state',
            f'LD_PRELOAD={build_directory}/libholdfast-faults.so',
            f'HOLDFAST_TEST_SYNC_LOG={self.sync_log}',
            build_directory / 'holdfast', '--port', str(self.port), '--threads', '2',
            '--dir', self.store, '--witness-dir', self.witness_directory,
            '--sync-above', f'{short_ttl + 1}s',
        ], directory / 'server.log')
        self.wait_for_start('new_store')

    def get_info(self):
        with redis.Redis('127.0.0.1', self.port) as client:
            return client.info('all')

    def wait_for_start(self, expected_origin):
        def try_get_info():
            assert self.process.is_running(), self.process.read_log()
            try:
                return self.get_info()
            except redis.ConnectionError:
                return None

        info = wait_until(try_get_info, 'the server replies')
        assert info['started_from'] == expected_origin, f'started_from is {info["started_from"]}'
        if info['grace_left_ms']:
            self.grace_end = time.monotonic() + info['grace_left_ms'] / 1000 + 0.01

    def is_in_grace_period(self):
        return time.monotonic() < self.grace_end

    def kill(self):
        forced_release_count = self.get_info()['total_forced_releases']
        assert forced_release_count == 0, f'libraries made {forced_release_count} forced releases'
        self.process.kill()

    def simulate_crash(self):
        self.kill()
        self.process.start()
        self.wait_for_start('crash')

    def simulate_power_loss(self):
        """Discards the contents of tmpfs, and every journal write that was not synced."""
        # Only a short lease makes a grace period necessary.
        with redis.Redis('127.0.0.1', self.port) as client:
            client.set('short-lease', 'driver', ex=self.short_ttl)
        self.kill()
        for path in self.witness_directory.iterdir():
            path.unlink()
        synced_sizes = dict(map(int, line.split())
                            for line in self.sync_log.read_text().splitlines())
        for segment in self.store.glob('journal-*.log'):
            with segment.open('r+b') as file:
                file.truncate(synced_sizes[segment.stat().st_ino])
        self.process.start()
        self.wait_for_start('power_loss')
        assert self.is_in_grace_period(), 'the power loss started no grace period'
