#!/usr/bin/env bash
# Tests the HTTP endpoints with curl and promtool, and INFO with redis_exporter.
# shellcheck source=support.sh
source "$(dirname "$0")/support.sh"
PATH=$build_dir/tools/usr/bin:$PATH

start_web_server() {
  start_server --http-port 0 --user-quota '*:memory=1gb,clients=1000' "$@"
  url=$(sed -nE 's|.*status page is at (http://127[^ ]*)/$|\1|p' "$temp_dir/server.log")
}
http_get() { curl --silent --noproxy '*' --max-time 20 "${@:2}" "$url$1"; }
get_http_status() { http_get "$@" --output /dev/null --write-out '%{http_code}'; }
get_metric() { http_get /metrics | awk -v name="$1" '$1 == name { print $2 }'; }
send_command() { redis-cli -p "$PORT" "$@" >/dev/null; }

start_web_server --http-host locks.example
send_command LOCK held a EX 600 # The TTL exceeds --sync-above, so the grant is synced.
send_command LOCK held b
send_command LOCK released a
send_command UNLOCK released a
send_command LOCK forced a
send_command PURGE MATCH forced FORCE
send_command LOCK expiring a PX 300
send_command LOCK expiring b BLOCK 0
send_command LOCK held b BLOCK 100

http_get /metrics | promtool check metrics
for expected in leases=2 grants_total=5 refusals_total=2 releases_total=1 expiries_total=1 \
  forced_releases_total=1 waiters=0 grace_left_seconds=0 hold_seconds_count=3 \
  timer_lag_seconds_count=1 'wait_seconds_count=[12]' 'sync_seconds_count=[1-9][0-9]*' \
  'memory_bytes=[1-9][0-9]+' 'role{role="active"}=1' 'commands_total{command="unlock"}=1'; do
  expect_output "^${expected##*=}$" get_metric "holdfast_${expected%=*}"
done
# The lease with a TTL of 300 ms falls in the bucket from 256 to 512 ms.
(($(get_metric 'holdfast_hold_seconds_bucket{le="0.512"}') > \
  $(get_metric 'holdfast_hold_seconds_bucket{le="0.256"}'))) ||
  fail "holdfast_hold_seconds has no sample between 0.256 and 0.512"

# Every metric that docs/operations.md names is exported.
http_get /metrics >"$temp_dir/metrics"
metric_names=$(grep -oE '\bholdfast_[a-z_]+[a-z]' "$repo_root/docs/operations.md" | sort -u)
for name in $metric_names; do
  expect_output . grep -E "^(# TYPE )?${name}[ {]" "$temp_dir/metrics"
done

expect_output '^ok$' http_get /healthz
expect_output 404 get_http_status /nothing
expect_output 405 get_http_status /metrics --data x
expect_output 400 get_http_status '/api/leases?q=%z'
expect_output "default-src 'none'" http_get / --head
for host in localhost LOCKS.example:80 192.0.2.1:80 '[::1]:80'; do
  expect_output 200 get_http_status /api/state --header "Host: $host"
done
for host in other.example localhost.other.example 127.0.0.1.other.example:80 '[name]'; do
  expect_output 421 get_http_status /api/state --header "Host: $host"
done

# The exporter binds an ephemeral port and does not log it, so ss looks it up.
prometheus-redis-exporter --redis.addr "127.0.0.1:$PORT" --web.listen-address 127.0.0.1:0 \
  2>"$temp_dir/exporter.log" &
exporter_pid=$!
child_pids+=("$exporter_pid")
get_exporter_address() {
  ss --listening --tcp --numeric --processes | awk "/pid=$exporter_pid,/ { print \$4 }" | grep .
}
wait_until get_exporter_address >/dev/null
url=http://$(get_exporter_address)
expect_output '^1$' get_metric redis_up
expect_output '^2$' get_metric 'redis_db_keys{db="db0"}'

stop_server TERM
start_web_server --grace 1h
expect_output 200 get_http_status /readyz
expect_output '^3[56][0-9][0-9]' get_metric holdfast_grace_left_seconds
