# shellcheck shell=sh disable=SC2154

find_node() {
  find_kubelet && node=$(openssl x509 -noout -subject -in "$data/agent/client-kubelet.crt" |
    sed -n 's/.*system:node:\([a-z0-9.-]*\).*/\1/p') && [ -n "$node" ]
}
