//! What is at a report's path before the run: an input to protect, or a verdict that is out of date.
//!
//! This reads the raw command line, since it must also work on one that cannot be parsed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs};

use super::inputs::is_read;
use crate::report::{Destination, json};

const FLAGS: [&str; 3] = ["--json", "--junit", "--html"];

static ARE_FRESH: AtomicBool = AtomicBool::new(false);

/// Each argument as a path, and the report flag whose value it is.
fn arguments() -> Vec<(Option<&'static str>, PathBuf)> {
    let words = env::args_os().skip(1).flat_map(|word| {
        match word.to_str().and_then(|it| it.split_once('=')) {
            Some((flag, value)) if flag.starts_with("--") => vec![flag.into(), value.into()],
            _ => vec![word],
        }
    });
    let (mut previous, mut is_ours) = (OsString::new(), true);
    let with_flag = |word: OsString| {
        let flag = FLAGS.into_iter().find(|flag| is_ours && previous == *flag);
        is_ours &= word != "--";
        previous.clone_from(&word);
        (flag, word.into())
    };
    words.map(with_flag).collect()
}

fn holds_report(path: &Path, flag: &str) -> bool {
    fs::read_to_string(path).is_ok_and(|text| match flag {
        "--json" => json::parse(&text).is_ok(),
        _ if !text.starts_with('<') => false,
        "--junit" => text.contains("<testsuites name=\"mcp-smoke\""),
        _ => text.contains("mcp-smoke</title>"),
    })
}

/// The arguments that are not the files of reports.
fn other_arguments() -> Vec<PathBuf> {
    let others = arguments().into_iter().filter(|(flag, _)| flag.is_none());
    others.map(|(_, path)| path).collect()
}

/// Whether writing the report of `flag` would destroy something that the command reads.
pub fn is_input(file: &Path, flag: &str) -> bool {
    !holds_report(file, flag) && is_read(file, &other_arguments())
}

/// Call it once this run has written its reports.
pub fn mark_fresh() {
    ARE_FRESH.store(true, Ordering::Relaxed);
}

/// Removes the reports of an earlier run, which would pass for those of this one.
pub fn remove_stale() {
    if !ARE_FRESH.load(Ordering::Relaxed) {
        for (flag, path) in arguments() {
            flag.inspect(|flag| remove(&Destination::new(&path), flag));
        }
    }
}

/// Only ever a file that is one of our reports.
pub fn remove(destination: &Destination, flag: &str) {
    if let Destination::File(path) = destination
        && holds_report(path, flag)
        && !is_named(path)
    {
        let _ = dunce::canonicalize(path).and_then(fs::remove_file);
    }
}

/// Whether the command line has `file` as an input too, as `report FILE` does.
fn is_named(file: &Path) -> bool {
    let file = dunce::canonicalize(file).ok();
    let mut named = other_arguments().into_iter().flat_map(dunce::canonicalize);
    named.any(|input| Some(input) == file)
}
