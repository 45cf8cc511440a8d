//! The person at the terminal, and their browser.

use std::io::{self, IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use indicatif::{ProgressBar, WeakProgressBar};
use url::Url;

use super::orphans;

const OPENER: &str = if cfg!(target_os = "macos") {
    "open"
} else {
    "xdg-open"
};

/// It would draw over any other output.
static LIVE_LIST: Mutex<Option<WeakProgressBar>> = Mutex::new(None);

pub fn is_ci() -> bool {
    std::env::var("CI").is_ok_and(|value| !["", "0", "false"].contains(&value.as_str()))
}

/// Some CI services give a job a terminal.
pub fn is_present() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal() && !is_ci()
}

pub fn share_terminal_with(bar: &ProgressBar) {
    *LIVE_LIST.lock().unwrap_or_else(PoisonError::into_inner) = Some(bar.downgrade());
}

pub fn tell(text: &str) {
    let live = LIVE_LIST.lock().unwrap_or_else(PoisonError::into_inner);
    let bar = live.as_ref().and_then(WeakProgressBar::upgrade);
    let _ = bar
        .unwrap_or_else(ProgressBar::hidden)
        .suspend(|| writeln!(io::stderr(), "{text}"));
}

/// Starts the first of `BROWSER` that exists, or else the desktop's, and leaves it running.
/// As is the custom, entries are split at `:`, and each is a program or a command with `%s`.
pub fn open_browser(url: &Url) {
    let chosen = std::env::var("BROWSER").ok().filter(|it| !it.is_empty());
    for entry in chosen.as_deref().unwrap_or(OPENER).split(':') {
        let words = shlex::split(entry).filter(|_| entry.contains("%s"));
        let words = words.unwrap_or_else(|| vec![entry.into(), "%s".into()]);
        let Some((program, arguments)) = words.split_first() else {
            continue;
        };
        let mut command = Command::new(program);
        command.args(arguments.iter().map(|it| it.replace("%s", url.as_str())));
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // Ctrl-C is for us.
        command.process_group(0);
        if orphans::for_the_user(|| command.spawn()).is_ok() {
            return;
        }
    }
}
