use super::*;

#[test]
fn keywords_decide_the_value() {
    for (property, expected) in [
        (json!({"const": 3, "default": 4}), json!(3)),
        (json!({"enum": [1, 2], "default": 2}), json!(2)),
        (
            json!({"type": "string", "default": 1, "examples": [2, "b"]}),
            json!("b"),
        ),
        (json!({"enum": [null, 1, 5], "minimum": 2}), json!(5)),
        (
            json!({"anyOf": [{"type": "null"}, {"type": "boolean"}], "default": null}),
            json!(false),
        ),
        (json!({"type": "null"}), json!(null)),
        (
            json!({"type": "integer", "exclusiveMinimum": 10, "multipleOf": 5}),
            json!(15),
        ),
        (
            json!({"type": "integer", "exclusiveMaximum": -3}),
            json!(-4),
        ),
        (
            json!({"exclusiveMinimum": 0, "exclusiveMaximum": 1}),
            json!(0.5),
        ),
        (
            json!({"minimum": 0.25, "maximum": 0.35, "multipleOf": 0.1}),
            json!(0.3),
        ),
        (
            json!({"allOf": [{"multipleOf": 4}, {"multipleOf": 6}], "minimum": 1}),
            json!(12),
        ),
        (json!({"minLength": 6}), json!("testxx")),
        (json!({"maxLength": 2}), json!("te")),
        (json!({"pattern": r"^[A-Z]{4}-\d{2}$"}), json!("AAAA-11")),
        (
            json!({"pattern": "^x[0-9]+$", "minLength": 4}),
            json!("x111"),
        ),
        (json!({"pattern": "(z|y)$", "minLength": 3}), json!("xxy")),
        (
            json!({"pattern": r"^(?=.*[A-Z])(?=.*\d)[\w]{8,}$"}),
            json!("aA1aaA1a"),
        ),
        (
            json!({"type": "array", "items": {"type": "integer"}}),
            json!([1]),
        ),
        (json!({"type": "array", "items": false}), json!([])),
        (
            json!({"prefixItems": [{"const": 1}, {"const": 2}], "items": {"const": 3}, "minItems": 3}),
            json!([1, 2, 3]),
        ),
        (
            json!({"items": {"format": "date"}, "minItems": 2, "uniqueItems": true}),
            json!(["2025-01-15", "2025-01-16"]),
        ),
        (
            json!({"items": {"type": "integer"}, "contains": {"minimum": 7}, "minItems": 2}),
            json!([1, 7]),
        ),
        (
            json!({"properties": {"x": {}, "y": {}}, "required": ["y"]}),
            json!({"y": "test"}),
        ),
        (
            json!({"properties": {"x": false, "y": {"const": 1}}, "minProperties": 2}),
            json!({"y": 1, "test": "test"}),
        ),
        (
            json!({"patternProperties": {"^k$": {"const": 1}}, "additionalProperties": false, "minProperties": 1}),
            json!({"k": 1}),
        ),
        (
            json!({"required": ["x"], "dependentRequired": {"x": ["y"]}, "additionalProperties": {"const": 0}}),
            json!({"x": 0, "y": 0}),
        ),
        (
            json!({"required": ["x"], "dependentSchemas": {"x": {"required": ["y"]}}}),
            json!({"x": "test", "y": "test"}),
        ),
        (
            json!({"properties": {"x": {"const": 1}}, "required": ["x"], "if": {"required": ["x"]}, "then": {"required": ["y"]}}),
            json!({"x": 1, "y": "test"}),
        ),
        (json!({"type": "integer", "not": {"const": 1}}), json!(0)),
        (
            json!({"oneOf": [{"type": "integer"}, {"type": "integer", "maximum": 1}]}),
            json!(2),
        ),
        (
            json!({"anyOf": [{"$ref": "#"}, {"const": 1}]}),
            json!({"a": 1}),
        ),
        (
            json!({"type": "array", "items": {"type": "array", "items": {"$ref": "#/properties/a"}}}),
            json!([[[]]]),
        ),
    ] {
        gives("a", property, expected);
    }
}

#[test]
fn every_format_has_a_value() {
    for format in
        "date-time date time duration email idn-email hostname idn-hostname ipv4 ipv6 uri iri \
        uri-reference uri-template uuid json-pointer relative-json-pointer regex"
            .split(' ')
    {
        let built = build(
            "a",
            json!({"type": "string", "format": format}),
            &hints("t", false),
        );
        assert!(built.is_ok(), "{format}: {built:?}");
    }
}

#[test]
fn names_and_descriptions_suggest_values() {
    for (name, description, expected) in [
        ("branch_type", "Local ('local') or remote", "local"),
        ("a", "Not 'this'", "test"),
        ("timeZone", "", "America/New_York"),
        ("SOURCE_TIMEZONE", "", "America/New_York"),
        ("timezone_id", "", "America/New_York"),
        ("start-date", "", "2025-01-15"),
        ("time", "", "12:00"),
        ("state", "", "CA"),
        ("imageURL", "", "https://example.com/"),
        ("a", "Format: HH:MM", "12:00"),
        ("a", "As YYYY-MM-DD", "2025-01-15"),
        ("a", "A code (e.g. NY, TX)", "NY"),
        (
            "a",
            "The user's town, such as 'New York' or 'Oslo'",
            "New York",
        ),
        ("a", "For example the first one", "test"),
        ("url", "e.g. https://real.test/a", "https://example.com/"),
        ("host", "e.g. localhost", "example.com"),
    ] {
        gives(name, text(description), json!(expected));
    }
    gives("Latitude", json!({"type": "number"}), json!(38.5816));
    gives("lng", json!({"type": "integer"}), json!(-121));
    gives("limit", json!({"type": "integer", "maximum": 3}), json!(3));
    gives(
        "a",
        json!({"type": "integer", "description": "e.g. 42."}),
        json!(42),
    );
    gives(
        "emails",
        json!({"type": "array", "items": {"type": "string"}}),
        json!(["user1@example.com"]),
    );
}

#[test]
fn no_real_host_is_named() {
    gives(
        "a",
        json!({"format": "uri", "default": "http://intranet/a"}),
        json!("https://example.com/"),
    );
    gives(
        "a",
        json!({"default": "https://api.example.com/a"}),
        json!("https://api.example.com/a"),
    );
    gives(
        "a",
        json!({"default": "demo://resource/1"}),
        json!("demo://resource/1"),
    );
    gives(
        "ip",
        json!({"examples": ["10.0.0.1", "::1"]}),
        json!("192.0.2.1"),
    );
    gives(
        "a",
        json!({"default": {"to": ["a@real.test"]}}),
        json!("test"),
    );
    let error = build(
        "a",
        json!({"type": "string", "pattern": r"^https://real\.test/"}),
        &hints("t", true),
    );
    assert!(error.unwrap_err().contains("real host"));
}

#[test]
fn a_tool_that_may_write_gets_paths_in_scratch() {
    for (tool, name, property, writing, reading) in [
        ("t", "outputDir", json!({}), "/scratch", "."),
        ("t", "repo_path", json!({}), "/scratch", "."),
        ("t", "path", json!({}), "/scratch/test.txt", "."),
        ("make_directory", "path", json!({}), "/scratch", "."),
        (
            "t",
            "FILE_NAME",
            json!({"default": "a.txt"}),
            "/scratch/test.txt",
            "a.txt",
        ),
        (
            "t",
            "path",
            json!({"default": "/scratch/../a"}),
            "/scratch/test.txt",
            "/scratch/../a",
        ),
        (
            "move_file",
            "source",
            json!({}),
            "/scratch/test.txt",
            "README.md",
        ),
        (
            "t",
            "a",
            json!({"description": "Path of the file"}),
            "/scratch/test.txt",
            "README.md",
        ),
        (
            "t",
            "file",
            json!({"format": "uri"}),
            "file:///scratch/test.txt",
            "file:///scratch/test.txt",
        ),
        ("t", "a", json!({"default": "~/notes"}), "test", "~/notes"),
        ("search_files", "path", json!({}), "/scratch", "."),
        (
            "t",
            "repo_file",
            json!({}),
            "/scratch/test.txt",
            "README.md",
        ),
        (
            "t",
            "path",
            json!({"description": "A file or directory"}),
            "/scratch",
            ".",
        ),
        (
            "t",
            "path",
            json!({"description": "A file within the allowed directories"}),
            "/scratch/test.txt",
            "README.md",
        ),
        ("t", "source", json!({}), "test", "test"),
        ("t", "url_path", json!({"default": "/a"}), "/a", "/a"),
        (
            "copy_file",
            "target",
            json!({"enum": ["disk"]}),
            "disk",
            "disk",
        ),
    ] {
        for (read_only, expected) in [(false, writing), (true, reading)] {
            assert_eq!(
                build(name, property.clone(), &hints(tool, read_only)),
                Ok(json!(expected)),
                "{name}"
            );
        }
    }
    assert!(
        build("path", json!({"const": "/a"}), &hints("t", false))
            .unwrap_err()
            .contains("scratch")
    );
}

#[test]
fn failure_names_the_place() {
    let impossible = requiring("b", json!({"type": "integer", "minimum": 2, "maximum": 1}));
    assert_eq!(
        build("a", impossible, &hints("t", true)).unwrap_err(),
        "$.a.b: no value was found that meets its schema"
    );
    assert!(
        build("a", json!({"$ref": "#"}), &hints("t", true))
            .unwrap_err()
            .contains("requires itself")
    );
}

#[test]
fn invalid_arguments_defeat_coercion() {
    let wrong = json!({"a": {"unexpected": "object"}});
    for (schema, valid, expected) in [
        (
            requiring("a", json!({"type": "string"})),
            json!({"a": "x"}),
            Some(json!({})),
        ),
        (
            requiring("a", json!({"type": "string", "default": "x"})),
            json!({"a": "x"}),
            Some(wrong.clone()),
        ),
        (
            json!({"properties": {"o": {"type": "object", "required": ["x"]}, "a": {"type": "integer"}}}),
            json!({}),
            Some(wrong),
        ),
        (
            json!({"properties": {"a": {}}, "additionalProperties": false}),
            json!({"a": 1}),
            None,
        ),
    ] {
        assert_eq!(
            invalid_arguments(&schema, &compiled(&schema), &valid),
            expected,
            "{schema}"
        );
    }
}

#[test]
fn a_default_is_used_only_if_it_names_no_real_host() {
    for (name, default, is_used) in [
        ("host", "192.0.2.9", true),
        ("host", "10.0.0.1", false),
        ("host", "2001:db8::9", true),
        ("host", "2001:db9::9", false),
        ("host", "localhost:80", false),
        ("host", "db.example.org", true),
        ("host", "notexample.org", false),
        ("server", "primary", true),
        ("a", "notes.txt", true),
    ] {
        let built = build(name, json!({"default": default}), &hints("t", true));
        assert_eq!(built == Ok(json!(default)), is_used, "{default}");
    }
}

#[test]
fn a_default_that_looks_like_a_path_must_lie_in_scratch() {
    for (default, is_used) in [
        ("/scratch/a", true),
        ("file:///scratch/a", true),
        ("file:///elsewhere/a", false),
        (r"C:\a", false),
        ("../a", false),
        ("demo:a", true),
    ] {
        let built = build("a", json!({"default": default}), &hints("t", false));
        assert_eq!(built == Ok(json!(default)), is_used, "{default}");
    }
}
