#!/usr/bin/env bash
# A client that times out and resends a BLOCK has one entry in the wait queue and gets one lease.
# shellcheck source=support.sh
source "$(dirname "$0")/support.sh"
start_server --threads 2

get_lock_call_count() { get_info_field cmdstat_lock | sed -E 's/calls=([0-9]+).*/\1/'; }
has_lock_call_count() { (($(get_lock_call_count) >= $1)); }
has_one_waiter() {
  local waiter_count
  waiter_count=$(get_info_field waiters)
  ((waiter_count <= 1)) || fail "expected at most 1 waiter, got $waiter_count"
  ((waiter_count == 1))
}

# test_resent_block KEY CLIENT_COMMAND...
test_resent_block() {
  local key=$1 initial_call_count initial_grant_count client_pid
  shift
  expect_output '^[0-9]+$' run_cli LOCK "$key" holder EX 60
  initial_call_count=$(get_lock_call_count) initial_grant_count=$(get_info_field total_grants)
  "$@" "$key" >"$temp_dir/token" &
  client_pid=$!
  child_pids+=("$client_pid")
  wait_until has_lock_call_count $((initial_call_count + 3))
  wait_until has_one_waiter

  expect_output '^1$' run_cli UNLOCK "$key" holder
  wait "$client_pid" || fail "$* exited with $?"
  expect_output '^1$' run_cli ISLOCKED "$key" TOKEN "$(<"$temp_dir/token")"
  expect_output '^1$' run_cli UNLOCK "$key" retrying-client
  expect_output '"state":"free","mode":null,"waiters":0' run_cli --json LOCKINFO "$key"
  expect_output "^$((initial_grant_count + 1))\$" get_info_field total_grants
}

test_resent_block python /usr/bin/python3 "$repo_root/tests/integration/clients/short_timeout.py"
test_resent_block ruby ruby "$repo_root/tests/integration/clients/short_timeout.rb"
