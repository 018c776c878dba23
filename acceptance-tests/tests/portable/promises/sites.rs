//! The resources of a site, and the values that their arguments can take.

use acceptance_tests::Stage;
use serde_json::{Value, json};

use super::model::{Field, Form, Resource, ResourceType, Site};

/// Each pool has a machine config of its name. Only the last comes and goes.
pub const POOLS: [&str; 3] = ["servers", "workers", "extra"];
/// Starts the label of the Secret that no cluster uses.
pub const SPARE: &str = "spare";

struct Builder<'a> {
    stage: &'a Stage,
    number: usize,
}

pub fn site(stage: &Stage, number: usize, has_pools: bool) -> Site {
    let builder = Builder { stage, number };
    let mut resources = vec![
        builder.cluster(has_pools),
        builder.secret(
            "login",
            "kubernetes.io/basic-auth",
            ["username", "password"],
        ),
        builder.secret("files", "Opaque", ["policy", "unused"]),
        builder.secret(SPARE, "Opaque", ["a", "b"]),
        builder.credential("s3"),
        builder.token(),
        builder.sync(),
    ];
    if has_pools {
        resources.push(builder.credential("amazonec2"));
        resources.extend(POOLS.map(|pool| builder.machine_config(pool)));
    }
    Site {
        cluster: builder.name("cluster"),
        has_pools,
        resources,
    }
}

impl Builder<'_> {
    fn name(&self, stem: &str) -> String {
        self.stage.name(&format!("{stem}{}", self.number))
    }

    fn names(&self, stem: &str) -> Value {
        json!([self.name(stem), self.name(&format!("new-{stem}"))])
    }

    fn address(&self, ty: ResourceType, stem: &str) -> String {
        format!("{}.{stem}{}", ty.resource_type(), self.number)
    }

    fn resource(&self, ty: ResourceType, stem: &str, mut fields: Vec<Field>) -> Resource {
        if ty.kind().is_some() {
            for (map, key) in [
                ("labels", "team"),
                ("labels", "tier"),
                ("annotations", "note"),
            ] {
                let entry = Field::drawn(format!("{map}[\"{key}\"]"), json!([null, "a", "b"]));
                fields.push(entry.at(format!("/metadata/{map}/{key}")));
            }
            fields.push(Field::drawn("wait_for_rollout", json!([null, true])));
        }
        if ty != ResourceType::Token {
            let limit = if self.stage.is_live() { "10m" } else { "2m" };
            let limits = ["create", "update"].map(|verb| format!("timeouts[0].{verb}"));
            fields.extend(limits.map(|argument| Field::fixed(argument, limit)));
        }
        Resource {
            ty,
            address: self.address(ty, stem),
            fields,
            is_optional: !["cluster", "amazonec2", POOLS[0], POOLS[1]].contains(&stem),
            // It would wait for nodes that start only after the first apply.
            is_present: ty != ResourceType::Sync,
        }
    }

    #[rustfmt::skip]
    fn cluster(&self, has_pools: bool) -> Resource {
        let config = |argument: &str| format!("rke_config[0].{argument}");
        let spec = |pointer: &str| format!("/spec/rkeConfig/{pointer}");
        let drawn = |argument, pointer, options| Field::drawn(config(argument), options).at(spec(pointer));
        let yaml = |argument, pointer, options: &[Value]| {
            let texts = options.iter().map(|option| option.to_string().into());
            drawn(argument, pointer, texts.chain([Value::Null]).collect()).kept_as(Form::Yaml)
        };
        let manifest = |value| {
            format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a, namespace: default}}\ndata: {{a: {value}}}\n")
        };
        // A live node may be a simulated one that prunes nothing, which would fail the apply.
        let manifests = match self.stage.is_live() {
            true => json!([manifest("b"), manifest("c")]),
            false => json!([null, manifest("b"), manifest("c")]),
        };
        let mut fields = vec![
            Field::fixed("name", self.name("cluster")),
            Field::drawn("kubernetes_version", json!(self.stage.patch_releases())).at("/spec/kubernetesVersion"),
            Field::drawn("default_cluster_role_for_project_members", json!([null, "cluster-member"]))
                .at("/spec/defaultClusterRoleForProjectMembers"),
            Field::drawn("local_auth_endpoint[0].enabled", json!([null, true, false]))
                .at("/spec/localClusterAuthEndpoint/enabled"),
            yaml("machine_global_config", "machineGlobalConfig", &[
                json!({"debug": true}),
                json!({"kubelet-arg": ["max-pods=120"]}),
                json!({"debug": true, "tls-san": ["api.test"]}),
            ]),
            yaml("chart_values", "chartValues", &[
                json!({"rke2-coredns": {"replicas": 2}}),
                json!({"rke2-coredns": {"replicas": 3, "priorityClassName": "high"}}),
            ]),
            drawn("additional_manifest", "additionalManifest", manifests),
            drawn("etcd[0].snapshot_retention", "etcd/snapshotRetention", json!([null, 3, 7])),
            drawn("etcd[0].snapshot_schedule_cron", "etcd/snapshotScheduleCron", json!([null, "0 */6 * * *"])),
            drawn("upgrade_strategy[0].worker_concurrency", "upgradeStrategy/workerConcurrency", json!([null, "2", "50%"])),
        ];

        let fixed = |argument: &str, pointer: &str, value: &str| Field::fixed(config(argument), value).at(spec(pointer));
        let naming = |argument: &str, pointer: &str, output| Field::computed(config(argument), output).at(spec(pointer));
        let login = self.address(ResourceType::Secret, "login");
        fields.extend(needing(&login, [
            Field::fixed(config("registries[0].configs[0].hostname"), "registry.test"),
            naming("registries[0].configs[0].auth_config_secret_name",
                "registries/configs/registry.test/authConfigSecretName", format!("{login}.name")),
        ]));
        let files = self.address(ResourceType::Secret, "files");
        let (source, stored) = ("machine_selector_files[0].file_sources[0].secret[0]", "machineSelectorFiles/0/fileSources/0/secret");
        fields.extend(needing(&files, [
            naming(&format!("{source}.name"), &format!("{stored}/name"), format!("{files}.name")),
            fixed(&format!("{source}.items[0].key"), &format!("{stored}/items/0/key"), "policy"),
            fixed(&format!("{source}.items[0].path"), &format!("{stored}/items/0/path"), "/etc/policy"),
        ]));
        let s3 = self.address(ResourceType::Credential, "s3");
        fields.extend(needing(&s3, [
            naming("etcd[0].s3_config[0].cloud_credential_name", "etcd/s3/cloudCredentialName", format!("{s3}.id")),
            fixed("etcd[0].s3_config[0].bucket", "etcd/s3/bucket", "snapshots"),
            fixed("etcd[0].s3_config[0].endpoint", "etcd/s3/endpoint", "s3.test"),
            drawn("etcd[0].s3_config[0].folder", "etcd/s3/folder", json!([null, "a", "b"])),
        ]));
        if has_pools {
            let credential = format!("{}.id", self.address(ResourceType::Credential, "amazonec2"));
            fields.push(Field::computed("cloud_credential_secret_name", credential).at("/spec/cloudCredentialSecretName"));
            fields.extend((0..POOLS.len()).flat_map(|index| self.pool(index)));
        }
        self.resource(ResourceType::Cluster, "cluster", fields)
    }

    #[rustfmt::skip]
    fn pool(&self, index: usize) -> Vec<Field> {
        let (name, config) = (POOLS[index], self.address(ResourceType::MachineConfig, POOLS[index]));
        let mut fields = vec![
            Field::fixed("name", name).at("name"),
            Field::defaulted("name").at("displayName"),
            Field::defaulted("machine_os").at("machineOS"),
            Field::computed("machine_config[0].kind", format!("{config}.kind")).at("machineConfigRef/kind"),
            Field::computed("machine_config[0].name", format!("{config}.name")).at("machineConfigRef/name"),
        ];
        fields.extend(match index {
            0 => [
                Field::fixed("quantity", 1).at("quantity"),
                Field::fixed("etcd_role", true).at("etcdRole"),
                Field::fixed("control_plane_role", true).at("controlPlaneRole"),
            ],
            _ => [
                Field::drawn("quantity", json!([2, 1, 3])).at("quantity"),
                Field::fixed("worker_role", true).at("workerRole"),
                Field::drawn("machine_labels[\"zone\"]", json!([null, "a", "b"])).at("labels/zone"),
            ],
        });
        for field in &mut fields {
            field.argument = format!("rke_config[0].machine_pools[{index}].{}", field.argument);
            field.stored = field.stored.take().map(|member| format!("/spec/rkeConfig/machinePools/{index}/{member}"));
            field.needs = (index + 1 == POOLS.len()).then(|| config.clone());
        }
        fields
    }

    fn secret(&self, stem: &str, kind: &str, keys: [&str; 2]) -> Resource {
        let mut fields = vec![
            Field::fixed("cluster_id", "local"),
            Field::fixed("namespace", "fleet-default"),
            Field::drawn("name", self.names(stem)),
            Field::fixed("type", kind).at("/type"),
            Field::fixed("authorized_clusters", json!([self.name("cluster")])),
        ];
        fields.extend(keys.map(|key| {
            Field::drawn(format!("data[\"{key}\"]"), json!(["one", "two", "three"]))
                .at(format!("/data/{key}"))
                .kept_as(Form::Base64)
        }));
        self.resource(ResourceType::Secret, stem, fields)
    }

    fn credential(&self, driver: &str) -> Resource {
        let key = |argument, member| {
            let argument = format!("{driver}_credential_config[0].{argument}");
            Field::drawn(argument, json!(["one", "two", "three"]))
                .at(format!("/data/{driver}credentialConfig-{member}"))
                .kept_as(Form::Base64)
        };
        let annotation = |name| format!("/metadata/annotations/field.cattle.io~1{name}");
        let fields = vec![
            Field::drawn("name", self.names(driver)).at(annotation("name")),
            Field::drawn("description", json!([null, "a", "b"])).at(annotation("description")),
            key("access_key", "accessKey"),
            key("secret_key", "secretKey"),
        ];
        self.resource(ResourceType::Credential, driver, fields)
    }

    fn machine_config(&self, pool: &str) -> Resource {
        let option = |name| format!("amazonec2_config[0].{name}");
        let fields = vec![
            Field::drawn("generate_name", self.names(pool)),
            Field::drawn(option("ami"), json!(["ami-1", "ami-2"])).at("/ami"),
            Field::drawn(option("instance_type"), json!(["small", "large"])).at("/instanceType"),
            Field::fixed(option("region"), "eu-west-1").at("/region"),
            Field::fixed(option("zone"), "a").at("/zone"),
            Field::fixed(option("vpc_id"), "vpc-1").at("/vpcId"),
            Field::fixed(option("subnet_id"), "subnet-1").at("/subnetId"),
            Field::fixed(option("security_group"), json!(["nodes"])).at("/securityGroup"),
        ];
        self.resource(ResourceType::MachineConfig, pool, fields)
    }

    fn cluster_id(&self) -> Field {
        let cluster = self.address(ResourceType::Cluster, "cluster");
        Field::computed("cluster_id", format!("{cluster}.id"))
    }

    fn token(&self) -> Resource {
        let ttl = Field::drawn("ttl", json!([null, "720h", "2400h"]));
        self.resource(ResourceType::Token, "token", vec![self.cluster_id(), ttl])
    }

    fn sync(&self) -> Resource {
        let workers = Field::drawn("min_worker_nodes", json!([null, 1]));
        self.resource(ResourceType::Sync, "sync", vec![self.cluster_id(), workers])
    }
}

fn needing<const N: usize>(address: &str, fields: [Field; N]) -> [Field; N] {
    fields.map(|field| Field {
        needs: Some(address.into()),
        ..field
    })
}
