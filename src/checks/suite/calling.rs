//! Calls the tools that the policy allows, and writes down why it leaves out the rest.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use serde_json::{Value, json};

use super::called::{self, Called};
use super::learning::Learner;
use super::rerun::{MOST_TIMEOUTS, rerun};
use super::variations::again;
use crate::checks::drive::{Driver, Process, ServerRun, attempt, consent};
use crate::checks::judge;
use crate::checks::tool::definition::Tool;
use crate::checks::tool::policy::{self, Source};
use crate::checks::trace::{
    Attempt, Call, Case, Conditions, Entry, LeftOut, Link, Origin, Step, Trace,
};
use crate::checks::{arguments, diagnose};
use crate::config::CallPolicy;
use crate::json::{items, leaves};
use crate::mcp::client::{Failure, Log};
use crate::upstream::Guesses;

/// Of one call, in the sandbox. Outside it there is one.
const MOST_AMENDMENTS: usize = 3;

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
    // Each tool that has given way, with the tool that it gave way to.
    let mut deferred = HashSet::new();
    let mut waiting = VecDeque::from(tools);
    while let Some(tool) = waiting.pop_front() {
        let plans = given.remove(tool.name.as_str());
        for (source, arguments) in plans.unwrap_or_else(|| vec![(Source::Generated, None)]) {
            let mut made = match left_out(run, &tool, source, &called).await {
                Some(why) => Err(why),
                None => call(server, &mut learner, &tool, source, arguments, &called).await,
            };
            if let Some(refused) = made.as_ref().ok().filter(|call| may_try_later(run, call)) {
                let error = refused.attempt.error.as_deref().unwrap_or_default();
                let may_move =
                    |other: &Arc<Tool>| run.is_sandboxed || policy::is_harmless(&other.definition);
                let first = arguments::named_in(error, waiting.iter()).filter(|at| {
                    may_move(&waiting[*at])
                        && deferred.insert((tool.name.clone(), waiting[*at].name.clone()))
                });
                if let Some(first) = first.and_then(|at| waiting.remove(at)) {
                    waiting.push_front(tool.clone());
                    waiting.push_front(first);
                    continue;
                }
                if renew(server, refused, &mut called).await.is_some() {
                    made = call(server, &mut learner, &tool, source, arguments, &called).await;
                }
            }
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

/// Whether a call of ours was refused on purpose, and may be made once more.
fn may_try_later(run: &ServerRun, call: &Call) -> bool {
    let Attempt {
        error,
        stderr,
        request,
        ..
    } = &call.attempt;
    let has_slip = |text: &String| diagnose::slip(text, request.arguments()).is_some();
    call.step.source == Source::Generated
        && (run.is_sandboxed || policy::is_harmless(&call.tool.definition))
        && error
            .as_ref()
            .is_some_and(|error| !has_slip(error) && !has_slip(stderr))
        && !call.attempt.rests_on_guess()
}

/// Makes another of the thing that `refused` was to end, since an earlier call may have ended it.
async fn renew(server: &mut Driver<'_>, refused: &Call, called: &mut Vec<Called>) -> Option<()> {
    let origins = refused
        .step
        .links
        .iter()
        .filter_map(|link| link.origin.as_ref());
    let makers = origins.filter_map(|origin| called.get(origin.step));
    let maker = makers
        .filter(|maker| {
            maker.step.source == Source::Generated
                && arguments::may_use_up(&refused.tool, &maker.tool)
        })
        .max_by_key(|maker| maker.step.id)
        .filter(|_| server.run.is_sandboxed)?;
    let step = Step {
        id: called.len(),
        ..maker.step.clone()
    };
    let again = called::make(server, &maker.tool, step).await?;
    judge::call::has_worked(&server.trace.setting, &again.attempt)
        .then(|| called.push(Called::note(server, again)))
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
    let run = server.run;
    let may_repeat =
        run.is_sandboxed && !call.step.is_vouched() || policy::is_harmless(&tool.definition);
    let mut amendments = 0..if run.is_sandboxed { MOST_AMENDMENTS } else { 1 };
    loop {
        if may_repeat || run.is_sandboxed && !run.upstreams.has_live() {
            call = learner.improve(server, call).await;
        }
        if amendments.next().is_some()
            && judge::call::was_turned_down(&server.trace.setting, &call)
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
        } else {
            break;
        }
    }
    call = super::clashes::avoid(server, call).await;
    if may_repeat {
        call.refused = learner.when_refused(&call).await;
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
        let origin = ids.find_map(|id| Origin::of(value, id, &process.results.answer(id)?));
        Link { argument, origin }
    });
    Step {
        arguments: process.tmp.portable(built),
        links: links.collect(),
        new_paths: process.arguments.new_paths().to_vec(),
        ..step
    }
}
