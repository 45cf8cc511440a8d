//! What a server offers and which calls work, as the makings of a first test.

use std::time::Duration;

use serde_json::Value;

use super::driver::Driver;
use super::steps::Answer;
use super::{ServerRun, calling, first_wanted, lifecycle, listing};
use crate::checks::arguments;
use crate::checks::tool::policy;
use crate::mcp::client::Log;
use crate::outcome::{Coverage, Finding};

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
}

pub struct Success {
    pub tool: String,
    /// Here and in the answer, `{tmp}` stands for the process's folder.
    pub arguments: Value,
    pub answer: Answer,
}

pub async fn explore(run: &ServerRun<'_>) -> Explored {
    let (log, mut coverage) = (Log::default(), Coverage::default());
    let (process, mut findings) = lifecycle::open(run, &log, first_wanted(run.era), true).await;
    let mut explored = Explored {
        has_started: process.is_some(),
        ..Explored::default()
    };
    if let Some(process) = process {
        let mut server = Driver::new(run, &log, &mut findings, process);
        let listed = listing::tools(&mut server).await.unwrap_or_default();
        explored.stderr = server.stderr_since(0).await;
        let tools = calling::callable(&mut server, &listed, &mut coverage).await;
        for tool in &tools {
            let arguments = arguments::suggest(tool)
                .await
                .unwrap_or_else(|_| serde_json::json!({}));
            explored.tools.push((tool.name.clone(), arguments));
        }
        for call in calling::call_tools(&mut server, tools, &mut coverage).await {
            // A test that writes would be skipped while an upstream is live.
            let may_send = run.upstreams.has_live() && !policy::is_harmless(&call.tool.definition);
            if let (Some(result), Some(process)) = (call.result, &server.process)
                && !may_send
                && call.took < SLOWEST_CALL
            {
                let answer = Answer::of(&process.tmp.portable(&result));
                explored.calls.push(Success {
                    tool: call.tool.name.clone(),
                    arguments: call.arguments,
                    answer,
                });
            }
        }
    }
    Explored {
        findings,
        ..explored
    }
}
