//! The runner as a long-lived MCP server on stdio.

mod results;
mod tools;

use std::cell::Cell;
use std::collections::HashMap;
use std::path::PathBuf;

use futures_util::future::{AbortHandle, abortable};
use futures_util::stream::{FuturesUnordered, StreamExt};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tools::Tools;

use crate::mcp::RpcError;
use crate::mcp::framing::{self, Lines};
use crate::mcp::serving::{Connection, Identity, Request, Routed, notification};

const INSTRUCTIONS: &str = "Call `run` after each edit to an MCP server or client of this project. \
    Call `explain` with the id of a check that you do not understand.";

/// Serves until stdin ends. Dropping the future ends every child.
pub async fn serve(config: PathBuf, smoke_command: Vec<String>, prewarm: bool) {
    let tools = Tools::new(config, smoke_command);
    let (outbox, mut queued) = mpsc::unbounded_channel::<Value>();
    let writing = async {
        let mut stdout = tokio::io::stdout();
        while let Some(message) = queued.recv().await
            && stdout.write_all(&framing::encode(&message)).await.is_ok()
            && stdout.flush().await.is_ok()
        {}
    };
    let warming = async {
        if prewarm {
            tools.prewarm().await;
        }
        std::future::pending().await
    };
    let serving = async {
        tokio::select! {
            biased;
            () = warming => {}
            () = answer_all(&tools, outbox) => {}
        }
    };
    tokio::join!(serving, writing);
}

async fn answer_all(tools: &Tools, outbox: mpsc::UnboundedSender<Value>) {
    let send = |message: Value| drop(outbox.send(message));
    let identity = Identity {
        instructions: Some(INSTRUCTIONS.into()),
        ..Identity::new("mcp-smoke", json!({"tools": {}}))
    };
    let mut connection = Connection::new(identity);
    let mut lines = Lines::new(tokio::io::stdin());
    let mut in_flight = FuturesUnordered::new();
    let mut cancellers: HashMap<String, AbortHandle> = HashMap::new();
    loop {
        let line = tokio::select! {
            biased;
            Some(finished) = in_flight.next() => {
                if let Ok(reply) = finished {
                    let reply: Value = reply;
                    cancellers.remove(&reply["id"].to_string());
                    send(reply);
                }
                continue;
            }
            line = lines.next() => line,
        };
        let Some(line) = line else { return };
        let message = match line.and_then(|line| framing::parse(&line)) {
            Ok(message) => message,
            Err(garbage) => {
                send(RpcError::unreadable(&garbage).reply_to(&Value::Null));
                continue;
            }
        };
        match connection.receive(&message) {
            Routed::Reply(reply) => send(reply),
            Routed::Request(request) => {
                let id = request.id.to_string();
                let (answering, canceller) = abortable(answer(tools, request, &send));
                cancellers.insert(id, canceller);
                in_flight.push(answering);
            }
            Routed::Nothing if message["method"] == "notifications/cancelled" => {
                cancellers
                    .remove(&message["params"]["requestId"].to_string())
                    .inspect(AbortHandle::abort);
            }
            Routed::Nothing => {}
        }
    }
}

async fn answer(tools: &Tools, request: Request, send: &impl Fn(Value)) -> Value {
    let params = &request.params;
    let steps = Cell::new(0_u64);
    let progress = |message: String| {
        if let Some(token) = params["_meta"].get("progressToken") {
            steps.set(steps.get() + 1);
            send(notification(
                "notifications/progress",
                json!({"progressToken": token, "progress": steps.get(), "message": message}),
            ));
        }
    };
    request.reply(match request.method.as_str() {
        "tools/list" => Ok(json!({"tools": tools::definitions()})),
        "tools/call" => {
            tools
                .call(
                    params["name"].as_str().unwrap_or_default(),
                    &params["arguments"],
                    &progress,
                )
                .await
        }
        other => Err(RpcError::method_not_found(other)),
    })
}
