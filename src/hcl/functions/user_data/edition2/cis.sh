# shellcheck shell=sh disable=SC2154
#
# What RKE2 demands of a host before it starts with a CIS profile. A kubelet sets the same four
# values by itself without one.

prepare_for_cis() {
  mkdir -p "$root/etc/sysctl.d"
  printf '%s\n' vm.overcommit_memory=1 vm.panic_on_oom=0 kernel.panic=10 kernel.panic_on_oops=1 \
    >"$root/etc/sysctl.d/99-z-rke2-cis.conf"
  systemctl restart systemd-sysctl.service
  grep -qs ^etcd: "$root/etc/group" || groupadd -r etcd
  grep -qs ^etcd: "$root/etc/passwd" || useradd -r -M -g etcd -s /sbin/nologin etcd
}

once cis prepare_for_cis
