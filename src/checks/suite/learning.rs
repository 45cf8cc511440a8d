//! Makes a call again with better guesses, until it runs to its end. What a watched process reads
//! only suggests a guess: each call that is kept was made to the ordinary one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::called;
use super::rerun::lay_out_files;
use crate::checks::diagnose::{self, Kind, unflagged};
use crate::checks::drive::{Driver, attempt};
use crate::checks::judge::{self, guessed};
use crate::checks::shape::{Shape, Shapes};
use crate::checks::tool::definition::Tool;
use crate::checks::tool::output;
use crate::checks::trace::{Attempt, Call, Step, traffic};
use crate::mcp::client::Failure;
use crate::upstream::Guesses;
use crate::upstream::guess::route_of;

const MOST_ROUNDS: usize = 14;
/// Learning may take the server's timeout in all, and one tool this part of it.
const SHARE_OF_A_TOOL: u32 = 5;

pub struct Learner<'a> {
    watched: Driver<'a>,
    /// Never gets a guess, so it shows which calls need a request that another process has cached.
    witness: Driver<'a>,
    /// Of the calls that were exercised.
    known: Shapes,
    has_guessed: bool,
    spent: Duration,
}

impl<'a> Learner<'a> {
    pub fn new(watched: Driver<'a>, witness: Driver<'a>) -> Self {
        Self {
            watched,
            witness,
            known: Shapes::default(),
            has_guessed: false,
            spent: Duration::ZERO,
        }
    }

    /// The best of `call` and its repeats, with the replies that it got in its step.
    pub async fn improve(&mut self, server: &mut Driver<'_>, mut call: Call) -> Call {
        if self.is_from_cache(&call).await {
            server.detach();
            call = send(server, &call.tool, call.step.clone())
                .await
                .unwrap_or(call);
        }
        if !call.attempt.got_guess() {
            return call;
        }
        self.has_guessed = true;
        let (began, timeout) = (Instant::now(), server.run.timeout);
        let deadline = began
            + timeout
                .saturating_sub(self.spent)
                .min(timeout / SHARE_OF_A_TOOL);
        let mut shapes = Shapes::default();
        pin(&mut call, &mut shapes);
        let (mut clue, mut gambles) = (Clue::of(&call.attempt), None);
        for round in 0..MOST_ROUNDS {
            if rank(&call.attempt) >= Rank::Whole || round > 1 && Instant::now() > deadline {
                break;
            }
            let served = shapes.bodies();
            if round == 0 {
                shapes.0.iter_mut().for_each(|(route, shape)| {
                    if let Some(known) = self.known.0.get(route) {
                        *shape = known.clone();
                    }
                });
            }
            if shapes.bodies() == served {
                shapes.heed(&clue.route, &clue.error);
            }
            if shapes.bodies() == served
                && !clue.has_hung
                && Instant::now() < began + timeout.saturating_sub(self.spent)
            {
                self.watch(&call, &mut shapes).await;
            }
            if shapes.bodies() == served {
                let gambles = gambles.get_or_insert_with(|| {
                    (
                        shapes.gambles(&clue.route).into_iter(),
                        shapes.0.values().any(Shape::was_read),
                    )
                });
                match gambles
                    .0
                    .next()
                    .filter(|_| rank(&call.attempt) == Rank::Stuck && Instant::now() < deadline)
                {
                    Some(gamble) => shapes = gamble,
                    None => break,
                }
            }
            let Some(mut next) = uncached(server, &call.tool, with(&call.step, &shapes)).await
            else {
                break;
            };
            pin(&mut next, &mut shapes);
            clue = Clue::of(&next.attempt);
            let (old, new) = (rank(&call.attempt), rank(&next.attempt));
            if next.attempt.got_guess() && (new > old || new == old && gambles.is_none()) {
                call = Call {
                    amended: call.amended.take(),
                    ..next
                };
            }
        }
        if guessed::is_exercised(&call.attempt) && call.step.guesses.bodies == shapes.bodies() {
            self.known.0.append(&mut shapes.0);
        } else if gambles.is_some_and(|(_, was_read)| !was_read) {
            call = without_guesses(server, &call).await.unwrap_or(call);
        }
        self.spent += began.elapsed();
        call
    }

    /// Whether a call that made no request would have made one, but for an earlier guess.
    async fn is_from_cache(&mut self, call: &Call) -> bool {
        let attempt = &call.attempt;
        let may_be = self.has_guessed && attempt.follows_guess && attempt.exchanges.is_empty();
        if !may_be || guessed::is_exercised(attempt) {
            return false;
        }
        let asked = send(&mut self.witness, &call.tool, refused(&call.step)).await;
        asked.is_some_and(|asked| asked.attempt.exchanges.iter().any(traffic::was_refused))
    }

    async fn watch(&mut self, call: &Call, shapes: &mut Shapes) -> Option<()> {
        let guesser = self.watched.run.upstreams.guesser()?;
        guesser.take_reads();
        let watched = uncached(&mut self.watched, &call.tool, with(&call.step, shapes)).await;
        let mut watched = watched?;
        pin(&mut watched, shapes);
        shapes.follow(&guesser.take_reads());
        Some(())
    }
}

#[derive(PartialEq, PartialOrd)]
enum Rank {
    Stuck,
    /// Exercised, but a better guess would run more of its code.
    WithGaps,
    Whole,
    /// It met a slip that no reply can cause.
    Broken,
}

fn rank(attempt: &Attempt) -> Rank {
    let is_undefined = |text: &String| {
        diagnose::find(Kind::Undefined, text, attempt.request.arguments()).is_some()
    };
    match attempt.result() {
        None if attempt
            .error
            .iter()
            .chain([&attempt.stderr])
            .any(is_undefined) =>
        {
            Rank::Broken
        }
        Some(result) if guessed::is_exercised(attempt) => {
            match guessed::has_gaps(attempt) || unflagged::is_empty_handed(result) {
                true => Rank::WithGaps,
                false => Rank::Whole,
            }
        }
        _ => Rank::Stuck,
    }
}

/// What the latest try says of the reply that it wanted.
struct Clue {
    route: String,
    error: String,
    has_hung: bool,
}

impl Clue {
    fn of(attempt: &Attempt) -> Self {
        let latest = attempt
            .exchanges
            .iter()
            .rfind(|exchange| exchange.is_guessed());
        // `attempt.error` is cut short, and a validator's list is long.
        let said = match &attempt.reply {
            Ok(result) => output::text(result),
            Err(Failure::Error(error)) => error.message.clone(),
            Err(_) => String::new(),
        };
        Self {
            route: latest
                .map_or("", |exchange| route_of(&exchange.request))
                .to_owned(),
            error: format!("{said}\n{}", attempt.stderr),
            has_hung: attempt.reply == Err(Failure::TimedOut),
        }
    }
}

/// Enters the replies that `call` got under their own routes.
fn pin(call: &mut Call, shapes: &mut Shapes) {
    let served = call.step.guesses.clone();
    for exchange in call
        .attempt
        .exchanges
        .iter()
        .filter(|exchange| exchange.is_guessed())
    {
        let route = route_of(&exchange.request);
        shapes
            .0
            .entry(route.to_owned())
            .or_insert_with(|| Shape::new(served.body(route)));
        call.step
            .guesses
            .bodies
            .insert(route.to_owned(), served.body(route));
    }
}

fn with(step: &Step, shapes: &Shapes) -> Step {
    let guesses = Guesses {
        bodies: shapes.bodies(),
        is_off: false,
    };
    Step {
        guesses,
        ..step.clone()
    }
}

fn refused(step: &Step) -> Step {
    let guesses = Guesses {
        is_off: true,
        ..Guesses::default()
    };
    Step {
        guesses,
        ..step.clone()
    }
}

async fn send(server: &mut Driver<'_>, tool: &Arc<Tool>, step: Step) -> Option<Call> {
    lay_out_files(
        attempt::prepare(server, Some(tool), step.is_vouched()).await?,
        &step,
    );
    called::make(server, tool, step).await
}

/// A process that has kept an earlier guess does not ask again, so another takes its place.
async fn uncached(server: &mut Driver<'_>, tool: &Arc<Tool>, step: Step) -> Option<Call> {
    let call = send(server, tool, step.clone()).await?;
    if call.attempt.got_guess() || !call.attempt.follows_guess {
        return Some(call);
    }
    server.detach();
    send(server, tool, step).await
}

/// The call with its requests refused, if its result is the same then, as with usage statistics.
async fn without_guesses(server: &mut Driver<'_>, call: &Call) -> Option<Call> {
    let words = |attempt: &Attempt| {
        Some(output::text(attempt.result()?).replace(|next: char| next.is_ascii_digit(), ""))
    };
    let expected = words(&call.attempt)?;
    let plain = send(server, &call.tool, refused(&call.step)).await?;
    let is_independent = plain.attempt.exchanges.iter().any(traffic::was_refused)
        && judge::call::has_worked(&server.trace.setting, &plain.attempt)
        && words(&plain.attempt) == Some(expected);
    is_independent.then_some(plain)
}
