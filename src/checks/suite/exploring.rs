//! What a server offers and which calls work, as the makings of a first test.

use std::time::Duration;

use serde_json::Value;

use super::passes::Passes;
use super::{calling, listing};
use crate::checks::arguments;
use crate::checks::drive::ServerRun;
use crate::checks::tool::policy;
use crate::checks::trace::Answer;
use crate::mcp::client::Log;
use crate::outcome::{Finding, ToolState};

/// A first test should be quick.
const SLOWEST_CALL: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Explored {
    pub findings: Vec<Finding>,
    pub has_started: bool,
    /// What it printed as it started.
    pub stderr: String,
    /// Each tool's name, with arguments that meet its schema.
    pub tools: Vec<(String, Value)>,
    /// In order, the calls that succeeded and are fit to be repeated.
    pub calls: Vec<Success>,
    /// How many tools ran to their end on guessed replies.
    pub exercised: usize,
}

pub struct Success {
    pub tool: String,
    /// Here and in the answer, `{tmp}` stands for the process's folder.
    pub arguments: Value,
    pub answer: Answer,
}

pub async fn explore(run: &ServerRun<'_>) -> Explored {
    let (mut passes, mut explored) = (Passes::new(run, Log::default()), Explored::default());
    if let Some(mut server) = passes.open_first(None).await {
        let tools = listing::tools(&mut server).await.unwrap_or_default();
        (explored.has_started, explored.stderr) = (true, server.stderr_since(0).await);
        for tool in &tools {
            let arguments = arguments::suggest(tool)
                .await
                .unwrap_or_else(|_| serde_json::json!({}));
            explored.tools.push((tool.name.clone(), arguments));
        }
        for call in calling::call_tools(&mut server, &tools).await {
            // A test that writes would be skipped while an upstream is live.
            let may_send = run.upstreams.has_live() && !policy::is_harmless(&call.tool.definition);
            if let (Some(result), Some(process)) = (call.attempt.result(), &server.process)
                && call.has_worked
                && !may_send
                && call.attempt.took < SLOWEST_CALL
            {
                explored.calls.push(Success {
                    tool: call.tool.name.clone(),
                    arguments: call.step.arguments.clone(),
                    answer: Answer::of(&process.tmp.portable(result)),
                });
            }
        }
    }
    let (result, _) = passes.judged().await;
    explored
        .calls
        .retain(|call| result.coverage.is_verified(&call.tool));
    let tools = result.coverage.tools.iter();
    Explored {
        exercised: tools
            .filter(|tool| tool.state == ToolState::Exercised)
            .count(),
        findings: result.findings,
        ..explored
    }
}
