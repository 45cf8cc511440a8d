//! Compares our definitions with the published schemas, on messages built from those schemas
//! and on every small mutation of them.
//!
//! `MCP_SCHEMA_DIR=DIR cargo test --lib cross_check -- --ignored`, where `DIR` has a
//! `<revision>.json` for each revision.

use std::collections::{BTreeMap, BTreeSet};

use jsonschema::Validator;
use serde_json::{Map, Value, json};

use super::*;

/// Where we differ on purpose: whether we accept, a pattern for `revision method pointer=value`, and why.
const DELIBERATE: &[(bool, &str, &str)] = &[
    (
        false,
        r"/(data|blob)=.x.$",
        "`format: byte` is only an annotation there, but SDK clients decode it",
    ),
    (
        false,
        r"/resultType=.(x)?.$",
        "the prose makes an unknown result type invalid",
    ),
    (
        false,
        r"^2026\S+ (tools/call|prompts/get|resources/read) /result/requestState=absent",
        "the prose wants `inputRequests` or `requestState`",
    ),
    (
        true,
        r"/content/key=1.5$",
        "the TypeScript source, which is the authority, allows any number in a form",
    ),
    (
        true,
        r"^2026.*(apabilities/.*|/metadata)/key=(null|1.5)$",
        "that source also allows any JSON in a `JSONObject`",
    ),
    (
        true,
        r"/elicitations/0/_meta",
        "nothing reads `_meta` inside an error's data",
    ),
];

struct Published {
    revision: Revision,
    document: Value,
    section: &'static str,
}

impl Published {
    fn read(revision: Revision) -> Self {
        let dir =
            std::env::var("MCP_SCHEMA_DIR").expect("MCP_SCHEMA_DIR names the schemas' folder");
        let text = std::fs::read_to_string(format!("{dir}/{revision}.json")).unwrap();
        let document: Value = serde_json::from_str(&text).unwrap();
        let section = if document["$defs"].is_object() {
            "$defs"
        } else {
            "definitions"
        };
        Self {
            revision,
            document,
            section,
        }
    }

    fn get(&self, name: &str) -> &Value {
        &self.document[self.section][name]
    }

    fn reference(&self, name: &str) -> Value {
        assert!(
            self.get(name).is_object(),
            "{} has no {name}",
            self.revision
        );
        json!({"$ref": format!("#/{}/{name}", self.section)})
    }

    fn first_of(&self, names: [&str; 2]) -> Value {
        self.reference(
            names
                .iter()
                .find(|name| self.get(name).is_object())
                .unwrap(),
        )
    }

    /// The definitions in a union such as `ClientRequest`, by method.
    fn members(&self, union: &str) -> Vec<(String, String)> {
        let names = match self.get(union)["anyOf"].as_array() {
            Some(members) => members
                .iter()
                .map(|member| target(member).unwrap())
                .collect(),
            None if self.get(union).is_object() => vec![union],
            None => Vec::new(),
        };
        let method = |name| {
            self.get(name)["properties"]["method"]["const"]
                .as_str()
                .unwrap()
        };
        names
            .into_iter()
            .map(|name| (method(name).to_owned(), name.to_owned()))
            .collect()
    }

    fn validator(&self, schema: &Value) -> Validator {
        let mut root = self.document.clone();
        root["allOf"] = json!([schema]);
        jsonschema::options()
            .should_validate_formats(false)
            .build(&root)
            .unwrap()
    }

    /// Valid values that between them have every field and every alternative. The first is minimal.
    fn samples(&self, schema: &Value) -> Vec<Value> {
        match target(schema) {
            Some("JSONValue") => return vec![json!("text")],
            Some(name) => return self.samples(self.get(name)),
            None => {}
        }
        if let Some(constant) = schema.get("const") {
            return vec![constant.clone()];
        }
        if let Some(words) = schema["enum"].as_array() {
            return words.clone();
        }
        if let Some(choices) = schema["anyOf"].as_array() {
            return choices
                .iter()
                .flat_map(|choice| self.samples(choice))
                .collect();
        }
        if let Some(parts) = schema["allOf"].as_array() {
            let each: Vec<_> = parts.iter().map(|part| self.samples(part)).collect();
            let with_the_rest = |sample: &Value| {
                let minimal = each.iter().map(|samples| &samples[0]);
                minimal.chain([sample]).fold(json!({}), merged)
            };
            return each.iter().flatten().map(with_the_rest).collect();
        }
        if let Some(types) = schema["type"].as_array() {
            return types
                .iter()
                .flat_map(|name| self.samples(&json!({"type": name})))
                .collect();
        }
        match schema["type"].as_str() {
            Some("object") => self.object_samples(schema),
            Some("array") => {
                let lists = self
                    .samples(&schema["items"])
                    .into_iter()
                    .map(|item| json!([item]));
                std::iter::once(json!([])).chain(lists).collect()
            }
            Some("integer" | "number") => vec![json!(1)],
            Some("boolean") => vec![json!(true)],
            Some("null") => vec![Value::Null],
            _ => vec![json!("text")],
        }
    }

    fn object_samples(&self, schema: &Value) -> Vec<Value> {
        let declared = schema["properties"].as_object().into_iter().flatten();
        let mut fields: Vec<_> = declared
            .map(|(key, field)| (key.as_str(), self.samples(field)))
            .collect();
        if schema["additionalProperties"]
            .as_object()
            .is_some_and(|rule| !rule.is_empty())
        {
            fields.push(("key", self.samples(&schema["additionalProperties"])));
        }
        let is_required = |key: &str| {
            schema["required"]
                .as_array()
                .is_some_and(|keys| keys.contains(&json!(key)))
        };
        let needed = fields.iter().filter(|(key, _)| is_required(key));
        let minimal: Map<_, _> = needed
            .map(|(key, samples)| ((*key).to_owned(), samples[0].clone()))
            .collect();
        let mut all = vec![Value::Object(minimal)];
        for (key, samples) in fields {
            for sample in samples.into_iter().skip(usize::from(is_required(key))) {
                let mut fuller = all[0].clone();
                fuller[key] = sample;
                all.push(fuller);
            }
        }
        all
    }
}

fn target(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

/// `base` with what `more` adds. Placeholders for any value give way to constants.
fn merged(mut base: Value, more: &Value) -> Value {
    match (base.as_object_mut(), more.as_object()) {
        (Some(entries), Some(added)) => {
            for (key, value) in added {
                let old = entries.get(key).cloned();
                entries.insert(
                    key.clone(),
                    old.map_or_else(|| value.clone(), |old| merged(old, value)),
                );
            }
            base
        }
        _ if *more == "text" || *more == 1 => base,
        _ => more.clone(),
    }
}

/// `value` with one part removed or replaced, and `pointer=what` for that part.
fn mutations(value: &Value) -> Vec<(String, Value)> {
    let replacements = json!([null, true, -1, 2, 1.5, "", "x", [], [1], {}]);
    let replaced = replacements.as_array().unwrap().iter();
    let mut all: Vec<_> = replaced
        .map(|other| (format!("={other}"), other.clone()))
        .collect();
    for (key, entry) in value.as_object().into_iter().flatten() {
        let mut without = value.clone();
        without.as_object_mut().unwrap().remove(key);
        all.push((format!("/{key}=absent"), without));
        for (change, mutant) in mutations(entry) {
            let mut changed = value.clone();
            changed[key] = mutant;
            all.push((format!("/{key}{change}"), changed));
        }
    }
    for (change, mutant) in value.get(0).map(mutations).unwrap_or_default() {
        all.push((format!("/0{change}"), json!([mutant])));
    }
    all
}

#[derive(Default)]
struct Tally {
    compared: usize,
    rejected: usize,
    /// Whether we accept, by change.
    differences: BTreeMap<String, bool>,
}

impl Tally {
    fn compare(
        &mut self,
        published: &Published,
        method: &str,
        schema: &Value,
        fixed: &[&str],
        ours: impl Fn(&Value) -> Vec<Flaw>,
    ) {
        let theirs = published.validator(schema);
        let label = format!("{} {method}", published.revision);
        for sample in published.samples(schema) {
            assert!(theirs.is_valid(&sample), "{label}: a bad sample: {sample}");
            assert_eq!(ours(&sample), [], "{label}: {sample}");
            for (change, mutant) in mutations(&sample) {
                if fixed.iter().any(|start| change.starts_with(start)) {
                    continue;
                }
                let accepted = ours(&mutant).is_empty();
                self.compared += 1;
                self.rejected += usize::from(!accepted);
                if accepted != theirs.is_valid(&mutant) {
                    self.differences
                        .insert(format!("{label} {change}"), accepted);
                }
            }
        }
    }

    fn calls(
        &mut self,
        published: &Published,
        sender: Sender,
        kind: &str,
    ) -> Vec<(String, String)> {
        let members = published.members(&format!("{sender:?}{kind}"));
        for (method, name) in &members {
            let envelope = published.reference(&format!("JSONRPC{kind}"));
            let schema = json!({"allOf": [envelope, published.reference(name)]});
            // With another name it is another method, and unknown ones are allowed.
            self.compare(published, method, &schema, &["/method=\""], |message| {
                check_call(published.revision, sender, message)
            });
        }
        members
    }

    fn results(&mut self, published: &Published, method: &str, request: &str) {
        let own = match request.replace("Request", "Result") {
            name if published.get(&name).is_object() => name,
            _ => "EmptyResult".to_owned(),
        };
        let mut kinds = vec![(own.as_str(), json!({"resultType": "complete"}))];
        if published
            .get(&format!("{own}Response"))
            .to_string()
            .contains("InputRequiredResult")
        {
            kinds.push((
                "InputRequiredResult",
                json!({"resultType": "input_required", "requestState": "s"}),
            ));
        }
        for (name, fixed) in kinds {
            let mut parts = vec![published.reference(name)];
            if published.revision.era() == Era::Modern {
                // Has no effect on validation, but makes the samples carry these values.
                parts.push(json!({"anyOf": [{"const": fixed}, {"type": "object"}]}));
            }
            let result = json!({"type": "object", "required": ["result"], "properties": {"result": {"allOf": parts}}});
            let envelope = published.first_of(["JSONRPCResultResponse", "JSONRPCResponse"]);
            self.compare(
                published,
                method,
                &json!({"allOf": [envelope, result]}),
                &["/id="],
                |message| check_reply(published.revision, method, message),
            );
        }
    }

    fn errors(&mut self, published: &Published) {
        let ours = |message: &Value| check_reply(published.revision, "tools/call", message);
        let any = published.first_of(["JSONRPCErrorResponse", "JSONRPCError"]);
        self.compare(published, "error", &any, &["/id="], ours);
        for name in [
            "UnsupportedProtocolVersionError",
            "MissingRequiredClientCapabilityError",
            "URLElicitationRequiredError",
        ] {
            if published.get(name).is_object() {
                self.compare(
                    published,
                    name,
                    &published.reference(name),
                    &["/id=", "/error/code="],
                    ours,
                );
            }
        }
    }
}

#[test]
#[ignore = "needs the published schemas in MCP_SCHEMA_DIR"]
fn definitions_agree_with_the_published_schemas() {
    let mut tally = Tally::default();
    for published in Revision::ALL.map(Published::read) {
        tally.errors(&published);
        for sender in [Sender::Client, Sender::Server] {
            let requests = tally.calls(&published, sender, "Request");
            let notifications = tally.calls(&published, sender, "Notification");
            for (method, name) in &requests {
                tally.results(&published, method, name);
            }
            let theirs: BTreeSet<_> = requests
                .iter()
                .chain(&notifications)
                .map(|(method, _)| method.as_str())
                .collect();
            let ours = METHODS.iter().filter(|method| {
                method.exists.has(published.revision) && method.senders.contains(&sender)
            });
            assert_eq!(
                ours.map(|method| method.name).collect::<BTreeSet<_>>(),
                theirs
            );
        }
    }
    println!(
        "{} messages compared, {} of them invalid",
        tally.compared, tally.rejected
    );
    let mut unused = Vec::new();
    for (accepted, pattern, reason) in DELIBERATE {
        let pattern = regex::Regex::new(pattern).unwrap();
        let before = tally.differences.len();
        tally
            .differences
            .retain(|change, ours| ours != accepted || !pattern.is_match(change));
        if tally.differences.len() == before {
            unused.push(reason);
        }
    }
    assert!(tally.differences.is_empty(), "{:#?}", tally.differences);
    assert!(unused.is_empty(), "no longer differences: {unused:#?}");
}
