"""Runs every scenario for every lock type concurrently, in phases that share one server."""
import functools
import itertools
import threading
import traceback

import scenarios
from clients import Lock
from lock_types import Trait
from processes import Process, wait_until

LONG_TTL_S = 100
# While a long lease exists, the server writes a frame with no records every 8 seconds.
EMPTY_FRAME_BYTES = 44


class Task:
    def __init__(self, scenario, lock, *arguments):
        self.lock = lock
        self.error = None
        self.stages = scenario(lock, *arguments)

    def call_or_fail(self, function):
        try:
            return None if self.error else function()
        except Exception:
            self.error = traceback.format_exc()
            return None


def run_stage(tasks):
    """Advances all tasks to their next `yield`."""
    arrival_counts, have_all_arrived = itertools.count(1), threading.Event()

    def advance(task):
        keep_alive = task.call_or_fail(lambda: next(task.stages, None))
        if next(arrival_counts) == len(tasks):
            have_all_arrived.set()
        while keep_alive and not have_all_arrived.wait(scenarios.PROBE_INTERVAL_S):
            task.call_or_fail(keep_alive)

    threads = [threading.Thread(target=advance, args=[task], daemon=True) for task in tasks]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


class Runner:
    def __init__(self, stack, directory, server, adapter_commands, lock_types):
        self.directory = directory
        self.server = server
        self.lock_types = lock_types
        self.finished_tasks = []
        self.adapters = {
            name: Process(stack, ['env', f'PORT={server.port}', *command, directory / name],
                          directory / f'{name}.log')
            for name, command in adapter_commands.items()}
        for name, adapter in self.adapters.items():
            wait_until(lambda: 'listening' in adapter.read_log() or not adapter.is_running(),
                       f'the adapter {name} listens')
            assert adapter.is_running(), f'the adapter {name} exited: {adapter.read_log()}'

    def make_tasks(self, label, scenario, ttl, *arguments, requires=Trait(0)):
        tasks = []
        for lock_type in filter(lambda lock_type: lock_type.has(requires), self.lock_types):
            conflicting_name = lock_type.conflicting_name or lock_type.name
            conflicting_type, = (
                other for other in self.lock_types
                if (other.adapter, other.name) == (lock_type.adapter, conflicting_name))
            lock = Lock(self.directory / lock_type.adapter, lock_type, conflicting_type,
                        f'{lock_type}/{label}', ttl)
            tasks.append(Task(scenario, lock, *arguments))
        return tasks

    def run_last_stage(self, tasks):
        run_stage(tasks)
        for task in tasks:
            task.lock.close()
            if task.error:
                print(f'FAILED: {task.lock.key}\n{task.error}', flush=True)
        self.finished_tasks += tasks

    def run_steady_renewals(self):
        tasks = self.make_tasks('steady-renewal', scenarios.check_steady_renewal,
                                self.server.short_ttl, requires=Trait.RENEWS_WITHOUT_WRITES)
        run_stage(tasks)
        run_stage(tasks)
        initial_bytes = self.server.get_info()['journal_bytes_written']
        run_stage(tasks)
        written_bytes = self.server.get_info()['journal_bytes_written'] - initial_bytes
        self.run_last_stage(tasks)
        assert written_bytes in (0, EMPTY_FRAME_BYTES, 2 * EMPTY_FRAME_BYTES), \
            f'steady renewals wrote {written_bytes} bytes to the journal'

    def run_without_restart(self):
        tasks = [
            *self.make_tasks('contention', scenarios.check_contention, LONG_TTL_S),
            *self.make_tasks('waiting', scenarios.check_waiting, LONG_TTL_S,
                             requires=Trait.WAITS | Trait.RELEASES),
            *self.make_tasks('expiry', scenarios.check_expiry, self.server.short_ttl,
                             requires=Trait.EXPIRES)]
        run_stage(tasks)
        self.run_last_stage(tasks)

    def run_across_restart(self, label, is_power_loss):
        hold = functools.partial(scenarios.check_hold, is_power_loss=is_power_loss)
        tasks = [*self.make_tasks(f'{label}-long-ttl', hold, LONG_TTL_S, self.server),
                 *self.make_tasks(f'{label}-short-ttl', hold, self.server.short_ttl, self.server,
                                  requires=Trait.EXPIRES)]
        if is_power_loss:
            tasks += self.make_tasks(
                'release-in-grace-period', scenarios.check_release_in_grace_period, LONG_TTL_S,
                self.server, requires=Trait.RELEASES)
            tasks += self.make_tasks(
                'acquisition-in-grace-period', scenarios.check_acquisition_in_grace_period,
                LONG_TTL_S, self.server, requires=Trait.EXPIRES)
        for _ in range(3):
            run_stage(tasks)
        if is_power_loss:
            self.server.simulate_power_loss()
        else:
            self.server.simulate_crash()
        self.run_last_stage(tasks)

    def run_all_phases(self):
        """Returns whether every scenario passed."""
        # This is first because the expiry of another phase's keys would write to the journal.
        self.run_steady_renewals()
        self.run_without_restart()
        self.run_across_restart('crash', is_power_loss=False)
        self.run_across_restart('power-loss', is_power_loss=True)
        self.server.kill()

        for lock_type in self.lock_types:
            errors = [task.error for task in self.finished_tasks if task.lock.type == lock_type]
            print(f'{lock_type}: {errors.count(None)} of {len(errors)} scenarios passed')
        failure_count = sum(bool(task.error) for task in self.finished_tasks)
        if failure_count:
            for name, process in {'server': self.server.process, **self.adapters}.items():
                print(f'The log of {name}:\n{process.read_log()}')
        print(f'{len(self.finished_tasks) - failure_count} passed, {failure_count} failed')
        return failure_count == 0
