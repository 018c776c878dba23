//! Offers providers to a CLI through `dev_overrides`, so that nothing needs `init` or the network.

use super::provider::Build;
use super::tools::Tool;

const OUR_SOURCE: &str = "terraform.local/local/rke2";
const UPSTREAM_SOURCE: &str = "registry.terraform.io/hashicorp/rancher2";

/// The `required_providers` block for some HCL, or nothing if it has its own.
pub(super) fn requirements(hcl: &str) -> String {
    if hcl.contains("required_providers") {
        return String::new();
    }
    let entries: String = [("rke2", OUR_SOURCE), ("rancher2", UPSTREAM_SOURCE)]
        .iter()
        .filter(|(name, _)| uses(hcl, name))
        .map(|(name, source)| format!("    {name} = {{ source = \"{source}\" }}\n"))
        .collect();
    format!("terraform {{\n  required_providers {{\n{entries}  }}\n}}\n")
}

/// Whether HCL or state refers to a provider.
fn uses(text: &str, provider: &str) -> bool {
    let mentions = [
        format!("\"{provider}_"),
        format!("provider \"{provider}\""),
        format!("provider::{provider}::"),
        format!("= {provider}_"),
        format!("/{provider}\""),
    ];
    mentions.iter().any(|mention| text.contains(mention))
}

/// CLI configuration that offers the providers in use, so that no other is built or fetched.
pub(super) fn cli_config(text: &str, build: Build) -> String {
    let mut binaries = Vec::new();
    if uses(text, "rke2") {
        binaries.push((OUR_SOURCE.to_owned(), build.binary().to_owned()));
    }
    for (name, namespaces, tool) in [
        (
            "rancher2",
            &["hashicorp", "rancher"][..],
            Tool::UpstreamProvider,
        ),
        ("aws", &["hashicorp"][..], Tool::AwsProvider),
    ] {
        for host in ["registry.terraform.io", "registry.opentofu.org"] {
            let sources = namespaces
                .iter()
                .map(|namespace| format!("{host}/{namespace}/{name}"));
            binaries.extend(
                sources
                    .filter(|_| uses(text, name))
                    .map(|source| (source, tool.path())),
            );
        }
    }
    let overrides: String = binaries
        .iter()
        .filter_map(|(source, binary)| Some(format!("    {source:?} = {:?}\n", binary.parent()?)))
        .collect();
    format!("provider_installation {{\n  dev_overrides {{\n{overrides}  }}\n}}\n")
}
