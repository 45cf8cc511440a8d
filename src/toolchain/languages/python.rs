//! Python, installed by uv into an environment of ours, so that the user's own is left alone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::{Language, Work, after, split_flags};
use crate::process::CommandSpec;
use crate::toolchain::error::pattern;
use crate::toolchain::job::{self, Job, Made, compile, download};
use crate::toolchain::manifest::{self, children, entries, file_name, items, strings, word};
use crate::toolchain::plan::{Layout, Lookups, upwards};
use crate::toolchain::sources::Source;
use crate::toolchain::state::user_folder;
use crate::toolchain::tools::{self, Need};
use crate::toolchain::uv::{self, PYTHON, PYTHON_HINT};
use crate::toolchain::{BuildError, Deps};

const SDK: &str = "mcp";
const MINIMUM: &str = "3.10";
const PYPROJECT: &str = "pyproject.toml";
const REQUIREMENTS: &str = "requirements.txt";
const MANIFESTS: [&str; 3] = [PYPROJECT, REQUIREMENTS, "setup.py"];
const BIN: &str = if cfg!(windows) { "Scripts" } else { "bin" };

/// Given a file that lists scripts, prints the place and text of each one's syntax error.
const FIND_SYNTAX_ERRORS: &str = r#"
import json, sys, traceback
broken = []
for path in json.load(open(sys.argv[1], encoding="utf-8")):
    try:
        compile(open(path, "rb").read(), path, "exec")
    except SyntaxError as error:
        text = "".join(traceback.format_exception_only(error))
        broken.append([path, error.lineno or 1, text.rstrip()])
    except (OSError, ValueError):
        pass
print(json.dumps(broken))
"#;

pub struct Python;

impl Language for Python {
    fn manifests(&self) -> &'static [&'static str] {
        &MANIFESTS
    }

    fn runtimes(&self) -> &'static [&'static str] {
        &[PYTHON, "python"]
    }

    fn survey(&self, dir: &Path, lookups: &Lookups) -> Layout {
        let project = Project::around(dir, lookups);
        let shared = [PYPROJECT, "uv.lock"].map(|name| Source::File(project.root.join(name)));
        let mut settings = upwards(dir, &[".python-version", "uv.toml"]);
        settings.push(user_folder("PYENV_ROOT", ".pyenv").join("version"));
        let has_uv = tools::locate("uv", dir).is_some() || uv::installed().is_some();
        let python = Need {
            fallback: has_uv.then_some("uv finds or downloads one"),
            ..python_need()
        };
        Layout {
            sources: project
                .local
                .into_iter()
                .map(Source::Tree)
                .chain(shared)
                .collect(),
            homes: [project.root].into(),
            settings,
            variables: &[
                "PYENV_VERSION",
                "UV_PYTHON",
                "UV_INDEX*",
                "UV_DEFAULT_INDEX",
                "UV_EXTRA_INDEX_URL",
                "UV_FIND_LINKS",
                "UV_EXCLUDE_NEWER",
                "UV_RESOLUTION",
                "UV_CONSTRAINT",
                "UV_OVERRIDE",
            ],
            needs: vec![python, uv::need()],
            ..Layout::default()
        }
    }

    fn options(&self, run: &[String]) -> Vec<String> {
        let valued = [
            "--extra",
            "--group",
            "--package",
            "--with",
            "--python",
            "--directory",
            "--project",
        ];
        let flags = split_flags(after(run, "uv", "run").unwrap_or_default(), &valued).0;
        let mut words = flags.iter().flat_map(|flag| flag.splitn(2, '='));
        let mut options = Vec::new();
        while let Some(flag) = words.next() {
            match flag {
                "--all-extras" => options.push(flag.to_owned()),
                "--extra" | "--group" | "--package" => {
                    options.extend(words.next().map(|value| format!("{flag}={value}")))
                }
                _ => {}
            }
        }
        options
    }

    fn fetch<'a>(&self, job: &'a Job) -> Work<'a, ()> {
        Box::pin(async {
            let environment = Environment::new(job).await?;
            environment.create().await?;
            environment.install(&[]).await
        })
    }

    fn build<'a>(&self, job: &'a Job) -> Work<'a, Made> {
        Box::pin(build(job))
    }

    fn command(&self, run: &[String], _dir: &Path, made: &Made) -> Result<Vec<String>, BuildError> {
        let mut run = run.to_vec();
        // The environment that such a path means is the one that we installed.
        if let Some(program) = run.first_mut().filter(|_| made.is_known)
            && [".venv/", "venv/"]
                .iter()
                .any(|folder| program.trim_start_matches("./").starts_with(folder))
        {
            *program = file_name(Path::new(program)).to_owned();
        }
        Ok(run)
    }
}

fn python_need() -> Need {
    Need::new(PYTHON, Some(MINIMUM), PYTHON_HINT)
}

struct Project {
    dir: PathBuf,
    /// Of its workspace, or else `dir`.
    root: PathBuf,
    pyproject: Value,
    /// Its own folder, and the folders and files on this machine that it installs from.
    local: Vec<PathBuf>,
}

impl Project {
    fn around(dir: &Path, lookups: &Lookups) -> Self {
        let has_manifest = |dir: &&Path| MANIFESTS.iter().any(|name| dir.join(name).is_file());
        let dir = dir.ancestors().find(has_manifest).unwrap_or(dir);
        let workspace = dir.ancestors().find_map(|root| {
            let members = workspace_members(root, lookups)?;
            (root == dir || members.values().any(|member| member == dir)).then_some((root, members))
        });
        let (root, members) = workspace.unwrap_or((dir, Arc::default()));
        let local = manifest::reachable(dir, |path| {
            if path.is_dir() {
                let listed = Some(dir.join(REQUIREMENTS)).filter(|_| path == dir);
                local_dependencies(path, root, &members)
                    .into_iter()
                    .chain(listed)
                    .collect()
            } else {
                local_requirements(path, dir)
            }
        });
        Self {
            pyproject: manifest::toml(&dir.join(PYPROJECT)),
            dir: dir.to_path_buf(),
            root: root.to_path_buf(),
            local,
        }
    }

    fn is_package(&self) -> bool {
        let has_backend =
            self.pyproject["build-system"].is_object() || self.dir.join("setup.py").is_file();
        let tool = &self.pyproject["tool"];
        let opted = tool["uv"]["package"]
            .as_bool()
            .or(tool["poetry"]["package-mode"].as_bool());
        opted.unwrap_or(has_backend)
    }
}

/// The name of a package as PyPI compares it, from the start of a requirement.
fn package_name(requirement: &str) -> String {
    let mut parts = requirement
        .trim()
        .split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
    parts
        .next()
        .unwrap_or_default()
        .to_lowercase()
        .replace(['_', '.'], "-")
}

fn workspace_members(root: &Path, lookups: &Lookups) -> Option<Arc<BTreeMap<String, PathBuf>>> {
    let file = root.join(PYPROJECT);
    let pyproject = manifest::toml(&file);
    let workspace = pyproject["tool"]["uv"].get("workspace")?;
    Some(lookups.members.get(file.clone(), || {
        let included = strings(&workspace["members"])
            .into_iter()
            .map(str::to_owned);
        let excluded = strings(&workspace["exclude"])
            .into_iter()
            .map(|glob| format!("!{glob}"));
        let globs: Vec<_> = included.chain(excluded).collect();
        let files = manifest::members(root, &globs, PYPROJECT)
            .into_iter()
            .chain([file]);
        let named = files.filter_map(|file| {
            let name = package_name(manifest::toml(&file)["project"]["name"].as_str()?);
            Some((name, file.parent()?.to_path_buf()))
        });
        Arc::new(named.collect())
    }))
}

fn requirements_of(pyproject: &Value) -> Vec<&str> {
    let project = &pyproject["project"];
    let lists = [
        &project["dependencies"],
        &project["optional-dependencies"],
        &pyproject["dependency-groups"],
    ];
    lists.into_iter().flat_map(strings).collect()
}

fn local_dependencies(
    dir: &Path,
    root: &Path,
    members: &BTreeMap<String, PathBuf>,
) -> Vec<PathBuf> {
    let [own, shared] = [dir, root].map(|dir| manifest::toml(&dir.join(PYPROJECT)));
    let requirements = requirements_of(&own);
    let names: Vec<_> = requirements.iter().map(|text| package_name(text)).collect();
    let mut found: Vec<_> = names
        .iter()
        .filter_map(|name| members.get(name).cloned())
        .collect();
    found.extend(requirements.iter().filter_map(|text| file_url(text)));
    for (base, pyproject) in [(dir, &own), (root, &shared)] {
        let tool = &pyproject["tool"];
        let sources =
            entries(&tool["uv"]["sources"]).filter(|(name, _)| names.contains(&package_name(name)));
        let specs = sources.chain(entries(&tool["poetry"]["dependencies"]));
        let specs = specs.flat_map(|(_, spec)| items(spec).chain([spec]));
        found.extend(specs.filter_map(|spec| Some(base.join(spec["path"].as_str()?))));
    }
    found
}

fn file_url(requirement: &str) -> Option<PathBuf> {
    let url = requirement[requirement.find("file:")?..]
        .split_whitespace()
        .next()?;
    url::Url::parse(url).ok()?.to_file_path().ok()
}

/// The files that a requirements file includes, and the paths that it installs when run in `dir`.
fn local_requirements(file: &Path, dir: &Path) -> Vec<PathBuf> {
    let path = |line: &str| {
        let line = line.split(" #").next()?.trim();
        let (flag, rest) = line.split_once([' ', '=']).unwrap_or_default();
        match flag {
            "-r" | "-c" | "--requirement" | "--constraint" => {
                Some(file.with_file_name("").join(rest.trim()))
            }
            _ if line.contains("file:") => file_url(line),
            "-e" | "--editable" => Some(dir.join(rest.trim().split('[').next()?)),
            _ => line
                .starts_with(['.', '/'])
                .then(|| dir.join(line.split('[').next().unwrap_or(line))),
        }
    };
    manifest::text(file).lines().filter_map(path).collect()
}

struct Environment<'a> {
    job: &'a Job<'a>,
    project: Project,
    venv: PathBuf,
    private_uv: Option<PathBuf>,
}

impl<'a> Environment<'a> {
    async fn new(job: &'a Job<'a>) -> Result<Self, BuildError> {
        let project = Project::around(job.dir(), job.lookups);
        let is_ours = job.recipe.steps.is_none();
        Ok(Self {
            venv: if is_ours {
                job.folder.join("venv")
            } else {
                project.root.join(".venv")
            },
            private_uv: if is_ours || job.is_scratch() {
                uv::provide().await?
            } else {
                None
            },
            project,
            job,
        })
    }

    fn variables(&self) -> BTreeMap<String, String> {
        let names = ["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"];
        names.map(|name| (name.to_owned(), word(&self.venv))).into()
    }

    async fn uv(&self, words: &[&str]) -> Result<String, BuildError> {
        let mut spec: CommandSpec = tools::command([&["uv"], words].concat(), &self.project.dir);
        spec.env.extend(
            self.variables()
                .into_iter()
                .map(|(name, value)| (name, Some(value))),
        );
        spec.env.extend(
            ["UV_SYSTEM_PYTHON", "UV_FROZEN", "UV_LOCKED"].map(|name| (name.to_owned(), None)),
        );
        let spec = tools::first_on_path(spec, self.private_uv.as_slice());
        let no_python = [
            "No interpreter found",
            "No download found",
            "python-build-standalone",
        ];
        download(spec)
            .await
            .map_err(|error| error.or_missing(&no_python, PYTHON_HINT))
    }

    /// Makes the environment, unless there is one from the same interpreter and requirement.
    async fn create(&self) -> Result<(), BuildError> {
        let origin = format!(
            "{} {}",
            self.job.toolchain, self.project.pyproject["project"]["requires-python"]
        );
        let marker = self.venv.join("mcp-smoke-origin");
        if manifest::text(&marker) == origin && self.python().exists() {
            return Ok(());
        }
        let _ = std::fs::remove_dir_all(&self.venv);
        self.uv(&["venv", &word(&self.venv)]).await?;
        let settings = manifest::text(&self.venv.join("pyvenv.cfg"));
        let version = settings
            .lines()
            .find_map(|line| line.strip_prefix("version_info = "));
        let need = python_need();
        need.accepts(version.unwrap_or_default())
            .map_err(|why| need.unmet(why))?;
        job::write(&marker, origin)
    }

    fn python(&self) -> PathBuf {
        self.venv
            .join(BIN)
            .join(format!("python{}", std::env::consts::EXE_SUFFIX))
    }

    async fn install(&self, further: &[&str]) -> Result<(), BuildError> {
        let Project {
            dir,
            root,
            pyproject,
            ..
        } = &self.project;
        let options = self.job.recipe.options.iter().map(String::as_str);
        let is_latest = *self.job.deps == Deps::Latest;
        let mut words = vec!["pip", "install"];
        if root.join("uv.lock").is_file() && !is_latest {
            let sync: Vec<_> = ["sync"]
                .into_iter()
                .chain(options.clone())
                .chain(further.iter().copied())
                .collect();
            match self.uv(&[&sync[..], &["--locked"]].concat()).await {
                // `uv run` would update the lock file. We install the same, without writing it.
                Err(BuildError::Failed { output, .. })
                    if output.contains("needs to be updated") =>
                {
                    self.uv(&[&sync[..], &["--frozen"]].concat()).await?
                }
                other => return other.map(drop),
            };
        } else {
            words.push(if is_latest { "--upgrade" } else { "--exact" });
        }
        let is_declared = pyproject["project"].is_object();
        if is_declared {
            words.extend(["-r", PYPROJECT]);
            words.extend(options.filter(|option| !option.starts_with("--package")));
        }
        if self.project.is_package() {
            words.extend(["-e", "."]);
        }
        if pyproject["dependency-groups"]["dev"].is_array() && !is_latest {
            words.push("--group=dev");
        }
        // Beside declared dependencies, requirements.txt serves as a lock file.
        let is_lock = !strings(&pyproject["project"]["dependencies"]).is_empty();
        if dir.join(REQUIREMENTS).is_file() && !(is_lock && is_latest) {
            words.extend(["-r", REQUIREMENTS]);
        }
        if !words.contains(&"-r") && !words.contains(&"-e") {
            return Ok(());
        }
        self.uv(&[&words, further].concat()).await.map(drop)
    }

    fn site_packages(&self) -> PathBuf {
        let versioned = children(&self.venv.join("lib")).pop();
        let library = versioned
            .filter(|_| cfg!(unix))
            .unwrap_or_else(|| self.venv.join("Lib"));
        library.join("site-packages")
    }

    /// The name, version and metadata folder of each installed package.
    fn installed(&self) -> Vec<(String, String, PathBuf)> {
        let packages = children(&self.site_packages())
            .into_iter()
            .filter_map(|folder| {
                let (name, version) = file_name(&folder)
                    .strip_suffix(".dist-info")?
                    .split_once('-')?;
                Some((name.to_owned(), version.to_owned(), folder.clone()))
            });
        packages.collect()
    }

    /// uv rebuilds a local package only when its manifest changes, and would keep a stale copy.
    fn reinstall_flags(&self) -> Vec<String> {
        let local = self.installed().into_iter().filter(|(_, _, folder)| {
            let origin = manifest::json(&folder.join("direct_url.json"));
            origin["url"]
                .as_str()
                .is_some_and(|url| url.starts_with("file:"))
        });
        local
            .map(|(name, ..)| format!("--reinstall-package={name}"))
            .collect()
    }

    async fn change_sdk(&self, version: &str) -> Result<(), BuildError> {
        if !self.installed().iter().any(|(name, ..)| name == SDK) {
            return Ok(());
        }
        let manifests = MANIFESTS
            .map(|name| manifest::text(&self.project.dir.join(name)))
            .concat();
        let extras = pattern(r#"(?m)(?:^|["'])mcp(\[[^\]]*\])"#).captures(&manifests);
        let extras = extras.as_ref().map_or("", |found| &found[1]);
        let version = version.trim_start_matches('v');
        let series = if version.split('.').count() < 3 {
            ".*"
        } else {
            ""
        };
        let requirement = format!("{SDK}{extras}=={version}{series}");
        self.uv(&[
            "pip",
            "install",
            "--no-sources",
            "--upgrade-package",
            SDK,
            &requirement,
        ])
        .await
        .map(drop)
    }

    async fn syntax_errors(&self) -> Result<Vec<(PathBuf, usize, String)>, BuildError> {
        let list = self.job.folder.join("scripts.json");
        let scripts: Vec<_> = self.job.files(&["py"]).filter_map(Path::to_str).collect();
        job::write(&list, Value::from(scripts).to_string())?;
        let argv = [
            &word(&self.python()),
            "-IS",
            "-c",
            FIND_SYNTAX_ERRORS,
            &word(&list),
        ];
        let found = compile(tools::command(argv, self.job.dir())).await?;
        Ok(serde_json::from_str(&found).unwrap_or_default())
    }
}

async fn build(job: &Job<'_>) -> Result<Made, BuildError> {
    let environment = Environment::new(job).await?;
    let (project, bin) = (&environment.project, environment.venv.join(BIN));
    let mut made = Made::default();
    if let Some(steps) = &job.recipe.steps {
        if *job.deps == Deps::Latest && project.root.join("uv.lock").is_file() {
            environment.uv(&["lock", "--upgrade"]).await?;
        }
        job.run_steps(steps, std::slice::from_ref(&bin)).await?;
    } else {
        environment.create().await?;
        let flags = environment.reinstall_flags();
        environment
            .install(&flags.iter().map(String::as_str).collect::<Vec<_>>())
            .await?;
        made.broken = environment.syntax_errors().await?;
        made.is_known = true;
    }
    if let Deps::Sdk(version) = job.deps {
        environment.change_sdk(version).await?;
    }
    let scripts = [
        &project.pyproject["project"]["scripts"],
        &project.pyproject["tool"]["poetry"]["scripts"],
    ];
    for (name, function) in scripts.into_iter().flat_map(entries) {
        let script = bin.join(name);
        let argv = match function
            .as_str()
            .and_then(|function| function.split_once(':'))
        {
            // Without a build backend, nothing installs the script.
            Some((module, function)) if !project.is_package() => {
                let call = format!("import sys, {module}; sys.exit({module}.{function}())");
                vec![word(&environment.python()), "-c".to_owned(), call]
            }
            _ => vec![word(&script)],
        };
        made.programs.insert(name.clone(), argv);
        made.kept.push(script);
    }
    if environment.python().exists() {
        made.env = environment.variables();
        // `uv run` must use what we installed, and write no lock file.
        made.env.insert("UV_NO_SYNC".to_owned(), "1".to_owned());
        made.kept
            .extend([environment.python(), environment.site_packages()]);
        made.path.push(bin);
    }
    made.path.extend(environment.private_uv.clone());
    let sdk = environment
        .installed()
        .into_iter()
        .find(|(name, ..)| name == SDK);
    made.sdk = sdk.map(|(name, version, _)| (name, version));
    Ok(made)
}
