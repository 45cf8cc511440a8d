//! The prompt and the tool-use loop.

use std::{io::Write, time::Duration};

use anyhow::{Context, Result, ensure};
use rmcp::model::{CallToolRequestParams, JsonObject, Tool};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader, stdin};
use tokio::time::timeout;

use crate::{Session, claude::Claude};

const MAX_ROUNDS: usize = 10;
const TOOL_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text {
        text: String,
    },
    ToolUse {
        id: String,
        name: String,
        input: JsonObject,
    },
    #[serde(other)]
    Other,
}

pub async fn run(claude: &Claude, session: &Session, tools: &[Tool]) -> Result<()> {
    println!("Type a query, or quit.");
    let mut lines = BufReader::new(stdin()).lines();
    let mut messages = Vec::new();
    loop {
        print!("> ");
        std::io::stdout().flush()?;
        match lines.next_line().await?.as_deref().map(str::trim) {
            None => return Ok(()),
            Some(query) if query.eq_ignore_ascii_case("quit") => return Ok(()),
            Some("") => {}
            Some(query) => answer(claude, session, tools, &mut messages, query).await?,
        }
    }
}

/// Asks Claude, and runs the tools that it picks until it needs no more.
/// `messages` is the conversation so far.
async fn answer(
    claude: &Claude,
    session: &Session,
    tools: &[Tool],
    messages: &mut Vec<Value>,
    query: &str,
) -> Result<()> {
    let start = messages.len();
    messages.push(json!({"role": "user", "content": query}));
    for _ in 0..MAX_ROUNDS {
        let reply = claude.reply(messages, tools).await;
        let reply = reply.context("asking Claude")?;
        let (mut said, mut results) = (String::new(), Vec::new());
        for block in &reply.content {
            match Block::deserialize(block)? {
                Block::Text { text } => {
                    println!("{text}");
                    said += &text;
                }
                // In a reply that was cut short, a call may be incomplete.
                Block::ToolUse { id, name, input } if reply.stop_reason == "tool_use" => {
                    println!("[Calling {name} with {}]", json!(input));
                    results.push(tool_result(&id, call_tool(session, name, input).await));
                }
                _ => {}
            }
        }
        if results.is_empty() {
            if reply.stop_reason != "end_turn" {
                println!("[Claude stopped early: {}]", reply.stop_reason);
            }
            if reply.stop_reason == "refusal" {
                messages.truncate(start); // Or it would be refused again.
            } else if !said.trim().is_empty() {
                messages.push(json!({"role": "assistant", "content": said}));
            }
            return Ok(());
        }
        messages.push(json!({"role": "assistant", "content": reply.content}));
        messages.push(json!({"role": "user", "content": results}));
    }
    println!("[Stopped after {MAX_ROUNDS} rounds of tool calls]");
    Ok(())
}

async fn call_tool(session: &Session, name: String, input: JsonObject) -> Result<String> {
    let call = CallToolRequestParams::new(name).with_arguments(input);
    let result = timeout(TOOL_TIMEOUT, session.call_tool(call)).await??;
    let texts = result.content.iter().filter_map(|block| block.as_text());
    let texts: Vec<&str> = texts.map(|block| block.text.as_str()).collect();
    let text = texts.join("\n");
    ensure!(result.is_error != Some(true), "{text}");
    Ok(result.structured_content.map_or(text, |v| v.to_string()))
}

/// Failures go back too, so that Claude can correct its call.
fn tool_result(id: &str, outcome: Result<String>) -> Value {
    let is_error = outcome.is_err();
    let text = outcome.unwrap_or_else(|error| format!("{error:#}"));
    // The Messages API refuses an error with no content.
    let text = if text.trim().is_empty() {
        "(no text)"
    } else {
        &text
    };
    json!({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error})
}
