use std::sync::Arc;

use serde_json::{Value, json};

use super::{garbled, wording};
use crate::checks::tool::definition::Tool;
use crate::checks::trace::{Attempt, Request};
use crate::outcome::Status;

#[test]
fn a_value_is_called_unknown_only_without_a_circumstance() {
    let options = ["csv", "pdf"].map(String::from);
    let calls_unknown = |error| wording::calls_unknown(error, "output_format", "pdf", &options);
    for error in [
        "Unknown format: pdf",
        "Error executing tool export: Unsupported output format 'pdf'.",
        "Error executing tool export: 'pdf'",
        "Error: unknown writer \"pdf\"",
        "Invalid output_format",
        "'pdf' is not a valid Format",
        "Invalid format 'pdf'. Must be one of: csv, json",
        "Invalid format: pdf. Use csv or pdf",
        "output_format must be one of csv, json",
        "MCP error -32602: Invalid arguments for tool export: Invalid enum value. Expected 'csv', received 'pdf'",
        "Input validation error: 'pdf' is not one of ['csv']",
    ] {
        assert!(calls_unknown(error), "{error}");
    }
    for error in [
        "Unsupported format 'pdf' for images",
        "pdf is not supported on this machine",
        "Unsupported format: pdf. Install a LaTeX engine first",
        "Invalid transition from csv to pdf; allowed: csv",
        "Invalid arguments: page_size is required when the format is pdf",
        "The format must be csv for a report that has no pages",
        "pdf needs a license key",
        "Invalid API key",
        "Invalid pdf",
        "Invalid PDF file",
        "Unknown report: test",
        "Unknown error",
    ] {
        assert!(!calls_unknown(error), "{error}");
    }
}

#[test]
fn a_refusal_of_zero_or_false_on_purpose_is_not_a_missing_value() {
    assert!(wording::says_a_value_is_missing(
        "Missing required argument: floor"
    ));
    for error in [
        "people is required, and must be positive",
        "confirm is required",
        "Invalid size",
    ] {
        assert!(!wording::says_a_value_is_missing(error), "{error}");
    }
}

#[test]
fn a_result_is_garbled_only_where_it_has_no_data() {
    let status = |arguments: Value, text: &str| {
        let tool = Arc::new(Tool::new(json!({"name": "get_note"})));
        let result = json!({"content": [{"type": "text", "text": text}]});
        let attempt = Attempt::new(Request::call(&tool, arguments), Ok(result));
        garbled::judge(&attempt).map_or(Status::Pass, |finding| finding.status)
    };
    for (text, expected) in [
        ("[object Object],[object Object]", Status::Fail),
        ("Result: [object Promise]", Status::Fail),
        (r#"{"rows": ["[object Object]"], "total": 1}"#, Status::Fail),
        ("<coroutine object Notes.read at 0x7f3a>", Status::Fail),
        ("Why does my page say [object Object]?", Status::Pass),
        (
            r#"{"title": "[object Object]", "state": "open"}"#,
            Status::Pass,
        ),
        ("Created note 'undefined' in the inbox", Status::Warn),
        ("Hello, undefined!", Status::Warn),
        ("Title: undefined", Status::Warn),
        ("Saved tides. Humidity: undefined", Status::Pass),
        ("Slope: undefined", Status::Pass),
        ("The tangent is undefined.", Status::Pass),
        ("It has undefined behaviour", Status::Pass),
    ] {
        assert_eq!(status(json!({"title": "tides"}), text), expected, "{text}");
    }
    assert_eq!(
        status(json!({"code": "String(x)"}), "[object Object]"),
        Status::Pass
    );
}
