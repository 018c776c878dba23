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

  # State holds no credential. The ephemeral resources give both.
  generate_kube_config     = false
  store_registration_token = false

  # Between applies, the cloud controller deletes a terminated instance's Node, and Rancher then
  # deletes its Machine.
  annotations = {
    "rke.cattle.io/delete-missing-custom-machines-after" = "10m"
  }

  rke_config {
    machine_global_config = yamlencode(merge(
      { cni = "canal" },
      local.ingress_settings,
      var.machine_global_config,
      { cloud-provider-name = "external", disable-cloud-controller = true },
    ))

    chart_values        = yamlencode(merge(local.ingress_values, var.chart_values))
    additional_manifest = var.additional_manifest
    manifests           = merge(var.manifests, local.ingress_manifests, { aws-cloud-controller = local.cloud_controller })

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
