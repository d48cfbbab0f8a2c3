"""The checker reports each kind of violation and accepts valid histories."""
import unittest

from checker import Lease, find_violations


def get_violation_kinds(*leases):
    return [violation.partition(':')[0] for violation in find_violations(leases)]


class CheckerTest(unittest.TestCase):
    def test_overlapping_leases_are_reported(self):
        self.assertEqual(get_violation_kinds(Lease('k', 1, 0, 1, 9), Lease('k', 2, 2, 3, 12)),
                         ['two holders'])

    def test_grant_after_release_or_on_another_key_is_valid(self):
        first = Lease('k', 5, 0, 1, 9, released_at=2)
        others = [Lease('k', 6, 1, 3, 12), Lease('j', 1, 2, 3, 12)]
        self.assertEqual(get_violation_kinds(first, *others), [])

    def test_grant_received_after_expiry_is_valid(self):
        expired = Lease('k', 1, 0, 7, 3, fenced_out_at=8)
        self.assertEqual(get_violation_kinds(expired, Lease('k', 2, 4, 5, 9)), [])

    def test_non_increasing_tokens_are_reported(self):
        self.assertEqual(get_violation_kinds(Lease('k', 2, 0, 1, 2), Lease('k', 1, 3, 4, 5)),
                         ['token order'])
        self.assertEqual(get_violation_kinds(Lease('k', 1, 0, 1, 2), Lease('k', 1, 0, 4, 5)),
                         ['token reused'])

    def test_rejection_is_reported_only_before_expiry(self):
        self.assertEqual(get_violation_kinds(Lease('k', 1, 0, 1, 9, denied_at=5)), ['lease lost'])
        self.assertEqual(get_violation_kinds(Lease('k', 1, 0, 1, 9, fenced_out_at=5)),
                         ['holder fenced out'])
        self.assertEqual(get_violation_kinds(Lease('k', 1, 0, 1, 9, denied_at=10)), [])
