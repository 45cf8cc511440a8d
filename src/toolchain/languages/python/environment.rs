//! A virtual environment, and the uv commands that fill it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::project::{Project, package_name};
use super::{BIN, MANIFESTS, PYPROJECT, REQUIREMENTS, SDK, python_need};
use crate::pattern::compiled;
use crate::toolchain::job::{self, Job, compile, download};
use crate::toolchain::manifest::{self, children, file_name, strings, word};
use crate::toolchain::uv::{self, PYTHON_HINT};
use crate::toolchain::{BuildError, Deps, tools};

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

pub struct Environment<'a> {
    job: &'a Job<'a>,
    pub project: Project,
    pub venv: PathBuf,
    pub private_uv: Option<PathBuf>,
}

impl<'a> Environment<'a> {
    pub async fn new(job: &'a Job<'a>) -> Result<Self, BuildError> {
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

    pub fn variables(&self) -> BTreeMap<String, String> {
        let names = ["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"];
        names.map(|name| (name.to_owned(), word(&self.venv))).into()
    }

    pub async fn uv(&self, words: &[&str]) -> Result<String, BuildError> {
        let mut spec = tools::command([&["uv"], words].concat(), &self.project.dir);
        spec.env.extend(
            self.variables()
                .into_iter()
                .map(|(name, value)| (name, Some(value))),
        );
        spec.env.extend(
            ["UV_SYSTEM_PYTHON", "UV_FROZEN", "UV_LOCKED"].map(|name| (name.to_owned(), None)),
        );
        // setuptools copies a source into its `build` folder only if it looks newer.
        let settings = self.job.folder.join("setuptools.cfg");
        job::write(&settings, "[build]\nforce = 1\n")?;
        let spec = spec.with_env("DIST_EXTRA_CONFIG", word(&settings));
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
    pub async fn create(&self) -> Result<(), BuildError> {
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

    pub fn python(&self) -> PathBuf {
        self.venv
            .join(BIN)
            .join(format!("python{}", std::env::consts::EXE_SUFFIX))
    }

    pub async fn install(&self, further: &[&str]) -> Result<(), BuildError> {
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

    pub fn site_packages(&self) -> PathBuf {
        let versioned = children(&self.venv.join("lib")).pop();
        let library = versioned
            .filter(|_| cfg!(unix))
            .unwrap_or_else(|| self.venv.join("Lib"));
        library.join("site-packages")
    }

    /// The name, version and metadata folder of each installed package.
    pub fn installed(&self) -> Vec<(String, String, PathBuf)> {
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

    /// The packages that were installed from this machine's folders and files.
    fn local_packages(&self) -> BTreeSet<String> {
        let local = self.installed().into_iter().filter(|(_, _, folder)| {
            let origin = manifest::json(&folder.join("direct_url.json"));
            origin["url"]
                .as_str()
                .is_some_and(|url| url.starts_with("file:"))
        });
        local.map(|(name, ..)| package_name(&name)).collect()
    }

    /// uv rebuilds a local package only when its manifest changes, and would keep a stale copy.
    pub async fn install_afresh(&self) -> Result<(), BuildError> {
        let mut names = self.local_packages();
        names.extend(
            self.project.pyproject["project"]["name"]
                .as_str()
                .map(package_name),
        );
        loop {
            let flags: Vec<_> = names
                .iter()
                .map(|name| format!("--reinstall-package={name}"))
                .collect();
            self.install(&flags.iter().map(String::as_str).collect::<Vec<_>>())
                .await?;
            let installed = self.local_packages();
            if installed.is_subset(&names) {
                return Ok(());
            }
            names.extend(installed);
        }
    }

    pub async fn change_sdk(&self, version: &str) -> Result<(), BuildError> {
        if !self.installed().iter().any(|(name, ..)| name == SDK) {
            return Ok(());
        }
        let manifests = MANIFESTS
            .map(|name| manifest::text(&self.project.dir.join(name)))
            .concat();
        let extras = compiled!(r#"(?m)(?:^|["'])mcp(\[[^\]]*\])"#).captures(&manifests);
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

    pub async fn syntax_errors(&self) -> Result<Vec<(PathBuf, usize, String)>, BuildError> {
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
