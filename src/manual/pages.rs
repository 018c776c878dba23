//! Which pages there are, and what stands on each.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::reference::{Reference, type_name};
use crate::terraform::{Block, Function, Provider, Resource};
use crate::wording::listed;

/// Each kind of thing that a provider offers. The registry names its places after it.
pub const KINDS: [&str; 6] = [RESOURCE, DATA_SOURCE, EPHEMERAL, ACTION, LISTER, FUNCTION];
const RESOURCE: &str = "Resource";
const DATA_SOURCE: &str = "Data Source";
const EPHEMERAL: &str = "Ephemeral Resource";
const ACTION: &str = "Action";
const LISTER: &str = "List Resource";
const FUNCTION: &str = "Function";

/// Such as `data-source`. Its plural is the directory below both `docs` and `examples`.
pub fn slug(kind: &str) -> String {
    kind.to_lowercase().replace(' ', "-")
}

pub struct Manual {
    /// Markdown, by path from the top of the checkout.
    pub pages: BTreeMap<PathBuf, String>,
    /// Examples and descriptions that somebody has to write.
    pub faults: Vec<String>,
    checkout: PathBuf,
    /// The rows of the index's table of pages.
    contents: Vec<String>,
}

impl Manual {
    pub fn of(provider: &dyn Provider, checkout: &Path) -> Self {
        let mut manual = Self {
            pages: BTreeMap::new(),
            faults: Vec::new(),
            checkout: checkout.to_owned(),
            contents: Vec::new(),
        };
        let catalog = provider.catalog();
        for (name, resource) in &catalog.resources {
            manual.resource(name, resource.as_ref());
        }
        for (name, source) in &catalog.data_sources {
            manual.block(DATA_SOURCE, name, &source.schema(), None);
        }
        for (name, ephemeral) in &catalog.ephemerals {
            manual.block(EPHEMERAL, name, &ephemeral.schema(), None);
        }
        for (name, action) in &catalog.actions {
            manual.block(ACTION, name, &action.schema(), None);
        }
        for (name, lister) in &catalog.listers {
            manual.block(LISTER, name, &lister.schema(), None);
        }
        for (name, function) in &catalog.functions {
            manual.function(name, function.as_ref());
        }
        manual.index(&provider.schema());
        manual
    }

    fn resource(&mut self, name: &str, resource: &dyn Resource) {
        let mut import = Vec::new();
        if let Some(command) = self.quote(&format!("resources/{name}/import.sh"), "shell") {
            import.push(command);
        }
        if !resource.identity().is_empty() {
            let parts = resource.identity().iter().map(|part| format!("`{part}`"));
            import.push(format!(
                "From Terraform or OpenTofu 1.12, an `import` block can give an `identity` in \
                 place of an `id`. Its attributes are {}.",
                listed(parts)
            ));
        }
        let import = (!import.is_empty()).then(|| format!("## Import\n\n{}", import.join("\n\n")));
        self.block(RESOURCE, name, &resource.schema().block, import);
    }

    fn block(&mut self, kind: &str, name: &str, block: &Block, closing: Option<String>) {
        let mut reference = Reference::new(&format!("{kind} {name}"), &block.description);
        reference.block(block);
        reference.paragraphs.extend(closing);
        self.entry(kind, name, reference);
    }

    fn function(&mut self, name: &str, function: &dyn Function) {
        let parameters = function.parameters();
        let arguments = Vec::from_iter(parameters.iter().map(|p| p.name)).join(", ");
        let mut reference = Reference::new(&format!("Function {name}"), function.description());
        reference.paragraphs.push(format!(
            "## Signature\n\n```text\nprovider::rke2::{name}({arguments}) {}\n```",
            type_name(&function.returns())
        ));
        reference.function(&parameters, &function.returns());
        self.entry(FUNCTION, name, reference);
    }

    fn entry(&mut self, kind: &str, name: &str, reference: Reference) {
        let slug = slug(kind);
        let extension = if kind == LISTER { "tfquery.hcl" } else { "tf" };
        let page = format!("{slug}s/{}.md", name.trim_start_matches("rke2_"));
        let summary = summary(&reference.description).replace('|', "\\|");
        self.contents
            .push(format!("| [`{name}`]({page}) | {kind} | {summary} |"));
        let example = format!("{slug}s/{name}/{slug}.{extension}");
        let title = format!("{name} ({kind})");
        self.page(&page, &title, &example, reference);
    }

    fn index(&mut self, settings: &Block) {
        let mut reference = Reference::new("The provider", &settings.description);
        reference.block(settings);
        reference.paragraphs.push(format!(
            "## Reference\n\n| Name | Kind | Purpose |\n| --- | --- | --- |\n{}",
            self.contents.join("\n")
        ));
        let example = "provider/provider.tf";
        self.page("index.md", "RKE2 Provider", example, reference);
    }

    fn page(&mut self, page: &str, title: &str, example: &str, reference: Reference) {
        let description = &reference.description;
        let usage = self.quote(example, "terraform").unwrap_or_else(|| {
            self.faults.push(format!("examples/{example} is missing"));
            String::new()
        });
        // A JSON string is a YAML string too.
        let summary = serde_json::Value::from(summary(description));
        let markdown = format!(
            "---\n\
             # Generated by `cargo manual` from the schema and examples/{example}.\n\
             page_title: \"{title}\"\n\
             description: {summary}\n\
             ---\n\n\
             # {title}\n\n\
             {description}\n\n\
             ## Example Usage\n\n\
             {usage}\n\n\
             {}\n\
             ",
            reference.paragraphs.join("\n\n")
        );
        self.pages.insert(Path::new("docs").join(page), markdown);
        self.faults.extend(reference.faults);
    }

    /// A file below `examples` as a block of code.
    fn quote(&self, example: &str, language: &str) -> Option<String> {
        let code = fs::read_to_string(self.checkout.join("examples").join(example)).ok()?;
        Some(format!("```{language}\n{}\n```", code.trim_end()))
    }
}

/// The first sentence, on one line.
fn summary(description: &str) -> String {
    let line = Vec::from_iter(description.split_whitespace()).join(" ");
    line.split_inclusive(". ")
        .next()
        .unwrap_or_default()
        .trim_end()
        .to_owned()
}
