//! What the test programs share: running the binary in a scratch project, and reading what it said.

#![allow(
    dead_code,
    unused_imports,
    unused_macros,
    reason = "each test program uses a part"
)]

mod background;
pub mod bent;
pub mod github;
mod kernel;
mod run;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use background::{Background, Origin, wait_until};
pub use kernel::has_sandbox;
pub use run::{Run, assert_only_on_timeout, run};

pub const BINARY: &str = env!("CARGO_BIN_EXE_mcp-smoke");

pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn read_repo(path: &str) -> String {
    std::fs::read_to_string(repo(path)).unwrap()
}

pub fn mcp_smoke(args: &[&str]) -> Command {
    let mut command = outside_ci(BINARY);
    command.args(args);
    command
}

/// A program, as on a developer's machine whether or not the tests run in CI.
pub fn outside_ci(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null());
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

/// Tests that build real SDKs share the machine and their build folders, so they take turns.
pub fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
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

    pub fn with(files: &[(&str, &str)]) -> Self {
        let project = Self::new();
        for (name, content) in files {
            project.write(name, content);
        }
        project
    }

    /// Copies files and folders of this repository, without what git ignores.
    pub fn copy_from_repo(&self, roots: &[&str]) -> &Self {
        for root in roots {
            for entry in ignore::WalkBuilder::new(repo(root)).hidden(false).build() {
                let path = entry.unwrap().into_path();
                if path.is_file() {
                    let name = path.strip_prefix(repo("")).unwrap().to_str().unwrap();
                    self.write(name, std::fs::read(&path).unwrap());
                }
            }
        }
        self
    }

    /// The PATH, with a folder of the project in front.
    pub fn first_on_path(&self, folder: &str) -> String {
        let rest = std::env::var("PATH").unwrap();
        format!("{}:{rest}", self.path(folder).display())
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
