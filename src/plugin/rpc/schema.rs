//! The provider's schemas and diagnostics in the protocol's form.

use std::collections::HashMap;

use super::service::{ByName, IDENTITY_VERSION};
use super::{Reply, Service};
use crate::plugin::{codec, proto};
use crate::terraform::{
    Attribute, Block, Diagnostic, Diagnostics, Function, NestedBlock, Nesting, Path, Presence,
    Schema, Severity, Step, Type,
};

const MARKDOWN: i32 = proto::Markup::Markdown as i32;

/// Terraform asks once for each command, in a process that does nothing else, so nothing is kept.
pub async fn provider(
    service: &Service,
    _: proto::Empty,
    _: &mut Diagnostics,
) -> Reply<proto::ProviderSchemaResponse> {
    let catalog = service.provider.catalog();
    Ok(proto::ProviderSchemaResponse {
        provider: Some(service.provider.schema().into()),
        resources: describe(&catalog.resources, |resource| resource.schema().into()),
        data_sources: describe(&catalog.data_sources, |source| source.schema().into()),
        ephemerals: describe(&catalog.ephemerals, |ephemeral| ephemeral.schema().into()),
        listers: describe(&catalog.listers, |lister| lister.schema().into()),
        actions: describe(&catalog.actions, |action| proto::ActionSchema {
            schema: Some(action.schema().into()),
        }),
        functions: describe(&catalog.functions, signature),
        capabilities: Some(proto::ServerCapabilities {
            plan_destroy: true,
            get_provider_schema_optional: true,
            move_resource_state: true,
            generate_resource_config: true,
        }),
        ..Default::default()
    })
}

pub async fn functions(
    service: &Service,
    _: proto::Empty,
    _: &mut Diagnostics,
) -> Reply<proto::FunctionsResponse> {
    let functions = &service.provider.catalog().functions;
    Ok(proto::FunctionsResponse {
        functions: describe(functions, signature),
        ..Default::default()
    })
}

pub async fn identities(
    service: &Service,
    _: proto::Empty,
    _: &mut Diagnostics,
) -> Reply<proto::IdentitySchemasResponse> {
    let mut response = proto::IdentitySchemasResponse::default();
    let resources = service.provider.catalog().resources.iter();
    for (name, _) in resources.filter(|(_, resource)| !resource.identity().is_empty()) {
        let parts = service.resource(name)?.identity_block().attributes;
        let schema = proto::IdentitySchema {
            version: IDENTITY_VERSION,
            attributes: parts.into_iter().map(Into::into).collect(),
        };
        response.schemas.insert((*name).to_owned(), schema);
    }
    Ok(response)
}

fn describe<T: ?Sized, D>(
    offered: &ByName<T>,
    description: impl Fn(&T) -> D,
) -> HashMap<String, D> {
    offered
        .iter()
        .map(|(name, item)| ((*name).to_owned(), description(item)))
        .collect()
}

fn signature(function: &(dyn Function + 'static)) -> proto::Function {
    proto::Function {
        parameters: function.parameters().into_iter().map(Into::into).collect(),
        returns: Some(proto::Return {
            type_json: type_json(&function.returns()),
        }),
        description: function.description().to_owned(),
        markup: MARKDOWN,
    }
}

fn type_json(ty: &Type) -> Vec<u8> {
    codec::type_json(ty).to_string().into_bytes()
}

fn is_optional(presence: Presence) -> bool {
    matches!(presence, Presence::Optional | Presence::OptionalComputed)
}

impl From<Schema> for proto::Schema {
    fn from(schema: Schema) -> Self {
        Self {
            version: schema.version,
            block: Some(schema.block.into()),
        }
    }
}

impl From<Block> for proto::Schema {
    fn from(block: Block) -> Self {
        Schema { version: 0, block }.into()
    }
}

impl From<Block> for proto::Block {
    fn from(block: Block) -> Self {
        Self {
            attributes: block.attributes.into_iter().map(Into::into).collect(),
            blocks: block.blocks.into_iter().map(Into::into).collect(),
            description: block.description,
            markup: MARKDOWN,
            deprecated: block.deprecated,
        }
    }
}

impl From<NestedBlock> for proto::NestedBlock {
    fn from(nested: NestedBlock) -> Self {
        let (nesting, min, max) = match nested.nesting {
            Nesting::Single => (proto::Nesting::Single, 0, 0),
            Nesting::List { min, max } => (proto::Nesting::List, min, max),
        };
        Self {
            name: nested.name.to_owned(),
            block: Some(nested.block.into()),
            nesting: nesting.into(),
            min_items: min as i64,
            max_items: max as i64,
        }
    }
}

impl From<Attribute> for proto::Attribute {
    fn from(attribute: Attribute) -> Self {
        let (presence, nested) = (attribute.presence, nested_attributes(&attribute));
        Self {
            name: attribute.name.to_owned(),
            type_json: match nested {
                Some(_) => Vec::new(),
                None => type_json(&attribute.ty),
            },
            nested,
            description: attribute.description,
            markup: MARKDOWN,
            required: presence == Presence::Required,
            optional: is_optional(presence),
            computed: matches!(presence, Presence::Computed | Presence::OptionalComputed),
            sensitive: attribute.sensitive,
            write_only: attribute.write_only,
            deprecated: attribute.deprecated,
        }
    }
}

/// For a list of objects of which only some members are sensitive. A type cannot say that.
fn nested_attributes(attribute: &Attribute) -> Option<proto::NestedAttributes> {
    let Type::List(element) = &attribute.ty else {
        return None;
    };
    let Type::Object(members) = element.as_ref() else {
        return None;
    };
    let has_secret = |member: &Attribute| member.sensitive || nested_attributes(member).is_some();
    (!attribute.sensitive && members.iter().any(has_secret)).then(|| proto::NestedAttributes {
        attributes: members.iter().cloned().map(Into::into).collect(),
        nesting: proto::Nesting::List.into(),
    })
}

impl From<Attribute> for proto::IdentityAttribute {
    fn from(attribute: Attribute) -> Self {
        Self {
            name: attribute.name.to_owned(),
            type_json: type_json(&attribute.ty),
            description: attribute.description,
            required_for_import: !is_optional(attribute.presence),
            optional_for_import: is_optional(attribute.presence),
        }
    }
}

impl From<Attribute> for proto::Parameter {
    fn from(attribute: Attribute) -> Self {
        Self {
            name: attribute.name.to_owned(),
            type_json: type_json(&attribute.ty),
            description: attribute.description,
            markup: MARKDOWN,
            allow_null: is_optional(attribute.presence),
        }
    }
}

impl From<Diagnostic> for proto::Diagnostic {
    fn from(diagnostic: Diagnostic) -> Self {
        let severity = match diagnostic.severity {
            Severity::Error => proto::Severity::Error,
            Severity::Warning => proto::Severity::Warning,
        };
        Self {
            severity: severity.into(),
            summary: diagnostic.summary,
            detail: diagnostic.detail,
            path: (!diagnostic.path.0.is_empty()).then(|| diagnostic.path.into()),
        }
    }
}

impl From<Path> for proto::Path {
    fn from(path: Path) -> Self {
        use proto::step::Selector;
        let steps = path.0.into_iter().map(|step| proto::Step {
            selector: Some(match step {
                Step::Attribute(name) => Selector::Attribute(name),
                Step::Key(key) => Selector::Key(key),
                Step::Index(index) => Selector::Index(index as i64),
            }),
        });
        Self {
            steps: steps.collect(),
        }
    }
}
