#!/usr/bin/env bash
# Runs every fuzzer in parallel, and fails if any finds a bug. Each stores its log, its corpus and
# any failing input in BUILD_DIRECTORY/fuzz/NAME-fuzzer, and resumes from that corpus.
set -euo pipefail
usage='usage: run.sh BUILD_DIRECTORY SECONDS [LIBFUZZER OPTION...]'
build=$(realpath "${1:?$usage}")
seconds=${2:?$usage}
shift 2
export UBSAN_OPTIONS=print_stacktrace=1
TIMEFORMAT='%0U s user, %0S s system'

# run_fuzzer PROGRAM [LIBFUZZER OPTION...]
run_fuzzer() {
  local name=${1##*/}
  local directory=$build/fuzz/$name
  mkdir -p "$directory/corpus"
  if { time "$@" -max_total_time="$seconds" -timeout=60 -report_slow_units=60 -max_len=8192 \
    -len_control=10 -artifact_prefix="$directory/" -dict="$directory/dictionary" \
    "$directory/corpus" "$directory/seeds"; } &>"$directory/log"; then
    echo "$name: $(grep -P '^#\d+\tDONE' "$directory/log"); $(tail -n 1 "$directory/log")"
  else
    grep -v '^#[0-9]*'$'\t' "$directory/log" | tail -n 100
    echo "$name failed. To reproduce, run $1 with the input file named above."
    return 1
  fi
}

# A background job ignores Ctrl-C, but libFuzzer installs its own signal handler.
jobs=()
for program in "$build"/*-fuzzer; do
  run_fuzzer "$program" "$@" &
  jobs+=($!)
done
status=0
for job in "${jobs[@]}"; do wait "$job" || status=1; done
exit "$status"
