//! Reads an OpenAPI description, with the local files that it references, into one document.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::lazy::Lazy;
use crate::json::items;
use crate::pattern::compiled;

/// Of all the files of one description.
pub const SIZE_LIMIT: u64 = 32 << 20;
/// Where the root holds the other files.
const FILES: &str = "x-mcp-smoke-files";
const MOST_HOPS: usize = 32;

pub struct Document {
    root: Arc<Lazy>,
    /// The description first. A file that is referenced but missing is listed too.
    pub files: Vec<PathBuf>,
    /// Why one of the other files could not be read, by its place among them.
    faults: HashMap<usize, String>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, String> {
        let mut room = SIZE_LIMIT + 1;
        let text = read_text(path, &mut room)?;
        let mut files = vec![dunce::canonicalize(path).map_err(|error| error.to_string())?];
        if !refers_to_files(&text)
            && let Some(root) = Lazy::object(text.trim_start_matches('\u{feff}'))
                .filter(|it| check_kind(it).is_ok())
        {
            return Ok(Self {
                root: Arc::new(root),
                files,
                faults: HashMap::new(),
            });
        }
        let mut root = parse(path, &text)?;
        link(&mut root, 0, &mut files);
        let (mut others, mut faults) = (Vec::new(), HashMap::new());
        while let Some(path) = files.get(others.len() + 1) {
            // A missing or broken file spoils only the operations that need it.
            let mut other = match read_text(path, &mut room).and_then(|text| parse(path, &text)) {
                Err(why) if room == 0 => return Err(format!("with {}, {why}", path.display())),
                Err(why) => {
                    faults.insert(others.len(), format!("{}: {why}", path.display()));
                    Value::Null
                }
                Ok(other) => other,
            };
            link(&mut other, others.len() + 1, &mut files);
            others.push(other);
        }
        if let Some(fields) = root.as_object_mut() {
            fields.insert(FILES.into(), others.into());
        }
        let root = root.into();
        check_kind(&root)?;
        Ok(Self {
            root: Arc::new(root),
            files,
            faults,
        })
    }

    /// Splits up the largest parts on another thread, so that it happens while the server starts.
    pub fn look_ahead(&self) {
        let root = Arc::clone(&self.root);
        let _ = std::thread::Builder::new().spawn(move || {
            root.get("/components/schemas/");
            root.get("/components/examples/");
        });
    }

    /// What is at a JSON pointer, or null.
    pub fn get(&self, pointer: &str) -> &Value {
        self.root.get(pointer)
    }

    /// What a reference points at.
    pub fn at(&self, reference: &str) -> Result<&Value, String> {
        let Some(pointer) = reference.strip_prefix('#') else {
            return Err(format!("it refers to {reference}, which is never fetched"));
        };
        let found = self.get(&percent_decode_str(pointer).decode_utf8_lossy());
        Some(found).filter(|it| !it.is_null()).ok_or_else(|| {
            let place = pointer
                .strip_prefix(&format!("/{FILES}/"))
                .and_then(|rest| {
                    let (index, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
                    let index: usize = index.parse().ok()?;
                    Some((
                        self.faults.get(&index),
                        self.files.get(index + 1)?.display(),
                        rest,
                    ))
                });
            match place {
                Some((Some(fault), ..)) => format!("it refers to {fault}"),
                Some((None, file, rest)) => {
                    format!("it refers to {file}#{rest}, which does not exist")
                }
                None => format!("it refers to {reference}, which does not exist"),
            }
        })
    }

    /// `value`, or what it refers to.
    pub fn resolve<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..MOST_HOPS {
            match value["$ref"].as_str() {
                Some(reference) => value = self.at(reference)?,
                None => return Ok(value),
            }
        }
        Err("its references go round in a circle".into())
    }
}

impl Drop for Document {
    // Freeing a large one takes about half as long as reading it, and a run need not wait.
    fn drop(&mut self) {
        let root = std::mem::take(&mut self.root);
        let _ = std::thread::Builder::new().spawn(move || drop(root));
    }
}

/// The files of the description at `path`. One that refers to no other is not parsed.
pub fn files_of(path: &Path) -> Vec<PathBuf> {
    let refers = read_text(path, &mut (SIZE_LIMIT + 1)).is_ok_and(|it| refers_to_files(&it));
    let document = refers.then(|| Document::read(path).ok()).flatten();
    document.map_or_else(|| vec![path.to_owned()], |it| it.files.clone())
}

fn refers_to_files(text: &str) -> bool {
    compiled!(r#"\$ref["']?\s*:\s*["']?[^#"'\s]"#).is_match(text)
        || compiled!(r#""mapping"\s*:\s*\{[^}]*:\s*"[^#"]+[#/]"#).is_match(text)
}

fn check_kind(root: &Lazy) -> Result<(), &'static str> {
    if root
        .get("/openapi")
        .to_string()
        .trim_start_matches('"')
        .starts_with("3.")
    {
        root.get("/paths")
            .as_object()
            .map(drop)
            .ok_or("it has no `paths`")
    } else if root.get("/swagger").is_null() {
        Err("it does not say `openapi: 3.0` or `openapi: 3.1`")
    } else {
        Err(
            "it is Swagger 2.0; convert it to OpenAPI 3 with `npx swagger2openapi OLD --outfile NEW`",
        )
    }
}

/// The URLs in a list of `servers`, with each default and listed value of their variables.
pub fn server_urls(servers: &Value) -> Vec<String> {
    let mut all = Vec::new();
    for server in items(servers) {
        let mut urls = Vec::from_iter(server["url"].as_str().map(str::to_owned));
        for (name, variable) in crate::json::entries(&server["variables"]) {
            let values = [&variable["default"]]
                .into_iter()
                .chain(items(&variable["enum"]));
            let values = values.map(|it| it.as_str().map_or(it.to_string(), str::to_owned));
            let filled = values.flat_map(|value| {
                urls.iter()
                    .map(move |url| url.replace(&format!("{{{name}}}"), &value))
            });
            urls = filled.take(100).collect();
        }
        all.extend(urls);
    }
    all
}

fn read_text(path: &Path, room: &mut u64) -> Result<String, String> {
    let file = std::fs::metadata(path).map_err(|error| error.to_string())?;
    if !file.is_file() {
        return Err("it is not a file".into());
    }
    *room = room.saturating_sub(file.len());
    if *room == 0 {
        return Err(format!(
            "it is larger than the limit of {} MiB",
            SIZE_LIMIT >> 20
        ));
    }
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    String::from_utf8(bytes).map_err(|_| "it is not UTF-8; save it as UTF-8".into())
}

fn parse(path: &Path, text: &str) -> Result<Value, String> {
    let text = text.trim_start_matches('\u{feff}');
    if path
        .extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("json"))
    {
        return serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"));
    }
    // Generators round the bounds of an int64 to integers that fit no JSON number of ours.
    let text = compiled!(r"(?mR)(mum: +-?[0-9]{19,})$").replace_all(text, "$1.0");
    serde_json::from_str(&text)
        .or_else(|_| yaml_serde::from_str(&text))
        .map_err(|error| format!("it is not YAML: {error}"))
}

/// Turns each reference of the file at `own` into a pointer from the root, and applies YAML's `<<`.
fn link(value: &mut Value, own: usize, files: &mut Vec<PathBuf>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| link(item, own, files)),
        Value::Object(fields) => {
            let mut merges = false;
            for (key, field) in fields.iter_mut() {
                merges |= key == "<<";
                match (key.as_str(), field) {
                    ("$ref", Value::String(reference)) => point(reference, own, files),
                    ("mapping", Value::Object(mapping))
                        if mapping.values().all(Value::is_string) =>
                    {
                        for target in mapping.values_mut() {
                            if let Value::String(target) = target
                                && target.contains(['#', '/'])
                            {
                                point(target, own, files);
                            }
                        }
                    }
                    (_, field) => link(field, own, files),
                }
            }
            if merges && let Some(merged) = fields.shift_remove("<<") {
                for (key, field) in items(&merged)
                    .chain([&merged])
                    .flat_map(crate::json::entries)
                {
                    fields.entry(key).or_insert_with(|| field.clone());
                }
            }
        }
        _ => {}
    }
}

fn point(reference: &mut String, own: usize, files: &mut Vec<PathBuf>) {
    let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
    let index = match file {
        "" if own == 0 => return,
        "" => own,
        _ if file.contains(':') || file.starts_with("//") => return,
        _ => {
            let path = files[own]
                .with_file_name("")
                .join(&*percent_decode_str(file).decode_utf8_lossy());
            let path = dunce::canonicalize(&path).unwrap_or(path);
            files.iter().position(|it| *it == path).unwrap_or_else(|| {
                files.push(path);
                files.len() - 1
            })
        }
    };
    *reference = match index {
        0 => format!("#{pointer}"),
        _ => format!("#/{FILES}/{}{pointer}", index - 1),
    };
}

#[cfg(test)]
mod tests {
    use super::refers_to_files;

    #[test]
    fn a_file_is_named_by_a_reference_or_by_a_mapping() {
        for (text, is_named) in [
            (r#"{"$ref": "pets.json#/Cat"}"#, true),
            ("$ref: ./pets.yaml", true),
            (r#"{"mapping": {"cat": "Cat", "dog": "./dog.json"}}"#, true),
            (
                r##"{"$ref": "#/Cat", "mapping": {"cat": "Cat", "dog": "#/Dog"}, "a": "b/c"}"##,
                false,
            ),
        ] {
            assert_eq!(refers_to_files(text), is_named, "{text}");
        }
    }
}
