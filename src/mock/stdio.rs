//! The mock on this process's standard streams.

use std::io;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use super::journal::{Event, Journal};
use super::large;
use super::scenario::Scenario;
use super::server::{Mock, Reaction, Session};
use crate::mcp::RpcError;
use crate::mcp::definitions::Sender;
use crate::mcp::framing::{self, Garbage, Lines};

pub const FLOOD_LINE: &str = "mock: this line is one of many that fill the stderr pipe.......\n";
const FLOOD_SIZE: usize = 256 << 10;
/// An instant reply would hide that a client did not wait for it.
const OBSERVED_DELAY: Duration = Duration::from_millis(10);
/// After notifications, to show whether a client takes one of them for the reply.
const REPLY_DELAY: Duration = Duration::from_millis(100);
const BACKLOG: usize = 1024;

/// Serves until the client closes either stream, or the scenario ends the server.
pub async fn serve(mock: &Mock) {
    let session = mock.new_session();
    let (queue, reactions) = mpsc::channel(BACKLOG);
    tokio::select! {
        never = read(mock, &session, queue).then(|()| std::future::pending()) => never,
        written = write(mock.scenario, &session, reactions) => if written.is_err() {
            session.journal.record(Event::Undelivered);
        }
    }
}

async fn read(mock: &Mock, session: &Session, queue: mpsc::Sender<(Instant, Reaction)>) {
    let mut input = Lines::new(tokio::io::stdin());
    while let Some(line) = session.journal.read_line(Sender::Client, &mut input).await {
        let parsed = line.and_then(|line| framing::parse(&line));
        let reaction = match &parsed {
            Ok(it) if it["method"] == "notifications/initialized" && it.get("id").is_none() => {
                Reaction::Send(mock.unprompted())
            }
            Ok(message) => mock.react(session, message).await,
            Err(_) if mock.scenario == Scenario::Silent => Reaction::Hold(Vec::new()),
            Err(error) => Reaction::Send(vec![RpcError::unreadable(error).reply_to(&Value::Null)]),
        };
        let _ = queue.send((Instant::now(), reaction)).await;
        if parsed == Err(Garbage::TooLarge) {
            break;
        }
    }
    session.journal.record(Event::ClientClosed);
    session.ended.cancel();
}

async fn write(
    scenario: Scenario,
    session: &Session,
    mut reactions: mpsc::Receiver<(Instant, Reaction)>,
) -> io::Result<()> {
    let (mut output, journal) = (tokio::io::stdout(), &session.journal);
    let mut must_flood = scenario == Scenario::StderrFlood;
    while let Some((arrival, Reaction::Send(messages) | Reaction::Hold(messages))) =
        reactions.recv().await
    {
        if journal.is_kept() {
            sleep_until(arrival + OBSERVED_DELAY).await;
        }
        if std::mem::take(&mut must_flood) {
            flood(journal).await;
        }
        for (index, message) in messages.iter().enumerate() {
            if index > 0 && message.get("id").is_some() {
                sleep(REPLY_DELAY).await;
            }
            let line = format!("{message}\n");
            // First, so that it precedes whatever the client does about it.
            journal.record_bytes(Sender::Server, line.as_bytes());
            let mut chunks = std::pin::pin!(large::chunks(scenario, line));
            while let Some(chunk) = chunks.next().await {
                output.write_all(&chunk).await?;
                output.flush().await?;
            }
            session.await_answer(message).await;
        }
    }
    Ok(())
}

async fn flood(journal: &Journal) {
    journal.record(Event::FloodBegan);
    let text = FLOOD_LINE.repeat(FLOOD_SIZE.div_ceil(FLOOD_LINE.len()));
    let mut stderr = tokio::io::stderr();
    if stderr.write_all(text.as_bytes()).await.is_ok() && stderr.flush().await.is_ok() {
        journal.record(Event::FloodEnded);
    }
}
