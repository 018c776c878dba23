# shellcheck shell=sh disable=SC2154
#
# Ends the launch once the node is ready. The hook holds a return from Standby too.

finish_launch() {
  find_node && kube get node "$node" -o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}' | grep -q True &&
    autoscaling -d "Action=DescribeAutoScalingInstances&InstanceIds.member.1=$host" || return
  case $reply in
    *'>Pending:Wait<'*)
      group=$(printf '%s\n' "$reply" | sed -n 's/.*<AutoScalingGroupName>\([^<]*\).*/\1/p')
      autoscaling -d "Action=CompleteLifecycleAction&LifecycleActionResult=CONTINUE&InstanceId=$host" \
        --data-urlencode "AutoScalingGroupName=$group" --data-urlencode "LifecycleHookName=$launch_hook" &&
        log "the launch hook is completed"
      ;;
    *'>Pending<'* | *'Standby<'*) return 1 ;;
  esac
}

if [ "${RKE2_USER_DATA_TASK:-}" = leave ]; then
  check_identity
  held=true
  until is_scaling_in || is_reclaimed; do
    if ask_word autoscaling/target-lifecycle-state Standby; then
      held=true
    elif $held && finish_launch; then
      held=false
    fi
    sleep "$pause"
  done
fi
