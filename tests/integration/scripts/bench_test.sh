#!/usr/bin/env bash
# The benchmark starts its servers, validates their replies, prints the results and writes a chart.
# shellcheck source=support.sh
source "$(dirname "$0")/support.sh"

rate_pattern='[1-9][0-9.]*[kM]?'
rows_pattern="\| Holdfast \| baseline \|.*operations per second( \| $rate_pattern){2} \|"
expect_output \
  "cycle:.*$rows_pattern.*fill:.*$rows_pattern.*tls:.*operations per second \| $rate_pattern \|" \
  "$build_dir/holdfast-bench" --quick cycle fill tls --servers holdfast,baseline \
  --chart "$temp_dir/chart.svg"
expect_output "^<svg.*>Holdfast<.*>$rate_pattern<.*>baseline<.*</svg>$" cat "$temp_dir/chart.svg"

# The isolation scenario exits with status 1 if a holder loses its lease or an input's check fails.
expect_output "tls-handshake:.*X25519 \| [1-9].*Of [1-9][0-9]+ runs, 0 failed" \
  "$build_dir/holdfast-bench" --quick tls-handshake isolation --servers holdfast
