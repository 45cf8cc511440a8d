//! Values that descriptions spell out, and what a caller knows.

use super::*;
use crate::schema::names::Slot;

#[test]
fn defaults_options_and_layouts_are_read_from_a_description() {
    for (name, description, expected) in [
        ("a", "The wait, default is \"1 day\"", "1 day"),
        ("a", "Engine (default: v8)", "v8"),
        ("a", "Defaults to the newest one", "test"),
        ("a", "Filter (default: none)", "test"),
        ("a", "Must be 'high' or 'low'", "high"),
        ("a", "Must be unique", "test"),
        ("a", "Can be relative or absolute", "test"),
        ("a", "Valid values: ebb, flood", "ebb"),
        ("a", "One of the following:\n- ebb: falling\n- flood", "ebb"),
        ("a", "Kind of tide (ebb, flood, slack)", "ebb"),
        ("a", "Owner (user or team)", "test"),
        ("sort_order", "Direction (asc|desc)", "asc"),
        ("city", "Where (town, region, land)", "Sacramento"),
        ("a", "When, e.g. 2025-03-23 12:30:00", "2025-03-23 12:30:00"),
        ("a", "Format: YYYY-MM-DD HH:mm:ss", "2025-01-15 12:00:00"),
        (
            "a",
            "As yyyy-MM-dd'T'HH:mm:ss.SSSZ",
            "2025-01-15T12:00:00.000Z",
        ),
        ("end", "As DD/MM/YYYY", "16/01/2025"),
        ("a", "Month, YYYYMM", "202501"),
        ("end_date", "", "2025-01-16"),
        ("a", r"Matching /^\d+ (hour|day)s?$/", "1 hour"),
        ("quorum", "The least number of votes", "10"),
        ("expression", "Cron expression", "0 12 * * *"),
        ("a", "é (ü, 'ö", "test"),
    ] {
        gives(name, text(description), json!(expected));
    }
}

#[test]
fn lists_and_numbers_follow_their_descriptions() {
    let numbers = |description| json!({"type": "array", "items": {"type": "number"}, "minItems": 2, "description": description});
    gives("a", numbers("Sizes, e.g. [3, 4]"), json!([3, 4]));
    gives("a", numbers("Sizes, e.g. [\"x\", 4]"), json!([1, 1]));
    gives(
        "a",
        numbers("As [longitude, latitude]"),
        json!([-121.4944, 38.5816]),
    );
    let rings = json!({"description": "A polygon", "items": {"items": numbers("")}});
    let built = build("a", rings, &hints("t", true)).unwrap();
    assert!(
        built[0][0] == built[0][3] && built[0][0] != built[0][1],
        "{built}"
    );
    gives("end_line", json!({"type": "integer"}), json!(2));
    gives("rows", json!({"type": "integer"}), json!(3));
    gives("row", json!({"type": "integer"}), json!(1));
}

#[test]
fn a_boolean_or_a_number_is_preferred_to_a_guessed_word() {
    gives("a", json!({"type": ["string", "boolean"]}), json!(false));
    gives(
        "a",
        json!({"anyOf": [{"type": "string"}, {"type": "boolean"}]}),
        json!(false),
    );
    gives(
        "a",
        json!({"anyOf": [{"type": "string"}, {"type": "number"}]}),
        json!("10"),
    );
    gives("a", json!({}), json!("test"));
}

#[test]
fn a_tools_description_speaks_for_its_parameters() {
    for (name, description, expected) in [
        (
            "a",
            "Args:\n    ab: e.g. no\n    a (str): A code, e.g. NY",
            "NY",
        ),
        ("a", ":param a: such as 'x y'", "x y"),
        ("a", "Takes a code, e.g. NY", "test"),
        ("query", "Runs SQL.", "SELECT 1"),
        ("title", "Runs an SQL query.", "test"),
    ] {
        let hints = Hints {
            description,
            ..hints("t", true)
        };
        assert_eq!(
            build(name, json!({}), &hints),
            Ok(json!(expected)),
            "{description}"
        );
    }
}

#[test]
fn a_repository_is_a_path_only_where_it_is_described_as_one() {
    for (description, expected) in [
        ("", "test"),
        ("Repository name", "test"),
        ("The folder of the clone", "/scratch"),
    ] {
        assert_eq!(
            build("repo", text(description), &hints("push_files", false)),
            Ok(json!(expected))
        );
    }
}

struct Knows(Value, Vec<String>);

impl Knowledge for Knows {
    fn suggest(&self, _: &Slot) -> Vec<Value> {
        vec![self.0.clone()]
    }

    fn wanted(&self) -> &[String] {
        &self.1
    }
}

#[test]
fn a_suggestion_must_be_valid_and_harmless_and_a_wish_possible() {
    let mut schema = requiring("a", json!({"type": "string", "default": "x"}));
    schema["properties"]["b"] = json!({"const": 1});
    schema["properties"]["c"] = json!(false);
    for (suggested, wanted, expected) in [
        (json!("y"), "b", json!({"a": "y", "b": 1})),
        (json!(7), "c", json!({"a": "x"})),
        (json!("https://real.test/"), "c", json!({"a": "x"})),
        (json!("/elsewhere"), "c", json!({"a": "x"})),
    ] {
        let knows = Knows(suggested, vec![wanted.to_owned()]);
        assert_eq!(
            arguments_with(&schema, &compiled(&schema), &hints("t", false), &knows),
            Ok(expected)
        );
    }
}
