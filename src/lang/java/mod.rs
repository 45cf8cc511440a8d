//! Java, built by Maven and started on its class path.

mod maven;
mod packaged;
mod pom;
mod programs;
mod records;

use std::path::{Path, PathBuf};

use pom::{MANIFEST, Pom, Reactor};

use super::kit::packaged::{Packed, Shipped, Start};
use super::kit::sources::stamp;
use super::kit::{
    BuildError, Deps, Facts, Job, Language, Layout, Lookups, Made, Packages, Program, Project,
    Scan, Signs, Source, Work, extension, file_name, manifest, normalized, split_flags, state,
    word, words,
};
use crate::pattern::compiled;

const SDK_GROUP: &str = "io.modelcontextprotocol.sdk";
const LIST_CLASS_PATH: &str =
    "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath";
const CLASS_PATH_FLAGS: &str = "-cp -classpath --class-path";
/// The option of a target whose `run` starts a jar.
const WANTS_JAR: &str = "-jar";
const WORKFLOW_STEPS: &str = "\
- uses: actions/setup-java@v5
  if: hashFiles('**/pom.xml') != ''
  with:
    distribution: temurin
    java-version: 21 # Raise it if a pom.xml asks for more.
    cache: maven
";

pub struct Java;

impl Language for Java {
    fn facts(&self) -> Facts {
        Facts {
            title: "Java",
            names: &["java", "maven"],
            manifests: &[MANIFEST],
            // A Spring server is known by its pom.xml alone.
            extensions: &["java", "xml"],
            starters: &["java", "mvn", "mvnw"],
            installers: &["mvn", "./mvnw"],
            runtimes: &["java"],
            writes_among_sources: true,
            variables: "JAVA_HOME MAVEN_OPTS MAVEN_ARGS",
            workflow_steps: WORKFLOW_STEPS,
            records: Some(records::records),
            ..Facts::default()
        }
    }

    fn signs(&self) -> Signs {
        programs::signs()
    }

    fn package_name(&self, dir: &Path) -> Option<String> {
        Pom::around(dir).name().map(str::to_owned)
    }

    fn programs(&self, project: &Project) -> Vec<Program> {
        programs::programs(project)
    }

    fn imports(&self, file: &Path, code: &str, own: &Project, all: &Packages) -> Vec<PathBuf> {
        programs::imports(file, code, own, all)
    }

    fn survey(&self, dir: &Path, _lookups: &Lookups) -> Layout {
        let reactor = Reactor::around(dir);
        let modules = || reactor.modules.iter();
        let trees = modules().map(|module| Source::Workspace(module.dir.clone(), MANIFEST.into()));
        let parents = modules()
            .flat_map(Pom::files)
            .chain([reactor.root.join(MANIFEST)]);
        let names = ".mvn/maven.config .mvn/jvm.config .mvn/extensions.xml .mvn/wrapper/maven-wrapper.properties";
        let mut settings = manifest::upwards(dir, names);
        settings.push(state::user_folder("HOME", "").join(".m2/settings.xml"));
        Layout {
            homes: modules().map(|module| module.dir.clone()).collect(),
            sources: trees.chain(parents.map(Source::File)).collect(),
            outputs: modules().map(Pom::output).collect(),
            settings,
            needs: maven::needs(&reactor),
        }
    }

    fn options(&self, run: &[String]) -> Vec<String> {
        let names_jar = run.iter().any(|word| word.contains(".jar"));
        Vec::from_iter(names_jar.then(|| WANTS_JAR.to_owned()))
    }

    /// Maven downloads only as it builds.
    fn fetch<'a>(&self, _job: &'a Job) -> Work<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    fn build<'a>(&self, job: &'a Job) -> Work<'a, Made> {
        Box::pin(build(job))
    }

    fn pack<'a>(&self, job: &'a Job) -> Work<'a, Packed> {
        Box::pin(packaged::pack(job))
    }

    fn installed(
        &self,
        run: &[String],
        _dir: &Path,
        shipped: &Shipped,
    ) -> Result<Option<Start>, BuildError> {
        Ok(packaged::start(run, shipped))
    }

    fn command(&self, run: &[String], dir: &Path, made: &Made) -> Result<Vec<String>, BuildError> {
        let Some(launch) = Launch::of(run).filter(|_| made.is_known) else {
            return Ok(run.to_vec());
        };
        if let Some(jar) = &launch.jar {
            let path = normalized(&dir.join(jar));
            let is_product = made.outputs.iter().any(|output| path.starts_with(output));
            if made.kept.contains(&path) || !is_product {
                return Ok(run.to_vec());
            } else if made.leftovers.is_some() {
                let message = format!("`mvn package` does not make {jar}");
                return Err(BuildError::NoEntry { message });
            }
        } else if launch.has_class_path {
            return Ok(run.to_vec());
        }
        let class = launch
            .class
            .map_or_else(|| Ok(made.entry()?.remove(1)), Ok)?;
        Ok([
            words(["java"]),
            launch.options,
            vec![class],
            launch.arguments,
        ]
        .concat())
    }
}

/// What `java ...`, `mvn exec:java` or `mvn spring-boot:run` would start.
#[derive(Debug, Default, PartialEq)]
struct Launch {
    /// For the JVM, but for those that say where the code is.
    options: Vec<String>,
    has_class_path: bool,
    jar: Option<String>,
    class: Option<String>,
    arguments: Vec<String>,
}

impl Launch {
    fn of(run: &[String]) -> Option<Self> {
        let (program, rest) = run.split_first()?;
        match file_name(Path::new(program)) {
            "java" => Some(Self::of_java(rest)),
            "mvn" | "mvnw" => Self::of_maven(rest),
            _ => None,
        }
    }

    fn of_java(words: &[String]) -> Self {
        let valued = format!("{CLASS_PATH_FLAGS} --add-opens --add-exports --add-modules");
        let (flags, rest) = split_flags(words, &valued);
        let (mut launch, mut flags, mut is_jar) = (Self::default(), flags.iter(), false);
        while let Some(flag) = flags.next() {
            if CLASS_PATH_FLAGS.split(' ').any(|known| known == flag) {
                launch.has_class_path = flags.next().is_some();
            } else if flag == "-jar" {
                is_jar = true;
            } else {
                launch.options.push(flag.clone());
            }
        }
        let mut rest = rest.iter().cloned();
        *(if is_jar {
            &mut launch.jar
        } else {
            &mut launch.class
        }) = rest.next();
        launch.arguments = rest.collect();
        launch
    }

    /// Maven would print on stdout, which belongs to the protocol, and could not run in the sandbox.
    fn of_maven(words: &[String]) -> Option<Self> {
        words
            .iter()
            .find(|goal| ["exec:java", "spring-boot:run"].contains(&goal.as_str()))?;
        let value = |flag: &str| words.iter().find_map(|word| word.strip_prefix(flag));
        let split = |text: Option<&str>| text.and_then(shlex::split).unwrap_or_default();
        let is_plugin_s =
            |word: &str| word.starts_with("-Dexec.") || word.starts_with("-Dspring-boot.");
        let properties = words
            .iter()
            .filter(|word| word.starts_with("-D") && !is_plugin_s(word));
        let mut options = split(value("-Dspring-boot.run.jvmArguments="));
        options.extend(properties.cloned());
        options.extend(
            value("-Dspring-boot.run.profiles=")
                .map(|names| format!("-Dspring.profiles.active={names}")),
        );
        Some(Self {
            options,
            class: value("-Dexec.mainClass=").map(str::to_owned),
            arguments: split(value("-Dexec.args=").or(value("-Dspring-boot.run.arguments="))),
            ..Self::default()
        })
    }
}

async fn build(job: &Job<'_>) -> Result<Made, BuildError> {
    let reactor = Reactor::around(job.dir);
    if let Deps::Sdk(version) = job.deps {
        let files = reactor.modules.iter().flat_map(Pom::files);
        for file in files.filter(|file| job.may_edit(file)) {
            let version = version.trim_start_matches('v');
            state::write(
                &file,
                pom::pinned(&manifest::text(&file), SDK_GROUP, version),
            )?;
        }
    }
    let mut made = Made {
        outputs: job.layout.outputs.clone(),
        path: Vec::from_iter(maven::jdk_folder()),
        ..Made::default()
    };
    if let Some(steps) = job.steps {
        return job.run_steps(steps, &[]).await.map(|()| made);
    }
    let (pom, list) = (reactor.own(), job.folder.join("class-path"));
    // Where packaging may publish, the classes stand in for the jar.
    let makes_jar = job.options == [WANTS_JAR] && reactor.possible_publisher().is_none();
    let mut goals = if makes_jar {
        maven::PACKAGE.to_vec()
    } else {
        vec!["process-classes"]
    };
    let destination = format!("-Dmdep.outputFile={}", list.display());
    goals.extend([LIST_CLASS_PATH, "-DincludeScope=runtime", &destination]);
    goals.extend((*job.deps == Deps::Latest).then_some("--update-snapshots"));
    let _ = std::fs::remove_file(&list);
    let jars = || {
        Scan::of([&Source::Tree(pom.output())])
            .files
            .into_values()
            .filter(|file| extension(&file.path) == "jar")
    };
    let old = Vec::from_iter(jars().map(|jar| stamp(&jar.path)));
    maven::run(job, &reactor, &goals).await?;
    if makes_jar {
        let paths = jars().map(|jar| jar.path);
        made.kept
            .extend(paths.filter(|jar| !old.contains(&stamp(jar))));
        made.leftovers = Some(pom.output());
    }
    let libraries = manifest::text(&list);
    let class_path = format!("{}:{libraries}", word(&pom.output().join("classes")));
    made.env.insert(
        "CLASSPATH".to_owned(),
        class_path.trim_end_matches(':').to_owned(),
    );
    made.kept
        .extend(std::env::split_paths(&libraries).filter(|library| library.is_file()));
    let sdk =
        compiled!(r"/io/modelcontextprotocol/sdk/mcp(?:-core)?/([^/]+)/").captures(&libraries);
    made.sdk = sdk.map(|found| (SDK_GROUP.to_owned(), found[1].to_owned()));
    let mains = programs::mains(pom, job.files(&["java"]));
    let mut classes = Vec::from_iter(mains.iter().map(|main| main.class.as_str()));
    // It may be written in another language, or come from a dependency.
    classes.extend(pom.main_class().filter(|_| mains.is_empty()));
    made.programs.extend(
        classes
            .iter()
            .map(|class| (class.to_string(), words(["java", class]))),
    );
    made.is_known = true;
    Ok(made)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn run_means_the_fresh_classes_or_the_fresh_jar() {
        let mut made = Made {
            is_known: true,
            programs: [("a.Main".to_owned(), words(["java", "a.Main"]))].into(),
            outputs: vec!["/app/target".into()],
            kept: vec!["/app/target/new.jar".into()],
            ..Made::default()
        };
        let started = |run: &str, made: &Made| {
            let command = Java.command(&shlex::split(run).unwrap(), Path::new("/app"), made);
            command.map_or_else(|error| error.to_string(), |words| words.join(" "))
        };
        for run in [
            "java -Xmx1g b.Other x",
            "java -cp lib.jar b.Other",
            "java -jar target/new.jar",
            "java -jar tool.jar",
            "sh start",
        ] {
            assert_eq!(started(run, &made), run);
        }
        for (run, expected) in [
            (
                "./mvnw -q exec:java -Dexec.mainClass=b.Other '-Dexec.args=x y' -Dk=v",
                "java -Dk=v b.Other x y",
            ),
            (
                "mvn spring-boot:run -Dspring-boot.run.arguments=--x",
                "java a.Main --x",
            ),
            (
                "java -Dk=v -jar target/unbuilt.jar x",
                "java -Dk=v a.Main x",
            ),
        ] {
            assert_eq!(started(run, &made), expected);
        }
        made.leftovers = Some("/app/target".into());
        assert!(
            started("java -jar target/old.jar", &made).contains("does not make target/old.jar")
        );
    }
}
