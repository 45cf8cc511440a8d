//! Which file or folder a parameter gets, and whether it must exist by then.

use std::collections::HashMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use serde_json::Value;
use url::Url;

use super::purpose::{Purpose, Role};
use super::samples;
use crate::json::{entries, items};
use crate::schema::Hints;
use crate::schema::names::{PathKind, Slot, among, mentions, words};

/// Each extension, and the other words for it.
const FORMATS: &[(&str, &str)] = &[
    ("xlsx", "excel spreadsheet workbook"),
    ("docx", "word"),
    ("pptx", "powerpoint"),
    ("pdf", ""),
    ("png", "image picture photo screenshot"),
    ("svg", ""),
    ("wav", "audio"),
    ("zip", ""),
    ("db", "sqlite database"),
    ("ipynb", "notebook jupyter"),
    ("csv", ""),
    ("tsv", ""),
    ("jsonl", ""),
    ("json", ""),
    ("yaml", "yml"),
    ("toml", ""),
    ("xml", ""),
    ("html", ""),
    ("md", "markdown"),
    ("py", "python"),
    ("js", "javascript"),
    ("ts", "typescript"),
    ("rs", "rust"),
    ("sql", ""),
    ("txt", ""),
];
const DOCUMENTS: &str = "file document doc workbook spreadsheet presentation notebook";
const FOLDERS: &str = "directory dir folder repo repository project";
const OUTPUTS: &str = "out output outfile destination dest dst new save export to";
pub const REPOSITORY: &str = "repository";

/// A path for a parameter.
pub struct Place {
    pub path: PathBuf,
    /// Whether the tool is to make it.
    pub is_new: bool,
}

#[derive(Default)]
pub struct Files {
    /// The extensions that the parameters of each name have had, in order.
    extensions: HashMap<String, Vec<String>>,
    /// Once there is one, files lie in it.
    repository: Option<PathBuf>,
}

/// The extension that the first of these words to name a format stands for.
fn format_in<'a>(words: impl IntoIterator<Item = &'a String>) -> Option<String> {
    let named = |word: &String| {
        FORMATS
            .iter()
            .find(|(own, others)| own == word || among(others, word))
    };
    words
        .into_iter()
        .find_map(named)
        .map(|(own, _)| (*own).to_owned())
}

/// An extension that `text` spells out, as in `*.xlsx`, `(.ics)` or `data.csv`.
fn extension_in(text: &str) -> Option<String> {
    text.match_indices('.').find_map(|(at, _)| {
        let extension = text[at + 1..]
            .split(|c: char| !c.is_ascii_alphanumeric())
            .next()?;
        let extension = extension.to_ascii_lowercase();
        let stands_alone = text[..at].ends_with([' ', '(', '\'', '"', '`'])
            && (2..=7).contains(&extension.len())
            && extension.starts_with(char::is_alphabetic);
        (stands_alone || FORMATS.iter().any(|(own, _)| *own == extension)).then_some(extension)
    })
}

/// The format that an error asks for, where the path `sent` is a folder or has another.
pub fn format_asked_for(error: &str, sent: &str) -> Option<String> {
    let path = Some(Path::new(sent)).filter(|path| path.is_absolute())?;
    let own = path.extension().unwrap_or_default().to_string_lossy();
    let error = error.replace(sent, "");
    // A stack trace names source files.
    let is_other = |extension: &&str| *extension != own && !among("py js ts rs", extension);
    let spelled = error.split('.').skip(1).filter_map(|rest| {
        rest.split(|next: char| !next.is_ascii_alphanumeric())
            .next()
    });
    let mut known = spelled.filter(|extension| FORMATS.iter().any(|(known, _)| known == extension));
    (known.find(is_other).map(str::to_owned))
        .or_else(|| document_in(&error).filter(|asked| *asked != own))
}

/// Whether `text` ends as the name of a file does. The path of a URL names none of the user's.
pub fn has_known_extension(text: &str) -> bool {
    let extension = Path::new(text).extension().unwrap_or_default();
    let extension = extension.to_string_lossy().to_lowercase();
    !text.starts_with("http") && FORMATS.iter().any(|(own, _)| *own == extension)
}

/// The format of the `Excel file` or `Word document` that a sentence speaks of.
fn document_in(text: &str) -> Option<String> {
    let said = words(text);
    let before_a_file = said.windows(2).filter(|pair| among(DOCUMENTS, &pair[1]));
    format_in(before_a_file.map(|pair| &pair[0]))
}

impl Files {
    /// The nearest text that names a format decides.
    fn extension(&self, slot: &Slot, hints: &Hints, is_output: bool) -> String {
        let (tool, own) = (words(hints.tool_name), words(&slot.description));
        // `csv_to_json` reads the one and writes the other.
        let (from, to) = tool.split_at(tool.iter().position(|it| it == "to").unwrap_or(tool.len()));
        let summary = hints
            .description
            .split(['\n'])
            .find(|it| !it.trim().is_empty());
        let summary = summary
            .unwrap_or_default()
            .split(". ")
            .next()
            .unwrap_or_default();
        (format_in(&slot.words))
            .or_else(|| extension_in(&slot.description))
            .or_else(|| format_in(&own))
            .or_else(|| format_in(to).filter(|_| is_output))
            .or_else(|| extension_in(summary))
            .or_else(|| document_in(summary))
            .or_else(|| format_in(from.iter().filter(|word| *word != "word")))
            .or_else(|| self.usual_extension(&slot.name))
            .unwrap_or_else(|| "txt".to_owned())
    }

    /// The most frequent, so that one tool that imports a CSV does not get the others one too.
    fn usual_extension(&self, parameter: &str) -> Option<String> {
        let had = self.extensions.get(parameter)?;
        let times = |extension: &&String| had.iter().filter(|other| other == extension).count();
        had.iter().rev().max_by_key(times).cloned()
    }

    /// An error may have `asked` for another extension.
    pub fn place(
        &self,
        slot: &Slot,
        kind: PathKind,
        purpose: &Purpose,
        hints: &Hints,
        asked: Option<&String>,
    ) -> Place {
        let folder = self.repository.as_deref().unwrap_or(hints.scratch);
        let unused = |stem: &str, extension: &str| {
            let numbered = (1..).map(|n| {
                if n == 1 {
                    stem.to_owned()
                } else {
                    format!("{stem}{n}")
                }
            });
            let mut paths = numbered.map(|name| folder.join(name).with_extension(extension));
            paths
                .find(|path| path.symlink_metadata().is_err())
                .unwrap_or_default()
        };
        let is_output = mentions(&slot.words, OUTPUTS)
            || purpose.role == Role::Hides && mentions(&slot.words, "target");
        let is_source = mentions(&slot.words, "source src input template parent");
        let makes = |things| purpose.role == Role::Creates && !is_source && things;
        let saves = purpose.role != Role::Reads
            && !is_source
            && mentions(&words(hints.tool_name), "save download dump");
        let (path, is_new) = match kind {
            PathKind::File => {
                let extension = asked
                    .cloned()
                    .unwrap_or_else(|| self.extension(slot, hints, is_output));
                let is_it = among(DOCUMENTS, &purpose.object)
                    || format_in([&purpose.object]).as_ref() == Some(&extension);
                match () {
                    () if is_output => (unused("output", &extension), true),
                    () if makes(is_it) || saves => (unused("test", &extension), true),
                    () => (folder.join("test").with_extension(extension), false),
                }
            }
            PathKind::Folder if makes(among(FOLDERS, &purpose.object)) => {
                (unused("folder", ""), true)
            }
            PathKind::Folder
                if mentions(&slot.words, "repo repository")
                    || words(hints.tool_name).contains(&"git".into()) =>
            {
                let is_set_up = hints.scratch.join(".git").exists();
                (
                    if is_set_up {
                        hints.scratch.to_owned()
                    } else {
                        hints.scratch.join(REPOSITORY)
                    },
                    false,
                )
            }
            // What is moved or deleted must not be the folder that later calls need, and what is
            // copied must not hold its own copy.
            PathKind::Folder
                if matches!(purpose.role, Role::Hides | Role::Deletes)
                    || mentions(&words(hints.tool_name), "copy") =>
            {
                match is_output {
                    true => (unused("output", ""), true),
                    false => (unused("spare", ""), false),
                }
            }
            PathKind::Folder => (folder.to_owned(), false),
        };
        Place { path, is_new }
    }

    /// Makes what `value` names inside `scratch`, but for the paths that the tool is to make.
    /// What cannot be made is left to the tool to miss.
    pub fn provide(&mut self, name: &str, value: &Value, scratch: &Path, new: &[PathBuf]) {
        items(value).for_each(|item| self.provide(name, item, scratch, new));
        entries(value).for_each(|(name, field)| self.provide(name, field, scratch, new));
        let Some(path) = value.as_str().and_then(|text| inside(text, scratch)) else {
            return;
        };
        if let Some(extension) = path.extension().filter(|_| path != scratch) {
            let had = self.extensions.entry(name.to_owned()).or_default();
            had.push(extension.to_string_lossy().into());
        }
        let _ = match () {
            () if new.contains(&path) => return,
            // A listing or a search of an empty folder would show no entry to validate.
            () if path == scratch => samples::file(&path.join("test.txt")),
            () if path == scratch.join(REPOSITORY) => {
                samples::repository(&path).map(|()| self.repository = Some(path))
            }
            () if path.extension().is_some() => samples::file(&path),
            () => fs::create_dir(path),
        };
    }
}

/// The path that `text` is or has as its URL, if that lies in `folder` and no link leads out.
pub fn inside(text: &str, folder: &Path) -> Option<PathBuf> {
    let url = text
        .starts_with("file:")
        .then(|| Url::parse(text).ok()?.to_file_path().ok());
    let path = url.unwrap_or_else(|| Some(text.into()))?;
    let mut steps = path.strip_prefix(folder).ok()?.components();
    let is_direct = steps.all(|step| matches!(step, Component::Normal(_)))
        && !path
            .ancestors()
            .take_while(|it| *it != folder)
            .any(Path::is_symlink);
    is_direct.then_some(path)
}
