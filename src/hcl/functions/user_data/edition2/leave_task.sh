# shellcheck shell=sh disable=SC2034,SC2154
#
# What the unit rke2-drain runs. It never ends.

if [ "${RKE2_USER_DATA_TASK:-}" = leave ]; then
  check_identity
  until is_scaling_in || is_reclaimed; do sleep "$pause"; done
  log "this instance is being terminated; draining"
  # Nothing is forced: a budget holds until EC2 ends the instance. Nor does this stop before then,
  # since the node may yet join, or be uncordoned by a rollout.
  first=
  while :; do
    if drain; then
      log "nothing is left to drain"
      if [ -n "$lifecycle_hook" ] && is_scaling_in && complete_hook; then
        log "the lifecycle hook is completed"
        lifecycle_hook=
      fi
    else
      log "the node is not drained yet"
    fi
    sleep "$pause"
  done
fi
