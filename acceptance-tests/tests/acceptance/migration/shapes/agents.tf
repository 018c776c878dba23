resource "rancher2_cluster_v2" "this" {
  name               = "agents"
  kubernetes_version = "v1.32.5+rke2r1"

  agent_env_vars {
    name  = "NO_PROXY"
    value = "127.0.0.0/8,.svc"
  }

  agent_env_vars {
    name  = "HTTP_PROXY"
    value = "http://proxy.example.com:3128"
  }

  cluster_agent_deployment_customization {
    override_affinity = <<-EOT
      {
        "nodeAffinity": {
          "preferredDuringSchedulingIgnoredDuringExecution": [{
            "weight": 10,
            "preference": {"matchExpressions": [{"key": "tier", "operator": "In", "values": ["system"]}]}
          }]
        }
      }
    EOT

    append_tolerations {
      key   = "tier"
      value = "system"
    }

    append_tolerations {
      key      = "node.kubernetes.io/unreachable"
      operator = "Exists"
      effect   = "NoExecute"
      seconds  = 120
    }

    override_resource_requirements {
      cpu_limit      = "0.5"
      cpu_request    = "250m"
      memory_limit   = "1024Mi"
      memory_request = "256Mi"
    }

    scheduling_customization {
      priority_class {
        value             = 1000000
        preemption_policy = "Never"
      }

      pod_disruption_budget {
        min_available = "1"
      }
    }
  }

  fleet_agent_deployment_customization {
    override_resource_requirements {
      memory_limit = "512Mi"
    }
  }
}

output "node_command" {
  value     = rancher2_cluster_v2.this.cluster_registration_token[0].node_command
  sensitive = true
}
