#!/bin/sh
# Prints the folder of a Debian with systemd and cloud-init, and builds it if this file has changed.
set -eu

cache=${XDG_CACHE_HOME:-$HOME/.cache}/terraform-provider-rke2/tools
image=$cache/debian-12
mkdir -p "$cache"
exec 9>"$image.lock"
flock 9

if ! cmp -s "$0" "$image/.complete"; then
  if ! command -v debootstrap >/dev/null; then
    echo "debootstrap is needed, once, to build the image." >&2
    exit 1
  fi
  echo "Building Debian 12 in $image; its log is $image.log" >&2
  rm -rf --one-file-system "$image"
  # The namespaces take every mount and process of the build with them, however it ends.
  unshare --mount --pid --fork --kill-child --mount-proc sh -eu -s "$image" >"$image.log" 2>&1 <<'BUILD'
debootstrap --variant=minbase bookworm "$1" </dev/null
printf '#!/bin/sh\nexit 101\n' >"$1/usr/sbin/policy-rc.d"
chmod +x "$1/usr/sbin/policy-rc.d"
mount -t proc proc "$1/proc"
# debootstrap itself cannot resolve the virtual packages that cloud-init needs.
chroot "$1" apt-get update </dev/null
DEBIAN_FRONTEND=noninteractive chroot "$1" apt-get install --yes --no-install-recommends \
  systemd systemd-sysv systemd-container dbus cloud-init curl openssl ca-certificates iproute2 </dev/null
chroot "$1" apt-get clean
rm -r "$1"/var/lib/apt/lists/*
BUILD
  cp "$0" "$image/.complete"
fi
echo "$image"
