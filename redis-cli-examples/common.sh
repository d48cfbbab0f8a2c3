# shellcheck shell=bash
# Sourced by each example. Start a server first (./dev run); HOLDFAST_PORT overrides its port.
set -euo pipefail

port=${HOLDFAST_PORT:-6479}

# Prints the raw reply, which is empty for nil. Without -e, redis-cli would print an error where
# a token is expected, and exit with 0.
run_cli() { redis-cli -e -p "$port" "$@"; }

# Prints the command and its reply in human-readable form.
show_command() {
  echo "> $*"
  run_cli -3 --no-raw "$@"
}

# An owner identifies one acquisition, not a user or a machine.
generate_owner() { cat /proc/sys/kernel/random/uuid; }

run_cli PING >/dev/null
