//! Where a format is written. A file is replaced whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::files::{self, draft_beside};

#[derive(Clone, Debug, PartialEq)]
pub enum Destination {
    Stdout,
    /// A device or a named pipe, which must not be replaced.
    Special(PathBuf),
    File(PathBuf),
}

impl std::fmt::Display for Destination {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Stdout => f.write_str("stdout"),
            Self::Special(path) | Self::File(path) => path.display().fmt(f),
        }
    }
}

impl Destination {
    pub fn new(path: &Path) -> Self {
        if path == Path::new("-") || path == Path::new("/dev/stdout") {
            Self::Stdout
        } else if path
            .metadata()
            .is_ok_and(|it| !it.is_file() && !it.is_dir())
        {
            Self::Special(path.to_owned())
        } else {
            Self::File(path.to_owned())
        }
    }

    /// The same place with links followed, once it has proved writable.
    pub fn prepared(&self) -> io::Result<Self> {
        let Self::File(path) = self else {
            return Ok(self.clone());
        };
        let names_a_folder =
            path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
        let Some(name) = path.file_name().filter(|_| !names_a_folder) else {
            return Err(io::Error::other("it is a folder; name a file"));
        };
        let path = dunce::canonicalize(path).or_else(|_| {
            let draft = draft_beside(&std::path::absolute(path)?, b"")?;
            dunce::canonicalize(&draft).map(|draft| draft.with_file_name(name))
        })?;
        draft_beside(&path, b"")?;
        Ok(Self::File(path))
    }

    pub fn write(&self, text: &str) -> io::Result<()> {
        match self {
            Self::Stdout => match io::stdout().write_all(text.as_bytes()) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
                result => result,
            },
            Self::Special(path) => fs::write(path, text),
            Self::File(path) => files::replace(path, text.as_bytes()),
        }
    }
}
