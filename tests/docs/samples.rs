//! Every code block and inline command on every page, sorted by the test that takes it.

use std::fmt;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use regex::Regex;

use crate::outputs::OF_EXAMPLES;
use crate::support::{Run, read_repo, repo};
use crate::{checkout, commands};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    // Taken by `commands`.
    ShellLine,
    InlineCommand,
    Flags,
    // By `files`.
    Config,
    Setting,
    HostEntry,
    Fixture,
    Report,
    // By `checkout`.
    SmokeOfExamples,
    Edit,
    Install,
    Package,
    Benchmark,
    Regeneration,
    Mutants,
    PartOfCi,
    // By the modules of these names.
    Example,
    Output,
    Workflow,
    /// A name, a value or a diagram, which nobody is asked to type.
    Prose,
}

/// A sentence that names a command of these programs says what is run, and asks nobody to type it.
const OTHER_PROGRAMS: &str =
    "docker git go java make mvn node npm npx poetry python sh tsx uv uvx xargs";

/// Further prose that looks like a command or a setting: what other programs run, take or hold.
const MENTIONS: &[&str] = &[
    "--cli --method tools/list",
    "--silent",
    "-k",
    "-p",
    "-u",
    "cargo build --locked",
    "cargo install",
    "cargo package",
    "cargo run",
    "env NAME=VALUE",
    "mcp-assert audit",
    "panic = \"unwind\"",
    "publish = false",
    // The tests of the benchmark pass this one.
    "--binary PATH",
    "mcp-smoke",
];

pub struct Sample {
    pub page: String,
    pub line: usize,
    pub text: String,
    kind: Option<Kind>,
}

impl fmt::Debug for Sample {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}: {}", self.page, self.line, self.text)
    }
}

impl Sample {
    #[track_caller]
    pub fn assert_succeeded(&self, run: &Run) {
        assert_eq!(run.code, 0, "{self:?}\n{}{}", run.stdout, run.stderr);
    }
}

/// The path and the text of each Markdown file that git does not ignore.
pub static PAGES: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let mut walk = ignore::WalkBuilder::new(repo(""));
    walk.require_git(false).sort_by_file_name(Ord::cmp);
    let paths = walk.build().map(|entry| entry.unwrap().into_path());
    paths
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .map(|path| {
            let page = path.strip_prefix(repo("")).unwrap().to_str().unwrap();
            (page.to_owned(), read_repo(page))
        })
        .collect()
});

static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(|| {
    let pages = PAGES.iter();
    pages.flat_map(|(page, text)| read(page, text)).collect()
});

/// In the order of their pages and lines. There is at least one, so no test passes idly.
#[track_caller]
pub fn all(kind: Kind) -> Vec<&'static Sample> {
    let found: Vec<_> = SAMPLES.iter().filter(|it| it.kind == Some(kind)).collect();
    assert!(!found.is_empty(), "no page has a {kind:?}");
    found
}

/// Those of every kind, in order.
pub fn of_page(page: &str) -> impl Iterator<Item = (Kind, &'static Sample)> {
    let samples = SAMPLES.iter().filter(move |it| it.page == page);
    samples.filter_map(|it| Some((it.kind?, it)))
}

#[track_caller]
pub fn first(kind: Kind, page: &str) -> &'static Sample {
    let found = all(kind).into_iter().find(|it| it.page == page);
    found.unwrap_or_else(|| panic!("{page} has no {kind:?}"))
}

pub fn events(markdown: &str) -> Parser<'_> {
    Parser::new_ext(markdown, Options::ENABLE_TABLES)
}

fn read(page: &str, markdown: &str) -> Vec<Sample> {
    let mut samples = Vec::new();
    let mut events = events(markdown).into_offset_iter();
    while let Some((event, span)) = events.next() {
        let line = markdown[..span.start].matches('\n').count() + 1;
        let mut add = |line, text: &str, kind| {
            let (page, text) = (page.to_owned(), text.to_owned());
            samples.push(Sample {
                page,
                line,
                text,
                kind,
            });
        };
        match event {
            Event::Code(text) => add(line, &text, inline_kind(&text)),
            Event::Start(Tag::CodeBlock(fence)) => {
                let mut text = String::new();
                while let Some((Event::Text(piece), _)) = events.next() {
                    text += &piece;
                }
                match fence {
                    CodeBlockKind::Indented => {
                        add(line, &text, text.contains(" -> ").then_some(Kind::Prose))
                    }
                    CodeBlockKind::Fenced(language) if &*language != "sh" => {
                        add(line, &text, block_kind(page, &language, &text))
                    }
                    _ if page.starts_with("examples/") => add(line, &text, Some(Kind::Example)),
                    _ => {
                        for (command, line) in text.lines().zip(line + 1..) {
                            add(line, command, line_kind(command));
                        }
                    }
                }
            }
            _ => {}
        }
    }
    samples
}

fn block_kind(page: &str, language: &str, text: &str) -> Option<Kind> {
    match language {
        "toml" => Some(Kind::Config),
        "yaml" => Some(Kind::Workflow),
        "diff" if page == OF_EXAMPLES => Some(Kind::Edit),
        "text" => Some(Kind::Output),
        "json" if text.contains("\"mcpServers\"") => Some(Kind::HostEntry),
        "json" if text.contains("\"responses\"") => Some(Kind::Fixture),
        "json" if text.contains("\"targets\"") => Some(Kind::Report),
        _ => None,
    }
}

fn line_kind(line: &str) -> Option<Kind> {
    let is_ours = line.starts_with("mcp-smoke ") || line.starts_with("my-client ");
    checkout::kind(line).or(is_ours.then_some(Kind::ShellLine))
}

fn inline_kind(text: &str) -> Option<Kind> {
    static FLAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^--?[a-z]").unwrap());
    static SETTING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[\w.]+ = ").unwrap());
    static COMMAND: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^([A-Z_]+=\S* )*[a-z.][\w./-]* ").unwrap());
    let starts_with_subcommand = text
        .split_once(' ')
        .is_some_and(|(word, _)| commands::HELP.contains_key(word));
    if MENTIONS.contains(&text) {
        Some(Kind::Prose)
    } else if text.starts_with("mcp-smoke ") {
        Some(Kind::InlineCommand)
    } else if SETTING.is_match(text) {
        Some(Kind::Setting)
    } else if FLAG.is_match(text) || starts_with_subcommand {
        Some(Kind::Flags)
    } else {
        let program = text.split(' ').next();
        let is_prose = !COMMAND.is_match(text)
            || OTHER_PROGRAMS
                .split(' ')
                .any(|other| program == Some(other));
        checkout::kind(text).or(is_prose.then_some(Kind::Prose))
    }
}

#[test]
fn every_sample_has_a_test() {
    let untested: Vec<_> = SAMPLES.iter().filter(|it| it.kind.is_none()).collect();
    assert!(untested.is_empty(), "no test takes {untested:#?}");
}

#[test]
fn a_sample_of_a_new_kind_has_no_test() {
    for markdown in [
        "```python\nprint()\n```",
        "```\nmcp-smoke list\n```",
        "~~~bash\nmcp-smoke list\n~~~",
        "- In a list:\n\n  ```json\n  {}\n  ```",
        "    mcp-smoke list",
        "```sh\nmake install\n```",
        "Run `cargo build --release`.",
        "Run `DEBUG=1 ./start it`.",
    ] {
        let kinds: Vec<_> = read("new.md", markdown).iter().map(|it| it.kind).collect();
        assert_eq!(kinds, [None], "{markdown}");
    }
}
