# The charts that the module installs. An entry of chart_values with a chart's name is merged over
# these values by Helm.
locals {
  proxy_env = { for name, value in coalesce(var.agent_env_vars, {}) : name => value if endswith(upper(name), "_PROXY") }

  charts = merge(local.cloud_controller_chart, local.ebs_csi_driver_chart, local.cluster_autoscaler_chart)

  chart_manifests = {
    for entry, chart in local.charts : entry => yamlencode({
      apiVersion = "helm.cattle.io/v1"
      kind       = "HelmChart"
      metadata   = { name = chart.chart, namespace = "kube-system" }
      spec       = merge(chart, { targetNamespace = "kube-system" })
    })
  }
}
