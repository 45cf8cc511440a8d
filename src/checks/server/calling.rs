//! Calls the tools that the policy allows, judges each call, and accounts for the rest.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::attempt::{self, Attempt};
use super::call_error::Asked;
use super::driver::Driver;
use super::{ServerRun, consent, probes};
use crate::checks::arguments;
use crate::checks::tool::definition::{self, Tool};
use crate::checks::tool::output;
use crate::checks::tool::policy::{self, Source};
use crate::checks::upstream;
use crate::config::{CallPolicy, TMP};
use crate::json::entries;
use crate::mcp::client::{Endpoint, brief};
use crate::mcp::observation::Call;
use crate::outcome::catalogue::tool;
use crate::outcome::{Cause, Coverage, Finding, Status, TO_VERIFY, ToolReport, ToolState};
use crate::pattern::compiled;
use crate::schema;
use crate::text::{excerpt, shell_line};

const ONLY_AS_A_TASK: &str = "it runs only as a task, which a test client does not offer";
const ONLY_IN_THE_SANDBOX: &str =
    "it may change something real, since the server is not in the sandbox";

/// A call that was made, for the probes that build on it.
pub struct Called {
    pub tool: Arc<Tool>,
    /// With `{tmp}` for the process's folder.
    pub arguments: Value,
    pub source: Source,
    /// Where it verified the tool.
    pub result: Option<Value>,
    pub took: Duration,
    pub used_upstream: bool,
}

impl Called {
    pub async fn again(&self, server: &mut Driver<'_>, arguments: &Value) -> Option<Attempt> {
        attempt::call(
            server,
            &self.tool,
            arguments,
            self.source == Source::Configured && *arguments == self.arguments,
        )
        .await
    }
}

/// Enters each listed tool in `coverage`, and returns those whose schemas allow a call.
pub async fn callable(
    server: &mut Driver<'_>,
    listed: &[Value],
    coverage: &mut Coverage,
) -> Vec<Arc<Tool>> {
    let header_breach = server.is_modern().then_some(match server.run.endpoint {
        Endpoint::Http(_) => Status::Fail,
        Endpoint::Stdio(_) => Status::Warn,
    });
    let named = Vec::from_iter(
        listed
            .iter()
            .filter(|tool| tool["name"].is_string())
            .cloned(),
    );
    let compile = move |tool: Value| {
        (
            definition::name_of(&tool).to_owned(),
            definition::compile(tool, header_breach),
        )
    };
    let compiled = schema::off_thread(move || Vec::from_iter(named.into_iter().map(compile))).await;
    let (mut names, mut tools) = (HashSet::new(), Vec::new());
    for (name, (tool, findings)) in compiled {
        server.add(findings);
        let reason = tool.as_ref().map_or("its schemas cannot be used", |_| "");
        coverage.note(ToolReport::new(&name, ToolState::NotCalled, reason));
        tools.extend(tool.filter(|_| names.insert(name)).map(Arc::new));
    }
    tools
}

pub async fn call_tools(
    server: &mut Driver<'_>,
    mut tools: Vec<Arc<Tool>>,
    coverage: &mut Coverage,
) -> Vec<Called> {
    let run = server.run;
    let mut given: HashMap<&str, Vec<_>> = HashMap::new();
    let configured = run
        .server
        .args
        .iter()
        .map(|(name, it)| (name, Source::Configured, it));
    let captured = run
        .captured
        .iter()
        .map(|it| (&it.tool, Source::Captured, &it.arguments));
    for (name, source, arguments) in configured.chain(captured) {
        given
            .entry(name)
            .or_default()
            .push((source, Some(arguments)));
    }
    arguments::call_order(&mut tools, run.is_sandboxed);
    if run.upstreams.has_live() {
        // Going back to calls that may reach it would take a restart.
        tools.sort_by_key(|it| {
            consent::must_be_cut_off(run, &it.definition) && !run.server.args.contains_key(&it.name)
        });
    }
    let mut called = Vec::new();
    for tool in &tools {
        let plans = given.remove(tool.name.as_str());
        for (source, arguments) in plans.unwrap_or_else(|| vec![(Source::Generated, None)]) {
            match call_if_allowed(server, tool, source, arguments).await {
                Ok((call, account)) => {
                    coverage.note(account);
                    probes::calls::repeat(server, &call).await;
                    called.push(call);
                }
                Err(LeftOut { reason, is_skip }) => {
                    if is_skip {
                        server.add([not_called(run, tool, &reason).await]);
                    }
                    coverage.note(ToolReport::new(&tool.name, ToolState::NotCalled, &reason));
                }
            }
        }
    }
    called
}

struct LeftOut {
    reason: String,
    /// False where the user chose so, or another finding tells of it.
    is_skip: bool,
}

fn left_out<T>(reason: impl Into<String>, is_skip: bool) -> Result<T, LeftOut> {
    Err(LeftOut {
        reason: reason.into(),
        is_skip,
    })
}

async fn call_if_allowed(
    server: &mut Driver<'_>,
    tool: &Arc<Tool>,
    source: Source,
    arguments: Option<&Value>,
) -> Result<(Called, ToolReport), LeftOut> {
    let (run, is_vouched) = (server.run, source == Source::Configured);
    if let Some(reason) = run.server.except.get(&tool.name) {
        return left_out(format!("excepted: {reason}"), false);
    }
    if run.only_tests {
        return left_out("only tests were chosen", false);
    }
    if !run.only_tools.is_empty() && !run.only_tools.contains(&tool.name) {
        return left_out("other tools were chosen", false);
    }
    if is_vouched && consent::bars_args(run, &tool.definition) && run.call != Some(CallPolicy::None)
    {
        return left_out(ONLY_IN_THE_SANDBOX, true);
    }
    let refusal = run
        .call
        .and_then(|policy| policy::refusal(policy, &tool.definition, source));
    if let Some(reason) = refusal {
        return left_out(reason, !run.is_policy_named);
    }
    if tool.definition["execution"]["taskSupport"] == "required" {
        return left_out(ONLY_AS_A_TASK, true);
    }
    let is_lost = || left_out("the server could not be started again", false);
    let Some(process) = attempt::prepare(server, Some(&tool.definition), is_vouched).await else {
        return is_lost();
    };
    let mut arguments = match arguments {
        Some(arguments) => arguments.clone(),
        None => process.tmp.portable(
            &process
                .arguments
                .build(tool)
                .await
                .or_else(|why| left_out(why, true))?,
        ),
    };
    let Some(mut attempt) = attempt::call(server, tool, &arguments, is_vouched).await else {
        return is_lost();
    };
    let (mut verdict, mut remarks) = judge(run, tool, source, &arguments, &attempt).await;
    // A refusal of generated arguments may say what to send instead.
    if verdict.cause == Cause::Arguments
        && attempt.is_clean
        && let (Source::Generated, Some(error), Some(process)) =
            (source, &attempt.error, &mut server.process)
        && let Some(other) = process
            .arguments
            .amend(tool, &process.tmp.filled(&arguments), error)
            .await
        && let other = process.tmp.portable(&other)
        && let Some(second) = attempt::call(server, tool, &other, is_vouched).await
    {
        (arguments, attempt) = (other, second);
        let judged = judge(run, tool, source, &arguments, &attempt).await;
        verdict = judged.0;
        remarks.extend(
            judged
                .1
                .into_iter()
                .filter(|it| !remarks.contains(it))
                .collect::<Vec<_>>(),
        );
    }
    let account = account(tool, &verdict, &attempt);
    super::hosts::note(server, &tool.name, &attempt);
    server.add(
        remarks
            .into_iter()
            .chain([verdict])
            .map(|it| it.about(&tool.name)),
    );
    let result = attempt
        .reply
        .ok()
        .filter(|_| account.state == ToolState::Verified);
    if let (Some(result), Some(process)) = (&result, &mut server.process) {
        let sent = process.tmp.filled(&arguments);
        process.arguments.learn(tool, &sent, result);
        server.seen.calls.extend(run.observe.then(|| Call {
            tool: tool.name.clone(),
            // A snapshot must not repeat a call that needs this process's files or ids.
            arguments: match source {
                Source::Generated => process.arguments.lasting(&sent, crate::snapshot::SCRATCH),
                _ => arguments.clone(),
            },
            result: result.clone(),
        }));
    }
    let (tool, took, used_upstream) = (tool.clone(), attempt.took, !attempt.exchanges.is_empty());
    Ok((
        Called {
            tool,
            arguments,
            source,
            result,
            took,
            used_upstream,
        },
        account,
    ))
}

pub fn account(tool: &Tool, verdict: &Finding, attempt: &Attempt) -> ToolReport {
    if verdict.status == Status::Pass && !attempt.is_clean {
        return ToolReport::new(
            &tool.name,
            ToolState::Failed,
            "a message during the call broke the protocol",
        );
    }
    upstream::with_operations(ToolReport::called(&tool.name, verdict), &attempt.exchanges)
}

/// The verdict on a call, of which a pass verifies the tool, and any warnings beside it.
pub async fn judge(
    run: &ServerRun<'_>,
    tool: &Arc<Tool>,
    source: Source,
    arguments: &Value,
    attempt: &Attempt,
) -> (Finding, Vec<Finding>) {
    let output_schema = &tool.definition["outputSchema"];
    let properties = &tool.definition["inputSchema"]["properties"];
    let takes_arguments = entries(properties)
        .chain(entries(arguments))
        .next()
        .is_some();
    let may_refuse = source == Source::Generated && (takes_arguments || output_schema.is_null());
    let advice = match refuses_our_folder(run, arguments, attempt) {
        true => {
            format!("{TO_VERIFY}name {TMP} in its command or `env` as the folder that it may use")
        }
        false => format!("{TO_VERIFY}{}", vouch_hint(run, &tool.name, arguments)),
    };
    let asked = Asked {
        check: &tool::CALL,
        arguments,
        output_schema,
        source,
        if_refused: may_refuse.then_some(&advice),
    };
    let generated = (source == Source::Generated).then_some(arguments);
    let mut remarks = upstream::against_description(&attempt.exchanges, generated);
    let mut verdict = match attempt.success(run, asked) {
        Ok(result) => {
            remarks.extend(output::judge_text(result));
            let is_vouched = source == Source::Configured;
            match upstream::despite_a_miss(&attempt.exchanges, is_vouched, &run.record_command()) {
                Some(miss) if miss.status == Status::Fail => miss,
                miss => {
                    remarks.extend(miss);
                    tool.judge_result(result).await
                }
            }
        }
        Err(finding) => match tool
            .refuses(arguments)
            .await
            .filter(|_| attempt.error.is_some())
        {
            Some(violation) => finding.detail(format!(
                "the arguments do not meet the inputSchema at {violation}"
            )),
            None => finding,
        },
    };
    if let (Ok(result), true) = (&attempt.reply, attempt.is_unflagged) {
        // Clients hold it to the schema, as they do any success.
        let as_success = tool.judge_result(result).await;
        if as_success.status == Status::Fail && verdict.status != Status::Fail {
            verdict = as_success;
        }
        remarks.extend(unflagged_warning(run, attempt).filter(|_| verdict.status != Status::Fail));
    }
    if verdict.status > Status::Pass {
        verdict = verdict.detail(format!("arguments: {}", brief(arguments)));
    }
    (verdict, remarks)
}

/// Whether a server that was never told of `{tmp}` keeps to folders of its own.
fn refuses_our_folder(run: &ServerRun, arguments: &Value, attempt: &Attempt) -> bool {
    let refusal =
        || compiled!(r"(?i)\b(?:outside|not (?:with)?in)\b[^\n]{0,30}\b(?:allowed|root|workspace)");
    matches!(&run.endpoint, Endpoint::Stdio(command) if !command.mentions(TMP))
        && attempt
            .error
            .as_ref()
            .is_some_and(|text| arguments.to_string().contains(TMP) && refusal().is_match(text))
}

pub fn unflagged_warning(run: &ServerRun, attempt: &Attempt) -> Option<Finding> {
    let text = attempt
        .error
        .as_ref()
        .filter(|_| attempt.is_unflagged && !attempt.met_live_outage(run))?;
    let message =
        "the result reports a failure, but isError is not set, so hosts take it for a success";
    Some(tool::IS_ERROR.warn(message).detail(excerpt(text, 300)))
}

async fn not_called(run: &ServerRun<'_>, tool: &Arc<Tool>, reason: &str) -> Finding {
    if reason == ONLY_AS_A_TASK {
        let message = format!("not called: {reason}; excuse it in `except`");
        return tool::NOT_CALLED.skip(message).about(&tool.name);
    }
    if consent::bars_args(run, &tool.definition) {
        let remedy = match run.smoke_command {
            Some(_) => "call it in a test with `allow = [\"unconfined\"]`",
            None => "give it --args, without --sandbox",
        };
        let message =
            format!("not called: {reason}{TO_VERIFY}run where the sandbox works, or {remedy}");
        return tool::NOT_CALLED.skip(message).about(&tool.name);
    }
    let arguments = arguments::suggest(tool).await.unwrap_or_else(|_| {
        let required = crate::json::items(&tool.definition["inputSchema"]["required"]);
        required
            .filter_map(|name| Some((name.as_str()?, json!("…"))))
            .collect()
    });
    let sandbox = match run.smoke_command {
        _ if !run.could_be_sandboxed() => "",
        Some(_) => "set `sandbox = true`, or ",
        None => "use --sandbox, or ",
    };
    let hint = vouch_hint(run, &tool.name, &arguments);
    tool::NOT_CALLED
        .skip(format!("not called: {reason}{TO_VERIFY}{sandbox}{hint}"))
        .about(&tool.name)
}

/// The line of config, or the flag, that vouches for arguments like these.
fn vouch_hint(run: &ServerRun, name: &str, arguments: &Value) -> String {
    let line = match run.smoke_command {
        None => format!("--args {}", shell_line(&[format!("{name}={arguments}")])),
        Some(_) => format!(
            "args.{} = {}",
            crate::config::toml_key(name),
            crate::config::toml_arguments(arguments)
        ),
    };
    format!("give arguments that work: {}", excerpt(&line, 2000))
}
