use super::*;

#[test]
fn the_declared_dialect_applies_however_it_is_spelled() {
    let tuple = |uri: &str| json!({"$schema": uri, "items": [{"type": "string"}]});
    for uri in [
        DRAFT_07,
        "https://json-schema.org/draft-07/schema",
        "http://json-schema.org/draft/7/schema/",
        "http://json-schema.org/draft-06/schema#",
        "HTTP://json-schema.org/draft-04/schema#",
        "http://json-schema.org/draft/2019-09/schema#",
    ] {
        separates(tuple(uri), json!(["a", 1]), json!([1]));
    }
    for uri in [
        "https://json-schema.org/draft/2020-12/schema",
        "http://json-schema.org/schema#",
    ] {
        separates(
            json!({"$schema": uri, "prefixItems": [false]}),
            json!([]),
            json!([1]),
        );
    }
    let old = json!({"$schema": "http://json-schema.org/draft-04/schema#", "minimum": 1, "exclusiveMinimum": true});
    separates(old, json!(2), json!(1));
    let unknown = Schema::compile(&tuple("https://example.com/schema"));
    assert!(matches!(unknown, Err(SchemaError::UnknownDialect(_))));
}

#[test]
fn an_invalid_schema_is_refused_with_the_path() {
    for (schema, start, part) in [
        (
            json!({"properties": {"a": {"type": "strng"}}}),
            "$.properties.a.type: ",
            "strng",
        ),
        (
            json!({"properties": {"a": {"required": true}}}),
            "$.properties.a.required: ",
            "enclosing",
        ),
        (
            json!({"properties": {"a": "string"}}),
            "$.properties.a: ",
            "expected a schema",
        ),
        (
            json!({"$defs": {"a": {"minimum": "1"}}}),
            "$.$defs.a.minimum: ",
            "a number",
        ),
        (json!({"items": [{}]}), "$.items: ", "prefixItems"),
        (
            json!({"exclusiveMinimum": true}),
            "$.exclusiveMinimum: ",
            "draft-04",
        ),
        (json!({"description": null}), "$.description: ", "null"),
        (json!({"anyOf": []}), "$.anyOf: ", "at least 1 item"),
        (
            json!({"pattern": "(a"}),
            "$.pattern: ",
            "not a regular expression",
        ),
        (
            json!({"patternProperties": {"[": {}}}),
            "$.patternProperties: ",
            "not a regular",
        ),
        (json!({"$ref": 1}), "$.$ref: ", "a string"),
        (json!({"$schema": 7}), "$.$schema: ", "a string"),
        (
            json!({"$schema": DRAFT_07, "$defs": {"a": {"type": 1}}, "items": {"$ref": "#/$defs/a"}}),
            "$.$defs.a.type: ",
            "1",
        ),
        (json!("object"), "$: ", "expected a schema"),
        (json!({"$ref": "#"}), "$: ", "never end"),
        (
            json!({"$defs": {"a": {"anyOf": [{"$ref": "#/$defs/a"}]}}}),
            "$.$defs.a: ",
            "never end",
        ),
    ] {
        let error = Schema::compile(&schema).map(drop);
        assert!(
            matches!(&error, Err(SchemaError::Invalid(m)) if m.starts_with(start) && m.contains(part)),
            "{schema}: {error:?}"
        );
    }
}

#[test]
fn every_reference_must_resolve_in_the_document() {
    for (reference, why) in [
        ("#/$defs/gone", "nothing"),
        ("#gone", "nothing"),
        ("#/title", "not a schema"),
        ("https://example.com/a.json", "never fetched"),
        ("file:///a.json", "never fetched"),
        ("a.json", "never fetched"),
    ] {
        let error =
            Schema::compile(&json!({"title": "t", "$defs": {"unused": {"$ref": reference}}}))
                .map(drop);
        assert!(
            matches!(&error, Err(SchemaError::UnresolvedRef(m)) if m.starts_with("$.$defs.unused.$ref: ") && m.contains(why)),
            "{error:?}"
        );
    }
    separates(
        json!({"properties": {"$ref": {"const": {"$ref": "#/no"}}}}),
        json!({"$ref": {"$ref": "#/no"}}),
        json!({"$ref": 1}),
    );
}

#[test]
fn each_kind_of_reference_is_followed() {
    for schema in [
        json!({"$ref": "#/$defs/a~1b%20c", "$defs": {"a/b c": {"type": "string"}}}),
        json!({"$schema": DRAFT_07, "$ref": "#/definitions/A<B>", "maxLength": 0, "definitions": {"A<B>": {"type": "string"}}}),
        json!({"$ref": "#/components/a", "components": {"a": {"type": "string"}}}),
        json!({"$ref": "#a", "$defs": {"x": {"$anchor": "a", "type": "string"}}}),
        json!({"$schema": DRAFT_07, "allOf": [{"$ref": "#a"}], "definitions": {"x": {"$id": "#a", "type": "string"}}}),
        json!({"$id": "https://example.com/r", "$ref": "s", "$defs": {"x": {"$id": "s", "$ref": "#/$defs/x", "$defs": {"x": {"type": "string"}}}}}),
        json!({"$ref": "#/$defs/t", "allOf": [{"type": "string"}], "$defs": {"t": true}}),
        json!({"anyOf": [{"$ref": "#/$defs/f"}, {"type": "string"}], "$defs": {"f": false}}),
        json!({"$ref": "list", "$defs": {"o": {"$dynamicAnchor": "t", "type": "string"},
            "l": {"$id": "list", "$dynamicRef": "#t", "$defs": {"d": {"$dynamicAnchor": "t"}}}}}),
    ] {
        separates(schema, json!("a"), json!(1));
    }
    separates(json!({"$ref": DRAFT_07}), json!({}), json!({"type": 1}));
    separates(
        json!({"$schema": "https://json-schema.org/draft/2019-09/schema", "$recursiveAnchor": true, "maxItems": 1, "$ref": "l",
        "$defs": {"l": {"$id": "l", "$recursiveAnchor": true, "items": {"$recursiveRef": "#"}}}}),
        json!([[1]]),
        json!([[1, 2]]),
    );
    separates(
        json!({"$ref": "#/$defs/a", "unevaluatedProperties": false, "$defs": {"a": {"properties": {"a": {}}}}}),
        json!({"a": 1}),
        json!({"b": 1}),
    );
}

#[test]
fn defined_formats_are_asserted_in_every_dialect() {
    for dialect in [
        DRAFT_07,
        "http://json-schema.org/draft-04/schema",
        "https://json-schema.org/draft/2020-12/schema",
    ] {
        for (format, good) in [
            ("uuid", "123e4567-e89b-42d3-a456-426614174000"),
            ("duration", "PT1H"),
            ("date", "2025-01-15"),
            ("idn-email", "é@bücher.example"),
            ("idn-hostname", "bücher.example"),
        ] {
            separates(
                json!({"$schema": dialect, "format": format}),
                json!(good),
                json!("@no good"),
            );
        }
        separates(
            json!({"$schema": dialect, "type": "string", "format": "int32", "contentEncoding": "base64"}),
            json!("?"),
            json!(1),
        );
    }
}

#[test]
fn patterns_of_every_sdk_are_understood() {
    for (pattern, good, bad) in [
        (r"^(?!\.)(?!.*\.\.)[a-z.]+$", "a.b", "a..b"),
        (r"\A(?P<x>a)(?P=x)\Z", "aa", "aab"),
        (r"(?i)^abc\z", "ABC", "abd"),
        (r"^[[:alpha:]]+$", "ab", "a1"),
        (r"^\Qa.b\E$", "a.b", "axb"),
        (r"^[\w-.]+$", "a-.", "a b"),
        (r"^[.-\d]+$", "1-.", "a"),
        (r"^(?>a+)b$", "aab", "b"),
        (r"^a{,2}$", "aa", "aaa"),
        (r"^{a}]b{2}$", "{a}]bb", "a"),
        (r"^a(?#note)\p{L}$", "aé", "a1"),
        (r"^[\s\S]{1,100000}$", "a", ""),
    ] {
        separates(
            json!({"$schema": DRAFT_07, "pattern": pattern}),
            json!(good),
            json!(bad),
        );
    }
    separates(
        json!({"patternProperties": {r"\Aa\Z": false, "b$": true}}),
        json!({"ab": 1}),
        json!({"a": 1}),
    );
}

const DRAFT_04: &str = "http://json-schema.org/draft-04/schema#";

#[test]
fn a_reference_works_wherever_it_stands_and_whatever_it_points_at() {
    let text = json!({"type": "string"});
    separates(
        json!({"$ref": "#/$defs/a", "allOf": [{"minLength": 1}], "$defs": {"a": text}}),
        json!("a"),
        json!(1),
    );
    separates(
        json!({"$schema": DRAFT_04, "items": {"$ref": "#a"}, "definitions": {"x": {"id": "#a", "type": "string"}}}),
        json!(["a"]),
        json!([1]),
    );
    separates(
        json!({"$schema": DRAFT_07, "dependencies": {"a": {"$ref": "#/x"}, "b": ["a"]}, "x": {"required": ["b"]}}),
        json!({"a": 1, "b": 1}),
        json!({"a": 1}),
    );
    separates(
        json!({"properties": {"a": {"const": text}, "b": {"$ref": "#/properties/a/const"}}}),
        json!({"a": text, "b": "x"}),
        json!({"a": text, "b": 1}),
    );
}

#[test]
fn a_boolean_schema_in_draft_04_is_located_without_advice_on_tuples() {
    let schema = json!({"$schema": DRAFT_04, "properties": {"a": {"items": true}}});
    let message = Schema::compile(&schema).unwrap_err().to_string();
    assert!(
        message.starts_with("$.properties.a.items: expected"),
        "{message}"
    );
    assert!(!message.contains("tuple"), "{message}");
}

#[test]
fn an_international_address_needs_a_user_and_a_host() {
    for bad in ["@example.com", "a@no good"] {
        separates(
            json!({"format": "idn-email"}),
            json!("é@example.com"),
            json!(bad),
        );
    }
}

#[test]
fn a_pattern_is_valid_if_any_one_language_takes_it() {
    // JavaScript, then Rust and Go, each too large for us to compile; then Python.
    for source in [
        "(?=a)((a{999}){999}){999}",
        "(?i)((a{999}){999}){999}",
        "(?i)(?=a)b",
    ] {
        assert_eq!(pattern::check(source, String::new), Ok(()), "{source}");
    }
}

#[test]
fn porting_leaves_ranges_alone_and_escapes_braces_that_count_nothing() {
    assert_eq!(
        pattern::portable(r"\A[a-c.\d]{a1}{,}"),
        r"^[a-c.\d]\{a1\}\{,\}"
    );
}
