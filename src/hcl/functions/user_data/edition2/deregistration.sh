# shellcheck shell=sh disable=SC2154
#
# Load balancers go on sending to a node for minutes after it is taken out, so its pods stay that
# long. A spot notice leaves no time for this, and a Node that a roll has deleted needs none.

if [ "${RKE2_USER_DATA_TASK:-}" = leave ]; then
  check_identity
  until is_scaling_in || is_reclaimed; do sleep "$pause"; done
  deadline=
  while [ "$(date +%s)" -le "${deadline:-$(date +%s)}" ] && find_node && ! is_reclaimed; do
    if found=$(kube get node "$node" --ignore-not-found -o name) && [ -z "$found" ]; then break; fi
    kube label node "$node" --overwrite node.kubernetes.io/exclude-from-external-load-balancers=true >/dev/null &&
      deadline=${deadline:-$(($(date +%s) + deregistration_seconds))}
    sleep "$pause"
  done
fi
