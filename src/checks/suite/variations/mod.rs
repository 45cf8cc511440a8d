//! Takes each call that worked, and changes one thing at a time.

pub mod again;
mod confirming;
mod files;
mod round;
mod stage;
mod tally;

use std::collections::HashSet;
use std::time::Duration;

use confirming::Sighting;
use stage::{Outcome, Stage};
use tokio::time::Instant;

use super::called::Called;
use crate::checks::arguments::Role;
use crate::checks::drive::Driver;
use crate::checks::tool::policy::{self, Source};
use crate::checks::trace::probes::RAW_UTF8;
use crate::checks::trace::variation::{Edit, Kind, Variation};
use crate::checks::trace::{Entry, Step, traffic};
use crate::checks::vary::{self, MOST_OF_A_TOOL, Outline};
use crate::mcp::client::Failure;
use crate::schema;
use crate::text::count;
use crate::upstream::Exchange;

const TIME_OF_A_TOOL: Duration = Duration::from_secs(15);
const TIME_OF_A_SERVER: Duration = Duration::from_secs(120);
/// Of a tool's arguments, how many are tried as the name that must be new in each call.
const MOST_NAMES: usize = 3;

/// Only for a server in the sandbox.
pub async fn run(server: &mut Driver<'_>, called: &[Called]) {
    let cut_off = server.run.upstreams.cut_off();
    // What a tool sends is evidence, even where the reply to it is guessed.
    let is_guessed = |call: &Called| {
        call.attempt.rests_on_guess() && call.attempt.reply != Err(Failure::TimedOut)
    };
    let plain = called
        .iter()
        .filter(|call| call.has_worked || is_guessed(call));
    let plain = Vec::from_iter(plain.map(|call| call.call.clone()));
    let outlines = schema::off_thread(move || {
        Vec::from_iter(plain.iter().map(|call| Outline::of(&call.tool, &call.step)))
    })
    .await;
    server.is_hasty = true;
    let mut search = Search {
        stage: Stage {
            is_lost: server.is_lost(),
            server,
            called,
            setup: Vec::new(),
        },
        all: &outlines,
        origins: outlines.iter().flat_map(|it| it.step.origins()).collect(),
        deadline: Instant::now() + TIME_OF_A_SERVER,
        sightings: Vec::new(),
    };
    let mut tallies = Vec::new();
    for outline in &outlines {
        let (tried, untried) = search.vary_call(outline).await;
        tallies.push(tally::of(outline, &tried, untried));
    }
    let mut left = search.vary_records().await;
    let mut stage = search.stage;
    stage.server.is_hasty = false;
    left.extend(confirming::confirm(&mut stage, search.sightings, &outlines).await);
    stage.reset(Vec::new()).await;
    drop(cut_off);
    let named = outlines.iter().zip(tallies).map(|(outline, mut tally)| {
        if tally.untried.is_empty() && left.contains(&outline.step.id) {
            tally.untried = "some variations were left untried or unconfirmed".into();
        }
        (outline.step.tool.clone(), tally)
    });
    server.note(Entry::Tallied(named.collect()));
}

struct Search<'s, 'a> {
    stage: Stage<'s, 'a>,
    all: &'s [Outline],
    /// The ids of the steps that others take values from.
    origins: HashSet<usize>,
    deadline: Instant,
    sightings: Vec<Sighting<'s>>,
}

/// What lets a tool that works only once be called again.
enum Renewal<'o> {
    Needless,
    /// A new value at this pointer.
    Name(&'o str),
    /// These calls, which make what it removes.
    Makers(Vec<Step>),
}

impl<'s> Search<'s, '_> {
    fn plain(&self, outline: &Outline) -> &'s Called {
        &self.stage.called[outline.step.id]
    }

    /// Why a call that worked may not be varied, if it may not.
    fn obstacle(&self, outline: &Outline) -> Option<&'static str> {
        let (call, policy) = (self.plain(outline), self.stage.server.run.call);
        let is_live = |exchange: &Exchange| {
            traffic::is_live(exchange.mode)
                && !traffic::was_refused(exchange)
                && !exchange.is_guessed()
        };
        let refusal = |policy| policy::refusal(policy, &call.tool.definition, Source::Generated);
        match policy.and_then(refusal) {
            Some(_) => Some("the policy allows only the arguments that you gave"),
            None => call
                .attempt
                .exchanges
                .iter()
                .any(is_live)
                .then_some("its upstream is live"),
        }
    }

    fn prepares_others(&self, outline: &Outline) -> bool {
        self.plain(outline).has_worked
            && self.obstacle(outline).is_none()
            && (!outline.is_harmless || self.origins.contains(&outline.step.id))
    }

    /// Sends `variation`, which stands for `original`. Returns whether it worked, if it was answered.
    async fn try_out(
        &mut self,
        outline: &'s Outline,
        variation: &Variation,
        original: &Variation,
    ) -> Option<bool> {
        match self.stage.try_out(self.plain(outline), variation).await {
            Outcome::Sound { has_worked } => Some(has_worked),
            Outcome::Faulty(mut suspect) => {
                let has_worked = suspect
                    .trial
                    .calls
                    .iter()
                    .all(|made| made.attempt.result().is_some());
                suspect.variation = original.clone();
                self.sightings.push(Sighting {
                    suspect,
                    outline,
                    setup: self.stage.setup.clone(),
                });
                Some(has_worked)
            }
            Outcome::Unfinished => None,
        }
    }

    /// Returns the variations that were tried, and what was left out.
    async fn vary_call(&mut self, outline: &'s Outline) -> (Vec<Variation>, String) {
        let not_varied = |why| (Vec::new(), format!("not varied: {why}"));
        if let Some(why) = self.obstacle(outline) {
            return not_varied(why);
        }
        if Instant::now() > self.deadline {
            return not_varied("the server's time for variations was spent");
        }
        let (first, rest) = self.plan(outline).await;
        let plain = Variation::of(Edit::None, outline.step.clone());
        let mut tried = Vec::new();
        let has_use = !first.is_empty()
            || !rest.is_empty()
            || self.prepares_others(outline)
            || policy::is_read_only(&self.plain(outline).tool.definition)
                && !self.plain(outline).attempt.exchanges.is_empty();
        if !has_use {
            return (tried, String::new());
        }
        for variation in first {
            if self
                .try_out(outline, &variation, &variation)
                .await
                .is_some()
            {
                tried.push(variation);
            }
        }
        let must_work = self.plain(outline).has_worked;
        let mut works = self.try_out(outline, &plain, &plain).await == Some(true) || !must_work;
        if !works {
            // Earlier variations may have renamed or removed what it needs.
            self.stage.reset(self.stage.setup.clone()).await;
            works = self.try_out(outline, &plain, &plain).await == Some(true);
        }
        let untried = match works {
            true => self.vary_arguments(outline, rest, &mut tried).await,
            false => not_varied("the plain call did not work in a further process").1,
        };
        if works && self.prepares_others(outline) {
            self.stage.setup.push(outline.step.clone());
        }
        (tried, untried)
    }

    /// First come those that the plain call would spoil, by filling a cache or doing the work.
    async fn plan(&self, outline: &Outline) -> (Vec<Variation>, Vec<Variation>) {
        let call = self.plain(outline);
        let (tool, own) = (call.tool.clone(), outline.clone());
        let mut all = schema::off_thread(move || vary::of_arguments(&tool, &own)).await;
        let already_sent = match call.can_repeat() {
            true => call.with_text(RAW_UTF8).await,
            false => None,
        };
        let exchanges = &call.attempt.exchanges;
        all.retain(|variation| {
            variation
                .steps()
                .all(|step| Some(&step.arguments) != already_sent.as_ref())
        });
        let is_dry_run = |variation: &Variation| {
            let promises = |step: &Step| {
                policy::promise_to_change_nothing(&serde_json::Value::Null, &step.arguments)
            };
            matches!(&variation.edit, Edit::Argument(change) if change.kind == Kind::Optional)
                && promises(&outline.step).is_none()
                && variation.steps().any(|step| promises(step).is_some())
        };
        let (mut first, rest): (Vec<_>, _) = all.into_iter().partition(is_dry_run);
        if call.has_worked
            && exchanges
                .iter()
                .any(|exchange| exchange.matching.operation.is_some())
        {
            first.extend(vary::of_replies(&outline.step));
        }
        (first, rest)
    }

    /// Returns what was left out.
    async fn vary_arguments(
        &mut self,
        outline: &'s Outline,
        variations: Vec<Variation>,
        tried: &mut Vec<Variation>,
    ) -> String {
        let deadline = self.deadline.min(Instant::now() + TIME_OF_A_TOOL);
        let (mut left, mut why) = (variations.len(), "the budget was spent");
        let (renewal, mut slow) = (self.renewal(outline, &variations).await, HashSet::new());
        for (serial, original) in variations.into_iter().take(MOST_OF_A_TOOL).enumerate() {
            let Edit::Argument(change) = &original.edit else {
                continue;
            };
            if Instant::now() > deadline || slow.contains(&change.pointer) {
                continue;
            }
            let mut variation = original.clone();
            match &renewal {
                Renewal::Needless => {}
                Renewal::Name(pointer) => {
                    let steps = variation
                        .rounds
                        .iter_mut()
                        .flatten()
                        .chain(&mut variation.controls);
                    for (turn, step) in steps.enumerate() {
                        *step = outline.renamed(step, pointer, (serial + 1) * 100 + turn);
                    }
                }
                Renewal::Makers(makers) => {
                    for maker in makers {
                        self.stage.call(maker, true).await;
                    }
                }
            }
            if self.try_out(outline, &variation, &original).await.is_some() {
                left -= 1;
                tried.push(original);
            } else {
                why = "a call got no answer in time";
                slow.insert(change.pointer.clone());
            }
        }
        match left {
            0 => String::new(),
            _ => format!("{} untried: {why}", count(left, "variation")),
        }
    }

    async fn renewal(&mut self, outline: &'s Outline, variations: &[Variation]) -> Renewal<'s> {
        let is_needless =
            outline.is_harmless || variations.is_empty() || !self.plain(outline).has_worked;
        if is_needless || self.works(&outline.step).await {
            return Renewal::Needless;
        }
        if outline.purpose.role < Role::Hides {
            for pointer in outline.names().take(MOST_NAMES) {
                if self
                    .works(&outline.renamed(&outline.step, pointer, 9))
                    .await
                {
                    return Renewal::Name(pointer);
                }
            }
        }
        let mut makers = vary::makers(outline, self.all);
        makers.retain(|maker| self.stage.setup.contains(maker));
        Renewal::Makers(makers)
    }

    async fn works(&mut self, step: &Step) -> bool {
        let made = self.stage.call(step, false).await;
        made.is_some_and(|made| made.attempt.result().is_some())
    }

    /// In a process of their own, whose lists the other variations have not filled. Returns the
    /// ids of the steps that there was no time for.
    async fn vary_records(&mut self) -> Vec<usize> {
        let is_local = |outline: &&Outline| {
            let call = self.plain(outline);
            call.has_worked && call.attempt.exchanges.is_empty() && self.obstacle(outline).is_none()
        };
        let local = Vec::from_iter(self.all.iter().filter(is_local));
        let setup = self
            .all
            .iter()
            .filter(|it| it.purpose.role <= Role::Reads && self.prepares_others(it));
        let setup = setup.map(|outline| outline.step.clone()).collect();
        self.stage.reset(setup).await;
        let mut left = Vec::new();
        for writer in &local {
            if Instant::now() > self.deadline {
                left.extend((!writer.is_harmless).then_some(writer.step.id));
                continue;
            }
            for variation in vary::of_records(writer, &local) {
                self.try_out(writer, &variation, &variation).await;
            }
        }
        left
    }
}
