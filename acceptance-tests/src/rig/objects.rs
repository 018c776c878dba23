//! Direct access to any object, as another writer with every right.

use serde_json::{Value, json};

use super::Rancher;
use crate::harness::shared;
use crate::harness::shared::Provider;
use crate::rancher::http::Outcome;
use crate::rancher::json::{Json, to_base64};
use crate::rancher::kind::{CREDENTIAL_NAMESPACE, DEFAULT_NAMESPACE, Key, Kind};

impl Rancher {
    #[track_caller]
    pub fn find(&self, kind: Kind, name: &str) -> Option<Value> {
        self.must(self.state.kube.find(kind, &Key::parse(name)))
    }

    #[track_caller]
    pub fn get(&self, kind: Kind, name: &str) -> Value {
        let Some(object) = self.find(kind, name) else {
            panic!("there is no {kind:?} {name}")
        };
        object
    }

    /// The objects of a kind in every namespace, in order of name.
    #[track_caller]
    pub fn list(&self, kind: Kind) -> Vec<Value> {
        self.must(self.state.kube.get(&kind.collection(self.profile(), "")))["items"]
            .items()
            .to_vec()
    }

    /// Creates an object. `apiVersion`, `kind` and the namespace may be left out.
    #[track_caller]
    pub fn create(&self, kind: Kind, object: Value) -> Value {
        let namespace = object["metadata"]["namespace"]
            .as_str()
            .unwrap_or(DEFAULT_NAMESPACE)
            .to_owned();
        Value::clone(&self.must(self.state.create(kind, &namespace, object)))
    }

    /// Applies a merge patch, or a JSON Patch if `patch` is a list.
    #[track_caller]
    pub fn patch(&self, kind: Kind, name: &str, patch: Value) -> Value {
        Value::clone(&self.must(self.state.patch(kind, &Key::parse(name), &patch)))
    }

    /// Like [`patch`](Self::patch), on the status. Controllers put back the fields that they own.
    #[track_caller]
    pub fn patch_status(&self, kind: Kind, name: &str, patch: Value) -> Value {
        let path = kind.path(self.profile(), &Key::parse(name)) + "/status";
        Value::clone(&self.state.observe(
            kind,
            self.must(self.state.kube.write("PATCH", &path, &patch)),
        ))
    }

    /// Reads, edits and writes an object, again if somebody else wrote first.
    #[track_caller]
    pub fn update(&self, kind: Kind, name: &str, mut edit: impl FnMut(&mut Value)) -> Value {
        loop {
            let mut object = self.get(kind, name);
            edit(&mut object);
            match self.block_on(self.state.replace(kind, &object)) {
                Err(reply) if reply.status == 409 => {}
                outcome => return Value::clone(&self.must(async { outcome })),
            }
        }
    }

    /// Asks for deletion, without waiting for finalizers.
    #[track_caller]
    pub fn delete(&self, kind: Kind, name: &str) {
        self.must(self.state.delete(kind, &Key::parse(name)));
    }

    /// Makes sure that a namespace exists. It may be left from an earlier test, but is empty then.
    #[track_caller]
    pub fn add_namespace(&self, name: &str) {
        match self.block_on(self.state.kube.write(
            "POST",
            "/api/v1/namespaces",
            &json!({"metadata": {"name": name}}),
        )) {
            Err(reply) if reply.status == 409 => {}
            outcome => drop(self.must(async { outcome })),
        }
    }

    /// Makes sure that an `Amazonec2Config` exists.
    #[track_caller]
    pub fn seed_machine_config(&self, name: &str) {
        self.seed(
            Kind::MachineConfig("Amazonec2Config"),
            &Key::parse(name),
            json!({"ami": "ami-0123456789abcdef0"}),
        );
    }

    /// Makes sure that the cloud credential `cattle-global-data:{name}` exists.
    #[track_caller]
    pub fn seed_credential(&self, name: &str) {
        let data = json!({
            "amazonec2credentialConfig-accessKey": to_base64("example-access-key"),
            "amazonec2credentialConfig-secretKey": to_base64("example-secret-key"),
        });
        self.seed(
            Kind::Secret,
            &Key::parse_in(CREDENTIAL_NAMESPACE, name),
            json!({"data": data}),
        );
    }

    /// Creates the machine configs and credentials that a sample names. For sample 05 that includes
    /// a pool `cache`, and for 17 the revisions `a` to `c`.
    #[track_caller]
    pub fn seed_sample(&self, number: &str) {
        let hcl = shared::sample(number, Provider::Upstream);
        for name in shared::credentials_in(&hcl) {
            self.seed_credential(name);
        }
        for name in shared::machine_configs_in(&hcl) {
            self.seed_machine_config(&name);
        }
    }

    #[track_caller]
    fn seed(&self, kind: Kind, key: &Key, mut object: Value) {
        if self.find(kind, &key.to_string()).is_none() {
            object["metadata"] = json!({"name": key.name, "namespace": key.namespace});
            self.create(kind, object);
        }
    }

    #[track_caller]
    pub(super) fn must<T>(&self, request: impl Future<Output = Outcome<T>>) -> T {
        match self.block_on(request) {
            Ok(value) => value,
            Err(reply) => panic!("kube-apiserver answered {}: {}", reply.status, reply.body),
        }
    }
}
