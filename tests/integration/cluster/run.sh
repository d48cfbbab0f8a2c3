#!/usr/bin/env bash
# run.sh BUILD_DIRECTORY [TEST...]: tests server processes against etcd. The default is test_*.py.
set -euo pipefail
HOLDFAST=$(realpath "${1:?usage: run.sh BUILD_DIRECTORY [TEST...]}/holdfast")
shift
cd "$(dirname "$0")"
export HOLDFAST PATH=$PWD/../../../build/tools/usr/bin:$PATH
command -v etcd >/dev/null || { echo "etcd is missing; ./dev test fetches it" >&2 && exit 1; }
exec /usr/bin/python3 -B -m unittest --verbose --buffer "$@"
