//! Replies in the shape of the types that a project declares, for decoders that cannot be watched.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde_json::{Map, Value, json};

use super::LARGEST_BODY;
use crate::lang::Lang;
use crate::lang::kit::{Record, extension, manifest};
use crate::pattern::compiled;
use crate::upstream::guess::value;

const MOST_ENTRIES: usize = 2_000;
const LARGEST_FILE: u64 = 1 << 20;
const DEEPEST: usize = 5;
/// Of the types that are tried alone, for a decoder that refuses members which it does not know.
const MOST_ALONE: usize = 4;

/// For the project in `dir`, the likeliest first.
pub fn bodies(dir: &Path) -> Vec<Value> {
    let mut records = Vec::new();
    for lang in Lang::detect(dir) {
        let Some(read) = lang.facts().records else {
            continue;
        };
        let mut walk = ignore::WalkBuilder::new(dir);
        walk.max_filesize(Some(LARGEST_FILE))
            .sort_by_file_path(Path::cmp);
        walk.filter_entry(|entry| !manifest::is_tool_folder(entry.path()));
        for entry in walk.build().flatten().take(MOST_ENTRIES) {
            let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
            if is_file && lang.facts().extensions.contains(&extension(entry.path())) {
                let code = manifest::text(entry.path());
                records.extend(read(&lang.signs().not_code.replace_all(&code, "")));
            }
        }
    }
    of_records(&records)
}

/// The name of a type, without the lists, options and pointers around it.
fn innermost(kind: &str) -> &str {
    let names = compiled!(r"\w+").find_iter(kind);
    names.last().map_or("", |name| name.as_str())
}

fn of_records(records: &[Record]) -> Vec<Value> {
    let mut types = Types::default();
    for record in records {
        // Types of one name, in several scopes, are taken for one.
        let fields = types.fields.entry(&record.name).or_default();
        fields.extend(&record.fields);
    }
    let fields = records.iter().flat_map(|record| &record.fields);
    let mut taken = HashSet::<&str>::from_iter(fields.map(|(_, kind)| innermost(kind)));
    let mut outermost = Vec::from_iter(records.iter().filter(|it| taken.insert(&it.name)));
    // A tool's own arguments and results are declared too, and are most often flat.
    outermost.sort_by_key(|record| {
        let nests = |(_, kind): &(String, String)| types.fields.contains_key(innermost(kind));
        (
            !compiled!("Resp|Reply").is_match(&record.name),
            !record.fields.iter().any(nests),
        )
    });
    let mut each = Vec::from_iter(outermost.iter().map(|it| types.object(&it.name, DEEPEST)));
    each.retain(|body| *body != json!({}));
    let Some(all) = each.iter().cloned().reduce(merged) else {
        return Vec::new();
    };
    each.truncate(if each.len() > 1 { MOST_ALONE } else { 0 });
    [vec![all.clone(), json!([all])], each].concat()
}

#[derive(Default)]
struct Types<'a> {
    fields: HashMap<&'a str, Vec<&'a (String, String)>>,
    values_made: usize,
}

impl Types<'_> {
    fn object(&mut self, name: &str, depth: usize) -> Value {
        let mut members = Map::new();
        for (member, kind) in self.fields[name].clone() {
            if self.values_made < LARGEST_BODY && !value::is_unwanted(member) {
                self.values_made += 1;
                let made = self.member(member, kind, depth);
                members.extend(made.map(|made| (member.clone(), made)));
            }
        }
        members.into()
    }

    /// Nothing for a type whose form is not known, since most decoders let a member be absent.
    fn member(&mut self, name: &str, kind: &str, depth: usize) -> Option<Value> {
        let inner = innermost(kind);
        let is = |pattern: &regex::Regex| pattern.is_match(inner);
        let one = match () {
            () if compiled!(r"\bmap\[|Map<").is_match(kind) => return Some(json!({})),
            () if self.fields.contains_key(inner) => self.object(inner, depth.checked_sub(1)?),
            () if is(compiled!("(?i)^str(?:ing)?$")) => Some(value::named(name))
                .filter(Value::is_string)
                .unwrap_or(value::text(name)),
            () if is(compiled!(
                r"(?i)^(?:u?int\d*|[iuf]\d\d|usize|integer|long|double|float\d*)$"
            )) =>
            {
                value::NUMBER.into()
            }
            () if is(compiled!("(?i)^bool(?:ean)?$")) => true.into(),
            () if is(compiled!("Time$|^Instant$|^Utc$")) => value::MOMENT.into(),
            () => return None,
        };
        let lists = compiled!(r"\[\]|(?:Vec|List|Set)<").find_iter(kind);
        Some(lists.fold(one, |inner, _| json!([inner])))
    }
}

/// `first`, with the members that only `other` has.
fn merged(first: Value, other: Value) -> Value {
    match (first, other) {
        (Value::Object(mut members), Value::Object(more)) => {
            for (name, member) in more {
                let own = members.entry(name).or_insert_with(|| member.clone());
                *own = merged(own.take(), member);
            }
            members.into()
        }
        (Value::Array(items), Value::Array(more)) => {
            let both = items.into_iter().chain(more).reduce(merged);
            Value::from_iter(both)
        }
        (first, _) => first,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_body(manifest: &str, file: &str, code: &str) -> Option<Value> {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join(manifest), "").unwrap();
        std::fs::write(dir.path().join(file), code).unwrap();
        bodies(dir.path()).into_iter().next()
    }

    #[test]
    fn the_same_types_give_the_same_reply_in_each_language() {
        let go = "type Reply struct {\n\tTides []struct {\n\t\tHigh *Water `json:\"highWater,omitempty\"`\n\t} `json:\"tides\"`\n\
            \tError string `json:\"error\"`\n}\ntype Water struct {\n\tLevel float64 `json:\"level\"`\n\
            \t// Old int `json:\"old\"`\n\tKind Kind `json:\"kind\"`\n}\ntype Port struct {\n\tQuay string `json:\"quay\"`\n}";
        let rust = "#[derive(Deserialize)]\nstruct Reply {\n    tides: Vec<Tide>,\n    error: Option<String>,\n}\n\
            #[derive(Deserialize)]\n#[serde(rename_all = \"camelCase\")]\npub struct Tide {\n    pub high_water: Option<Water>,\n}\n\
            #[derive(Debug, serde::Deserialize)]\nstruct Water {\n    #[serde(rename = \"level\")]\n    metres: f64,\n    kind: Kind,\n}\n\
            #[derive(Deserialize)]\nstruct Port {\n    quay: String\n}\nstruct Own {\n    secret: String,\n}";
        let java = "record Reply(List<Tide> tides, String error) {\n  record Tide(Water highWater) {}\n}\n\
            class Water {\n  @JsonProperty(\"level\")\n  private double metres;\n  private Kind kind;\n  void f(int own) {}\n}\n\
            record Port(@JsonProperty(\"quay\") String berth) {}";
        let expected =
            json!({"tides": [{"highWater": {"level": 7391}}], "quay": "smokeguess-quay"});
        for (manifest, file, code) in [
            ("go.mod", "a.go", go),
            ("Cargo.toml", "a.rs", rust),
            ("pom.xml", "A.java", java),
        ] {
            for code in [code.to_owned(), code.replace('\n', "\r\n")] {
                assert_eq!(
                    first_body(manifest, file, &code).as_ref(),
                    Some(&expected),
                    "{file}"
                );
            }
        }
        assert_eq!(first_body("package.json", "a.go", go), None);
    }

    #[test]
    fn a_type_that_holds_itself_ends() {
        let fields = String::from_iter((0..40).map(|at| format!("Node n{at}, ")));
        let java = format!("record Reply(Node top) {{}}\nrecord Node({fields}int size) {{}}");
        let body = first_body("pom.xml", "A.java", &java).unwrap();
        assert!((1..=LARGEST_BODY).contains(&crate::json::leaves(&body).len()));
    }
}
