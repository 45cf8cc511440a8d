//! Building as a project's own tools do. The tools, and some tiny packages, come from the registries.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use crate::edition::*;
use crate::support::{Project, Run, run};

/// The PATH, with the programs of a package from PyPI or npm in front.
pub fn path_with(package: &str) -> String {
    static INSTALLING: Mutex<()> = Mutex::new(());
    let _turn = INSTALLING.lock();
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(package.replace('/', "-"));
    let (install, bin) = match package {
        "uv" => ("python3 -m pip install --upgrade --target", "bin"),
        _ => ("npm install --no-audit --prefix", "node_modules/.bin"),
    };
    if !folder.join("installed").exists() {
        let words = Vec::from_iter(install.split(' '));
        let installed = run(Command::new(words[0])
            .args(&words[1..])
            .arg(&folder)
            .arg(package));
        assert_eq!(installed.code, 0, "{installed:#?}");
        std::fs::write(folder.join("installed"), "").unwrap();
    }
    format!(
        "{}:{}",
        folder.join(bin).display(),
        std::env::var("PATH").unwrap()
    )
}

/// A project on a machine with one more tool.
struct With {
    project: Project,
    path: String,
}

impl With {
    fn new(package: &str, project: Project) -> Self {
        let path = path_with(package);
        Self { project, path }
    }

    #[track_caller]
    fn shell(&self, line: &str) {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", line])
            .current_dir(self.project.path("app"));
        shell.env("POETRY_VIRTUALENVS_PATH", self.project.path("envs"));
        let ran = run(shell.env("PATH", &self.path));
        assert_eq!(ran.code, 0, "{ran:#?}");
    }

    fn smoke(&self, args: &[&str]) -> Run {
        let mut command = self
            .project
            .command(&[&["smoke", "--json", "-"], args].concat());
        run(command.env("PATH", &self.path))
    }

    fn smoke_with(&self, command: &str) -> Run {
        self.project
            .write("smoke.toml", format!("{SERVER}run = '{command}'"));
        self.smoke(&[])
    }
}

/// Names those of three packages that are installed.
const LISTS_PACKAGES: &str = "import sys, importlib.util as u
sys.exit('edition ' + '+'.join(n for n in ['idna', 'iniconfig', 'six'] if u.find_spec(n)) + ';')";
const SHOWS_SIX: &str = "import sys, six\nsys.exit('edition ' + six.__version__)";

#[test]
#[ignore = "slow"]
fn uv_run_gets_the_groups_that_it_would_install_with_or_without_a_lock_file() {
    let rest = "requires-python = '>=3.10'
        [dependency-groups]\ndev = ['idna']\nbase = ['six']\nlint = ['iniconfig']
        [tool.uv]\ndefault-groups = ['base']";
    for is_locked in [false, true] {
        let files = [
            ("app/pyproject.toml", &*python_project("app", "", rest)),
            ("app/main.py", LISTS_PACKAGES),
        ];
        let uv = With::new("uv", project("", &files));
        if is_locked {
            uv.shell("uv lock");
        }
        for (flags, installed) in [
            ("", "six;"),
            ("--all-groups --no-dev", "iniconfig+six;"),
            ("--no-default-groups --group=dev", "idna;"),
        ] {
            assert_ran(
                &uv.smoke_with(&format!("uv run {flags} main.py")),
                "it",
                installed,
                BUILT,
            );
        }
        assert_eq!(uv.project.path("app/uv.lock").exists(), is_locked);
    }
}

#[test]
fn uv_run_chooses_the_interpreter_and_can_insist_on_the_lock_file() {
    let manifest = python_project("app", "'six'", "requires-python = '>=3.10'");
    let files = [
        ("app/pyproject.toml", &*manifest),
        ("app/main.py", LISTS_PACKAGES),
    ];
    let uv = With::new("uv", project("", &files));
    let absent = uv.smoke_with("uv run -p ./no/python main.py");
    absent.assert_finds("^skip build.toolchain .*No interpreter found");
    uv.shell("uv lock");
    assert_ran(
        &uv.smoke_with("uv run --locked main.py"),
        "it",
        "six;",
        BUILT,
    );
    let lock = uv.project.read("app/uv.lock");
    edit_unseen(&uv.project, "app/pyproject.toml", "'six'", "'six', 'idna'");
    uv.smoke(&[])
        .assert_finds("^fail build.compile .*needs to be updated");
    assert_ran(
        &uv.smoke_with("uv run --frozen main.py"),
        "it",
        "six;",
        BUILT,
    );
    assert_ran(&uv.smoke_with("uv run main.py"), "it", "idna+six;", BUILT);
    assert_eq!(uv.project.read("app/uv.lock"), lock);
}

#[test]
#[ignore = "slow"]
fn a_uv_workspace_is_built_from_a_member_or_from_its_root() {
    let backend = "[build-system]\nrequires = ['uv_build']\nbuild-backend = 'uv_build'";
    let rest = format!("scripts.serve = 'app:main'\n{backend}");
    let root = "[tool.uv]\nworkspace.members = ['app', 'libs/*']\nsources.my-lib.workspace = true";
    let from_root = "[[server]]\nname = 'root'\nrun = 'uv run --package app serve'";
    for is_locked in [false, true] {
        let files = [
            ("pyproject.toml", root),
            (
                "app/pyproject.toml",
                &python_project("app", "'my-lib'", &rest),
            ),
            (
                "app/src/app/__init__.py",
                "import my_lib\ndef main(): return f'edition {my_lib.A}'",
            ),
            (
                "libs/one/pyproject.toml",
                &python_project("my-lib", "", backend),
            ),
            ("libs/one/src/my_lib/__init__.py", "A = 1"),
        ];
        let uv = With::new("uv", project(from_root, &files));
        if is_locked {
            uv.shell("uv lock");
        }
        for (edition, cached) in [("1", BUILT), ("1", CACHED), ("2", BUILT)] {
            uv.project
                .write("libs/one/src/my_lib/__init__.py", format!("A = {edition}"));
            let run = uv.smoke(&[]);
            assert_ran(&run, "it", edition, cached);
            assert_ran(&run, "root", edition, cached);
        }
        assert_eq!(uv.project.path("uv.lock").exists(), is_locked);
        assert!(!uv.project.path(".venv").exists());
    }
}

#[test]
#[ignore = "slow"]
fn a_uv_member_inside_another_is_installed_from_the_workspace_s_lock_file() {
    let root = "[tool.uv]\nworkspace.members = ['app', 'app/inner']";
    let files = [
        ("pyproject.toml", root),
        ("app/pyproject.toml", &python_project("app", "'idna'", "")),
        (
            "app/inner/pyproject.toml",
            &python_project("inner", "'six'", ""),
        ),
        ("app/inner/main.py", LISTS_PACKAGES),
        (
            "smoke.toml",
            "[[server]]\nname = 'it'\ndir = 'app/inner'\nrun = 'uv run main.py'",
        ),
    ];
    let uv = With::new("uv", Project::with(&files));
    uv.shell("uv lock");
    assert_ran(&uv.smoke(&[]), "it", "six;", BUILT);
    assert!(!uv.project.path("app/inner/uv.lock").exists());
}

#[test]
#[ignore = "slow"]
fn poetry_installs_what_it_locked_even_outside_package_mode() {
    let manifest = "[tool.poetry]\npackage-mode = false\ndependencies = { python = '^3.10', six = '>=1.15, <1.17' }";
    let files = [("app/pyproject.toml", manifest), ("app/main.py", SHOWS_SIX)];
    let uv = With::new("uv", project("run = 'poetry run python main.py'", &files));
    assert_ran(&uv.smoke(&[]), "it", "1.16.0", BUILT);
    assert_eq!(uv.project.path("app").read_dir().unwrap().count(), 2);
    uv.shell("uvx poetry add --lock six@1.15.0");
    uv.project.write("app/pyproject.toml", manifest);
    uv.smoke(&[])
        .assert_finds("^fail build.compile .*poetry.lock");
    uv.shell("uvx poetry lock");
    assert_ran(&uv.smoke(&[]), "it", "1.15.0", BUILT);
    assert_ran(&uv.smoke(&[]), "it", "1.15.0", CACHED);
    assert_ran(&uv.smoke(&["--deps", "latest"]), "it", "1.16.0", BUILT);
}

/// As pyenv's shim does where `.python-version` names a Python without the tool.
fn with_shim(project: &Project, name: &str) -> Run {
    project.script(
        &format!("bin/{name}"),
        &format!("echo 'pyenv: {name}: command not found' >&2; exit 127"),
    );
    run(project
        .command(&["smoke", "--json", "-"])
        .env("PATH", project.first_on_path("bin")))
}

#[test]
fn a_uv_that_cannot_run_is_passed_over() {
    let manifest = python_project("app", "", "");
    for (build, cached) in [("", BUILT), ("build = []", None)] {
        let files = [
            ("app/pyproject.toml", &*manifest),
            ("app/main.py", "raise SystemExit('edition 1')"),
        ];
        let project = project(&format!("run = 'uv run main.py'\n{build}"), &files);
        assert_ran(&with_shim(&project, "uv"), "it", "1", cached);
    }
}

#[test]
fn another_tool_that_cannot_run_is_not_the_code_s_fault() {
    let project = |build| {
        project(
            &format!("build = '{build}'\nrun = 'true'"),
            &[("app/a", "")],
        )
    };
    for build in ["maker all", "cd . && maker all"] {
        with_shim(&project(build), "maker")
            .assert_finds("^skip build.toolchain .*`maker` does not work: pyenv");
    }
    let project = project("maker all");
    project.script("bin/maker", "[ $1 = --version ] || misspelt");
    with_shim(&project, "other").assert_finds("^fail build.compile .*misspelt");
}

const SHOWS_MS: &str = "console.error('edition ' + require('ms/package.json').version)";

/// With a range in its manifest, of which the oldest is locked; and before that with no lock file.
fn assert_locks_with(package: &str, tool: &str, lock_file: &str) {
    let manifest = |range: &str| {
        let scripts =
            r#""scripts": {"build": "cp main.js out.cjs", "start": "true && node out.cjs"}"#;
        format!(r#"{{{scripts}, "dependencies": {{"ms": "{range}"}}}}"#)
    };
    let files = [
        ("app/package.json", &*manifest("2.1.1")),
        ("app/main.js", SHOWS_MS),
    ];
    let with = With::new(package, project("", &files));
    with.shell(&format!("{tool} install --lockfile-only"));
    let range = "2.1.1 - 2.1.2";
    with.project.write("app/package.json", manifest(range));
    with.shell(&format!("{tool} install --lockfile-only"));
    let lock = with.project.read(lock_file);
    assert_ran(&with.smoke(&[]), "it", "2.1.1", BUILT);
    assert_ran(&with.smoke(&[]), "it", "2.1.1", CACHED);
    assert_ran(&with.smoke(&["--deps", "latest"]), "it", "2.1.2", BUILT);
    with.project.write("app/package.json", manifest("2.1.3"));
    with.smoke(&[])
        .assert_finds("(?i)^fail build.compile .*lockfile");
    assert_eq!(with.project.read(lock_file), lock);

    with.shell(&format!(
        "npm pkg set packageManager={tool}@$({tool} --version)"
    ));
    remove(&with.project, lock_file);
    assert_ran(&with.smoke(&[]), "it", "2.1.3", BUILT);
    let left = with.project.path("app").read_dir().unwrap().flatten();
    let mut left = Vec::from_iter(left.map(|entry| entry.file_name()));
    left.sort();
    assert_eq!(left, ["main.js", "node_modules", "out.cjs", "package.json"]);
}

#[test]
#[ignore = "slow"]
fn bun_keeps_to_its_lock_file_and_leaves_none_behind() {
    assert_locks_with("bun@1", "bun", "app/bun.lock");
}

#[test]
#[ignore = "slow"]
fn pnpm_keeps_to_its_lock_file_and_leaves_none_behind() {
    assert_locks_with("pnpm@12", "pnpm", "app/pnpm-lock.yaml");
}

#[test]
#[ignore = "slow"]
fn prepare_is_run_for_the_package_and_for_a_git_dependency() {
    let library = r#"{"name": "lib", "version": "1.0.0", "main": "out.js", "scripts": {"prepare": "cp in.js out.js"}}"#;
    // npm cannot clone from a path with a space.
    let repository = tempfile::tempdir().unwrap();
    std::fs::write(repository.path().join("package.json"), library).unwrap();
    std::fs::write(repository.path().join("in.js"), "module.exports = 'a'").unwrap();
    let commit =
        "git init -q && git add . && git -c user.name=a -c user.email=a@a.test commit -qm a";
    assert_eq!(
        run(Command::new("sh")
            .args(["-c", commit])
            .current_dir(&repository))
        .code,
        0
    );
    let manifest = format!(
        r#"{{"main": "out.js", "dependencies": {{"lib": "git+file://{}"}},
        "scripts": {{"prepare": "cp main.js ready.js", "build": "cp ready.js out.js"}}}}"#,
        repository.path().display()
    );
    let files = [
        ("app/package.json", &*manifest),
        ("app/main.js", "console.error('edition 1' + require('lib'))"),
    ];
    let project = project("", &files);
    assert_runs(&project, "1a", BUILT);
    edit_unseen(&project, "app/main.js", "1", "2");
    assert_runs(&project, "2a", BUILT);
}

#[test]
fn go_builds_in_a_checkout_that_git_cannot_read() {
    let files = [
        (".git/HEAD", "damaged"),
        ("app/go.mod", "module app\ngo 1.22\n"),
        ("app/main.go", &go_main("", "1")),
    ];
    assert_runs(&project("", &files), "1", BUILT);
}

#[test]
fn no_other_main_package_stands_in_for_the_one_that_run_names() {
    for other in ["app/cmd/tool/main.go", "app/main.go"] {
        let files = [
            ("app/go.mod", "module app\ngo 1.22\n"),
            ("app/cmd/mcp/main.go", &go_main("", "1")),
            (other, &go_main("", "2")),
        ];
        let project = project("run = './bin/mcp'", &files);
        assert_runs(&project, "1", BUILT);
        remove(&project, "app/cmd/mcp");
        project
            .smoke(&[])
            .assert_finds("^fail build.entry .*no main package is named `mcp`");
        remove(&project, ".mcp-smoke");
        project.write("app/Makefile", "all:\n\tgo build -o bin/mcp ./cmd/tool");
        assert_runs(&project, "2", BUILT);
    }
}
