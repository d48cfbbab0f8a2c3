#!/usr/bin/env bash
# Tests passwords, the ACL file, Unix sockets and CLIENT KILL with the server binary and redis-cli.
# shellcheck source=support.sh
source "$(dirname "$0")/support.sh"
cd "$temp_dir"

run_as() { REDISCLI_AUTH=$1-secret run_cli --user "$1" "${@:2}" 2>&1; }
# fail_to_start OPTION...: succeeds only if the server exits with an error.
fail_to_start() {
  if timeout 20 "$build_dir/holdfast" --port 0 --memory-only --grace 0 "$@"; then return 1; fi
}
has_waiter_count() { run_as ops INFO | grep -q "^waiters:$1"; }
# reload_server PATTERN: sends SIGHUP and waits for a new log line that matches PATTERN.
reload_server() {
  local line_count
  line_count=$(wc -l <server.log)
  kill -HUP "$server_pid"
  wait_until awk "NR > $line_count && /$1/ { found = 1 } END { exit !found }" server.log
}
expect_no_passwords() { if grep secret "$@"; then fail "the output contains a password"; fi; }

HOLDFAST_REQUIREPASS=default-secret start_server
expect_output '^NOAUTH' run_cli LOCK doc tab
expect_output '^WRONGPASS' run_cli AUTH wrong-secret
expect_output '^[0-9]+$' run_as default LOCK doc tab
reload_server 'nothing to reload'
{ run_as default INFO all && run_as default CONFIG GET '*' && run_as default CLIENT LIST; } \
  >client_output
expect_no_passwords client_output server.log
stop_server TERM

cat >users.acl <<END
user ops on >ops-secret allkeys allchannels +@all
user wiki on #$(printf wiki-secret | sha256sum | cut -d' ' -f1) ~wiki:* +@all -@dangerous
END
start_server --aclfile users.acl --threads 2 --http-port 0
base_url=$(grep -o 'http://[^ ]*' server.log)
expect_output '^NOAUTH' run_cli PING
expect_output '^wiki$' run_as wiki ACL WHOAMI
expect_output '^NOPERM' run_as wiki LOCK billing:1 tab
expect_output '^[0-9]+$' run_as wiki LOCK wiki:home tab EX 60
expect_output '^[0-9]+$' run_as ops LOCK billing:1 job EX 60
expect_output '^wiki:home$' run_as wiki --scan
expect_output '^401$' curl -s -o page -w '%{http_code}' "${base_url}api/leases"
expect_output 'wiki:home' curl -sf -u wiki:wiki-secret "${base_url}api/leases"
if curl -sf -u wiki:wiki-secret "${base_url}api/leases" | grep billing; then
  fail "user wiki can list a billing key"
fi
expect_output '^NOPERM.*@force' run_as wiki DEL wiki:home
expect_output '^tab$' run_as ops GET wiki:home
expect_output '^<digest:[0-9a-f]{32}>$' run_as wiki GET wiki:home
digest=$(run_as wiki GET wiki:home)
expect_output '^0$' run_as wiki UNLOCK wiki:home "$digest"
expect_output "\"owner\":\"$digest\"" curl -sf -u wiki:wiki-secret "${base_url}api/leases"
expect_output '^1$' run_as ops DEL billing:1
wait_until grep -qE \
  "forced release by user ops, client [0-9]+ at 127.0.0.1:[0-9]+: DEL of key 'billing:1'" server.log

# Connections are assigned to threads round-robin, so these two clients block on different threads.
for owner in one two; do run_as wiki LOCK wiki:home "tab-$owner" BLOCK 0 >"$owner" & done
wait_until has_waiter_count 2
expect_output 'flags=b .*user=wiki .*flags=b .*user=wiki ' run_as ops CLIENT LIST
expect_output '^2$' run_as ops CLIENT KILL USER wiki
wait_until has_waiter_count 0
wait_until grep -q closed one
wait_until grep -q closed two

echo 'user broken on broken-secret' >>users.acl
reload_server 'keeping the previous users: --aclfile users.acl: line 3, word 4'
expect_output 'line 3, word 4' fail_to_start --aclfile users.acl
: >users.acl
reload_server 'keeping the previous users: .*no user is enabled'
run_as wiki LOCK wiki:home tab-three BLOCK 0 >three &
wait_until has_waiter_count 1
echo 'user ops on >ops-secret allkeys +@all' >users.acl
reload_server 'reloaded the users'
wait_until grep -q closed three
expect_output WRONGPASS run_as wiki PING
expect_no_passwords server.log
stop_server TERM

echo 'user default on >one' >default.acl
expect_output 'and --requirepass both define' fail_to_start --aclfile default.acl --requirepass two
expect_output 'none.acl: No such file' fail_to_start --aclfile none.acl

start_server --unixsocket socket

# PORT is in use, so a server that passes the password check still never listens beyond loopback.
public_options=(--bind 0.0.0.0 --port "$PORT")
echo 'user guest on nopass' >guest.acl
expect_output 'user default needs no password' fail_to_start "${public_options[@]}"
expect_output 'user default needs no password' fail_to_start --http-port "$PORT" --http-bind 0.0.0.0
expect_output 'user guest needs no password' fail_to_start "${public_options[@]}" \
  --aclfile guest.acl
expect_output 'cannot listen on 0.0.0.0' fail_to_start "${public_options[@]}" --allow-no-password
expect_output 'cannot listen on 0.0.0.0' fail_to_start "${public_options[@]}" --requirepass one

expect_output '^600$' stat -c %a socket
expect_output 'addr=socket:0' redis-cli -s socket CLIENT LIST
expect_output 'in use; choose another --unixsocket' fail_to_start --unixsocket socket
expect_output 'in use; choose another --unixsocket' fail_to_start --unixsocket guest.acl
expect_output 'choose another --http-port' fail_to_start --http-port "$PORT"
expect_output 'too long' fail_to_start --unixsocket "$(printf 'a%.0s' {1..200})"
[[ -f guest.acl ]] || fail "the server removed a regular file at the --unixsocket path"
stop_server KILL
[[ -S socket ]] || fail "expected a stale socket file after SIGKILL"
start_server --port off --unixsocket socket --unixsocketperm 660
expect_output 'is ready on socket with' cat server.log
expect_output '^660$' stat -c %a socket
expect_output '^1$' redis-cli -s socket ISLOCKED wiki:home
stop_server TERM
[[ ! -e socket ]] || fail "the socket file still exists after a clean stop"

# If IPv6 is disabled on this host, the server must report that it cannot listen.
if grep -qs '^0*1 ' /proc/net/if_inet6; then
  start_server --bind ::1,127.0.0.1
  expect_output 'addr=\[::1\]:[0-9]+ ' run_cli -h ::1 CLIENT LIST
  stop_server TERM
else
  expect_output 'cannot listen on \[::1\]' fail_to_start --bind ::1
fi
