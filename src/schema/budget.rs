//! Bounds the work, memory and stack of a validation.
//!
//! The validator cannot be interrupted, so a [`Meter`] keyword runs ahead of each subschema that
//! has parts, and unwinds out of the validator once the budget is spent. That needs
//! `panic = "unwind"`; it prints nothing, since `resume_unwind` skips the panic hook.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use jsonschema::{Keyword, ValidationError};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{SchemaError, json, pattern};

const BASE_STEPS: usize = 400_000;
const STEPS_PER_VALUE: usize = 256;
/// Errors, and the values that are copied into them.
const MAX_KEPT: usize = 200_000;
/// Where only the first error is kept, copies this small cannot add up.
const SMALL_COPY: usize = 32;
const PATTERN_TIME: Duration = Duration::from_secs(1);
const CALLER_STACK: usize = 256 * 1024;
const ROOMY_STACK: usize = 32 * 1024 * 1024;

/// What the validator holds in memory as it goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeps {
    Nothing,
    FirstError,
    EveryError,
}

#[derive(Clone, Copy)]
pub struct Budget {
    steps: usize,
    keeps: Keeps,
    room: usize,
    pattern_time: Duration,
    stack_start: usize,
    stack: usize,
}

enum Stop {
    Stack,
    Spent(String),
}

thread_local! {
    static ACTIVE: Cell<Budget> = const { Cell::new(Budget::new(0, Keeps::Nothing)) };
}

impl Budget {
    /// Enough for a value of this [`json::size`].
    pub const fn new(size: usize, keeps: Keeps) -> Self {
        Budget {
            steps: BASE_STEPS + size * STEPS_PER_VALUE,
            keeps,
            room: MAX_KEPT,
            pattern_time: PATTERN_TIME,
            stack_start: 0,
            stack: 0,
        }
    }

    /// Runs a validation, and deducts what it spent.
    pub fn run<T: Send>(&mut self, job: impl Fn() -> T + Sync) -> Result<T, SchemaError> {
        let outcome = match self.attempt(&job, CALLER_STACK) {
            Err(Stop::Stack) => on_roomy_stack(|| self.attempt(&job, ROOMY_STACK / 2))?,
            outcome => outcome,
        };
        outcome.map_err(|stop| {
            SchemaError::TooCostly(match stop {
                Stop::Stack => "the schema's references nest too deeply on this value".to_owned(),
                Stop::Spent(why) => why,
            })
        })
    }

    fn attempt<T>(&mut self, job: &impl Fn() -> T, stack: usize) -> Result<T, Stop> {
        ACTIVE.set(Budget {
            stack_start: stack_position(),
            stack,
            ..*self
        });
        let outcome = catch_unwind(AssertUnwindSafe(job));
        *self = ACTIVE.get();
        outcome.map_err(|payload| match payload.downcast() {
            Ok(stop) => *stop,
            Err(panic) => resume_unwind(panic),
        })
    }
}

fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

/// Runs deeply recursive work on a stack of its own, and waits for it.
pub fn on_roomy_stack<T: Send>(job: impl FnOnce() -> T + Send) -> Result<T, SchemaError> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(ROOMY_STACK)
            .spawn_scoped(scope, job);
        let thread = thread.map_err(|error| {
            SchemaError::TooCostly(format!("no stack is left for so deep a schema: {error}"))
        })?;
        Ok(thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

fn stop(why: String) -> ! {
    resume_unwind(Box::new(Stop::Spent(why)))
}

/// Matches on the running validation's clock.
pub fn matches(source: &str, text: &str) -> bool {
    let mut budget = ACTIVE.get();
    let outcome = pattern::matches(source, text, &mut budget.pattern_time);
    ACTIVE.set(budget);
    outcome.unwrap_or_else(|why| stop(format!("the pattern {} {why}", json::quote(source))))
}

/// A keyword that accepts everything, and charges for the subschema that follows it.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Meter {
    /// The comparisons that the subschema makes on the value itself.
    pub steps: usize,
    /// The most that it makes on each member.
    pub member_steps: usize,
    /// Of `anyOf` and `oneOf`. The error of each holds a copy of the value.
    pub branches: usize,
    /// Of `patternProperties`, which the validator would match with no limit on time.
    pub key_patterns: Vec<String>,
}

impl Meter {
    fn charge(&self, value: &Value) {
        let mut budget = ACTIVE.get();
        if budget.stack_start.abs_diff(stack_position()) > budget.stack {
            resume_unwind(Box::new(Stop::Stack));
        }
        let keys = value.as_object().into_iter().flat_map(|map| map.keys());
        let members = match value {
            Value::Array(items) => items.len(),
            Value::Object(map) => map.len(),
            _ => 0,
        };
        // Each comparison may read the whole of a string.
        let reading = value.as_str().and_then(|_| json::size(value)).unwrap_or(1);
        let steps = self.steps * reading + members * self.member_steps;
        let kept = self.kept(value, steps, budget.keeps);
        let left = budget
            .steps
            .checked_sub(steps)
            .zip(budget.room.checked_sub(kept));
        (budget.steps, budget.room) = left.unwrap_or_else(|| {
            stop(
                "validation takes too many steps: the schema's references, alternatives or \
                  enums multiply on this value"
                    .to_owned(),
            )
        });
        ACTIVE.set(budget);
        for source in &self.key_patterns {
            for key in keys.clone() {
                matches(source, key);
            }
        }
    }

    fn kept(&self, value: &Value, steps: usize, keeps: Keeps) -> usize {
        if keeps == Keeps::Nothing {
            return 0;
        }
        let size = if self.branches == 0 {
            0
        } else {
            json::size(value).unwrap_or(MAX_KEPT)
        };
        match keeps {
            Keeps::EveryError => steps + size * self.branches,
            _ if size > SMALL_COPY => size * self.branches,
            _ => 0,
        }
    }
}

impl<'i> Keyword<'i> for Meter {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        self.charge(value);
        Ok(())
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        self.charge(value);
        true
    }
}

/// Stands in for `pattern`: compiled when first needed, and matched on the clock.
pub struct TimedPattern(pub String);

impl<'i> Keyword<'i> for TimedPattern {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) {
            return Ok(());
        }
        let expected = format!("a string that matches {}", json::quote(&self.0));
        Err(ValidationError::custom(expected))
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        value.as_str().is_none_or(|text| matches(&self.0, text))
    }
}
