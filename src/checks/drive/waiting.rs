//! The wait for a reply, cut short where the server only retries a request that cannot succeed.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::driver::Driver;
use crate::checks::diagnose;
use crate::checks::trace::traffic;
use crate::mcp::client::{Failure, Reply, Ticket};
use crate::upstream::Exchange;

const POLL: Duration = Duration::from_millis(50);
/// After the first sign of an outage, and after each one once the server has used that up.
const FIRST_PATIENCE: Duration = Duration::from_secs(3);
const LATER_PATIENCE: Duration = Duration::from_millis(250);
/// The same after a guess, which a server may be polling for a state that will never come.
const FIRST_PATIENCE_AFTER_GUESS: Duration = Duration::from_secs(5);
const LATER_PATIENCE_AFTER_GUESS: Duration = Duration::from_secs(2);
const BLOCKED_AFTER: Duration = Duration::from_secs(1);

/// Where the evidence for a request begins.
#[derive(Clone, Copy)]
pub struct Marks {
    pub stderr: usize,
    pub traffic: usize,
    pub denials: usize,
    pub time: Instant,
}

/// A call that the user vouches for always gets the whole timeout.
pub async fn reply(
    server: &mut Driver<'_>,
    ticket: Ticket,
    marks: Marks,
    is_vouched: bool,
) -> Option<Reply> {
    let (run, method) = (server.run, server.harmless_method());
    let process = server.process.as_mut()?;
    let session = &mut process.session;
    let (patience, patience_after_guess) = match server.habits.retries_at_length {
        true => (LATER_PATIENCE, LATER_PATIENCE_AFTER_GUESS),
        false => (FIRST_PATIENCE, FIRST_PATIENCE_AFTER_GUESS),
    };
    let (mut read, mut guessed_at) = (0, None);
    loop {
        if is_vouched
            || marks.time.elapsed() + POLL >= run.timeout
            || session.suspects_spoiled_reply()
        {
            let reply = session
                .first_reply(&[ticket], marks.time + run.timeout)
                .await;
            return Some(reply.map_or_else(|| Err(session.give_up()), |(_, reply)| reply));
        }
        if let Some((_, reply)) = session.first_reply(&[ticket], Instant::now() + POLL).await {
            return Some(reply);
        }
        let stderr = session.stderr_so_far(marks.stderr).await;
        let is_news = std::mem::replace(&mut read, stderr.len()) != stderr.len();
        let is_told =
            is_news && run.server.upstreams.is_empty() && diagnose::outage(&stderr).is_some();
        let exchanges = run.upstreams.since(marks.traffic);
        if exchanges.iter().any(Exchange::is_guessed) {
            if guessed_at.get_or_insert_with(Instant::now).elapsed() > patience_after_guess {
                (
                    server.conditions.skips_sleeps,
                    server.habits.retries_at_length,
                ) = (true, true);
                return Some(Err(session.give_up()));
            }
        } else if is_told || exchanges.iter().any(traffic::was_refused) {
            break;
        }
    }
    let deadline = (Instant::now() + patience).min(marks.time + run.timeout);
    if let Some((_, reply)) = session.first_reply(&[ticket], deadline).await {
        return Some(reply);
    }
    let probe = session.compose(method, json!({}));
    let probe = session.send_out_of_era(&probe);
    // One that ends its work first has not been blocked for long.
    match session
        .first_reply(&[ticket, probe], Instant::now() + BLOCKED_AFTER)
        .await
    {
        Some((answered, reply)) if answered == ticket => return Some(reply),
        Some(_) => {}
        None => {
            session.give_up();
            server.conditions.skips_sleeps = true;
        }
    }
    (process.has_abandoned_calls, server.habits.retries_at_length) = (true, true);
    Some(Err(Failure::TimedOut))
}
