#!/usr/bin/env bash
# A holder that disconnects needs no cleanup: its lease expires when the TTL elapses.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

alice=$(generate_owner) bob=$(generate_owner)

show_command LOCK doc:43 "$alice" PX 500 LABEL Alice

echo "Alice closes her laptop. Bob blocks until her lease expires, and gets a higher token:"
show_command LOCK doc:43 "$bob" EX 30 LABEL Bob BLOCK 5000

echo "Alice reconnects, but can neither renew her lease nor release Bob's:"
show_command TOUCH doc:43 "$alice"
show_command UNLOCK doc:43 "$alice"

show_command UNLOCK doc:43 "$bob"
