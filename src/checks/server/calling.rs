//! Calls the tools that the policy allows, and judges each call.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::attempt::{self, Asked, Attempt};
use super::definition::{self, Tool};
use super::driver::Driver;
use super::policy::{self, Decision, Source};
use super::{ServerRun, call_error, output};
use crate::json::entries;
use crate::mcp::client::{Endpoint, brief};
use crate::mcp::observation::Call;
use crate::outcome::catalogue::{tool, upstream};
use crate::outcome::{Finding, Status};
use crate::schema;
use crate::text::{excerpt, shell_line};

/// A call that was made, for the probes that build on it.
pub struct Called {
    pub tool: Arc<Tool>,
    pub arguments: Value,
    /// Where it verified the tool.
    pub result: Option<Value>,
    pub used_upstream: bool,
}

pub async fn call_tools(server: &mut Driver<'_>, listed: &[Value]) -> Vec<Called> {
    let run = server.run;
    let header_breach = server.is_modern().then_some(match run.endpoint {
        Endpoint::Http(_) => Status::Fail,
        Endpoint::Stdio(_) => Status::Warn,
    });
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
    let (mut names, mut called) = (HashSet::new(), Vec::new());
    for definition in listed.iter().filter(|tool| tool["name"].is_string()) {
        let definition = definition.clone();
        let (tool, findings) =
            schema::off_thread(move || definition::compile(definition, header_breach)).await;
        server.add(findings);
        let is_chosen =
            |tool: &Tool| run.only_tools.is_empty() || run.only_tools.contains(&tool.name);
        let Some(tool) = tool.filter(|tool| names.insert(tool.name.clone()) && is_chosen(tool))
        else {
            continue;
        };
        let tool = Arc::new(tool);
        let plans = given.remove(tool.name.as_str());
        for (source, arguments) in plans.unwrap_or_else(|| vec![(Source::Generated, None)]) {
            match call_if_allowed(server, &tool, source, arguments).await {
                Ok(call) => called.extend(call),
                Err(reason) => {
                    let hint = vouch_hint(run, &tool.name, &json!({}));
                    let finding = tool::NOT_CALLED.skip(format!("not called: {reason}; {hint}"));
                    server.add([finding.about(&tool.name)]);
                }
            }
        }
    }
    called
}

async fn call_if_allowed(
    server: &mut Driver<'_>,
    tool: &Arc<Tool>,
    source: Source,
    arguments: Option<&Value>,
) -> Result<Option<Called>, String> {
    match policy::decide(server.run.call, &tool.definition, source) {
        Decision::Leave => return Ok(None),
        Decision::Skip(reason) => return Err(reason),
        Decision::Call if tool.definition["execution"]["taskSupport"] == "required" => {
            return Err("it runs only as a task, which a test client does not offer".into());
        }
        Decision::Call => {}
    }
    let arguments = match arguments {
        Some(arguments) => arguments.clone(),
        None => server.arguments.build(tool).await?,
    };
    let Some(attempt) = attempt::call(server, tool, &arguments).await else {
        return Ok(None);
    };
    let (verdict, remarks) = judge(server.run, tool, source, &arguments, &attempt).await;
    let is_verified = verdict.status == Status::Pass && attempt.is_clean;
    server.add(
        remarks
            .into_iter()
            .chain([verdict])
            .map(|it| it.about(&tool.name)),
    );
    let result = attempt.reply.ok().filter(|_| is_verified);
    if let Some(result) = result.as_ref().filter(|_| server.run.observe) {
        server.seen.calls.push(Call {
            tool: tool.name.clone(),
            arguments: arguments.clone(),
            result: result.clone(),
        });
    }
    Ok(Some(Called {
        tool: tool.clone(),
        arguments,
        result,
        used_upstream: !attempt.exchanges.is_empty(),
    }))
}

/// The verdict on a call, of which a pass verifies the tool, and any warnings beside it.
async fn judge(
    run: &ServerRun<'_>,
    tool: &Arc<Tool>,
    source: Source,
    arguments: &Value,
    attempt: &Attempt,
) -> (Finding, Vec<Finding>) {
    let properties = &tool.definition["inputSchema"]["properties"];
    let asked = Asked {
        check: &tool::CALL,
        request: "the call",
        output_schema: &tool.definition["outputSchema"],
        source,
        takes_arguments: entries(properties)
            .chain(entries(arguments))
            .next()
            .is_some(),
        vouch_hint: &vouch_hint(run, &tool.name, arguments),
    };
    let mut remarks = Vec::new();
    let mut verdict = match attempt.success(run, &asked) {
        Ok(result) => {
            remarks.extend(output::judge_text(result));
            let missed = call_error::missed_request(&attempt.exchanges, &run.record_command());
            remarks.extend(missed.map(|missed| {
                upstream::FIXTURE.warn(format!("the call reported success, although {missed}"))
            }));
            tool.judge_result(result).await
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
    if verdict.status > Status::Pass {
        verdict = verdict.detail(format!("arguments: {}", brief(arguments)));
    }
    (verdict, remarks)
}

/// The line of config, or the flag, that vouches for arguments like these.
fn vouch_hint(run: &ServerRun, name: &str, arguments: &Value) -> String {
    let line = match run.smoke_command {
        None => format!(
            "--args {}",
            shell_line(&[format!("{name}={}", brief(arguments))])
        ),
        Some(_) => {
            let is_bare = name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            let key = if is_bare {
                name.to_owned()
            } else {
                Value::from(name).to_string()
            };
            // TOML has no null, so such arguments are given as JSON text.
            let value =
                toml::Value::try_from(arguments).unwrap_or_else(|_| arguments.to_string().into());
            format!("args.{key} = {}", excerpt(&value.to_string(), 600))
        }
    };
    format!("to verify it, give arguments that work: {line}")
}
