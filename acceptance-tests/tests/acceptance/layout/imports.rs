//! Which file takes which items from which, after following re-exports to the definition.
//!
//! Only paths are seen. A method call names no file, so it is not an import.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use syn::punctuated::Punctuated;
use syn::token::Comma;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, Ident, ImplItem, Item, UseTree, Visibility};

/// For each file, the files that it imports and the items that it takes from them.
pub type Imports = BTreeMap<PathBuf, BTreeMap<PathBuf, Items>>;
pub type Items = BTreeSet<String>;

type Segments = Vec<String>;

/// The imports within each crate whose root is in `tree`, without test-only code.
pub fn imports_under(tree: &Path) -> Imports {
    let mut imports = Imports::new();
    for root in crate_roots(tree) {
        let mut modules = Modules::default();
        modules.read(vec![], &root, root.parent().unwrap(), &parse(&root));
        let relative = |file: &Path| file.strip_prefix(tree).unwrap().to_owned();
        for (at, module) in &modules.0 {
            let imported = imports.entry(relative(&module.file)).or_default();
            for path in &module.mentions {
                if let Some((file, item)) = modules.definition(at, path, &[])
                    && file != module.file
                {
                    imported.entry(relative(file)).or_default().insert(item);
                }
            }
        }
    }
    assert!(!imports.is_empty(), "{} holds no crate", tree.display());
    imports
}

fn crate_roots(tree: &Path) -> Vec<PathBuf> {
    let mut roots = vec![tree.join("lib.rs"), tree.join("main.rs")];
    for entry in fs::read_dir(tree.join("bin")).into_iter().flatten() {
        let path = entry.unwrap().path();
        roots.extend([path.join("main.rs"), path]);
    }
    roots.retain(|root| root.is_file());
    roots
}

fn parse(file: &Path) -> Vec<Item> {
    let source =
        fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    let parsed = syn::parse_file(&source);
    parsed
        .unwrap_or_else(|error| panic!("{}: {error}", file.display()))
        .items
}

/// The modules of one crate, by their path from its root.
#[derive(Default)]
struct Modules(BTreeMap<Segments, Module>);

impl Modules {
    fn read(&mut self, at: Segments, file: &Path, directory: &Path, items: &[Item]) {
        let mut module = Module::default();
        file.clone_into(&mut module.file);
        for item in items {
            let (attributes, name) = heading(item);
            if is_test_only(attributes) {
                continue;
            }
            let Item::Mod(child) = item else {
                module.defines.extend(name.map(Ident::to_string));
                module.visit_item(item);
                continue;
            };
            let at = [at.clone(), vec![child.ident.to_string()]].concat();
            let directory = directory.join(child.ident.to_string());
            if let Some((_, items)) = &child.content {
                self.read(at, file, &directory, items);
            } else {
                let beside = Some(directory.with_extension("rs")).filter(|file| file.exists());
                let file = beside.unwrap_or(directory.join("mod.rs"));
                self.read(at, &file, &directory, &parse(&file));
            }
        }
        self.0.insert(at, module);
    }

    /// The file and the name of the item that `path` means in the module `at`, if it is of this crate.
    /// `followed` holds the `use`s that led here, because they can lead back to themselves.
    fn definition(
        &self,
        at: &[String],
        path: &[String],
        followed: &[&Use],
    ) -> Option<(&Path, String)> {
        let module = self.0.get(at)?;
        let (name, rest) = path.split_first()?;
        let child = [at, &path[..1]].concat();
        match name.as_str() {
            "crate" => self.definition(&[], rest, followed),
            "self" => self.definition(at, rest, followed),
            "super" => self.definition(at.split_last()?.1, rest, followed),
            _ if !rest.is_empty() && self.0.contains_key(&child) => {
                self.definition(&child, rest, followed)
            }
            _ if module.defines.contains(name) => Some((&module.file, name.clone())),
            _ => {
                let named = |wanted| module.uses.iter().filter(move |used| used.name == wanted);
                let mut uses = named(name.as_str()).chain(named("*"));
                uses.find_map(|used| {
                    if followed.iter().any(|earlier| std::ptr::eq(*earlier, used)) {
                        return None;
                    }
                    let rest = if used.name == "*" { path } else { rest };
                    self.definition(
                        at,
                        &[&used.path, rest].concat(),
                        &[followed, &[used]].concat(),
                    )
                })
            }
        }
    }
}

#[derive(Default)]
struct Module {
    file: PathBuf,
    defines: BTreeSet<String>,
    uses: Vec<Use>,
    /// Every path in its code, and in each `use` that is no re-export.
    mentions: BTreeSet<Segments>,
}

struct Use {
    /// `*` for a glob.
    name: String,
    path: Segments,
}

impl<'ast> Visit<'ast> for Module {
    fn visit_item_use(&mut self, item: &'ast syn::ItemUse) {
        let uses = flatten(&item.tree, &[]);
        if matches!(item.vis, Visibility::Inherited) {
            self.mentions
                .extend(uses.iter().map(|used| used.path.clone()));
        }
        self.uses.extend(uses);
    }

    fn visit_impl_item(&mut self, item: &'ast ImplItem) {
        if !matches!(item, ImplItem::Fn(method) if is_test_only(&method.attrs)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_path(&mut self, path: &'ast syn::Path) {
        let segments = path
            .segments
            .iter()
            .map(|segment| segment.ident.to_string());
        self.mentions.insert(segments.collect());
        visit::visit_path(self, path);
    }

    /// A body that is no list of expressions is searched for paths, which print as `a :: b`.
    fn visit_macro(&mut self, call: &'ast syn::Macro) {
        self.visit_path(&call.path);
        if let Ok(arguments) = call.parse_body_with(Punctuated::<Expr, Comma>::parse_terminated) {
            return arguments.iter().for_each(|one| self.visit_expr(one));
        }
        let body = call.tokens.to_string().replace(" :: ", "\0");
        let words = body.split(|letter: char| !letter.is_alphanumeric() && !"_\0".contains(letter));
        for path in words.filter(|word| word.contains('\0')) {
            self.mentions
                .insert(path.split('\0').map(str::to_owned).collect());
        }
    }
}

fn flatten(tree: &UseTree, prefix: &[String]) -> Vec<Use> {
    let extended = |name: &Ident| match name.to_string() {
        name if name == "self" && !prefix.is_empty() => prefix.to_vec(),
        name => [prefix, &[name]].concat(),
    };
    let (name, path) = match tree {
        UseTree::Path(step) => return flatten(&step.tree, &extended(&step.ident)),
        UseTree::Group(group) => {
            return group
                .items
                .iter()
                .flat_map(|tree| flatten(tree, prefix))
                .collect();
        }
        UseTree::Name(leaf) => (extended(&leaf.ident).pop().unwrap(), extended(&leaf.ident)),
        UseTree::Rename(leaf) => (leaf.rename.to_string(), extended(&leaf.ident)),
        UseTree::Glob(_) => ("*".to_owned(), prefix.to_vec()),
    };
    vec![Use { name, path }]
}

/// An item's attributes, and the name that it defines.
fn heading(item: &Item) -> (&[Attribute], Option<&Ident>) {
    match item {
        Item::Const(item) => (&item.attrs, Some(&item.ident)),
        Item::Enum(item) => (&item.attrs, Some(&item.ident)),
        Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
        Item::Macro(item) => (&item.attrs, item.ident.as_ref()),
        Item::Static(item) => (&item.attrs, Some(&item.ident)),
        Item::Struct(item) => (&item.attrs, Some(&item.ident)),
        Item::Trait(item) => (&item.attrs, Some(&item.ident)),
        Item::Type(item) => (&item.attrs, Some(&item.ident)),
        Item::Impl(item) => (&item.attrs, None),
        Item::Mod(item) => (&item.attrs, None),
        Item::Use(item) => (&item.attrs, None),
        _ => (&[], None),
    }
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    let mut conditions = attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("cfg"));
    conditions.any(|condition| {
        condition
            .parse_args::<Ident>()
            .is_ok_and(|name| name == "test")
    })
}
