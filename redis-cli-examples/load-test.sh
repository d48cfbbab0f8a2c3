#!/usr/bin/env bash
# A quick load test with redis-benchmark: load-test.sh [REQUESTS]
# redis-benchmark usually saturates its CPU before the server does; use ./dev bench to measure.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

request_count=${1:-200000}

# Each __rand_int__ expands independently, so a key cannot be paired with a unique owner. All
# requests share one owner, so a repeated LOCK of a key is a renewal.
run_benchmark() { redis-benchmark -p "$port" -q -n "$request_count" -c 50 -P 16 -r 100000 "$@"; }

run_benchmark LOCK load-test:__rand_int__ tester EX 30
run_benchmark TOUCH load-test:__rand_int__ tester
run_benchmark ISLOCKED load-test:__rand_int__
run_benchmark UNLOCK load-test:__rand_int__ tester

show_command PURGE MATCH 'load-test:*' FORCE
