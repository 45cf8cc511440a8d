//! Two clients whose calls overlap under one id. An id is its client's own, so a server that files
//! calls under the id alone gives one client the other's answer, or none.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use crate::checks::drive::{Process, attempt};
use crate::checks::suite::called::{Called, repeatable};
use crate::checks::trace::Request;
use crate::checks::trace::probes::{ClientTrouble, is_no_verdict};
use crate::mcp::client::{Session, brief};

/// Long enough for two calls to overlap, and short enough to repeat.
const IDEAL_DURATION: Duration = Duration::from_millis(300);
const LATENESS: Duration = Duration::from_secs(2);
/// How often each request is made alone, and under ids that differ, before a mix-up is believed.
const CONTROL_ROUNDS: usize = 4;

/// A harmless call, and the requests that may have another answer than it, best first.
pub struct Candidates {
    call: Request,
    partners: Vec<Request>,
    patience: Duration,
}

pub async fn candidates(
    called: &[Called],
    process: &Process,
    harmless_method: &'static str,
) -> Option<Candidates> {
    let mut calls = Vec::from_iter(repeatable(called));
    calls.sort_by_key(|call| call.attempt.took.abs_diff(IDEAL_DURATION));
    calls.truncate(2);
    let call = *calls.first()?;
    let other_text = call.with_text("another").await;
    let twin = other_text.map(|other| Request::call(&call.tool, process.tmp.filled(&other)));
    let other_tool = calls.get(1).map(|other| other.request_for(process));
    let list = Request::new(harmless_method, "", json!({}));
    Some(Candidates {
        call: call.request_for(process),
        partners: twin.into_iter().chain(other_tool).chain([list]).collect(),
        patience: calls.iter().map(|call| call.attempt.took).max()? * 4 + LATENESS,
    })
}

/// The mix-up, if sharing an id is what mixes two clients up.
pub async fn probe(clients: [&mut Session; 2], candidates: &Candidates) -> Option<ClientTrouble> {
    let mut pair = Pair {
        clients,
        requests: [&candidates.call; 2],
        alone: Default::default(),
        patience: candidates.patience,
        rounds: 0,
    };
    for partner in &candidates.partners {
        (pair.requests[1], pair.alone) = (partner, Default::default());
        pair.ask_in_turn().await?;
        if pair.alone[0] != pair.alone[1] {
            break;
        }
    }
    pair.overlap(Ids::Same, 2).await?;
    // Answers may vary by themselves, and a tool may fail under any two calls at once.
    for _ in 0..CONTROL_ROUNDS {
        pair.ask_in_turn().await?;
    }
    if pair.overlap(Ids::Distinct, CONTROL_ROUNDS).await.is_some() {
        return None;
    }
    pair.overlap(Ids::Same, CONTROL_ROUNDS).await
}

#[derive(Clone, Copy, PartialEq)]
enum Ids {
    Same,
    Distinct,
}

type Words = BTreeSet<String>;

/// Each client has one request.
struct Pair<'a> {
    clients: [&'a mut Session; 2],
    requests: [&'a Request; 2],
    /// The answers that each request has had while no other was under way.
    alone: [Vec<Words>; 2],
    patience: Duration,
    rounds: usize,
}

impl Pair<'_> {
    /// `None` unless both are served.
    async fn ask_in_turn(&mut self) -> Option<()> {
        for side in [0, 1] {
            let (client, request) = (&mut *self.clients[side], self.requests[side]);
            let (ticket, _) = attempt::send(client, request);
            let result = client.reply_within(ticket, self.patience).await?.ok()?;
            self.alone[side].push(words(&result));
        }
        Some(())
    }

    /// Sends both at once, until a round goes wrong.
    async fn overlap(&mut self, ids: Ids, rounds: usize) -> Option<ClientTrouble> {
        for _ in 0..rounds {
            self.rounds += 1;
            let mut tickets = [Default::default(); 2];
            // Each client takes its turn at being first.
            for side in [self.rounds % 2, 1 - self.rounds % 2] {
                let (client, request) = (&mut *self.clients[side], self.requests[side]);
                let mut message = client.compose(request.method, request.params.clone());
                let suffix = if ids == Ids::Same { 0 } else { side };
                message["id"] = format!("overlap-{}-{suffix}", self.rounds).into();
                tickets[side] = client.send(&message, request.input_schema());
            }
            let [first, second] = &mut self.clients;
            let replies: [_; 2] = tokio::join!(
                first.reply_within(tickets[0], self.patience),
                second.reply_within(tickets[1], self.patience)
            )
            .into();
            for side in [0, 1] {
                if let Some(Ok(result)) = &replies[side]
                    && is_others(&words(result), &self.alone[side], &self.alone[1 - side])
                {
                    return Some(self.mix_up(side, Some(result.clone())));
                }
            }
            let is_lost = |side: &usize| {
                let reply = replies[*side].as_ref();
                reply.is_none_or(|reply| {
                    reply.as_ref().is_err_and(|failure| !is_no_verdict(failure))
                })
            };
            if let Some(side) = [0, 1].into_iter().find(is_lost) {
                return Some(self.mix_up(side, None));
            }
        }
        None
    }

    fn mix_up(&self, side: usize, got: Option<Value>) -> ClientTrouble {
        let shown = |request: &Request| format!("{} {}", request.method, brief(&request.params));
        let (own, other) = (shown(self.requests[side]), shown(self.requests[1 - side]));
        ClientTrouble::MixedUp { own, other, got }
    }
}

fn words(result: &Value) -> Words {
    let text = result.to_string();
    let words = text.split(|character: char| !character.is_alphanumeric());
    words.map(str::to_owned).collect()
}

/// Whether `answer` is more like the other request's answers than like its own. Only words that
/// one request always gets and the other never does count, which leaves out times and random ids.
fn is_others(answer: &Words, own: &[Words], other: &[Words]) -> bool {
    let marks = |always: &[Words], never: &[Words]| {
        let is_mark = |word: &&String| {
            always.iter().all(|words| words.contains(*word))
                && !never.iter().any(|words| words.contains(*word))
        };
        answer.iter().filter(is_mark).count()
    };
    marks(other, own) > marks(own, other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_told_by_the_words_that_do_not_vary() {
        let answers = |texts: [&str; 2]| texts.map(|text| words(&text.into()));
        let own = answers(["cats at 10:01", "cats at 10:03"]);
        let other = answers(["dogs at 10:02", "dogs at 10:04"]);
        for (answer, expected) in [
            ("dogs at 10:05", true),
            ("cats at 10:04", false),
            ("busy at 10:04", false),
        ] {
            let found = is_others(&words(&answer.into()), &own, &other);
            assert_eq!(found, expected, "{answer}");
        }
    }
}
