#!/usr/bin/env bash
# redis-cli's help, hints and modes work against Holdfast.
# shellcheck source=support.sh
source "$(dirname "$0")/support.sh"
start_server --threads 2
export REDISCLI_HISTFILE=/dev/null

# expect_terminal_output KEYSTROKES TEXT: asserts that typing KEYSTROKES at the prompt prints TEXT.
expect_terminal_output() {
  expect_output passed /usr/bin/python3 "$repo_root/tests/integration/clients/terminal.py" \
    "$1" "$2" redis-cli -p "$PORT"
}

expect_output '^[0-9]+$' run_cli LOCK doc:42 tab-1 EX 30 LABEL Alice
expect_output '^\(nil\)$' run_cli --no-raw LOCK doc:42 tab-2
expect_output '1# "state" => "held".*"label" => "Alice"' run_cli -3 --no-raw LOCKINFO doc:42
expect_output '^\{"state":"held",' run_cli --json LOCKINFO doc:42

expect_terminal_output $'help lock\r' 'Acquires a lease on a key'
expect_terminal_output $'help @lease\r' 'ISLOCKED'
expect_terminal_output 'lock ' 'key owner [EX seconds|PX milliseconds] [LABEL text]'
expect_terminal_output 'unlock doc:42 ' 'owner [TOKEN token]'
expect_terminal_output $'islo\t' 'ISLOCKED'

seq -f 'LOCK bulk:%g owner EX 60' 3000 >"$temp_dir/requests"
expect_output 'errors: 0, replies: 3000' run_cli --pipe <"$temp_dir/requests"
diff <(run_cli --scan --pattern 'bulk:*' | sort -u) <(seq -f 'bulk:%g' 3000 | sort)

# The columns are keys, memory, clients, blocked, requests and connections.
stdbuf -oL redis-cli -p "$PORT" --stat -i 0.05 >"$temp_dir/stat" &
child_pids+=($!)
wait_until grep -qE '^3001 +[0-9.]+[KM] +1 +0 +3[0-9]{3} \(\+[0-9]+\) +[1-9]' "$temp_dir/stat"
