# shellcheck shell=bash
# Sourced by each *_test.sh, whose first argument is the build directory.
set -euo pipefail

build_dir=$1
repo_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../.." && pwd)
temp_dir=$(mktemp -d)
crash_marker_dir=$(mktemp -d -p /dev/shm)
child_pids=()
# The durable copy of each endpoint record goes here instead of the user's home directory.
export XDG_STATE_HOME=$temp_dir/state
export build_dir repo_root

clean_up() {
  local pid
  for pid in "${child_pids[@]}"; do kill -KILL "$pid" 2>/dev/null || true; done
  wait
  rm -rf "$temp_dir" "$crash_marker_dir"
}
trap 'clean_up 2>/dev/null' EXIT

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# wait_until COMMAND...: retries COMMAND until it succeeds, with a timeout of 20 s.
wait_until() {
  local deadline=$((SECONDS + 20))
  until "$@"; do
    ((SECONDS < deadline)) || fail "timed out waiting for: $*"
    sleep 0.02
  done
}

# expect_output PATTERN COMMAND...: asserts that COMMAND succeeds and that its output matches the
# extended regular expression PATTERN.
expect_output() {
  local pattern=$1 output
  shift
  output=$("$@" 2>&1) || fail "$* exited with $?: $output"
  [[ $output =~ $pattern ]] || fail "$* printed '$output', expected /$pattern/"
}

# start_server [OPTION...]: sets PORT and server_pid. A restart reuses the store and the port.
start_server() {
  : >"$temp_dir/server.log"
  "$build_dir/holdfast" --port "${PORT:-0}" --dir "$temp_dir/store" \
    --witness-dir "$crash_marker_dir" "$@" 2>"$temp_dir/server.log" &
  server_pid=$!
  child_pids+=("$server_pid")
  wait_until grep -q 'is ready on' "$temp_dir/server.log"
  PORT=$(sed -nE 's/.*is ready on [^ ,]*:([0-9]+).*/\1/p' "$temp_dir/server.log")
  export PORT
}

# stop_server SIGNAL
stop_server() {
  kill "-$1" "$server_pid"
  wait "$server_pid" 2>/dev/null || [[ $1 == KILL ]]
  mapfile -t child_pids < <(printf '%s\n' "${child_pids[@]}" | grep -vx "$server_pid")
}

run_cli() { redis-cli -p "$PORT" "$@"; }

# get_info_field NAME: prints the value of the INFO field NAME.
get_info_field() { run_cli INFO all | tr -d '\r' | sed -n "s/^$1://p"; }

unset PORT
