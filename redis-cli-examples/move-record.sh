#!/usr/bin/env bash
# Moving a record locks two directories. MLOCK acquires both or neither, so moves cannot deadlock.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

first_move=$(generate_owner) second_move=$(generate_owner)

show_command MLOCK "$first_move" EX 30 KEYS 2 directory:inbox directory:archive

echo "A move that needs one of them is rejected, and does not lock its other directory:"
show_command MLOCK "$second_move" EX 30 KEYS 2 directory:trash directory:inbox
show_command ISLOCKED directory:trash

echo "The first move renews both leases in one request, and releases them in another:"
show_command MTOUCH "$first_move" KEYS 2 directory:inbox directory:archive
show_command MUNLOCK "$first_move" KEYS 2 directory:inbox directory:archive
