# The webhook's file entry too, whose hash has since gone stale.
resource "rancher2_cluster_v2" "this" {
  name                                                       = "copied-file"
  kubernetes_version                                         = "v1.32.5+rke2r1"
  default_pod_security_admission_configuration_template_name = "rancher-restricted"

  rke_config {
    machine_global_config = yamlencode({
      kube-apiserver-arg = ["admission-control-config-file=/etc/rancher/rke2/config/rancher-psact.yaml"]
    })

    machine_selector_files {
      machine_label_selector {
        match_labels = { "rke.cattle.io/control-plane-role" = "true" }
      }

      file_sources {
        secret {
          name = "copied-file-admission-configuration-psact"

          items {
            key  = "admission-config-psact"
            path = "/etc/rancher/rke2/config/rancher-psact.yaml"
            hash = base64sha256("an older template")
          }
        }
      }
    }
  }
}
