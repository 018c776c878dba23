# By namespace/name, by a bare name in fleet-default, or by the c-m-… id.
terraform import rke2_cluster_v2.edge fleet-default/edge
terraform import rke2_cluster_v2.edge edge
terraform import rke2_cluster_v2.edge c-m-abcd1234
