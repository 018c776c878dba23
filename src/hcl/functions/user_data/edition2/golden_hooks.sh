#!/bin/sh
# Registers this host with Rancher. Written by provider::rke2::user_data, edition 2.
# shellcheck disable=SC1003,SC1112,SC2016,SC2088,SC2089,SC2090
set -eu +x

metadata_service='http://169.254.169.254'
instance_label='terraform-provider-rke2/instance-id'
name_source='instance-id'
provider_id='false'
public_address='false'
token_parameter='arn:aws:ssm:us-east-2:123456789012:parameter/edge/token'
parameter_region='us-east-2'
lifecycle_hook='drain'
launch_hook='ready'
deregistration_seconds='180'
server='https://rancher.example.com'
token=''
ca_checksum='0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef'
families='4'
drains='true'
before=''
after=''
set -- --worker --label 'cattle.io/os=linux'

root=${RKE2_USER_DATA_ROOT:-}
patience=${RKE2_USER_DATA_TIMEOUT:-600}
pause=${RKE2_USER_DATA_RETRY_DELAY:-5}
export CATTLE_AGENT_CONFIG_DIR="${CATTLE_AGENT_CONFIG_DIR:-$root/etc/rancher/agent}"
state=$CATTLE_AGENT_CONFIG_DIR/user-data

log() {
  printf 'rke2-user-data: %s\n' "$*" >&2
}

fail() {
  log "$@"
  exit 1
}

refuse() {
  log "$@"
  exit 78
}

matches() {
  printf '%s\n' "$1" | grep -Eqx "$2"
}

retry() {
  goal=$1
  shift
  deadline=$(($(date +%s) + patience))
  until "$@"; do
    [ "$(date +%s)" -lt "$deadline" ] || fail "could not $goal within $patience seconds"
    log "could not $goal; trying again"
    sleep "$pause"
  done
}

once() {
  marker=$state/$1.done
  shift
  [ ! -e "$marker" ] || return 0
  [ "$(systemctl is-system-running)" != stopping ] || fail "the host is shutting down; its next boot goes on"
  "$@"
  sync
  : >"$marker"
}

pin() {
  [ -s "$state/$1" ] || printf '%s\n' "$2" >"$state/$1"
  cat "$state/$1"
}

check_identity() {
  host=$(host_id)
  [ "$(pin instance-id "$host")" = "$host" ] ||
    refuse "this image holds another node's identity; build it without /etc/rancher and /var/lib/rancher"
}

endpoint=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-$metadata_service}
ipv4='[0-9]{1,3}(\.[0-9]{1,3}){3}'

imds() {
  curl -q -gsS --noproxy '*' --connect-timeout 2 --max-time 5 "$@"
}

ask() {
  session=$(imds -f -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' "${endpoint%/}/latest/api/token") &&
    answer=$(imds -w ' %{http_code}' -H "X-aws-ec2-metadata-token: $session" "${endpoint%/}/latest/meta-data/$1") ||
    return
  case $answer in
    *' 200') answer=${answer% *} ;;
    *' 404') answer= ;;
    *) return 1 ;;
  esac
}

ask_word() {
  ask "$1" && answer=${answer%%[[:space:]]*} && matches "$answer" "$2"
}

metadata() {
  retry "read $1 from the instance metadata" ask_word "$@"
  echo "$answer"
}

host_id() {
  metadata instance-id 'i-[0-9a-z]+'
}

host_name() {
  case $name_source in
    instance-id) echo "$host" ;;
    private-dns) metadata local-hostname '.+' ;;
    hostname) hostname 2>/dev/null || uname -n ;;
  esac
}

host_address() {
  case $1 in
    4) metadata local-ipv4 "$ipv4" ;;
    6) metadata ipv6 '[0-9a-f]*:[0-9a-f:]+' ;;
  esac
}

register() {
  if [ "$public_address" = true ]; then
    address=$(metadata public-ipv4 "($ipv4)?")
    [ -z "$address" ] || set -- "$@" --address "$address"
  fi
  if [ "$provider_id" = true ]; then
    zone=$(metadata placement/availability-zone '[a-z0-9-]+')
    mkdir -p "$root/etc/rancher/rke2/config.yaml.d"
    printf 'kubelet-arg+:\n- provider-id=aws:///%s/%s\n' "$zone" "$host" \
      >"$root/etc/rancher/rke2/config.yaml.d/60-provider-id.yaml"
  fi
  install_agent "$@" --label "$instance_label=$host"
}

field() {
  printf '%s\n' "$2" | sed -n 's/.*"'"$1"'" *: *"\([^"]*\)".*/\1/p'
}

hex() { od -An -v -tx1 | tr -d ' \n'; }
digest() { openssl dgst -sha256 -binary; }

masked() {
  for byte in $(printf %-128s "$1" | tr ' ' 0 | sed 's/../& /g'); do
    byte=$((0x$byte ^ $2))
    printf %b "\\0$((byte / 64))$((byte / 8 % 8))$((byte % 8))"
  done
}

hmac() {
  { masked "$1" 92; { masked "$1" 54; printf %s "$2"; } | digest; } | digest | hex
}

call_aws() {
  service=$1 region=$2 url=${3:-${AWS_ENDPOINT_URL:-}} body='' headers=''
  shift 3
  [ -n "$region" ] || { ask_word placement/region '[a-z0-9-]+' && region=$answer; } || return
  ask_word services/domain '[a-z0-9.-]+' || return
  case $families,$answer in
    6,amazonaws.com) answer=api.aws ;;
    6,amazonaws.*) answer=api.amazonwebservices.${answer#*.} ;;
    6,sc2s.*) answer=api.aws.scloud ;;
    6,cloud.*) answer=api.cloud-aws.${answer#*.} ;;
    6,*) answer=api.aws.${answer#*.} ;;
  esac
  url=${url:-https://$service.$region.$answer}
  while [ $# -gt 0 ]; do
    case $1 in
      -H) headers="$headers$(echo "${2%%:*}" | tr '[:upper:]' '[:lower:]'):${2#*: }|" ;;
      -d) body=${body:+$body&}$2 ;;
      *) body=$body\&${2%%=*}=$(printf %s "${2#*=}" | hex | sed 's/../%&/g') ;;
    esac
    shift 2
  done
  ask_word iam/security-credentials/ '.+' || {
    log "found no IAM role; the instance needs an instance profile"
    return 1
  }
  ask "iam/security-credentials/$answer" || return
  stamp=$(date -u +%Y%m%dT%H%M%SZ)
  scope=${stamp%T*}/$region/$service/aws4_request
  headers=$(printf %s "${headers}host:$(echo "$url" | cut -d/ -f3)|x-amz-date:$stamp|x-amz-security-token:$(field Token "$answer")" |
    tr '|' '\n' | LC_ALL=C sort)
  signed=$(echo "$headers" | cut -d: -f1 | paste -sd';' -)
  request=$(printf 'POST\n/\n\n%s\n\n%s\n%s' "$headers" "$signed" "$(printf %s "$body" | digest | hex)" | digest | hex)
  key=$(printf AWS4%s "$(field SecretAccessKey "$answer")" | hex)
  for text in "${stamp%T*}" "$region" "$service" aws4_request "$(printf 'AWS4-HMAC-SHA256\n%s\n%s\n%s' "$stamp" "$scope" "$request")"; do
    key=$(hmac "$key" "$text")
  done
  reply=$(printf '%s\n' "$headers" \
    "authorization:AWS4-HMAC-SHA256 Credential=$(field AccessKeyId "$answer")/$scope, SignedHeaders=$signed, Signature=$key" |
    sed 's/.*/header "&"/' | curl -q -gsS -K - -m 30 -w ' %{http_code}' -d "$body" "${url%/}/") || return
  [ "${reply##* }" != 200 ] || return 0
  log "$service answered ${reply##* } $(printf '%s\n' "$reply" | sed -En 's/.*(__type": *"|<Code>)([A-Za-z.#]*).*/\2/p')"
  return 1
}

print_token() {
  call_aws ssm "$parameter_region" "${AWS_ENDPOINT_URL_SSM:-}" \
    -H 'Content-Type: application/x-amz-json-1.1' -H 'X-Amz-Target: AmazonSSM.GetParameter' \
    -d "{\"Name\":\"$token_parameter\",\"WithDecryption\":true}" && field Value "$reply"
}

autoscaling() {
  call_aws autoscaling '' "${AWS_ENDPOINT_URL_AUTO_SCALING:-}" \
    -H 'Content-Type: application/x-www-form-urlencoded' -d Version=2011-01-01 "$@"
}

complete_hook() {
  autoscaling -d "Action=DescribeAutoScalingInstances&InstanceIds.member.1=$host" || return
  group=$(printf '%s\n' "$reply" | sed -n 's/.*<AutoScalingGroupName>\([^<]*\).*/\1/p')
  autoscaling -d "Action=CompleteLifecycleAction&LifecycleActionResult=CONTINUE&InstanceId=$host" \
    --data-urlencode "AutoScalingGroupName=$group" --data-urlencode "LifecycleHookName=$lifecycle_hook"
}

is_scaling_in() {
  ask_word autoscaling/target-lifecycle-state Terminated
}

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

drain() {
  find_kubelet || return 0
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
      case $first in *"$uid"*) left=1 ;; *) continue ;; esac
      [ "$deleted" = '<none>' ] || continue
      echo '{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"'"$pod"'"}}' |
        kube create --raw "/api/v1/namespaces/$namespace/pods/$pod/eviction" -f - >/dev/null ||
        log "could not evict $namespace/$pod yet"
    done
    return "$left"
  }
}

find_node() {
  find_kubelet && node=$(openssl x509 -noout -subject -in "$data/agent/client-kubelet.crt" |
    sed -n 's/.*system:node:\([a-z0-9.-]*\).*/\1/p') && [ -n "$node" ]
}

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

if [ "${RKE2_USER_DATA_TASK:-}" = leave ]; then
  check_identity
  until is_scaling_in || is_reclaimed; do sleep "$pause"; done
  log "this instance is being terminated; draining"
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

run_snippet() {
  [ -z "$2" ] || bash -e -o pipefail -c "$2" "$1" </dev/null 9>&- || fail "the $1 snippet failed with status $?"
}

download() {
  curl -q -gfsSL --proto-redir =https --connect-timeout 10 --max-time 60 "$@"
}

download_ca() {
  download --insecure -o "$state/ca.pem" "$server/cacerts" && grep -q 'BEGIN CERTIFICATE' "$state/ca.pem"
}

download_installer() {
  set -- -o "$state/install.sh" "$server/system-agent-install.sh"
  rm -f "$state/install.sh"
  { [ -n "$ca_checksum" ] && download --cacert "$state/ca.pem" "$@"; } || download "$@" || return
  [ "$(head -c 2 "$state/install.sh")" = '#!' ]
}

fetch_token() {
  token=$(print_token) || return
  case $token in
    '' | *[!A-Za-z0-9_.:-]*)
      log "what was fetched is not a bare registration token"
      return 1
      ;;
  esac
}

install_agent() {
  name=$(host_name)
  name=$(echo "$name" | tr '[:upper:]' '[:lower:]')
  matches "$name" '[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?' ||
    refuse "the node's name, '$name', is not a DNS name of at most 63 characters"
  name=$(pin node-name "$name")
  set -- "$@" --node-name "$name"

  address=
  for family in $families; do
    address=$address,$(host_address "$family")
  done
  [ -z "$address" ] || set -- "$@" --internal-address "${address#,}"

  if [ -n "$ca_checksum" ]; then
    retry "download the CA from $server" download_ca
    [ "$(sha256sum <"$state/ca.pem")" = "$ca_checksum  -" ] ||
      fail "the CA of $server does not match the checksum in the node command"
    set -- "$@" --ca-checksum "$ca_checksum"
  fi
  retry "download the installer from $server" download_installer
  [ -n "$token" ] || retry "fetch the token" fetch_token

  [ -s "$CATTLE_AGENT_CONFIG_DIR/cattle-id" ] || rm -f "$CATTLE_AGENT_CONFIG_DIR/cattle-id"
  CATTLE_TOKEN=$token timeout -k 10 "$patience" sh "$state/install.sh" --server "$server" "$@" </dev/null ||
    fail "the installer failed with status $?; 124 is a timeout, as with an expired token"
}

start_unit() {
  mkdir -p "$root/etc/systemd/system"
  cat >"$root/etc/systemd/system/$1.service" <<UNIT
[Unit]
Description=Let this node $2 its Rancher cluster
Wants=network-online.target
After=network-online.target
ConditionPathExists=$state/node.sh
${3:-}

[Service]
Environment="CATTLE_AGENT_CONFIG_DIR=$CATTLE_AGENT_CONFIG_DIR"
Environment="RKE2_USER_DATA_TASK=$2"
ExecStart=/bin/sh "$state/node.sh"
KillMode=process
Restart=on-failure
RestartSec=30
RestartPreventExitStatus=78

[Install]
WantedBy=multi-user.target
UNIT
  systemctl enable --now --no-block "$1.service"
}

mkdir -p "$state"
chmod 700 "$state"
exec 9>"$state/lock"
flock 9

if ! { [ -f "$0" ] && grep -q provider::rke2::user_data "$0"; }; then
  log "this script was not run from a file, so no unit will retry it or drain the node"
  drains=false
elif [ "$0" != "$state/node.sh" ]; then
  install -m 600 "$0" "$state/node.new"
  mv "$state/node.new" "$state/node.sh"
  start_unit rke2-user-data join "ConditionPathExists=!$state/after.done"
  sync
fi

prepare_for_cis() {
  mkdir -p "$root/etc/sysctl.d"
  printf '%s\n' vm.overcommit_memory=1 vm.panic_on_oom=0 kernel.panic=10 kernel.panic_on_oops=1 \
    >"$root/etc/sysctl.d/99-z-rke2-cis.conf"
  systemctl restart systemd-sysctl.service
  grep -qs ^etcd: "$root/etc/group" || groupadd -r etcd
  grep -qs ^etcd: "$root/etc/passwd" || useradd -r -M -g etcd -s /sbin/nologin etcd
}

once cis prepare_for_cis

once before run_snippet before "$before"
check_identity
[ "$drains" = false ] || once watch start_unit rke2-drain leave
once install register "$@"
once after run_snippet after "$after"
log "the Rancher agent is installed"
