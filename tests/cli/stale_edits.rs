//! After any edits, a run that may use the cache agrees with one on a fresh copy.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::time::SystemTime;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::edition::{SERVER, remove, set_modified};
use crate::support::{Project, run};

/// A project in which `@` stands for a digit, all of which its subject prints.
struct Sample {
    settings: &'static str,
    fixed: &'static [(&'static str, &'static str)],
    edited: &'static [(&'static str, &'static str)],
}

const SHELL: Sample = Sample {
    settings: "build = '../tools/make'\nrun = 'sh dist/main.sh'",
    fixed: &[
        (".gitignore", "dist\nprivate*"),
        ("tools/.keep", ""),
        ("shared/.keep", ""),
    ],
    edited: &[
        (
            "tools/make",
            "#!/bin/sh\nmkdir -p dist && cp src/* ../shared/* dist && echo @$FLAVOUR > dist/made",
        ),
        (
            "app/src/main.sh",
            "echo edition @ $(cat dist/*.txt dist/made) >&2",
        ),
        ("app/src/a.txt", "@"),
        ("app/src/private.txt", "@"),
        ("shared/b.txt", "@"),
    ],
};

const NODE: Sample = Sample {
    settings: "",
    fixed: &[
        ("package.json", r#"{"workspaces": ["app", "part"]}"#),
        (
            "app/package.json",
            r#"{"name": "app", "bin": "out/main.js", "scripts": {"build": "../tools/make"}}"#,
        ),
        (
            "part/package.json",
            r#"{"name": "part", "main": "out/b.js", "scripts": {"build": "../tools/make"}}"#,
        ),
    ],
    edited: &[
        (
            "tools/make",
            "#!/bin/sh\nmkdir -p out && cp src/* out && echo \"module.exports = '@$FLAVOUR'\" > out/made.js",
        ),
        (
            "app/src/main.js",
            "console.error('edition @', require('./a'), require('./made'), require('part'))",
        ),
        ("app/src/a.js", "module.exports = '@'"),
        ("part/src/b.js", "module.exports = '@' + require('./made')"),
    ],
};

const GO: Sample = Sample {
    settings: "run = './bin/server'",
    fixed: &[
        ("go.work", "go 1.22\nuse (\n./app\npart\n)"),
        ("app/go.mod", "module app\ngo 1.22"),
        ("part/go.mod", "module part\ngo 1.22"),
    ],
    edited: &[
        (
            "app/cmd/server/main.go",
            "package main\nimport \"part\"\nfunc main() { println(\"edition @\", a, part.B) }",
        ),
        ("app/cmd/server/a.go", "package main\nconst a = @"),
        (
            "app/cmd/tool/main.go",
            "package main\nfunc main() { println(\"edition tool @\") }",
        ),
        ("part/b.go", "package part\nconst B = @"),
    ],
};

const PYTHON: Sample = Sample {
    settings: "run = 'python main.py'\nenv.PYTHONPATH = '../shared'",
    fixed: &[(".gitignore", "private*"), ("app/requirements.txt", "")],
    edited: &[
        (
            "app/main.py",
            "import sys, a, b, private\nsys.exit(f'edition @ {a.V} {b.V} {private.V}')",
        ),
        ("app/a.py", "V = @"),
        ("app/private.py", "V = @"),
        ("shared/b.py", "V = @"),
    ],
};

#[derive(Clone, Debug)]
enum Edit {
    Write { digit: u8, is_backdated: bool },
    Delete,
    Rename,
    TakeExecutableBit,
    SetVariable(u8),
}

fn edits() -> impl Strategy<Value = Vec<(prop::sample::Index, Edit)>> {
    let write = (0..10u8, any::<bool>()).prop_map(|(digit, is_backdated)| Edit::Write {
        digit,
        is_backdated,
    });
    let edit = prop_oneof![
        6 => write,
        1 => Just(Edit::Delete),
        1 => Just(Edit::Rename),
        1 => Just(Edit::TakeExecutableBit),
        2 => (0..3u8).prop_map(Edit::SetVariable),
    ];
    prop::collection::vec((any::<prop::sample::Index>(), edit), 4..8)
}

/// Each file's content and mode.
type Files = BTreeMap<String, (String, u32)>;

fn put(project: &Project, name: &str, (content, mode): &(String, u32)) {
    project.write(name, content);
    std::fs::set_permissions(project.path(name), PermissionsExt::from_mode(*mode)).unwrap();
}

fn copy_of(sample: &Sample, files: &Files) -> Project {
    let project = Project::with(sample.fixed);
    project.write("smoke.toml", format!("{SERVER}{}", sample.settings));
    files
        .iter()
        .for_each(|(name, file)| put(&project, name, file));
    project
}

/// The checks that failed, and what the subject printed.
fn verdict(project: &Project, flavour: u8) -> (Vec<String>, Option<String>) {
    let mut command = project.command(&["smoke", "--json", "-"]);
    let run = run(command.env("FLAVOUR", flavour.to_string()));
    let target = run.target("it");
    let checks = target["checks"].as_array().unwrap().iter();
    let failed = checks.filter(|check| check["status"] == "fail");
    let said = regex::Regex::new(r"edition [0-9a-z ]+").unwrap();
    (
        failed.map(|check| check["id"].to_string()).collect(),
        said.find(&target.to_string())
            .map(|it| it.as_str().to_owned()),
    )
}

fn agrees(sample: &Sample, cases: u32) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        max_shrink_iters: 8,
        ..Config::default()
    };
    let filled = |text: &str, digit: u8| (text.replace('@', &digit.to_string()), 0o755);
    let result = TestRunner::new(config).run(&edits(), |edits| {
        let first = sample
            .edited
            .iter()
            .map(|(name, text)| (name.to_string(), filled(text, 0)));
        let (mut files, mut flavour) = (Files::from_iter(first), 0);
        let project = copy_of(sample, &files);
        prop_assert!(verdict(&project, flavour).1.is_some());
        for (index, edit) in edits {
            let (name, text) = *index.get(sample.edited);
            match (edit, files.get(name).cloned()) {
                (Edit::SetVariable(value), _) => flavour = value,
                (
                    Edit::Write {
                        digit,
                        is_backdated,
                    },
                    _,
                ) => {
                    files.insert(name.into(), filled(text, digit));
                    put(&project, name, &files[name]);
                    if is_backdated {
                        set_modified(&project, name, SystemTime::UNIX_EPOCH);
                    }
                }
                (_, None) => continue,
                (Edit::TakeExecutableBit, Some((content, _))) => {
                    files.insert(name.into(), (content, 0o644));
                    put(&project, name, &files[name]);
                }
                (edit, Some(file)) => {
                    if let Edit::Rename = edit {
                        let renamed =
                            name.replace('.', "2.") + if name.contains('.') { "" } else { "2" };
                        put(&project, &renamed, &file);
                        files.insert(renamed, file);
                    }
                    files.remove(name);
                    remove(&project, name);
                }
            }
            let fresh = copy_of(sample, &files);
            prop_assert_eq!(verdict(&project, flavour), verdict(&fresh, flavour));
        }
        Ok(())
    });
    result.unwrap();
}

#[test]
#[ignore = "slow"]
fn with_a_build_of_the_user_s() {
    agrees(&SHELL, 6);
}

#[test]
#[ignore = "slow"]
fn with_a_build_whose_inputs_are_named() {
    let settings = "build = '../tools/make'\nrun = 'sh dist/main.sh'\ninputs = ['tools', 'shared']";
    agrees(&Sample { settings, ..SHELL }, 6);
}

#[test]
fn in_python() {
    agrees(&PYTHON, 1);
}

#[test]
#[ignore = "slow"]
fn in_a_node_workspace() {
    agrees(&NODE, 5);
}

#[test]
#[ignore = "slow"]
fn in_a_go_workspace() {
    agrees(&GO, 5);
}
