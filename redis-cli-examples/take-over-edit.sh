#!/usr/bin/env bash
# Two ways to take over a document from a user who is still editing it.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

alice=$(generate_owner) bob=$(generate_owner) carol=$(generate_owner)

# Bob would read this token from LOCKINFO, or from the reply to his LOCK ... WITHINFO.
token=$(run_cli LOCK doc:44 "$alice" EX 30 LABEL Alice)

echo "Immediate: Bob and Carol both try to take over Alice's lease, and only the first succeeds:"
show_command LOCK doc:44 "$bob" EX 2 LABEL Bob TAKEOVER "$token"
show_command LOCK doc:44 "$carol" EX 30 LABEL Carol TAKEOVER "$token"

echo "Alice's next heartbeat fails, and the reply names the holder of the document:"
show_command TOUCH doc:44 "$alice" WITHINFO

echo "Graceful: Bob can no longer renew, but can save until his lease expires. Carol blocks:"
show_command REVOKE doc:44
show_command TOUCH doc:44 "$bob"
show_command LOCK doc:44 "$carol" EX 30 LABEL Carol BLOCK 5000

show_command UNLOCK doc:44 "$carol"
