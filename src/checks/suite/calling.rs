//! Calls the tools that the policy allows, and writes down why it leaves out the rest.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::called::{self, Called};
use super::learning::Learner;
use super::rerun::{MOST_TIMEOUTS, rerun};
use super::variations::again;
use crate::checks::arguments;
use crate::checks::drive::{Driver, Process, ServerRun, attempt, consent};
use crate::checks::judge;
use crate::checks::tool::definition::Tool;
use crate::checks::tool::policy::{self, Source};
use crate::checks::trace::{
    Answer, Call, Case, Conditions, Entry, LeftOut, Link, Origin, Step, Trace,
};
use crate::config::CallPolicy;
use crate::json::{items, leaves};
use crate::mcp::client::{Failure, Log};
use crate::upstream::Guesses;

pub async fn call_tools(server: &mut Driver<'_>, tools: &[Arc<Tool>]) -> Vec<Called> {
    let run = server.run;
    let mut given: HashMap<&str, Vec<_>> = HashMap::new();
    let configured = run
        .server
        .args
        .iter()
        .map(|(name, arguments)| (name, Source::Configured, arguments));
    let captured = run
        .captured
        .iter()
        .map(|call| (&call.tool, Source::Captured, &call.arguments));
    for (name, source, arguments) in configured.chain(captured) {
        given
            .entry(name)
            .or_default()
            .push((source, Some(arguments)));
    }
    let mut tools = tools.to_vec();
    arguments::call_order(&mut tools, run.is_sandboxed);
    if run.upstreams.has_live() {
        // Going back to calls that may reach it would take a restart.
        tools.sort_by_key(|tool| {
            consent::must_be_cut_off(run, &tool.definition)
                && !run.server.args.contains_key(&tool.name)
        });
    }
    // What these two processes do is not judged.
    let (log, [mut watched, mut witness]) = (
        Log::default(),
        [(); 2].map(|()| Trace::new(&server.trace.setting)),
    );
    let conditions = server.conditions;
    let mut learner = Learner::new(
        server.beside(
            &log,
            &mut watched,
            Conditions {
                is_watched: true,
                ..conditions
            },
        ),
        server.beside(&log, &mut witness, conditions),
    );
    let mut called = Vec::new();
    for tool in &tools {
        let plans = given.remove(tool.name.as_str());
        for (source, arguments) in plans.unwrap_or_else(|| vec![(Source::Generated, None)]) {
            let made = match left_out(run, tool, source, &called).await {
                Some(why) => Err(why),
                None => call(server, &mut learner, tool, source, arguments, &called).await,
            };
            match made {
                Ok(call) => {
                    let call = Called::note(server, call);
                    again::repeat(server, &call).await;
                    called.push(call);
                }
                Err(why) => server.note(Entry::LeftOut {
                    tool: tool.clone(),
                    why,
                }),
            }
        }
    }
    called
}

async fn left_out(
    run: &ServerRun<'_>,
    tool: &Arc<Tool>,
    source: Source,
    called: &[Called],
) -> Option<LeftOut> {
    let quietly = |reason: &str| Some(LeftOut::Quietly(reason.into()));
    let needs_sandbox =
        consent::bars_args(run, &tool.definition) && run.call != Some(CallPolicy::None);
    let has_timed_out = |call: &Called| {
        call.attempt.reply == Err(Failure::TimedOut) && call.attempt.took >= run.timeout
    };
    if let Some(reason) = run.server.except.get(&tool.name) {
        return quietly(&format!("excepted: {reason}"));
    }
    if consent::bars_witness(run, &tool.definition, source == Source::Configured) {
        return quietly("it may change something real");
    }
    if run.only_tests {
        return quietly("only tests were chosen");
    }
    if !run.only_tools.is_empty() && !run.only_tools.contains(&tool.name) {
        return quietly("other tools were chosen");
    }
    match run
        .call
        .and_then(|policy| policy::refusal(policy, &tool.definition, source))
    {
        Some(reason) if run.is_policy_named => quietly(reason),
        Some(_) if needs_sandbox => Some(LeftOut::NeedsSandbox),
        Some(reason) => Some(unasked(tool, reason.into()).await),
        None if needs_sandbox && source == Source::Configured => Some(LeftOut::NeedsSandbox),
        None if tool.definition["execution"]["taskSupport"] == "required" => {
            Some(LeftOut::OnlyAsTask)
        }
        None => called
            .last_chunk::<MOST_TIMEOUTS>()?
            .iter()
            .all(has_timed_out)
            .then_some(LeftOut::AfterTimeouts),
    }
}

async fn unasked(tool: &Arc<Tool>, reason: String) -> LeftOut {
    let suggestion = arguments::suggest(tool).await.unwrap_or_else(|_| {
        let required = items(&tool.input_schema()["required"]);
        required
            .filter_map(|name| Some((name.as_str()?, json!("…"))))
            .collect()
    });
    LeftOut::Unasked { reason, suggestion }
}

async fn call(
    server: &mut Driver<'_>,
    learner: &mut Learner<'_>,
    tool: &Arc<Tool>,
    source: Source,
    arguments: Option<&Value>,
    earlier: &[Called],
) -> Result<Call, LeftOut> {
    let is_lost = || LeftOut::Quietly("the server could not be started again".into());
    let process = attempt::prepare(server, Some(tool), source == Source::Configured)
        .await
        .ok_or_else(is_lost)?;
    let mut step = Step {
        id: earlier.len(),
        tool: tool.name.clone(),
        arguments: arguments.cloned().unwrap_or_default(),
        source,
        links: Vec::new(),
        new_paths: Vec::new(),
        fault: None,
        guesses: Guesses::default(),
    };
    if arguments.is_none() {
        match process.arguments.build(tool).await {
            Ok(built) => step = generated(process, step, &built, earlier),
            Err(reason) => return Err(unasked(tool, reason).await),
        }
    }
    let mut call = called::make(server, tool, step).await.ok_or_else(is_lost)?;
    if judge::call::was_turned_down(&server.trace.setting, &call)
        && let (Some(error), Some(process)) = (&call.attempt.error, &mut server.process)
        && let Some(other) = process
            .arguments
            .amend(tool, call.attempt.request.arguments(), error)
            .await
        && let step = generated(process, call.step.clone(), &other, earlier)
        && let Some(second) = called::make(server, tool, step).await
    {
        call = Call {
            amended: Some(Box::new(call)),
            ..second
        };
    }
    call = super::clashes::avoid(server, call).await;
    let may_repeat =
        server.run.is_sandboxed && !call.step.is_vouched() || policy::is_harmless(&tool.definition);
    if may_repeat || server.run.is_sandboxed && !server.run.upstreams.has_live() {
        call = learner.improve(server, call).await;
    }
    if may_repeat && judge::call::needs_fresh_process(&server.trace.setting, &call.attempt) {
        let case = Case {
            revision: server.revision,
            conditions: Conditions {
                refuses_at_start: true,
                ..server.conditions
            },
            steps: vec![call.step.clone()],
        };
        call.fresh = rerun(server, &case).await.calls().next().cloned();
    }
    Ok(call)
}

/// `step` with the arguments that `process` has just `built`, each linked to the result that it came from.
fn generated(process: &Process, step: Step, built: &Value, earlier: &[Called]) -> Step {
    let marked = process.arguments.lasting(built, "");
    let told = leaves(built)
        .into_iter()
        .filter(|(pointer, value)| marked.pointer(pointer) != Some(value));
    let links = told.map(|(argument, value)| {
        // The first to show a value is most likely the call that made it.
        let mut ids = earlier.iter().map(|call| call.step.id);
        let origin =
            ids.find_map(|id| Origin::of(value, id, &Answer::of(process.results.get(&id)?)));
        Link { argument, origin }
    });
    Step {
        arguments: process.tmp.portable(built),
        links: links.collect(),
        new_paths: process.arguments.new_paths().to_vec(),
        ..step
    }
}
