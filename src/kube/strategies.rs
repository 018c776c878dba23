//! Generators shared by the property tests.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value as Json;

pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(993),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Few keys, so that independent documents overlap; two of them need escaping in a pointer.
pub fn key() -> impl Strategy<Value = String> {
    prop::sample::select(vec!["a", "b", "c", "x/y", "~0"]).prop_map(str::to_owned)
}

pub fn json() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        (0..3).prop_map(Json::from),
        "[pq]?".prop_map(Json::from),
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Json::from),
            3 => object_of(inner),
        ]
    })
}

pub fn object_of(value: impl Strategy<Value = Json>) -> impl Strategy<Value = Json> {
    prop::collection::btree_map(key(), value, 0..4)
        .prop_map(|entries| entries.into_iter().collect())
}
