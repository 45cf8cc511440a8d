//! A server's command as a desktop host would run it: elsewhere, and with few variables.

use std::path::Path;

use crate::process::sandbox::OF_HOSTS;
use crate::process::{self, CommandSpec};

pub fn strip_environment(command: &mut CommandSpec) {
    let names = process::environment().map(|(name, _)| name);
    for name in names.filter(|name| name != "HOME" && !OF_HOSTS.contains(&&**name)) {
        command.env.entry(name).or_insert(None);
    }
}

/// Has `command` run in `folder`, with the paths that it names made absolute.
pub fn relocate(command: &mut CommandSpec, folder: &Path) {
    let dir = std::path::absolute(Path::new(".").join(&command.dir)).unwrap_or_default();
    let module = command
        .argv
        .iter()
        .position(|word| word == "-m")
        .map(|at| at + 1);
    if module.is_some() {
        let rest = command
            .var("PYTHONPATH")
            .map(|it| format!(":{it}"))
            .unwrap_or_default();
        command.env.insert(
            "PYTHONPATH".into(),
            Some(format!("{}{rest}", dir.display())),
        );
    }
    // A module's name is no path, nor is that of a program on the PATH.
    let words = command.argv.iter_mut().enumerate();
    let words = words.filter(|(at, word)| Some(*at) != module && (*at > 0 || word.contains('/')));
    for text in words
        .map(|(_, word)| word)
        .chain(command.env.values_mut().flatten())
    {
        if let Some(whole) = anchored(text, &dir) {
            *text = whole;
        }
    }
    for path in command.sandbox.iter_mut().flat_map(|it| &mut it.writable) {
        *path = dir.join(&path);
    }
    command.dir = folder.into();
}

/// `text`, or what follows its `=`, as an absolute path, if it is a relative one in `dir`.
fn anchored(text: &str, dir: &Path) -> Option<String> {
    let (name, value) = text.split_at(text.find('=').map_or(0, |at| at + 1));
    let path = dir.join(value);
    let is_new =
        value.contains('/') && !value.starts_with('{') && path.parent().is_some_and(Path::is_dir);
    let is_path = Path::new(value).is_relative() && !value.is_empty() && (path.exists() || is_new);
    is_path.then(|| format!("{name}{}", path.display()))
}
