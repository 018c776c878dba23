# The webhook's argument, copied in to quieten upstream's plans.
resource "rancher2_cluster_v2" "this" {
  name                                                       = "copied-argument"
  kubernetes_version                                         = "v1.32.5+rke2r1"
  default_pod_security_admission_configuration_template_name = "rancher-restricted"

  rke_config {
    machine_global_config = yamlencode({
      kube-apiserver-arg = ["v=1", "admission-control-config-file=/etc/rancher/rke2/config/rancher-psact.yaml"]
    })
  }
}
