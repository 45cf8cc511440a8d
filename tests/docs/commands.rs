//! The commands of mcp-smoke, in blocks and in sentences, run in a reader's project.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::reader::{self, shell};
use crate::samples::{Kind, all, first};
use crate::support::{Background, Origin, Project, mcp_smoke, run};

/// What a reader puts in place of the words in capitals.
const BLANKS: [(&str, &str); 7] = [
    ("COMMAND", "python weather.py"),
    ("FILE", "report.json"),
    ("ID", "wire.framing"),
    ("K/N", "1/2"),
    ("NAME", "basic"),
    ("PATH", "socket"),
    ("SHELL", "bash"),
];

/// Each subcommand's help.
pub static HELP: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    let help = |args: &[&str]| run(mcp_smoke(args).arg("-h")).stdout;
    let listed = regex::Regex::new(r"(?m)^  ([a-z][a-z-]+)  ").unwrap();
    listed
        .captures_iter(&help(&[]))
        .map(|found| (found[1].to_owned(), help(&[&found[1]])))
        .collect()
});

fn filled_in(text: &str) -> String {
    let fill = |word| {
        BLANKS
            .iter()
            .find(|it| it.0 == word)
            .map_or(word, |it| it.1)
    };
    text.split(' ').map(fill).collect::<Vec<_>>().join(" ")
}

/// `init` is for a project that has no config, and `--base` for one that has a history.
fn prepare_for(command: &str, project: &Project) {
    if command.starts_with("mcp-smoke init") {
        std::fs::remove_file(project.path("smoke.toml")).unwrap();
    } else if command.contains(" --base ") {
        reader::commit(project, ".");
    }
    if command == "mcp-smoke init --check" {
        project.run(&["init"]).assert_succeeded();
    }
}

#[test]
fn the_blocks_of_each_page_succeed_in_order() {
    let origin = Origin::start(&["200"]);
    let real_url = regex::Regex::new(r#"https?://[^"]*"#).unwrap();
    for lines in all(Kind::ShellLine).chunk_by(|a, b| a.page == b.page) {
        if lines[0].page == crate::walkthrough::PAGE {
            continue;
        }
        let project = reader::configured();
        if lines[0].page == "docs/upstreams.md" {
            let config = &first(Kind::Config, &lines[0].page).text;
            project.write("smoke.toml", &*real_url.replace_all(config, &origin.url));
        }
        for line in lines {
            prepare_for(&line.text, &project);
            let mut command = shell(&project, &format!("exec {}", line.text));
            if line.text.contains("until Ctrl-C") {
                let (_serving, url) = Background::announced(&mut command);
                line.assert_succeeded(&project.run(&["check", "--strict", "--url", &url]));
            } else {
                line.assert_succeeded(&run(&mut command));
            }
        }
    }
}

#[test]
fn each_command_in_a_sentence_succeeds() {
    for sample in all(Kind::InlineCommand) {
        let project = reader::configured();
        let mut command = filled_in(&sample.text);
        if command.starts_with("mcp-smoke report ") {
            run(&mut shell(&project, "mcp-smoke smoke --json report.json"));
        } else if command.starts_with("mcp-smoke check ") && !command.contains(" -- ") {
            command += " -- python weather.py";
        }
        prepare_for(&command, &project);
        sample.assert_succeeded(&run(&mut shell(&project, &command)));
    }
}

/// A flag by itself must be in the help, and one with a value must get past the parser too.
fn takes(subcommand: &str, words: &[&str]) -> bool {
    let Some(flag) = words.last().filter(|word| word.starts_with('-')) else {
        return run(mcp_smoke(&[subcommand]).args(words).arg("--help")).code == 0;
    };
    let is_listed = HELP[subcommand].split([' ', ',']).any(|word| word == *flag);
    is_listed && takes(subcommand, &words[..words.len() - 1])
}

#[test]
fn each_flag_in_a_sentence_exists_and_takes_its_value() {
    let mut refused = all(Kind::Flags);
    refused.retain(|sample| {
        let words = shlex::split(&filled_in(&sample.text)).unwrap();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        if HELP.contains_key(words[0]) {
            !takes(words[0], &words[1..])
        } else {
            !HELP.keys().any(|subcommand| takes(subcommand, &words))
        }
    });
    assert!(refused.is_empty(), "{refused:#?}");
}
