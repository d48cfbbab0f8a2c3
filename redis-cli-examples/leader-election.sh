#!/usr/bin/env bash
# The holder of a key is the leader. The other candidates queue, and take over if it crashes.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

run_candidate() {
  local name=$1 owner term
  owner=$(generate_owner)
  # The token serves as the term: followers ignore messages from a term below the highest seen.
  term=$(run_cli LOCK leader:scheduler "$owner" PX 1500 LABEL "$name" BLOCK 0)
  echo "$name leads in term $term"

  for _ in 1 2; do
    sleep 0.3
    if [[ $(run_cli TOUCH leader:scheduler "$owner") != 1 ]]; then
      echo "$name has lost the lease and stops leading"
      return
    fi
  done
  # A leader that shuts down cleanly sends UNLOCK, and the next one takes over immediately.
  echo "$name crashes"
}

run_candidate node-a &
run_candidate node-b &
wait
