//! Running the binary in a scratch project and reading what it said.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_mcp-smoke");

pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The binary, as on a developer's machine whether or not the tests run in CI.
pub fn mcp_smoke(args: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command.args(args).stdin(Stdio::null());
    for name in [
        "CI",
        "GITHUB_ACTIONS",
        "GITHUB_STEP_SUMMARY",
        "CARGO_TARGET_DIR",
    ] {
        command.env_remove(name);
    }
    command
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Run {
    let output = command.output().unwrap();
    Run {
        code: output.status.code().unwrap(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

impl Run {
    /// The report of a run with `--json -`.
    pub fn report(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no report: {self:#?}"))
    }

    pub fn target(&self, name: &str) -> Value {
        let report = self.report();
        let found = report["targets"]
            .as_array()
            .unwrap()
            .iter()
            .find(|target| target["name"] == name);
        found
            .unwrap_or_else(|| panic!("no target {name}: {}", self.stdout))
            .clone()
    }

    /// Each check that did not pass, as `status id subject: message`, with its detail below.
    pub fn problems(&self) -> Vec<String> {
        let report = self.report();
        let targets = report["targets"].as_array().unwrap().iter();
        targets
            .flat_map(|target| target["checks"].as_array().unwrap())
            .filter(|check| check["status"] != "pass")
            .map(|check| {
                let [status, id, subject, message, detail] =
                    ["status", "id", "subject", "message", "detail"]
                        .map(|key| check[key].as_str().unwrap());
                format!("{status} {id} {subject}: {message}\n{detail}")
            })
            .collect()
    }

    #[track_caller]
    pub fn assert_clean(&self) -> &Self {
        assert_eq!(self.problems(), [""; 0]);
        assert_eq!(self.code, 0, "{self:#?}");
        self
    }

    /// Some line of [`Run::problems`] matches `pattern`, in which `.` crosses lines.
    #[track_caller]
    pub fn assert_finds(&self, pattern: &str) -> &Self {
        let wanted = regex::Regex::new(&format!("(?s){pattern}")).unwrap();
        let problems = self.problems();
        assert!(
            problems.iter().any(|problem| wanted.is_match(problem)),
            "no /{pattern}/ in {problems:#?}"
        );
        self
    }
}

/// A scratch folder, with a space in its path.
pub struct Project(tempfile::TempDir);

impl Project {
    pub fn new() -> Self {
        Self(
            tempfile::Builder::new()
                .prefix("smoke test")
                .tempdir()
                .unwrap(),
        )
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    /// Writes an executable shell script.
    #[cfg(unix)]
    pub fn script(&self, name: &str, body: &str) -> &Self {
        use std::os::unix::fs::PermissionsExt;
        self.write(name, format!("#!/bin/sh\n{body}\n"));
        std::fs::set_permissions(self.path(name), PermissionsExt::from_mode(0o755)).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = mcp_smoke(args);
        command.current_dir(self.0.path());
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        run(&mut self.command(args))
    }

    /// `smoke --json -` with further arguments.
    pub fn smoke(&self, args: &[&str]) -> Run {
        self.run(&[&["smoke", "--json", "-"], args].concat())
    }
}
