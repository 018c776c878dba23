#!/usr/bin/env bash
# node.sh join CLUSTER NODE COMMAND    makes this runner a node
# node.sh drop CLUSTER                 wipes RKE2 and Rancher's agent, for the next test
set -euo pipefail

if [[ ${RUNNER_ENVIRONMENT:-} != github-hosted ]]; then
  echo "This installs and wipes RKE2 as root, so it runs only on a throwaway GitHub runner." >&2
  exit 1
fi

case $1 in
join)
  bash -o pipefail -c "$4"
  ;;
drop)
  # The agent goes first, or it would install RKE2 again.
  for uninstall in {/usr/local,/opt/rancher-system-agent}/bin/rancher-system-agent-uninstall.sh \
    {/usr/local,/opt/rke2,/usr}/bin/rke2-uninstall.sh; do
    [[ ! -x $uninstall ]] || sudo "$uninstall"
  done
  sudo rm -rf /etc/rancher /var/lib/rancher
  ;;
*)
  echo "Usage: node.sh join CLUSTER NODE COMMAND | drop CLUSTER" >&2
  exit 2
  ;;
esac
