//! What a pom.xml says, and the modules on this machine that it builds on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use quick_xml::events::Event;

use crate::lang::kit::{folder, manifest, normalized};
use crate::pattern::compiled;

pub const MANIFEST: &str = "pom.xml";
/// Plugins that `mvn package` may run, since they only write archives and copy files.
const ARCHIVERS: [&str; 9] = [
    "maven-jar-plugin",
    "maven-shade-plugin",
    "maven-assembly-plugin",
    "maven-dependency-plugin",
    "maven-resources-plugin",
    "maven-source-plugin",
    "maven-javadoc-plugin",
    "spring-boot-maven-plugin",
    "quarkus-maven-plugin",
];

#[derive(Debug, Default)]
struct Element {
    name: String,
    text: String,
    children: Vec<Element>,
}

impl Element {
    /// The root element. A broken document reads as empty, and Maven says what is wrong.
    fn parse(document: &str) -> Self {
        let mut reader = quick_xml::Reader::from_str(document);
        reader.config_mut().expand_empty_elements = true;
        let mut open = Vec::<Self>::new();
        loop {
            match reader.read_event() {
                Ok(Event::Start(tag)) => open.push(Self {
                    name: String::from_utf8_lossy(tag.local_name().as_ref()).into_owned(),
                    ..Self::default()
                }),
                Ok(Event::Text(text)) => {
                    if let Some(element) = open.last_mut() {
                        element.text += String::from_utf8_lossy(&text).trim();
                    }
                }
                Ok(Event::End(_)) => match (open.pop(), open.last_mut()) {
                    (Some(child), Some(parent)) => parent.children.push(child),
                    (root, _) => return root.unwrap_or_default(),
                },
                Ok(Event::Eof) | Err(_) => return Self::default(),
                Ok(_) => {}
            }
        }
    }

    /// The elements at a path such as `dependencies/dependency`.
    fn all(&self, path: &str) -> Vec<&Self> {
        path.split('/').fold(vec![self], |found, name| {
            let children = found.into_iter().flat_map(|element| &element.children);
            children.filter(|child| child.name == name).collect()
        })
    }

    fn text(&self, path: &str) -> Option<&str> {
        self.all(path).first().map(|element| element.text.as_str())
    }

    /// The text of the first element of this name, at any depth.
    fn search(&self, name: &str) -> Option<&str> {
        let mut children = self.children.iter();
        self.text(name)
            .or_else(|| children.find_map(|child| child.search(name)))
    }
}

/// A module, with what it inherits from parents on this machine.
pub struct Pom {
    pub dir: PathBuf,
    /// Its own file, and then those of its parents.
    chain: Vec<(PathBuf, Element)>,
}

fn read(file: &Path) -> Element {
    // Older files are in ISO-8859-1.
    let bytes = std::fs::read(file).unwrap_or_default();
    Element::parse(&String::from_utf8_lossy(&bytes))
}

impl Pom {
    /// The module that holds `dir`.
    pub fn around(dir: &Path) -> Self {
        let dir = manifest::holder(dir, MANIFEST).unwrap_or_else(|| dir.to_owned());
        let own = dir.join(MANIFEST);
        let mut chain = vec![(own.clone(), read(&own))];
        while let Some(parent) = chain
            .last()
            .and_then(|(file, project)| parent_of(file, project))
            && chain.iter().all(|(file, _)| *file != parent.0)
        {
            chain.push(parent);
        }
        Self { dir, chain }
    }

    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.chain.iter().map(|(file, _)| file.clone())
    }

    fn all(&self, path: &str) -> impl Iterator<Item = &Element> {
        self.chain
            .iter()
            .flat_map(move |(_, project)| project.all(path))
    }

    fn property(&self, name: &str) -> Option<&str> {
        let path = format!("properties/{name}");
        self.chain
            .iter()
            .find_map(|(_, project)| project.text(&path))
    }

    /// `text`, or the property that it stands for.
    fn resolved<'a>(&'a self, text: &'a str) -> Option<&'a str> {
        match compiled!(r"^\$\{(.*)\}$").captures(text) {
            Some(found) => self
                .property(&found[1])
                .filter(|value| !value.contains('$')),
            None => Some(text),
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.chain[0].1.text("artifactId")
    }

    pub fn version(&self) -> Option<&str> {
        let own = &self.chain[0].1;
        self.resolved(own.text("version").or(own.text("parent/version"))?)
    }

    /// The release of Java that it is compiled for.
    pub fn release(&self) -> Option<&str> {
        let names = [
            "maven.compiler.release",
            "maven.compiler.target",
            "java.version",
        ];
        self.resolved(names.iter().find_map(|name| self.property(name))?)
    }

    pub fn main_class(&self) -> Option<&str> {
        let of_plugin = self
            .all("build/plugins")
            .find_map(|plugins| plugins.search("mainClass"));
        let mut named = of_plugin.into_iter().chain(self.property("start-class"));
        let named = named.find_map(|text| self.resolved(text));
        named.or(self.property("exec.mainClass"))
    }

    pub fn dependencies(&self) -> impl Iterator<Item = &str> {
        let names = self.all("dependencies/dependency/artifactId");
        names.map(|name| name.text.as_str())
    }

    pub fn output(&self) -> PathBuf {
        self.dir.join("target")
    }

    /// A plugin that is bound to packaging, and that is not known to keep to this machine.
    pub fn possible_publisher(&self) -> Option<&str> {
        let places = [
            "build/plugins/plugin",
            "build/pluginManagement/plugins/plugin",
        ];
        let plugins = places.into_iter().flat_map(|path| self.all(path));
        // A profile is active without being asked for only if it says when.
        let profiles = self.all("profiles/profile");
        let profiles = profiles.filter(|profile| !profile.all("activation").is_empty());
        let plugins = plugins.chain(profiles.flat_map(|profile| profile.all(places[0])));
        let is_bound = |plugin: &&Element| {
            let mut phases = plugin.all("executions/execution/phase").into_iter();
            phases.any(|phase| {
                self.resolved(&phase.text)
                    .is_none_or(|name| name.ends_with("package"))
            })
        };
        let mut names = plugins
            .filter(is_bound)
            .filter_map(|plugin| plugin.text("artifactId"));
        names.find(|name| !ARCHIVERS.contains(name))
    }
}

fn parent_of(file: &Path, project: &Element) -> Option<(PathBuf, Element)> {
    let place = project.text("parent/relativePath").unwrap_or("..");
    let mut file = normalized(&folder(file).join(place));
    if file.is_dir() {
        file.push(MANIFEST);
    }
    let parent = read(&file);
    (parent.text("artifactId")? == project.text("parent/artifactId")?).then_some((file, parent))
}

/// What Maven must build in order to build one module.
pub struct Reactor {
    /// Where Maven is started: the module's own folder, unless it needs others.
    pub root: PathBuf,
    /// It ends with the module itself.
    pub modules: Vec<Pom>,
}

impl Reactor {
    pub fn around(dir: &Path) -> Self {
        let own = Pom::around(dir).dir;
        let lists = own.ancestors().map(|root| (root, listed_modules(root)));
        let outermost = lists.filter(|(_, listed)| listed.contains(&own)).last();
        let (root, listed) = outermost.unwrap_or((&own, Vec::new()));
        let named = |dir: PathBuf| {
            Some((
                read(&dir.join(MANIFEST)).text("artifactId")?.to_owned(),
                dir,
            ))
        };
        let by_name = BTreeMap::from_iter(listed.into_iter().filter_map(named));
        let needed = manifest::reachable([&own], |dir| {
            let pom = Pom::around(dir);
            Vec::from_iter(
                pom.dependencies()
                    .filter_map(|name| by_name.get(name).cloned()),
            )
        });
        Self {
            root: if needed.len() > 1 { root } else { &own }.to_owned(),
            modules: needed.iter().map(|dir| Pom::around(dir)).collect(),
        }
    }

    pub fn own(&self) -> &Pom {
        self.modules.last().expect("it ends with the module itself")
    }

    pub fn possible_publisher(&self) -> Option<&str> {
        self.modules.iter().find_map(Pom::possible_publisher)
    }
}

/// `root`, and the folders of the modules that it lists at any depth.
fn listed_modules(root: &Path) -> Vec<PathBuf> {
    manifest::reachable([root], |dir| {
        let project = read(&dir.join(MANIFEST));
        let modules = project.all("modules/module").into_iter();
        modules.map(|module| dir.join(&module.text)).collect()
    })
}

/// The text of a pom.xml with every dependency on `group` at `version`, and without its BOM.
pub fn pinned(document: &str, group: &str, version: &str) -> String {
    // A range, in which Maven takes the newest.
    let version = match version.split('.').count() {
        3.. => version.to_owned(),
        _ => format!("[{version},{version}.99999]"),
    };
    let pin = |found: &regex::Captures| {
        let dependency = Element::parse(&found[0]);
        if dependency.text("groupId") != Some(group) {
            return found[0].to_owned();
        } else if dependency.text("scope") == Some("import") {
            return String::new();
        }
        let rest = compiled!(r"(?s)<version>.*?</version>").replace(&found[1], "");
        format!("<dependency><version>{version}</version>{rest}</dependency>")
    };
    let dependency = compiled!(r"(?s)<dependency>(.*?)</dependency>");
    dependency.replace_all(document, pin).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn project(name: &str, rest: &str) -> String {
        format!(
            "\u{feff}<?xml version='1.0'?>\r\n<project xmlns='x'><!-- <a> -->\r\n<artifactId> {name} </artifactId>{rest}</project>"
        )
    }

    #[test]
    fn a_module_inherits_from_its_parent_and_needs_only_the_siblings_that_it_names() {
        let root = tempfile::tempdir().unwrap();
        let shared = "<modules><module>app</module><module>lib</module><module>other</module></modules>\
            <properties><jdk>21</jdk><java.version>${jdk}</java.version></properties>";
        let app = "<parent><artifactId>all</artifactId><version>2.0</version></parent>\
            <dependencies><dependency><artifactId>lib</artifactId></dependency></dependencies>\
            <build><plugins><plugin><configuration><mainClass>a.B</mainClass></configuration></plugin></plugins></build>";
        let other = "<parent><artifactId>all</artifactId><relativePath/></parent>";
        for (dir, name, rest) in [
            ("", "all", shared),
            ("app", "app", app),
            ("lib", "lib", ""),
            ("other", "other", other),
        ] {
            let file = root.path().join(dir).join(MANIFEST);
            crate::files::replace(&file, project(name, rest).as_bytes()).unwrap();
        }
        let reactor = Reactor::around(&root.path().join("app/src"));
        let (names, app) = (reactor.modules.iter().filter_map(Pom::name), reactor.own());
        assert_eq!(
            (Vec::from_iter(names), &*reactor.root),
            (vec!["lib", "app"], root.path())
        );
        assert_eq!(
            [app.release(), app.version(), app.main_class()],
            ["21", "2.0", "a.B"].map(Some)
        );
        let alone = Reactor::around(&root.path().join("other"));
        assert_eq!(
            (alone.own().release(), &alone.root),
            (None, &root.path().join("other"))
        );
    }

    #[test]
    fn any_plugin_but_an_archiver_may_publish_if_it_is_bound_to_packaging() {
        for (name, phase, may_publish) in [
            ("unheard-of-plugin", "package", true),
            ("exec-maven-plugin", "prepare-package", true),
            ("jib-maven-plugin", "${unknown}", true),
            ("jib-maven-plugin", "deploy", false),
            ("maven-shade-plugin", "package", false),
        ] {
            let build = format!(
                "<build><plugins><plugin><artifactId>{name}</artifactId><executions><execution>\
                <phase>{phase}</phase></execution></executions></plugin></plugins></build>"
            );
            let chain = vec![(PathBuf::new(), Element::parse(&project("a", &build)))];
            let pom = Pom {
                dir: PathBuf::new(),
                chain,
            };
            assert_eq!(
                pom.possible_publisher(),
                may_publish.then_some(name),
                "{phase}"
            );
        }
    }

    #[test]
    fn only_the_group_s_dependencies_are_pinned() {
        let dependency = |group: &str, rest: &str| {
            format!("<dependency>{rest}<groupId>{group}</groupId></dependency>")
        };
        let old = "<version>1</version>";
        let document = [
            dependency("sdk", "<scope>import</scope>"),
            dependency("sdk", old),
            dependency("other", old),
        ];
        for (asked, written) in [("2.1.0", "2.1.0"), ("2.1", "[2.1,2.1.99999]")] {
            let new = dependency("sdk", &format!("<version>{written}</version>"));
            assert_eq!(pinned(&document.concat(), "sdk", asked), new + &document[2]);
        }
    }
}
