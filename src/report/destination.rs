//! Where a format is written. A file is replaced whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::files::{self, draft_beside};

#[derive(Clone, Debug, PartialEq)]
pub enum Destination {
    Stdout,
    Stderr,
    /// A device, a named pipe or a descriptor that we were given, which must not be replaced.
    Special(PathBuf),
    File(PathBuf),
}

impl std::fmt::Display for Destination {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Stdout => f.write_str("stdout"),
            Self::Stderr => f.write_str("stderr"),
            Self::Special(path) | Self::File(path) => path.display().fmt(f),
        }
    }
}

impl Destination {
    pub fn new(path: &Path) -> Self {
        let is_device = |it: fs::Metadata| !it.is_file() && !it.is_dir();
        if path == Path::new("-") || path == Path::new("/dev/stdout") {
            Self::Stdout
        } else if let Some(stream) = own_stream_at(path) {
            stream
        } else if path.metadata().is_ok_and(is_device) || is_descriptor(path) {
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
        let bytes = text.as_bytes();
        let written = match self {
            Self::Stdout => io::stdout().write_all(bytes),
            Self::Stderr => io::stderr().write_all(bytes),
            Self::Special(path) => fs::File::options()
                .append(true)
                .open(path)?
                .write_all(bytes),
            Self::File(path) => files::replace(path, bytes),
        };
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            other => other,
        }
    }
}

/// Such as `/dev/fd/3`, behind which there may be a log.
fn is_descriptor(path: &Path) -> bool {
    let folder = dunce::canonicalize(path.with_file_name("")).unwrap_or_default();
    folder == Path::new("/dev/fd") || folder.starts_with("/proc") && folder.ends_with("fd")
}

/// The stream of ours that already goes to `path`, under whatever name.
fn own_stream_at(path: &Path) -> Option<Destination> {
    use std::os::fd::{AsFd, BorrowedFd};
    use std::os::unix::fs::{FileTypeExt, MetadataExt};

    let place = path.metadata().ok()?;
    let goes_there = |stream: BorrowedFd| {
        let file = stream.try_clone_to_owned().map(fs::File::from);
        let known = file.and_then(|file| file.metadata());
        known.is_ok_and(|it| (it.dev(), it.ino()) == (place.dev(), place.ino()))
    };
    if place.file_type().is_char_device() {
        None
    } else if goes_there(io::stderr().as_fd()) {
        Some(Destination::Stderr)
    } else {
        goes_there(io::stdout().as_fd()).then_some(Destination::Stdout)
    }
}
