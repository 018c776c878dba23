use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};

use super::*;

const SERVER: &str = "https://rancher.example.com";
const TOKEN: &str = "s3cr3t";
const CHECKSUM: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
const ARN: &str = "arn:aws:ssm:us-east-2:123456789012:parameter/edge/token";

fn command(variables: &str) -> String {
    format!(
        "{variables} curl -fL {SERVER}/system-agent-install.sh | sudo {variables} sh -s - \
         --server {SERVER} --label 'cattle.io/os=linux' --token {TOKEN} --ca-checksum {CHECKSUM}"
    )
}

fn call(command: &str, options: &Json) -> Result<String, FunctionError> {
    let script = UserData.call(&[command.into(), options.into()])?;
    Ok(script.text().to_owned())
}

fn without_token(variables: &str) -> String {
    command(variables).replace(TOKEN, "{token}")
}

fn worker(mut options: Json) -> Json {
    for (name, value) in [("edition", json!(2)), ("roles", json!(["worker"]))] {
        let options = options.as_object_mut().unwrap();
        options.entry(name).or_insert(value);
    }
    options
}

fn largest() -> Json {
    worker(json!({"token_parameter": ARN, "lifecycle_hook": "drain"}))
}

/// The message of the error, which must blame `argument` and name `cause`.
#[track_caller]
fn refusal(command: &str, options: &Json, argument: usize, cause: &str) -> String {
    let error = call(command, options).unwrap_err();
    assert_eq!(error.argument, argument, "{command} {options}");
    assert!(error.message.contains(cause), "{cause}: {}", error.message);
    error.message
}

#[test]
fn the_defaults_never_change() {
    let script = call(&command(""), &worker(json!({}))).unwrap();
    for defaults in [
        "\nname_source='instance-id'\nprovider_id='false'\npublic_address='false'\n",
        "\nbefore=''\nafter=''\nset -- --worker --label 'cattle.io/os=linux'\n",
    ] {
        assert!(script.contains(defaults), "{defaults}");
    }
}

#[test]
fn roles_labels_and_taints_keep_their_order() {
    let options = json!({
        "edition": 2,
        "roles": ["worker", "etcd", "control-plane"],
        "labels": {"spot": true, "example.com/tier": "edge"},
        "taints": ["spot:NoExecute", "dedicated=edge:NoSchedule"],
    });
    let flags = "\nset -- --etcd --controlplane --worker --label 'cattle.io/os=linux' \
                 --label 'example.com/tier=edge' --label 'spot=true' \
                 --taint 'dedicated=edge:NoSchedule' --taint 'spot=:NoExecute'\n";
    assert!(call(&command(""), &options).unwrap().contains(flags));
}

#[test]
fn another_spelling_of_the_same_input_gives_the_same_bytes() {
    let plain = json!({
        "edition": 2,
        "roles": ["etcd", "worker"],
        "taints": ["a:NoExecute", "b=c:NoSchedule"],
        "labels": {"n": "1"},
        "provider_id": true,
        "before": "a\nb\n",
    });
    let respelt = json!({
        "edition": "2",
        "roles": ["worker", "etcd", "worker"],
        "taints": ["b=c:NoSchedule", "a=:NoExecute"],
        "labels": {"n": 1, "gone": null},
        "provider_id": "true",
        "before": "\u{feff}a\r\nb\r\n",
        "node_name": "instance-id",
        "public_address": null,
        "after": null,
    });
    let expected = call(&command(""), &plain).unwrap();
    let insecure = command("").replace("curl", "curl --insecure");
    for command in [insecure, format!("{}\r\n", command("").trim())] {
        assert_eq!(call(&command, &respelt).unwrap(), expected);
    }
}

#[test]
fn the_checksum_is_optional() {
    let command = command("").replace(&format!(" --ca-checksum {CHECKSUM}"), "");
    let script = call(&command, &worker(json!({}))).unwrap();
    assert!(script.contains("\ntoken='s3cr3t'\nca_checksum=''\n"));
}

#[test]
fn a_bad_command_is_explained_without_its_token() {
    let good = command("");
    let windows = format!("curl.exe -fL {SERVER}/x -o install.ps1; ./install.ps1 -Token {TOKEN}");
    let rows = [
        (" ".to_owned(), "is empty"),
        (windows, "Windows"),
        (good.replace(TOKEN, "{token}"), "placeholder"),
        (format!("{good} --worker"), "appended"),
        (format!("{good}\nreboot"), "appended"),
        (good.replace(CHECKSUM, "abc"), "64"),
        (good.replace(TOKEN, "s3cr3t;id"), "not a node command"),
        (good.replace(TOKEN, ""), "appended"),
        (good.replacen("rancher.", "other.", 1), "not a node command"),
        (good.replace("https", "file"), "not a node command"),
        (format!("A=\"b\" {good}"), "not a node command"),
        (TOKEN.to_owned(), "not a node command"),
        (command(r#"A="b" my.var="c""#), "agent_env_vars"),
    ];
    for (command, cause) in rows {
        let message = refusal(&command, &worker(json!({})), NODE_COMMAND, cause);
        assert!(!message.contains(TOKEN), "{message}");
    }
}

#[test]
fn a_variable_is_refused_only_if_its_value_would_be_replaced() {
    let with = |name: &str, value: &str| {
        call(&command(&format!("{name}=\"{value}\"")), &worker(json!({})))
    };
    for name in ["token", "server", "name", "state", "root"] {
        let FunctionError { argument, message } = with(name, "hunter2").unwrap_err();
        assert_eq!(argument, NODE_COMMAND);
        assert!(message.contains(&format!("`{name}`")) && !message.contains("hunter2"));
    }
    for name in ["TOKEN", "CATTLE_AGENT_CONFIG_DIR", "http_proxy", "zone"] {
        assert!(with(name, "a").is_ok(), "{name}");
    }
    assert!(with("server", SERVER).is_ok());
}

#[test]
fn a_bad_option_is_named() {
    let rows = [
        ("lables", json!(null), "unknown option \"lables\""),
        ("roles", json!(null), "at least one"),
        ("roles", json!([]), "at least one"),
        ("roles", json!("worker"), "list of strings"),
        ("roles", json!(["controlplane"]), "`control-plane`"),
        ("node_name", json!("web-1"), "`private-dns`"),
        ("provider_id", json!("aws:///a/b"), "true or false"),
        ("before", json!(["a"]), "must be a string"),
        ("after", json!("\0"), "NUL"),
        ("after", json!("x".repeat(MAX_BYTES)), "EC2 allows 16384"),
        ("labels", json!(["a=b"]), "map of strings"),
        ("labels", json!({"a": []}), "must be a string"),
        ("labels", json!({"a": "b,c"}), "a label value is"),
        ("labels", json!({"a": "$(id)"}), "a label value is"),
        ("labels", json!({"a": "x".repeat(64)}), "a label value is"),
        ("labels", json!({"a b": "c"}), "a key is"),
        ("labels", json!({"Example.com/a": ""}), "a key is"),
        ("labels", json!({"a/b/c": ""}), "a key is"),
        ("labels", json!({"x.kubernetes.io/a": ""}), "reserves"),
        ("agent_env_vars", json!(["A=b"]), "map of strings"),
        ("agent_env_vars", json!({"A;id": "b"}), "no shell accepts"),
        ("agent_env_vars", json!({"A": "\0"}), "NUL"),
        ("agent_env_vars", json!({"token": "a"}), "its own `token`"),
        ("taints", json!(["a=b"]), "key=value:Effect"),
        ("taints", json!(["a=b:noschedule"]), "`NoSchedule`"),
        ("taints", json!(["a='b':NoExecute"]), "a label value is"),
        ("taints", json!(["a:NoExecute", "a=b:NoExecute"]), "same"),
    ];
    for (name, value, cause) in rows {
        let options = worker(json!({name: value}));
        refusal(&command(""), &options, OPTIONS, cause);
    }
    let error = call(&command(""), &json!(["worker"])).unwrap_err();
    assert!(error.message.contains("expected an object"));
}

#[test]
fn labels_that_a_kubelet_may_set_are_accepted() {
    for key in [
        "node.kubernetes.io/lifecycle",
        "topology.kubernetes.io/zone",
        "notkubernetes.io/a",
        "kubernetes.io",
    ] {
        let options = worker(json!({"roles": ["etcd"], "labels": {key: ""}}));
        let script = call(&command(""), &options);
        assert!(script.unwrap().contains(&format!(" --label '{key}='")));
    }
}

/// These bytes are a compatibility promise: launch templates hold them, so any change rolls users'
/// nodes when they upgrade the provider. Do not update these files to make this pass. Put new
/// behaviour behind a new option or edition. Between them the files hold every part.
#[test]
fn the_bytes_never_change() {
    let on_aws = worker(json!({
        "labels": {"example.com/tier": "edge"},
        "taints": ["spot:NoExecute"],
        "node_name": "private-dns",
        "provider_id": true,
        "public_address": true,
        "address_family": "dual",
        "token_parameter": ARN,
        "lifecycle_hook": "drain",
        "before": "echo 'one'\n",
        "after": "touch /run/joined",
    }));
    let proxied = without_token(r#"HTTPS_PROXY="http://proxy:3128""#);
    let script = call(&proxied, &on_aws).unwrap();
    assert_eq!(script, include_str!("edition2/golden_aws.sh"));

    let elsewhere = worker(json!({"platform": "none", "token_command": "cat '/run/token'"}));
    let script = call(&without_token(""), &elsewhere).unwrap();
    assert_eq!(script, include_str!("edition2/golden_none.sh"));

    let script = call(&command(""), &worker(json!({"address_family": "ipv6"}))).unwrap();
    assert_eq!(script, include_str!("edition2/golden_ipv6.sh"));
}

#[test]
fn spelling_out_the_defaults_changes_nothing() {
    let script = |options: Json| call(&command(""), &worker(options)).unwrap();
    let defaults = json!({
        "edition": "2", "platform": "aws", "address_family": "ipv4", "drain_on_termination": true,
        "token_parameter": null, "token_command": null, "lifecycle_hook": null,
    });
    assert_eq!(script(defaults), script(json!({})));
    assert!(script(json!({})).contains("\nfamilies='4'\ndrains='true'\n"));
    assert_eq!(
        script(json!({"platform": "none", "node_name": "hostname", "provider_id": false})),
        script(json!({"platform": "none", "drain_on_termination": false})),
    );
}

fn with_every_part() -> Json {
    worker(json!({
        "token_parameter": ARN, "lifecycle_hook": "drain", "launch_hook": "ready",
        "deregistration_delay": "3m", "signer": "openssl", "prepare_for_cis": true,
    }))
}

#[test]
fn the_parts_that_options_ask_for_never_change() {
    let script = call(&without_token(""), &with_every_part()).unwrap();
    assert_eq!(script, include_str!("edition2/golden_hooks.sh"));
}

#[test]
fn the_limit_of_a_gzipped_script_is_on_its_compressed_size() {
    let (mut options, mut rng) = (with_every_part(), fastrand::Rng::with_seed(1));
    let mut with_snippet = |bytes, is_gzipped: bool| {
        options["before"] = String::from_iter((0..bytes).map(|_| rng.alphanumeric())).into();
        options["will_be_gzipped"] = is_gzipped.into();
        call(&without_token(""), &options).is_ok()
    };
    assert!(!with_snippet(10_000, false));
    assert!(with_snippet(10_000, true));
    assert!(!with_snippet(16_000, true));
}

#[test]
fn a_hook_a_delay_or_a_signer_that_cannot_work_is_refused() {
    let sovereign = ARN.replace("arn:aws:", "arn:aws-eusc:");
    #[rustfmt::skip]
    let rows = [
        (json!({"launch_hook": "a b"}), "`launch_hook` must be a hook's name"),
        (json!({"launch_hook": "a", "drain_on_termination": false}), "the unit that drains"),
        (json!({"launch_hook": "a", "platform": "none"}), "needs EC2's metadata"),
        (json!({"deregistration_delay": "180"}), "such as 3m"),
        (json!({"deregistration_delay": "3h"}), "up to 2h"),
        (json!({"deregistration_delay": "1s", "platform": "none"}), "comes before a drain"),
        (json!({"token_parameter": sovereign, "address_family": "ipv6"}), "signer"),
    ];
    for (options, cause) in rows {
        refusal(&without_token(""), &worker(options), OPTIONS, cause);
    }
}

#[test]
fn a_token_parameter_and_a_hook_leave_four_kilobytes_for_snippets() {
    let mut options = largest();
    options["before"] = "x".repeat(4 * 1024).into();
    assert!(call(&without_token(""), &options).is_ok());

    let room = MAX_BYTES - call(&without_token(""), &largest()).unwrap().len();
    options["before"] = "x".repeat(room).into();
    assert!(call(&without_token(""), &options).is_ok());
    options["after"] = "x".into();
    let error = call(&without_token(""), &options).unwrap_err();
    assert!(error.message.contains("would take 16385 bytes"));
}

#[test]
fn the_token_comes_from_exactly_one_place() {
    for (command, options, cause) in [
        (command(""), largest(), "`node_command_without_token`"),
        (without_token(""), worker(json!({})), "placeholder"),
    ] {
        let message = refusal(&command, &options, NODE_COMMAND, cause);
        assert!(!message.contains(TOKEN));
    }
}

#[test]
fn a_bad_edition_platform_or_token_is_named() {
    let rows = json!([
        [{"edition": 3}, "must be 2"],
        [{"edition": true}, "must be 2"],
        [{"edition": null}, "ignore_changes"],
        [{"edition": 1}, "ignore_changes"],
        [{"edition": "1", "allow_overwritten_variables": true}, "add `edition = 2`"],
        [{"allow_overwritten_variables": true}, "unknown option"],
        [{"platform": "gcp"}, "`aws`, `none`"],
        [{"address_family": "both"}, "`dual`"],
        [{"address_family": "ipv6", "public_address": true}, "IPv4 address"],
        [{"labels": {"terraform-provider-rke2/instance-id": "i-1"}}, "is set by the script"],
        [{"token_parameter": "a", "token_command": "b"}, "only one"],
        [{"token_parameter": ""}, "name or ARN"],
        [{"token_parameter": "a\",\"b"}, "name or ARN"],
        [{"token_parameter": ARN.replace("ssm", "secretsmanager")}, "name or ARN"],
        [{"token_parameter": ARN.replace("us-east-2", "example.com/")}, "name or ARN"],
        [{"token_command": " \n"}, "is empty"],
        [{"token_command": ["cat"]}, "must be a string"],
        [{"lifecycle_hook": "a b"}, "a hook's name"],
        [{"lifecycle_hook": "a", "drain_on_termination": false}, "the unit that drains"],
        [{"lifecycle_hook": "a", "roles": ["etcd", "worker"]}, "etcd member"],
        [{"platform": "none", "node_name": "instance-id"}, "`node_name` needs EC2"],
        [{"platform": "none", "provider_id": true}, "`provider_id` needs EC2"],
        [{"platform": "none", "public_address": true}, "`public_address` needs EC2"],
        [{"platform": "none", "token_parameter": "a"}, "`token_parameter` needs EC2"],
        [{"platform": "none", "drain_on_termination": true}, "`drain_on_termination` needs EC2"],
        [{"platform": "none", "lifecycle_hook": "a"}, "`lifecycle_hook` needs EC2"],
    ]);
    for row in rows.as_array().unwrap() {
        let (options, cause) = (worker(row[0].clone()), row[1].as_str().unwrap());
        refusal(&without_token(""), &options, OPTIONS, cause);
    }
}

#[test]
fn the_variables_of_its_own_parts_are_refused() {
    let with = |name: &str| call(&without_token(&format!("{name}=\"a\"")), &largest());
    for name in ["token", "reply", "answer", "host", "family", "families"] {
        assert!(with(name).unwrap_err().message.contains(name), "{name}");
    }
    for name in ["https_proxy", "no_proxy", "AWS_ENDPOINT_URL_SSM", "work"] {
        assert!(with(name).is_ok(), "{name}");
    }
}

fn awkward_value() -> impl Strategy<Value = String> {
    let pieces = vec![
        "a",
        " ",
        "\"",
        "'",
        "\\",
        "\n",
        "$(id)",
        "`id`",
        "é",
        "=b",
        " curl -fL ",
        " | sudo ",
        " sh -s - ",
    ];
    prop::collection::vec(prop::sample::select(pieces), 1..8).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn unescaped_variables_are_recovered(first in awkward_value(), second in awkward_value()) {
        let text = command(&format!("A=\"{first}\" b_2=\"{second}\""));
        let variables = NodeCommand::parse(&text).unwrap().variables;
        prop_assert_eq!(variables, [("A", &*first), ("b_2", &*second)].into());
    }

    #[test]
    fn given_variables_make_the_script_of_the_command_that_follows(value in awkward_value()) {
        const RANCHERS: &str = r#"CATTLE_AGENT_VAR_DIR="/data""#;
        let present = command(&format!(r#"A="old" GONE="old" {RANCHERS}"#));
        for (given, following) in [
            (json!({"A": value, "EMPTY": ""}), format!(r#"A="{value}" {RANCHERS}"#)),
            (json!({}), RANCHERS.into()),
        ] {
            let (options, following) = (worker(json!({"agent_env_vars": given})), command(&following));
            let script = call(&following, &worker(json!({}))).unwrap();
            prop_assert_eq!(&call(&present, &options).unwrap(), &script);
            prop_assert_eq!(&call(&following, &options).unwrap(), &script);
        }
    }

    /// The script puts the name between quotes in a request, as it is.
    #[test]
    fn an_accepted_parameter_is_its_own_json(
        name in r#"(arn:aws:ssm:[a./-]{0,2}:1:parameter)?[a/:"\\\n é]{0,4}"#,
    ) {
        let options = worker(json!({"token_parameter": name}));
        if call(&without_token(""), &options).is_ok() {
            prop_assert_eq!(json!(name).to_string(), format!("\"{name}\""));
        }
    }
}
