use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};

use super::decode::DecodeError;
use super::*;
use crate::kube::strategies::seeded;
use crate::terraform::{Attribute, Block, NestedBlock, Nesting, Type};

const NAMES: [&str; 3] = ["a", "b", "c"];

fn read(bytes: &[u8], ty: &Type) -> Result<Value, DecodeError> {
    decode::msgpack(bytes, ty.into())
}

fn dynamic(ty: Json) -> Vec<u8> {
    let mut bytes = vec![0x92];
    rmp::encode::write_bin(&mut bytes, ty.to_string().as_bytes()).unwrap();
    bytes
}

fn block() -> Block {
    let inner = Block::new("", [Attribute::optional("size", Type::Number, "")]);
    let nested = |name, nesting| NestedBlock {
        name,
        nesting,
        block: inner.clone(),
    };
    let attributes = [
        Attribute::optional("name", Type::String, ""),
        Attribute::optional("password", Type::String, "").write_only(),
    ];
    Block::new("", attributes)
        .with_block(nested("pools", Nesting::List { min: 0, max: 0 }))
        .with_block(nested("timeouts", Nesting::Single))
}

#[test]
fn numbers_arrive_as_integers_floats_or_strings() {
    let decimal = |text: &str| Value::Decimal(text.to_owned());
    for (bytes, expected) in [
        (&b"\xff"[..], Value::Int(-1)),
        (b"\xcd\x01\x00", Value::Int(256)),
        (b"\xcb\x40\x08\0\0\0\0\0\0", Value::Int(3)),
        (b"\xcb\x3f\xf8\0\0\0\0\0\0", decimal("1.5")),
        (b"\xca\x3f\xc0\0\0", decimal("1.5")),
        (b"\xa30.1", decimal("0.1")),
        (b"\xa242", Value::Int(42)),
        (b"\xcf\x80\0\0\0\0\0\0\0", decimal("9223372036854775808")),
    ] {
        assert_eq!(read(bytes, &Type::Number), Ok(expected));
    }
    assert_eq!(read(b"\xa3NaN", &Type::Number), Err(DecodeError::Mismatch));
}

#[test]
fn every_extension_is_unknown() {
    let with_prefix = b"\xc7\x05\x0c\x81\x02\xa2p-";
    for bytes in [&b"\xd4\0\0"[..], with_prefix, b"\xc7\0\0"] {
        assert_eq!(read(bytes, &Type::String), Ok(Value::Unknown));
        assert_eq!(read(bytes, &Type::Dynamic), Ok(Value::Unknown));
    }
}

#[test]
fn dynamic_values_bring_their_type_in_both_formats() {
    let ty = json!(["tuple", ["number", "string", ["object", {"on": "bool"}]]]);
    let value = json!([7, "7", {"on": true}]);

    let bytes = [&dynamic(ty.clone())[..], b"\x93\xa17\xa17\x81\xa2on\xc3"].concat();
    assert_eq!(read(&bytes, &Type::Dynamic), Ok(Value::from(&value)));

    let sent = DynamicValue {
        json: json!({"type": ty, "value": value}).to_string().into(),
        ..DynamicValue::default()
    };
    assert_eq!(decode(Some(sent), &Type::Dynamic), Ok(Value::from(&value)));
}

#[test]
fn claimed_lengths_are_not_trusted() {
    for (marker, ty) in [
        (0xdd, Type::list(Type::String)),
        (0xdf, Type::map(Type::String)),
        (0xdb, Type::String),
        (0xc9, Type::String),
    ] {
        let bytes = [marker, 0xff, 0xff, 0xff, 0xff];
        assert_eq!(read(&bytes, &ty), Err(DecodeError::Malformed));
    }
}

#[test]
fn endless_nesting_is_refused() {
    let bytes = dynamic(json!("dynamic")).repeat(100_000);
    assert_eq!(read(&bytes, &Type::Dynamic), Err(DecodeError::TooDeep));
}

/// What Terraform receives of an object, with what the encoder reports.
fn received(object: Json) -> (Value, Diagnostics) {
    let mut diagnostics = Diagnostics::new();
    let sent = encode(&Value::from(&object), &block(), &mut diagnostics);
    (decode(Some(sent), &block()).unwrap(), diagnostics)
}

#[test]
fn encoding_fits_an_object_to_its_block() {
    let (value, diagnostics) = received(json!({"password": "hunter2", "extra": 1}));
    let expected = json!({"name": null, "password": null, "pools": [], "timeouts": null});
    assert_eq!(value, Value::from(&expected));
    assert_eq!(diagnostics, []);
}

#[test]
fn a_part_of_the_wrong_type_is_reported_and_the_rest_kept() {
    let (received, diagnostics) = received(json!({"name": "kept", "pools": [{"size": "hunter2"}]}));
    assert_eq!(received.get("name").text(), "kept");
    assert!(received.block("pools").get("size").is_null());
    assert_eq!(diagnostics, [bug("The provider gave size the wrong type.")]);
}

fn any_type() -> impl Strategy<Value = Type> {
    let scalar = prop_oneof![Just(Type::String), Just(Type::Number), Just(Type::Bool)];
    scalar.prop_recursive(4, 16, 3, |inner| {
        let object = |types: Vec<Type>| {
            let members = NAMES.into_iter().zip(types);
            let members = members.map(|(name, ty)| Attribute::optional(name, ty, ""));
            Type::Object(members.collect())
        };
        prop_oneof![
            inner.clone().prop_map(Type::list),
            inner.clone().prop_map(Type::set),
            inner.clone().prop_map(Type::map),
            vec(inner, 0..=NAMES.len()).prop_map(object),
        ]
    })
}

fn value_of(ty: &Type) -> BoxedStrategy<Value> {
    let text = || vec(any::<char>(), 0..40).prop_map(String::from_iter);
    let known = match ty {
        Type::String | Type::Dynamic => text().prop_map(Value::String).boxed(),
        Type::Bool => any::<bool>().prop_map(Value::Bool).boxed(),
        Type::Number => prop_oneof![
            (any::<i64>(), 0..64).prop_map(|(bits, shift)| Value::Int(bits >> shift)),
            any::<i32>().prop_map(|whole| Value::Decimal(format!("{whole}.1"))),
        ]
        .boxed(),
        Type::List(element) | Type::Set(element) => {
            vec(value_of(element), 0..4).prop_map(Value::List).boxed()
        }
        Type::Map(element) => btree_map(text(), value_of(element), 0..4)
            .prop_map(Value::Map)
            .boxed(),
        Type::Object(members) => {
            let values: Vec<_> = members.iter().map(|m| value_of(&m.ty)).collect();
            let object = |values| Value::object(NAMES.into_iter().zip(values));
            values.prop_map(object).boxed()
        }
    };
    prop_oneof![1 => Just(Value::Null), 1 => Just(Value::Unknown), 8 => known].boxed()
}

fn typed_value() -> impl Strategy<Value = (Type, Value)> {
    any_type().prop_flat_map(|ty| (Just(ty.clone()), value_of(&ty)))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..seeded() })]

    #[test]
    fn any_value_survives_a_round_trip((ty, value) in typed_value()) {
        let (bytes, mistyped) = encode::msgpack(&value, Shape::Type(&ty));
        prop_assert!(mistyped.is_empty());
        prop_assert_eq!(read(&bytes, &ty), Ok(value.clone()));

        let wrapped = [dynamic(type_json(&ty)), bytes].concat();
        prop_assert_eq!(read(&wrapped, &Type::Dynamic), Ok(value));
    }

    #[test]
    fn a_value_cut_short_is_refused((ty, value) in typed_value(), cut: prop::sample::Index) {
        let (bytes, _) = encode::msgpack(&value, Shape::Type(&ty));
        prop_assert_eq!(read(&bytes[..cut.index(bytes.len())], &ty), Err(DecodeError::Malformed));
    }

    /// Damaged values reach further into the decoder than noise does, so both are tried.
    #[test]
    fn any_bytes_are_refused_or_fit_the_type(
        (ty, value) in typed_value(),
        damage in vec(any::<(prop::sample::Index, u8)>(), 1..4),
        noise in vec(any::<u8>(), 0..32),
    ) {
        let header = dynamic(type_json(&ty));
        let mut damaged = [&header[..], &encode::msgpack(&value, Shape::Type(&ty)).0].concat();
        for (position, byte) in damage {
            *position.get_mut(&mut damaged) = byte;
        }
        for bytes in [&damaged[header.len()..], &damaged, &noise] {
            let _ = read(bytes, &Type::Dynamic);
            let _ = decode::json(bytes, Shape::Type(&ty));
            if let Ok(decoded) = read(bytes, &ty) {
                prop_assert!(encode::msgpack(&decoded, Shape::Type(&ty)).1.is_empty());
            }
        }
    }
}
