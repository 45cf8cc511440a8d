//! A secret that one part of a run recognises is masked in all that the run writes.

use serde_json::json;

use crate::support::bent::PYTHON;
use crate::support::{Origin, Project, repo, run};

const SECRET: &str = "Zq8madeUpVal9x7Kp2";

#[test]
fn a_secret_is_masked_wherever_it_was_given() {
    let server = format!("{} server.py", *PYTHON);
    for (command, more, dotenv) in [
        (format!("API_KEY={SECRET} {server}"), "", ""),
        (format!("cd . && {server} --token $PLAIN"), "", ""),
        (server.clone(), "env.DB = 'host=db password=${PLAIN}'", ""),
        (server.clone(), "args.other = { hmac = 'SECRET' }", ""),
        (server.clone(), "", "API_KEY=SECRET"),
    ] {
        let config = format!("[[server]]\nname = 's'\nrun = '{command}'\n{more}");
        let project = Project::with(&[
            ("smoke.toml", &config.replace("SECRET", SECRET)),
            (".env", &dotenv.replace("SECRET", SECRET)),
            (
                "server.py",
                &format!("raise SystemExit('cannot use {SECRET}')"),
            ),
        ]);
        let mut smoke = project.command(&["smoke", "--json", "-"]);
        let ran = run(smoke.env("PLAIN", SECRET));
        ran.assert_finds(r"cannot use \[redacted\]");
        assert!(!ran.stdout.contains(SECRET), "{config}");
    }
}

#[test]
fn a_key_that_only_the_upstream_is_sent_is_in_no_file() {
    let origin = Origin::start(&["200"]);
    let script = json!(repo("tests/subjects/upstream_server.py"));
    let project = Project::with(&[("start.sh", &format!("API_KEY={SECRET} exec \"$@\""))]);
    let url = &origin.url;
    let config = |server: &str| {
        format!(
            "[upstream.api]\nurl = '{url}'\nenv = 'API_BASE'\nfixtures = 'fixtures'\n\
         [[server]]\nname = 's'\nrun = ['sh', 'start.sh', 'python3', {script}, '{server}', '{url}']\n\
         upstream = 'api'\nsnapshot = 'snapshot'"
        )
    };
    project.write("smoke.toml", config("careful"));
    project
        .smoke(&[
            "--upstream=record",
            "--update-snapshots",
            "--html=report.html",
        ])
        .assert_clean();
    let written = ignore::Walk::new(project.path("")).map(|entry| entry.unwrap().into_path());
    let written = written.filter(|path| path.is_file() && !path.ends_with("start.sh"));
    let written: String = written
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect();
    assert!(written.contains("key=REDACTED") && !written.contains(SECRET));

    project.write("smoke.toml", config("tells-its-key"));
    project.smoke(&[]).assert_finds(r"using \[redacted\]");
}
