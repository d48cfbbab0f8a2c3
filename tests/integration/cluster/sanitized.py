"""A short test for sanitizer builds, in which nodes under load make every role transition."""
import faults


class RoleTransitionTest(faults.FaultTest):
    def test_failover_step_down_and_leadership_transfer_are_safe(self):
        self.run_with_faults([faults.pause_active, faults.stop_active])
