use serde_json::{Value as Json, json};

use crate::yaml::reader::{MAX_BYTES, MAX_DEPTH};
use crate::yaml::*;

#[track_caller]
fn read(text: &str) -> Json {
    Json::Object(parse_mapping(text).unwrap_or_else(|error| panic!("{text:?}: {error}")))
}

#[track_caller]
fn refusal(text: &str) -> String {
    parse_mapping(text).unwrap_err().to_string()
}

#[test]
fn scalars_mean_what_they_mean_to_upstream() {
    let rows = [
        ("[yes, on, y, Y, On, TRUE]", json!(vec![true; 6])),
        ("[no, off, n, N, No, OFF]", json!(vec![false; 6])),
        ("[yEs, 'yes', \"NO\"]", json!(["yEs", "yes", "NO"])),
        ("[~, null, NULL, 'null']", json!([null, null, null, "null"])),
        ("[0644, 0o644, '0644', -010]", json!([420, 420, "0644", -8])),
        ("[0x1F, -0x1f, 0b101, +7]", json!([31, -31, 5, 7])),
        ("[1_000, 1_000.5, _1]", json!([1000, 1000.5, "_1"])),
        ("[089, 1.20, .5, 1e-7]", json!([89, 1.2, 0.5, 1e-7])),
        ("[1e3, 1.0, 1., -0.0]", json!([1000, 1, 1, 0])),
        ("[123e4567, 1.2.3, 0x]", json!(["123e4567", "1.2.3", "0x"])),
        ("[+inf, -nan, 0x+1]", json!(["+inf", "-nan", "0x+1"])),
        ("[2024-03-01, 22:30]", json!(["2024-03-01", "22:30"])),
        ("2001-12-14T21:59:43Z", json!("2001-12-14T21:59:43Z")),
        ("9007199254740993", json!(9_007_199_254_740_993_i64)),
        ("-9223372036854775808", json!(i64::MIN)),
        ("18446744073709551616", json!(1.8446744073709552e19)),
        ("10000000000000000001", json!(10_u64.pow(19))),
        ("[!!str 0644, !!str , ! 1]", json!(["0644", "", "1"])),
        ("[!!int '7', !!float 7, !!bool 'on']", json!([7, 7, true])),
        ("[!!null '', !vault 12]", json!([null, "12"])),
        ("!!binary |\n  aGVs\n  bG8=\n", json!("hello")),
        ("!!binary /0E=", json!("\u{fffd}A")),
        ("[Größe, 東京, שלום]", json!(["Größe", "東京", "שלום"])),
        ("|\n  x", json!("x")),
        ("|\r\n  x\r\n  # y\r\n", json!("x\n# y\n")),
        (">-\n  x\n  y\n", json!("x y")),
    ];
    for (text, expected) in rows {
        assert_eq!(read(&format!("a: {text}"))["a"], expected, "{text}");
    }
}

#[test]
fn mappings_mean_what_they_mean_to_upstream() {
    let rows = [
        ("a: 1\r\nb: 2 # c\r\n", json!({"a": 1, "b": 2})),
        ("\u{feff}a: 1\nb: 2\n", json!({"a": 1, "b": 2})),
        ("---\na: 1\n---\n# end\n", json!({"a": 1})),
        ("a: 1\na: 2", json!({"a": 2})),
        ("'on': 1\n\"0644\": 2", json!({"on": 1, "0644": 2})),
        ("on: 1\nn: 2", json!({"true": 1, "false": 2})),
        ("5432: a\n0x10: b", json!({"5432": "a", "16": "b"})),
        ("1.20: a\n1e6: b", json!({"1.2": "a", "1e+06": "b"})),
        ("{\n\t\"a\":[1]\n}", json!({"a": [1]})),
        ("a: [\n\t1,\n\t\t2\n]", json!({"a": [1, 2]})),
        ("a:\n- {\n\tb: 1\n\t}", json!({"a": [{"b": 1}]})),
        ("a: 'x'#c\nb: [1]#c", json!({"a": "x", "b": [1]})),
        ("a: [fd00::, it's:]", json!({"a": ["fd00::", "it's:"]})),
        ("{a: b:, c: }", json!({"a": "b:", "c": null})),
        ("a: 1\u{85}7e90: 2", json!({"a": 1, ".inf": 2})),
        ("<<: {a: 1, b: 1}\na: 2", json!({"a": 2, "b": 1})),
        ("a: 2\n<<: {a: 1}", json!({"a": 1})),
        ("<<: [{a: 1}, {a: 2, b: 2}]", json!({"a": 1, "b": 2})),
        ("'<<': {a: <<}", json!({"<<": {"a": "<<"}})),
        (
            "a: &a {k: 1}\nb: &b {<<: *a}\nc: {<<: *b}",
            json!({"a": {"k": 1}, "b": {"k": 1}, "c": {"k": 1}}),
        ),
    ];
    for (text, expected) in rows {
        assert_eq!(read(text), expected, "{text}");
    }
}

#[test]
fn text_without_content_is_an_empty_mapping() {
    for text in ["", " \n", "# note", "---\n", "null", "~", "{}", "\u{feff}"] {
        assert_eq!(read(text), json!({}), "{text:?}");
    }
}

#[test]
fn errors_give_the_place_and_the_cause_but_not_the_text() {
    let rows = [
        ("a:\n\tb: s3cret", "line 2, column ", "not tabs"),
        ("a:\n  b: 1\n c: s3cret", "line 3, column ", "indentation"),
        ("a: 1\n  b: s3cret", "line 2, column 4", "indentation"),
        ("  a: 1\nb: s3cret", "line 2, column 1", "indentation"),
        ("a: 1\n---\nb: s3cret", "line 3, column 1", "second"),
        ("\n- s3cret", "line 2, column 1", "a list"),
        ("token=s3cret", "line 1, column 1", "single value"),
        ("a: *s3cret", "line 1, column 4", "no anchor"),
        ("a: &s3cret [*s3cret]", "line 1, column 13", "inside"),
        ("a: @s3cret", "line 1, column 4", "quotes"),
        ("```yaml\na: s3cret", "line 1, column 1", "code fence"),
        ("a: 1\nb:\u{a0}s3cret\n", "line 2, column 3", "no-break"),
        ("a: 's3cret", "line 1, column 4", "unclosed quote"),
        ("a: {{ s3cret }}", "line 1, column 5", "quotes"),
        ("~: s3cret", "line 1, column 1", "null"),
        ("<<: s3cret", "line 1, column 1", "merges a mapping"),
        ("a: !!int s3cret", "line 1, column 10", "!!int"),
        ("a: !!binary s3cret", "line 1, column 13", "base64"),
        ("a: .inf", "line 1, column 4", "finite"),
    ];
    for (text, place, cause) in rows {
        let error = refusal(text);
        assert!(error.starts_with(place), "{text:?}: {error}");
        assert!(error.contains(cause), "{text:?}: {error}");
        assert!(!error.contains("s3cret") && !error.contains('@'), "{error}");
    }
}

#[test]
fn a_stream_gives_each_document_with_its_line() {
    let text = "# head\r\n---\r\na: 1\r\n--- # none\n\n---\n\u{feff}b: 2\n...\n---\nc: |\n  x";
    let documents = parse_documents(text).unwrap();
    let found: Vec<_> = documents.into_iter().map(|d| (d.line, d.value)).collect();
    let expected = [
        (3, json!({"a": 1})),
        (7, json!({"b": 2})),
        (10, json!({"c": "x\n"})),
    ];
    assert_eq!(found, expected);
}

#[test]
fn large_real_input_is_within_the_limits() {
    let manifest = "---\nkind: ConfigMap\nmetadata: &m {name: a}\ndata: *m\n".repeat(10_000);
    assert_eq!(parse_documents(&manifest).unwrap().len(), 10_000);

    let uses = read(&format!("a: &a {{b: 1}}\nc: [{}]", "*a, ".repeat(150)));
    assert_eq!(uses["c"], json!(vec![json!({"b": 1}); 150]));
}

#[test]
fn alias_bombs_are_refused() {
    let mut laughs = "l0: &l0 x\n".to_owned();
    for level in 1..=10 {
        let aliases = format!("*l{}, ", level - 1).repeat(9);
        laughs += &format!("l{level}: &l{level} [{aliases}]\n");
    }
    let repeated = |anchored: String| format!("a: &a {anchored}\nb: [{}]", "*a,".repeat(3000));
    let wide = repeated(format!("[{}]", "1,".repeat(3000)));
    let long = repeated("x".repeat(10_000));
    for text in [laughs, wide, long] {
        assert!(refusal(&text).contains("aliases expand past the limit"));
    }
}

#[test]
fn size_and_depth_are_limited() {
    assert!(refusal(&"#".repeat(MAX_BYTES + 1)).contains("limit of 8 MiB"));

    let nested = |depth, inner| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
    let deepest = read(&format!("a: {}", nested(MAX_DEPTH - 1, "1")));
    let reply = json!({"items": [{"spec": {"rkeConfig": {"selected": [{"config": deepest}]}}}]});
    serde_json::from_str::<Json>(&reply.to_string()).unwrap();

    for text in [
        format!("a: {}", nested(MAX_DEPTH, "1")),
        format!("a: {}", nested(100_000, "1")),
        format!("a:\n{}1", "- ".repeat(100_000)),
        format!("a: &a {}\nb: {}", nested(60, "1"), nested(60, "*a")),
    ] {
        assert!(refusal(&text).contains("limit of 100 levels"));
    }
}

#[test]
fn respelling_gives_up_before_it_gets_slow() {
    let error = refusal(&format!(
        "#{}\n{}",
        "-".repeat(1 << 20),
        "a: [b:]\n".repeat(9)
    ));
    assert!(error.contains("ends with a colon in quotes"), "{error}");
}
