//! A virtual environment, and the uv commands that fill it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::options::Options;
use super::project::{MANIFESTS, Pyproject};
use super::uv::{self, PYTHON_HINT, python_need};
use crate::lang::kit::{
    BuildError, Job, children, command, compile, digest, download, file_name, first_on_path,
    manifest, state, word,
};
use crate::pattern::compiled;
use crate::process::CommandSpec;

pub const SDK: &str = "mcp";
pub const BIN: &str = "bin";

/// Where setuptools works, within each package that it builds.
pub const SETUPTOOLS_FOLDER: &str = ".mcp-smoke/setuptools";
pub const NO_PYTHON: [&str; 3] = [
    "No interpreter found",
    "No download found",
    "python-build-standalone",
];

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
    pub job: &'a Job<'a>,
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
            private_uv = uv::provide(&project.dir).await?;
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

    pub fn command(&self, words: &[&str]) -> Result<CommandSpec, BuildError> {
        let mut spec = command(words.iter().copied(), &self.project.dir);
        for (name, value) in self.variables() {
            spec = spec.with_env(name, value);
        }
        let unset = ["UV_SYSTEM_PYTHON", "UV_FROZEN", "UV_LOCKED"];
        spec.env.extend(unset.map(|name| (name.to_owned(), None)));
        // setuptools would install whatever an earlier build left in `build`.
        let settings = self.job.folder.join("setuptools.cfg");
        let own = digest(word(self.job.folder));
        state::write(
            &settings,
            format!("[build]\nbuild_base = {SETUPTOOLS_FOLDER}/{own}\n"),
        )?;
        let spec = spec.with_env("DIST_EXTRA_CONFIG", word(&settings));
        Ok(first_on_path(spec, self.private_uv.as_slice()))
    }

    pub async fn uv(&self, words: &[&str]) -> Result<String, BuildError> {
        let output = download(self.command(&[&["uv"], words].concat())?).await;
        output.map_err(|error| error.or_missing(&NO_PYTHON, PYTHON_HINT))
    }

    /// Makes the environment, unless there is one from the same interpreter and for the same `purpose`.
    pub async fn create(&self, purpose: &str) -> Result<(), BuildError> {
        let wanted = &self.project.toml["project"]["requires-python"];
        let origin = digest(format!("{} {wanted} {purpose}", self.job.toolchain));
        let marker = self.venv.join("mcp-smoke-origin");
        if manifest::text(&marker) == origin && self.python().exists() {
            return Ok(());
        }
        let _ = std::fs::remove_dir_all(&self.venv);
        let venv = word(&self.venv);
        let mut words = vec!["venv", &venv];
        for version in Options(self.job.options).values("--python") {
            words.extend(["--python", version]);
        }
        self.uv(&words).await?;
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
