#!/usr/bin/env bash
# Tests --tls-port with redis-cli and Python's ssl module as clients.
# shellcheck source=support.sh
source "$(dirname "$0")/support.sh"
cd "$temp_dir"

# shellcheck source=certificates.sh
source "$repo_root/tests/integration/scripts/certificates.sh"

start_with_tls() {
  PORT=off
  start_server --tls-port 0 --tls-cert-file live.crt --tls-key-file live.key "$@"
}
run_tls_cli() { run_cli --tls --cacert ca.crt "$@" 2>&1; }
expect_failure() { if "$@"; then return 1; fi; }
fail_to_start() {
  expect_failure timeout 20 "$build_dir/holdfast" --port off --memory-only --grace 0 "$@"
}

make_certificate ca
make_certificate other-ca
make_certificate server ca
make_certificate client ca
make_certificate other other-ca
use_certificate server

expect_output 'requires --tls-cert-file' fail_to_start --tls-port 0
tls_options=(--tls-port 0 --tls-cert-file server.crt --tls-key-file server.key)
expect_output '--tls-cert-file none.crt: No such file' \
  fail_to_start "${tls_options[@]}" --tls-cert-file none.crt
expect_output '--tls-key-file other.key: key values mismatch' \
  fail_to_start "${tls_options[@]}" --tls-key-file other.key
expect_output '--tls-ca-cert-file ca.key: ' \
  fail_to_start "${tls_options[@]}" --tls-ca-cert-file ca.key
openssl pkey -in server.key -aes128 -passout pass:phrase -out encrypted.key
expect_output 'encrypted.key: .*no passphrase' \
  fail_to_start "${tls_options[@]}" --tls-key-file encrypted.key

start_with_tls
expect_output 'choose another --tls-port' fail_to_start "${tls_options[@]}" --tls-port "$PORT"
# PORT is in use, so none of these servers listens beyond loopback.
public_options=("${tls_options[@]}" --tls-port "$PORT" --bind 0.0.0.0)
expect_output 'needs no password' fail_to_start "${public_options[@]}"
expect_output 'cannot listen on 0.0.0.0' \
  fail_to_start "${public_options[@]}" --tls-ca-cert-file ca.crt
expect_output 'needs no password' \
  fail_to_start "${public_options[@]}" --tls-ca-cert-file ca.crt --port "$PORT"
expect_output 'use --port off' fail_to_start "${public_options[@]}" --requirepass one --port 0
expect_output '^[0-9]+$' run_tls_cli LOCK doc:42 tab-1 EX 60
expect_output '^$' run_tls_cli LOCK doc:42 tab-2
expect_output 'closed|reset|Protocol error' expect_failure run_cli PING
wait_until grep -q 'TLS with 127.0.0.1:[0-9]* failed: wrong version number' server.log
/usr/bin/python3 "$repo_root/tests/integration/clients/tls.py" "$PORT" ca.crt

# A reload rejects a certificate that does not match the key. A matching pair is loaded, and applies
# only to new connections.
mkfifo requests
run_tls_cli --raw <requests >replies &
exec {requests}>requests
echo 'CLIENT SETNAME old-connection' >&"$requests"
wait_until grep -q OK replies
cp other.crt live.crt
kill -HUP "$server_pid"
wait_until grep -q 'keeping the previous certificates: --tls-key-file' server.log
expect_output PONG run_tls_cli PING
use_certificate other
kill -HUP "$server_pid"
wait_until grep -q 'reloaded the certificates' server.log
expect_output 'verify failed' expect_failure run_tls_cli PING
expect_output PONG run_tls_cli --cacert other-ca.crt PING
echo 'CLIENT GETNAME' >&"$requests"
wait_until grep -q old-connection replies
exec {requests}>&-
stop_server TERM

use_certificate server
start_with_tls --tls-ca-cert-file ca.crt
expect_output '^1$' run_tls_cli --cert client.crt --key client.key ISLOCKED doc:42
expect_output Error expect_failure run_tls_cli PING
wait_until grep -q 'failed: peer did not return a certificate' server.log
expect_output Error expect_failure run_tls_cli --cert other.crt --key other.key PING
stop_server TERM
