#!/usr/bin/env bash
# Tests the status page in Chromium.
# shellcheck source=support.sh
source "$(dirname "$0")/support.sh"

start_server --http-port 0
PAGE_URL=$(grep -o 'http://.*' "$temp_dir/server.log") SERVER_PID=$server_pid \
  node --test "$repo_root/tests/integration/examples/status-page.test.js"
