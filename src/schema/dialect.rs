//! Which dialect a schema is written in, and validator options for it.

use std::sync::OnceLock;

use jsonschema::{Draft, PatternOptions, ValidationOptions, Validator};
use serde_json::{Value, json};

use super::SchemaError;
use super::json::show;

const BACKTRACK_LIMIT: usize = 200_000;
const DIALECTS: [(&str, Draft); 5] = [
    (
        "https://json-schema.org/draft/2020-12/schema",
        Draft::Draft202012,
    ),
    (
        "https://json-schema.org/draft/2019-09/schema",
        Draft::Draft201909,
    ),
    ("http://json-schema.org/draft-07/schema", Draft::Draft7),
    ("http://json-schema.org/draft-06/schema", Draft::Draft6),
    ("http://json-schema.org/draft-04/schema", Draft::Draft4),
];
/// Formats that only the later dialects define, although SDKs write them in the earlier ones too.
const LATER_FORMATS: [&str; 8] = [
    "duration",
    "iri",
    "iri-reference",
    "json-pointer",
    "relative-json-pointer",
    "uri-reference",
    "uri-template",
    "uuid",
];

pub fn of(schema: &Value) -> Result<Draft, SchemaError> {
    let Some(declared) = schema.get("$schema") else {
        return Ok(Draft::Draft202012);
    };
    let uri = declared.as_str().ok_or_else(|| {
        SchemaError::Invalid(format!(
            "$.$schema: expected a string, got {}",
            show(declared)
        ))
    })?;
    named(uri).ok_or_else(|| {
        SchemaError::UnknownDialect(format!(
            "$.$schema: {} is not a known dialect (2020-12, 2019-09, draft-07, draft-06, draft-04)",
            show(declared)
        ))
    })
}

/// The dialect whose meta-schema is at `uri`, however it is spelled.
pub fn named(uri: &str) -> Option<Draft> {
    let uri = uri.trim().to_ascii_lowercase();
    let uri = uri.trim_end_matches(['#', '/']).trim_end_matches(".json");
    let (_, path) = uri.split_once("://")?;
    let version = (path.trim_start_matches("www."))
        .strip_prefix("json-schema.org/")?
        .strip_suffix("schema")?;
    match version.trim_start_matches("draft").trim_matches(['-', '/']) {
        "2020-12" | "" => Some(Draft::Draft202012),
        "2019-09" => Some(Draft::Draft201909),
        "07" | "7" => Some(Draft::Draft7),
        "06" | "6" => Some(Draft::Draft6),
        "04" | "4" => Some(Draft::Draft4),
        _ => None,
    }
}

pub fn uri(draft: Draft) -> &'static str {
    let known = DIALECTS.iter().find(|(_, known)| *known == draft);
    known.unwrap_or(&DIALECTS[0]).0
}

/// Options that fetch nothing, bound backtracking and assert every format of JSON Schema.
pub fn options(draft: Draft) -> ValidationOptions<'static> {
    static CHECKS: [OnceLock<Validator>; LATER_FORMATS.len()] = [const { OnceLock::new() }; _];
    let mut options = jsonschema::options()
        .offline()
        .should_validate_formats(true)
        .should_ignore_unknown_formats(true)
        .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(BACKTRACK_LIMIT))
        .with_format("idn-hostname", is_idn_hostname)
        .with_format("idn-email", is_idn_email);
    for (format, check) in LATER_FORMATS.into_iter().zip(&CHECKS) {
        if !options.is_known_format(draft, format) {
            options = options.with_format(format, move |text: &str| {
                check
                    .get_or_init(|| format_check(format))
                    .is_valid(&text.into())
            });
        }
    }
    options
}

fn format_check(format: &str) -> Validator {
    let built = options(Draft::Draft202012).build(&json!({ "format": format }));
    built.expect("a lone format is a valid schema")
}

fn is_idn_hostname(text: &str) -> bool {
    url::Host::parse(text).is_ok()
}

fn is_idn_email(text: &str) -> bool {
    text.rsplit_once('@')
        .is_some_and(|(user, host)| !user.is_empty() && is_idn_hostname(host))
}
