//! `smoke --base`, on real repositories. What counts as a difference is tested on data, beside the code.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::bent::{PYTHON, source};
use crate::support::{Project, Run, has_sandbox, outside_ci, run};

const NOTES: &str = "
    notes = {}
    def tools(self):
        text = {'type': 'string'}
        return [tool('create_note', obj(title=text, body=text), None), tool('get_note', obj(id=text), None), tool('get_total', obj(), None)]
    def call(self, name, a):
        import uuid
        say = lambda text: {'content': [{'type': 'text', 'text': text}]}
        if name == 'create_note':
            id = uuid.uuid4().hex
            self.notes[id] = a['title'] + ' / ' + a['body']
            return say(json.dumps({'id': id, 'at': time.time(), 'home': os.getcwd()}))
        if name == 'get_note': return say(self.notes[a['id']]) if a['id'] in self.notes else refusal('no such note')
        return say(json.dumps({'total': 3, 'unit': 'notes'}))";

struct Repository {
    project: Project,
    cache: Project,
}

fn git(project: &Project, words: &[&str]) -> String {
    let mut command = outside_ci("git");
    command.args([
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "protocol.file.allow=always",
    ]);
    let done = run(command.args(words).current_dir(project.path("")));
    done.assert_succeeded().stdout.clone()
}

fn commit_all(project: &Project) {
    git(project, &["init", "-q", "-b", "main"]);
    git(project, &["add", "-A"]);
    git(project, &["commit", "-qm", "Start"]);
}

fn config(script: &str, keys: &str) -> String {
    format!(
        "[[server]]\nname = 's'\nrun = {}\n{keys}",
        json!([&*PYTHON, "-BS", script])
    )
}

impl Repository {
    fn new(body: &str, keys: &str) -> Self {
        Self::of(Project::with(&[
            ("s.py", &source("Server", body)),
            ("smoke.toml", &config("s.py", keys)),
        ]))
    }

    fn of(project: Project) -> Self {
        commit_all(&project);
        Self {
            project,
            cache: Project::new(),
        }
    }

    fn edit(&self, file: &str, old: &str, new: &str) -> &Self {
        let text = self.project.read(file);
        assert!(text.contains(old), "no {old} in {file}");
        self.project.write(file, text.replace(old, new));
        self
    }

    fn run(&self, flags: &[&str]) -> Run {
        run(self
            .project
            .command(&["smoke"])
            .args(flags)
            .env("MCP_SMOKE_CACHE_DIR", self.cache.path("")))
    }

    fn compare(&self, flags: &[&str]) -> Run {
        self.run(&[&["--json=-", "--base=main"], flags].concat())
    }

    /// The name, time and content of each file, those of Git included.
    fn files(&self) -> Vec<String> {
        let entries = ignore::WalkBuilder::new(self.project.path(""))
            .standard_filters(false)
            .build();
        let files = entries
            .map(|entry| entry.unwrap().into_path())
            .filter(|path| path.is_file());
        let mut files = Vec::from_iter(files.map(|path| {
            format!(
                "{path:?} {:?} {:?}",
                path.metadata().unwrap().modified(),
                std::fs::read(&path)
            )
        }));
        files.sort();
        files
    }
}

const TOTAL: &str = "warn base.changed get_total: content.0..total was 3, and is now 4";
const CALLED: &str = "except = { create_note = 'it writes', get_note = 'it needs a note' }\n";

#[test]
fn a_swap_shows_among_random_ids_times_and_paths_and_no_file_is_touched() {
    if !has_sandbox() {
        return;
    }
    let repository = Repository::new(NOTES, "sandbox = true");
    let same = repository
        .edit("s.py", "notes = {}", "notes = dict()")
        .compare(&[]);
    assert!(
        same.assert_clean().stdout.contains("no difference; "),
        "{same:?}"
    );
    repository.edit(
        "s.py",
        "a['title'] + ' / ' + a['body']",
        "a['body'] + ' / ' + a['title']",
    );
    let before = repository.files();
    repository.compare(&[]).assert_only(&["warn base.changed get_note: .*before: alpha / Bravo\n  after:  Bravo / alpha\n.*Smoke-Accept: get_note"]);
    assert_eq!(repository.files(), before);
}

#[test]
fn a_change_behind_an_optional_argument_shows() {
    if !has_sandbox() {
        return;
    }
    let body = NOTES
        .replace(
            "'get_total', obj()",
            "'get_total', {'type': 'object', 'properties': {'all': {'type': 'boolean'}}}",
        )
        .replace("'total': 3", "'total': 3 if a.get('all') else 0");
    let repository = Repository::new(&body, &format!("sandbox = true\n{CALLED}"));
    repository
        .edit("s.py", "'total': 3", "'total': 4")
        .compare(&[])
        .assert_only(&[&format!(r#"{TOTAL}\ncall: get_total ."all":true"#)]);
}

#[test]
fn a_stored_base_is_not_started_again_and_gives_the_verdict_of_a_fresh_one() {
    let starts = Project::with(&[("log", "")]);
    let logging = format!(
        "{NOTES}\n    open({:?}, 'a').write('x')",
        starts.path("log")
    );
    let repository = Repository::new(&logging, CALLED);
    for expected in ["xx", "xxx"] {
        repository.compare(&[]).assert_clean();
        assert_eq!(starts.read("log"), expected);
    }
    let stored = repository
        .edit("s.py", "'total': 3", "'total': 4")
        .compare(&[]);
    assert_eq!(
        stored.assert_only(&[TOTAL]).problems(),
        repository.compare(&["--no-cache"]).problems()
    );
}

#[test]
fn a_break_fails_until_a_flag_or_a_trailer_accepts_it_and_every_report_lists_it() {
    let repository = Repository::new(NOTES, CALLED);
    git(&repository.project, &["switch", "-qc", "change"]);
    repository.edit("s.py", ", 'unit': 'notes'", "");
    repository
        .compare(&[])
        .assert_only(&["fail base.broke get_total: content.0..unit is gone"]);
    repository.compare(&["--accept=s"]).assert_clean();
    git(
        &repository.project,
        &[
            "commit",
            "-qam",
            "Drop the unit\n\nsmoke-accept: other, get_total",
        ],
    );
    let mut command = repository
        .project
        .command(&["smoke", "--base=main", "--html=report.html"]);
    command
        .env("MCP_SMOKE_CACHE_DIR", repository.cache.path(""))
        .env("GITHUB_ACTIONS", "true");
    let shown = run(command.env("GITHUB_STEP_SUMMARY", repository.project.path("summary.md")));
    for report in [
        &shown.assert_succeeded().stdout,
        &repository.project.read("summary.md"),
        &repository.project.read("report.html"),
    ] {
        assert!(
            report.contains("accepted: content") && report.contains(".unit is gone"),
            "{report}"
        );
    }
}

#[test]
fn a_server_that_no_longer_starts_fails_whatever_it_says_and_a_base_that_does_not_is_a_skip() {
    let dying = "notes = sys.exit('Error: getaddrinfo ENOTFOUND db.example.test')";
    let repository = Repository::new(NOTES, CALLED);
    let broken = repository.edit("s.py", "notes = {}", dying).compare(&[]);
    assert_eq!(
        broken
            .assert_finds("^fail base.broke : the server started on the base")
            .code,
        1
    );
    git(&repository.project, &["commit", "-qam", "Break it"]);
    repository
        .edit("s.py", dying, "notes = {}")
        .compare(&[])
        .assert_only(&["skip base.changed : .*the base does not start"]);
}

#[test]
fn outside_the_sandbox_a_tool_that_writes_is_called_once_and_never_on_the_base() {
    let data = Project::with(&[("log", "")]);
    let writing = NOTES.replace(
        "id = uuid",
        &format!("open({:?}, 'a').write('x'); id = uuid", data.path("log")),
    );
    let keys = "args.create_note = { title = 'a', body = 'b' }\nexcept.get_note = 'no'\n\
                [[server.test]]\nname = 't'\nsteps = [{ call = 'create_note', args = { title = 'a', body = 'b' } }]";
    let repository = Repository::new(&writing, keys);
    repository
        .edit("s.py", "'total': 3", "'total': 4")
        .compare(&[])
        .assert_only(&[
            TOTAL,
            "skip base.changed create_note: .*not called on the base",
        ]);
    assert_eq!(
        data.read("log"),
        "xx",
        "once for `args`, and once for the test"
    );
}

#[test]
fn the_whole_result_of_a_step_is_compared_whatever_it_asserts() {
    let body = NOTES.replace("'total': 3", "'total': 3 if a else 0");
    let keys = format!(
        "{CALLED}[[server.test]]\nname = 't'\nsteps = [{{ call = 'get_total', args = {{ all = true }}, contains = 'notes' }}]"
    );
    let repository = Repository::new(&body, &keys);
    repository
        .edit("s.py", "'total': 3", "'total': 4")
        .compare(&[])
        .assert_only(&[&format!("{TOTAL}\ntest \"t\", step 1")]);
}

#[test]
fn a_subfolder_of_a_worktree_is_built_with_its_own_submodule_and_the_untracked_settings() {
    let library = Project::with(&[("total", "3")]);
    commit_all(&library);
    let body = NOTES.replace(
        "'total': 3",
        "'total': int(open('built').read()), 'mode': open('.env').read()",
    );
    let keys = format!("build = 'cp ../lib/total built'\n{CALLED}");
    let files = [
        ("app/s.py", &*source("Server", &body)),
        ("app/smoke.toml", &config("s.py", &keys)),
        (".gitignore", "built\n.env\n"),
    ];
    let first = Repository::of(Project::with(&files));
    git(
        &first.project,
        &[
            "submodule",
            "add",
            "-q",
            library.path("").to_str().unwrap(),
            "lib",
        ],
    );
    git(&first.project, &["commit", "-qm", "Add the library"]);
    let second = Repository {
        project: Project::new(),
        cache: Project::new(),
    };
    git(
        &first.project,
        &[
            "worktree",
            "add",
            "-q",
            "-b",
            "change",
            second.project.path("").to_str().unwrap(),
        ],
    );
    git(&second.project, &["submodule", "update", "-q", "--init"]);
    second
        .project
        .write("lib/total", "4")
        .write("app/.env", "MODE=plain");
    let before = first.files();
    second
        .compare(&["--config=app", "--shard=1/1"])
        .assert_only(&[TOTAL]);
    assert_eq!(first.files(), before);
    let cached = ignore::WalkBuilder::new(second.cache.path(""))
        .standard_filters(false)
        .build();
    assert!(!cached.flatten().any(|entry| entry.file_name() == ".env"));
}

#[test]
fn a_command_with_an_absolute_path_starts_the_code_of_the_base() {
    let repository = Repository::new(NOTES, CALLED);
    let script = dunce::canonicalize(repository.project.path("s.py")).unwrap();
    repository
        .project
        .write("smoke.toml", config(script.to_str().unwrap(), CALLED));
    repository
        .edit("s.py", "'total': 3", "'total': 4")
        .compare(&[])
        .assert_only(&[TOTAL]);
}

#[test]
fn an_editable_install_or_a_search_path_does_not_lead_the_base_to_the_working_tree() {
    let files = [
        ("src/notes.py", &*source("Server", NOTES)),
        (".gitignore", ".venv\n"),
    ];
    let repository = Repository::of(Project::with(&files));
    let project = &repository.project;
    run(outside_ci(&*PYTHON)
        .args(["-m", "venv", "--without-pip"])
        .arg(project.path(".venv")))
    .assert_succeeded();
    project.write(
        "smoke.toml",
        format!("[[server]]\nname = 's'\nrun = '.venv/bin/python -B -m notes'\n{CALLED}"),
    );
    repository.edit("src/notes.py", "'total': 3", "'total': 4");
    let sources = dunce::canonicalize(project.path("src")).unwrap();
    let mut command = project.command(&["smoke", "--json=-", "--base=main"]);
    run(command
        .env("MCP_SMOKE_CACHE_DIR", repository.cache.path(""))
        .env("PYTHONPATH", &sources))
    .assert_only(&[TOTAL]);
    let version = std::fs::read_dir(project.path(".venv/lib"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    std::fs::write(
        version.path().join("site-packages/notes.pth"),
        sources.to_str().unwrap(),
    )
    .unwrap();
    repository.compare(&["--no-cache"]).assert_only(&[TOTAL]);
}

#[test]
fn the_time_of_a_file_is_no_change_and_a_comparison_with_itself_says_so() {
    let repository = Repository::new(
        &NOTES.replace("'total': 3", "'total': os.stat('smoke.toml').st_mtime"),
        CALLED,
    );
    let config = std::fs::File::open(repository.project.path("smoke.toml")).unwrap();
    config.set_modified(std::time::UNIX_EPOCH).unwrap();
    let is_said = |run: Run| run.assert_clean().stdout.contains("that very commit");
    assert!(is_said(repository.compare(&[])));
    assert!(!is_said(
        repository
            .edit("s.py", "notes = {}", "notes = dict()")
            .compare(&[])
    ));
}

#[test]
fn the_base_is_not_built_in_a_target_folder_that_the_working_tree_uses() {
    let manifest = "[package]\nname = 'launcher'\nversion = '0.1.0'\nedition = '2021'";
    let main = format!(
        "fn main() {{ std::process::Command::new({:?}).args([\"-BS\", \"s.py\"]).env(\"TOTAL\", \"3\").status().unwrap(); }}",
        *PYTHON
    );
    let server = source(
        "Server",
        &NOTES.replace("'total': 3", "'total': int(os.environ['TOTAL'])"),
    );
    let config = format!("[[server]]\nname = 's'\n{CALLED}");
    let files = [
        ("Cargo.toml", manifest),
        ("src/main.rs", &main),
        ("s.py", &server),
        ("smoke.toml", &config),
    ];
    let (repository, shared) = (Repository::of(Project::with(&files)), Project::new());
    let mut command = repository
        .edit("src/main.rs", "\"3\"", "\"4\"")
        .project
        .command(&["smoke", "--json=-", "--base=main"]);
    command.env("MCP_SMOKE_CACHE_DIR", repository.cache.path(""));
    run(command.env("CARGO_TARGET_DIR", shared.path(""))).assert_only(&[TOTAL]);
    let depends_on_base = |entry: ignore::DirEntry| {
        std::fs::read_to_string(entry.path()).is_ok_and(|text| text.contains("/bases/"))
    };
    assert!(shared.path("debug/launcher").exists());
    assert!(
        !ignore::WalkBuilder::new(shared.path(""))
            .standard_filters(false)
            .build()
            .flatten()
            .any(depends_on_base)
    );
}

#[test]
fn a_live_upstream_is_asked_once_and_its_reply_serves_both_sides() {
    let (listener, asked) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        Arc::new(AtomicUsize::new(0)),
    );
    let keys = format!(
        "upstream = 'api'\n{CALLED}[upstream.api]\nurl = 'http://{}'\nenv = 'API'",
        listener.local_addr().unwrap()
    );
    let counter = asked.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .find(String::is_empty);
            let count = counter.fetch_add(1, Ordering::SeqCst);
            let _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\ncontent-length: 1\r\nconnection: close\r\n\r\n{count}"
            );
        }
    });
    let body = NOTES.replace("'total': 3", "'total': json.load(__import__('urllib.request').request.urlopen(os.environ['API'] + '/total?of=notes'))");
    let repository = Repository::new(&body, &keys);
    repository.edit("s.py", "?of=notes", "?of=all").compare(&[]).assert_only(&[
        r#"warn base.changed get_total: upstream requests.0..query.of had "notes", and now has "all"\n[^\n]*\n  before: notes\n  after:  all\nIf"#,
    ]);
    assert_eq!(asked.load(Ordering::SeqCst), 1);
}

#[test]
fn a_base_that_cannot_be_found_gets_the_command_that_fetches_it() {
    let origin = Repository::new(NOTES, CALLED);
    git(&origin.project, &["switch", "-qc", "change"]);
    git(
        &origin.project,
        &["commit", "-q", "--allow-empty", "-m", "More"],
    );
    let clone = Repository {
        project: Project::new(),
        cache: Project::new(),
    };
    git(
        &clone.project,
        &[
            "clone",
            "-q",
            "--depth=1",
            &format!("file://{}", origin.project.path("").display()),
            ".",
        ],
    );
    for (base, said) in [
        ("HEAD~", "git fetch --unshallow\n"),
        ("--all", "is no branch"),
        ("origin/main", "git fetch --unshallow origin "),
    ] {
        let refused = clone.run(&[&format!("--base={base}")]);
        assert!(
            refused.code == 2 && refused.stderr.contains(said),
            "{refused:?}"
        );
    }
    let refused = clone.run(&["--base=origin/main"]).stderr;
    let advice = shlex::split(refused.lines().nth(1).unwrap()).unwrap();
    git(
        &clone.project,
        &Vec::from_iter(advice[1..].iter().map(String::as_str)),
    );
    clone
        .run(&["--json=-", "--base=origin/main"])
        .assert_clean();
    assert!(
        clone
            .run(&["--base=main"])
            .stderr
            .contains("use `--base origin/main`")
    );
}
