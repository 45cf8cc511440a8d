//! The jar that `mvn package` makes, started by `java -jar` away from its project.

use super::pom::Reactor;
use super::{Launch, maven};
use crate::lang::kit::packaged::{Packed, Shipped, Start, Suspect, listing};
use crate::lang::kit::{
    BuildError, Job, Made, children, command, compile, extension, file_name, folder, manifest, word,
};
use crate::pattern::compiled;

pub async fn pack(job: &Job<'_>) -> Result<Packed, BuildError> {
    let reactor = Reactor::around(job.dir);
    match (job.steps, reactor.possible_publisher()) {
        (Some(steps), _) => job.run_steps(steps, &[]).await?,
        (None, None) => maven::run(job, &reactor, &maven::PACKAGE).await?,
        (None, Some(plugin)) => {
            return Ok(Err(format!(
                "`mvn package` would run {plugin}, which may publish; to allow that, set `build = \"mvn package\"`"
            )));
        }
    }
    let pom = reactor.own();
    // One that holds its dependencies is larger than the plain one, its sources and its manual.
    let size = |jar: &std::path::PathBuf| jar.metadata().map_or(0, |file| file.len());
    let jars = children(&pom.output())
        .into_iter()
        .filter(|file| extension(file) == "jar");
    let Some(built) = jars.max_by_key(size) else {
        return Ok(Err("the build makes no jar".into()));
    };
    let contents = job.folder.join("contents");
    std::fs::create_dir_all(&contents).map_err(BuildError::io(&contents))?;
    compile(command(
        [&maven::jdk_tool("jar"), "xf", &word(&built)],
        &contents,
    ))
    .await?;
    let headers = manifest::text(&contents.join("META-INF/MANIFEST.MF"));
    // Long lines are folded.
    let headers = compiled!(r"\r?\n ").replace_all(&headers, "");
    let header = |name: &str| {
        headers
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    };
    let Some(class) = header("Start-Class").or(header("Main-Class")) else {
        return Ok(Err(format!("{} has no `Main-Class`", file_name(&built))));
    };
    // The jars that it names are shipped beside it.
    let beside = header("Class-Path").unwrap_or_default().split_whitespace();
    let beside = beside.filter(|name| !name.starts_with(['/', '.']) && !name.contains(".."));
    let mut kept = Vec::new();
    for name in [file_name(&built)].into_iter().chain(beside) {
        let (from, to) = (pom.output().join(name), job.folder.join("jars").join(name));
        if from.is_file() {
            std::fs::create_dir_all(folder(&to))
                .and_then(|()| std::fs::copy(from, &to))
                .map_err(BuildError::io(&to))?;
            kept.push(to);
        }
    }
    let program = vec![maven::jdk_tool("java"), "-jar".to_owned(), word(&kept[0])];
    Ok(Ok(Shipped {
        name: pom.name().unwrap_or_default().to_owned(),
        version: pom.version().map(str::to_owned),
        files: listing(&contents),
        contents,
        suspects: vec![Suspect {
            sign: "NoClassDefFoundError|ClassNotFoundException".to_owned(),
            cause: "the jar does not hold its dependencies; add them with the Shade or the Spring Boot plugin".to_owned(),
        }],
        made: Made {
            programs: [(class.to_owned(), program)].into(),
            kept,
            ..Made::default()
        },
        ..Shipped::default()
    }))
}

/// The jar, unless `run` names another main class.
pub fn start(run: &[String], shipped: &Shipped) -> Option<Start> {
    let (class, program) = shipped.made.programs.first_key_value()?;
    let launch = Launch::of(run)?;
    let is_meant = launch.class.is_none_or(|named| named == *class);
    is_meant.then(|| Start {
        program: [&program[..1], &launch.options, &program[1..]].concat(),
        arguments: launch.arguments,
    })
}
