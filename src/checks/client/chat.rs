//! Whether a client carries tools, calls and results between the mock and a stand-in model.

use serde_json::Value;

use super::model::{ToolUse, names_tool};
use super::record::RunRecord;
use crate::config::Chat;
use crate::json::{entries, items, shortened};
use crate::mcp::definitions::Sender;
use crate::mock::notes::{TOOLS, marker};
use crate::outcome::catalogue::{client, upstream};
use crate::outcome::{Finding, Status, has_failure};
use crate::upstream::{Exchange, Outcome};

/// A call that the fixtures make the model ask for, and that the client must carry out.
pub struct Expected {
    tool: &'static str,
    asked: ToolUse,
    marker: String,
}

/// Without `expect_calls`, whatever the model asks of the mock is expected.
pub fn expectations(chat: &Chat, uses: Vec<ToolUse>) -> Result<Vec<Expected>, Finding> {
    let (mut expected, wanted) = (Vec::new(), &chat.expect_calls);
    let is_wanted = |tool: &str| wanted.is_empty() || wanted.iter().any(|it| it == tool);
    for asked in uses {
        let is_named = |(tool, _): &(&str, &str)| names_tool(&asked.name, tool) && is_wanted(tool);
        let Some((tool, key)) = TOOLS.into_iter().find(is_named) else {
            continue;
        };
        let Some(argument) = asked.input[key].as_str() else {
            return Err(upstream::FIXTURE.fail(format!(
                "the fixtures make the model call `{tool}` without the string `{key}`"
            )));
        };
        expected.push(Expected {
            tool,
            marker: marker(tool, argument),
            asked,
        });
    }
    let name = &chat.upstream.name;
    let offered = TOOLS
        .map(|(tool, key)| format!("`{tool}({key})`"))
        .join(" and ");
    match chat.expect_calls.iter().find(|tool| expected.iter().all(|it| it.tool != *tool)) {
        Some(tool) => Err(upstream::FIXTURE.fail(format!("`expect_calls` has `{tool}`, but no fixture of `{name}` makes the model ask the mock for it; the mock has {offered}"))),
        None => Ok(expected),
    }
}

pub fn judge(
    run: &RunRecord,
    chat: &Chat,
    expected: &[Expected],
    exchanges: &[Exchange],
) -> Vec<Finding> {
    let mut findings = run.faults_of(Sender::Client);
    if has_failure(&findings) {
        return findings;
    }
    let answered = (exchanges.iter()).filter(|it| matches!(it.outcome, Outcome::Answered(_)));
    let bodies = answered.flat_map(|it| serde_json::from_slice::<Value>(&it.body));
    let requests: Vec<_> = bodies.filter(|body| body["messages"].is_array()).collect();
    let mut verdicts = Vec::new();
    if run.has_listed_tools() && requests.is_empty() {
        verdicts.push(never_asked(run, chat, exchanges));
    } else if run.has_listed_tools() {
        verdicts.push(offer(run, &requests));
        for each in expected {
            let call = call(run, each);
            let was_made = call.status == Status::Pass;
            verdicts.push(call);
            verdicts.extend(was_made.then(|| result(run, &requests, each)));
        }
    }
    if verdicts.iter().all(|it| it.status == Status::Pass) {
        findings.extend(run.basic_failure());
    }
    findings.extend(verdicts.into_iter().map(|finding| match finding.status {
        Status::Pass => finding,
        _ => run.with_output(finding.detail(format!("the client {}", run.ending()))),
    }));
    findings
}

/// Adds the stand-in's refusal of a request, in place of what only follows from it.
pub fn blame_refusal(
    findings: &mut Vec<Finding>,
    run: &RunRecord,
    reason: &str,
    exchanges: &[Exchange],
) {
    let never_began = exchanges
        .iter()
        .all(|it| it.outcome != Outcome::Answered(200));
    findings.retain(|it| it.id != client::EXIT.id && !(never_began && it.id.starts_with("chat.")));
    if !findings
        .iter()
        .any(|it| it.id == client::CHAT_RESULT.id && it.status == Status::Fail)
    {
        let message = format!("the Messages API would refuse the client's request: {reason}");
        findings.push(run.with_output(client::CHAT_REQUEST.fail(message)));
    }
}

/// The scenario's own findings, and if the client met it, what then went wrong in the chat.
pub fn in_scenario(mut own: Vec<Finding>, of_chat: Vec<Finding>) -> Vec<Finding> {
    let is_met = |it: &Finding| it.status == Status::Pass && it.id != client::EXIT.id;
    if own.iter().any(is_met) {
        own.extend(of_chat.into_iter().filter(|it| it.status != Status::Pass));
    }
    own
}

fn never_asked(run: &RunRecord, chat: &Chat, exchanges: &[Exchange]) -> Finding {
    let name = &chat.upstream.name;
    let unmatched = exchanges.iter().find(|it| it.outcome == Outcome::NoFixture);
    match (unmatched, &chat.upstream.env) {
        (Some(Exchange { request, .. }), _) => upstream::FIXTURE.fail(format!("`{name}` has no fixture for the client's request `{request}`")),
        (None, Some(variable)) => client::CHAT_OFFER.fail(format!(
            "the client never asked the model at `{variable}`, and {}; it may need a key in `chat.env` or a query in `chat.stdin`",
            run.ending()
        )),
        (None, None) => crate::checks::upstream::unreached(format!(
            "no request of the client's reached the stand-in for `{name}`; name the variable that holds its base URL in the upstream's `env`"
        )),
    }
}

fn offer(run: &RunRecord, requests: &[Value]) -> Finding {
    for listed in run.pages().flat_map(|page| items(&page["tools"])) {
        let name = listed["name"].as_str().unwrap_or_default();
        let mut offered = requests.iter().flat_map(|request| items(&request["tools"]));
        let is_it = |tool: &&Value| tool["name"].as_str().is_some_and(|it| names_tool(it, name));
        let fail = |problem| client::CHAT_OFFER.fail(format!("the client {problem}"));
        let Some(tool) = offered.find(is_it) else {
            return fail(format!("did not offer `{name}` to the model"));
        };
        if let Some(path) = lost_from_schema(&listed["inputSchema"], &tool["input_schema"]) {
            let problem = format!(
                "offered `{name}` without its schema: `input_schema{path}` is missing or changed"
            );
            return fail(problem).detail(shortened(tool, 600));
        }
    }
    client::CHAT_OFFER.pass("the client offered every tool with its schema")
}

/// Only what a model needs is compared, since clients may drop keywords that it does not.
fn lost_from_schema(listed: &Value, offered: &Value) -> Option<String> {
    let properties = entries(&listed["properties"]);
    let types = properties.map(|(name, _)| format!("/properties/{name}/type"));
    let mut needed = (["/type".into()].into_iter().chain(types)).chain(["/required".into()]);
    let lost = needed.find(|pointer| listed.pointer(pointer) != offered.pointer(pointer))?;
    Some(lost.replace('/', "."))
}

fn call(run: &RunRecord, Expected { tool, asked, .. }: &Expected) -> Finding {
    let calls = (run.calls_of("tools/call")).filter(|call| call.params["name"] == *tool);
    let sent: Vec<_> = calls.map(|call| &call.params["arguments"]).collect();
    let input = &asked.input;
    match sent.first() {
        _ if sent.contains(&input) => {
            client::CHAT_CALL.pass(format!("the client called `{tool}` with {input}"))
        }
        Some(other) => client::CHAT_CALL.fail(format!(
            "the client called `{tool}` with the arguments {}, but the model gave {input}",
            shortened(other, 100)
        )),
        None => client::CHAT_CALL.fail(format!(
            "the client never called `{tool}`, which the model asked for"
        )),
    }
}

fn result(run: &RunRecord, requests: &[Value], expected: &Expected) -> Finding {
    let (tool, id, marker) = (expected.tool, expected.asked.id.as_str(), &expected.marker);
    let fail = |problem| client::CHAT_RESULT.fail(format!("the client {problem}"));
    let is_the_result =
        |block: &Value| block["type"] == "tool_result" && block["tool_use_id"] == id;
    let is_the_use = |block: &Value| block["type"] == "tool_use" && block["id"] == id;
    let found = requests.iter().find_map(|request| {
        let turns = request["messages"].as_array()?;
        turns.iter().enumerate().find_map(|(at, turn)| {
            let block = items(&turn["content"]).find(|block| is_the_result(block))?;
            Some((&turns[..at], turn, block))
        })
    });
    let Some((earlier, turn, block)) = found else {
        return fail(
            match requests.iter().any(|it| it.to_string().contains(marker)) {
                true => format!(
                    "sent the result of `{tool}` to the model, but not as a `tool_result` with the `tool_use_id` {id}"
                ),
                false => format!("never sent the result of `{tool}` back to the model"),
            },
        );
    };
    let content = &block["content"];
    let is_blocks = content.is_array() && items(content).all(|part| part["type"].is_string());
    // The API joins neighbouring turns of one role.
    let before = earlier.iter().rev().skip_while(|it| it["role"] == "user");
    let models_turns = before.take_while(|turn| turn["role"] == "assistant");
    let mut models_blocks = models_turns.flat_map(|turn| items(&turn["content"]));
    let mut results = run
        .calls_of("tools/call")
        .filter(|it| it.params["name"] == tool);
    let has_failed = results.any(|call| call.result().is_some_and(|it| it["isError"] == true));
    let holds_result = content.to_string().contains(marker);
    let problem = if has_failed && !holds_result && block["is_error"] == true {
        return client::CHAT_RESULT.warn(format!(
            "the client told the model that `{tool}` failed, but not the text that says why"
        ));
    } else if !holds_result {
        format!("sent a `tool_result` for {id} that does not hold the result of `{tool}`")
    } else if !content.is_string() && !is_blocks {
        format!(
            "sent the result of `{tool}` as raw JSON, but a `tool_result` holds a string or content blocks"
        )
    } else if block["is_error"] == true && !has_failed {
        format!("marked the successful result of `{tool}` with `is_error`")
    } else if turn["role"] != "user" || !models_blocks.any(is_the_use) {
        format!(
            "sent the result of `{tool}`, but not in a user turn right after the model's turn with the `tool_use` {id}"
        )
    } else {
        let message = format!("the result of `{tool}` reached the model as {id}");
        return client::CHAT_RESULT.pass(message);
    };
    fail(problem).detail(shortened(block, 600))
}
