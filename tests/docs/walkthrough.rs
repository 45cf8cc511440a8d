//! The getting-started page, played from top to bottom on a server of the TypeScript SDK.

use crate::outputs::assert_shown;
use crate::reader::{binary, commit, shell};
use crate::samples::{Kind, of_page};
use crate::support::{Project, Run, read_repo, run};

pub const PAGE: &str = "docs/getting-started.md";

/// Each bug of the server: the check that finds it, its file, and the edit that mends it.
const BUGS: [[&str; 4]; 2] = [
    ["test.step", "notes/store.js", "notes.has", "notes.delete"],
    [
        "package.checkout",
        "notes/package.json",
        r#"["index.js"]"#,
        r#"["*.js"]"#,
    ],
];

#[test]
#[ignore = "installs and packs a server"]
fn each_step_prints_and_writes_what_the_page_shows() {
    let project = Project::new();
    project.script("bin/mcp-smoke", &binary());
    for name in ["package.json", "index.js", "store.js"] {
        project.write(
            &format!("notes/{name}"),
            read_repo(&format!("tests/docs/notes/{name}")),
        );
    }
    let type_in = |line: &str| run(&mut shell(&project, &format!("cd notes; {line}")));
    type_in("npm install --no-audit").assert_succeeded();
    if !crate::support::has_sandbox() {
        return;
    }
    let (mut last, mut bugs) = (None::<Run>, BUGS.iter());
    for (kind, sample) in of_page(PAGE) {
        match kind {
            Kind::ShellLine => {
                if sample.text.contains(" --base ") {
                    project.write("notes/.gitignore", "node_modules");
                    commit(&project, "notes");
                }
                let done = last.insert(type_in(&sample.text));
                if done.code != 0 {
                    let [check, file, from, to] = bugs.next().expect(&done.stdout);
                    assert!(done.stdout.contains(check), "{sample:?}{}", done.stdout);
                    project.write(file, project.read(file).replace(from, to));
                    sample.assert_succeeded(&type_in(&sample.text));
                }
            }
            Kind::Output => assert_shown(sample, last.as_ref().unwrap()),
            Kind::Config => {
                let config = project.read("notes/smoke.toml");
                if sample.text.starts_with("[[server]]") {
                    assert!(
                        config.contains(&sample.text),
                        "{sample:?}is not in:\n{config}"
                    );
                } else {
                    project.write("notes/smoke.toml", format!("{config}\n{}", sample.text));
                }
            }
            _ => {}
        }
    }
    assert_eq!(bugs.next(), None);
    assert!(
        project
            .path("notes/.github/workflows/mcp-smoke.yml")
            .exists()
    );
}
