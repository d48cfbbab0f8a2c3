#!/usr/bin/env bash
# Tests the limits on password guessing with the server binary, on the Redis and HTTP ports.
# shellcheck source=support.sh
source "$(dirname "$0")/support.sh"
cd "$temp_dir"

export REDISCLI_AUTH=correct-secret
HOLDFAST_REQUIREPASS=$REDISCLI_AUTH start_server --http-port 0 --threads 2
base_url=$(grep -o 'http://[^ ]*' server.log)
http_port=${base_url##*:}
http_port=${http_port%/}

# expect_delayed_status STATUS PASSWORD
expect_delayed_status() {
  local status seconds
  read -r status seconds < <(curl -s -o page -w '%{http_code} %{time_total}\n' \
    -u "default:$2" "${base_url}metrics")
  [[ $status == "$1" ]] || fail "the HTTP status is $status, expected $1"
  awk "BEGIN { exit !($seconds >= 0.24) }" || fail "status $status arrived after only $seconds s"
}
# format_http_request PASSWORD
format_http_request() {
  printf 'GET /metrics HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic %s\r\n\r\n' \
    "$(printf 'default:%s' "$1" | base64)"
}

# Of 200 pipelined guesses, five are answered, one after the other.
start_ms=$(date +%s%3N)
exec 3<>"/dev/tcp/127.0.0.1/$PORT"
printf 'AUTH wrong-secret-%s\r\n' {1..200} >&3
expect_output '^5$' timeout 20 grep -c WRONGPASS <&3
(($(date +%s%3N) - start_ms >= 1200)) || fail "the guesses were not delayed"
expect_output '^PONG$' run_cli PING
expect_output '^5$' get_info_field acl_access_denied_auth

# The HTTP port closes the connection after one failure, and ignores the pipelined request.
exec 3<>"/dev/tcp/127.0.0.1/$http_port"
printf %s "$(format_http_request wrong-secret && format_http_request "$REDISCLI_AUTH")"$'\n' >&3
timeout 10 cat <&3 >responses
expect_output '^HTTP/1.1 401 Unauthorized.$' grep '^HTTP/' responses
expect_delayed_status 401 wrong-secret

# Parallel guesses use up the address's allowance. The correct password then waits, but succeeds.
guess_pids=()
for index in {1..20}; do
  REDISCLI_AUTH=wrong-secret-$index run_cli PING >/dev/null 2>&1 &
  guess_pids+=($!)
done
wait "${guess_pids[@]}"
expect_delayed_status 200 "$REDISCLI_AUTH"
expect_output '^holdfast_authentication_failures_total 27$' grep '^holdfast_authentication' page
expect_output '^PONG$' run_cli PING

# Abandoned HTTP logins do not evict a login that is waiting for its delay.
expect_delayed_status 401 wrong-secret
wrong_request=$(format_http_request wrong-secret)$'\n'
exec 3<>"/dev/tcp/127.0.0.1/$http_port"
format_http_request "$REDISCLI_AUTH" >&3
for _ in {1..100}; do
  printf %s "$wrong_request" >"/dev/tcp/127.0.0.1/$http_port"
  # The reply shows that the server has accepted the connections before this one.
  exec 4<>"/dev/tcp/127.0.0.1/$http_port"
  printf 'GET /healthz HTTP/1.0\r\n\r\n' >&4
  read -r -t 10 _ <&4
done
expect_output '^HTTP/1.1 200' timeout 10 head -n 1 <&3

grep -qE "authentication failed for user 'default' from 127.0.0.1:[0-9]+" server.log ||
  fail "the failures were not logged"
if grep secret server.log; then fail "the log contains a password"; fi
stop_server TERM
