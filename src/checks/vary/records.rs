//! The variations of the order of steps, whose effect the server's own readers show.

use std::cmp::Reverse;

use serde_json::Value;

use super::outline::{Outline, edited};
use crate::checks::arguments::Role;
use crate::checks::trace::Step;
use crate::checks::trace::variation::{Edit, Variation};
use crate::pattern::compiled;
use crate::schema::Parameter;
use crate::schema::names::mentions;

const MOST_READERS: usize = 4;
/// Of the parameters of one tool, for each kind of variation.
const MOST_FIELDS: usize = 2;
/// A shorter text may be in a result by chance.
const SHORTEST_SAMPLE: usize = 8;
/// They alternate in the alphabet, so that a sorted list which is cut short loses some of both.
const TOGETHER: [&str; 4] = ["amber", "cedar", "fern", "maple"];
const IN_TURN: [&str; 4] = ["birch", "dune", "heath", "reed"];
const UPDATES: &str = "update edit patch modify change amend";
const SETTERS: &str = "set rename move reschedule";
const REPLACEMENTS: &str = "replace overwrite put upsert reset clear";
/// Objects that only carry the fields of a record. Any other may be one field, replaced as a whole.
const CARRIERS: &str = "update change field patch data param input request body arg";

/// Those of `writer`, among `all` the calls that worked.
pub fn of_records(writer: &Outline, all: &[&Outline]) -> Vec<Variation> {
    let changes = [Role::Creates, Role::Adds, Role::Changes, Role::Hides];
    if writer.is_harmless || !changes.contains(&writer.purpose.role) {
        return Vec::new();
    }
    let reads = reads_for(writer, all);
    if reads.is_empty() {
        return Vec::new();
    }
    let prose = writer.parameters.iter().enumerate();
    let prose = prose.filter(|(_, it)| it.is_given && writer.is_prose(it));
    let writes = prose.map(|(at, parameter)| overlapping(writer, (at, parameter), &reads));
    let mut variations = Vec::from_iter(writes.take(MOST_FIELDS));
    variations.extend(updates(writer, all, &reads));
    variations
}

/// The earlier calls that made what `user` acts on.
pub fn makers(user: &Outline, all: &[Outline]) -> Vec<Step> {
    let earlier = all.iter().take_while(|other| other.step.id < user.step.id);
    let makers = earlier.filter(|other| {
        let is_origin = user.step.origins().any(|id| id == other.step.id);
        other.purpose.creates() && (is_origin || user.purpose.nouns.contains(&other.purpose.object))
    });
    makers.map(|maker| maker.step.clone()).collect()
}

/// The harmless calls that are most likely to show what `writer` wrote.
fn reads_for(writer: &Outline, all: &[&Outline]) -> Vec<Step> {
    let mut readers = Vec::from_iter(all.iter().filter(|outline| outline.is_harmless));
    readers.sort_by_key(|reader| {
        let nouns = reader.purpose.nouns.iter();
        let shared = nouns.filter(|noun| writer.purpose.nouns.contains(noun));
        (
            Reverse(shared.count()),
            reader.parameters.iter().any(|it| it.is_given),
        )
    });
    let nearest = readers.into_iter().take(MOST_READERS);
    nearest.map(|reader| reader.step.clone()).collect()
}

/// A text that no other call writes. It begins as plain texts do, so that a plain search finds it.
fn marker(writer: &Outline, serial: usize, word: &str) -> String {
    format!("test{}x{serial}{word}", writer.step.id)
}

fn overlapping(
    writer: &Outline,
    (at, parameter): (usize, &Parameter),
    reads: &[Step],
) -> Variation {
    let [together, in_turn] =
        [TOGETHER, IN_TURN].map(|words| words.map(|word| marker(writer, at, word)).to_vec());
    let write = |text: &String| writer.with(parameter, Some(text.as_str().into()));
    let mut rounds = vec![together.iter().map(write).collect()];
    rounds.extend(reads.iter().map(|read| vec![read.clone()]));
    let controls = in_turn.iter().map(write).chain(reads.to_vec()).collect();
    Variation {
        edit: Edit::Writes { together, in_turn },
        rounds,
        controls,
    }
}

/// A parameter that sets one field of a record.
fn fields(outline: &Outline) -> impl Iterator<Item = &Parameter> + Clone {
    outline.parameters.iter().filter(|parameter| {
        let slot = &parameter.slot;
        let is_carried = outline
            .step
            .arguments
            .pointer(holder_of(parameter))
            .is_some()
            && (slot.holder.is_empty() || mentions(&slot.holder, CARRIERS));
        is_carried
            && !slot.path.contains('[')
            && !parameter.value.is_object()
            && parameter.options.is_empty()
            && parameter.path_kind.is_none()
            && !outline.is_id(parameter)
            && !mentions(&slot.words, REPLACEMENTS)
            && !mentions(&slot.words, "remove delete unset merge dry")
    })
}

fn holder_of(parameter: &Parameter) -> &str {
    parameter.pointer.rsplit_once('/').unwrap_or_default().0
}

/// `text` as the value of a field that takes prose, or a list of it.
fn holding(outline: &Outline, field: &Parameter, text: &str) -> Option<Value> {
    let first = format!("{}/0", field.pointer);
    match outline.parameters.iter().find(|item| item.pointer == first) {
        Some(item) => outline.is_prose(item).then(|| vec![text].into()),
        None => outline.is_prose(field).then(|| text.into()),
    }
}

fn updates(writer: &Outline, all: &[&Outline], reads: &[Step]) -> Vec<Variation> {
    let says_so = compiled!(
        r"(?i)^\W*(?:replace|overwrite)|\b(?:full|whole|entire|complete)\w* (?:\w+ )?(?:is )?replace|\b(?:omitted|left out)\b[^.]*\b(?:are|is|be) (?:cleared|reset|removed|erased)"
    );
    let is_update = writer.is_named(UPDATES);
    if !is_update && !writer.is_named(SETTERS)
        || writer.is_named(REPLACEMENTS)
        || says_so.is_match(&writer.description)
    {
        return Vec::new();
    }
    let optional = fields(writer).filter(|field| !field.is_required);
    let bare = (optional.clone()).fold(writer.step.clone(), |step, field| {
        edited(&step, &field.pointer, None)
    });
    let mut targets = Vec::from_iter(fields(writer));
    targets.sort_by_key(|field| {
        (
            field.is_required,
            !writer.is_prose(field),
            !field.value.is_string(),
        )
    });
    let origins = Vec::from_iter(writer.step.origins());
    let creator = (all.iter().copied())
        .rfind(|other| other.purpose.creates() && origins.contains(&other.step.id));
    let mut variations = Vec::new();
    for (turn, target) in targets.into_iter().take(MOST_FIELDS).enumerate() {
        let value = holding(writer, target, &marker(writer, turn, "new"));
        let value = value.unwrap_or_else(|| {
            target
                .value
                .as_bool()
                .map_or(target.value.clone(), |_| true.into())
        });
        let update = edited(&bare, &target.pointer, Some(value.clone()));
        let sent = Vec::from_iter(
            fields(writer).filter(|field| update.arguments.pointer(&field.pointer).is_some()),
        );
        // The record is filled by the tool itself, and by the tool that made it, which may know more fields.
        let fillers = [is_update.then_some(writer), creator.filter(|_| turn == 0)];
        for filler in fillers.into_iter().flatten() {
            let (mut fill, mut others) = (filler.step.clone(), Vec::new());
            for (at, field) in fields(filler).enumerate() {
                let text = marker(writer, turn, &format!("by{}of{at}old", filler.step.id));
                let is_sent = sent.iter().any(|sent| sent.slot.name == field.slot.name);
                // A new record may need a new name, while an old one may be known by its name.
                if let Some(value) = holding(filler, field, &text)
                    && (!is_sent || filler.step.id != writer.step.id)
                {
                    fill = edited(&fill, &field.pointer, Some(value));
                    others.extend((!is_sent).then(|| (field.slot.name.clone(), text)));
                }
            }
            // An address or a date cannot be marked, and a server may refuse ours, so these come last.
            let unmarked = fields(filler)
                .filter(|field| sent.iter().all(|sent| sent.slot.name != field.slot.name));
            let samples = unmarked.filter_map(|field| Some((field, field.value.as_str()?)));
            if others.is_empty() {
                for (field, text) in samples.filter(|(_, text)| text.len() >= SHORTEST_SAMPLE) {
                    fill = edited(&fill, &field.pointer, Some(text.into()));
                    others.push((field.slot.name.clone(), text.to_owned()));
                }
            }
            let is_renamed = |sent: &&&Parameter| {
                let may_be_prose = sent.value.is_string() || sent.value.is_array();
                may_be_prose && fields(filler).all(|field| field.slot.name != sent.slot.name)
            };
            let may_replace = sent.iter().filter(is_renamed).count();
            if others.len() > may_replace {
                let steps = [&[fill], reads, std::slice::from_ref(&update), reads].concat();
                variations.push(Variation {
                    edit: Edit::Update {
                        field: target.slot.name.clone(),
                        value: value.clone(),
                        others,
                        may_replace,
                    },
                    rounds: steps.into_iter().map(|step| vec![step]).collect(),
                    controls: Vec::new(),
                });
            }
        }
    }
    variations
}
