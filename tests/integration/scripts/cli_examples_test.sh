#!/usr/bin/env bash
# Every script in redis-cli-examples/ succeeds and prints the expected output.
# shellcheck source=support.sh
source "$(dirname "$0")/support.sh"
start_server --threads 2
export HOLDFAST_PORT=$PORT
cd "$repo_root/redis-cli-examples"

# The examples mostly sleep and use distinct keys, so they run concurrently.
declare -A unchecked_pids
start_example() {
  "./$1.sh" "${@:2}" >"$temp_dir/$1" 2>&1 &
  unchecked_pids[$1]=$!
  child_pids+=($!)
}
for script in *.sh; do
  [[ $script == common.sh || $script == load-test.sh ]] || start_example "${script%.sh}"
done

# expect_example_output EXAMPLE PATTERN: joins the output of EXAMPLE into one line, without the
# echoed commands, and matches it against PATTERN.
expect_example_output() {
  wait "${unchecked_pids[$1]}" || fail "$1 exited with $?: $(<"$temp_dir/$1")"
  unset "unchecked_pids[$1]"
  expect_output "$2" paste -sd ' ' <(sed -E '/^> /d; s/\(integer\) //' "$temp_dir/$1")
}

token_pattern='[0-9]{10,}'
expect_example_output edit-with-heartbeat '(Heartbeat .: 1 ){4}.*rejected: \(nil\) Alice saves 1$'
expect_example_output abandoned-lock \
  "^$token_pattern .*higher token: $token_pattern .*Bob's: 0 0 1\$"
expect_example_output inspect \
  '"held".*"Alice".*"Bob".*number of keys: (invoice:[12] ){2}.*once: 1 1\) 0 2\) 1 3\) 0$'
expect_example_output cron-once \
  '^(web. skips it )*web. runs the report (web. skips it )*late-host skips it$'
expect_example_output leader-election \
  "^(node-. leads in term $token_pattern node-. crashes ?){2}\$"
expect_example_output read-write-lock \
  "^$token_pattern $token_pattern .*: \(nil\) The readers finish The writer .* $token_pattern\$"
expect_example_output move-record \
  "^1\) $token_pattern 2\) $token_pattern .*directory: \(nil\) 0 .*another:( 1\) 1 2\) 1){2}\$"
expect_example_output take-over-edit \
  "succeeds: $token_pattern \(nil\) .*document: 1\) 0 .*\"Bob\".*blocks: 1 0 $token_pattern 1\$"
expect_example_output concurrency-limit '(end .*){5}'
expect_output '^2$' \
  awk '/^start/ && ++running > peak { peak = running } /^end/ { --running } END { print peak }' \
  "$temp_dir/concurrency-limit"

start_example load-test 2000
expect_example_output load-test \
  'LOCK .*TOUCH .*ISLOCKED .*UNLOCK [^:]*:[^:]*: [0-9.]+ requests per second'
((${#unchecked_pids[@]} == 0)) || fail "no assertion for example ${!unchecked_pids[*]}"
expect_output '^$' run_cli --scan --pattern 'load-test:*'
