#!/usr/bin/env bash
# Tests unmodified Redis lock libraries. The first argument is the build directory.
set -euo pipefail
repo_root=$(cd "$(dirname "$0")/../../.." && pwd)
conda_python=$repo_root/build/python/bin/python
[[ -x $conda_python ]] ||
  { echo "$conda_python is missing; ./dev test installs it with micromamba" >&2 && exit 1; }
# The driver starts its processes in the same way as the cluster's tests.
export PYTHONPATH=$repo_root/tests/integration/cluster
exec /usr/bin/python3 -B "$repo_root/tests/integration/libraries/main.py" "$1" "$conda_python"
