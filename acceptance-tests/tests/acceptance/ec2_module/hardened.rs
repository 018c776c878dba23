//! What an audit asks for, on OpenTofu, and roles for service accounts in a cluster that runs.

use acceptance_tests::{Operation, Role, TokenIssuer};

use super::*;

const KEY: &str = "arn:aws:kms:eu-west-1:123456789012:key/0a1b2c3d-0000-4000-8000-000000000000";
const BOUNDARY: &str = "arn:aws:iam::123456789012:policy/boundary";
const ADDRESS: &str = "module.edge.rke2_load_balancer_address.ingress[0]";

const AROUND: &str = r#"
resource "aws_route53_zone" "this" { name = "example.com" }

resource "rke2_secret_v2" "audit" {
  cluster_id          = "local"
  namespace           = "fleet-default"
  name                = "audit"
  data                = { policy = "rules: []" }
  authorized_clusters = ["CLUSTER"]
}
"#;

#[test]
fn a_hardened_cluster_is_described_and_operated_on_opentofu() {
    let stage = Stage::default();
    let (mut module, rig) = (Module::new(&stage, Cli::OpenTofu), stage.rig().unwrap());
    stage.attach_workload(&module.cluster);
    let around = AROUND.replace("CLUSTER", &module.cluster);
    module
        .terraform
        .login(&rig.admin().token)
        .write_file("around.tf", around);
    let reach = json!({"subnet_ids": module.inputs["subnet_ids"], "source_cidrs": ["10.0.0.0/8"]});
    let servers = json!({"match_labels": {"rke.cattle.io/control-plane-role": "true"}});
    let file = json!({"key": "policy", "path": "/etc/audit.yaml"});
    let inputs = json!({
        "servers": {"count": 3}, "annotations": {},
        "machine_global_config": {"profile": "cis", "tls-san": "own.example.com"},
        "default_pod_security_admission_configuration_template_name": "rancher-restricted",
        "agent_env_vars": {"HTTPS_PROXY": "http://127.0.0.1:1", "NO_PROXY": "127.0.0.1,169.254.169.254"},
        "registries": {"mirrors": [{"hostname": "docker.io", "endpoints": ["https://m.example.com"]}]},
        "machine_selector_config": [{"config": "debug: true", "machine_label_selector": servers}],
        "machine_selector_files": [{
            "file_sources": [{"secret": {"name": "${rke2_secret_v2.audit.name}", "items": [file]}}],
            "machine_label_selector": servers,
        }],
        "local_auth_endpoint": {"fqdn": "api.example.com", "load_balancer": reach},
        "iam": {"path": "/kubernetes/", "permissions_boundary": BOUNDARY, "session_manager": true},
        "volume_kms_key_arn": KEY, "snapshots": {"kms_key_arn": KEY}, "tags": {"cost": "42"},
        "ingress": reach, "ingress_controller": "traefik", "allow_unsafe_changes": ["invalid_value"],
    });
    (module.inputs.as_object_mut().unwrap()).extend(inputs.as_object().unwrap().clone());
    module.inputs["ingress"]["internal"] = false.into();
    module.inputs["ingress"]["dns"] =
        json!({"zone_id": "${aws_route53_zone.this.id}", "names": ["*.example.com"]});
    module.apply(|_| ());
    assert_settings_arrive(&module);
    assert_aws_is_hardened(&module);

    let public = module.output("ingress_load_balancer");
    let ingress = &mut module.inputs["ingress"];
    (ingress["internal"], ingress["proxy_protocol"]) = (true.into(), true.into());
    ingress["certificate_arn"] = "arn:aws:acm:eu-west-1:123456789012:certificate/1".into();
    module.inputs["operations"] = json!({
        "etcd_snapshot_create": {"generation": 1}, "rotate_certificates": {"generation": 1},
    });
    module.apply(|plan| {
        plan.warns(&format!(
            "The address {} changes",
            public["dns_name"].as_str().unwrap()
        ));
        assert_eq!(plan.actions(ADDRESS), ["delete", "create"]);
    });
    assert_the_balancer_is_another(&module, &public);
    for operation in [Operation::Snapshot, Operation::CertificateRotation] {
        assert_eq!(rig.runs(&module.cluster, operation), 1, "{operation:?}");
    }

    module.inputs["labels"] = json!({"team": "edge"});
    let plan = module.plan();
    assert!(!changed(&plan).iter().any(|it| it.contains("route53")));

    // As for a balancer that is older than the module's record of its settings, and so keeps its Service.
    let service = module.terraform.resource(ADDRESS)["service"].take();
    module.terraform.write_file(
        "ec2/service_override.tf",
        format!("locals {{ ingress_service = {service} }}"),
    );
    module.inputs["ingress"]["internal"] = false.into();
    module.plan().fails_with("The load balancer is internal");
}

fn assert_settings_arrive(module: &Module) {
    let (spec, config) = (
        &module.stage.cluster(&module.cluster)["spec"],
        module.config(),
    );
    assert_eq!(
        spec["defaultPodSecurityAdmissionConfigurationTemplateName"],
        "rancher-restricted"
    );
    assert_eq!(spec["agentEnvVars"][0]["name"], "HTTPS_PROXY");
    assert_eq!(
        spec["localClusterAuthEndpoint"]["fqdn"],
        "api.example.com:6443"
    );
    assert_eq!(
        config["machineGlobalConfig"]["tls-san"],
        json!(["own.example.com", "api.example.com"])
    );
    assert_eq!(
        config["registries"]["mirrors"]["docker.io"]["endpoint"][0],
        "https://m.example.com"
    );
    assert_eq!(config["machineSelectorConfig"][0]["config"]["debug"], true);
    assert!(
        config["machineSelectorFiles"]
            .to_string()
            .contains("/etc/audit.yaml")
    );
    assert!(
        module.manifest()[0]["spec"]["valuesContent"]
            .to_string()
            .contains("NO_PROXY")
    );
    for instance in module.aws.instances() {
        let read = |path| module.read(&instance.id, path);
        assert!(read("etc/sysctl.d/99-z-rke2-cis.conf").contains("kernel.panic=10\n"));
        assert_eq!([read("etc/passwd"), read("etc/group")], ["etcd:\n"; 2]);
    }
}

fn assert_aws_is_hardened(module: &Module) {
    let resource = |address: &str| module.terraform.resource(&format!("module.edge.{address}"));
    for group in ["server", "general"] {
        let role = resource(&format!("aws_iam_role.nodes[{group:?}]"));
        assert_eq!(
            [&role["permissions_boundary"], &role["path"]],
            [BOUNDARY, "/kubernetes/"]
        );
        let template = resource(&format!("aws_launch_template.nodes[{group:?}]"));
        assert_eq!(
            template["block_device_mappings"][0]["ebs"][0]["kms_key_id"],
            KEY
        );
        assert_eq!(template["tag_specifications"][1]["resource_type"], "volume");
        assert_eq!(template["tag_specifications"][1]["tags"]["cost"], "42");

        // Whatever can change or show something is limited to the cluster's own.
        let policy = statements(module, &format!("aws_iam_role_policy.nodes[{group:?}]"));
        let open = policy
            .iter()
            .filter(|it| it["Resource"] == "*" && it["Condition"].is_null());
        let open = Vec::from_iter(open.flat_map(actions));
        assert!(open.contains(&"ssmmessages:OpenDataChannel"));
        for action in open {
            let lists = action.contains(":Describe") && !action.ends_with("Attribute");
            let is_harmless = lists && (!action.contains('*') || action.starts_with("elastic"));
            assert!(
                is_harmless
                    || action.starts_with("ssmmessages:")
                    || action == "ssm:UpdateInstanceInformation",
                "{action}"
            );
        }
    }
    let denial = &statements(module, "aws_s3_bucket_policy.snapshots")[0];
    assert_eq!(denial["Condition"]["Bool"]["aws:SecureTransport"], "false");
    let encryption = resource("aws_s3_bucket_server_side_encryption_configuration.snapshots");
    assert!(encryption["rule"].to_string().contains(KEY));
}

fn assert_the_balancer_is_another(module: &Module, old: &Value) {
    let new = module.output("ingress_load_balancer");
    assert_ne!(new["dns_name"], old["dns_name"]);
    let named = [("LoadBalancerArns.member.1", new["arn"].as_str().unwrap())];
    let described = (module.aws).call("elasticloadbalancing", "DescribeLoadBalancers", &named);
    assert!(described.contains("<Scheme>internal</Scheme>"));
    let record = r#"module.edge.aws_route53_record.ingress["*.example.com"]"#;
    assert_eq!(
        module.terraform.resource(record)["alias"][0]["name"],
        new["dns_name"]
    );

    let service = module.manifest().pop().unwrap();
    let annotations = service["metadata"]["annotations"].to_string();
    for expected in ["proxy_protocol_v2.enabled=true", "ssl-cert\":\"arn:aws:acm"] {
        assert!(annotations.contains(expected), "{annotations}");
    }
    let values = &module.config()["chartValues"]["rke2-traefik"];
    assert_eq!(
        values["ports"]["web"]["proxyProtocol"]["trustedIPs"][0],
        "10.0.0.0/8"
    );
    assert!(
        values
            .to_string()
            .contains(service["metadata"]["name"].as_str().unwrap())
    );
}

#[test]
fn roles_for_service_accounts_are_turned_on_without_breaking_a_token() {
    let stage = Stage::default();
    let mut module = Module::new(&stage, Cli::Terraform);
    stage.attach_workload(&module.cluster);
    module.apply(|_| ());
    stage.start_nodes(&module.cluster, &[("second", &[Role::ControlPlane])]);
    let restarted = |module: &Module, earlier| {
        TokenIssuer::start(
            &module.config()["machineGlobalConfig"]["kube-apiserver-arg"],
            earlier,
        )
    };
    let before = restarted(&module, None);
    let old_token = before.token("app", &[]);

    let role = json!({"namespace": "kube-system", "name": "app"});
    module.inputs["service_accounts"] = json!({"roles": {"app": role}});
    module.inputs["ebs_csi_driver"] = json!({});
    module.plan().fails_with("service_accounts.sign = false");
    module.inputs["service_accounts"]["sign"] = false.into();
    module.apply(|_| ());
    assert_eq!(module.manifest().len(), 1, "the driver could not work yet");
    let accepting = restarted(&module, Some(&before));
    module.inputs["service_accounts"]["sign"] = true.into();
    module.apply(|_| ());
    module.plan().assert_empty();
    let signing = restarted(&module, Some(&accepting));

    // During each rollout, servers of two neighbouring steps run side by side.
    let [between, new_token] = [&accepting, &signing].map(|server| server.token("app", &[]));
    assert!(before.accepts(&between) && accepting.accepts(&old_token));
    assert!(accepting.accepts(&new_token) && signing.accepts(&between));
    assert!(signing.accepts(&old_token) && !before.accepts(&new_token));

    let roles = module.output("service_account_roles");
    let assume = |role: &str, server: &TokenIssuer, account| {
        let source = &roles[role]["volumes"][0]["projected"]["sources"][0];
        let audience = source["serviceAccountToken"]["audience"].as_str().unwrap();
        let token = server.token(account, &[audience]);
        (module.aws).assume_role_with(roles[role]["arn"].as_str().unwrap(), &token)
    };
    assert_eq!(assume("app", &signing, "app"), Ok(()));
    assert_eq!(
        assume("ebs-csi-driver", &signing, "ebs-csi-controller-sa"),
        Ok(())
    );
    assert_eq!(
        assume("ebs-csi-driver", &signing, "app"),
        Err("the role does not trust it")
    );
    assert_eq!(
        assume("app", &before, "app"),
        Err("IAM does not know its issuer")
    );

    // An outage must not take the keys away, nor stop a plan.
    stage.set_agent(&module.cluster, false);
    let plan = module.plan();
    plan.warns("State keeps the value that was last read");
    assert!(
        !changed(&plan)
            .iter()
            .any(|address| address.contains("service_account"))
    );
}
