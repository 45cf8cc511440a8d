//! YAML as JSON text. No tree is built, so a large file costs about its own size.

use std::borrow::Cow;
use std::collections::HashMap;

use libyaml_safer::{EventData, Parser, ScalarStyle};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::pattern::compiled;

const DEEPEST: usize = 128;
/// Anchors and aliases may copy this many bytes, and this many times the file's size.
const COPIED_BYTES: usize = 4 << 20;
const COPIED_TIMES: usize = 10;
const STRING_TAG: &str = "tag:yaml.org,2002:str";

/// The first document. Tags other than `!!str` are ignored, and each `<<` key is merged.
pub fn to_json(text: &str) -> Result<String, String> {
    let mut writer = Writer {
        room: COPIED_BYTES + COPIED_TIMES * text.len(),
        ..Writer::default()
    };
    let (text, mut parser) = (readable(text), Parser::new());
    parser.set_input(text.as_bytes());
    for event in parser {
        let event = event.map_err(|error| format!("it is not YAML: {error}"))?;
        if matches!(event.data, EventData::DocumentEnd { .. }) {
            return Ok(writer.json);
        }
        let line = event.start_mark.line + 1;
        let written = writer.write(event.data);
        written.map_err(|why| format!("at line {line}, {why}"))?;
    }
    Ok("null".into())
}

/// Without two things that generators write and YAML forbids: JSON's pair of escapes for one
/// character, and the control characters that a wrong encoding leaves.
fn readable(text: &str) -> Cow<'_, str> {
    let forbidden = compiled!(
        r"\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|[\x7f-\x84\x86-\x9f]"
    );
    forbidden.replace_all(text, |found: &regex::Captures| {
        let pair = Some(&found[0]).filter(|found| found.starts_with('\\'));
        let decoded = pair.and_then(|pair| serde_json::from_str(&format!("\"{pair}\"")).ok());
        decoded.unwrap_or_else(|| char::REPLACEMENT_CHARACTER.to_string())
    })
}

#[derive(Default)]
struct Writer {
    json: String,
    open: Vec<Collection>,
    anchors: HashMap<String, String>,
    room: usize,
}

#[derive(Default)]
struct Collection {
    /// Of its text.
    start: usize,
    anchor: Option<String>,
    is_mapping: bool,
    /// Items, or keys and values, so far.
    nodes: usize,
    /// Whether the value that is being written belongs to a `<<` key.
    is_merging: bool,
    /// The members of each mapping that is merged into it.
    merged: Vec<String>,
}

impl Collection {
    fn expects_key(&self) -> bool {
        self.is_mapping && self.nodes.is_multiple_of(2)
    }
}

impl Writer {
    fn write(&mut self, event: EventData) -> Result<(), String> {
        let start = self.json.len();
        match event {
            EventData::Scalar {
                anchor,
                tag,
                value,
                style,
                ..
            } => {
                let is_plain = style == ScalarStyle::Plain && tag.as_deref() != Some(STRING_TAG);
                let mapping = self.open.last_mut().filter(|open| open.expects_key());
                let is_key = mapping.is_some();
                if let Some(mapping) = mapping.filter(|_| is_plain && value == "<<") {
                    (mapping.is_merging, mapping.nodes) = (true, mapping.nodes + 1);
                    return Ok(());
                }
                let typed = (is_plain && !is_key).then(|| typed(&value)).flatten();
                self.json += &typed.unwrap_or(Value::String(value)).to_string();
                self.finish(start, anchor)
            }
            EventData::Alias { anchor } => {
                let known = self.anchors.get(&anchor);
                self.json += known.ok_or_else(|| format!("*{anchor} has no anchor before it"))?;
                self.spend(start)?;
                self.finish(start, None)
            }
            EventData::SequenceStart { anchor, .. } => self.begin(anchor, false),
            EventData::MappingStart { anchor, .. } => self.begin(anchor, true),
            EventData::SequenceEnd | EventData::MappingEnd => self.end(),
            _ => Ok(()),
        }
    }

    fn begin(&mut self, anchor: Option<String>, is_mapping: bool) -> Result<(), String> {
        if self.open.len() == DEEPEST {
            return Err(format!("it is nested more than {DEEPEST} deep"));
        }
        self.open.push(Collection {
            start: self.json.len(),
            anchor,
            is_mapping,
            ..Collection::default()
        });
        self.json.push(if is_mapping { '{' } else { '[' });
        Ok(())
    }

    fn end(&mut self) -> Result<(), String> {
        let ended = self.open.pop().expect("the parser pairs starts and ends");
        // Of two members with one name, readers of JSON keep the later.
        let merged: String = ended.merged.into_iter().rev().collect();
        if !merged.is_empty() {
            self.json.insert_str(ended.start + 1, &merged);
        }
        if self.json.ends_with(',') {
            self.json.pop();
        }
        self.json.push(if ended.is_mapping { '}' } else { ']' });
        self.finish(ended.start, ended.anchor)
    }

    /// Charges for a copy of the text from `start` on.
    fn spend(&mut self, start: usize) -> Result<(), String> {
        let left = self.room.checked_sub(self.json.len() - start);
        self.room = left.ok_or_else(|| {
            format!("its aliases expand to more than {COPIED_TIMES} times its size")
        })?;
        Ok(())
    }

    /// Gives the node whose text begins at `start` its place in the collection around it.
    fn finish(&mut self, start: usize, anchor: Option<String>) -> Result<(), String> {
        if let Some(anchor) = anchor {
            self.spend(start)?;
            self.anchors.insert(anchor, self.json[start..].to_owned());
        }
        let is_key = self.open.last().is_some_and(Collection::expects_key);
        if is_key && !self.json[start..].starts_with('"') {
            let key = Value::String(self.json.split_off(start));
            self.json += &key.to_string();
            self.spend(start)?;
        }
        let Some(parent) = self.open.last_mut() else {
            return Ok(());
        };
        parent.nodes += 1;
        if std::mem::take(&mut parent.is_merging) {
            parent.merged.extend(members(&self.json.split_off(start)));
        } else {
            self.json.push(if is_key { ':' } else { ',' });
        }
        Ok(())
    }
}

/// The members of a mapping, or of each in a list, with a comma after them.
fn members(json: &str) -> Vec<String> {
    let mappings = match serde_json::from_str::<Vec<&RawValue>>(json) {
        Ok(items) => items.into_iter().map(RawValue::get).collect(),
        Err(_) => vec![json],
    };
    (mappings.into_iter())
        .filter_map(|mapping| mapping.strip_prefix('{')?.strip_suffix('}'))
        .filter(|members| !members.is_empty())
        .map(|members| format!("{members},"))
        .collect()
}

/// What a scalar without quotes stands for, unless that is a string.
fn typed(text: &str) -> Option<Value> {
    let in_base = |prefix, base| u64::from_str_radix(text.strip_prefix(prefix)?, base).ok();
    // With a leading zero it is mostly a postal code or an id.
    let decimal = compiled!(r"^[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?$");
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ if text.starts_with(char::is_alphabetic) => None,
        _ if decimal.is_match(text) => (text.parse::<u64>().map(Value::from))
            .or_else(|_| text.parse::<i64>().map(Value::from))
            .or_else(|_| text.parse::<f64>().map(Value::from))
            .ok(),
        _ => in_base("0x", 16).or(in_base("0o", 8)).map(Value::from),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Value {
        serde_json::from_str(&to_json(text).unwrap()).unwrap()
    }

    #[test]
    fn scalars_have_the_types_of_yaml_1_2() {
        assert_eq!(
            read("[1, -2, +3, .5, 1e3, 0x1f, ~, True, no, '1', !!str 2, 007, 1.2.3, 2025-01-15]"),
            json!([
                1,
                -2,
                3,
                0.5,
                1e3,
                31,
                null,
                true,
                "no",
                "1",
                "2",
                "007",
                "1.2.3",
                "2025-01-15"
            ])
        );
        assert_eq!(read(""), Value::Null);
    }

    #[test]
    fn no_number_tag_or_key_is_refused() {
        let text = "200: 89014103211118510720 # long\r\n1.10: !Sub 'a:${b}'\r\n[a, 1]: !If [x, {}]\r\n~:\r\n";
        assert_eq!(
            read(text),
            json!({"200": 8.901410321111851e19, "1.10": "a:${b}", "[\"a\",1]": ["x", {}], "~": null})
        );
    }

    #[test]
    fn a_pair_of_escapes_and_a_stray_control_character_are_read() {
        let text = "[\"\\uD83D\\ude00 \\u00e9\", a\u{9d}]";
        assert_eq!(read(text), json!(["😀 é", "a\u{fffd}"]));
    }

    #[test]
    fn every_merge_counts_and_the_mappings_own_keys_win() {
        let text = "a: &a {x: 1, y: 1}\nb: &b {<<: *a, y: 2, z: 2}\n\
                    c: {x: 3, <<: *b, <<: {w: 4, z: 4}}\nd: {<<: [{}, *a, *b], '<<': 5}";
        let read = read(text);
        assert_eq!(read["c"], json!({"x": 3, "y": 2, "z": 2, "w": 4}));
        assert_eq!(read["d"], json!({"x": 1, "y": 1, "z": 2, "<<": 5}));
    }

    #[test]
    fn aliases_are_copied_up_to_a_limit() {
        let copied = |times| {
            format!(
                "a: &a {}\nb: [{}]",
                "x".repeat(1 << 16),
                "*a,".repeat(times)
            )
        };
        assert_eq!(read(&copied(3))["b"][2], read(&copied(3))["a"]);
        let doubling: String = (1..60)
            .map(|level| format!("k{level}: &{level} {{<<: [*{0}, *{0}]}}\n", level - 1))
            .collect();
        for (text, why) in [
            (copied(100), "line 2, its aliases expand"),
            (format!("k: &0 {{a: 1}}\n{doubling}"), "aliases expand"),
            ("&a [*a]".into(), "*a has no anchor"),
            ("[".repeat(200), "nested more than 128"),
            ("a: b: c".into(), "it is not YAML"),
        ] {
            let error = to_json(&text).unwrap_err();
            assert!(error.contains(why), "{error}");
        }
    }
}
