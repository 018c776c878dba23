use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::Value as Json;
use unicode_normalization::UnicodeNormalization;

use crate::kube::strategies::seeded;
use crate::yaml::{emit, parse_documents, parse_mapping};

/// Pieces that mean something to YAML or to Unicode normalisation.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    " ", "  ", "\n", "\n  ", "\r\n", "\t", "-", "- ", "?", ":", ": ", ",", "#", "[", "]", "{", "}",
    "&a ", "*a", "!", "!!int ", "|", ">", "'", "\"", "\\", "%", "---", "...", "<<", "~", "a", "e",
    "y", "no", "0", "1", "0x", "_", ".", ".inf", "\u{301}", "\u{338}", "\u{212b}", "\u{85}",
    "\u{a0}", "\u{2028}", "\u{feff}",
];

fn text(pieces: usize) -> impl Strategy<Value = String> {
    prop_oneof![
        8 => vec(select(PIECES), 0..pieces).prop_map(|pieces| pieces.concat()),
        2 => vec(any::<char>(), 0..pieces).prop_map(String::from_iter),
        1 => select(PIECES).prop_map(|piece| piece.repeat(1100)),
    ]
}

fn value() -> impl Strategy<Value = Json> {
    let stays_a_float = |number: &f64| number.fract() != 0.0 || number.abs() > 1e20;
    let scalar = prop_oneof![
        1 => any::<Option<bool>>().prop_map(Json::from),
        1 => any::<i64>().prop_map(Json::from),
        1 => any::<f64>().prop_filter("whole", stays_a_float).prop_map(Json::from),
        6 => text(6).prop_map(Json::from),
    ];
    scalar.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Json::from),
            btree_map(text(4), inner, 0..4).prop_map(Json::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        ..seeded()
    })]

    #[test]
    fn what_is_emitted_reads_back_the_same(key in text(4), value in value()) {
        let mapping = Json::from_iter([(key, value)]);
        let written = emit(&mapping);
        prop_assert_eq!(&written.nfc().stream_safe().collect::<String>(), &written);
        prop_assert_eq!(parse_mapping(&written).map(Json::Object), Ok(mapping), "{}", written);
    }

    #[test]
    fn any_text_gives_a_stable_value_or_a_placed_error(text in text(16)) {
        match parse_documents(&text) {
            Ok(documents) => for document in documents {
                let again = parse_documents(&emit(&document.value)).unwrap();
                prop_assert_eq!(&again[0].value, &document.value);
            },
            Err(error) => prop_assert!(error.line >= 1 && error.column >= 1),
        }
    }
}
