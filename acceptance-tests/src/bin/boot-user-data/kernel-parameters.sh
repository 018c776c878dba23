#!/bin/sh
# Runs in the container, before systemd-sysctl. These parameters belong to the host's kernel and
# must never change, so plain files take their place. Each boot starts with empty ones.
set -eu

# The image sets other parameters too, so systemd-sysctl may run only while the real ones are read-only.
findmnt --mountpoint /proc/sys --options ro >/dev/null

for name in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops; do
  file=/run/kernel-parameters/$name
  [ ! -e "$file" ] || continue
  install -D -m 644 /dev/null "$file"
  mount --bind "$file" "/proc/sys/$name"
done
