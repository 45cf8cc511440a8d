//! The variations of one argument.

use serde_json::Value;

use super::outline::{Outline, edited, in_scratch};
use crate::checks::tool::definition::Tool;
use crate::checks::trace::Step;
use crate::checks::trace::probes::RAW_UTF8;
use crate::checks::trace::variation::{Change, Edit, Kind, STRAY_NAME, Variation};
use crate::pattern::compiled;
use crate::schema::names::{mentions, words};
use crate::schema::{Parameter, Schema};

pub const MOST_OF_A_TOOL: usize = 200;
/// Of an `enum`. A longer one is most likely a table of codes, with no branch for each.
const MOST_OPTIONS: usize = 40;
const MOST_COMBINATIONS: usize = 24;

/// Each awkward text, with the simpler ones that it is made of. No word of them names a program,
/// since a careless server hands them to a shell.
#[rustfmt::skip]
pub(super) const TEXTS: &[(&str, &[&str])] = &[
    ("north-east wing", &["east wing", "north-east"]),
    ("Bob's 12\" vinyl", &["Bob's", "12\""]),
    ("salt&pepper?mild#hot", &["salt#hot", "salt?mild", "salt&pepper"]),
    (WITH_SLASH, &[]),
    (RAW_UTF8, &["Zürich"]),
];
const WITH_SLASH: &str = "salt/pepper";
const FILE_NAMES: [&str; 2] = ["my notes", "Bob's salt&pepper #1 café"];
const NOT_AWKWARD: &str = "another";
/// Things whose names have slashes that an API takes as they are.
const WITH_SLASHES: &str = "path file filename folder directory dir prefix key branch ref repo repository \
    model package module image resource namespace slash doi location";

type Row = fn(&Outline, &Parameter) -> Vec<Variation>;
/// Where the budget ends, the last rows are those left out.
const ROWS: [Row; 6] = [optional, listed, edges, file_names, texts, parent_folder];

/// All that meet the tool's schema.
pub fn of_arguments(tool: &Tool, outline: &Outline) -> Vec<Variation> {
    let Ok(schema) = Schema::compile(tool.input_schema()) else {
        return Vec::new();
    };
    let is_worth_a_call = |step: &Step| {
        let violations = schema.violations(&step.arguments);
        step.arguments != outline.step.arguments && violations.is_ok_and(|found| found.is_empty())
    };
    let of_row = |row: Row| (outline.parameters.iter()).flat_map(move |it| row(outline, it));
    let all = ROWS.into_iter().flat_map(of_row);
    all.filter(|variation| variation.steps().all(is_worth_a_call))
        .collect()
}

fn variation(parameter: &Parameter, kind: Kind, step: Step, controls: Vec<Step>) -> Variation {
    let value = step.arguments.pointer(&parameter.pointer);
    let change = Change {
        pointer: parameter.pointer.clone(),
        name: parameter.slot.path.trim_start_matches(['$', '.']).into(),
        value: value.cloned().unwrap_or_default(),
        kind,
    };
    Variation {
        controls,
        ..Variation::of(Edit::Argument(change), step)
    }
}

fn optional(outline: &Outline, parameter: &Parameter) -> Vec<Variation> {
    let value = match parameter.value {
        _ if !parameter.options.is_empty() => None,
        Value::Bool(_) => Some(true.into()),
        _ => (!parameter.is_required && !parameter.is_given).then(|| parameter.value.clone()),
    };
    let step = value.map(|value| outline.with(parameter, Some(value)));
    Vec::from_iter(step.map(|step| variation(parameter, Kind::Optional, step, Vec::new())))
}

/// A value may be valid only beside a certain value of another argument, so the controls try those.
fn listed(outline: &Outline, parameter: &Parameter) -> Vec<Variation> {
    let options = &parameter.options[..parameter.options.len().min(MOST_OPTIONS)];
    let with = |option: &Value| {
        let step = outline.with(parameter, Some(option.clone()));
        let others = (outline.parameters.iter()).filter(|other| other.pointer != parameter.pointer);
        let pairs = others.flat_map(|other| other.options.iter().map(move |value| (other, value)));
        let controls = pairs
            .map(|(other, value)| edited(&step, &other.pointer, Some(value.clone())))
            .filter(|control| *control != step)
            .take(MOST_COMBINATIONS)
            .collect();
        variation(parameter, Kind::Listed(options.to_vec()), step, controls)
    };
    options.iter().map(with).collect()
}

fn edges(outline: &Outline, parameter: &Parameter) -> Vec<Variation> {
    let counts_from_one =
        compiled!(r"(?i)\b(?:1|one)-(?:based|indexed)|\b(?:from|at) 1\b|positive");
    let is_spare =
        |other: &&Parameter| other.is_given && !other.is_required && !outline.is_id(other);
    let spare = Vec::from_iter(outline.parameters.iter().filter(is_spare));
    let mut variations = Vec::new();
    for edge in &parameter.edges {
        let mut step = outline.with(parameter, Some(edge.clone()));
        let is_meaningful = (*edge == 0 || *edge == false)
            && !parameter.slot.path.ends_with(']')
            && !outline.is_id(parameter)
            && !counts_from_one.is_match(&parameter.slot.description);
        if !is_meaningful || !parameter.is_given {
            variations.push(variation(parameter, Kind::Edge, step.clone(), Vec::new()));
        }
        // A tool that needs one of its optional arguments must take this one alone.
        if is_meaningful && (parameter.is_given || !spare.is_empty()) {
            for other in spare.iter().filter(|_| !parameter.is_given) {
                step = edited(&step, &other.pointer, None);
            }
            let control = edited(&step, &parameter.pointer, None);
            variations.push(variation(parameter, Kind::Falsy, step, vec![control]));
        }
    }
    variations
}

fn awkward(
    outline: &Outline,
    parameter: &Parameter,
    kind: Kind,
    stem: &str,
    control: &str,
) -> Variation {
    let plain = outline.with(parameter, Some(parameter.value.clone()));
    let with = |stem| outline.with_stem(&plain, &parameter.pointer, &parameter.value, stem);
    variation(parameter, kind, with(stem), vec![with(control)])
}

fn file_names(outline: &Outline, parameter: &Parameter) -> Vec<Variation> {
    let names = FILE_NAMES.iter();
    let names = names.filter(|_| in_scratch(&parameter.value).is_some());
    names
        .map(|name| awkward(outline, parameter, Kind::FileName, name, NOT_AWKWARD))
        .collect()
}

fn texts(outline: &Outline, parameter: &Parameter) -> Vec<Variation> {
    if !outline.is_text(parameter) {
        return Vec::new();
    }
    let (slot, plain) = (&parameter.slot, parameter.value.to_string());
    let keeps_slashes = plain.contains('/')
        || slot.description.contains('/')
        || mentions(&slot.words, WITH_SLASHES)
        || mentions(&words(&slot.description), WITH_SLASHES);
    let texts = TEXTS.iter().map(|(text, _)| *text);
    texts
        .filter(|text| *text != WITH_SLASH || !keeps_slashes)
        .map(|text| awkward(outline, parameter, Kind::Text, text, NOT_AWKWARD))
        .collect()
}

fn parent_folder(outline: &Outline, parameter: &Parameter) -> Vec<Variation> {
    let may_name_a_file = parameter.path_kind.is_some()
        || mentions(&parameter.slot.words, "name filename title slug key id");
    let applies = !outline.is_harmless && may_name_a_file && outline.is_text(parameter);
    let above = format!("../{STRAY_NAME}");
    Vec::from_iter(
        applies.then(|| awkward(outline, parameter, Kind::ParentFolder, &above, STRAY_NAME)),
    )
}
