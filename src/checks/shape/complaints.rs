//! What the errors of validators and decoders say about the reply that they expected.

use serde_json::{Value, json};

use crate::json::items;
use crate::pattern::compiled;
use crate::upstream::guess::{Usage, value};

/// The step of a path that stands for any item of a list.
pub const ITEM: &str = "0";

const MOST_COMPLAINTS: usize = 300;

#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    /// With `Usage::Read`, anything will do.
    Kind(Usage),
    Exactly(Value),
    Absent,
    /// The message does not say.
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Complaint {
    /// From whichever part of a reply was validated, with `0` for any item of a list.
    pub path: Vec<String>,
    pub wanted: Wanted,
    pub is_missing: bool,
}

/// Zod's lists of issues if there are any, or else the lines that name a path and a fault.
pub fn read(text: &str) -> Vec<Complaint> {
    let mut found = Vec::new();
    // A list of issues is often a string inside other JSON.
    for text in [text, &text.replace("\\n", " ").replace("\\\"", "\"")] {
        for start in compiled!(r#"\[\s*\{\s*""#).find_iter(text).take(3) {
            let mut lists = serde_json::Deserializer::from_str(&text[start.start()..]).into_iter();
            if let (true, Some(Ok(issues))) = (found.is_empty(), lists.next()) {
                of_issues(&issues, &[], &mut found);
            }
        }
    }
    if found.is_empty() {
        found = of_lines(text);
    }
    found.truncate(MOST_COMPLAINTS);
    found.sort_by_key(|complaint| complaint.path.len());
    found
}

fn of_issues(issues: &Value, above: &[String], found: &mut Vec<Complaint>) {
    for issue in items(issues).filter(|issue| issue["path"].is_array()) {
        let own = items(&issue["path"]).map(|step| step.as_str().unwrap_or("0").to_owned());
        let path = Vec::from_iter(above.iter().cloned().chain(own));
        let option = [&issue["options"][0], &issue["values"][0]];
        if let Some(branch) = issue["unionErrors"].get(0) {
            of_issues(&branch["issues"], above, found);
        } else if let Some(branch) = issue["errors"].get(0) {
            of_issues(branch, &path, found);
        } else if issue["code"] == "unrecognized_keys" {
            for key in items(&issue["keys"]).filter_map(Value::as_str) {
                found.push(Complaint::new(
                    [&path[..], &[key.into()]].concat(),
                    "extra inputs",
                ));
            }
        } else if let Some(option) = option.into_iter().find(|option| !option.is_null()) {
            let wanted = Wanted::Exactly(option.clone());
            found.push(Complaint {
                path,
                wanted,
                is_missing: true,
            });
        } else {
            let expected = issue["expected"]
                .as_str()
                .map(|kind| format!("expected {kind}"));
            let message = issue["message"].as_str().unwrap_or_default();
            found.push(Complaint::new(
                path,
                &format!("{message}; {}", expected.unwrap_or_default()),
            ));
        }
    }
}

fn of_lines(text: &str) -> Vec<Complaint> {
    let forms = [
        // Pydantic
        compiled!(
            r"(?m)^(?<path>[^\s:]+)?(?:validation errors? for .*)?\n  (?<fault>\S.*?) \[type="
        ),
        // Zod, as the SDKs and as servers print it
        compiled!(
            r"(?<fault>(?:Invalid|Expected|Required|Too )[^\n;:]*(?:: [^\n;:]*?)?)\s+(?:→ )?at (?<path>[\w.\[\]-]+)"
        ),
        compiled!(
            r"(?<path>[\w.\[\]-]*): (?<fault>Required|Expected \w+, received \w+|Invalid (?:input|option): expected [^,;\n]+(?:, received \w+)?|Invalid (?:enum|literal|discriminator) value[.,] [^,\n]+|Invalid (?:url|email|uuid|date\w*|input))"
        ),
        // Go
        compiled!(
            r"cannot unmarshal \w+ into Go (?:value|struct field \w*\.(?<path>\S+)) (?<fault>of type \S+)"
        ),
        // serde, Jackson and JSON Schema
        compiled!(r"(?<fault>missing) field `(?<path>\w+)`"),
        compiled!(
            r#"invalid type: (?:map|string "smokeguess-(?<path>\w+)"), (?<fault>expected (?:an? )?\w+)"#
        ),
        compiled!(
            r"Cannot deserialize (?:value|instance) (?<fault>of (?:type )?`java\.util\.\w*List)"
        ),
        compiled!(r"'(?<path>\w+)' is a (?<fault>required) property"),
        // Libraries that unwrap an envelope
        compiled!(
            r#"(?:with (?:a|the)|[Mm]issing(?: the)?|[Ee]xpected) (?<fault>key) ['"`](?<path>\w+)"#
        ),
        // A marked text names its member.
        compiled!(r"(?<fault>valid dictionary)[^\n]*input_value='smokeguess-(?<path>\w+)"),
        compiled!(
            r#"(?<fault>isoformat|time data|parsing time)(?: string:)? ['"]smokeguess-(?<path>\w+)"#
        ),
    ];
    let matches = forms.into_iter().flat_map(|form| form.captures_iter(text));
    Vec::from_iter(matches.map(|found| {
        let path = found.name("path").map_or("", |path| path.as_str());
        let steps = path.split(['.', '[', ']']).filter(|step| !step.is_empty());
        let steps = steps.map(|step| step.parse::<u32>().map_or(step, |_| "0").to_owned());
        Complaint::new(steps.collect(), &found["fault"])
    }))
}

impl Complaint {
    /// For a member that wraps a thing, or a list of things.
    pub fn holder(name: &str) -> Self {
        let (path, wanted) = match value::named(name).is_array() {
            true => (
                vec![name.to_owned()],
                Wanted::Exactly(json!([value::item()])),
            ),
            false => (vec![name.to_owned()], Wanted::Kind(Usage::Object)),
        };
        Self {
            path,
            wanted,
            is_missing: true,
        }
    }

    fn new(path: Vec<String>, fault: &str) -> Self {
        let says_missing = compiled!(r"(?i)required|missing|received (?:undefined|function)");
        let (wanted, is_missing) = match (wanted(fault), says_missing.is_match(fault)) {
            (Wanted::Other, true) => (Wanted::Kind(Usage::Read), true),
            // A union does not say whether it met a wrong value or none.
            (Wanted::Other, false) => (Wanted::Other, fault.starts_with("Invalid input")),
            told => told,
        };
        match path.split_last() {
            Some((name, _)) if fault == "key" => Self::holder(name),
            Some((last, list))
                if last == ITEM && is_missing && wanted == Wanted::Kind(Usage::Number) =>
            {
                Self {
                    path: list.to_vec(),
                    wanted: Wanted::Exactly(numbers(2)),
                    is_missing,
                }
            }
            _ => Self {
                path,
                wanted,
                is_missing,
            },
        }
    }
}

/// A list that must have several items is most often a position or a box.
fn numbers(length: usize) -> Value {
    vec![value::named("latitude"); length].into()
}

fn wanted(fault: &str) -> Wanted {
    let literal =
        compiled!(r#"(?i)(?:expected|should be|one of) (?:['"]([^'"]+)['"]|(true|false|null)\b)"#);
    if let Some(found) = literal.captures(fault) {
        let word = || serde_json::from_str(&found[2].to_lowercase()).unwrap_or_default();
        return Wanted::Exactly(found.get(1).map_or_else(word, |text| text.as_str().into()));
    }
    if let Some(found) =
        compiled!(r"(?:have|contain) (?:>=|at least |exactly )([2-9]) (?:item|element)")
            .captures(fault)
    {
        return Wanted::Exactly(numbers(found[1].parse().unwrap_or(2)));
    }
    let fault = fault.to_lowercase();
    let expected = fault.split("received").next().unwrap_or_default();
    let says = |words: &str| words.split('|').any(|word| expected.contains(word));
    let is_word = |pattern: &regex::Regex| pattern.is_match(expected);
    match () {
        () if says("extra inputs") => Wanted::Absent,
        () if says("[]|array|list|sequence|tuple") => Wanted::Kind(Usage::List),
        () if says("datetime|isoformat|time data|parsing time|time.time") => {
            Wanted::Exactly(value::MOMENT.into())
        }
        () if is_word(compiled!(r"valid (?:iso )?date\b")) => {
            Wanted::Exactly(value::MOMENT[..10].into())
        }
        () if says("uuid") => Wanted::Exactly("00000000-0000-4000-8000-000000000001".into()),
        () if says("url") => Wanted::Exactly(value::named("url")),
        () if says("email") => Wanted::Exactly(value::named("email")),
        () if says("too big|less than") => Wanted::Exactly(1.into()),
        () if says("match|pattern|character") => Wanted::Other,
        () if says("object|dictionary|record|map|struct") => Wanted::Kind(Usage::Object),
        () if says("bool") => Wanted::Kind(Usage::Flag),
        () if is_word(compiled!(
            r"number|\b(?:integer|u?int\d*|float\d*|[iuf]\d+)\b"
        )) =>
        {
            Wanted::Kind(Usage::Number)
        }
        () if says("string") => Wanted::Kind(Usage::Text),
        // Go names the struct that it wanted.
        () if says("of type") => Wanted::Kind(Usage::Object),
        () => Wanted::Other,
    }
}
