//! The keys that servers and clients have in common, with `[defaults]` applied.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::{Lines, Problem};
use super::file::Entry;
use super::services::ServiceTable;
use super::values::{At, Scalar};
use super::variables::{Environment, Expander};
use super::{Kind, Lang, Role, Target, Upstream, command};
use crate::outcome::catalogue;
use crate::secrets::{secrets_in, secrets_of_command, secrets_of_dotenv};
use crate::text::did_you_mean;

pub(super) type Env = BTreeMap<String, Option<String>>;

/// What the targets of a file share.
pub(super) struct Context<'a> {
    pub path: &'a Path,
    pub root: &'a Path,
    pub lines: &'a Lines<'a>,
    pub environment: Environment<'a>,
    pub defaults: &'a Entry,
    pub upstreams: Arc<[Upstream]>,
    pub services: &'a BTreeMap<String, At<ServiceTable>>,
}

/// One target while it is being read.
pub(super) struct Draft<'a> {
    pub context: &'a Context<'a>,
    pub own: &'a At<Entry>,
    pub expander: Expander<'a>,
}

impl Context<'_> {
    pub fn target(&self, own: &At<Entry>, kind: Kind) -> Result<Target, Problem> {
        let draft = Draft {
            context: self,
            own,
            expander: Expander::new(self.environment),
        };
        draft.finish(kind)
    }
}

impl<'a> Draft<'a> {
    /// The target's own value of a key, or else the default.
    pub fn get<T>(&self, key: impl Fn(&'a Entry) -> &'a Option<T>) -> Option<&'a T> {
        key(self.own)
            .as_ref()
            .or(key(self.context.defaults).as_ref())
    }

    /// The tables to merge, the one that wins last.
    pub fn layers(&self) -> [&'a Entry; 2] {
        [self.context.defaults, self.own]
    }

    fn finish(mut self, kind: Kind) -> Result<Target, Problem> {
        let name = self.name()?;
        let dir = self.dir()?;
        self.expander.secrets.extend(
            [&dir, self.context.root]
                .into_iter()
                .flat_map(secrets_of_dotenv),
        );
        let env = self.env()?;
        self.expander.overrides = env.clone();
        let run = self.run()?;
        let role = match kind {
            Kind::Server => Role::Server(self.server(run.as_deref(), &env)?),
            Kind::Client => Role::Client(self.client(run.as_deref(), &env)?),
        };

        let has_url = matches!(&role, Role::Server(server) if server.url.is_some());
        // A server that runs elsewhere owes nothing to this folder or to the default build.
        let elsewhere = has_url && run.is_none() && self.own.dir.is_none();
        let (build, named_lang) = if elsewhere {
            (self.own.build.as_ref(), self.own.lang.as_ref())
        } else {
            (
                self.get(|entry| &entry.build),
                self.get(|entry| &entry.lang),
            )
        };
        let build = build
            .map(|build| command::build_steps(build).map_err(|why| build.problem(why)))
            .transpose()?;
        let builds_nothing = build.as_ref().is_some_and(Vec::is_empty);
        let lang = match named_lang {
            Some(name) => parse_lang(name, run.is_some() || has_url)?,
            None if elsewhere || builds_nothing => None,
            None => self.detect_lang(&dir, run.as_deref())?,
        };
        if lang.is_none() && run.is_none() && !has_url {
            return Err(self.nothing_to_run(&name, &dir, builds_nothing));
        }

        let mut inputs = self.inputs()?;
        if let Role::Server(server) = &role {
            inputs.extend(server.seed.clone());
        }
        let label = named_lang.map(|name| super::label_of(name));
        Ok(Target {
            label: label.or(lang.map(|lang| lang.as_str().to_owned())),
            line: self.context.lines.number(self.own.span().start),
            inputs,
            timeout: self.get(|entry| &entry.timeout).map(|timeout| timeout.0),
            ignore: self.ignore()?,
            sdk_versions: self.sdk_versions(lang)?,
            packaged: self.get(|entry| &entry.packaged) == Some(&true),
            missing_variables: self.expander.missing.into_iter().collect(),
            secrets: self.expander.secrets.into_iter().collect(),
            name,
            dir,
            lang,
            build,
            run,
            env,
            role,
        })
    }

    fn name(&self) -> Result<String, Problem> {
        let Some(name) = &self.own.name else {
            return Err(self.own.problem("this target needs a `name`"));
        };
        let usable = usable_name(name);
        if usable.is_empty() || usable != **name {
            return Err(name.problem(format!(
                "a name is up to {LONGEST_NAME} letters, digits, `-`, `_` and `.`, \
                 and starts with a letter or digit{}",
                did_you_mean(
                    &usable,
                    [usable.as_str()]
                        .into_iter()
                        .filter(|name| !name.is_empty())
                )
            )));
        }
        Ok(usable)
    }

    fn dir(&self) -> Result<PathBuf, Problem> {
        let Some(written) = self.get(|entry| &entry.dir) else {
            return Ok(self.context.root.to_owned());
        };
        let dir = existing(self.context.root, written)?;
        if !dir.is_dir() {
            return Err(written.problem("`dir` must be a folder, but this is a file"));
        }
        Ok(dir)
    }

    fn inputs(&self) -> Result<Vec<PathBuf>, Problem> {
        let written = self.get(|entry| &entry.inputs).into_iter().flatten();
        written
            .map(|path| existing(self.context.root, path))
            .collect()
    }

    fn env(&mut self) -> Result<Env, Problem> {
        let mut written = BTreeMap::new();
        for layer in self.layers() {
            let set = layer.env.iter().flatten();
            written.extend(set.map(|(name, value)| (name, Some(value))));
            let Some(unset) = &layer.unset else { continue };
            for name in unset.as_slice() {
                check_env_name(name, unset)?;
                if layer.env.as_ref().is_some_and(|env| env.contains_key(name)) {
                    return Err(unset.problem(format!("{name} is in both `env` and `unset`")));
                }
                written.insert(name, None);
            }
        }
        let mut env = Env::new();
        for (name, value) in written {
            let value = value.map(|value| self.variable(name, value)).transpose()?;
            env.insert(name.clone(), value);
        }
        Ok(env)
    }

    pub fn variable(&mut self, name: &str, written: &At<Scalar>) -> Result<String, Problem> {
        check_env_name(name, written)?;
        let value = self
            .expander
            .expand(&written.0)
            .map_err(|why| written.problem(why))?;
        if !self.expander.is_incomplete(&value) {
            self.expander
                .secrets
                .extend(secrets_in([(name.to_owned(), value.clone())]));
        }
        Ok(value)
    }

    fn run(&mut self) -> Result<Option<Vec<String>>, Problem> {
        let Some(run) = self.get(|entry| &entry.run) else {
            return Ok(None);
        };
        let words = command::run_words(run, &mut self.expander).map_err(|why| run.problem(why))?;
        let own = |name: &str| self.expander.overrides.get(name).cloned().flatten();
        let secrets = secrets_of_command(&words, &|name| {
            own(name).or((self.context.environment)(name))
        });
        self.expander.secrets.extend(secrets);
        Ok(Some(words))
    }

    fn detect_lang(&self, dir: &Path, run: Option<&[String]>) -> Result<Option<Lang>, Problem> {
        let found = Lang::detect(dir);
        if found.len() < 2 {
            return Ok(found.first().copied());
        }
        let started = run
            .and_then(Lang::of_command)
            .filter(|lang| found.contains(lang));
        started.map(Some).ok_or_else(|| {
            let names: Vec<_> = found.iter().map(|lang| lang.as_str()).collect();
            self.own.problem(format!(
                "{} has manifests for {}; choose one, as in lang = \"{}\"",
                dir.display(),
                names.join(" and "),
                names[0]
            ))
        })
    }

    fn nothing_to_run(&self, name: &str, dir: &Path, builds_nothing: bool) -> Problem {
        self.own.problem(if builds_nothing {
            format!("`{name}` needs `run`, since `build = []` leaves nothing to start")
        } else {
            format!(
                "`{name}` needs `run`, or another `dir`: {} has no {} manifest",
                dir.display(),
                Lang::titles()
            )
        })
    }

    fn ignore(&self) -> Result<Vec<String>, Problem> {
        let ids = self.get(|entry| &entry.ignore).into_iter().flatten();
        ids.map(|id| match catalogue::find(id) {
            Some(check) => Ok(check.id.to_owned()),
            None => {
                let suggestion = did_you_mean(id, catalogue::all().map(|check| check.id));
                Err(id.problem(format!("no check has the id `{}`{suggestion}", **id)))
            }
        })
        .collect()
    }

    fn sdk_versions(&self, lang: Option<Lang>) -> Result<Vec<String>, Problem> {
        if lang.is_none() {
            return match self.own.sdk_versions.iter().flatten().next() {
                Some(version) => {
                    Err(version
                        .problem(format!("`sdk_versions` needs a {} project", Lang::titles())))
                }
                None => Ok(Vec::new()),
            };
        }
        let mut versions = Vec::new();
        for version in self.get(|entry| &entry.sdk_versions).into_iter().flatten() {
            let number = version.strip_prefix('v').unwrap_or(version);
            let plain = |next: char| next.is_ascii_alphanumeric() || ".-+".contains(next);
            if !number.starts_with(|first: char| first.is_ascii_digit())
                || !number.chars().all(plain)
            {
                return Err(version.problem(r#"expected one released version, such as "1.2.0""#));
            }
            if versions.contains(&**version) {
                return Err(version.problem("this version is listed twice"));
            }
            versions.push(version.to_string());
        }
        Ok(versions)
    }
}

const LONGEST_NAME: usize = 100;

/// `text` as a name that needs no quoting on a command line, and can name a file.
pub fn usable_name(text: &str) -> String {
    let allowed = |next: char| next.is_alphanumeric() || "-_.".contains(next);
    let parts: Vec<_> = text
        .split(|next| !allowed(next))
        .filter(|part| !part.is_empty())
        .collect();
    let joined = parts.join("-");
    let from_first_letter = joined.chars().skip_while(|first| !first.is_alphanumeric());
    from_first_letter.take(LONGEST_NAME).collect()
}

/// Another language is allowed where the target says how to run it.
fn parse_lang(name: &At<String>, self_sufficient: bool) -> Result<Option<Lang>, Problem> {
    match name.parse() {
        Ok(lang) => Ok(Some(lang)),
        Err(why) if Lang::is_slip(name) => Err(name.problem(why)),
        Err(_) if self_sufficient => Ok(None),
        Err(_) => Err(name.problem(format!(
            "language `{}` is not one of {}, so the target needs `run`, and `build` if it has one",
            **name,
            Lang::names()
        ))),
    }
}

pub(super) fn check_env_name<T>(name: &str, place: &At<T>) -> Result<(), Problem> {
    if name.is_empty() || name.contains(['=', '\0', ' ', '$']) {
        return Err(place.problem(format!("`{name}` cannot be the name of a variable")));
    }
    Ok(())
}

pub(super) fn existing(root: &Path, written: &At<PathBuf>) -> Result<PathBuf, Problem> {
    let path = root.join(&**written);
    dunce::canonicalize(&path).map_err(|error| {
        let shown = written.display().to_string();
        if error.kind() != std::io::ErrorKind::NotFound {
            return written.problem(format!("cannot open `{shown}`: {error}"));
        }
        let advice = if shown.contains('\\') {
            "; separate folders with `/`".to_owned()
        } else {
            let siblings = path.parent().and_then(|parent| parent.read_dir().ok());
            let names: Vec<_> = (siblings.into_iter().flatten().flatten())
                .map(|entry| entry.file_name().to_string_lossy().into_owned())
                .collect();
            let typed = path.file_name().unwrap_or_default().to_string_lossy();
            did_you_mean(&typed, names.iter().map(String::as_str))
        };
        written.problem(format!(
            "`{shown}` does not exist in {}{advice}",
            root.display()
        ))
    })
}
