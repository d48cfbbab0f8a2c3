#!/usr/bin/env bash
# Runs three etcd members and three Holdfast nodes on loopback until Ctrl-C, then deletes the data.
set -euo pipefail
holdfast=${1:?usage: cluster.sh BUILD_DIRECTORY [HOLDFAST OPTION...]}/holdfast
shift
temp_dir=$(mktemp -d)
etcd_pids=()
node_pids=()

# The nodes stop first, because the active node needs etcd to transfer leadership.
clean_up() {
  local pid
  for pid in "${node_pids[@]}"; do
    { kill -CONT "$pid" && kill "$pid" && wait "$pid"; } || true
  done
  kill -KILL "${etcd_pids[@]}" || true
  wait
  rm -rf "$temp_dir"
}
trap 'clean_up 2>/dev/null' EXIT
trap 'exit 0' INT TERM

# wait_for_log PID LOG PATTERN: prints LOG and exits if the process ends before it logs PATTERN.
wait_for_log() {
  until grep -qs "$3" "$2"; do
    kill -0 "$1" 2>/dev/null || { cat "$2" >&2 && exit 1; }
    sleep 0.05
  done
}

# setsid prevents Ctrl-C from signalling the servers, so that clean_up stops them in order.
for i in 1 2 3; do
  client_url=http://127.0.0.1:2379$i
  peer_url=http://127.0.0.1:2380$i
  setsid etcd --name "etcd$i" --data-dir "$temp_dir/etcd$i" --snapshot-count 2000 \
    --initial-cluster "$(printf 'etcd%s=http://127.0.0.1:2380%s,' 1 1 2 2 3 3)" \
    --listen-peer-urls "$peer_url" --initial-advertise-peer-urls "$peer_url" \
    --listen-client-urls "$client_url" --advertise-client-urls "$client_url" \
    &>"$temp_dir/etcd$i.log" &
  etcd_pids+=($!)
done
for i in 1 2 3; do
  wait_for_log "${etcd_pids[i - 1]}" "$temp_dir/etcd$i.log" 'ready to serve client'
done

for i in 1 2 3; do
  setsid "$holdfast" --port "648$i" --http-port "649$i" --advertise "127.0.0.1:648$i" \
    --etcd http://127.0.0.1:23791,http://127.0.0.1:23792,http://127.0.0.1:23793 \
    --no-endpoint-record "$@" &>"$temp_dir/node$i.log" &
  node_pids+=($!)
  wait_for_log $! "$temp_dir/node$i.log" 'active in epoch\|standby in cluster'
  echo "node $i: process $!, port 648$i, status page http://127.0.0.1:649$i/"
done

cat <<END
The logs are in $temp_dir. Try:
  redis-cli -p 6481 LOCK doc:42 tab-1 EX 600
  kill -9 ${node_pids[0]}; sleep 2
  redis-cli -p 6482 SENTINEL GET-MASTER-ADDR-BY-NAME holdfast
  redis-cli -p PORT TOUCH doc:42 tab-1
Ctrl-C stops everything.
END
wait
