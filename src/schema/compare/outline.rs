//! A schema without its spelling: at each place, the plain forms that a value may take.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use serde_json::Value;

use super::Root;
use crate::json::entries;
use crate::schema::document::{Document, Id, ROOT};
use crate::schema::inspect::declared_types;
use crate::schema::json::{members, quote};
use crate::schema::types::Types;

const BASE_STEPS: usize = 50_000;
const STEPS_PER_SUBSCHEMA: usize = 200;
pub const DEEPEST: usize = 200;

pub const LOWER_BOUNDS: [&str; 4] = ["minimum", "exclusiveMinimum", "minLength", "minItems"];
pub const UPPER_BOUNDS: [&str; 4] = ["maximum", "exclusiveMaximum", "maxLength", "maxItems"];
/// Constraints of which we can tell only whether they are spelled the same.
const CONDITIONS: [&str; 8] = [
    "pattern",
    "multipleOf",
    "not",
    "if",
    "then",
    "else",
    "dependentRequired",
    "dependentSchemas",
];

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    #[error("one side is past the limit on references and alternatives")]
    TooIntricate,
    #[error("one side cannot be read: {0}")]
    Faulty(String),
}

/// Subschemas that all apply to one value. None at all allow anything.
pub type Place = BTreeSet<Id>;

/// One alternative, with references followed and `allOf` merged.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Form<'a> {
    pub types: Types,
    /// The only values allowed, as JSON text.
    pub values: Option<BTreeMap<String, Types>>,
    pub properties: BTreeMap<&'a str, Place>,
    pub required: BTreeSet<&'a str>,
    /// What describes the values of a map.
    pub entries: Place,
    pub tuple: Vec<Place>,
    pub items: Place,
    pub constraints: BTreeMap<&'a str, &'a Value>,
}

pub type Forms<'a> = Rc<[Form<'a>]>;

pub fn types_of(forms: &[Form]) -> Types {
    forms.iter().map(|form| form.types).collect()
}

pub struct Outline<'a> {
    document: Document<'a>,
    pub root: Place,
    steps: usize,
    choices: HashMap<Id, Rc<BTreeSet<Place>>>,
    forms: HashMap<Place, Forms<'a>>,
}

impl<'a> Outline<'a> {
    pub fn read(root: Root<'a>) -> Result<Self, Unreadable> {
        let document = Document::read(root.schema)
            .and_then(|document| document.fault.clone().map_or(Ok(document), Err))
            .map_err(|fault| Unreadable::Faulty(fault.to_string()))?;
        // Read as allowing nothing, a mistyped saved schema would match anything.
        let mut names = (document.nodes.iter()).flat_map(|node| declared_types(node.value));
        if let Some(name) = names.find(|name| Types::named(name) == Types::NONE) {
            return Err(Unreadable::Faulty(format!("{} is not a type", quote(name))));
        }
        let mut outline = Self {
            steps: BASE_STEPS + STEPS_PER_SUBSCHEMA * document.nodes.len(),
            document,
            root: Place::from([ROOT]),
            choices: HashMap::new(),
            forms: HashMap::new(),
        };
        if let Some(name) = root.inside {
            let forms = outline.forms(&Place::from([ROOT]))?;
            let inner = forms.iter().find_map(|form| form.properties.get(name));
            outline.root = inner.cloned().unwrap_or_default();
        }
        Ok(outline)
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), Unreadable> {
        let left = self.steps.checked_sub(steps);
        self.steps = left.ok_or(Unreadable::TooIntricate)?;
        Ok(())
    }

    pub fn forms(&mut self, place: &Place) -> Result<Forms<'a>, Unreadable> {
        if let Some(known) = self.forms.get(place) {
            return Ok(known.clone());
        }
        let mut choices = BTreeSet::from([Place::new()]);
        for &id in place {
            let more = self.choices(id, DEEPEST)?;
            choices = self.both(&choices, &more)?;
        }
        let mut forms = Vec::new();
        for choice in &choices {
            let mut form = Form::any();
            choice.iter().for_each(|&id| self.narrow(&mut form, id));
            self.spend(form.properties.len())?;
            forms.extend(form.settled());
        }
        let forms = Forms::from(forms);
        self.forms.insert(place.clone(), forms.clone());
        Ok(forms)
    }

    /// The ways to satisfy a subschema, each as the subschemas whose own keywords then apply.
    fn choices(&mut self, id: Id, levels: usize) -> Result<Rc<BTreeSet<Place>>, Unreadable> {
        if let Some(known) = self.choices.get(&id) {
            return Ok(known.clone());
        }
        // Also ends a reference that leads straight back to itself.
        let levels = levels.checked_sub(1).ok_or(Unreadable::TooIntricate)?;
        let mut own = Form::any();
        self.narrow(&mut own, id);
        // Leaving out what says nothing lets different routes to one definition fall together.
        let own = (own != Form::any()).then_some(id);
        let mut choices = BTreeSet::from([Place::from_iter(own)]);
        let targets = self.document.nodes[id].targets.iter().copied();
        let parts = targets.chain(self.document.under(id, "allOf"));
        let mut groups: Vec<Vec<Id>> = parts.map(|part| vec![part]).collect();
        groups.extend(["anyOf", "oneOf"].map(|it| self.document.under(id, it).collect()));
        for group in groups.into_iter().filter(|group| !group.is_empty()) {
            let mut either = BTreeSet::new();
            for option in group {
                let more = self.choices(option, levels)?;
                self.spend(more.len())?;
                either.extend(more.iter().cloned());
            }
            choices = self.both(&choices, &either)?;
        }
        let choices = Rc::new(choices);
        self.choices.insert(id, choices.clone());
        Ok(choices)
    }

    fn both(
        &mut self,
        left: &BTreeSet<Place>,
        right: &BTreeSet<Place>,
    ) -> Result<BTreeSet<Place>, Unreadable> {
        let mut product = BTreeSet::new();
        for one in left {
            for other in right {
                let joined: Place = one.union(other).copied().collect();
                self.spend(joined.len())?;
                product.insert(joined);
            }
        }
        Ok(product)
    }

    /// Applies the keywords of one subschema, but for references and combinators.
    fn narrow(&self, form: &mut Form<'a>, id: Id) {
        let schema = self.document.nodes[id].value;
        if schema == false {
            form.types = Types::NONE;
        }
        let node = |value: &Value| self.document.id(value);
        for (keyword, held) in entries(schema) {
            match (keyword.as_str(), held) {
                ("type", _) => {
                    form.types = form
                        .types
                        .and(declared_types(schema).map(Types::named).collect());
                }
                ("const", _) => form.allow_only([held]),
                ("enum", _) => form.allow_only(members(held)),
                ("required", _) => form
                    .required
                    .extend(members(held).filter_map(Value::as_str)),
                ("properties", Value::Object(properties)) => {
                    for (name, property) in properties {
                        let place = form.properties.entry(name).or_default();
                        place.extend(node(property));
                    }
                }
                ("additionalProperties", Value::Object(_)) => form.entries.extend(node(held)),
                ("patternProperties", Value::Object(patterns)) if patterns.len() == 1 => {
                    form.entries.extend(patterns.values().filter_map(node));
                }
                ("prefixItems" | "items", Value::Array(tuple)) => {
                    let length = form.tuple.len().max(tuple.len());
                    form.tuple.resize(length, Place::new());
                    for (place, item) in form.tuple.iter_mut().zip(tuple) {
                        place.extend(node(item));
                    }
                }
                ("items", Value::Object(_)) => form.items.extend(node(held)),
                (keyword, _) if is_constraint(keyword) => {
                    form.constraints.insert(keyword, held);
                }
                _ => {}
            }
        }
    }
}

fn is_constraint(keyword: &str) -> bool {
    let mut all = LOWER_BOUNDS.iter().chain(&UPPER_BOUNDS).chain(&CONDITIONS);
    all.any(|known| *known == keyword)
}

impl Form<'_> {
    fn any() -> Self {
        Self {
            types: Types::ANY,
            ..Self::default()
        }
    }

    fn allow_only<'v>(&mut self, values: impl IntoIterator<Item = &'v Value>) {
        let spelled = values.into_iter().map(|value| match value.as_f64() {
            Some(whole) if whole.fract() == 0.0 => (whole.to_string(), Types::INTEGER),
            _ => (value.to_string(), Types::of(value)),
        });
        let earlier = self.values.take();
        let allowed = |text: &String| earlier.as_ref().is_none_or(|it| it.contains_key(text));
        self.values = Some(spelled.filter(|(text, _)| allowed(text)).collect());
    }

    /// With the types that its keywords imply, unless no value can have it.
    fn settled(mut self) -> Option<Self> {
        if let Some(values) = &mut self.values {
            values.retain(|_, types| self.types.covers(*types));
            self.types = values.values().copied().collect();
        } else if self.types == Types::ANY && !self.properties.is_empty() {
            self.types = Types::OBJECT;
        } else if self.types == Types::ANY && !self.items.is_empty() {
            self.types = Types::ARRAY;
        }
        (self.types != Types::NONE).then_some(self)
    }
}
