//! What the flags of `uv run` ask to have installed.

use serde_json::Value;

use crate::json::entries;
use crate::lang::kit::{manifest::strings, split_flags};

/// Flags that choose what is installed, and from where.
const CHOICES: &str = "--extra --no-extra --group --no-group --only-group --package --python \
    --index --default-index --index-url --extra-index-url --find-links --resolution --prerelease \
    --exclude-newer";
const SWITCHES: &str = "--all-extras --all-groups --no-default-groups --no-dev --only-dev \
    --all-packages --locked --frozen --no-sources --no-index";
const OTHER_VALUED: &str = "--with -w --with-editable --with-requirements --env-file --directory \
    --project --config-file --cache-dir --color --link-mode --index-strategy -C --config-setting \
    -P --upgrade-package --reinstall-package --refresh-package";

/// Each flag in its long form, with any value after `=`.
pub fn of_run(run: &[String]) -> Vec<String> {
    let long = |word: &String| match word.as_str() {
        "-p" => "--python".to_owned(),
        "-i" => "--index-url".to_owned(),
        "-f" => "--find-links".to_owned(),
        _ => word.clone(),
    };
    let valued = format!("{CHOICES} {OTHER_VALUED}");
    let run = Vec::from_iter(run.iter().map(long));
    let rest = match run.split_first() {
        Some((uv, rest)) if uv == "uv" => split_flags(rest, &valued).1,
        _ => &[],
    };
    let flags = match rest.split_first() {
        Some((verb, rest)) if verb == "run" => split_flags(rest, &valued).0,
        _ => &[],
    };
    let mut words = flags
        .iter()
        .flat_map(|flag| flag.splitn(1 + usize::from(flag.starts_with('-')), '='));
    let mut options = Vec::new();
    while let Some(flag) = words.next() {
        if SWITCHES.split(' ').any(|known| known == flag) {
            options.push(flag.to_owned());
        } else if CHOICES.split(' ').any(|known| known == flag) {
            options.extend(words.next().map(|value| format!("{flag}={value}")));
        }
    }
    options
}

#[derive(Clone, Copy)]
pub struct Options<'a>(pub &'a [String]);

impl<'a> Options<'a> {
    pub fn has(self, flag: &str) -> bool {
        self.0.iter().any(|option| option == flag)
    }

    pub fn values(self, flag: &str) -> Vec<&'a str> {
        let value = |option: &'a String| option.strip_prefix(flag)?.strip_prefix('=');
        self.0.iter().filter_map(value).collect()
    }

    /// Those that `uv pip install` takes as they are.
    pub fn for_pip(self) -> impl Iterator<Item = &'a str> {
        let kinds = [
            "index",
            "links",
            "sources",
            "resolution",
            "prerelease",
            "newer",
        ];
        let options = self.0.iter().map(String::as_str);
        options.filter(move |it| {
            kinds
                .iter()
                .any(|kind| it.split('=').next().is_some_and(|flag| flag.contains(kind)))
        })
    }

    pub fn only_groups(self) -> bool {
        self.has("--only-dev") || !self.values("--only-group").is_empty()
    }

    pub fn extras(self, pyproject: &'a Value) -> Vec<&'a str> {
        let mut extras = self.values("--extra");
        if self.has("--all-extras") {
            let all = entries(&pyproject["project"]["optional-dependencies"]);
            extras.extend(all.map(|(name, _)| name.as_str()));
        }
        extras.retain(|extra| !self.values("--no-extra").contains(extra));
        extras
    }

    /// The dependency groups that `uv run` would install, or only those that are asked for.
    pub fn groups(self, pyproject: &'a Value, with_defaults: bool) -> Vec<&'a str> {
        let declared = entries(&pyproject["dependency-groups"]).map(|(name, _)| name.as_str());
        let defaults = &pyproject["tool"]["uv"]["default-groups"];
        let with_defaults =
            with_defaults && !self.has("--no-default-groups") && !self.only_groups();
        let mut groups = [self.values("--group"), self.values("--only-group")].concat();
        if self.has("--all-groups") || with_defaults && defaults == "all" {
            groups.extend(declared.chain(["dev"]));
        } else if self.has("--only-dev") || with_defaults && defaults.is_null() {
            groups.push("dev");
        } else if with_defaults {
            groups.extend(strings(defaults));
        }
        let mut unwanted = self.values("--no-group");
        unwanted.extend(self.has("--no-dev").then_some("dev"));
        groups.retain(|group| !unwanted.contains(group));
        groups
    }
}

/// The command that `uv run` or `poetry run` would start.
pub fn without_runner(run: &[String]) -> &[String] {
    let valued = format!("{CHOICES} {OTHER_VALUED} -p -i -f");
    let is_runner = run.first().is_some_and(|it| it == "uv" || it == "poetry");
    let rest = match split_flags(&run[usize::from(is_runner)..], &valued).1 {
        [verb, rest @ ..] if is_runner && verb == "run" => rest,
        _ => return run,
    };
    let (flags, command) = split_flags(rest, &valued);
    match flags.last() {
        Some(flag) if flag == "-m" => &rest[flags.len() - 1..],
        _ => command.strip_prefix(&["--".to_owned()]).unwrap_or(command),
    }
}
