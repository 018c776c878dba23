# shellcheck shell=sh disable=SC2154
#
# The steps of joining, under the lock.

once before run_snippet before "$before"
check_identity
[ "$drains" = false ] || once watch start_unit rke2-drain leave
once install register "$@"
once after run_snippet after "$after"
log "the Rancher agent is installed"
