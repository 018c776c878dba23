# shellcheck shell=sh disable=SC2154
#
# Drains the node when EC2 is about to terminate it. The kubelet's identity may change its own Node
# and evict its own pods, but cannot read DaemonSets, which `kubectl drain` does. A server's static
# pods and its etcd member are left running: only Rancher knows whether quorum can spare them.

is_scaling_in() {
  ask_word autoscaling/target-lifecycle-state Terminated
}

# A spot instance that is only stopped would come back cordoned.
is_reclaimed() {
  ask spot/instance-action && matches "$answer" '.*"terminate".*'
}

find_kubelet() {
  data=$(sed -n 's/.*"data-dir": *"\([^"]*\)".*/\1/p' "$root"/etc/rancher/*/config.yaml.d/50-rancher.yaml 2>/dev/null)
  for data in "$data" /var/lib/rancher/rke2 /var/lib/rancher/k3s; do
    data=$root$data
    [ ! -s "$data/agent/kubelet.kubeconfig" ] || return 0
  done
  return 1
}

kube() {
  PATH=$data/bin:$PATH:/opt/bin kubectl --kubeconfig "$data/agent/kubelet.kubeconfig" \
    --cache-dir "$state/cache" --request-timeout 10s "$@"
}

# One pass, which succeeds if nothing is left to wait for.
drain() {
  find_kubelet || return 0
  # A cloud provider can give the node another name than it registered with.
  node=$(openssl x509 -noout -subject -in "$data/agent/client-kubelet.crt" | grep -o 'system:node:[a-z0-9.-]*') &&
    node=${node##*:} && found=$(kube get node "$node" --ignore-not-found -o name) || return
  [ -n "$found" ] || return 0
  kube patch node "$node" >/dev/null -p \
    '{"spec":{"unschedulable":true},"metadata":{"labels":{"node.kubernetes.io/exclude-from-external-load-balancers":"true"}}}' &&
    pods=$(kube get pods -A --no-headers --field-selector "spec.nodeName=$node,status.phase!=Succeeded,status.phase!=Failed" \
      -o 'custom-columns=:metadata.uid,:metadata.namespace,:metadata.name,:metadata.deletionTimestamp,:metadata.ownerReferences[*].kind') ||
    return
  first=${first:-$pods}
  echo "$pods" | {
    left=0
    while read -r uid namespace pod deleted owners; do
      case ,$owners, in ,, | *,DaemonSet,* | *,Node,*) continue ;; esac
      # A pod that came after the cordon tolerates it, and would come again.
      case $first in *"$uid"*) left=1 ;; *) continue ;; esac
      [ "$deleted" = '<none>' ] || continue
      echo '{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"'"$pod"'"}}' |
        kube create --raw "/api/v1/namespaces/$namespace/pods/$pod/eviction" -f - >/dev/null ||
        log "could not evict $namespace/$pod yet"
    done
    return "$left"
  }
}
