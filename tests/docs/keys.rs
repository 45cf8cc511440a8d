//! The tables of keys in the reference, which are made from the schema of `smoke.toml`.

use std::fmt::Write;

use serde_json::{Map, Value};

use crate::support::{read_repo, repo};

pub const PAGE: &str = "docs/reference/config.md";
const MARK: &str = "<!-- The rest is made from docs/smoke.schema.json by `UPDATE_DOCS=1 cargo test keys_page`. -->\n";

type Keys = Map<String, Value>;

/// The schema itself, and those of its items and alternatives at any depth.
fn forms(schema: &Value) -> Vec<&Value> {
    let alternatives = ["anyOf", "oneOf"].map(|key| schema[key].as_array());
    let inner = alternatives.into_iter().flatten().flatten();
    let inner = inner.chain(schema.get("items")).flat_map(forms);
    std::iter::once(schema).chain(inner).collect()
}

fn keys_of(schema: &Value) -> Option<&Keys> {
    let mut forms = forms(schema).into_iter();
    forms.find_map(|form| form["properties"].as_object())
}

fn meaning(schema: &Value) -> String {
    let words = forms(schema).into_iter().flat_map(|form| {
        let listed = form["enum"].as_array().into_iter().flatten();
        listed.chain(form.get("const")).filter_map(Value::as_str)
    });
    let words = Vec::from_iter(words.map(|word| format!("`{word}`")));
    let description = schema["description"].as_str().unwrap().replace('\n', " ");
    match words.is_empty() {
        true => description,
        false => format!("{description} Values: {}.", words.join(", ")),
    }
}

fn table(page: &mut String, title: &str, keys: &Keys) {
    writeln!(page, "\n## {title}\n\n| Key | Meaning |\n|---|---|").unwrap();
    for (key, schema) in keys {
        writeln!(page, "| `{key}` | {} |", meaning(schema)).unwrap();
    }
}

/// A table for each key that has keys of its own, without the rows that are `shown` already.
fn subtables(page: &mut String, prefix: &str, keys: &Keys, shown: &Keys) {
    for (key, schema) in keys.iter().filter(|(key, _)| *key != "defaults") {
        let (path, inner) = match keys_of(&schema["additionalProperties"]) {
            Some(inner) => (format!("{prefix}{key}.NAME"), Some(inner)),
            None => (format!("{prefix}{key}"), keys_of(schema)),
        };
        // A key without a description is explained by the key that holds it.
        let is_described = |keys: &&Keys| keys.values().any(|key| key["description"].is_string());
        let Some(mut inner) = inner.filter(is_described).cloned() else {
            continue;
        };
        if ["server", "client"].contains(&&*path) {
            inner.retain(|key, _| !shown.contains_key(key));
        }
        let is_list = forms(schema).iter().any(|form| form.get("items").is_some());
        let title = match is_list {
            true => format!("`[[{path}]]`"),
            false => format!("`[{path}]`"),
        };
        table(page, &title, &inner);
        subtables(page, &format!("{path}."), &inner, shown);
    }
}

#[test]
fn the_keys_page_matches_the_schema() {
    let schema: Value = serde_json::from_str(&read_repo("docs/smoke.schema.json")).unwrap();
    let top = keys_of(&schema).unwrap();
    let mut shared = keys_of(&top["server"]).unwrap().clone();
    shared.retain(|key, _| keys_of(&top["client"]).unwrap().contains_key(key));

    let saved = read_repo(PAGE);
    let mut page = format!("{}{MARK}", saved.split(MARK).next().unwrap());
    table(&mut page, "The top level", top);
    table(&mut page, "Every target", &shared);
    subtables(&mut page, "", top, &shared);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(repo(PAGE), page).unwrap();
    }
    assert!(
        saved == page,
        "{PAGE} is stale: run `UPDATE_DOCS=1 cargo test keys_page`"
    );
}
