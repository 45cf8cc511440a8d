//! A call that worked, and what each of its parameters is for.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::checks::arguments::{self, Purpose};
use crate::checks::tool::definition::Tool;
use crate::checks::tool::policy::{self, Source};
use crate::checks::trace::Step;
use crate::config::TMP;
use crate::json::{leaves, set_at};
use crate::pattern::compiled;
use crate::schema::Parameter;
use crate::schema::names::{among, mentions, words};

/// The last words of names whose text is in some language, so that a syntax error is the caller's.
const EXPRESSIONS: &str = "sql statement expression expr formula code script command cmd arg argument flag option \
    regex regexp pattern glob jq jql cql xpath selector where having clause condition filter order sort by column \
    field definition schema template json yaml xml html endpoint route param function";
const LANGUAGES: &str = r"(?i)\b(?:sql|fts\d?|syntax|expressions?|clauses?|statements?|operators?|regex|shell command|command line|query (?:language|string))\b";

#[derive(Clone)]
pub struct Outline {
    /// The plain call, for which nobody has vouched.
    pub step: Step,
    pub parameters: Vec<Parameter>,
    pub purpose: Purpose,
    pub is_harmless: bool,
    pub description: String,
    /// The paths that the tool is to make.
    outputs: Vec<PathBuf>,
}

impl Outline {
    pub fn of(tool: &Tool, plain: &Step) -> Self {
        let (parameters, offered) = arguments::parameters(tool, &plain.arguments);
        let mut step = Step {
            source: Source::Generated,
            ..plain.clone()
        };
        let named = leaves(&plain.arguments).into_iter();
        let named = Vec::from_iter(named.filter_map(|(_, value)| in_scratch(value)));
        let offered = offered.into_iter().filter(|path| !named.contains(path));
        step.new_paths.extend(offered);
        let outputs = step.new_paths.clone();
        if plain.source != Source::Generated {
            // The user's own paths are laid out by `seed`, or are meant to be missing.
            step.new_paths.extend(named);
        }
        let description = tool.definition["description"].as_str().unwrap_or_default();
        Self {
            step,
            parameters,
            purpose: Purpose::of(&tool.definition),
            is_harmless: policy::is_harmless(&tool.definition),
            description: description.to_owned(),
            outputs,
        }
    }

    /// The call with `value` for `parameter`, or without that parameter.
    pub(super) fn with(&self, parameter: &Parameter, value: Option<Value>) -> Step {
        let around = Step {
            arguments: parameter.around.clone(),
            ..self.step.clone()
        };
        edited(&around, &parameter.pointer, value)
    }

    pub(super) fn is_linked(&self, parameter: &Parameter) -> bool {
        let mut links = self.step.links.iter();
        links.any(|link| link.argument == parameter.pointer)
    }

    pub(super) fn is_id(&self, parameter: &Parameter) -> bool {
        let is_named = match &parameter.slot.words[..] {
            [.., thing, last] if among("number no", last) => among(
                "issue pr pull request ticket order invoice run build",
                thing,
            ),
            [.., last] => among("id iid uuid guid pk pid", last),
            [] => false,
        };
        let is_described = compiled!(r"(?i)^(?:\w+ ){0,3}(?:id|identifier)\b");
        is_named || is_described.is_match(&parameter.slot.description) || self.is_linked(parameter)
    }

    /// Whether it takes words as people type them, rather than a date, an address or code.
    pub(super) fn is_text(&self, parameter: &Parameter) -> bool {
        let (slot, languages) = (&parameter.slot, compiled!(LANGUAGES));
        let last = slot.words.last().map_or("", String::as_str);
        let is_expression = among(EXPRESSIONS, last)
            || languages.is_match(&slot.description)
            || among("query q input source", last) && languages.is_match(&self.description);
        let is_words = |text: &str| {
            text.chars()
                .all(|c| c.is_alphanumeric() || " ._/-".contains(c))
                && !compiled!(r"^(?:[0-9]+[-./]|[./]|SELECT )").is_match(text)
        };
        parameter.value.as_str().is_some_and(is_words)
            && parameter.options.is_empty()
            && !parameter.has_format
            && !slot.names_a_host()
            && !is_expression
    }

    /// Whether its text is stored as it is, rather than looked up.
    pub(super) fn is_prose(&self, parameter: &Parameter) -> bool {
        self.is_text(parameter) && !self.is_id(parameter)
    }

    /// The given parameters in which a tool may refuse a value that it has had before.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let is_new = |path| self.outputs.contains(&path);
        let names = self.parameters.iter().filter(move |parameter| {
            let is_name = self.is_text(parameter) && !self.is_linked(parameter);
            parameter.is_given && (is_name || in_scratch(&parameter.value).is_some_and(is_new))
        });
        names.map(|parameter| parameter.pointer.as_str())
    }

    /// `step` with a name at `pointer` that no other `serial` gives, unless it varies that name.
    pub fn renamed(&self, step: &Step, pointer: &str, serial: usize) -> Step {
        let plain = self.step.arguments.pointer(pointer);
        match plain.filter(|plain| Some(*plain) == step.arguments.pointer(pointer)) {
            Some(plain) => self.with_stem(step, pointer, plain, &format!("test{serial}")),
            None => step.clone(),
        }
    }

    /// `step` with `stem` in place of the `plain` text at `pointer`. A file keeps its folder and its extension.
    pub(super) fn with_stem(&self, step: &Step, pointer: &str, plain: &Value, stem: &str) -> Step {
        let text = plain.as_str().unwrap_or_default();
        let extension = compiled!(r"\.[A-Za-z][A-Za-z0-9]{0,4}$").find(text);
        let name = format!("{stem}{}", extension.map_or("", |found| found.as_str()));
        let Some(path) = in_scratch(plain) else {
            return edited(step, pointer, Some(name.into()));
        };
        let renamed = path.with_file_name(name);
        let value = format!("{TMP}/{}", renamed.display());
        let mut step = edited(step, pointer, Some(value.into()));
        if self.outputs.contains(&path) {
            step.new_paths.push(renamed);
        }
        step
    }

    pub(super) fn is_named(&self, list: &str) -> bool {
        mentions(&words(&self.step.tool), list)
    }
}

/// `step` with `value` at `pointer`, or with nothing there.
pub(super) fn edited(step: &Step, pointer: &str, value: Option<Value>) -> Step {
    let mut step = step.clone();
    set_at(&mut step.arguments, pointer, value);
    step.links
        .retain(|link| !Path::new(&link.argument).starts_with(pointer));
    step
}

/// The path that `value` names, relative to the scratch folder.
pub(super) fn in_scratch(value: &Value) -> Option<PathBuf> {
    let path = Path::new(value.as_str()?).strip_prefix(TMP);
    path.ok().map(Path::to_owned)
}
