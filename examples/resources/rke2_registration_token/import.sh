# The cluster, as namespace/name or as its c-m-… id, then the token's name.
terraform import rke2_registration_token.nodes fleet-default/edge:nodes
