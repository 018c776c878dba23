use serde_json::json;

use crate::yaml::emit;

#[test]
fn the_layout_is_upstreams() {
    let value = json!({
        "tls-san": ["a.example.com", "192.0.2.20"],
        "empty": {"list": [], "map": {}, "none": null, "text": ""},
        "volumes": [{"name": "tls", "secret": {"mode": 420}}, [0.5, true]],
        "snippet": "first\n\n  second\n",
    });
    let expected = r#"empty:
  list: []
  map: {}
  none: null
  text: ""
snippet: |
  first

    second
tls-san:
- a.example.com
- 192.0.2.20
volumes:
- name: tls
  secret:
    mode: 420
- - 0.5
  - true
"#;
    assert_eq!(emit(&value), expected);
}

#[test]
fn strings_are_quoted_only_where_they_would_change() {
    let rows = [
        ("--v=1", "--v=1"),
        ("東京", "東京"),
        ("yes", r#""yes""#),
        ("0644", r#""0644""#),
        ("<<", r#""<<""#),
        (".inf", r#"".inf""#),
        ("22:30", r#""22:30""#),
        ("2024-03-01", r#""2024-03-01""#),
        ("*.example.com", "'*.example.com'"),
        ("it's: so", "'it''s: so'"),
        ("a\r\nb\u{2028}", r#""a\r\nb\u2028""#),
        ("e\u{301}", r#""e\u0301""#),
        ("\n\u{303}", r#""\n\u0303""#),
    ];
    for (text, expected) in rows {
        assert_eq!(emit(&json!(text)), format!("{expected}\n"));
    }
}
