//! Changes to files. Landlock refuses writes, and we only note them. We refuse what it does not
//! see: changes of attributes, and before Linux 6.2 truncation.

use std::path::{Path, PathBuf};
use std::{fs, io};

use libc::{AT_FDCWD, c_int, c_long};

use self::Change::{Attributes, Create, Open, OpenHow, Remove, Replace, Truncate};
use self::Links::{Follow, Keep, Unless};
use super::{Answer, Caller};
use crate::process::sandbox::{Denial, Denials};

/// The arguments that name a file: a descriptor, a path, or a path from a descriptor.
#[derive(Clone, Copy)]
pub struct Place(Option<usize>, Option<usize>);

const FD: Place = Place(Some(0), None);
const PATH: Place = path(0);
const AT: Place = at(0);

const fn path(argument: usize) -> Place {
    Place(None, Some(argument))
}

const fn at(argument: usize) -> Place {
    Place(Some(argument), Some(argument + 1))
}

/// Whether a link at the end of the path stands for its target.
#[derive(Clone, Copy)]
pub enum Links {
    Follow,
    Keep,
    /// Followed, unless this argument has `AT_SYMLINK_NOFOLLOW`.
    Unless(usize),
}

#[derive(Clone, Copy)]
pub enum Change {
    Attributes(Place, Links),
    Truncate(Place),
    /// With the argument that holds its flags.
    Open(Place, usize),
    /// The third argument points at its flags.
    OpenHow,
    Create(Place),
    Remove(Place),
    Replace(Place),
}

// These have one number on every architecture, but not yet a name in `libc` on each.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;
const FILE_SETATTR: c_long = 469;
const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") {
    264
} else {
    38
};

#[rustfmt::skip]
pub const CALLS: &[(c_long, &[Change])] = &[
    (libc::SYS_fchmod, &[Attributes(FD, Follow)]),
    (libc::SYS_fchmodat, &[Attributes(AT, Follow)]),
    (FCHMODAT2, &[Attributes(AT, Unless(3))]),
    (libc::SYS_fchown, &[Attributes(FD, Follow)]),
    (libc::SYS_fchownat, &[Attributes(AT, Unless(4))]),
    (libc::SYS_utimensat, &[Attributes(AT, Unless(3))]),
    (libc::SYS_setxattr, &[Attributes(PATH, Follow)]),
    (libc::SYS_lsetxattr, &[Attributes(PATH, Keep)]),
    (libc::SYS_fsetxattr, &[Attributes(FD, Follow)]),
    (SETXATTRAT, &[Attributes(AT, Unless(2))]),
    (libc::SYS_removexattr, &[Attributes(PATH, Follow)]),
    (libc::SYS_lremovexattr, &[Attributes(PATH, Keep)]),
    (libc::SYS_fremovexattr, &[Attributes(FD, Follow)]),
    (REMOVEXATTRAT, &[Attributes(AT, Unless(2))]),
    (FILE_SETATTR, &[Attributes(AT, Unless(4))]),
    (libc::SYS_truncate, &[Truncate(PATH)]),
    (libc::SYS_openat, &[Open(AT, 2)]),
    (libc::SYS_openat2, &[OpenHow]),
    (libc::SYS_mkdirat, &[Create(AT)]),
    (libc::SYS_mknodat, &[Create(AT)]),
    (libc::SYS_symlinkat, &[Create(at(1))]),
    (libc::SYS_linkat, &[Create(at(2))]),
    (libc::SYS_unlinkat, &[Remove(AT)]),
    (RENAMEAT, &[Remove(AT), Replace(at(2))]),
    (libc::SYS_renameat2, &[Remove(AT), Replace(at(2))]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_chmod, &[Attributes(PATH, Follow)]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_chown, &[Attributes(PATH, Follow)]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_lchown, &[Attributes(PATH, Keep)]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_utime, &[Attributes(PATH, Follow)]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_utimes, &[Attributes(PATH, Follow)]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_futimesat, &[Attributes(AT, Follow)]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_open, &[Open(PATH, 1)]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_creat, &[Replace(PATH)]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_mkdir, &[Create(PATH)]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_mknod, &[Create(PATH)]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_symlink, &[Create(path(1))]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_link, &[Create(path(1))]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_unlink, &[Remove(PATH)]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_rmdir, &[Remove(PATH)]),
    #[cfg(target_arch = "x86_64")] (libc::SYS_rename, &[Remove(PATH), Replace(path(1))]),
];

impl Change {
    /// Of an `open`, the argument with its flags, and those flags that make it a change.
    pub fn only_with(self) -> Option<(usize, [c_int; 4])> {
        let Open(_, argument) = self else { return None };
        Some((argument, WRITING))
    }
}

const WRITING: [c_int; 4] = [libc::O_WRONLY, libc::O_RDWR, libc::O_CREAT, libc::O_TRUNC];

pub struct Files {
    writable: Vec<PathBuf>,
    denials: Denials,
}

impl Files {
    pub fn new(writable: &[PathBuf], denials: Denials) -> Self {
        let writable = writable.iter().flat_map(fs::canonicalize).collect();
        Self { writable, denials }
    }

    pub fn decide(&self, caller: &Caller, changes: &[Change]) -> io::Result<Answer> {
        for change in changes {
            let (place, must_exist) = match *change {
                Attributes(place, links) => {
                    return self.guard(caller, place, links, Denial::Attributes);
                }
                Truncate(place) => return self.guard(caller, place, Follow, Denial::Write),
                Open(place, flags) => return self.open(caller, place, caller.int(flags)),
                OpenHow => {
                    return self.open(caller, AT, caller.read_word(caller.word(2))? as c_int);
                }
                Create(place) => (place, Some(false)),
                Remove(place) => (place, Some(true)),
                Replace(place) => (place, None),
            };
            self.note(caller, place, Keep, must_exist);
        }
        Ok(Answer::Proceed)
    }

    fn open(&self, caller: &Caller, place: Place, flags: c_int) -> io::Result<Answer> {
        let has = |flag| flags & flag != 0;
        if has(libc::O_TRUNC) && !has(libc::O_ACCMODE) {
            return self.guard(caller, place, Follow, Denial::Write);
        }
        let must_exist = match (has(libc::O_CREAT), has(libc::O_EXCL)) {
            (false, _) => Some(true),
            (true, true) => Some(false),
            (true, false) => None,
        };
        if has(libc::O_ACCMODE) {
            self.note(caller, place, Follow, must_exist);
        } else if has(libc::O_CREAT) {
            self.note(caller, place, Follow, Some(false));
        }
        Ok(Answer::Proceed)
    }

    fn guard(
        &self,
        caller: &Caller,
        place: Place,
        links: Links,
        denial: fn(PathBuf) -> Denial,
    ) -> io::Result<Answer> {
        let path = match resolve(caller, place, links) {
            Ok(path) => path,
            Err(error) => return error.raw_os_error().map(Answer::Fail).ok_or(error),
        };
        // A pipe, or a file that was removed or never had a name, is nobody else's.
        if self.is_writable(&path) || path.symlink_metadata().is_err_and(is_missing) {
            return Ok(Answer::Proceed);
        }
        self.denials.add(denial(path));
        Ok(Answer::Fail(libc::EACCES))
    }

    /// Notes a write that Landlock will refuse, unless it would have failed anyway.
    fn note(&self, caller: &Caller, place: Place, links: Links, must_exist: Option<bool>) {
        if let Ok(path) = resolve(caller, place, links)
            && !self.is_writable(&path)
            && !is_dispensable(&path)
            && must_exist.is_none_or(|exists| exists == path.symlink_metadata().is_ok())
        {
            self.denials.add(Denial::Write(path));
        }
    }

    fn is_writable(&self, path: &Path) -> bool {
        self.writable.iter().any(|folder| path.starts_with(folder))
    }
}

fn is_missing(error: io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound
}

/// These are open, or runtimes try them and do without, so that no error comes of them.
fn is_dispensable(path: &Path) -> bool {
    let places = ["/proc", "/dev/null", "/dev/tty"];
    places.iter().any(|place| path.starts_with(place))
        || path.iter().any(|name| name == "__pycache__")
}

/// The real path of the file, which need not exist if its folder does.
fn resolve(caller: &Caller, Place(folder, path): Place, links: Links) -> io::Result<PathBuf> {
    let folder = folder.map_or(AT_FDCWD, |argument| caller.int(argument));
    let address = path.map(|argument| caller.word(argument));
    let given = address.filter(|address| *address != 0);
    let given = given.map(|address| caller.read_path(address)).transpose()?;
    let given = given.unwrap_or_default();
    let is_descriptor = given.as_os_str().is_empty();
    let follows = match links {
        Follow => true,
        Keep => is_descriptor,
        Unless(flags) => is_descriptor || caller.int(flags) & libc::AT_SYMLINK_NOFOLLOW == 0,
    };
    let path = caller.locate(folder, &given);
    // After a final slash even this follows a link, as the call will.
    let is_link = path
        .symlink_metadata()
        .is_ok_and(|entry| entry.is_symlink());
    if follows || !is_link {
        match fs::canonicalize(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            found => return found,
        }
    }
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(io::Error::from_raw_os_error(libc::ENOENT));
    };
    let parent = fs::canonicalize(parent)?;
    Ok(match fs::read_link(&path) {
        Ok(missing) if follows => parent.join(missing),
        _ => parent.join(name),
    })
}
