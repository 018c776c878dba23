//! Address families and platforms.

use super::*;

const IPV6: &str = "2001:db8:1:2::17";

/// As iproute2 answers on a host whose default routes leave by its second interface.
const IP: &str = r#"case "$*" in
  '-o -4 route show default') echo 'default via 192.0.2.1 dev ens4 proto dhcp src 192.0.2.9 metric 100 ' ;;
  '-o -6 route show default') cat "$RKE2_USER_DATA_ROOT/route6" ;;
  '-o -4 address show dev ens4 scope global'*)
    printf '%s\n' '3: ens4    inet 192.0.2.9/24 brd 192.0.2.255 scope global dynamic ens4\       valid_lft 86s' ;;
  '-o -6 address show dev ens4 scope global'*)
    printf '3: ens4    inet6 %s/64 scope global \\       valid_lft forever\n' 2001:db8::9 2001:db8::a ;;
  *) exit 1 ;;
esac"#;

fn internal_address(machine: &Value) -> &Value {
    &machine["annotations"]["rke.cattle.io/internal-address"]
}

#[test]
fn an_instance_registers_the_addresses_of_its_family() {
    let rig = rig_with_cluster();
    let command = node_command(&rig);

    let options = json!({
        "address_family": "dual", "provider_id": true, "public_address": true,
        "node_name": "private-dns", "labels": {"rack": 7}, "taints": ["spot:NoExecute"],
    });
    let script = worker_script(&command, options);
    let dual = Instance::launch("i-0d");
    dual.use_bash();
    dual.metadata.set("public-ipv4", "192.0.2.7");
    dual.boot_with_timeout(&script, 1)
        .fails()
        .says("could not read ipv6");
    assert!(rig.machines(CLUSTER).is_empty());
    dual.metadata.set("ipv6", IPV6);
    dual.metadata.fail_next(2);
    dual.start_unit(JOINING).unwrap().wait().succeeds();

    let machine = machine_with(&rig, INSTANCE_LABEL, "i-0d");
    let (labels, annotations) = (&machine["labels"], &machine["annotations"]);
    assert_eq!(*internal_address(&machine), format!("10.0.1.23,{IPV6}"));
    assert_eq!(annotations["rke.cattle.io/address"], "192.0.2.7");
    assert_eq!(annotations["rke.cattle.io/taints"], "spot=:NoExecute");
    assert_eq!(labels["rack"], "7");
    assert_eq!(
        labels["rke.cattle.io/node-name"],
        "ip-10-0-1-23.eu-west-1.compute.internal"
    );
    assert_eq!(
        dual.read("etc/rancher/rke2/config.yaml.d/60-provider-id.yaml"),
        "kubelet-arg+:\n- provider-id=aws:///eu-west-1a/i-0d\n"
    );

    let options = json!({"address_family": "ipv6", "drain_on_termination": false});
    let only_ipv6 = Instance::launch("i-06");
    only_ipv6.metadata.remove("local-ipv4");
    only_ipv6.metadata.set("ipv6", IPV6);
    only_ipv6.boot(&worker_script(&command, options)).succeeds();
    let machine = machine_with(&rig, INSTANCE_LABEL, "i-06");
    assert_eq!(internal_address(&machine), IPV6);
    assert!(only_ipv6.start_unit(LEAVING).is_none());
}

#[test]
fn a_host_of_no_platform_joins_without_a_metadata_service() {
    let rig = rig_with_cluster();
    let command = node_command(&rig);
    for (family, address) in [
        ("ipv4", Value::Null),
        ("dual", json!("192.0.2.9,2001:db8::9")),
        ("ipv6", json!("2001:db8::9")),
    ] {
        let options = json!({"platform": "none", "address_family": family});
        let script = worker_script(&command, options);
        let host = Instance::launch(INSTANCE_ID);
        host.install("bin/ip", IP);
        host.write("etc/hostname", &format!("Rack-{family}"));
        host.write("etc/machine-id", "1");
        if family == "dual" {
            host.write("route6", "");
            host.boot_with_timeout(&script, 1)
                .fails()
                .says("could not find an IPv6 address");
        }
        host.write(
            "route6",
            "default via fe80::1 dev ens4 proto ra metric 100\n",
        );
        host.boot(&script).succeeds();

        let machine = machine_with(&rig, "rke.cattle.io/node-name", &format!("rack-{family}"));
        assert_eq!(*internal_address(&machine), address);
        assert_eq!(machine["labels"][INSTANCE_LABEL], Value::Null);
        assert!(host.metadata.requests().is_empty());
        assert!(host.start_unit(LEAVING).is_none());

        host.write("etc/machine-id", "2");
        host.boot(&script).fails().says("another node's identity");
    }
}
