//! The mock on this process's standard streams.

use std::io;
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncWriteExt, Stdout};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use super::journal::{Event, STDIO};
use super::piece::Pieces;
use super::{Mock, Piece, Reaction, Scenario, large};
use crate::mcp::RpcError;
use crate::mcp::definitions::Sender;
use crate::mcp::framing::{self, Garbage};

pub const FLOOD_LINE: &str = "mock: this line is one of many that fill the stderr pipe.......\n";
const FLOOD_SIZE: usize = 256 << 10;
/// An instant reply would hide that a client did not wait for it.
const OBSERVED_DELAY: Duration = Duration::from_millis(10);
/// After notifications, to show whether a client takes one of them for the reply.
const REPLY_DELAY: Duration = Duration::from_millis(100);
const BACKLOG: usize = 1024;

/// Serves until the client closes either stream, or the scenario ends the server.
pub async fn serve(mock: &Mock) {
    let (queue, reactions) = mpsc::channel(BACKLOG);
    let reading = async {
        read(mock, queue).await;
        std::future::pending().await
    };
    tokio::select! {
        () = reading => {}
        () = write(mock, reactions) => {}
    }
}

async fn read(mock: &Mock, queue: mpsc::Sender<(Instant, Reaction)>) {
    let mut input = Pieces::new(tokio::io::stdin());
    let mut connection = mock.connect();
    while let Some(piece) = input.next().await {
        mock.journal.record_piece(Sender::Client, &piece);
        let parsed = match piece {
            Piece::Line(line) => framing::parse(&line),
            Piece::Stalled(_) => continue,
            Piece::TooLarge => Err(Garbage::TooLarge),
        };
        let reaction = match parsed {
            Ok(message)
                if message["method"] == "notifications/initialized"
                    && message.get("id").is_none() =>
            {
                Reaction::Send(mock.push().into_iter().collect())
            }
            Ok(message) => mock.react(&mut connection, &message),
            Err(_) if mock.scenario == Scenario::Silent => continue,
            Err(garbage) => {
                Reaction::Send(vec![RpcError::unreadable(&garbage).reply_to(&Value::Null)])
            }
        };
        let _ = queue.send((Instant::now(), reaction)).await;
    }
    mock.journal.record(STDIO, Event::ClientClosed);
}

async fn write(mock: &Mock, mut reactions: mpsc::Receiver<(Instant, Reaction)>) {
    let mut output = tokio::io::stdout();
    let mut must_flood = mock.scenario == Scenario::StderrFlood;
    while let Some((arrival, Reaction::Send(messages) | Reaction::Hold(messages))) =
        reactions.recv().await
    {
        if mock.journal.is_kept() {
            sleep_until(arrival + OBSERVED_DELAY).await;
        }
        if std::mem::take(&mut must_flood) {
            flood(mock).await;
        }
        for (index, message) in messages.iter().enumerate() {
            if index > 0 && message.get("id").is_some() {
                sleep(REPLY_DELAY).await;
            }
            if send(mock, &mut output, message).await.is_err() {
                return mock.journal.record(STDIO, Event::Undelivered);
            }
        }
    }
}

async fn send(mock: &Mock, output: &mut Stdout, message: &Value) -> io::Result<()> {
    let line = format!("{message}\n");
    // First, so that it precedes whatever the client does about it.
    mock.journal
        .record_bytes(STDIO, Sender::Server, line.as_bytes());
    for (index, piece) in mock.pieces(line).iter().enumerate() {
        if index > 0 {
            sleep(large::PAUSE).await;
        }
        output.write_all(piece).await?;
        output.flush().await?;
    }
    Ok(())
}

async fn flood(mock: &Mock) {
    mock.journal.record(STDIO, Event::FloodBegan);
    let text = FLOOD_LINE.repeat(FLOOD_SIZE.div_ceil(FLOOD_LINE.len()));
    let mut stderr = tokio::io::stderr();
    if stderr.write_all(text.as_bytes()).await.is_ok() && stderr.flush().await.is_ok() {
        mock.journal.record(STDIO, Event::FloodEnded);
    }
}
