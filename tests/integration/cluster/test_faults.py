"""No fault gives a key two holders, decreases a token or loses a lease."""
import faults


class FaultInjectionTest(faults.FaultTest):
    def test_leases_survive_active_node_crash(self):
        self.run_with_faults([faults.kill_active])

    def test_leases_survive_active_node_pause(self):
        self.run_with_faults([faults.pause_active])

    def test_leases_survive_partition_from_etcd(self):
        self.run_with_faults([faults.partition_active])

    def test_leases_survive_etcd_leader_crash(self):
        self.run_with_faults([faults.kill_etcd_leader])

    def test_leases_survive_dropped_etcd_replies(self):
        self.run_with_faults([faults.drop_etcd_replies])

    def test_rolling_restart_transfers_leadership(self):
        self.run_with_faults([faults.stop_active] * 3)
        self.assertIn('transferred leadership',
                      ''.join(node.read_log() for node in self.group.nodes))
