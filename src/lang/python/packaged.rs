//! The sdist, a wheel made from that, and a fresh environment with the wheel in it.

use std::path::{Path, PathBuf};

use super::environment::{BIN, Environment, NO_PYTHON, SDK};
use super::options::Options;
use super::project::{PYPROJECT, Pyproject, is_package, name_in, package_name, script_named};
use super::uv::{self, PYTHON_HINT};
use crate::json::entries;
use crate::lang::kit::manifest::{self, strings};
use crate::lang::kit::packaged::{Nameless, Packed, Shipped, Start, Suspect, product, unpack};
use crate::lang::kit::{BuildError, Job, Made, download, extension, file_name, state, word};
use crate::pattern::compiled;

/// How code for the SDK's first version dies on a later one.
const OLD_API: &str = r"(?:Import|ModuleNotFound)Error: .*'mcp[.']|AttributeError: (?:module 'mcp[.']|'(?:MCP)?Server' object)|TypeError: (?:MCP)?Server\.";

pub async fn pack(job: &Job<'_>) -> Result<Packed, BuildError> {
    let (project, options) = (
        Pyproject::around(job.dir, job.lookups),
        Options(job.options),
    );
    let chosen = options.values("--package").pop().map(package_name);
    let member = chosen.and_then(|name| project.members.get(&name));
    let dir = member.unwrap_or(&project.dir).clone();
    if let Some(why) = unpublished(&dir) {
        return Ok(Err(why.to_owned()));
    }
    if job.steps.is_some() {
        super::build(job).await?;
    }
    let local = Pyproject::around(&dir, job.lookups).local;
    let environment = Environment {
        job,
        venv: job.folder.join("venv"),
        private_uv: uv::provide(&project.dir).await?,
        project,
    };
    environment.create("").await?;
    let own = job.folder.join("dist");
    let wheel = build(&environment, &dir, &own).await?;
    let contents = job.folder.join("contents");
    unpack(&product(&own, ".tar.gz")?, &contents).await?;
    let metadata = manifest::text(&contents.join("PKG-INFO"));
    refuse_addresses(&metadata)?;
    let is_sibling = |other: &&PathBuf| {
        **other != dir && (name_in(other).is_some() || is_package(&pyproject(other), other))
    };
    let (mut pins, mut unbuilt, mut private) = (String::new(), None, Vec::new());
    for (number, sibling) in local.iter().filter(is_sibling).enumerate() {
        match build(&environment, sibling, &own.join(number.to_string())).await {
            Ok(wheel) => {
                pins += &format!("{}\n", requirement(&wheel, &[]));
                private.extend(is_private(sibling).then(|| distribution(&wheel)));
            }
            // It may be for development only. If not, no stranger's package of its name may stand in.
            Err(error) => {
                pins.extend(name_in(sibling).map(|name| format!("{name}<0\n")));
                unbuilt = Some(error);
            }
        }
    }
    state::write(&job.folder.join("siblings.txt"), pins)?;
    let toml = pyproject(&dir);
    let wanted = requirement(&wheel, &options.extras(&toml));
    let mut spec = environment.command(&["uv", "pip", "install", "-c", "siblings.txt", &wanted])?;
    // Away from the project, whose overrides and sources its users do not have.
    spec.dir = job.folder.to_owned();
    let installed = download(spec).await;
    installed.map_err(|error| unbuilt.unwrap_or(error).or_missing(&NO_PYTHON, PYTHON_HINT))?;
    let mut shipped = describe(&environment, &distribution(&wheel));
    shipped.contents = contents;
    let installed = environment.installed();
    let needed = installed.iter().map(|(name, ..)| package_name(name));
    let needed = needed.filter(|name| private.contains(name));
    shipped.private_siblings = needed.map(|name| name.replace('_', "-")).collect();
    shipped.made.default = script_named(&shipped.made, &shipped.name);
    let name = shipped.name.replace('_', "-");
    shipped.nameless = shipped.made.default.is_none().then(|| Nameless {
        tried: format!("uvx {name}"),
        needed: format!("uvx --from {name}"),
    });
    let tools = [
        &toml["dependency-groups"],
        &toml["tool"]["uv"]["dev-dependencies"],
    ];
    let poetry = &toml["tool"]["poetry"];
    let groups = entries(&poetry["group"]).map(|(_, group)| &group["dependencies"]);
    let of_poetry = groups
        .chain([&poetry["dev-dependencies"]])
        .flat_map(entries);
    let tools = tools.into_iter().flat_map(strings);
    let tools = tools
        .chain(of_poetry.map(|(name, _)| name.as_str()))
        .map(package_name);
    let suspects = tools.map(|name| Suspect::undeclared(&name, "a dependency group"));
    shipped.suspects.extend(suspects);
    Ok(Ok(shipped))
}

/// PyPI refuses such a package, even for an extra.
fn refuse_addresses(metadata: &str) -> Result<(), BuildError> {
    let direct = compiled!(r"^Requires-Dist: ([\w.-]+)[^@;]*@ *(file:)?");
    let mut headers = metadata.lines().take_while(|line| !line.is_empty());
    let Some(found) = headers.find_map(|line| direct.captures(line)) else {
        return Ok(());
    };
    let address = found.get(2).map_or("a URL", |_| "a path on this machine");
    Err(BuildError::failed(format!(
        "the package requires `{}` by {address}, which PyPI refuses; require it by name and version",
        &found[1]
    )))
}

fn pyproject(dir: &Path) -> serde_json::Value {
    manifest::toml(&dir.join(PYPROJECT))
}

fn is_private(dir: &Path) -> bool {
    let toml = pyproject(dir);
    let tables = [&toml["project"], &toml["tool"]["poetry"]];
    let mut classifiers = tables
        .iter()
        .flat_map(|table| strings(&table["classifiers"]));
    let older = ["setup.py", "setup.cfg"].map(|name| manifest::text(&dir.join(name)));
    classifiers.any(|classifier| classifier.starts_with("Private ::"))
        || compiled!(r"(?m)^[^#\n]*Private ::").is_match(&older.join("\n"))
}

fn unpublished(dir: &Path) -> Option<&'static str> {
    if !is_package(&pyproject(dir), dir) {
        Some("the project has no `[build-system]`, or says that it is not a package")
    } else if is_private(dir) {
        Some("the project has a `Private ::` classifier")
    } else {
        None
    }
}

/// Returns the wheel, which uv makes from the sdist.
async fn build(
    environment: &Environment<'_>,
    dir: &Path,
    out: &Path,
) -> Result<PathBuf, BuildError> {
    let (dir, folder) = (word(dir), word(out));
    environment
        .uv(&["build", &dir, "--out-dir", &folder])
        .await?;
    product(out, ".whl")
}

fn distribution(wheel: &Path) -> String {
    package_name(file_name(wheel).split('-').next().unwrap_or_default())
}

fn requirement(wheel: &Path, extras: &[&str]) -> String {
    let url = url::Url::from_file_path(wheel).map_or_else(|()| word(wheel), String::from);
    format!("{}[{}] @ {url}", distribution(wheel), extras.join(","))
}

/// The package `name`, as the environment has it.
fn describe(environment: &Environment, name: &str) -> Shipped {
    let (installed, bin) = (environment.installed(), environment.venv.join(BIN));
    let find = |name: &str| installed.iter().find(|it| package_name(&it.0) == name);
    let (_, version, metadata) = find(name).cloned().unwrap_or_default();
    let record = manifest::text(&metadata.join("RECORD"));
    let files = record
        .lines()
        .filter_map(|line| line.rsplitn(3, ',').nth(2));
    let (scripts, files): (Vec<_>, Vec<_>) = files.partition(|file| file.starts_with("../"));
    let scripts = scripts.into_iter().map(|it| file_name(Path::new(it)));
    let scripts = scripts.filter(|name| bin.join(name).is_file());
    let sdk = find(SDK).map(|(name, version, _)| (name.clone(), version.clone()));
    let askers = find(name).into_iter().chain(&installed);
    let suspect = sdk.as_ref().and_then(|(_, version)| {
        let mut askers = askers.map(|it| (&it.0, manifest::text(&it.2.join("METADATA"))));
        askers.find_map(|(name, metadata)| unbounded(name, &metadata, version))
    });
    Shipped {
        name: name.to_owned(),
        version: Some(version),
        files: files.into_iter().map(str::to_owned).collect(),
        suspects: Vec::from_iter(suspect),
        sdk_versions: [SDK, "fastmcp"]
            .into_iter()
            .filter_map(|it| Some(find(it)?.1.clone()))
            .collect(),
        made: Made {
            programs: scripts
                .map(|name| (name.to_owned(), vec![word(&bin.join(name))]))
                .collect(),
            kept: vec![environment.python(), environment.site_packages()],
            env: [("VIRTUAL_ENV".to_owned(), word(&environment.venv))].into(),
            path: vec![bin],
            sdk,
            ..Made::default()
        },
        ..Shipped::default()
    }
}

/// If the package with this `metadata` allows the SDK's first version, and yet got a later one.
fn unbounded(name: &str, metadata: &str, installed: &str) -> Option<Suspect> {
    let found =
        compiled!(r"(?mi)^Requires-Dist: (mcp(?:\[.*?\])? *(?:[(<>=!~][^;\r\n]*)?)(?:;|\r?$)");
    let requirement = found.captures(metadata)?.get(1)?.as_str().trim();
    let is_bounded = compiled!(r"<|[=~]=|>=? *(?:[2-9]|\d\d)").is_match(requirement);
    let is_later = !installed.starts_with("0.") && !installed.starts_with("1.");
    (is_later && !is_bounded).then(|| Suspect {
        sign: OLD_API.to_owned(),
        cause: format!(
            "{name} requires `{requirement}` with no upper bound, so a fresh install gets mcp {installed}, whose API differs from 1.x; require `mcp<2`, or port the code"
        ),
    })
}

pub fn start(run: &[String], shipped: &Shipped) -> Option<Start> {
    let made = &shipped.made;
    let run = super::options::without_runner(run);
    if let Some(start) = Start::of_program(run, made) {
        return Some(start);
    }
    let bin = made.path.first()?;
    let program = file_name(Path::new(run.first()?));
    let is_file = |word: &String| extension(Path::new(word)) == "py";
    let Some(at) = run.iter().position(|word| word == "-m" || is_file(word)) else {
        // A dependency's command, as in `uvicorn tides:app`.
        let tool = bin.join(program);
        return tool.is_file().then(|| Start {
            program: vec![word(&tool)],
            arguments: run[1..].to_vec(),
        });
    };
    let scripts = entry_points(shipped);
    let (module, rest) = match run[at].as_str() {
        "-m" => (run.get(at + 1)?.clone(), at + 2),
        file => {
            let path = file.trim_start_matches("./").trim_start_matches("src/");
            (path.trim_end_matches(".py").replace('/', "."), at + 1)
        }
    };
    let plain = |module: &str| {
        module
            .trim_end_matches(".__main__")
            .trim_end_matches(".__init__")
            .to_owned()
    };
    let mut same = scripts
        .iter()
        .filter(|(_, its)| plain(its) == plain(&module));
    let is_shipped = shipped
        .files
        .contains(&format!("{}.py", module.replace('.', "/")));
    let is_python = at == 0 || program.starts_with("python");
    let program = match (same.next(), same.next()) {
        (Some((name, _)), None) => made.programs.get(name)?.clone(),
        _ if is_python && (is_shipped || run[at] == "-m") => {
            vec![word(&bin.join("python")), "-m".to_owned(), module]
        }
        _ => return None,
    };
    // What follows the file in `fastmcp run server.py` is not for the server.
    let arguments = if is_python {
        run[rest..].to_vec()
    } else {
        Vec::new()
    };
    (is_python || run.len() == rest).then_some(Start { program, arguments })
}

/// Each installed script's name and module.
fn entry_points(shipped: &Shipped) -> Vec<(String, String)> {
    let module = |(name, command): (&String, &Vec<String>)| {
        let code = manifest::text(Path::new(&command[0]));
        let import = compiled!(r"(?m)^from (\S+) import").captures(&code)?;
        Some((name.clone(), import[1].to_owned()))
    };
    shipped.made.programs.iter().filter_map(module).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_requirement_by_any_address_is_refused() {
        for (requirement, is_refused) in [
            ("a @ git+https://example.com/a@v1", true),
            ("a[b]@https://example.com/a.whl ; extra == 'c'", true),
            ("a @ file:///a", true),
            ("a>=1; platform_release != 'x@y'", false),
            (
                "a\n\nRequires-Dist: b @ https://example.com/in-the-readme",
                false,
            ),
        ] {
            let metadata = format!("Name: tides\nRequires-Dist: {requirement}\n");
            assert_eq!(
                super::refuse_addresses(&metadata).is_err(),
                is_refused,
                "{requirement}"
            );
        }
    }

    #[test]
    fn only_a_requirement_that_spans_both_versions_is_unbounded() {
        let is_suspect = |requirement: &str, installed| {
            let metadata = format!("Name: a\nRequires-Dist: {requirement}\n");
            super::unbounded("a", &metadata, installed).is_some()
        };
        for open in [
            "mcp",
            "mcp>=1.2",
            "mcp[cli]>=1.10.0",
            "mcp (>=1.0)",
            "mcp>1; os_name == 'posix'",
        ] {
            assert!(
                is_suspect(open, "2.4.1") && !is_suspect(open, "1.9.0"),
                "{open}"
            );
        }
        for other in [
            "mcp>=2",
            "mcp<3,>=1",
            "mcp==2.4.1",
            "mcp~=2.1",
            "mcp-types>=1",
            "fastmcp",
        ] {
            assert!(!is_suspect(other, "2.4.1"), "{other}");
        }
    }
}
