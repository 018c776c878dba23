//! Which pages there are, and what stands on each.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::reference::{Reference, type_name};
use crate::terraform::{Block, Function, Provider, Resource};
use crate::wording::listed;

/// One kind of thing that a provider offers, with the places that the registry gives it.
pub struct Section {
    /// Below both `docs` and `examples`.
    pub directory: &'static str,
    kind: &'static str,
    example: &'static str,
}

const RESOURCES: Section = Section::new("resources", "Resource", "resource.tf");
const DATA_SOURCES: Section = Section::new("data-sources", "Data Source", "data-source.tf");
const EPHEMERALS: Section = Section::new(
    "ephemeral-resources",
    "Ephemeral Resource",
    "ephemeral-resource.tf",
);
const ACTIONS: Section = Section::new("actions", "Action", "action.tf");
const LISTERS: Section = Section::new(
    "list-resources",
    "List Resource",
    "list-resource.tfquery.hcl",
);
const FUNCTIONS: Section = Section::new("functions", "Function", "function.tf");

impl Section {
    pub const ALL: [Self; 6] = [
        RESOURCES,
        DATA_SOURCES,
        EPHEMERALS,
        ACTIONS,
        LISTERS,
        FUNCTIONS,
    ];

    const fn new(directory: &'static str, kind: &'static str, example: &'static str) -> Self {
        Self {
            directory,
            kind,
            example,
        }
    }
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
            manual.block(&DATA_SOURCES, name, &source.schema(), None);
        }
        for (name, ephemeral) in &catalog.ephemerals {
            manual.block(&EPHEMERALS, name, &ephemeral.schema(), None);
        }
        for (name, action) in &catalog.actions {
            manual.block(&ACTIONS, name, &action.schema(), None);
        }
        for (name, lister) in &catalog.listers {
            manual.block(&LISTERS, name, &lister.schema(), None);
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
        self.block(&RESOURCES, name, &resource.schema().block, import);
    }

    fn block(&mut self, section: &Section, name: &str, block: &Block, closing: Option<String>) {
        let mut reference = Reference::new(&format!("{} {name}", section.kind), &block.description);
        reference.block(block);
        reference.paragraphs.extend(closing);
        self.entry(section, name, &block.description, reference);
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
        self.entry(&FUNCTIONS, name, function.description(), reference);
    }

    fn entry(&mut self, section: &Section, name: &str, description: &str, reference: Reference) {
        let Section {
            directory,
            kind,
            example,
        } = section;
        let page = format!("{directory}/{}.md", name.trim_start_matches("rke2_"));
        let summary = summary(description).replace('|', "\\|");
        self.contents
            .push(format!("| [`{name}`]({page}) | {kind} | {summary} |"));
        let example = format!("{directory}/{name}/{example}");
        self.page(
            &page,
            &format!("{name} ({kind})"),
            description,
            &example,
            reference,
        );
    }

    fn index(&mut self, settings: &Block) {
        let mut reference = Reference::new("The provider", &settings.description);
        reference.block(settings);
        reference.paragraphs.push(format!(
            "## Reference\n\n| Name | Kind | Purpose |\n| --- | --- | --- |\n{}",
            self.contents.join("\n")
        ));
        let example = "provider/provider.tf";
        self.page(
            "index.md",
            "RKE2 Provider",
            &settings.description,
            example,
            reference,
        );
    }

    fn page(
        &mut self,
        page: &str,
        title: &str,
        description: &str,
        example: &str,
        reference: Reference,
    ) {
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
