#!/bin/sh
# Stands in for Rancher's installer: takes the same flags, and only registers a machine.
set -eu

fatal() {
    echo "[FATAL]  $1" >&2
    exit 1
}

# The real default is /etc/rancher/agent, which a test must never touch.
[ -n "${CATTLE_AGENT_CONFIG_DIR:-}" ] || fatal "The stand-in's installer needs CATTLE_AGENT_CONFIG_DIR."

etcd=${CATTLE_ROLE_ETCD:-false}
control_plane=${CATTLE_ROLE_CONTROLPLANE:-false}
worker=${CATTLE_ROLE_WORKER:-false}
labels=${CATTLE_LABELS:-}
taints=${CATTLE_TAINTS:-}

while [ $# -gt 0 ]; do
    flag=$1
    shift
    case $flag in
    -a | --all-roles) etcd=true control_plane=true worker=true; continue ;;
    -e | --etcd) etcd=true; continue ;;
    -p | --controlplane) control_plane=true; continue ;;
    -w | --worker) worker=true; continue ;;
    -n | --node-name) CATTLE_NODE_NAME=$1 ;;
    --address) CATTLE_ADDRESS=$1 ;;
    -i | --internal-address) CATTLE_INTERNAL_ADDRESS=$1 ;;
    -l | --label) labels=${labels:+$labels,}$1 ;;
    --taint | --taints) taints=${taints:+$taints,}$1 ;;
    -s | --server) CATTLE_SERVER=$1 ;;
    -t | --token) CATTLE_TOKEN=$1 ;;
    -c | --ca-checksum) CATTLE_CA_CHECKSUM=$1 ;;
    *) fatal "Unknown argument passed in ($flag)" ;;
    esac
    shift
done

[ "$etcd$control_plane$worker" != falsefalsefalse ] || fatal "You must select at least one role."
[ -n "${CATTLE_SERVER:-}" ] || fatal "\$CATTLE_SERVER was not set"
[ -n "${CATTLE_TOKEN:-}" ] || fatal "\$CATTLE_TOKEN was not set."

mkdir -p "$CATTLE_AGENT_CONFIG_DIR"
cd "$CATTLE_AGENT_CONFIG_DIR"
# Kept for tests, which check what the installer inherited.
env >installer-environment

if [ -n "${CATTLE_CA_CHECKSUM:-}" ]; then
    curl --noproxy '*' --insecure -fsS -o ca.pem "$CATTLE_SERVER/cacerts"
    checksum=$({ sha256sum 2>/dev/null || shasum -a 256; } <ca.pem)
    [ "${checksum%% *}" = "$CATTLE_CA_CHECKSUM" ] || fatal "Configured cacerts checksum does not match given --ca-checksum"
    set -- --cacert ca.pem
fi

[ -s cattle-id ] || echo "${CATTLE_ID:-$(od -An -N31 -tx1 /dev/urandom | tr -d ' \n')}" >cattle-id

curl --noproxy '*' "$@" -fsS -o rancher2_connection_info.json \
    -H "Authorization: Bearer $CATTLE_TOKEN" \
    -H "X-Cattle-Id: $(cat cattle-id)" \
    -H "X-Cattle-Role-Etcd: $etcd" \
    -H "X-Cattle-Role-Control-Plane: $control_plane" \
    -H "X-Cattle-Role-Worker: $worker" \
    -H "X-Cattle-Node-Name: ${CATTLE_NODE_NAME:-}" \
    -H "X-Cattle-Address: ${CATTLE_ADDRESS:-}" \
    -H "X-Cattle-Internal-Address: ${CATTLE_INTERNAL_ADDRESS:-}" \
    -H "X-Cattle-Labels: $labels" \
    -H "X-Cattle-Taints: $taints" \
    "$CATTLE_SERVER/v3/connect/agent" || fatal "Rancher refused the registration."
echo "[INFO]  Successfully downloaded Rancher connection information"
