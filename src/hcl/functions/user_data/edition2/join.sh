# shellcheck shell=sh disable=SC2034,SC2154
#
# Registers the host. "$@" holds the installer's role, label and taint flags.

# A daemon that a snippet starts must not inherit the lock.
run_snippet() {
  [ -z "$2" ] || bash -e -o pipefail -c "$2" "$1" </dev/null 9>&- || fail "the $1 snippet failed with status $?"
}

download() {
  curl -q -gfsSL --proto-redir =https --connect-timeout 10 --max-time 60 "$@"
}

# Unverified, because the checksum is what verifies it.
download_ca() {
  download --insecure -o "$state/ca.pem" "$server/cacerts" && grep -q 'BEGIN CERTIFICATE' "$state/ca.pem"
}

# A load balancer may hold a public certificate although Rancher has a CA of its own.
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

  # A crash can leave this file empty, which the installer would refuse for ever.
  [ -s "$CATTLE_AGENT_CONFIG_DIR/cattle-id" ] || rm -f "$CATTLE_AGENT_CONFIG_DIR/cattle-id"
  # Left alone, the installer retries for six hours, even with a token that has expired.
  CATTLE_TOKEN=$token timeout -k 10 "$patience" sh "$state/install.sh" --server "$server" "$@" </dev/null ||
    fail "the installer failed with status $?; 124 is a timeout, as with an expired token"
}

# start_unit NAME TASK [CONDITION]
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

# User data runs once, so the unit comes first. It waits for the lock, and so takes over however
# this run ends. From a pipe, $0 is the shell.
if ! { [ -f "$0" ] && grep -q provider::rke2::user_data "$0"; }; then
  log "this script was not run from a file, so no unit will retry it or drain the node"
  drains=false
elif [ "$0" != "$state/node.sh" ]; then
  install -m 600 "$0" "$state/node.new"
  mv "$state/node.new" "$state/node.sh"
  start_unit rke2-user-data join "ConditionPathExists=!$state/after.done"
  sync
fi
