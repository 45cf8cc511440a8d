//! A virtual environment, and the uv commands that fill it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::project::{
    MANIFESTS, PYPROJECT, Pyproject, REQUIREMENTS, is_package, name_in, package_name,
};
use super::uv::{self, PYTHON_HINT, python_need};
use crate::lang::kit::{
    BuildError, Deps, Job, children, command, compile, download, file_name, first_on_path,
    manifest, state, word,
};
use crate::pattern::compiled;

pub const SDK: &str = "mcp";
pub const BIN: &str = if cfg!(windows) { "Scripts" } else { "bin" };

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
    pub project: Pyproject,
    pub venv: PathBuf,
    pub private_uv: Option<PathBuf>,
}

impl<'a> Environment<'a> {
    pub async fn new(job: &'a Job<'a>) -> Result<Self, BuildError> {
        let project = Pyproject::around(job.dir, job.lookups);
        let (mut venv, mut private_uv) = (project.root.join(".venv"), None);
        if job.steps.is_none() {
            venv = job.folder.join("venv");
        }
        if job.steps.is_none() || job.is_scratch() {
            private_uv = uv::provide().await?;
        }
        Ok(Self {
            job,
            project,
            venv,
            private_uv,
        })
    }

    pub fn variables(&self) -> BTreeMap<String, String> {
        let names = ["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"];
        names.map(|name| (name.to_owned(), word(&self.venv))).into()
    }

    pub async fn uv(&self, words: &[&str]) -> Result<String, BuildError> {
        let mut spec = command([&["uv"], words].concat(), &self.project.dir);
        for (name, value) in self.variables() {
            spec = spec.with_env(name, value);
        }
        let unset = ["UV_SYSTEM_PYTHON", "UV_FROZEN", "UV_LOCKED"];
        spec.env.extend(unset.map(|name| (name.to_owned(), None)));
        // setuptools copies a source into its `build` folder only if it looks newer.
        let settings = self.job.folder.join("setuptools.cfg");
        state::write(&settings, "[build]\nforce = 1\n")?;
        let spec = spec.with_env("DIST_EXTRA_CONFIG", word(&settings));
        let spec = first_on_path(spec, self.private_uv.as_slice());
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
        let wanted = &self.project.toml["project"]["requires-python"];
        let origin = format!("{} {wanted}", self.job.toolchain);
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
        state::write(&marker, origin)
    }

    pub fn python(&self) -> PathBuf {
        self.venv
            .join(BIN)
            .join(format!("python{}", std::env::consts::EXE_SUFFIX))
    }

    pub async fn install(&self, further: &[&str]) -> Result<(), BuildError> {
        let (dir, root) = (&self.project.dir, &self.project.root);
        let pyproject = &self.project.toml;
        let options = self.job.options.iter().map(String::as_str);
        let is_latest = *self.job.deps == Deps::Latest;
        let mut words = vec!["pip", "install"];
        if root.join("uv.lock").is_file() && !is_latest {
            let sync = [&["sync"], &Vec::from_iter(options.clone())[..], further].concat();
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
        if is_package(pyproject, dir) {
            words.extend(["-e", "."]);
        }
        if pyproject["dependency-groups"]["dev"].is_array() && !is_latest {
            words.push("--group=dev");
        }
        // Beside declared dependencies, requirements.txt serves as a lock file.
        let is_lock = !manifest::strings(&pyproject["project"]["dependencies"]).is_empty();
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
        let package = |folder: &PathBuf| {
            let stem = file_name(folder).strip_suffix(".dist-info")?;
            let (name, version) = stem.split_once('-')?;
            Some((name.to_owned(), version.to_owned(), folder.clone()))
        };
        Vec::from_iter(children(&self.site_packages()).iter().filter_map(package))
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
        names.extend(name_in(&self.project.dir));
        loop {
            let flags = names.iter().flat_map(|name| ["--reinstall-package", name]);
            self.install(&Vec::from_iter(flags)).await?;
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
        let is_series = version.split('.').count() < 3;
        let series = if is_series { ".*" } else { "" };
        let requirement = format!("{SDK}{extras}=={version}{series}");
        let install = ["pip", "install", "--no-sources", "-P", SDK, &requirement];
        self.uv(&install).await.map(drop)
    }

    pub async fn syntax_errors(&self) -> Result<Vec<(PathBuf, usize, String)>, BuildError> {
        let list = self.job.folder.join("scripts.json");
        let scripts: Vec<_> = self.job.files(&["py"]).filter_map(Path::to_str).collect();
        state::write(&list, Value::from(scripts).to_string())?;
        let (python, list) = (word(&self.python()), word(&list));
        let argv = [&python, "-IS", "-c", FIND_SYNTAX_ERRORS, &list];
        let found = compile(command(argv, self.job.dir)).await?;
        Ok(serde_json::from_str(&found).unwrap_or_default())
    }
}
