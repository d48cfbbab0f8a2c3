#!/usr/bin/env bash
# An editor acquires a lease with a short TTL and renews it while the form is open.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

alice=$(generate_owner) bob=$(generate_owner)

token=$(run_cli LOCK doc:42 "$alice" EX 2 LABEL Alice)
echo "Alice edits with token ${token:?someone else is editing}"

# Renew every third of the TTL, so that the lease survives one lost heartbeat.
for heartbeat in 1 2 3 4; do
  sleep 0.6
  echo "Heartbeat $heartbeat: $(run_cli TOUCH doc:42 "$alice")"
done

echo "The initial TTL of two seconds has elapsed, and Bob is still rejected:"
show_command LOCK doc:42 "$bob" LABEL Bob

# Immediately before saving, check that the lease with this token is still held.
[[ $(run_cli ISLOCKED doc:42 TOKEN "$token") == 1 ]] && echo "Alice saves"
show_command UNLOCK doc:42 "$alice"
