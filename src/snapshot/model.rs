//! A snapshot in memory: an observation without its noise and secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::TOOLS;
use super::drift::{self, Side, by_key};
use crate::mcp::lists::LISTS;
use crate::mcp::observation::Observation;
use crate::mcp::{Revision, meta};
use crate::secrets::{MASK, Redactor};

pub const MOST_CALLS_OF_A_TOOL: usize = 20;
pub const SCRATCH: &str = "<scratch>";
const RESERVED_META: &str = "io.modelcontextprotocol/";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    UpdateSnapshots,
    Record,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub origin: Origin,
    pub revision: Revision,
    /// With `serverInfo` at the top in either era. It has no `capabilities` if a modern client
    /// never asked for them.
    pub opening: Value,
    pub lists: BTreeMap<String, Vec<Value>>,
    pub samples: Vec<Sample>,
    /// The parameters of the first of each method.
    pub notifications: BTreeMap<String, Value>,
}

/// A call that succeeded.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub tool: String,
    /// A result that is kept through an update may be older than the rest.
    pub revision: Revision,
    pub arguments: Value,
    pub result: Value,
}

impl Snapshot {
    pub fn of(seen: &Observation, origin: Origin, redactor: &Redactor) -> Self {
        let clean = |mut value: Value| {
            redactor.json(&mut value);
            value.sort_all_objects();
            value
        };
        let mut opening = without_envelope(&seen.opening);
        if let Some(server) = seen.opening["_meta"].get(meta::SERVER_INFO) {
            opening["serverInfo"] = server.clone();
        }
        let lists = LISTS.iter().filter_map(|list| {
            let items = seen.lists.get(list.method)?.iter().cloned().map(clean);
            let mut items: Vec<_> = items.filter(|item| item[list.key].is_string()).collect();
            items.sort_by(|a, b| a[list.key].as_str().cmp(&b[list.key].as_str()));
            Some((list.method.to_owned(), items))
        });
        let samples = seen.calls.iter().map(|call| {
            let mut values = [call.arguments.clone(), without_envelope(&call.result)];
            // The paths of a recorded call are the user's own, and are sent again.
            if origin == Origin::UpdateSnapshots {
                hide_scratch_folders(&mut values);
            }
            let [arguments, result] = values.map(clean);
            Sample {
                tool: redactor.text(&call.tool),
                revision: seen.revision,
                arguments,
                result,
            }
        });
        let notifications = seen.notifications.iter().filter_map(|message| {
            let method = redactor.text(message["method"].as_str()?);
            Some((method, clean(without_envelope(&message["params"]))))
        });
        Self {
            origin,
            revision: seen.revision,
            opening: clean(opening),
            lists: lists.collect(),
            samples: samples.collect(),
            notifications: notifications.collect(),
        }
    }

    pub fn tools(&self) -> BTreeMap<&str, &Value> {
        by_key(self.lists.get(TOOLS).map_or(&[], Vec::as_slice), "name")
    }

    pub fn samples_by_tool(&self) -> BTreeMap<&str, Vec<&Sample>> {
        let mut by_tool = BTreeMap::<_, Vec<_>>::new();
        for sample in &self.samples {
            by_tool.entry(&*sample.tool).or_default().push(sample);
        }
        by_tool
    }

    pub fn side<'a>(&self, value: &'a Value) -> Side<'a> {
        let revision = self.revision;
        Side { revision, value }
    }

    pub fn declares(&self, capability: &str) -> bool {
        self.opening["capabilities"].get(capability).is_some()
    }

    /// What `--update-snapshots` writes over `old`. A tool that gave no result keeps its old ones,
    /// and so does one whose result differs only in its data.
    pub fn updating(mut self, old: Option<&Snapshot>) -> Self {
        // Which notifications arrive before a short run ends is chance.
        self.notifications.clear();
        let Some(old) = old else { return self };
        let (tools, old_tools) = (self.tools(), old.tools());
        let mut earlier = old.samples_by_tool();
        let mut samples = Vec::new();
        for (name, fresh) in self.samples_by_tool() {
            let earlier = earlier.remove(name).unwrap_or_default();
            let schema = tools.get(name).and_then(|tool| tool.get("outputSchema"));
            let same_schema = schema == old_tools.get(name).and_then(|it| it.get("outputSchema"));
            samples.extend(fresh.into_iter().map(|new| {
                let same = earlier.iter().find(|old| {
                    same_schema
                        && (old.revision, &old.arguments) == (new.revision, &new.arguments)
                        && drift::result(old.side(), new.side(), schema).is_empty()
                });
                same.copied().unwrap_or(new).clone()
            }));
        }
        earlier.retain(|name, _| tools.contains_key(name));
        samples.extend(earlier.into_values().flatten().cloned());
        Self { samples, ..self }
    }

    /// What `record` writes over `old`: a session adds to earlier ones, however little it saw.
    pub fn adding_to(self, old: Option<Snapshot>) -> Self {
        let Some(mut all) = old else {
            return self;
        };
        let has_opening = self.opening.get("capabilities").is_some();
        let has_tools = self.lists.contains_key(TOOLS);
        // The opening and the tools are spelled for one revision, so they move together.
        if self.revision != all.revision && (has_tools || !all.lists.contains_key(TOOLS)) {
            all.revision = self.revision;
            all.opening = self.opening;
        } else if self.revision == all.revision && has_opening {
            all.opening = self.opening;
        }
        all.lists.extend(self.lists);
        if has_tools {
            let offered: BTreeSet<_> = all.tools().into_keys().map(str::to_owned).collect();
            all.samples.retain(|sample| offered.contains(&sample.tool));
        }
        all.notifications.extend(self.notifications);
        for sample in self.samples {
            all.origin = Origin::Record;
            let of_tool = all.samples.iter_mut().filter(|it| it.tool == sample.tool);
            let mut of_tool: Vec<_> = of_tool.collect();
            let has_room = of_tool.len() < MOST_CALLS_OF_A_TOOL;
            match (of_tool.iter_mut()).find(|it| it.arguments == sample.arguments) {
                Some(earlier) => **earlier = sample,
                None if has_room => all.samples.push(sample),
                None => {}
            }
        }
        all
    }
}

impl Sample {
    pub fn side(&self) -> Side<'_> {
        Side {
            revision: self.revision,
            value: &self.result,
        }
    }

    /// Whether its arguments are still the ones that were sent.
    pub fn is_repeatable(&self) -> bool {
        let arguments = self.arguments.to_string();
        !arguments.contains(MASK) && !arguments.contains(SCRATCH)
    }
}

/// A result as an object, without what the modern era adds to every one.
fn without_envelope(result: &Value) -> Value {
    let mut fields = result.as_object().cloned().unwrap_or_default();
    if let Some(Value::Object(meta)) = fields.get_mut("_meta") {
        meta.retain(|key, _| !key.starts_with(RESERVED_META));
    }
    fields.retain(|key, value| match key.as_str() {
        "resultType" | "ttlMs" | "cacheScope" => false,
        "_meta" => value.as_object().is_some_and(|meta| !meta.is_empty()),
        _ => true,
    });
    Value::Object(fields)
}

/// Generated paths lie in a temporary folder, which has another name in each run.
fn hide_scratch_folders(call: &mut [Value; 2]) {
    let temporary = std::env::temp_dir();
    let mut folders = BTreeSet::new();
    each_string(&mut call[0], &mut |text| {
        let path = Path::new(text.strip_prefix("file://").unwrap_or(text));
        let folder = path.ancestors().find(|it| it.parent() == Some(&temporary));
        folders.extend(folder.map(|folder| folder.display().to_string()));
    });
    for folder in folders {
        for value in &mut *call {
            each_string(value, &mut |text| *text = text.replace(&folder, SCRATCH));
        }
    }
}

fn each_string(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|it| each_string(it, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|it| each_string(it, visit)),
        _ => {}
    }
}
