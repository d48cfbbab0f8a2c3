#!/usr/bin/env bash
# Tests the example wiki's HTTP API, its pages in Chromium, and its demo script.
# shellcheck source=support.sh
source "$(dirname "$0")/support.sh"

SERVER_PATH=$build_dir/holdfast TEMP_DIR=$temp_dir CRASH_MARKER_DIR=$crash_marker_dir \
  node --test --test-concurrency=1 \
  "$repo_root"/tests/integration/examples/wiki*.test.js
