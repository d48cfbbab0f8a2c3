#!/usr/bin/env bash
# Tests the log output, the notifications for systemd, and the isolation of TLS handshakes.
# shellcheck source=support.sh
source "$(dirname "$0")/support.sh"
cd "$temp_dir"

# shellcheck source=certificates.sh
source "$repo_root/tests/integration/scripts/certificates.sh"
make_certificate ca
key_options=(-newkey rsa:2048)
make_certificate server ca
key_options=(-newkey ec -pkeyopt ec_paramgen_curve:P-384)
make_certificate p384 ca

export crash_marker_dir
/usr/bin/python3 -B -m unittest discover --start-directory "$repo_root/tests/integration/service" \
  "${@:2}"
