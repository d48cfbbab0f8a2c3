#!/usr/bin/env bash
# Runs Holdfast and two wiki instances on free ports until Ctrl-C, then deletes their data.
set -euo pipefail
holdfast=${1:?usage: demo.sh BUILD_DIRECTORY [WIKI OPTION...]}/holdfast
shift
wiki_dir=$(dirname "$0")
temp_dir=$(mktemp -d)
crash_marker_dir=$(mktemp -d -p /dev/shm)
child_pids=()

clean_up() {
  kill "${child_pids[@]}" 2>/dev/null || true
  wait
  rm -rf "$temp_dir" "$crash_marker_dir"
}
trap clean_up EXIT
trap 'exit 0' INT TERM

# start_process PATTERN COMMAND...: waits until COMMAND prints PATTERN, and sets `port` to the
# pattern's first capture group.
start_process() {
  local pattern=$1 log
  shift
  log=$(mktemp -p "$temp_dir")
  "$@" >"$log" 2>&1 &
  child_pids+=($!)
  until [[ $(<"$log") =~ $pattern ]]; do
    kill -0 $! 2>/dev/null || { cat "$log" >&2 && exit 1; }
    sleep 0.05
  done
  port=${BASH_REMATCH[1]}
}

start_process 'is ready on [0-9.]+:([0-9]+)' \
  "$holdfast" --port 0 --dir "$temp_dir/locks" --witness-dir "$crash_marker_dir"
holdfast_port=$port

echo "Open these side by side, and edit the same page in both:"
for user in Alice Bob; do
  start_process 'http://[0-9.]+:([0-9]+)' node "$wiki_dir/server.js" --port 0 \
    --database "$temp_dir/wiki.db" --holdfast "redis://127.0.0.1:$holdfast_port" "$@"
  echo "  http://127.0.0.1:$port/?as=$user"
done
echo "See the locks with: redis-cli -p $holdfast_port LOCKS"
echo "Ctrl-C stops everything."
wait
