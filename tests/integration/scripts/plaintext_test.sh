#!/usr/bin/env bash
# Tests which ports accept unencrypted connections and passwords, and TLS on the HTTP port.

# The network namespace has only a loopback interface, so 0.0.0.0 and the default port are private.
if [[ ${2:-} != --isolated ]]; then
  exec unshare --map-root-user --net bash "$0" "$1" --isolated
fi
# shellcheck source=support.sh
source "$(dirname "$0")/support.sh"
# shellcheck source=certificates.sh
source "$repo_root/tests/integration/scripts/certificates.sh"
ip link set lo up
cd "$temp_dir"

server_command=("$build_dir/holdfast" --dir store --witness-dir "$crash_marker_dir" --threads 1)
# Unlike start_server, it passes no --port.
start_with_options() {
  : >server.log
  "${server_command[@]}" --http-port 6480 "$@" 2>server.log &
  server_pid=$!
  child_pids+=("$server_pid")
  wait_until grep -q 'is ready on' server.log
}
expect_failure() { if "$@"; then return 1; fi; }
fail_to_start() { expect_failure timeout 20 "${server_command[@]}" "$@"; }
# send_get SCHEME PATH [CURL_OPTION...]: prints the response with its headers.
send_get() {
  curl --silent --show-error --include --noproxy '*' --max-time 20 --cacert ca.crt "${@:3}" \
    "$1://127.0.0.1:6480$2"
}
# expect_refusal PATTERN [CURL_OPTION...]: asserts that plain HTTP serves only the health probes.
expect_refusal() {
  local path
  for path in / /metrics /api/state /api/leases; do
    expect_output "^HTTP/1.1 403.*$1" send_get http "$path" "${@:2}"
    if send_get http "$path" "${@:2}" | grep -i www-authenticate; then
      fail "$path asks for a password"
    fi
  done
  for path in /healthz /readyz; do
    expect_output '^HTTP/1.1 200' send_get http "$path" "${@:2}"
  done
}

make_certificate ca
make_certificate other-ca
make_certificate server ca
make_certificate client ca
make_certificate other other-ca
use_certificate server
tls_options=(--tls-port 6481 --tls-cert-file live.crt --tls-key-file live.key)
credentials=(--user default:secret)
client_certificate=(--cert client.crt --key client.key)

# Without TLS, only a loopback address accepts a password.
start_with_options --requirepass secret --http-bind 0.0.0.0
expect_output 'serves only /healthz and /readyz.*--http-allow-plaintext' cat server.log
expect_refusal --http-allow-plaintext
expect_refusal --http-allow-plaintext "${credentials[@]}"
stop_server TERM
for options in '--http-bind 127.0.0.1' '--http-bind 0.0.0.0 --http-allow-plaintext'; do
  read -ra arguments <<<"$options"
  start_with_options --requirepass secret "${arguments[@]}"
  expect_output '^HTTP/1.1 401' send_get http /metrics
  expect_output holdfast_leases send_get http /metrics "${credentials[@]}"
  stop_server TERM
done

# Anonymous access needs no TLS, and a reload that ends it does not enable passwords.
echo 'user default on nopass +info' >users.acl
start_with_options --aclfile users.acl --allow-no-password --http-bind 0.0.0.0
expect_output holdfast_leases send_get http /metrics
expect_refusal --http-allow-plaintext "${credentials[@]}"
echo 'user default on >secret +info' >users.acl
kill -HUP "$server_pid"
wait_until grep -q 'reloaded the users' server.log
expect_refusal --http-allow-plaintext
stop_server TERM

# --tls-port closes the default port, and the HTTP port uses the same certificate.
start_with_options "${tls_options[@]}" --requirepass secret
expect_output 'https://127.0.0.1:6480/.*is ready on 127.0.0.1:6481 \(TLS\) with' cat server.log
expect_output refused expect_failure redis-cli -p 6479 PING
expect_refusal 'Use https://' "${credentials[@]}"
expect_output '^HTTP/1.1 401' send_get https /metrics
expect_output '^HTTP/1.1 200' send_get https /readyz
expect_output '^HTTP/1.1 405' send_get https /metrics --data body
expect_output 'holdfast_leases.*"matches":0.*connections=0$' \
  send_get https '/{metrics,api/leases}' "${credentials[@]}" --write-out 'connections=%{num_connects}'
use_certificate other
kill -HUP "$server_pid"
wait_until grep -q 'reloaded the certificates' server.log
expect_output 'certificate' expect_failure send_get https /healthz
expect_output '^HTTP/1.1 200' send_get https /healthz --cacert other-ca.crt
stop_server TERM
use_certificate server

start_with_options "${tls_options[@]}" --port 6479 --requirepass secret --http-allow-plaintext
expect_output '^NOAUTH' redis-cli -p 6479 PING
for scheme in http https; do
  expect_output holdfast_leases send_get "$scheme" /metrics "${credentials[@]}"
done
stop_server TERM

# A TLS-only redis.conf has its usual meaning.
printf '%s\n' 'port 0' 'tls-port 6481' 'tls-cert-file live.crt' 'tls-key-file live.key' \
  'tls-ca-cert-file ca.crt' 'tls-auth-clients no' >redis.conf
start_with_options --config redis.conf
expect_output 'is ready on 127.0.0.1:6481 \(TLS\) with' cat server.log
expect_output PONG redis-cli -p 6481 --tls --cacert ca.crt PING
stop_server TERM
expect_output 'needs no password' fail_to_start --config redis.conf --bind '*'
expect_output 'use --port off' fail_to_start --config redis.conf --port 0

# Client certificates protect the HTTP port too, so they can replace passwords.
tls_options+=(--tls-ca-cert-file ca.crt --bind 0.0.0.0)
start_with_options "${tls_options[@]}"
expect_refusal 'Use https://'
expect_output holdfast_leases send_get https /metrics "${client_certificate[@]}"
expect_output '^curl: ' expect_failure send_get https /metrics
wait_until grep -q 'TLS with 127.0.0.1:[0-9]* failed: peer did not return a certificate' server.log
expect_output '^curl: ' expect_failure send_get https /metrics --cert other.crt --key other.key
stop_server TERM
expect_output 'needs no password' \
  fail_to_start "${tls_options[@]}" --http-port 6480 --http-allow-plaintext

expect_output 'requires --http-port' fail_to_start --http-allow-plaintext
expect_output '--advertise has port 6479, which --tls-port closes' \
  fail_to_start "${tls_options[@]}" --etcd http://127.0.0.1:2379 --advertise 127.0.0.1:6479
