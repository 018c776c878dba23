//! Drawn edits of the configuration.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::model::Site;
use super::sites::SPARE;
use super::stats::Stats;

/// How many arguments a round picks. Many are cheap, and few cannot hide one another's effects.
const TRIES: [usize; 4] = [4, 12, 32, 56];

/// Edits a site, and gives the `-replace` flags for the plan. No edit undoes
/// another, so each reaches the plan.
pub fn draw(site: &mut Site, rng: &mut Rng, stats: &mut Stats) -> Vec<String> {
    for field in site.resources.iter_mut().flat_map(|one| &mut one.fields) {
        field.is_unknown = false;
    }
    let flags = come_and_go(site, rng, stats);

    let mut candidates = Vec::new();
    for (at, resource) in site.resources.iter().enumerate() {
        let fields = resource.fields.iter().enumerate();
        let open = fields.filter(|(_, field)| !field.options.is_empty() && site.has(field));
        candidates.extend(
            open.filter(|_| resource.is_present)
                .map(|(index, _)| (at, index)),
        );
    }
    // One unknown value makes a resource's effects unknown, so most sites get none.
    let (tries, has_unknowns) = (TRIES[rng.usize(..TRIES.len())], rng.usize(..3) == 0);
    let drawn = BTreeSet::from_iter((0..tries).filter_map(|_| rng.choice(&candidates)));
    for &(at, index) in drawn {
        let resource = &mut site.resources[at];
        let field = &mut resource.fields[index];
        let place = format!("{}.{}", resource.address, field.argument);
        if rng.usize(..if field.is_ignored { 2 } else { 10 }) == 0 {
            field.is_ignored ^= true;
            stats.step("ignore_changes", format!("{place}: {}", field.is_ignored));
            continue;
        }
        field.is_unknown = has_unknowns && rng.usize(..4) == 0;
        // An unknown value may turn out to be the old one, but two Secrets cannot share a name.
        let may_stay = field.is_unknown && field.argument != "name";
        let mut options = field.options.clone();
        options.retain(|option| may_stay || *option != field.value);
        field.value = rng.choice(options).expect("another option");
        let kind = match field.is_unknown {
            true => "unknown value".into(),
            false => format!("edit of {}", resource.ty.resource_type()),
        };
        stats.step(&kind, format!("{place} = {}", field.value));
    }
    flags
}

/// Takes resources out, with whatever names them, puts them back, or has them replaced.
fn come_and_go(site: &mut Site, rng: &mut Rng, stats: &mut Stats) -> Vec<String> {
    let mut flags = Vec::new();
    for resource in site.resources.iter_mut().filter(|one| one.is_optional) {
        let address = &resource.address;
        match (resource.is_present, rng.usize(..12)) {
            (false, 0..8) => {
                resource.is_present = true;
                stats.step("resource added", address);
            }
            (true, 0) => {
                resource.is_present = false;
                stats.step("resource removed", address);
            }
            // Terraform hides the flag from a provider, so no warning can tell of an object in use.
            (true, 1) if resource.ty.kind().is_none() || address.contains(SPARE) => {
                flags.push(format!("-replace={address}"));
                stats.step("-replace", address);
            }
            _ => {}
        }
    }
    flags
}
