#!/usr/bin/env bash
# Tests server processes against an etcd cluster, with fault injection.
exec "$(dirname "$0")/../cluster/run.sh" "$1"
