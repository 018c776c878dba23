# shellcheck shell=sh disable=SC2154
#
# Signature Version 4 for any curl. openssl takes an HMAC's key only on its command line, where
# every user can read it, so the key is mixed in here (RFC 2104).

hex() { od -An -v -tx1 | tr -d ' \n'; }
digest() { openssl dgst -sha256 -binary; }

# masked KEY_IN_HEX MASK: one block of bytes.
masked() {
  for byte in $(printf %-128s "$1" | tr ' ' 0 | sed 's/../& /g'); do
    byte=$((0x$byte ^ $2))
    printf %b "\\0$((byte / 64))$((byte / 8 % 8))$((byte % 8))"
  done
}

# hmac KEY_IN_HEX TEXT
hmac() {
  { masked "$1" 92; { masked "$1" 54; printf %s "$2"; } | digest; } | digest | hex
}

# call_aws SERVICE REGION URL CURL_ARGUMENT...: sets reply. The region and the URL may be empty.
call_aws() {
  service=$1 region=$2 url=${3:-${AWS_ENDPOINT_URL:-}} body='' headers=''
  shift 3
  [ -n "$region" ] || { ask_word placement/region '[a-z0-9-]+' && region=$answer; } || return
  ask_word services/domain '[a-z0-9.-]+' || return
  # Only a partition's dual-stack domain answers over IPv6.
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
  # Only the error's name, since its message can quote the request.
  log "$service answered ${reply##* } $(printf '%s\n' "$reply" | sed -En 's/.*(__type": *"|<Code>)([A-Za-z.#]*).*/\2/p')"
  return 1
}
