resource "rancher2_cluster_v2" "this" {
  name               = "k3s"
  kubernetes_version = "v1.32.5+k3s1"

  rke_config {
    machine_global_config = yamlencode({ disable = ["traefik"], secrets-encryption = true })

    data_directories {
      system_agent = "/data/agent"
      k8s_distro   = "/data/k3s"
    }

    networking {
      stack_preference = "dual"
    }

    registries {
      configs {
        hostname  = "zebra.example.com"
        ca_bundle = "-----BEGIN CERTIFICATE-----\nZXhhbXBsZQ==\n-----END CERTIFICATE-----\n"
      }

      configs {
        hostname                = "aardvark.example.com:5000"
        auth_config_secret_name = "registry-login"
        insecure                = true
      }

      mirrors {
        hostname  = "docker.io"
        endpoints = ["https://zebra.example.com", "https://aardvark.example.com:5000"]
        rewrites  = { "^rancher/(.*)" = "mirror/rancher/$1" }
      }

      mirrors {
        hostname  = "*"
        endpoints = ["https://zebra.example.com"]
      }
    }
  }
}
