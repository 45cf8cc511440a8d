//! Tiny subjects that say which edition of their source is running, on stderr, and then exit.
//! The report of that early exit shows what was really started.

use std::fs::File;
use std::time::SystemTime;

use crate::support::{Project, Run};

pub const SERVER: &str = "[[server]]\nname = \"it\"\ndir = \"app\"\n";
pub const BUILT: Option<bool> = Some(false);
pub const CACHED: Option<bool> = Some(true);

/// A project whose one target is in `app`, with these further settings.
pub fn project(settings: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::with(files);
    project.write("smoke.toml", format!("{SERVER}{settings}\n"));
    project
}

#[track_caller]
pub fn assert_ran(run: &Run, name: &str, edition: &str, cached: Option<bool>) {
    let target = run.target(name);
    let said = format!("edition {edition}");
    assert!(
        target["checks"].to_string().contains(&said),
        "no {said}: {target:#}"
    );
    assert_eq!(target["build_cached"].as_bool(), cached, "{target:#}");
}

#[track_caller]
pub fn assert_runs(project: &Project, edition: &str, cached: Option<bool>) {
    assert_ran(&project.smoke(&[]), "it", edition, cached);
}

pub fn set_modified(project: &Project, name: &str, time: SystemTime) {
    let file = File::open(project.path(name)).unwrap();
    file.set_modified(time).unwrap();
}

/// Edits a file and puts its timestamp back.
pub fn edit_unseen(project: &Project, name: &str, from: &str, to: &str) {
    let time = project.path(name).metadata().unwrap().modified().unwrap();
    assert!(project.read(name).contains(from));
    project.write(name, project.read(name).replace(from, to));
    set_modified(project, name, time);
}

pub fn remove(project: &Project, name: &str) {
    let path = project.path(name);
    std::fs::remove_file(&path)
        .or_else(|_| std::fs::remove_dir_all(&path))
        .unwrap();
}

pub fn crate_manifest(name: &str, rest: &str) -> String {
    format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n{rest}\n")
}

pub fn rust_main(edition: &str) -> String {
    format!("fn main() {{\n    eprintln!(\"edition {{}}\", {edition});\n}}\n")
}

pub fn go_main(imports: &str, edition: &str) -> String {
    format!("package main\n{imports}\nfunc main() {{ println(\"edition\", {edition}) }}\n")
}

pub fn python_project(name: &str, dependencies: &str, rest: &str) -> String {
    format!(
        "[project]\nname = \"{name}\"\nversion = \"1\"\ndependencies = [{dependencies}]\n{rest}\n"
    )
}
