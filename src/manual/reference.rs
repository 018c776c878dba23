//! A schema as Markdown: a list for each level, linked to the lists of what is nested in it.

use crate::terraform::{Attribute, Block, NestedBlock, Nesting, Presence, Type};

/// A page's description, and the part that follows its example.
pub struct Reference {
    pub description: String,
    pub paragraphs: Vec<String>,
    /// What has no real description.
    pub faults: Vec<String>,
    owner: String,
}

/// An attribute or a nested block, as its level lists it.
struct Item<'a> {
    name: &'a str,
    heading: &'static str,
    notes: Vec<String>,
    description: &'a str,
    members: Vec<Item<'a>>,
}

const REQUIRED: &str = "Required";
const OPTIONAL: &str = "Optional";
const READ_ONLY: &str = "Read-only";

impl Reference {
    pub fn new(owner: &str, description: &str) -> Self {
        let mut reference = Self {
            description: description.to_owned(),
            paragraphs: Vec::new(),
            faults: Vec::new(),
            owner: owner.to_owned(),
        };
        reference.check("itself", description);
        reference
    }

    pub fn block(&mut self, block: &Block) {
        self.paragraphs.push("## Schema".to_owned());
        let items = Item::all_in(block);
        if items.is_empty() {
            self.paragraphs.push("It takes no arguments.".to_owned());
        }
        self.level("", &items);
    }

    pub fn function(&mut self, parameters: &[Attribute], returns: &Type) {
        for (heading, prefix, attributes) in [
            ("## Arguments", "", parameters),
            ("## Result", "result.", members(returns)),
        ] {
            let items = Vec::from_iter(attributes.iter().map(Item::from));
            if !items.is_empty() {
                self.paragraphs.push(heading.to_owned());
                self.list(prefix, items.iter());
                self.nested(prefix, &items);
            }
        }
    }

    fn level(&mut self, prefix: &str, items: &[Item<'_>]) {
        for heading in [REQUIRED, OPTIONAL, READ_ONLY] {
            let mut listed = Vec::from_iter(items.iter().filter(|item| item.heading == heading));
            listed.sort_by_key(|item| item.name);
            if !listed.is_empty() {
                self.paragraphs.push(format!("{heading}:"));
                self.list(prefix, listed.into_iter());
            }
        }
        self.nested(prefix, items);
    }

    fn nested(&mut self, prefix: &str, items: &[Item<'_>]) {
        for item in items.iter().filter(|item| !item.members.is_empty()) {
            let path = format!("{prefix}{}", item.name);
            let anchor = anchor(&path);
            self.paragraphs
                .push(format!("<a id=\"{anchor}\"></a>\n\n### `{path}`"));
            self.level(&format!("{path}."), &item.members);
        }
    }

    fn list<'a>(&mut self, prefix: &str, items: impl Iterator<Item = &'a Item<'a>>) {
        let mut lines = Vec::new();
        for item in items {
            let path = format!("{prefix}{}", item.name);
            self.check(&path, item.description);
            let name = match item.members[..] {
                [] => format!("`{}`", item.name),
                _ => format!("[`{}`](#{})", item.name, anchor(&path)),
            };
            // Later lines are indented to stay within the item; blank ones stay blank.
            let description = item.description.trim().replace('\n', "\n  ");
            let description = description.replace("\n  \n", "\n\n");
            lines.push(format!(
                "- {name} ({}) {description}",
                item.notes.join(", ")
            ));
        }
        self.paragraphs.push(lines.join("\n"));
    }

    /// A real description has at least two words that are neither filler nor the name again.
    fn check(&mut self, path: &str, description: &str) {
        let name = path.rsplit('.').next().unwrap_or(path);
        let stale = Vec::from_iter(name.split('_').chain(["", "a", "an", "the", "of"]));
        let text = description.to_lowercase();
        let words = text.split(|c: char| !c.is_alphanumeric());
        if description.contains("TODO") || words.filter(|word| !stale.contains(word)).count() < 2 {
            self.faults
                .push(format!("{}: {path} needs a real description", self.owner));
        }
    }
}

impl<'a> Item<'a> {
    fn all_in(block: &'a Block) -> Vec<Self> {
        let attributes = block.attributes.iter().map(Self::from);
        attributes
            .chain(block.blocks.iter().map(Self::from))
            .collect()
    }
}

impl<'a> From<&'a Attribute> for Item<'a> {
    fn from(attribute: &'a Attribute) -> Self {
        let flags = [
            (attribute.sensitive, "sensitive"),
            (attribute.write_only, "write-only"),
            (attribute.deprecated, "deprecated"),
        ];
        let mut notes = vec![type_name(&attribute.ty)];
        let set = flags.iter().filter(|(is_set, _)| *is_set);
        notes.extend(set.map(|(_, note)| note.to_string()));
        Self {
            name: attribute.name,
            heading: match attribute.presence {
                Presence::Required => REQUIRED,
                Presence::Optional | Presence::OptionalComputed => OPTIONAL,
                Presence::Computed => READ_ONLY,
            },
            notes,
            description: &attribute.description,
            members: members(&attribute.ty).iter().map(Self::from).collect(),
        }
    }
}

impl<'a> From<&'a NestedBlock> for Item<'a> {
    fn from(nested: &'a NestedBlock) -> Self {
        let mut notes = vec![match nested.nesting {
            Nesting::Single | Nesting::List { max: 1, .. } => "block".to_owned(),
            Nesting::List { max: 0, .. } => "repeatable block".to_owned(),
            Nesting::List { max, .. } => format!("up to {max} blocks"),
        }];
        notes.extend(nested.block.deprecated.then(|| "deprecated".to_owned()));
        Self {
            name: nested.name,
            heading: match nested.nesting {
                Nesting::List { min: 1.., .. } => REQUIRED,
                _ => OPTIONAL,
            },
            notes,
            description: &nested.block.description,
            members: Self::all_in(&nested.block),
        }
    }
}

pub fn type_name(ty: &Type) -> String {
    match ty {
        Type::String => "string".to_owned(),
        Type::Number => "number".to_owned(),
        Type::Bool => "bool".to_owned(),
        Type::Dynamic => "any".to_owned(),
        Type::List(element) => format!("list of {}", type_name(element)),
        Type::Set(element) => format!("set of {}", type_name(element)),
        Type::Map(element) => format!("map of {}", type_name(element)),
        Type::Object(_) => "object".to_owned(),
    }
}

fn members(ty: &Type) -> &[Attribute] {
    match ty {
        Type::List(element) | Type::Set(element) | Type::Map(element) => members(element),
        Type::Object(members) => members,
        _ => &[],
    }
}

fn anchor(path: &str) -> String {
    format!("nested--{}", path.replace('.', "--"))
}

#[test]
fn nested_levels_are_linked_and_checked() {
    let size = Attribute::computed("disk_size", Type::Number, "The size of the disk.");
    let disks = Type::list(Type::Object(vec![size]));
    let disks = Attribute::computed("disks", disks, "What is mounted.\n\nOldest first.");
    let block = Block::default().with_block(NestedBlock {
        name: "pool",
        nesting: Nesting::List { min: 1, max: 0 },
        block: Block::new("Machines that are alike.", [disks.sensitive()]),
    });
    let mut reference = Reference::new("Example", "Stands for any resource.");
    reference.block(&block);

    let expected = [
        "## Schema",
        "Required:",
        "- [`pool`](#nested--pool) (repeatable block) Machines that are alike.",
        "<a id=\"nested--pool\"></a>\n\n### `pool`",
        "Read-only:",
        "- [`disks`](#nested--pool--disks) (list of object, sensitive) What is mounted.\n\n  Oldest first.",
        "<a id=\"nested--pool--disks\"></a>\n\n### `pool.disks`",
        "Read-only:",
        "- `disk_size` (number) The size of the disk.",
    ];
    assert_eq!(reference.paragraphs, expected);
    assert_eq!(
        reference.faults,
        ["Example: pool.disks.disk_size needs a real description"]
    );
}
