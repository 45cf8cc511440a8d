//! Whether a successful result keeps the tool's promise.

use serde_json::Value;

use crate::checks::tool::output::texts;
use crate::json::with_article;
use crate::mcp::client::brief;
use crate::outcome::Finding;
use crate::outcome::catalogue::tool::{CALL, OUTPUT, SCHEMA, TEXT};
use crate::schema::{self, SchemaError, json_type};

/// A pass means that the tool is verified.
pub fn judge(declared: &Value, result: &Value) -> Finding {
    if declared.is_null() {
        return CALL.pass("the call succeeded; there is no outputSchema to hold it to");
    }
    let Some(value) = result.get("structuredContent") else {
        return OUTPUT
            .fail("the tool has an outputSchema, but its result has no structuredContent; text alone is not enough")
            .detail(format!("got {}", brief(result)));
    };
    let violations = match schema::violations(declared, value) {
        Ok(violations) if violations.is_empty() => {
            return OUTPUT.pass("the result conforms to the outputSchema");
        }
        Ok(violations) => violations,
        Err(error) => return of_schema("outputSchema", &error),
    };
    let got = format!("got {}", brief(value));
    if let Some(message) = wrong_root(declared, value) {
        return OUTPUT.fail(message).detail(got);
    }
    let others: Vec<_> = violations[1..].iter().map(ToString::to_string).collect();
    OUTPUT
        .fail(format!(
            "structuredContent breaks the outputSchema at {}",
            violations[0]
        ))
        .detail(others.join("\n"))
        .detail(got)
}

pub fn of_schema(field: &str, error: &SchemaError) -> Finding {
    match error {
        SchemaError::UnknownDialect(_) | SchemaError::NoWorker(_) => {
            SCHEMA.skip(format!("{field} was not checked: {error}"))
        }
        _ => SCHEMA.fail(format!("{field}: {error}")),
    }
}

fn wrong_root(declared: &Value, value: &Value) -> Option<String> {
    let promised = schema::root_types(declared)?;
    let found = json_type(value);
    if promised.contains(&found) {
        return None;
    }
    let cause = match value {
        Value::Object(fields) if fields.len() == 1 && promised.contains(&"array") => {
            let (key, inner) = fields.iter().next()?;
            if inner.is_array() {
                format!(": the array is wrapped as {{{key:?}: [...]}}; return it bare")
            } else {
                String::new()
            }
        }
        Value::String(text) if text.starts_with(['{', '[']) => {
            ": return the value itself, not its JSON text".into()
        }
        Value::Null if promised.contains(&"array") => ": return an empty array for no items".into(),
        _ => String::new(),
    };
    let promised: Vec<_> = promised.into_iter().map(with_article).collect();
    Some(format!(
        "the schema promises {}, but the result is {}{cause}",
        promised.join(" or "),
        with_article(found)
    ))
}

pub fn judge_text(result: &Value) -> Option<Finding> {
    let value = result.get("structuredContent")?;
    // Python's SDK writes a block for each item, so none for an empty list or for `None`.
    let inner = value
        .get("result")
        .filter(|_| value.as_object().is_some_and(|fields| fields.len() == 1))
        .unwrap_or(value);
    let is_empty = inner.is_null() || inner.as_array().is_some_and(Vec::is_empty);
    (!is_empty && texts(result).next().is_none()).then(|| {
        TEXT.warn("structuredContent has no text block beside it, so older clients show nothing")
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::outcome::Status;

    fn verdict(schema: Value, value: Value) -> Finding {
        judge(&schema, &json!({"structuredContent": value}))
    }

    #[test]
    fn a_wrong_root_is_named_with_its_usual_cause() {
        let array = || json!({"type": "array"});
        for (schema, value, message) in [
            (
                array(),
                json!({"result": [1]}),
                "an array, but the result is an object: the array is wrapped as {\"result\": [...]}; return it bare",
            ),
            (
                array(),
                json!({"result": 1}),
                "an array, but the result is an object",
            ),
            (
                array(),
                json!({"a": [], "b": []}),
                "an array, but the result is an object",
            ),
            (
                array(),
                json!("[1]"),
                "an array, but the result is a string: return the value itself, not its JSON text",
            ),
            (array(), json!("hi"), "an array, but the result is a string"),
            (
                array(),
                Value::Null,
                "an array, but the result is null: return an empty array for no items",
            ),
            (
                json!({"type": "object"}),
                Value::Null,
                "an object, but the result is null",
            ),
            (
                json!({"type": "string"}),
                json!({"a": []}),
                "a string, but the result is an object",
            ),
            (
                json!({"type": "integer"}),
                json!([]),
                "a number, but the result is an array",
            ),
        ] {
            assert_eq!(
                verdict(schema, value).message,
                format!("the schema promises {message}")
            );
        }
    }

    #[test]
    fn a_right_root_is_judged_by_path() {
        let schema = || json!({"type": "array", "items": {"type": "string"}});
        assert_eq!(verdict(schema(), json!(["a"])).status, Status::Pass);
        assert!(
            verdict(schema(), json!(["a", 1]))
                .message
                .contains("at $[1]")
        );
        assert!(
            verdict(json!({"type": "number", "minimum": 2}), json!(1))
                .message
                .contains("breaks")
        );
    }

    #[test]
    fn text_is_wanted_beside_data_only() {
        let warns = |content: Value, value: Value| {
            judge_text(&json!({"content": content, "structuredContent": value})).is_some()
        };
        assert!(warns(json!([]), json!({"a": 1})));
        assert!(warns(json!([{"type": "image", "text": "x"}]), json!([1])));
        assert!(warns(json!([]), json!({"result": [], "more": 1})));
        assert!(!warns(
            json!([{"type": "text", "text": "x"}]),
            json!({"a": 1})
        ));
        assert!(!warns(json!([]), json!({"result": []})));
        assert!(!warns(json!([]), json!({"result": null})));
        assert_eq!(judge_text(&json!({"content": []})), None);
    }
}
