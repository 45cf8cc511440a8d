//! Makes a call again with better guesses, until it runs to its end. What a watched process reads
//! only suggests a guess: each call that is kept was made to the ordinary one.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};
use std::vec;

use serde_json::Value;

use super::rerun::{send, send_uncached};
use crate::checks::diagnose::{self, Kind, unflagged};
use crate::checks::drive::Driver;
use crate::checks::judge::{self, guessed};
use crate::checks::shape::{Shape, Shapes, declared};
use crate::checks::tool::output;
use crate::checks::trace::{Attempt, Call, Step, traffic};
use crate::mcp::client::Failure;
use crate::schema::off_thread;
use crate::upstream::Guesses;
use crate::upstream::guess::route_of;

const MOST_TRIES: usize = 20;
/// Learning may take the server's timeout in all, and one tool this part of it.
const SHARE_OF_A_TOOL: u32 = 5;
/// After that, errors are still heeded while a try takes no longer than this.
const QUICK_TRY: Duration = Duration::from_millis(200);
/// A call with refused requests that takes longer is taken to be retrying.
const QUICK_REFUSAL: Duration = Duration::from_secs(1);
/// Such calls may take this part of the server's timeout.
const SHARE_OF_REFUSALS: u32 = 10;

pub struct Learner<'a> {
    watched: Driver<'a>,
    /// Never gets a guess, so it shows which calls need a request that another process has cached.
    witness: Driver<'a>,
    /// Of the calls that were exercised.
    known: Shapes,
    /// From the project's types, once a call has needed them.
    declared: Option<Vec<Value>>,
    has_guessed: bool,
    has_met_retries: bool,
    spent: Duration,
    spent_on_refusals: Duration,
}

impl<'a> Learner<'a> {
    pub fn new(watched: Driver<'a>, witness: Driver<'a>) -> Self {
        Self {
            watched,
            witness,
            known: Shapes::default(),
            declared: None,
            has_guessed: false,
            has_met_retries: false,
            spent: Duration::ZERO,
            spent_on_refusals: Duration::ZERO,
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
        let began = Instant::now();
        let (mut call, shapes) = self.search(server, call).await;
        if guessed::is_exercised(&call.attempt) {
            self.known.0.extend(shapes.0);
        } else if !shapes.0.values().any(Shape::was_read) {
            call = self.without_guesses(server, &call).await.unwrap_or(call);
        }
        self.spent += began.elapsed();
        call
    }

    /// A guess hides how a tool reports a request that fails, so a call that got one is made without.
    pub async fn when_refused(&mut self, call: &Call) -> Option<Box<Attempt>> {
        let run = self.witness.run;
        let is_due = call.attempt.got_guess()
            && !call.step.is_vouched()
            && !run.comparing.is_some_and(|comparing| comparing.is_witness)
            && self.spent_on_refusals < run.timeout / SHARE_OF_REFUSALS;
        is_due.then_some(())?;
        let made = send(&mut self.witness, &call.tool, refused(&call.step)).await?;
        if made.attempt.took > QUICK_REFUSAL {
            // The first time, a process that does not sleep between its retries may be the cure.
            match std::mem::replace(&mut self.has_met_retries, true) {
                true => self.spent_on_refusals += made.attempt.took,
                false => {
                    self.witness.conditions.skips_sleeps = true;
                    self.witness.detach();
                }
            }
        }
        Some(Box::new(made.attempt))
    }

    /// The best try, and the shapes of its replies.
    async fn search(&mut self, server: &mut Driver<'_>, mut best: Call) -> (Call, Shapes) {
        let (began, timeout) = (Instant::now(), server.run.timeout);
        let allowance = timeout
            .saturating_sub(self.spent)
            .min(timeout / SHARE_OF_A_TOOL);
        let mut shapes = Shapes::default();
        pin(&mut best, &mut shapes);
        let (mut clue, mut kept) = (Clue::of(&best.attempt), None);
        // By route, those that are left.
        let mut gambles: HashMap<String, vec::IntoIter<Shapes>> = HashMap::new();
        let mut took = Duration::ZERO;
        for number in 2..=MOST_TRIES {
            // The first start of the watched process may use up a tool's whole share.
            let has_time = began.elapsed() < allowance || number <= 3 && self.spent < timeout;
            if rank(&best.attempt) >= Rank::Whole || !has_time && took > QUICK_TRY {
                break;
            }
            let served = shapes.bodies();
            if number == 2 {
                shapes.adopt(&self.known);
            }
            if shapes.bodies() == served {
                shapes.heed(&clue.route, &format!("{}\n{}", clue.said, clue.stderr));
            }
            if shapes.bodies() == served && has_time && !clue.has_hung {
                self.watch(&best, &mut shapes).await;
            }
            if shapes.bodies() == served {
                shapes.mirror(&clue.route, &clue.said);
            }
            if shapes.bodies() == served {
                kept.get_or_insert_with(|| shapes.clone());
                let declared = self.declared(server).await;
                let left = gambles
                    .entry(clue.route.clone())
                    .or_insert_with(|| shapes.gambles(&clue.route, declared).into_iter());
                match left.next().filter(|_| rank(&best.attempt) == Rank::Stuck) {
                    Some(gamble) => shapes = gamble,
                    None => break,
                }
            }
            let sent = Instant::now();
            let next = send_uncached(server, &best.tool, with(&best.step, &shapes)).await;
            let Some(mut next) = next.filter(|next| next.attempt.got_guess()) else {
                break;
            };
            pin(&mut next, &mut shapes);
            (clue, took) = (Clue::of(&next.attempt), sent.elapsed());
            let (old, new) = (rank(&best.attempt), rank(&next.attempt));
            log::debug!("guess {number} for {}: {new:?}", next.tool.name);
            // A lost gamble ends in an error that tells the user less.
            if new > old || new == old && !gambles.contains_key(&clue.route) {
                (best, kept) = (
                    Call {
                        amended: best.amended.take(),
                        ..next
                    },
                    None,
                );
            }
        }
        (best, kept.unwrap_or(shapes))
    }

    async fn declared(&mut self, server: &Driver<'_>) -> &[Value] {
        if let (None, Some(command)) = (&self.declared, &server.trace.setting.command) {
            let dir = Path::new(".").join(command.project.as_ref().unwrap_or(&command.dir));
            self.declared = Some(off_thread(move || declared::bodies(&dir)).await);
        }
        self.declared.as_deref().unwrap_or_default()
    }

    /// The call with its requests refused, if its result is the same then, as with usage statistics.
    async fn without_guesses(&mut self, server: &mut Driver<'_>, call: &Call) -> Option<Call> {
        let words = |attempt: &Attempt| {
            Some(output::text(attempt.result()?).replace(|next: char| next.is_ascii_digit(), ""))
        };
        let expected = words(&call.attempt)?;
        let plain = send(server, &call.tool, refused(&call.step)).await?;
        let is_independent = judge::call::has_worked(&server.trace.setting, &plain.attempt)
            && words(&plain.attempt) == Some(expected)
            && !self.is_from_cache(&plain).await;
        is_independent.then_some(plain)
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
        let watched = send_uncached(&mut self.watched, &call.tool, with(&call.step, shapes)).await;
        let mut watched = watched?;
        pin(&mut watched, shapes);
        shapes.follow(&guesser.take_reads());
        Some(())
    }
}

#[derive(Debug, PartialEq, PartialOrd)]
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
    said: String,
    stderr: String,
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
            said,
            stderr: attempt.stderr.clone(),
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
