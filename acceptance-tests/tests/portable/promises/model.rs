//! The configuration, and where Rancher keeps each of its arguments.

use acceptance_tests::Kind;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

/// A cluster, and the resources around it.
pub struct Site {
    pub cluster: String,
    pub has_pools: bool,
    pub resources: Vec<Resource>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ResourceType {
    Cluster,
    Secret,
    Credential,
    MachineConfig,
    Token,
    Sync,
}

pub struct Resource {
    pub ty: ResourceType,
    pub address: String,
    pub fields: Vec<Field>,
    pub is_optional: bool,
    pub is_present: bool,
}

/// One argument.
#[derive(Default)]
pub struct Field {
    /// As `ignore_changes` would name it.
    pub argument: String,
    /// A pointer into Rancher's object, unless the argument is not kept there.
    pub stored: Option<String>,
    pub form: Form,
    /// What edits draw from. Without any, the argument is `expression`, or the provider's default.
    pub options: Vec<Value>,
    pub expression: Option<String>,
    /// The address of a resource without which the argument is left out.
    pub needs: Option<String>,
    pub value: Value,
    pub is_ignored: bool,
    pub is_unknown: bool,
}

/// How Rancher keeps a value.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Form {
    #[default]
    Plain,
    Base64,
    /// Parsed. The options are written as JSON, which is YAML too.
    Yaml,
}

impl ResourceType {
    pub fn resource_type(self) -> &'static str {
        match self {
            Self::Cluster => "rke2_cluster_v2",
            Self::Secret => "rke2_secret_v2",
            Self::Credential => "rke2_cloud_credential",
            Self::MachineConfig => "rke2_machine_config_v2",
            Self::Token => "rke2_registration_token",
            Self::Sync => "rke2_cluster_sync",
        }
    }

    /// The kind of its object, if Kubernetes holds one on every server.
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Cluster => Some(Kind::Cluster),
            Self::Secret | Self::Credential => Some(Kind::Secret),
            Self::MachineConfig => Some(Kind::MachineConfig("Amazonec2Config")),
            Self::Token | Self::Sync => None,
        }
    }
}

impl Site {
    pub fn resource(&self, address: &str) -> Option<&Resource> {
        self.resources.iter().find(|one| one.address == address)
    }

    /// Whether the configuration has this argument's block now.
    pub fn has(&self, field: &Field) -> bool {
        let is_present = |address| self.resource(address).is_some_and(|one| one.is_present);
        field.needs.as_deref().is_none_or(is_present)
    }
}

impl Field {
    /// It starts as the first option.
    pub fn drawn(argument: impl Into<String>, options: Value) -> Self {
        Self {
            value: options[0].clone(),
            options: options.as_array().expect("a list").clone(),
            ..Self::defaulted(argument)
        }
    }

    pub fn fixed(argument: impl Into<String>, value: impl Into<Value>) -> Self {
        Self::computed(argument, value.into().to_string())
    }

    pub fn computed(argument: impl Into<String>, expression: String) -> Self {
        Self {
            expression: Some(expression),
            ..Self::defaulted(argument)
        }
    }

    pub fn defaulted(argument: impl Into<String>) -> Self {
        Self {
            argument: argument.into(),
            ..Self::default()
        }
    }

    pub fn at(self, pointer: impl Into<String>) -> Self {
        let stored = Some(pointer.into());
        Self { stored, ..self }
    }

    pub fn kept_as(self, form: Form) -> Self {
        Self { form, ..self }
    }

    /// The steps to the argument in a plan or in state.
    pub fn path(&self) -> impl Iterator<Item = &str> {
        let steps = self.argument.split(['.', '[', ']', '"']);
        steps.filter(|step| !step.is_empty())
    }

    pub fn as_stored(&self, value: &Value) -> Value {
        match (self.form, value.as_str()) {
            (Form::Base64, Some(text)) => BASE64_STANDARD.encode(text).into(),
            (Form::Yaml, Some("")) => Value::Null,
            (Form::Yaml, Some(text)) => serde_json::from_str(text).expect("one of the options"),
            _ => value.clone(),
        }
    }
}

/// The `namespace/name` of the object with this `id`. A token's cluster stands for its namespace.
pub fn key_of(id: &Value) -> Option<String> {
    Some(id.as_str()?.trim_start_matches("local.").replace(':', "/"))
}

/// Waits for all the sites' clusters at once, since each takes seconds on a real Rancher.
pub fn in_parallel<'a>(sites: impl IntoIterator<Item = &'a Site>, wait: impl Fn(&str) + Sync) {
    std::thread::scope(|scope| {
        for site in sites {
            scope.spawn(|| wait(&site.cluster));
        }
    });
}
