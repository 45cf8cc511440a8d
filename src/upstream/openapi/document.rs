//! Reads an OpenAPI description, with the local files that it references, into one document.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::lazy::Lazy;
use super::swagger;
use crate::json::{entries, items};
use crate::pattern::compiled;

/// Of all the files of one description.
pub const SIZE_LIMIT: u64 = 128 << 20;
/// Where the root holds the other files.
const FILES: &str = "x-mcp-smoke-files";
const MOST_HOPS: usize = 32;

#[derive(Default)]
pub struct Document {
    root: Arc<Lazy>,
    /// For Swagger 2.0, its paths, servers and security as OpenAPI 3 has them.
    upgraded: Option<Lazy>,
    /// The description first. A file that is referenced but missing is listed too.
    pub files: Vec<PathBuf>,
    /// Why one of the other files could not be read, by its place among them.
    faults: HashMap<usize, String>,
    /// The schemas that have an `$anchor`, by the reference that names them.
    anchors: HashMap<String, Value>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, String> {
        let mut room = SIZE_LIMIT + 1;
        let json = read_json(path, &mut room)?;
        let mut document = Self::default();
        document.files = vec![dunce::canonicalize(path).map_err(|error| error.to_string())?];
        let needs_links = refers_to_files(&json) || json.contains(r#""$anchor""#);
        document.root = Arc::new(
            match (!needs_links).then(|| Lazy::object(&json)).flatten() {
                Some(root) => root,
                None => document.with_other_files(parse(&json)?, room)?.into(),
            },
        );
        let version = |key| document.get(key).to_string().replace('"', "");
        if version("/swagger").starts_with('2') {
            document.upgraded = Some(swagger::upgrade(&document).into());
        } else if !version("/openapi").starts_with("3.") {
            return Err("it does not say `openapi: 3.x` or `swagger: 2.0`".into());
        }
        document.root.names_in("paths").ok_or("it has no `paths`")?;
        Ok(document)
    }

    fn with_other_files(&mut self, mut root: Value, mut room: u64) -> Result<Value, String> {
        self.link(&mut root, 0);
        let mut others = Vec::new();
        while let Some(path) = self.files.get(others.len() + 1) {
            // A missing or broken file spoils only the operations that need it.
            let mut other = match read_json(path, &mut room).and_then(|json| parse(&json)) {
                Err(why) if room == 0 => return Err(format!("with {}, {why}", path.display())),
                Err(why) => {
                    let fault = format!("{}: {why}", path.display());
                    self.faults.insert(others.len(), fault);
                    Value::Null
                }
                Ok(other) => other,
            };
            self.link(&mut other, others.len() + 1);
            others.push(other);
        }
        if let Some(fields) = root.as_object_mut() {
            fields.insert(FILES.into(), others.into());
        }
        Ok(root)
    }

    /// Turns each reference of the file at `own` into a pointer from the root.
    fn link(&mut self, value: &mut Value, own: usize) {
        for item in value.as_array_mut().into_iter().flatten() {
            self.link(item, own);
        }
        for (key, field) in value.as_object_mut().into_iter().flatten() {
            match (key.as_str(), field) {
                ("$ref", Value::String(reference)) => point(reference, own, &mut self.files),
                ("mapping", Value::Object(mapping)) if mapping.values().all(Value::is_string) => {
                    for target in mapping.values_mut() {
                        if let Value::String(target) = target
                            && target.contains(['#', '/'])
                        {
                            point(target, own, &mut self.files);
                        }
                    }
                }
                (_, field) => self.link(field, own),
            }
        }
        if let Some(anchor) = value["$anchor"].as_str() {
            let mut reference = format!("#{anchor}");
            point(&mut reference, own, &mut self.files);
            self.anchors.insert(reference, value.clone());
        }
    }

    /// Splits up the largest parts on another thread, so that it happens while the server starts.
    pub fn look_ahead(&self) {
        let root = Arc::clone(&self.root);
        let _ = std::thread::Builder::new().spawn(move || {
            root.get("/components/schemas/");
            root.get("/components/examples/");
        });
    }

    fn outline(&self) -> &Lazy {
        self.upgraded.as_ref().unwrap_or(&self.root)
    }

    /// What is at a JSON pointer of an OpenAPI 3 description, or null.
    pub fn get(&self, pointer: &str) -> &Value {
        self.outline().get(pointer)
    }

    /// The keys of `paths`.
    pub fn templates(&self) -> Vec<&str> {
        self.outline().names_in("paths").unwrap_or_default()
    }

    pub fn path_item(&self, template: &str) -> &Value {
        let step = template.replace('~', "~0").replace('/', "~1");
        let item = self.get(&format!("/paths/{step}"));
        self.resolve(item).unwrap_or(item)
    }

    /// What a reference points at.
    pub fn at(&self, reference: &str) -> Result<&Value, String> {
        let Some(pointer) = reference.strip_prefix('#') else {
            return Err(format!("it refers to {reference}, which is never fetched"));
        };
        let pointed = || (self.root).get(&percent_decode_str(pointer).decode_utf8_lossy());
        let found = self.anchors.get(reference).unwrap_or_else(pointed);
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

/// The URLs in a list of `servers`, with each default and listed value of their variables. A
/// variable without a list also stays as `{name}`, since it may be anything.
pub fn server_urls(servers: &Value) -> Vec<String> {
    let mut all = Vec::new();
    for server in items(servers) {
        let mut urls = Vec::from_iter(server["url"].as_str().map(str::to_owned));
        for (name, variable) in entries(&server["variables"]) {
            let placeholder = &format!("{{{name}}}");
            let listed = [&variable["default"]]
                .into_iter()
                .chain(items(&variable["enum"]));
            let values = listed.map(text_of);
            let open = variable["enum"].is_null().then(|| placeholder.clone());
            let filled = (values.chain(open))
                .flat_map(|value| urls.iter().map(move |url| url.replace(placeholder, &value)));
            urls = filled.take(100).collect();
        }
        all.extend(urls);
    }
    all
}

/// A string as it is, and anything else as JSON.
pub fn text_of(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

fn spend(room: &mut u64, bytes: u64) -> Result<(), String> {
    *room = room.saturating_sub(bytes);
    let too_large = || format!("it is larger than the limit of {} MiB", SIZE_LIMIT >> 20);
    (*room > 0).then_some(()).ok_or_else(too_large)
}

fn read_text(path: &Path, room: &mut u64) -> Result<String, String> {
    let file = std::fs::metadata(path).map_err(|error| error.to_string())?;
    if !file.is_file() {
        return Err("it is not a file".into());
    }
    spend(room, file.len())?;
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    let mut text = String::from_utf8(bytes).map_err(|_| "it is not UTF-8; save it as UTF-8")?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}

/// The text of a file, turned into JSON if it is YAML.
fn read_json(path: &Path, room: &mut u64) -> Result<String, String> {
    let text = read_text(path, room)?;
    let extension = path.extension().unwrap_or_default();
    if extension.eq_ignore_ascii_case("json") || serde_json::from_str::<IgnoredAny>(&text).is_ok() {
        return Ok(text);
    }
    let json = crate::yaml::to_json(&text)?;
    spend(room, json.len().saturating_sub(text.len()) as u64)?;
    Ok(json)
}

fn parse(json: &str) -> Result<Value, String> {
    serde_json::from_str(json).map_err(|error| format!("it is not JSON: {error}"))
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
