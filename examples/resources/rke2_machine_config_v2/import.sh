# kind/namespace/name, as in a pool's machineConfigRef
terraform import rke2_machine_config_v2.workers Amazonec2Config/fleet-default/nc-workers-x7k2p
