#!/usr/bin/env bash
# Readers share a key, a writer holds it exclusively, and new readers cannot starve a writer.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

first_reader=$(generate_owner) second_reader=$(generate_owner) writer=$(generate_owner)

show_command LOCK catalog "$first_reader" EX 30 SHARED
show_command LOCK catalog "$second_reader" EX 30 SHARED

{
  token=$(run_cli LOCK catalog "$writer" EX 30 BLOCK 10000)
  echo "The writer writes with token ${token:?timed out}"
  run_cli UNLOCK catalog "$writer" >/dev/null
} &
until [[ $(run_cli --json LOCKINFO catalog) != *'"waiters":0'* ]]; do sleep 0.05; done

echo "A writer is waiting, so a new reader is rejected:"
show_command LOCK catalog "$(generate_owner)" EX 30 SHARED

echo "The readers finish"
run_cli UNLOCK catalog "$first_reader" >/dev/null
run_cli UNLOCK catalog "$second_reader" >/dev/null
wait $!
