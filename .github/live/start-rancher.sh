#!/usr/bin/env bash
# start-rancher.sh VERSION ENV_FILE
# Starts Rancher's image on a throwaway runner, and appends the RANCHER_* variables to ENV_FILE.
set -euo pipefail

version=$1
env_file=$2
# The cluster agent runs in a pod, so loopback will not do. RKE2's ingress takes port 443.
url="https://$(hostname -I | cut -d ' ' -f 1):8443"
password=$(openssl rand -hex 16)
ca=/usr/local/share/ca-certificates/rancher.crt
echo "::add-mask::$password"

# retry WHAT COMMAND...
retry() {
  local what=$1
  shift
  for _ in $(seq 180); do
    "$@" && return
    sleep 5
  done
  echo "Gave up waiting for $what." >&2
  exit 1
}

api() {
  curl --silent --fail --max-time 30 --header 'Content-Type: application/json' "$@"
}

# Node commands fetch their script with the system's trust store.
trust_rancher() {
  local pem
  pem=$(api --insecure "$url/cacerts") && [[ -n $pem ]] || return
  sudo tee "$ca" <<<"$pem" >/dev/null && sudo update-ca-certificates
}

log_in() {
  session=$(jq --null-input --arg password "$password" '{username: "admin", password: $password}' |
    api --data @- "$url/v3-public/localProviders/local?action=login" | jq --exit-status --raw-output .token)
}

# holds PATH FILTER
holds() {
  api --oauth2-bearer "$session" "$url/k8s/clusters/local/$1" | jq --exit-status "$2" >/dev/null
}

docker run --detach --name rancher --privileged --restart unless-stopped --publish 8443:443 \
  --env CATTLE_BOOTSTRAP_PASSWORD="$password" --env CATTLE_SERVER_URL="$url" "rancher/rancher:$version"

retry "its certificate" trust_rancher
retry "a login" log_in
echo "::add-mask::$session"
retry "the workspace" holds api/v1/namespaces/fleet-default .metadata.name
retry "the webhook" holds apis/apps/v1/namespaces/cattle-system/deployments/rancher-webhook \
  '.status.availableReplicas > 0'
retry "Cluster API" holds apis/apps/v1/deployments \
  'any(.items[]; .metadata.name == "capi-controller-manager" and .status.availableReplicas > 0)'

key=$(api --oauth2-bearer "$session" --data '{"type": "token"}' "$url/v3/tokens" |
  jq --exit-status --raw-output .token)
echo "::add-mask::$key"
cat >>"$env_file" <<END
RANCHER_URL=$url
RANCHER_TOKEN_KEY=$key
RANCHER_CA_CERTS<<PEM
$(cat "$ca")
PEM
END
