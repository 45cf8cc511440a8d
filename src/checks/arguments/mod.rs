//! The arguments that nobody gave, and the order in which tools get them.

mod distinct;
mod files;
mod memory;
mod options;
mod ownership;
mod purpose;
mod samples;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use distinct::distinct;
use files::Files;
pub use files::REPOSITORY;
use memory::Memory;
use options::Options;
use ownership::{Folders, Owner};
pub use purpose::{Purpose, Role, call_order, may_use_up, named_in};
use serde_json::Value;

use crate::checks::tool::definition::Tool;
use crate::checks::tool::policy;
use crate::config::TMP;
use crate::json::entries;
use crate::process::CommandSpec;
use crate::schema::names::{PathKind, Slot, mentions, words};
use crate::schema::{self, Hints, Knowledge};

/// Arguments to show for a tool that is not called. Nothing is made on the disk.
pub async fn suggest(tool: &Arc<Tool>) -> Result<Value, String> {
    let (builder, tool) = (Builder::new(TMP.as_ref(), false), tool.clone());
    let choose = move || builder.choose(&tool, &Options::described(&tool.definition));
    Ok(schema::off_thread(choose).await?.0)
}

/// The first of these arguments that is a name, a key or the like.
pub fn first_identifier(arguments: &Value) -> Option<String> {
    let mut texts = entries(arguments).filter(|(_, value)| value.is_string());
    let (name, _) = texts.find(|(name, _)| mentions(&words(name), purpose::IDENTIFIERS))?;
    Some(name.clone())
}

/// The parameters of a call in the sandbox, and those of their paths that are for the tool to make.
pub fn parameters(tool: &Tool, arguments: &Value) -> (Vec<schema::Parameter>, Vec<PathBuf>) {
    let builder = Builder::new(TMP.as_ref(), true);
    let (found, offers) = builder.knowing(tool, &Options::default(), |call| {
        schema::parameters(tool.input_schema(), arguments, call.hints, call)
    });
    let new = offers.new.iter().flat_map(|path| path.strip_prefix(TMP));
    (found, new.map(Path::to_owned).collect())
}

/// Builds the arguments for the calls to one server process.
#[derive(Default)]
pub struct Builder {
    tmp: PathBuf,
    sandboxed: bool,
    folders: Folders,
    memory: Memory,
    files: Files,
    /// The tool and the options of the latest call.
    latest: (String, Options),
    /// Each property of the latest call, with a value that it was offered from a result.
    links: Vec<(String, Value)>,
    /// The paths that the latest call is to make itself, relative to `tmp`.
    new_paths: Vec<PathBuf>,
}

impl Builder {
    pub fn new(tmp: &Path, sandboxed: bool) -> Self {
        Self {
            tmp: tmp.to_owned(),
            sandboxed,
            folders: Folders::of(None, tmp),
            ..Self::default()
        }
    }

    /// For a server that `command` started, which tells where its relative paths may lead.
    pub fn started_by(mut self, command: Option<&CommandSpec>) -> Self {
        self.folders = Folders::of(command, &self.tmp);
        self
    }

    /// Whether `uri` names a hidden or git-ignored file, whose content must stay out of reports.
    pub fn is_private(&self, uri: &str) -> bool {
        uri.starts_with("file:") && self.folders.owner(uri) == Owner::Private
    }

    pub async fn build(&mut self, tool: &Arc<Tool>) -> Result<Value, String> {
        let options = match self.is_free_with(tool) {
            true => Options::described(&tool.definition),
            false => Options::default(),
        };
        self.build_with(tool, options).await
    }

    /// Other arguments, if `error` says what was wrong with those `sent` and a second call is safe.
    pub async fn amend(&mut self, tool: &Arc<Tool>, sent: &Value, error: &str) -> Option<Value> {
        if let Some(filled) = options::with_a_member(sent, error).filter(|_| self.sandboxed)
            && tool.refuses(&filled).await.is_none()
        {
            return Some(filled);
        }
        if !self.is_free_with(tool) {
            return None;
        }
        // After a restart, this process has not built the arguments that were sent.
        let plain = match self.latest.0 == tool.name {
            true => self.latest.1.clone(),
            false => Options::described(&tool.definition),
        };
        let mut heeded = plain.clone();
        heeded.heed(&tool.definition["inputSchema"], sent, error);
        heeded.flags.retain(|_| self.sandboxed);
        let is_confined_reader = self.sandboxed && policy::is_read_only(&tool.definition);
        let ideas = [
            Options {
                uses_stamps: true,
                ..heeded
            },
            Options {
                fills_paths: self.sandboxed,
                ..plain.clone()
            },
            Options {
                tries_own_folder: is_confined_reader,
                ..plain.clone()
            },
        ];
        for options in ideas {
            // Choosing makes nothing on the disk, and most ideas change nothing.
            let (builder, shared) = (std::mem::take(self), tool.clone());
            let (tried, plain) = (options.clone(), plain.clone());
            let choose = move || {
                let choose = |options| {
                    builder
                        .choose(&shared, options)
                        .ok()
                        .map(|(built, _)| built)
                };
                (choose(&tried) != choose(&plain), builder)
            };
            let is_new;
            (is_new, *self) = schema::off_thread(choose).await;
            if is_new {
                return self
                    .build_with(tool, options)
                    .await
                    .ok()
                    .filter(|built| built != sent);
            }
        }
        None
    }

    /// Notes the ids and names in a call that succeeded.
    pub fn learn(&mut self, tool: &Tool, arguments: &Value, result: &Value) {
        self.memory
            .learn(&Purpose::of(&tool.definition), arguments, result);
    }

    /// `arguments` with `mark` for the values from results, which another process would not know.
    pub fn lasting(&self, arguments: &Value, mark: &str) -> Value {
        fn marked(name: &str, value: &Value, links: &[(String, Value)], mark: &str) -> Value {
            match value {
                Value::Array(list) => list
                    .iter()
                    .map(|it| marked(name, it, links, mark))
                    .collect(),
                Value::Object(fields) => fields
                    .iter()
                    .map(|(key, it)| (key, marked(key, it, links, mark)))
                    .collect(),
                _ if links
                    .iter()
                    .any(|(key, linked)| key == name && linked == value) =>
                {
                    mark.into()
                }
                _ => value.clone(),
            }
        }
        marked("", arguments, &self.links, mark)
    }

    /// The paths that the latest call is to make itself, relative to the scratch folder.
    pub fn new_paths(&self) -> &[PathBuf] {
        &self.new_paths
    }

    /// Lays out the sample files that `arguments` name, but for `new_paths`.
    pub fn provide(&mut self, arguments: &Value, new_paths: &[PathBuf]) {
        let new = Vec::from_iter(new_paths.iter().map(|path| self.tmp.join(path)));
        self.files.provide("", arguments, &self.tmp, &new);
    }

    /// Whether the tool can do no harm with real ids and further options.
    fn is_free_with(&self, tool: &Tool) -> bool {
        self.sandboxed || policy::is_harmless(&tool.definition)
    }

    async fn build_with(&mut self, tool: &Arc<Tool>, options: Options) -> Result<Value, String> {
        let (mut builder, tool) = (std::mem::take(self), tool.clone());
        let work = move || (builder.generate(&tool, &options), builder);
        let built;
        (built, *self) = schema::off_thread(work).await;
        built
    }

    fn generate(&mut self, tool: &Tool, options: &Options) -> Result<Value, String> {
        let (built, Offers { new, links }) = self.choose(tool, options)?;
        (self.links, self.latest) = (links, (tool.name.clone(), options.clone()));
        let new = new.iter().flat_map(|path| path.strip_prefix(&self.tmp));
        let new = Vec::from_iter(new.map(Path::to_owned));
        self.provide(&built, &new);
        self.new_paths = new;
        Ok(built)
    }

    fn choose(&self, tool: &Tool, options: &Options) -> Result<(Value, Offers), String> {
        let input = tool.input_schema();
        let compiled = schema::Schema::compile(input).map_err(|error| error.to_string())?;
        let (built, offers) = self.knowing(tool, options, |call| {
            schema::arguments_with(input, &compiled, call.hints, call)
        });
        let built = built.map_err(|reason| format!("no arguments could be built ({reason})"))?;
        let adjusted = options.adjusted(&built);
        let is_sound = adjusted == built || tool.violation(&adjusted).is_none();
        Ok((if is_sound { adjusted } else { built }, offers))
    }

    /// Runs `search` with what is known for a call to `tool`.
    fn knowing<T>(
        &self,
        tool: &Tool,
        options: &Options,
        search: impl FnOnce(&Call) -> T,
    ) -> (T, Offers) {
        let hints = Hints {
            tool_name: &tool.name,
            description: tool.definition["description"].as_str().unwrap_or_default(),
            read_only: policy::is_read_only(&tool.definition),
            scratch: &self.tmp,
        };
        let input = &tool.definition["inputSchema"];
        let call = Call {
            builder: self,
            hints: &hints,
            options,
            purpose: Purpose::of(&tool.definition),
            is_harmless: policy::is_harmless(&tool.definition),
            has_grid: entries(&input["properties"]).any(|(_, it)| it["items"]["type"] == "array"),
            offers: Mutex::default(),
        };
        (search(&call), call.offers.into_inner().unwrap_or_default())
    }
}

/// What is known for one call.
struct Call<'a> {
    builder: &'a Builder,
    hints: &'a Hints<'a>,
    options: &'a Options,
    purpose: Purpose,
    is_harmless: bool,
    /// Whether the tool takes a list of rows.
    has_grid: bool,
    offers: Mutex<Offers>,
}

#[derive(Default)]
struct Offers {
    /// The paths that are for the tool to make.
    new: Vec<PathBuf>,
    links: Vec<(String, Value)>,
}

impl Call<'_> {
    fn paths(&self, slot: &Slot, kind: PathKind) -> Vec<Value> {
        let Builder {
            sandboxed, files, ..
        } = self.builder;
        if self.options.tries_own_folder {
            return Vec::new();
        }
        let place = files.place(
            slot,
            kind,
            &self.purpose,
            self.hints,
            self.options.formats.get(&slot.name),
        );
        let said = words(&slot.description);
        let wants_name = mentions(&said, "relative") && !mentions(&said, "absolute")
            || mentions(&said, "name") && !mentions(&said, "path");
        let name = place
            .path
            .file_name()
            .filter(|_| *sandboxed && wants_name && kind == PathKind::File);
        let spellings = [
            name.map(|it| it.to_string_lossy().into()),
            Some(place.path.display().to_string()),
            url::Url::from_file_path(&place.path).ok().map(String::from),
        ];
        if let (true, Ok(mut offers)) = (place.is_new, self.offers.lock()) {
            offers.new.push(place.path);
        }
        spellings.into_iter().flatten().map(Value::from).collect()
    }

    /// Whether a path that a result showed suits a parameter of this kind.
    fn is_usable(&self, path: &Value, kind: PathKind) -> bool {
        let text = path.as_str().unwrap_or_default();
        let exists = |path: PathBuf| path.exists() && path.is_dir() == (kind == PathKind::Folder);
        let is_ours = |path: &PathBuf| path.file_stem().is_some_and(|it| it == "test");
        self.purpose.role == Role::Reads
            && match files::inside(text, self.hints.scratch) {
                Some(path) => !is_ours(&path) && exists(path),
                None => self.builder.sandboxed && Path::new(text).is_relative(),
            }
    }

    /// Whether `text` may be sent, if the tool takes it for a path.
    fn may_name(&self, text: &str) -> bool {
        match self.builder.folders.owner(text) {
            Owner::Private => false,
            Owner::User => self.builder.sandboxed && self.is_harmless,
            // The server may look for it in a folder that we do not know.
            Owner::Unknown => self.builder.sandboxed || !files::has_known_extension(text),
            Owner::Us => true,
        }
    }

    /// A statement for a tool whose name says that it writes to an SQL database.
    fn statement(&self, slot: &Slot) -> Option<Value> {
        let speaks_sql = || {
            let said = [&slot.name, &slot.description, self.hints.description]
                .map(words)
                .concat();
            mentions(&said, "sql sqlite")
        };
        let statement = match self.purpose.role {
            Role::Creates if self.purpose.object == "table" => {
                "CREATE TABLE test (id INTEGER, name TEXT)"
            }
            Role::Adds => "INSERT INTO test (id, name) VALUES (1, 'test')",
            _ => return None,
        };
        let is_one = self.builder.sandboxed && mentions(&slot.words, "sql query statement");
        (is_one && speaks_sql()).then(|| statement.into())
    }
}

impl Knowledge for Call<'_> {
    fn suggest(&self, slot: &Slot) -> Vec<Value> {
        let asked = self.options.values.get(&slot.name).into_iter().flatten();
        let asked = asked
            .filter(|text| self.admits(text))
            .map(|text| text.as_str().into());
        let mut known = match self.builder.sandboxed || self.is_harmless {
            true => self.builder.memory.recall(&self.purpose, slot),
            false => Vec::new(),
        };
        if self.options.uses_stamps {
            known.splice(0..0, self.builder.memory.stamps(slot));
        }
        // A listing may give a file as a `name` or an `id`.
        known.retain(|value| value.as_str().is_none_or(|text| self.may_name(text)));
        if let Ok(mut offers) = self.offers.lock() {
            let told = known.iter().filter(|it| self.builder.memory.was_told(it));
            offers
                .links
                .extend(told.map(|it| (slot.name.clone(), it.clone())));
        }
        if let Some(kind) = slot.path_kind(self.hints) {
            let has_format = self.options.formats.contains_key(&slot.name);
            let kind = if has_format { PathKind::File } else { kind };
            let own = self.paths(slot, kind);
            let format = |path: &Value| Some(Path::new(path.as_str()?).extension()?.to_owned());
            // Where nothing names a format, any file will do.
            let wanted = own
                .first()
                .and_then(format)
                .filter(|extension| extension != "txt");
            known.retain(|path| {
                mentions(&slot.words, "path")
                    && self.is_usable(path, kind)
                    && (wanted.is_none() || format(path) == wanted)
            });
            known.extend(own);
            return known;
        }
        // The rows will hold one cell, and must fill their range.
        let cell = (self.has_grid && mentions(&slot.words, "range")).then(|| "A1:A1".into());
        let is_consent = matches!(&slot.words[..], [word] if word.starts_with("confirm"));
        let consent = (self.builder.sandboxed && is_consent).then_some(true.into());
        asked
            .chain(consent)
            .chain(known)
            .chain(self.statement(slot))
            .chain(cell)
            .collect()
    }

    fn wanted(&self) -> &[String] {
        &self.options.wanted
    }

    fn admits(&self, text: &str) -> bool {
        self.builder.sandboxed || !policy::says_write(text)
    }

    fn forbids(&self, text: &str, slot: &Slot) -> bool {
        // The query `test` does not name the project's folder of tests.
        let is_path = slot.path_kind(self.hints).is_some()
            || text.contains(['.', '/'])
                && !slot.points_into_a_document()
                && self.builder.folders.holds(text);
        is_path && !self.may_name(text)
    }

    fn fills_optional_paths(&self) -> bool {
        !self.is_harmless || self.options.fills_paths
    }

    fn overrides(&self, slot: &Slot, kind: PathKind) -> bool {
        match slot.default.as_str() {
            // Most such tools fall back on the folder that they run in.
            "" => {
                kind == PathKind::Folder
                    || slot.words == ["path"]
                    || mentions(&words(&slot.description), "default")
            }
            // A word such as `INBOX` is a name at a service.
            default => default.contains(['.', '/', '~']) || self.builder.folders.holds(default),
        }
    }

    fn is_confined(&self) -> bool {
        self.builder.sandboxed
    }
}
