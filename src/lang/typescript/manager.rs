//! Which package manager a project uses.

use std::path::Path;

use crate::lang::kit::{Need, manifest};

pub const MANIFEST: &str = "package.json";
pub const HINT: &str = "install Node.js from https://nodejs.org";
pub const LOCK_FILES: [(&str, Manager); 6] = [
    ("pnpm-lock.yaml", Manager::Pnpm),
    ("yarn.lock", Manager::Yarn),
    ("package-lock.json", Manager::Npm),
    ("npm-shrinkwrap.json", Manager::Npm),
    ("bun.lock", Manager::Bun),
    ("bun.lockb", Manager::Bun),
];

/// pnpm would install again before a script, and note its own version in a lock file at any command.
pub const PNPM_AS_IT_IS: [&str; 2] = ["pnpm_config_verify_deps_before_run", "pnpm_config_lockfile"];

#[derive(Clone, Copy, PartialEq)]
pub enum Manager {
    Npm,
    Pnpm,
    Yarn,
    Bun,
}

impl Manager {
    pub fn of(root: &Path) -> Self {
        let manifest = manifest::json(&root.join(MANIFEST));
        let named = manifest["packageManager"]
            .as_str()
            .and_then(|text| text.split('@').next());
        let named = [Self::Npm, Self::Pnpm, Self::Yarn, Self::Bun]
            .into_iter()
            .find(|manager| named == Some(manager.program()));
        let mut marks = LOCK_FILES
            .into_iter()
            .chain([("pnpm-workspace.yaml", Self::Pnpm)]);
        let shown = marks.find(|(name, _)| root.join(name).is_file());
        named
            .or(shown.map(|(_, manager)| manager))
            .unwrap_or(Self::Npm)
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn => "yarn",
            Self::Bun => "bun",
        }
    }

    pub fn need(self) -> Need {
        let hint = match self {
            Self::Npm => HINT,
            Self::Bun => "install Bun from https://bun.sh",
            Self::Pnpm => "run `corepack enable` or `npm install --global pnpm`",
            Self::Yarn => "run `corepack enable` or `npm install --global yarn`",
        };
        let mut need = Need::new(self.program(), None, hint);
        if self == Self::Pnpm {
            need.switched_off = &PNPM_AS_IT_IS;
        }
        need
    }
}
