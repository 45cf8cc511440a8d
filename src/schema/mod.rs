//! JSON Schema: validation within limits, and arguments built from a schema.

pub mod compare;
mod dialect;
mod document;
mod evaluator;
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
mod worker;

use std::sync::Once;

use evaluator::{Evaluator, Extent, Question};
pub use generate::{
    Hints, Knowledge, Parameter, arguments, arguments_with, invalid_arguments, names, parameters,
    prose,
};
pub use inspect::{header_problems, root_types, subschemas};
pub use json::{json_type, path_of};
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use violation::Violation;
pub use worker::serve_as_worker;

const ROOMY_STACK: usize = 32 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, thiserror::Error)]
pub enum SchemaError {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    UnresolvedRef(String),
    #[error("{0}")]
    UnknownDialect(String),
    #[error("{0}")]
    TooCostly(String),
    /// No fault of the schema.
    #[error("{0}")]
    NoWorker(String),
}

/// A schema that is valid in its dialect, and whose references all resolve.
#[derive(Debug)]
pub struct Schema(Evaluator);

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
        Evaluator::new(schema, Extent::Whole).map(Schema)
    }

    /// The first few ways in which `value` breaks the schema. An error means a limit was reached.
    pub fn violations(&self, value: &Value) -> Result<Vec<Violation>, SchemaError> {
        let verdict = self.0.ask(Question::Valid, value)?;
        if verdict.is_empty() {
            return Ok(verdict);
        }
        // The verdict stands from here on; only its explanation can prove too costly.
        let explained = (self.0.ask(Question::Violations, value))
            .or_else(|_| self.0.ask(Question::FirstViolation, value));
        let explained = explained.ok().filter(|found| !found.is_empty());
        Ok(explained.unwrap_or(verdict))
    }
}

/// Runs deeply recursive work on a stack of its own, and waits for it.
fn on_roomy_stack<T: Send>(job: impl FnOnce() -> T + Send) -> std::io::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(ROOMY_STACK);
        let joined = thread.spawn_scoped(scope, job)?.join();
        Ok(joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
