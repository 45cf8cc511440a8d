//! Probes that only HTTP has.

use http::HeaderValue;
use http::header::ORIGIN;
use serde_json::json;

use crate::checks::server::driver::Driver;
use crate::mcp::client::{Failure, Reply};
use crate::outcome::Finding;
use crate::outcome::catalogue::wire;

const FOREIGN_ORIGIN: &str = "https://elsewhere.example";

pub async fn run(server: &mut Driver<'_>) -> Option<()> {
    let method = server.harmless_method();
    let session = server.live().await?;
    let headers = &mut session.http()?.standing_headers;
    let usual = headers.clone();
    headers.insert(ORIGIN, HeaderValue::from_static(FOREIGN_ORIGIN));
    let verdict = judge_origin(session.request(method, json!({})).await);
    session.http()?.standing_headers = usual;
    let mut ended = None;
    if verdict.is_ok() && session.http()?.end_session().await {
        let _ = session.request(method, json!({})).await;
        ended = Some(judge_ended_session(session.last_status()));
        server.close().await;
    }
    server.note_anomalies("");
    server
        .record(
            &wire::ORIGIN,
            "",
            "a request with a foreign Origin",
            verdict,
        )
        .await;
    server.add(ended);
    Some(())
}

fn judge_origin(reply: Reply) -> Result<Finding, Failure> {
    match reply {
        Ok(_) => Ok(wire::ORIGIN.warn(format!(
            "the server serves a request with Origin: {FOREIGN_ORIGIN}, so any web page may reach it; answer 403"
        ))),
        Err(failure @ (Failure::Exited(_) | Failure::TimedOut)) => Err(failure),
        Err(_) => Ok(wire::ORIGIN.pass("refuses a foreign Origin")),
    }
}

fn judge_ended_session(status: Option<u16>) -> Finding {
    let got = match status {
        Some(404) => return wire::SESSION.pass("answers 404 for an ended session"),
        Some(status) => format!("HTTP {status}"),
        None => "no answer".to_owned(),
    };
    wire::SESSION.warn(format!(
        "a request in an ended session gets {got}, not the 404 that tells clients to start a new one"
    ))
}
