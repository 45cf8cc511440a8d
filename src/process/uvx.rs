//! `uvx` puts the environment that it installed us in first on the PATH. Its `python` would then
//! start a server without the server's dependencies.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// Moves that environment to the end of the PATH.
///
/// # Safety
/// No other thread may exist yet.
pub unsafe fn prefer_users_python() {
    let activated = env::var_os("VIRTUAL_ENV").map(PathBuf::from);
    if let Some(path) = env::var_os("PATH").and_then(|it| reordered(&it, activated.as_deref())) {
        // SAFETY: the caller's promise.
        unsafe { env::set_var("PATH", path) };
    }
}

fn reordered(path: &OsStr, activated: Option<&Path>) -> Option<OsString> {
    let mut folders = env::split_paths(path);
    let first = folders.next()?;
    let environment = first.parent()?;
    if Some(environment) == activated || !holds_only_us(environment) {
        return None;
    }
    env::join_paths(folders.chain([first])).ok()
}

fn holds_only_us(environment: &Path) -> bool {
    let entries = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten();
    let packages = || {
        entries(environment.join("lib"))
            .flat_map(|python| entries(python.path().join("site-packages")))
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| name.ends_with(".dist-info"))
    };
    environment.join("pyvenv.cfg").is_file()
        && matches!(&Vec::from_iter(packages())[..], [only] if only.starts_with("mcp_smoke-"))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_an_environment_that_was_made_for_us_gives_way() {
        for (packages, is_activated, gives_way) in [
            (&["mcp_smoke-1.0"][..], false, true),
            (&["mcp_smoke-1.0"], true, false),
            (&["mcp_smoke-1.0", "mcp-2.0"], false, false),
            (&["mcp-2.0"], false, false),
            (&[], false, false),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let root = folder.path();
            fs::write(root.join("pyvenv.cfg"), "").unwrap();
            for name in packages {
                let record = format!("lib/python3.11/site-packages/{name}.dist-info");
                fs::create_dir_all(root.join(record)).unwrap();
            }
            let bin = root.join("bin").display().to_string();
            assert_eq!(
                reordered(
                    format!("{bin}:/a:/b").as_ref(),
                    is_activated.then_some(root)
                ),
                gives_way.then(|| format!("/a:/b:{bin}").into()),
                "{packages:?}"
            );
        }
    }
}
