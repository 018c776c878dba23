#!/bin/sh
# isolate.sh IMAGE COMMAND...: runs the command where there is only loopback. Its processes, mounts
# and temporary files end with its namespaces. Cgroups do not, so they are removed here.
set -eu

# The hierarchies in which systemd keeps track of its units, on either layout.
CGROUPS=
for hierarchy in /sys/fs/cgroup /sys/fs/cgroup/systemd /sys/fs/cgroup/unified; do
  [ ! -e "$hierarchy/cgroup.procs" ] || CGROUPS="$CGROUPS $hierarchy/boot-user-data-$$"
done
if [ -z "$CGROUPS" ]; then
  echo "systemd needs cgroups, and /sys/fs/cgroup has none." >&2
  exit 1
fi
export CGROUPS

trap 'for cgroup in $CGROUPS; do find "$cgroup" -depth -type d -delete; done' EXIT
for cgroup in $CGROUPS; do mkdir "$cgroup"; done

# shellcheck disable=SC2016
unshare --net --mount --pid --fork --kill-child --mount-proc sh -euc '
  chroot "$1" ip link set lo up
  shift
  mount -t tmpfs tmpfs /run
  mount -t tmpfs tmpfs /dev/shm
  TMPDIR=/run exec "$@"' isolated "$@"
