# shellcheck shell=sh disable=SC2154
#
# curl signs, which it can from 7.75.

# call_aws SERVICE REGION URL CURL_ARGUMENT...: sets reply. The region and the URL may be empty.
call_aws() {
  service=$1 region=$2 url=${3:-${AWS_ENDPOINT_URL:-}}
  shift 3
  [ -n "$region" ] || { ask_word placement/region '[a-z0-9-]+' && region=$answer; } || return
  # Only these domains answer over IPv6.
  case $families,$region in
    6,cn-*) answer=api.amazonwebservices.com.cn ;;
    6,*) answer=api.aws ;;
    *) ask_word services/domain '[a-z0-9.-]+' || return ;;
  esac
  url=${url:-https://$service.$region.$answer}
  ask_word iam/security-credentials/ '.+' || {
    log "found no IAM role; the instance needs an instance profile"
    return 1
  }
  ask "iam/security-credentials/$answer" || return
  reply=$(printf 'user "%s:%s"\nheader "X-Amz-Security-Token: %s"\n' "$(field AccessKeyId "$answer")" \
    "$(field SecretAccessKey "$answer")" "$(field Token "$answer")" |
    curl -q -gsS -K - -m 30 -w ' %{http_code}' --aws-sigv4 "aws:amz:$region:$service" "$@" "${url%/}/") || {
    [ $? -ne 2 ] || log "signing requests needs curl 7.75 or later"
    return 1
  }
  [ "${reply##* }" != 200 ] || return 0
  # Only the error's name, since its message can quote the request.
  log "$service answered ${reply##* } $(printf '%s\n' "$reply" | sed -En 's/.*(__type": *"|<Code>)([A-Za-z.#]*).*/\2/p')"
  return 1
}
