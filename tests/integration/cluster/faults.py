"""Each function injects a fault, waits for the workload to progress, and clears the fault."""
import signal

from checker import find_violations
from group import ClusterTest
from processes import wait_until
from workload import Workload


def restart_active(group, workload, terminate):
    node = group.wait_for_active()
    terminate(node)
    workload.wait_for_progress()
    node.start()
    node.wait_for_role('standby')


def kill_active(group, workload):
    restart_active(group, workload, lambda node: node.kill())


def stop_active(group, workload):
    restart_active(group, workload, lambda node: node.stop())


def pause_active(group, workload):
    node = group.wait_for_active()
    node.send_signal(signal.SIGSTOP)
    try:
        group.wait_for_active(excluded_node=node)
        workload.wait_for_progress()
    finally:
        node.send_signal(signal.SIGCONT)
    node.wait_for_role('standby')


def partition_active(group, workload):
    node = group.wait_for_active()
    node.proxy.partitioned = True
    group.wait_for_active(excluded_node=node)
    node.wait_for_role('unavailable')
    workload.wait_for_progress()
    node.proxy.partitioned = False
    node.wait_for_role('standby')


def kill_etcd_leader(group, workload):
    group.etcd.wait_for_leader().kill()
    group.etcd.wait_for_leader()
    workload.wait_for_progress()
    group.etcd.start_all_members()


def drop_etcd_replies(group, workload):
    # A retry recovers from the small counts. The last one is large enough to cause a failover.
    for count in [1, 1, 2, 3, 40]:
        proxy = group.wait_for_active().proxy
        proxy.replies_to_drop = count
        wait_until(lambda: proxy.replies_to_drop <= 0, 'the proxy has dropped the replies')


FAULTS = [kill_active, stop_active, pause_active, partition_active, kill_etcd_leader,
          drop_etcd_replies]


class FaultTest(ClusterTest):
    def run_with_faults(self, faults):
        """Runs the workload under `faults`, asserts no violations, and returns the history."""
        nodes = [self.group.add_node() for _ in range(3)]
        with Workload(nodes) as workload:
            workload.wait_for_progress()
            for fault in faults:
                fault(self.group, workload)
                workload.wait_for_progress()
        violations = find_violations(workload.history)
        self.assertFalse(violations, '\n'.join(violations[:10]))
        return workload.history
