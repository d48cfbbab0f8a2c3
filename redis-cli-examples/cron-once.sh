#!/usr/bin/env bash
# Every host has the same crontab, and exactly one of them runs the job.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

# The key includes the job's scheduling period, such as $(date -u +%F) for a daily job.
period=demo-$$

run_report() {
  local token
  # There is no UNLOCK: the lease must also exclude a host that starts after the job has finished.
  # In production, use a TTL above the maximum start delay between hosts, such as EX 3600.
  token=$(run_cli LOCK "cron:report:$period" "$(generate_owner)" EX 30 LABEL "$1")
  if [[ $token ]]; then echo "$1 runs the report"; else echo "$1 skips it"; fi
}

for host in web1 web2 web3; do run_report "$host" & done
wait
run_report late-host
