//! Which calls that may change something real a person has asked for.

use serde_json::Value;

use super::run::{Lapse, ServerRun};
use crate::checks::tool::policy::{self, Source};
use crate::config::{Allowance, CallPolicy, Test};

/// Why `test` may not call `tool`, if it may not. `init` writes tests from calls that were safe
/// only in the sandbox, so a step alone is no consent to run them elsewhere.
pub fn bars_step(run: &ServerRun, test: &Test, name: &str, tool: Option<&Value>) -> Option<String> {
    if let Some(reason) = run.server.except.get(name) {
        return Some(format!("{name} is in `except` ({reason})"));
    }
    if tool.is_some_and(|tool| bars_witness(run, tool, true)) {
        return Some(format!("{name} may change something real"));
    }
    tool.filter(|tool| !policy::is_harmless(tool))?;
    let is_promised = run.is_sandboxed || run.lapse.is_some();
    let gaps = [
        (
            Allowance::Unconfined,
            run.lapse.is_some(),
            "the server is not in the sandbox",
        ),
        (
            Allowance::Live,
            is_promised && run.upstreams.has_live(),
            "an upstream is live",
        ),
    ];
    let gaps = Vec::from_iter(gaps.into_iter().filter(|(_, is_open, _)| *is_open));
    let (.., why) = gaps
        .iter()
        .find(|(needed, ..)| !test.allow.contains(needed))?;
    let needed = toml::Value::from(Vec::from_iter(
        gaps.iter().map(|(needed, ..)| needed.to_string()),
    ));
    Some(format!(
        "{name} may change something real, since {why}; to run it all the same, give the test `allow = {needed}`"
    ))
}

/// Whether `args` for `tool` were given on the strength of a sandbox that there cannot be.
pub fn bars_args(run: &ServerRun, tool: &Value) -> bool {
    run.lapse == Some(Lapse::Impossible) && !policy::is_harmless(tool)
}

/// Outside the sandbox, what the default policy calls is taken to read.
fn may_write(run: &ServerRun, tool: &Value) -> bool {
    match run.is_sandboxed {
        true => !policy::is_harmless(tool),
        false => policy::refusal(CallPolicy::Safe, tool, Source::Captured).is_some(),
    }
}

/// Whether a call to `tool` that nobody vouched for must be kept from live upstreams.
pub fn must_be_cut_off(run: &ServerRun, tool: &Value) -> bool {
    may_write(run, tool) && run.upstreams.has_live()
}

/// Whether a call that only a comparison needs could change something real. The user vouched for
/// one call to today's code, not for several, and not for any to the base's.
pub fn bars_further_call(run: &ServerRun, tool: &Value, is_vouched: bool) -> bool {
    let is_contained = run
        .comparing
        .is_some_and(|comparing| comparing.is_contained);
    may_write(run, tool) && (!is_contained || is_vouched && run.upstreams.has_live())
}

/// The same for any call of a run that is made for a comparison alone.
pub fn bars_witness(run: &ServerRun, tool: &Value, is_vouched: bool) -> bool {
    run.comparing.is_some_and(|comparing| comparing.is_witness)
        && bars_further_call(run, tool, is_vouched)
}

/// Whether a probe may call `tool` with arguments of its own.
pub fn may_vary(run: &ServerRun, tool: &Value, source: Source) -> bool {
    source != Source::Configured || run.is_sandboxed || policy::is_harmless(tool)
}
