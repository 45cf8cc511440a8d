//! How the user started us, for commands that they can paste.

use std::env;
use std::path::Path;

use crate::secrets::Redactor;
use crate::text::{excerpt, shell_line};

/// The words that start this program.
pub fn program() -> Vec<String> {
    let is_cargo_run = env::var("CARGO_PKG_NAME").is_ok_and(|name| name == env!("CARGO_PKG_NAME"))
        && env::var_os("CARGO_MANIFEST_DIR")
            .zip(env::current_dir().ok())
            .is_some_and(|(root, here)| here == Path::new(&root));
    match env::args_os().next() {
        Some(typed) if !is_cargo_run => vec![typed.display().to_string()],
        _ => ["cargo", "run", "--"].map(str::to_owned).into(),
    }
}

/// The whole command line, masked before quoting can disguise a secret.
pub fn whole(redactor: &Redactor) -> String {
    let arguments = env::args_os()
        .skip(1)
        .map(|word| redactor.text(&word.to_string_lossy()));
    shell_line(&program().into_iter().chain(arguments).collect::<Vec<_>>())
}

/// The words that run `smoke` on a config.
pub fn smoke(config: Option<&Path>) -> Vec<String> {
    let mut words = program();
    words.push("smoke".into());
    words.extend(
        config
            .into_iter()
            .flat_map(|path| ["--config".into(), path.display().to_string()]),
    );
    words
}

/// A command without its folders, as the name of a target.
pub fn name_of<'a>(words: impl IntoIterator<Item = &'a String>, redactor: &Redactor) -> String {
    let short = words.into_iter().map(|word| {
        let word = redactor.text(word);
        Path::new(&word)
            .file_name()
            .map_or(word.clone(), |name| name.display().to_string())
    });
    excerpt(&Vec::from_iter(short).join(" "), 60)
}
