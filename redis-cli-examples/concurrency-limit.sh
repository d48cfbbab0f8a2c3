#!/usr/bin/env bash
# Runs five exports, at most two at a time. If a worker crashes, its permit expires with the TTL.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

run_export() {
  local owner token
  owner=$(generate_owner)
  token=$(run_cli LOCK exports "$owner" EX 30 LIMIT 2 BLOCK 10000)
  echo "start $1 with token ${token:?timed out}"
  sleep 0.3
  echo "end $1"
  run_cli UNLOCK exports "$owner" >/dev/null
}

for job in 1 2 3 4 5; do run_export "$job" & done
wait
