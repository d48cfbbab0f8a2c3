#!/usr/bin/env bash
# Tests the single-file examples in docs/examples, each with its language's Redis client.
# shellcheck source=support.sh
source "$(dirname "$0")/support.sh"

SERVER_PATH=$build_dir/holdfast TEMP_DIR=$temp_dir CRASH_MARKER_DIR=$crash_marker_dir \
  node --test "$repo_root/tests/integration/examples/languages.test.js"
