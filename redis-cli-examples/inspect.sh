#!/usr/bin/env bash
# Lists the holders of locks, and revokes one lock without affecting the others.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

alice=$(generate_owner) bob=$(generate_owner)
run_cli LOCK invoice:1 "$alice" EX 30 LABEL Alice >/dev/null
run_cli LOCK invoice:2 "$bob" EX 30 LABEL Bob >/dev/null

show_command LOCKINFO invoice:1
show_command LOCKS MATCH 'invoice:*' LIMIT 10

echo "SCAN iterates over any number of keys:"
run_cli --scan --pattern 'invoice:*'

echo "An operator revokes Alice's lock. A list view then checks all its rows at once:"
show_command REVOKE invoice:1 NOW
show_command MISLOCKED invoice:1 invoice:2 invoice:3

run_cli UNLOCK invoice:2 "$bob" >/dev/null
