//! A tool as its server lists it.

use std::sync::Arc;

use serde_json::Value;

use crate::schema::{self, SchemaError, Violation};

pub fn name_of(tool: &Value) -> &str {
    tool["name"].as_str().unwrap_or_default()
}

/// It keeps no compiled schema, since those of 10,000 tools would take too much memory.
#[derive(Debug)]
pub struct Tool {
    pub name: String,
    pub definition: Value,
    /// Each schema that cannot be used, by its field.
    pub schema_errors: Vec<(&'static str, SchemaError)>,
}

impl Tool {
    pub fn new(definition: Value) -> Self {
        // A schema that is no object is reported as an invalid message.
        let error_of = |field: &'static str| {
            let schema = definition.get(field).filter(|schema| schema.is_object())?;
            Some((field, schema::check(schema).err()?))
        };
        Self {
            name: name_of(&definition).to_owned(),
            schema_errors: Vec::from_iter(
                ["inputSchema", "outputSchema"]
                    .into_iter()
                    .filter_map(error_of),
            ),
            definition,
        }
    }

    pub fn input_schema(&self) -> &Value {
        &self.definition["inputSchema"]
    }

    pub fn output_schema(&self) -> &Value {
        &self.definition["outputSchema"]
    }

    /// Whether it can be called, and its result judged.
    pub fn is_callable(&self) -> bool {
        let output = self.output_schema();
        self.definition["name"].is_string()
            && self.input_schema().is_object()
            && (output.is_object() || output.is_null())
            && self.schema_errors.is_empty()
    }

    /// The first way in which `arguments` break the `inputSchema`.
    pub fn violation(&self, arguments: &Value) -> Option<Violation> {
        let violations = schema::violations(self.input_schema(), arguments);
        violations.ok()?.into_iter().next()
    }

    /// [`Tool::violation`], without holding up other targets.
    pub async fn refuses(self: &Arc<Self>, arguments: &Value) -> Option<Violation> {
        let (tool, arguments) = (self.clone(), arguments.clone());
        schema::off_thread(move || tool.violation(&arguments)).await
    }
}
