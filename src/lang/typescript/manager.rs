//! Which package manager a project uses.

use std::path::Path;

use crate::lang::kit::{Need, manifest};

pub const MANIFEST: &str = "package.json";
pub const HINT: &str = "install Node.js from https://nodejs.org";
pub const LOCK_FILES: [(&str, Manager); 4] = [
    ("pnpm-lock.yaml", Manager::Pnpm),
    ("yarn.lock", Manager::Yarn),
    ("package-lock.json", Manager::Npm),
    ("npm-shrinkwrap.json", Manager::Npm),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Manager {
    Npm,
    Pnpm,
    Yarn,
}

impl Manager {
    pub fn of(root: &Path) -> Self {
        let manifest = manifest::json(&root.join(MANIFEST));
        let named = manifest["packageManager"]
            .as_str()
            .and_then(|text| text.split('@').next());
        let named = [Self::Npm, Self::Pnpm, Self::Yarn]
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
        }
    }

    pub fn need(self) -> Need {
        let hint = match self {
            Self::Npm => HINT,
            Self::Pnpm => "run `corepack enable` or `npm install --global pnpm`",
            Self::Yarn => "run `corepack enable` or `npm install --global yarn`",
        };
        Need::new(self.program(), None, hint)
    }
}
