//! JSON Schema: validation within limits, and arguments built from a schema. No I/O.

mod budget;
pub mod compare;
mod dialect;
mod document;
mod expansion;
mod generate;
mod inspect;
mod json;
mod lower;
mod pattern;
mod references;
#[cfg(test)]
mod tests;
mod types;
mod violation;

use std::sync::Once;

use budget::{Budget, Keeps};
use document::Document;
pub use generate::{Hints, Knowledge, arguments, arguments_with, invalid_arguments, names, prose};
pub use inspect::{header_problems, root_types, subschemas};
pub use json::{json_type, path_of};
use jsonschema::Validator;
use serde_json::Value;
pub use violation::Violation;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SchemaError {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    UnresolvedRef(String),
    #[error("{0}")]
    UnknownDialect(String),
    #[error("{0}")]
    TooCostly(String),
}

/// A schema that is valid in its dialect, and whose references all resolve.
#[derive(Debug)]
pub struct Schema {
    validator: Validator,
}

/// Builds what the first [`Schema::compile`] in the default dialect would have to wait for.
pub fn warm_up() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| drop(Schema::compile(&serde_json::json!({"type": "object"}))));
}

/// Runs schema work off the runtime thread, so that a costly schema holds up no other target.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    crate::process::blocking(work).await
}

/// Whether `schema` is valid in its dialect, with references that all resolve.
pub fn check(schema: &Value) -> Result<(), SchemaError> {
    Schema::compile(schema).map(drop)
}

/// The first few ways in which `value` breaks `schema`. An error means that there is no verdict.
pub fn violations(schema: &Value, value: &Value) -> Result<Vec<Violation>, SchemaError> {
    Schema::compile(schema)?.violations(value)
}

impl Schema {
    pub fn compile(schema: &Value) -> Result<Schema, SchemaError> {
        let document = Document::read(schema)?;
        if let Some(fault) = document.fault {
            return Err(fault);
        }
        expansion::check(&document)?;
        lower::whole(&document).map(|validator| Schema { validator })
    }

    /// The first few ways in which `value` breaks the schema. An error means a limit was reached.
    pub fn violations(&self, value: &Value) -> Result<Vec<Violation>, SchemaError> {
        let size = json::measure(value, "the value")?;
        if Budget::new(size, Keeps::Nothing).run(|| self.validator.is_valid(value))? {
            return Ok(Vec::new());
        }
        // The verdict stands from here on; only its explanation can prove too costly.
        let all = || violation::explain(value, self.validator.iter_errors(value));
        let first = || violation::explain(value, self.validator.validate(value).err());
        let explained = Budget::new(0, Keeps::EveryError)
            .run(all)
            .or_else(|_| Budget::new(size, Keeps::FirstError).run(first));
        Ok(explained
            .ok()
            .filter(|found| !found.is_empty())
            .unwrap_or_else(|| vec![Violation::unlocated()]))
    }
}
