"""Checks a client history for safety violations. All times are from one monotonic clock."""
import collections
import dataclasses
import math


@dataclasses.dataclass
class Lease:
    """A grant, with the times of its holder's later requests and replies."""
    key: str
    token: int
    requested_at: float  # when its LOCK was first sent
    granted_at: float  # when the token was received
    guaranteed_until: float  # send time plus TTL of the last successful LOCK or TOUCH
    released_at: float = math.inf  # when its UNLOCK was first sent
    denied_at: float = math.inf  # when a TOUCH first returned 0
    fenced_out_at: float = math.inf  # when the resource first rejected its token

    @property
    def held_until(self):
        return min(self.guaranteed_until, self.released_at)


def find_key_violations(leases):
    holder = None  # Of the leases granted so far, the one with the latest held_until.
    for lease in sorted(leases, key=lambda lease: lease.granted_at):
        if holder and lease.granted_at < min(holder.held_until, lease.held_until):
            yield f'two holders: {holder} and {lease}'
        if not holder or lease.held_until > holder.held_until:
            holder = lease

    max_token = 0
    events = [(lease.requested_at, False, lease) for lease in leases]
    events += [(lease.granted_at, True, lease) for lease in leases]
    for _, is_grant, lease in sorted(events, key=lambda event: event[:2]):
        if is_grant:
            max_token = max(max_token, lease.token)
        elif lease.token <= max_token:
            yield f'token order: {lease} was requested after token {max_token} was granted'

    for token, count in collections.Counter(lease.token for lease in leases).items():
        if count > 1:
            yield f'token reused: {token} of {leases[0].key}'


def find_violations(leases):
    """Returns one message for each violation."""
    violations = []
    leases_by_key = collections.defaultdict(list)
    for lease in leases:
        leases_by_key[lease.key].append(lease)
        if lease.denied_at < lease.held_until:
            violations.append(f'lease lost: {lease}')
        if lease.fenced_out_at < lease.held_until:
            violations.append(f'holder fenced out: {lease}')
    for key_leases in leases_by_key.values():
        violations.extend(find_key_violations(key_leases))
    return violations
