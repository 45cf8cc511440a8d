//! The commands that are typed in this checkout.

use std::collections::BTreeSet;

use crate::outputs::{OF_EXAMPLES, assert_shown};
use crate::reader;
use crate::samples::{Kind, Sample, all, first};
use crate::support::{BINARY, Project, Run, outside_ci, read_repo, repo, run, turn};

fn without_comment(line: &str) -> &str {
    line.split(" #").next().unwrap().trim_end()
}

pub fn kind(line: &str) -> Option<Kind> {
    match without_comment(line).split(' ').collect::<Vec<_>>()[..] {
        ["cargo", "run", "--", "smoke"] => Some(Kind::SmokeOfExamples),
        ["cargo", "install", ..] => Some(Kind::Install),
        ["packaging/build" | ".ci/package"]
        | ["uvx", "mcp-smoke", ..]
        | ["npx", "--yes", "mcp-smoke", ..] => Some(Kind::Package),
        [.., files] if files.contains("target/dist/*") => Some(Kind::Package),
        ["python3", "tests/bench/run.py", ..] => Some(Kind::Benchmark),
        ["UPDATE_DOCS=1", "cargo", "test", _] => Some(Kind::Regeneration),
        ["cargo", "mutants", "--shard", _] => Some(Kind::Mutants),
        ["cargo", "test", ..] => Some(Kind::PartOfCi),
        [script] if script.starts_with(".ci/") || script.ends_with("/run") => Some(Kind::PartOfCi),
        _ => None,
    }
}

/// Each command once, however many pages show it.
fn distinct(kind: Kind) -> impl Iterator<Item = &'static Sample> {
    let mut seen = BTreeSet::new();
    all(kind)
        .into_iter()
        .filter(move |it| seen.insert(without_comment(&it.text)))
}

fn type_in(sample: &Sample, further: &[&str]) -> Run {
    let mut shell = outside_ci("sh");
    let script = format!("{} \"$@\"", without_comment(&sample.text));
    shell
        .args(["-c", &script, "sh"])
        .args(further)
        .current_dir(repo(""));
    // The variables that cargo gave this test would cause rebuilds.
    for (name, _) in std::env::vars() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_", "RUSTUP_TOOLCHAIN"]
            .iter()
            .any(|it| name.starts_with(it))
        {
            shell.env_remove(name);
        }
    }
    run(&mut shell)
}

/// These run the tests, so no test can run them.
#[test]
fn ci_runs_the_commands_that_run_tests() {
    let ci = read_repo(".ci/run");
    for sample in all(Kind::PartOfCi) {
        let command = without_comment(&sample.text);
        let is_run =
            |line: &str| line.trim() == command || line.ends_with(&format!("}} {command}"));
        assert!(command == ".ci/run" || ci.lines().any(is_run), "{sample:?}");
    }
}

/// These need an optimised build, which CI makes once.
#[test]
fn ci_runs_the_commands_that_make_and_use_the_packages() {
    let scripts = [
        ".ci/run",
        ".ci/package",
        "tests/packages/run",
        "tests/packages/npm.test.mjs",
    ];
    let scripts = scripts.map(read_repo).concat();
    for sample in all(Kind::Package) {
        let command = without_comment(&sample.text);
        let is_run =
            |line: &str| line.trim() == command || line.contains(&format!("\"{command}\""));
        assert!(scripts.lines().any(is_run), "{sample:?}");
    }
}

/// A shard takes too long to run, so this checks what it depends on.
#[test]
fn the_mutation_tests_have_their_shard_and_their_sources() {
    for sample in all(Kind::Mutants) {
        let shard = sample.text.rsplit(' ').next().unwrap();
        let (index, count) = shard.split_once('/').unwrap();
        assert!(
            index.parse::<u32>().unwrap() < count.parse().unwrap(),
            "{sample:?}"
        );
    }
    let config: toml::Table = read_repo(".cargo/mutants.toml").parse().unwrap();
    for glob in config["examine_globs"].as_array().unwrap() {
        let mut builder = ignore::overrides::OverrideBuilder::new(repo(""));
        let wanted = builder
            .add(glob.as_str().unwrap())
            .unwrap()
            .build()
            .unwrap();
        let mut sources = ignore::Walk::new(repo("src")).flatten();
        assert!(
            sources.any(|it| wanted.matched(it.path(), false).is_whitelist()),
            "no file matches {glob}"
        );
    }
}

/// The README's outputs: of its edit, and of the examples as they are.
fn readme_outputs() -> [&'static Sample; 2] {
    let mut outputs = all(Kind::Output);
    outputs.retain(|sample| sample.page == OF_EXAMPLES);
    outputs.try_into().expect("no test prints a third output")
}

#[test]
#[ignore = "runs cargo in the checkout"]
fn the_first_command_prints_the_totals_in_the_readme() {
    let _turn = turn();
    let [_, totals] = readme_outputs();
    for sample in distinct(Kind::SmokeOfExamples) {
        let smoke = type_in(sample, &[]);
        sample.assert_succeeded(&smoke);
        assert_shown(totals, &smoke);
    }
}

#[test]
#[ignore = "builds two copies of the Python example"]
fn the_edit_in_the_readme_is_caught_only_against_the_base() {
    let edit = &first(Kind::Edit, OF_EXAMPLES).text;
    let line = |sign| {
        edit.lines()
            .find_map(|line| line.strip_prefix(sign))
            .unwrap()
    };
    let (project, file) = (Project::new(), "examples/weather-server-python/weather.py");
    project
        .copy_from_repo(&["smoke.toml", "helpers", "examples"])
        .script("bin/mcp-smoke", &reader::binary());
    reader::commit(&project, ".");
    project.write(file, project.read(file).replace(line('-'), line('+')));
    project.smoke(&["weather-python"]).assert_clean();
    let command = format!(
        "{} weather-python",
        first(Kind::ShellLine, OF_EXAMPLES).text
    );
    let [failure, _] = readme_outputs();
    assert_shown(failure, &run(&mut reader::shell(&project, &command)));
}

#[test]
#[ignore = "runs cargo in the checkout"]
fn the_install_command_gives_a_working_binary() {
    let _turn = turn();
    for sample in distinct(Kind::Install) {
        let root = Project::new();
        // Without optimisation, the dependencies are compiled already.
        let further = ["--debug", "--root", &root.path("").display().to_string()];
        sample.assert_succeeded(&type_in(sample, &further));
        let installed = root.path("bin/mcp-smoke");
        let mut check = outside_ci(&installed);
        check
            .args(["check", "--strict", "--"])
            .arg(&installed)
            .arg("mock");
        sample.assert_succeeded(&run(&mut check));
    }
}

#[test]
#[ignore = "runs cargo in the checkout"]
fn the_page_of_checks_is_regenerated() {
    let _turn = turn();
    let written = || {
        repo("docs/reference/checks.md")
            .metadata()
            .unwrap()
            .modified()
            .unwrap()
    };
    for sample in distinct(Kind::Regeneration) {
        let before = written();
        sample.assert_succeeded(&type_in(sample, &[]));
        assert_ne!(written(), before, "{sample:?}");
    }
}

/// What each row of a table of figures measures, without the numbers that vary by machine.
fn figures(table: &str) -> BTreeSet<String> {
    let row = regex::Regex::new(r"(?m)^\| (.*?) \| -?\d[^|]*\|[^|]*\|[^|]*\|$").unwrap();
    let rows = row.captures_iter(table);
    rows.map(|found| found[1].replace(|it: char| it.is_ascii_digit(), ""))
        .collect()
}

#[test]
#[ignore = "installs other testers, and needs `unshare`, `ip`, and Node 22 or micromamba"]
fn the_benchmark_measures_every_figure_on_its_page() {
    let _turn = turn();
    let mut measured = BTreeSet::new();
    for sample in distinct(Kind::Benchmark) {
        let bench = type_in(sample, &["--quick", "--binary", BINARY]);
        // A missed target exits 1 as well, and says nothing in a debug build on a busy machine.
        let went_wrong = ["a measured run did not", "Traceback"]
            .iter()
            .any(|it| bench.stderr.contains(it));
        let expected = i32::from(bench.stdout.contains("**missed**"));
        assert!(
            !went_wrong && bench.code == expected,
            "{sample:?}\n{}{}",
            bench.stdout,
            bench.stderr
        );
        // Leaked descriptors and changed verdicts are no matter of speed.
        assert!(
            !bench.stdout.contains("≤ 0, **missed**"),
            "{}",
            bench.stdout
        );
        measured.extend(figures(&bench.stdout));
    }
    let shown = figures(&read_repo("docs/figures.md"));
    assert!(
        !shown.is_empty() && shown.is_subset(&measured),
        "{shown:#?} against {measured:#?}"
    );
}
