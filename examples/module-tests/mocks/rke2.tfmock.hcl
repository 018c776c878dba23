# Outputs in the forms that other resources accept, for `mock_provider "rke2" { source = "…" }`.

mock_resource "rke2_cluster_v2" {
  defaults = {
    id               = "fleet-default/mock"
    cluster_v1_id    = "c-m-abcd1234"
    change_impact    = "none"
    awaiting_rollout = false
  }
}

mock_data "rke2_cluster_v2" {
  defaults = {
    id            = "fleet-default/mock"
    cluster_v1_id = "c-m-abcd1234"
  }
}

mock_resource "rke2_cluster_sync" {
  defaults = {
    id                 = "c-m-abcd1234"
    synced             = true
    default_project_id = "c-m-abcd1234:p-aaaaa"
    system_project_id  = "c-m-abcd1234:p-bbbbb"
  }
}

# The function user_data is never mocked, and takes only a command of this form.
mock_resource "rke2_registration_token" {
  defaults = {
    id           = "c-m-abcd1234:mock"
    token        = "mocktoken"
    node_command = "curl -fL https://rancher.example.com/system-agent-install.sh | sudo  sh -s - --server https://rancher.example.com --label 'cattle.io/os=linux' --token mocktoken"

    node_command_without_token = "curl -fL https://rancher.example.com/system-agent-install.sh | sudo  sh -s - --server https://rancher.example.com --label 'cattle.io/os=linux' --token {token}"
  }
}

mock_resource "rke2_machine_config_v2" {
  defaults = {
    id            = "fleet-default/nc-mock-abcde"
    kind          = "Amazonec2Config"
    name          = "nc-mock-abcde"
    change_impact = "none"
  }
}

mock_resource "rke2_cloud_credential" {
  defaults = {
    id = "cattle-global-data:cc-abcde"
  }
}

mock_data "rke2_cloud_credential" {
  defaults = {
    id = "cattle-global-data:cc-abcde"
  }
}

mock_data "rke2_versions" {
  defaults = {
    rancher_version = "v2.15.0"
  }
}

mock_resource "rke2_node" {
  defaults = {
    machine_name = "custom-0123456789ab"
    roles        = ["worker"]
  }
}

mock_resource "rke2_node_group" {
  defaults = {
    outdated_instances     = 0
    dead_instances         = 0
    never_joined_instances = 0
    change_impact          = "none"
    awaiting_rollout       = false
  }
}

mock_resource "rke2_load_balancer_address" {
  defaults = {
    address = "a0123456789abcdef-0123456789abcdef.elb.eu-west-1.amazonaws.com"
  }
}

mock_resource "rke2_service_account_keys" {
  defaults = {
    jwks = "{\"keys\":[]}"
  }
}
