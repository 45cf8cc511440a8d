//! Go, whose own cache goes by content and so can be trusted.

mod packaged;
mod programs;
mod records;

use std::collections::BTreeSet;

use std::path::{Path, PathBuf};

use super::kit::packaged::Packed;
use super::kit::sources::is_script;
use super::kit::{
    BuildError, Deps, Facts, Job, Language, Layout, Lookups, Made, Need, Packages, Program,
    Project, Signs, Source, Work, after, children, command, download, file_name, folder, holder,
    manifest, split_flags, state, word,
};
use crate::pattern::compiled;

const SDK: &str = "github.com/modelcontextprotocol/go-sdk";
const HINT: &str = "install Go from https://go.dev/dl/";
const MINIMUM: &str = "1.25";
const VALUED_FLAGS: &str = "-C -tags -ldflags -gcflags -mod -modfile -p";
/// Marks the option that names the program to build, where `run` is not `go run`.
const PROGRAM: &str = "program=";

pub struct Go;

impl Language for Go {
    fn facts(&self) -> Facts {
        Facts {
            title: "Go",
            names: &["go", "golang"],
            manifests: &["go.mod"],
            extensions: &["go"],
            starters: &["go"],
            installers: &["go"],
            runtimes: &["go"],
            makes_executables: true,
            variables: "GOFLAGS GOOS GOARCH GOAMD64 GOEXPERIMENT GOTOOLCHAIN GOROOT GOWORK GOENV \
                CGO_*",
            records: Some(records::records),
            ..Facts::default()
        }
    }

    fn signs(&self) -> Signs {
        programs::signs()
    }

    fn package_name(&self, dir: &Path) -> Option<String> {
        let text = manifest::text(&dir.join("go.mod"));
        Some(compiled!(r#"(?m)^module\s+"?([^\s"]+)"#).captures(&text)?[1].to_owned())
    }

    fn programs(&self, project: &Project) -> Vec<Program> {
        programs::programs(project)
    }

    fn imports(&self, file: &Path, code: &str, own: &Project, all: &Packages) -> Vec<PathBuf> {
        programs::imports(file, code, own, all)
    }

    fn survey(&self, dir: &Path, _lookups: &Lookups) -> Layout {
        let module = holder(dir, "go.mod").unwrap_or_else(|| dir.to_path_buf());
        let work = match std::env::var("GOWORK").unwrap_or_default().as_str() {
            "off" => None,
            "" | "auto" => holder(dir, "go.work").map(|root| root.join("go.work")),
            file => Some(PathBuf::from(file)),
        };
        let shared = work.as_deref().map(local_modules).unwrap_or_default();
        let modules = manifest::reachable([&module], |module| {
            [local_modules(&module.join("go.mod")), shared.clone()].concat()
        });
        let trees = modules
            .into_iter()
            .map(|it| Source::Workspace(it, "go.mod".into()));
        let work_files = work
            .iter()
            .flat_map(|file| [file.clone(), file.with_extension("work.sum")]);
        let text = manifest::text(&module.join("go.mod"));
        let asked = text
            .lines()
            .find_map(|line| line.trim().strip_prefix("go ")?.split_whitespace().next());
        Layout {
            sources: trees.chain(work_files.map(Source::File)).collect(),
            homes: [module].into(),
            settings: vec![state::user_folder("XDG_CONFIG_HOME", ".config").join("go/env")],
            needs: vec![Need {
                question: Some("version"),
                ..Need::new("go", asked.or(Some(MINIMUM)), HINT)
            }],
            ..Layout::default()
        }
    }

    fn options(&self, run: &[String]) -> Vec<String> {
        match (go_run(run), run.first()) {
            (Some((options, _)), _) => options.to_vec(),
            (None, Some(program)) => vec![format!("{PROGRAM}{}", file_name(Path::new(program)))],
            (None, None) => Vec::new(),
        }
    }

    fn fetch<'a>(&self, job: &'a Job) -> Work<'a, ()> {
        Box::pin(async { go(job, &["list", "-e", "-deps", "./..."]).await.map(drop) })
    }

    fn build<'a>(&self, job: &'a Job) -> Work<'a, Made> {
        Box::pin(build(job))
    }

    fn pack<'a>(&self, job: &'a Job) -> Work<'a, Packed> {
        Box::pin(packaged::pack(job))
    }

    fn command(&self, run: &[String], dir: &Path, made: &Made) -> Result<Vec<String>, BuildError> {
        let arguments = match (go_run(run), run) {
            _ if !made.is_known => return Ok(run.to_vec()),
            (Some((_, arguments)), _) => arguments,
            // `./server` means the product, whatever an earlier `go build -o` left there.
            (None, [program, arguments @ ..])
                if program.contains('/')
                    && Path::new(program).is_relative()
                    && !is_script(&dir.join(program)) =>
            {
                let name = file_name(Path::new(program));
                let product = made.programs.get(made.default.as_deref().unwrap_or(name));
                let message = format!(
                    "no main package is named `{name}`; name the package, as in run = \"go run ./cmd/server\""
                );
                return Ok([product.ok_or(BuildError::NoEntry { message })?, arguments].concat());
            }
            (None, _) => return Ok(run.to_vec()),
        };
        Ok([&made.entry()?, arguments].concat())
    }
}

/// The flags and packages of a `go run` of local code, and the program's arguments.
fn go_run(run: &[String]) -> Option<(&[String], &[String])> {
    let words = after(run, "go", "run")?;
    let (flags, rest) = split_flags(words, VALUED_FLAGS);
    let files = rest.iter().take_while(|word| word.ends_with(".go")).count();
    let is_local = !rest.first()?.contains('@') && !flags.iter().any(|flag| flag == "-C");
    is_local.then(|| words.split_at(flags.len() + files.max(1)))
}

/// The modules on this machine that a go.mod or go.work names, as in `replace` and `use`.
fn local_modules(file: &Path) -> Vec<PathBuf> {
    let text = manifest::text(file);
    let words = compiled!(r#"//.*|"[^"]*"|`[^`]*`|[^\s()]+"#).find_iter(&text);
    let paths = words.map(|it| folder(file).join(it.as_str().trim_matches(['"', '`'])));
    paths.filter(|dir| dir.join("go.mod").is_file()).collect()
}

async fn go(job: &Job<'_>, words: &[&str]) -> Result<String, BuildError> {
    let mut words = [&["go"], words].concat();
    // `go run` does not ask git about the checkout either, which fails in some.
    if ["build", "list"].contains(&words[1]) {
        words.insert(2, "-buildvcs=false");
    }
    let output = download(command(words, job.dir)).await;
    output.map_err(|error| error.or_missing(&["(running go ", "toolchain not available"], HINT))
}

async fn build(job: &Job<'_>) -> Result<Made, BuildError> {
    if job.is_scratch() {
        change_dependencies(job).await?;
    }
    let mut made = Made::default();
    match job.steps {
        Some(steps) => job.run_steps(steps, &[]).await?,
        None => {
            let staging = job.staging()?;
            let output = format!("{}/", word(staging.path()));
            let (selection, stands_in) = selection(job).await?;
            let mut words = vec!["build", "-o", &output];
            words.extend(selection.iter().map(String::as_str));
            if selection.is_empty() {
                words = vec!["build", "./..."];
            }
            go(job, &words).await?;
            made.read = embedded(job, &selection).await?;
            job.adopt(&children(staging.path()), &mut made)?;
            made.default = made.programs.keys().next().filter(|_| stands_in).cloned();
        }
    }
    let format = "{{with .Replace}}{{.Version}}{{else}}{{.Version}}{{end}}";
    let version = job.ask(["go", "list", "-m", "-f", format, SDK]).await;
    made.sdk = version.and_then(|it| Some((SDK.to_owned(), it.strip_prefix('v')?.to_owned())));
    let root = job.ask(["go", "env", "GOROOT"]).await;
    made.kept
        .extend(root.map(|root| Path::new(&root).join("VERSION")));
    Ok(made)
}

/// What to build: what `go run` would, or the program that `run` names, or the folder's own
/// main package, or every one below it. Says too whether that is one program which `run` may mean.
async fn selection(job: &Job<'_>) -> Result<(Vec<String>, bool), BuildError> {
    let options = job.options;
    let program = options.first().and_then(|it| it.strip_prefix(PROGRAM));
    if program.is_none() && !options.is_empty() {
        return Ok((options.to_vec(), false));
    }
    let format = r#"{{if eq .Name "main"}}{{.ImportPath}} {{.Dir}}{{end}}"#;
    let listing = go(job, &["list", "-e", "-f", format, "./..."]).await?;
    let mains = Vec::from_iter(listing.lines().filter_map(|line| line.split_once(' ')));
    let named = mains.iter().find(|it| it.0.rsplit('/').next() == program);
    let own = mains.iter().find(|(_, dir)| Path::new(dir) == job.dir);
    let chosen = named.or(own).map_or(&mains[..], std::slice::from_ref);
    // Once `run` has meant a package by its name, no other takes its place.
    let mark = job.folder.join("named");
    if named.is_some() {
        state::write(&mark, "")?;
    }
    let stands_in = match (program, chosen) {
        (Some(name), [(_, dir)]) => {
            named.is_some() || !mark.exists() && is_built_as(job.dir, dir.as_ref(), name)
        }
        _ => false,
    };
    Ok((
        chosen.iter().map(|main| main.0.to_owned()).collect(),
        stands_in,
    ))
}

/// Whether the project in `dir` gives the product of `package` this other name.
fn is_built_as(dir: &Path, package: &Path, name: &str) -> bool {
    let path = manifest::relative(dir, package);
    let has_word = |text: &str, wanted| {
        text.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c))
            .any(|word| word == wanted)
    };
    let links = |file: &PathBuf| {
        let text = manifest::text(file);
        text.contains("go build") && text.contains(&path) && has_word(&text, name)
    };
    let module = Go.package_name(dir).unwrap_or_default();
    package == dir
        || [dir, module.as_ref()].map(file_name).contains(&name)
        || children(dir).iter().filter(|it| it.is_file()).any(links)
}

/// Embedded files, which git may ignore, or their folders.
async fn embedded(job: &Job<'_>, selection: &[String]) -> Result<Vec<Source>, BuildError> {
    let format = "{{if not (or .Standard (and .Module .Module.Version (not .Module.Replace)))}}\
        {{range .EmbedFiles}}{{$.Dir}}\t{{.}}\n{{end}}{{end}}";
    let mut words = vec!["list", "-e", "-deps", "-f", format];
    words.extend(selection.iter().map(String::as_str));
    let listing = go(job, &words).await?;
    let files = listing.lines().filter_map(|line| line.split_once('\t'));
    let tops = files.filter_map(|(dir, file)| Some(Path::new(dir).join(file.split('/').next()?)));
    Ok(Vec::from_iter(BTreeSet::from_iter(
        tops.map(Source::Listed),
    )))
}

async fn change_dependencies(job: &Job<'_>) -> Result<(), BuildError> {
    // A module that `replace` names by an absolute path is the user's own, and no copy.
    for module in job.layout.homes.iter().filter(|home| job.may_edit(home)) {
        let _ = std::fs::remove_dir_all(module.join("vendor"));
    }
    let Deps::Sdk(version) = job.deps else {
        return go(job, &["get", "-u", "./..."]).await.map(drop);
    };
    if go(job, &["list", "-m", SDK]).await.is_ok() {
        let release = format!("{SDK}@v{}", version.trim_start_matches('v'));
        go(job, &["get", &release]).await?;
        // That release may import packages whose sums go.sum lacks.
        go(job, &["get", "./..."]).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workspace_is_read_however_it_is_written() {
        let root = tempfile::tempdir().unwrap();
        for name in ["app", "lib", "old"] {
            crate::files::replace(&root.path().join(name).join("go.mod"), b"").unwrap();
        }
        let file = root.path().join("go.work");
        for uses in [
            "use (\r\n\tapp\r\n\t./lib // old\r\n)",
            "use \"./app\"\nuse lib/",
        ] {
            std::fs::write(&file, format!("go 1.22\n{uses}")).unwrap();
            let modules = local_modules(&file);
            assert_eq!(
                Vec::from_iter(modules.iter().map(|dir| file_name(dir))),
                ["app", "lib"]
            );
        }
    }
}
