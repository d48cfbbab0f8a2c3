#!/usr/bin/env bash
# The standard Redis client of each language can acquire a lock with its default settings.
# shellcheck source=support.sh
source "$(dirname "$0")/support.sh"
start_server --threads 2
cd "$repo_root/tests/integration/clients"

expect_output passed /usr/bin/python3 smoke.py
expect_output passed node smoke.mjs ioredis
expect_output passed node smoke.mjs ioredis-prefix
expect_output passed node smoke.mjs node-redis
expect_output passed php smoke.php
expect_output passed ruby smoke.rb
