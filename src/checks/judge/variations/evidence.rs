//! The plain call beside the varied one, and the steps that show the fault in a test.

use serde_json::Value;

use crate::checks::trace::Step;
use crate::checks::trace::variation::{Edit, Kind, Made, Trial};
use crate::config::template::escaped;
use crate::config::toml_arguments;
use crate::json::{leaves, set_at, shortened};
use crate::outcome::Finding;
use crate::text::excerpt;

const CALL_LIMIT: usize = 400;
const ERROR_LIMIT: usize = 600;
const OTHERS_SHOWN: usize = 12;
const REQUESTS_SHOWN: usize = 5;

pub fn added(mut finding: Finding, trial: &Trial) -> Finding {
    let line = |label, step: &Step| {
        format!(
            "{label} {} {}",
            step.tool,
            shortened(&step.arguments, CALL_LIMIT)
        )
    };
    let own = trial
        .calls
        .iter()
        .filter(|made| made.step.id == trial.plain.step.id);
    if !matches!(trial.edit, Edit::None | Edit::Reply(_)) {
        finding = finding.detail(line("plain: ", &trial.plain.step));
        finding = own.fold(finding, |finding, made| {
            finding.detail(line("varied:", &made.step))
        });
    }
    if let [Made { attempt, .. }] = &trial.calls[..] {
        let requests = attempt.exchanges.iter().take(REQUESTS_SHOWN);
        let error = attempt.error.as_deref();
        let error = error
            .filter(|error| !finding.message.contains(error.trim()))
            .unwrap_or_default();
        finding = finding
            .detail(excerpt(error, ERROR_LIMIT))
            .detail(Vec::from_iter(requests.map(ToString::to_string)).join("\n"));
    }
    if !trial.also.is_empty() {
        let (shown, rest) = trial.also.split_at(trial.also.len().min(OTHERS_SHOWN));
        let more = match rest.len() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        finding = finding.detail(format!("also seen in {}{more}", shown.join(", ")));
    }
    let stderr = trial.calls.first().map_or("", |made| &made.attempt.stderr);
    finding.detail(as_a_test(trial)).output("stderr", stderr)
}

fn as_a_test(trial: &Trial) -> String {
    let heading = match &trial.edit {
        Edit::Argument(change) if change.kind == Kind::FileName => {
            "as a test, with that file in `seed`"
        }
        Edit::Writes { .. } => "the calls, which a test would make in turn",
        Edit::Reply(_) => "as a test, with that reply as a fixture",
        _ => "as a test",
    };
    let made = trial.calls.iter().map(|made| &made.step);
    let steps = Vec::from_iter(trial.setup.iter().chain(made));
    let (mut saves, mut lines) = (vec![toml::Table::new(); steps.len()], Vec::new());
    let mut all = Vec::new();
    for (position, step) in steps.iter().enumerate() {
        let mut arguments = step.arguments.clone();
        for (pointer, value) in leaves(&step.arguments) {
            set_at(
                &mut arguments,
                &pointer,
                Some(
                    value
                        .as_str()
                        .map_or(value.clone(), |text| escaped(text).into()),
                ),
            );
        }
        for link in &step.links {
            if let Some(origin) = &link.origin
                && let Some(pointer) = &origin.pointer
                && let Some(giver) = steps[..position]
                    .iter()
                    .rposition(|earlier| earlier.id == origin.step)
            {
                let known = saves[giver]
                    .iter()
                    .find(|(_, saved)| saved.as_str() == Some(pointer));
                let count: usize = saves.iter().map(toml::Table::len).sum();
                let name =
                    known.map_or_else(|| format!("id{}", count + 1), |(name, _)| name.clone());
                set_at(
                    &mut arguments,
                    &link.argument,
                    Some(format!("{{{name}}}").into()),
                );
                saves[giver].insert(name, pointer.as_str().into());
            }
        }
        all.push(arguments);
    }
    for (position, ((step, arguments), save)) in steps.iter().zip(all).zip(saves).enumerate() {
        let mut line = format!(
            "  {{ call = {}, args = {}",
            Value::from(escaped(&step.tool)),
            toml_arguments(&arguments)
        );
        if !save.is_empty() {
            line += &format!(", save = {}", toml::Value::from(save));
        }
        line += &expectation(trial, position.checked_sub(trial.setup.len())).unwrap_or_default();
        lines.push(line + " },");
    }
    format!("{heading}:\nsteps = [\n{}\n]", lines.join("\n"))
}

/// After an update, a read must still show the texts that it showed before.
fn expectation(trial: &Trial, call: Option<usize>) -> Option<String> {
    let Edit::Update { others, .. } = &trial.edit else {
        return None;
    };
    let earlier = call?
        .checked_sub(trial.calls.len() / 2)
        .filter(|earlier| *earlier > 0)?;
    let shown = trial.calls[earlier].attempt.result()?.to_string();
    let texts = others.iter().map(|(_, text)| text.as_str());
    let texts = Vec::from_iter(texts.filter(|text| shown.contains(text)));
    (!texts.is_empty()).then(|| format!(", contains = {}", toml::Value::from(texts)))
}
