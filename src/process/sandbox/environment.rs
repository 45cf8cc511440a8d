//! The variables that a confined child gets from us.

use std::ffi::OsString;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::SystemTime;
use std::{env, fs};

/// What the SDKs' clients pass to a server, but for `HOME`.
pub const OF_HOSTS: &[&str] = &["LOGNAME", "PATH", "SHELL", "TERM", "USER"];

/// These choose a toolchain, or say where it is.
const OF_TOOLCHAINS: &[&str] = &[
    "CONDA_PREFIX",
    "DOTNET_ROOT",
    "GOMODCACHE",
    "GOROOT",
    "GOTOOLCHAIN",
    "JAVA_HOME",
    "PYENV_VERSION",
    "RUSTUP_TOOLCHAIN",
    "UV_PROJECT_ENVIRONMENT",
    "VIRTUAL_ENV",
];

/// A folder of the user's: the variable that moves it, and its usual place in the home folder.
type Base = (&'static str, &'static str);
const HOME: Base = ("HOME", "");
const CACHE: Base = ("XDG_CACHE_HOME", ".cache");
const CONFIG: Base = ("XDG_CONFIG_HOME", ".config");
const DATA: Base = ("XDG_DATA_HOME", ".local/share");

/// What toolchains look for under `HOME`, and the variable that points each at the real place.
/// The caches of uv and npm are left out: neither starts with a cache that it cannot write to.
const HOMES: &[(&str, Base, &str)] = &[
    ("ASDF_DATA_DIR", HOME, ".asdf"),
    ("CARGO_HOME", HOME, ".cargo"),
    ("COREPACK_HOME", CACHE, "node/corepack"),
    ("DENO_DIR", CACHE, "deno"),
    ("GOCACHE", CACHE, "go-build"),
    ("GOENV", CONFIG, "go/env"),
    ("GOPATH", HOME, "go"),
    ("MISE_CONFIG_DIR", CONFIG, "mise"),
    ("MISE_DATA_DIR", DATA, "mise"),
    ("NVM_DIR", HOME, ".nvm"),
    ("PYENV_ROOT", HOME, ".pyenv"),
    ("PYTHONUSERBASE", HOME, ".local"),
    ("RBENV_ROOT", HOME, ".rbenv"),
    ("RUSTUP_HOME", HOME, ".rustup"),
    ("UV_PYTHON_INSTALL_DIR", DATA, "uv/python"),
    ("UV_TOOL_DIR", DATA, "uv/tools"),
    ("VOLTA_HOME", HOME, ".volta"),
];

pub fn all_inherited() -> impl Iterator<Item = (&'static str, OsString)> {
    let passed = OF_HOSTS.iter().chain(OF_TOOLCHAINS);
    let passed = passed.filter_map(|name| Some((*name, env::var_os(name)?)));
    let homes = HOMES.iter().filter_map(|(name, base, place)| {
        let usual = || Some(folder(*base)?.join(place)).filter(|path| path.exists());
        Some((*name, env::var_os(name).or_else(|| Some(usual()?.into()))?))
    });
    passed.chain(homes)
}

pub fn inherited(name: &str) -> Option<String> {
    let (_, value) = all_inherited().find(|(known, _)| *known == name)?;
    value.into_string().ok()
}

/// Where confined Python keeps what it compiles, from run to run. It starts afresh every 30 days.
pub fn bytecode_folder() -> Option<PathBuf> {
    let period = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs() / (30 * 24 * 60 * 60);
    let all = folder(CACHE)
        .filter(|path| path.is_absolute())?
        .join("mcp-smoke/bytecode");
    let current = all.join(period.to_string());
    if !current.is_dir() {
        let _ = fs::remove_dir_all(all);
        let mut private = fs::DirBuilder::new();
        private.recursive(true).mode(0o700).create(&current).ok()?;
    }
    Some(current)
}

fn folder((variable, usual): Base) -> Option<PathBuf> {
    let moved = env::var_os(variable).filter(|path| !path.is_empty());
    moved.map_or_else(|| Some(env::home_dir()?.join(usual)), |it| Some(it.into()))
}
