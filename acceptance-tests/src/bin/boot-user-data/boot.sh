#!/bin/sh
# boot.sh IMAGE DISK NSPAWN_FLAG...: one boot, in a mount namespace of its own below isolate.sh.
# What the container writes stays in DISK/upper, for its next boot.
set -eu
image=$1 disk=$2
shift 2

mkdir -p "$disk/work" "$disk/root"
mount -t overlay overlay -o "lowerdir=$image,upperdir=$disk/upper,workdir=$disk/work,index=off" "$disk/root"

for cgroup in $CGROUPS; do
  mkdir "$cgroup/$$"
  echo $$ >"$cgroup/$$/cgroup.procs"
done

# The image's own systemd-nspawn and libraries, so that the host needs no systemd. The container
# shares the loopback on which the mocks listen.
libraries=$(echo "$image"/usr/lib/*-linux-gnu)
exec env -i "$libraries"/ld-linux-*.so.? --library-path "$libraries:$libraries/systemd" \
  "$image/usr/bin/systemd-nspawn" --boot --directory="$disk/root" --machine=node \
  --network-namespace-path=/proc/1/ns/net --register=no --keep-unit --console=read-only \
  --link-journal=no --resolv-conf=off --timezone=off "$@"
