//! The arguments that nobody gave, and the order in which tools get them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;

use super::definition::Tool;
use super::policy;
use crate::config::TMP;
use crate::files::{SCRATCH_PREFIX, scratch_folder};
use crate::schema::{self, Hints};

/// Tools that create go before those that read, change and delete.
pub fn call_order(tools: &mut [Arc<Tool>]) {
    tools.sort_by_key(|tool| {
        let says = |verbs: &str| {
            crate::text::words(&tool.name)
                .iter()
                .any(|word| verbs.split(' ').any(|verb| verb == word))
        };
        (!says("create add write"), says("delete remove"))
    });
}

/// Arguments to show for a tool that is not called. Nothing is made on the disk.
pub async fn suggest(tool: &Arc<Tool>) -> Result<Value, String> {
    generate(tool, TMP.as_ref()).await
}

/// Builds the arguments for the calls to one server process.
pub struct Builder {
    /// The process's `{tmp}`, where it is confined.
    confined_to: Option<PathBuf>,
    /// The folders that calls have named, and an empty one that none has.
    named: Vec<TempDir>,
    spare: Option<TempDir>,
}

impl Builder {
    pub fn new(tmp: &Path, is_sandboxed: bool) -> Self {
        Self {
            confined_to: is_sandboxed.then(|| tmp.to_owned()),
            named: Vec::new(),
            spare: None,
        }
    }

    /// Takes note of a verified call.
    pub fn learn(&mut self, _tool: &Tool, _arguments: &Value, _result: &Value) {}

    pub async fn build(&mut self, tool: &Arc<Tool>) -> Result<Value, String> {
        if let Some(tmp) = &self.confined_to {
            return generate(tool, tmp).await;
        }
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
