//! Whether a client carries tools, calls and results between the mock and a stand-in model.

use serde_json::Value;

use super::model::{ToolUse, names_tool};
use super::trial::Trial;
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
    let mut expected = Vec::new();
    for asked in uses {
        let is_wanted = |tool: &str| {
            chat.expect_calls.is_empty() || chat.expect_calls.iter().any(|it| it == tool)
        };
        let Some((tool, key)) = TOOLS
            .into_iter()
            .find(|(tool, _)| names_tool(&asked.name, tool) && is_wanted(tool))
        else {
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
    trial: &Trial,
    chat: &Chat,
    expected: &[Expected],
    exchanges: &[Exchange],
) -> Vec<Finding> {
    let mut findings = trial.faults_of(Sender::Client);
    if has_failure(&findings) {
        return findings;
    }
    let bodies = exchanges
        .iter()
        .filter(|it| matches!(it.outcome, Outcome::Answered(_)));
    let bodies = bodies.flat_map(|it| serde_json::from_slice::<Value>(&it.body));
    let requests: Vec<_> = bodies.filter(|body| body["messages"].is_array()).collect();
    let mut verdicts = Vec::new();
    if trial.has_listed_tools() && requests.is_empty() {
        verdicts.push(unasked(trial, chat, exchanges));
    } else if trial.has_listed_tools() {
        verdicts.push(offer(trial, &requests));
        for each in expected {
            let call = call(trial, each);
            let was_made = call.status == Status::Pass;
            verdicts.push(call);
            verdicts.extend(was_made.then(|| result(&requests, each)));
        }
    }
    if verdicts.iter().all(|it| it.status == Status::Pass) {
        findings.extend(trial.shortfall());
    }
    findings.extend(verdicts.into_iter().map(|finding| match finding.status {
        Status::Pass => finding,
        _ => trial.with_output(finding.detail(format!("the client {}", trial.ending()))),
    }));
    findings
}

fn unasked(trial: &Trial, chat: &Chat, exchanges: &[Exchange]) -> Finding {
    let name = &chat.upstream.name;
    let unmatched = exchanges.iter().find(|it| it.outcome == Outcome::NoFixture);
    match (unmatched, &chat.upstream.env) {
        (Some(Exchange { request, .. }), _) => upstream::FIXTURE.fail(format!("`{name}` has no fixture for the client's request `{request}`")),
        (None, Some(variable)) => client::CHAT_OFFER.fail(format!(
            "the client never asked the model at `{variable}`, and {}; it may need a key in `chat.env` or a query in `chat.stdin`",
            trial.ending()
        )),
        (None, None) => upstream::INTERCEPT.skip(format!(
            "no request of the client's reached the stand-in for `{name}`; name the variable that holds its base URL in the upstream's `env`"
        )),
    }
}

fn offer(trial: &Trial, requests: &[Value]) -> Finding {
    let pages = trial
        .calls_of("tools/list")
        .filter_map(|call| call.result());
    for listed in pages.flat_map(|page| items(&page["tools"])) {
        let name = listed["name"].as_str().unwrap_or_default();
        let mut offered = requests.iter().flat_map(|request| items(&request["tools"]));
        let Some(tool) =
            offered.find(|tool| tool["name"].as_str().is_some_and(|it| names_tool(it, name)))
        else {
            return client::CHAT_OFFER
                .fail(format!("the client did not offer `{name}` to the model"));
        };
        if let Some(path) = lost_from_schema(&listed["inputSchema"], &tool["input_schema"]) {
            let message = format!(
                "the client offered `{name}` without its schema: `input_schema{path}` is missing or changed"
            );
            return client::CHAT_OFFER
                .fail(message)
                .detail(shortened(tool, 600));
        }
    }
    client::CHAT_OFFER.pass("the client offered every tool with its schema")
}

/// Only what a model needs is compared, since clients may drop keywords that it does not.
fn lost_from_schema(listed: &Value, offered: &Value) -> Option<String> {
    let properties = entries(&listed["properties"]);
    let types = properties.map(|(name, _)| format!("/properties/{name}/type"));
    let mut needed = ["/type".to_owned()]
        .into_iter()
        .chain(types)
        .chain(["/required".to_owned()]);
    let lost = needed.find(|pointer| listed.pointer(pointer) != offered.pointer(pointer))?;
    Some(lost.replace('/', "."))
}

fn call(trial: &Trial, Expected { tool, asked, .. }: &Expected) -> Finding {
    let calls = trial
        .calls_of("tools/call")
        .filter(|call| call.params["name"] == *tool);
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

fn result(
    requests: &[Value],
    Expected {
        tool,
        asked,
        marker,
    }: &Expected,
) -> Finding {
    let id = asked.id.as_str();
    let fail = |problem: &str| client::CHAT_RESULT.fail(format!("the client {problem}"));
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
        return if requests
            .iter()
            .any(|request| request.to_string().contains(marker))
        {
            fail(&format!(
                "sent the result of `{tool}` to the model, but not as a `tool_result` with the `tool_use_id` {id}"
            ))
        } else {
            fail(&format!(
                "never sent the result of `{tool}` back to the model"
            ))
        };
    };
    let content = &block["content"];
    let is_blocks = content.is_array() && items(content).all(|part| part["type"].is_string());
    // The API joins neighbouring turns of one role.
    let before = earlier
        .iter()
        .rev()
        .skip_while(|turn| turn["role"] == "user");
    let mut models_turn = before
        .take_while(|turn| turn["role"] == "assistant")
        .flat_map(|turn| items(&turn["content"]));
    let finding = if !content.to_string().contains(marker) {
        fail(&format!(
            "sent a `tool_result` for {id} that does not hold the result of `{tool}`"
        ))
    } else if !content.is_string() && !is_blocks {
        fail(&format!(
            "sent the result of `{tool}` as raw JSON, but a `tool_result` holds a string or content blocks"
        ))
    } else if block["is_error"] == true {
        fail(&format!(
            "marked the successful result of `{tool}` with `is_error`"
        ))
    } else if turn["role"] != "user" || !models_turn.any(is_the_use) {
        fail(&format!(
            "sent the result of `{tool}`, but not in a user turn right after the model's turn with the `tool_use` {id}"
        ))
    } else {
        return client::CHAT_RESULT
            .pass(format!("the result of `{tool}` reached the model as {id}"));
    };
    finding.detail(shortened(block, 600))
}
