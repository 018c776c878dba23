resource "rke2_cluster_v2" "this" {
  name               = var.name
  kubernetes_version = var.kubernetes_version
  labels             = var.labels

  deletion_protection        = var.deletion_protection
  snapshot_before_upgrade    = var.snapshot_before_upgrade
  wait_for_rollout           = var.wait_for_rollout
  allow_unsafe_changes       = var.allow_unsafe_changes
  ignored_disruption_budgets = var.ignored_disruption_budgets
  sensitive_manifest         = var.sensitive_manifest

  default_pod_security_admission_configuration_template_name = var.default_pod_security_admission_configuration_template_name

  # State holds no credential. The ephemeral resources give both.
  generate_kube_config     = false
  store_registration_token = false

  # Between applies, the cloud controller deletes a terminated instance's Node, and Rancher then
  # deletes its Machine.
  annotations = merge({ "rke.cattle.io/delete-missing-custom-machines-after" = "10m" }, var.annotations)

  dynamic "agent_env_vars" {
    for_each = coalesce(var.agent_env_vars, {})
    content {
      name  = agent_env_vars.key
      value = agent_env_vars.value
    }
  }

  dynamic "local_auth_endpoint" {
    for_each = var.local_auth_endpoint[*]
    content {
      enabled               = true
      fqdn                  = local.api_fqdn
      ca_certs              = local_auth_endpoint.value.ca_certs
      use_internal_ca_certs = length(local.api_hosts) > 0 && local_auth_endpoint.value.ca_certs == null ? true : null
    }
  }

  rke_config {
    machine_global_config = yamlencode(merge(
      { cni = "canal" },
      local.ingress_settings,
      var.machine_global_config,
      local.issuer_settings,
      local.api_settings,
      { cloud-provider-name = var.cloud_controller.provider_name, disable-cloud-controller = true },
    ))

    chart_values        = yamlencode(merge(local.ingress_values, var.chart_values))
    additional_manifest = var.additional_manifest
    manifests           = merge(var.manifests, local.ingress_manifests, local.chart_manifests)

    etcd {
      snapshot_schedule_cron = var.snapshots.schedule
      snapshot_retention     = var.snapshots.retention

      # Without a cloud credential, the servers use their instance profile.
      s3_config {
        bucket    = aws_s3_bucket.snapshots.bucket
        endpoint  = "s3.${aws_s3_bucket.snapshots.region}.${data.aws_partition.this.dns_suffix}"
        region    = aws_s3_bucket.snapshots.region
        folder    = var.name
        retention = local.s3_retention
      }
    }

    upgrade_strategy {
      control_plane_concurrency = "1"
      worker_concurrency        = var.upgrade_strategy.worker_concurrency

      control_plane_drain_options {
        enabled               = var.upgrade_strategy.drain_servers
        delete_empty_dir_data = var.upgrade_strategy.delete_empty_dir_data
        force                 = var.upgrade_strategy.force
        grace_period          = var.upgrade_strategy.grace_period
        timeout               = var.upgrade_strategy.timeout
      }

      worker_drain_options {
        enabled               = var.upgrade_strategy.drain_workers
        delete_empty_dir_data = var.upgrade_strategy.delete_empty_dir_data
        force                 = var.upgrade_strategy.force
        grace_period          = var.upgrade_strategy.grace_period
        timeout               = var.upgrade_strategy.timeout
      }
    }

    # The rest only passes inputs on, which HCL cannot do for a whole block.

    dynamic "etcd_snapshot_create" {
      for_each = var.operations.etcd_snapshot_create[*]
      content {
        generation = etcd_snapshot_create.value.generation
      }
    }

    dynamic "etcd_snapshot_restore" {
      for_each = var.operations.etcd_snapshot_restore[*]
      content {
        generation         = etcd_snapshot_restore.value.generation
        name               = etcd_snapshot_restore.value.name
        restore_rke_config = etcd_snapshot_restore.value.restore_rke_config
      }
    }

    dynamic "rotate_certificates" {
      for_each = var.operations.rotate_certificates[*]
      content {
        generation = rotate_certificates.value.generation
        services   = rotate_certificates.value.services
      }
    }

    dynamic "rotate_encryption_keys" {
      for_each = var.operations.rotate_encryption_keys[*]
      content {
        generation = rotate_encryption_keys.value.generation
      }
    }

    dynamic "registries" {
      for_each = var.registries[*]
      content {
        dynamic "mirrors" {
          for_each = registries.value.mirrors
          content {
            hostname  = mirrors.value.hostname
            endpoints = mirrors.value.endpoints
            rewrites  = mirrors.value.rewrites
          }
        }

        dynamic "configs" {
          for_each = registries.value.configs
          content {
            hostname                = configs.value.hostname
            auth_config_secret_name = configs.value.auth_config_secret_name
            tls_secret_name         = configs.value.tls_secret_name
            ca_bundle               = configs.value.ca_bundle
            insecure                = configs.value.insecure
          }
        }
      }
    }

    dynamic "machine_selector_config" {
      for_each = var.machine_selector_config
      content {
        config = machine_selector_config.value.config

        dynamic "machine_label_selector" {
          for_each = machine_selector_config.value.machine_label_selector[*]
          iterator = selector
          content {
            match_labels = selector.value.match_labels

            dynamic "match_expressions" {
              for_each = selector.value.match_expressions
              content {
                key      = match_expressions.value.key
                operator = match_expressions.value.operator
                values   = match_expressions.value.values
              }
            }
          }
        }
      }
    }

    dynamic "machine_selector_files" {
      for_each = var.machine_selector_files
      content {
        dynamic "file_sources" {
          for_each = machine_selector_files.value.file_sources
          content {
            dynamic "secret" {
              for_each = file_sources.value.secret[*]
              iterator = source
              content {
                name                = source.value.name
                default_permissions = source.value.default_permissions

                dynamic "items" {
                  for_each = source.value.items
                  content {
                    key         = items.value.key
                    path        = items.value.path
                    permissions = items.value.permissions
                    dynamic     = items.value.dynamic
                    hash        = items.value.hash
                  }
                }
              }
            }

            dynamic "configmap" {
              for_each = file_sources.value.configmap[*]
              iterator = source
              content {
                name                = source.value.name
                default_permissions = source.value.default_permissions

                dynamic "items" {
                  for_each = source.value.items
                  content {
                    key         = items.value.key
                    path        = items.value.path
                    permissions = items.value.permissions
                    dynamic     = items.value.dynamic
                    hash        = items.value.hash
                  }
                }
              }
            }
          }
        }

        dynamic "machine_label_selector" {
          for_each = machine_selector_files.value.machine_label_selector[*]
          iterator = selector
          content {
            match_labels = selector.value.match_labels

            dynamic "match_expressions" {
              for_each = selector.value.match_expressions
              content {
                key      = match_expressions.value.key
                operator = match_expressions.value.operator
                values   = match_expressions.value.values
              }
            }
          }
        }
      }
    }
  }

  dynamic "health_check" {
    for_each = var.health_check[*]
    content {
      namespaces = health_check.value.namespaces
      soak       = health_check.value.soak
      timeout    = health_check.value.timeout
      on_failure = health_check.value.on_failure
    }
  }

  timeouts {
    create = var.timeouts.create
    update = var.timeouts.update
    delete = var.timeouts.delete
  }
}

resource "rke2_cluster_sync" "this" {
  cluster_id              = rke2_cluster_v2.this.cluster_v1_id
  min_etcd_nodes          = var.servers.count
  min_control_plane_nodes = var.servers.count
  min_worker_nodes        = sum([for group in var.worker_groups : group.min_size])
  generate_kube_config    = false

  timeouts {
    create = var.timeouts.create
    update = var.timeouts.update
  }

  depends_on = [rke2_node_group.this]
}
