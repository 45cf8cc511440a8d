//! A process in a known state, on which variations are made.

use std::time::Duration;

use super::round;
use crate::checks::drive::Driver;
use crate::checks::judge;
use crate::checks::suite::called::Called;
use crate::checks::trace::Step;
use crate::checks::trace::variation::{Edit, Made, Trial, Variation};
use crate::outcome::Finding;
use crate::schema;

/// A value may well ask for a long wait, so a slow variation is given up, and is no finding.
const LEAST_PATIENCE: Duration = Duration::from_secs(3);
const PATIENCE_FACTOR: u32 = 10;

pub struct Stage<'s, 'a> {
    pub server: &'s mut Driver<'a>,
    /// By the ids of their steps.
    pub called: &'s [Called],
    /// What brings a fresh process to the state that the variations need.
    pub setup: Vec<Step>,
    pub is_lost: bool,
}

/// A variation that showed a fault.
pub struct Suspect {
    pub variation: Variation,
    pub trial: Trial,
    pub finding: Finding,
}

impl Suspect {
    pub fn shows(&self, finding: &Finding) -> bool {
        (&self.finding.id, &self.finding.fault) == (&finding.id, &finding.fault)
    }
}

pub enum Outcome {
    Sound {
        has_worked: bool,
    },
    Faulty(Box<Suspect>),
    /// It got no answer in time, or the server could not be started.
    Unfinished,
}

impl Stage<'_, '_> {
    /// The next call goes to a fresh process, after `setup`.
    pub async fn reset(&mut self, setup: Vec<Step>) {
        self.setup = setup;
        if let Some(process) = self.server.process.take()
            && !process.has_abandoned_calls
        {
            // A server that is killed may leave a lock behind.
            process.session.close().await;
        }
    }

    fn is_running(&self) -> bool {
        (self.server.process.as_ref()).is_some_and(|process| process.session.is_sound())
    }

    async fn ready(&mut self) -> Option<()> {
        if !self.is_running() && !self.is_lost {
            self.server.process.take();
            self.server.process = self.server.start(self.server.for_probes()).await.ok();
            self.is_lost = self.server.process.is_none();
            for step in self.setup.clone() {
                if self.is_running() {
                    self.send(&step, true).await;
                }
            }
        }
        self.is_running().then_some(())
    }

    /// Later steps take their ids from the result if it `is_kept`.
    pub async fn call(&mut self, step: &Step, is_kept: bool) -> Option<Made> {
        self.ready().await?;
        self.send(step, is_kept).await
    }

    async fn send(&mut self, step: &Step, is_kept: bool) -> Option<Made> {
        let plain = &self.called[step.id];
        // A call that is known to end gets the whole timeout, so that a busy machine loses no finding.
        let patience = match self.server.is_hasty && !is_kept {
            true => LEAST_PATIENCE.max(plain.attempt.took * PATIENCE_FACTOR),
            false => self.server.run.timeout,
        };
        let made =
            tokio::time::timeout(patience, round::watched(self.server, &plain.tool, step)).await;
        let Ok(Some(made)) = made else {
            self.server.run.upstreams.inject_fault(None);
            self.server.process.take();
            return None;
        };
        if let Some(process) = &mut self.server.process {
            // All variations are cut off from live upstreams, so a harmless one needs no restart.
            process.cut_off = None;
            if let Some(result) = made.attempt.result().filter(|_| is_kept) {
                process.results.keep(step.id, result);
            }
        }
        Some(made)
    }

    pub async fn try_out(&mut self, plain: &Called, variation: &Variation) -> Outcome {
        self.outcome(plain, variation)
            .await
            .unwrap_or(Outcome::Unfinished)
    }

    async fn outcome(&mut self, plain: &Called, variation: &Variation) -> Option<Outcome> {
        let mut trial = Trial::new(&plain.call, variation.edit.clone(), Vec::new());
        let is_kept = matches!(variation.edit, Edit::None | Edit::Update { .. });
        for steps in &variation.rounds {
            match &steps[..] {
                [step] => trial.calls.push(self.call(step, is_kept).await?),
                _ => {
                    self.ready().await?;
                    let calls = steps
                        .iter()
                        .map(|step| (&self.called[step.id].tool, step.clone()));
                    trial
                        .calls
                        .extend(round::at_once(self.server, calls.collect()).await?);
                }
            }
        }
        let (mut trial, mut finding) = self.judged(trial).await;
        if finding.is_some() && !variation.controls.is_empty() {
            for step in &variation.controls {
                trial.controls.push(self.call(step, false).await?);
            }
            (trial, finding) = self.judged(trial).await;
        }
        Some(match finding {
            Some(finding) => Outcome::Faulty(Box::new(Suspect {
                variation: variation.clone(),
                trial,
                finding,
            })),
            None => Outcome::Sound {
                has_worked: trial
                    .calls
                    .iter()
                    .all(|made| made.attempt.result().is_some()),
            },
        })
    }

    async fn judged(&self, trial: Trial) -> (Trial, Option<Finding>) {
        let setting = self.server.trace.setting.clone();
        schema::off_thread(move || {
            let finding = judge::variations::fault(&setting, &trial);
            (trial, finding)
        })
        .await
    }
}
