//! A wrong input fails at its variable.

use super::*;

#[test]
fn a_wrong_input_is_refused_at_its_variable() {
    let ingress = |name: &str, value: Value| json!({"subnet_ids": ["subnet-1"], "source_cidrs": ["10.0.0.0/8"], name: value});
    let internal = "service.beta.kubernetes.io/aws-load-balancer-internal";
    let balancer = json!({"subnet_ids": ["subnet-1"], "source_cidrs": ["10.0.0.0/8"]});
    #[rustfmt::skip]
    let cases = [
        (json!({"ami_id": "ubuntu"}), "id of an image"),
        (json!({"subnet_ids": ["sg-1"]}), "ids of subnets"),
        (json!({"iam": {"path": "kubernetes"}}), "starts and ends with a slash"),
        (json!({"iam": {"permissions_boundary": "boundary"}}), "ARN of a policy"),
        (json!({"volume_kms_key_arn": "alias/ebs"}), "Give the ARN of a key"),
        (json!({"snapshots": {"kms_key_arn": "alias/s3"}}), "Give kms_key_arn the ARN"),
        (json!({"worker_groups": {"a": {"taints": ["a=b"]}}}), "key=value:Effect"),
        (json!({"node_replacement": {"deregistration_seconds": -1}}), "from 0 to 3600"),
        (json!({"agent_env_vars": {"HTTPS_PROXY": "http://proxy"}}), "Add 169.254.169.254"),
        (json!({"machine_selector_config": [{"config": "debug"}]}), "as a YAML object"),
        (json!({"local_auth_endpoint": {"load_balancer": balancer}, "servers": {"count": 1}}), "three servers"),
        (json!({"ebs_csi_driver": {}}), "The driver needs a role"),
        (json!({"cluster_autoscaler": {}}), "The autoscaler needs a role"),
        (json!({"service_accounts": {"roles": {"a": {"namespace": "a", "name": "*"}}}}), "A wildcard"),
        (json!({"service_accounts": {}, "machine_global_config": {"kube-apiserver-arg": ["service-account-issuer=a"]}}), "an issuer already"),
        (json!({"ingress": ingress("source_cidrs", json!(["10.0.0.1"]))}), "as a range"),
        (json!({"ingress": ingress("annotations", json!({internal: "false"}))}), "sets that annotation"),
        (json!({"ingress": ingress("proxy_protocol", true.into()), "kubernetes_version": "v1.31.1+rke2r1"}), "only from Kubernetes 1.32"),
        (json!({"ingress": ingress("proxy_protocol", true.into()), "chart_values": {"rke2-traefik": {}}}), "could then read no request"),
    ];
    let stage = Stage::default();
    let module = Module::new(&stage, Cli::Terraform);
    let call = |(number, (wrong, _)): &(usize, &(Value, &str))| {
        let mut inputs = module.inputs.as_object().unwrap().clone();
        inputs.insert("ingress_controller".into(), "traefik".into());
        inputs.insert("source".into(), "./ec2".into());
        inputs.extend(wrong.as_object().unwrap().clone());
        let lines = inputs
            .iter()
            .map(|(name, value)| format!("{name} = {value}\n"));
        format!(
            "module \"case{number}\" {{\n{}}}\n",
            String::from_iter(lines)
        )
    };
    // A rule that reads two variables is checked only once all the others hold.
    let mut left = Vec::from_iter(cases.iter().enumerate());
    for _ in 0..2 {
        let terraform = &module.terraform;
        terraform.write_file("cases.tf", String::from_iter(left.iter().map(call)));
        terraform.run(&["get"]).succeeds();
        let mut errors = terraform.plan().fails().errors();
        errors.retain(|error| error.contains("Invalid value for variable"));
        left.retain(|(_, (_, cause))| !errors.iter().any(|error| error.contains(cause)));
    }
    assert_eq!(left, []);
}
