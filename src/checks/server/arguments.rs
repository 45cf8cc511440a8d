//! The arguments that nobody gave, and the order in which tools get them.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;

use super::definition::Tool;
use super::policy;
use crate::files::{SCRATCH_PREFIX, scratch_folder};
use crate::schema::{self, Hints};

/// Builds the arguments for the calls to one server process.
#[derive(Default)]
pub struct Builder {
    /// The folders that calls have named, and an empty one that none has.
    named: Vec<TempDir>,
    spare: Option<TempDir>,
}

impl Builder {
    pub async fn build(&mut self, tool: &Arc<Tool>) -> Result<Value, String> {
        let scratch = self.spare.take().map_or_else(scratch_folder, Ok);
        let scratch = scratch.map_err(|error| format!("no scratch folder: {error}"))?;
        let arguments = generate(tool, scratch.path()).await?;
        // Removing a folder can cost more than a call, so one that is still secret serves again.
        if arguments.to_string().contains(SCRATCH_PREFIX) {
            self.named.push(scratch);
        } else {
            self.spare = Some(scratch);
        }
        Ok(arguments)
    }
}

async fn generate(tool: &Arc<Tool>, scratch: &Path) -> Result<Value, String> {
    let (tool, scratch) = (tool.clone(), scratch.to_owned());
    let built = schema::off_thread(move || {
        let hints = Hints {
            tool_name: &tool.name,
            description: tool.definition["description"].as_str().unwrap_or_default(),
            read_only: policy::is_read_only(&tool.definition),
            scratch: &scratch,
        };
        schema::arguments(&tool.definition["inputSchema"], &tool.input, &hints)
    });
    built
        .await
        .map_err(|reason| format!("no arguments could be built ({reason})"))
}
