//! What a tsconfig.json reads from outside its package, and where it writes.

use std::path::{Path, PathBuf};

use crate::json::items;
use crate::toolchain::manifest::{self, normalized, strings};

#[derive(Default)]
pub struct Tsconfig {
    pub reads: Vec<PathBuf>,
    pub outputs: Vec<PathBuf>,
    /// Its `tsBuildInfoFile`s.
    pub notes: Vec<PathBuf>,
}

impl Tsconfig {
    /// Covers `tsconfig.build.json` and the like, and the files that they extend or refer to.
    pub fn of(package: &Path) -> Self {
        let mut found = Self::default();
        manifest::reachable(package, |file| {
            if file != package {
                return found.add(file, package);
            }
            let mut files = manifest::children(package);
            files.retain(|file| {
                manifest::file_name(file).starts_with("tsconfig")
                    && manifest::extension(file) == "json"
            });
            files
        });
        found
            .reads
            .retain(|path| !path.starts_with(package) && !package.starts_with(path));
        found.outputs.retain(|path| !package.starts_with(path));
        found
    }

    /// Returns the further config files that `file` names.
    fn add(&mut self, file: &Path, package: &Path) -> Vec<PathBuf> {
        let config = manifest::json(file);
        let options = &config["compilerOptions"];
        let folder = file.with_file_name("");
        let resolve = |base: &Path, path: &str| {
            let path = path.replace("${configDir}", &manifest::word(package));
            let fixed = Path::new(&path)
                .iter()
                .take_while(|part| !part.to_string_lossy().contains('*'));
            normalized(&base.join(fixed.collect::<PathBuf>()))
        };
        let paths = |value| {
            strings(value)
                .into_iter()
                .map(|path| resolve(&folder, path))
        };
        let base = paths(&options["baseUrl"])
            .next()
            .unwrap_or_else(|| folder.clone());
        self.reads.push(file.to_path_buf());
        self.reads
            .extend(paths(&config["include"]).chain(paths(&config["files"])));
        self.reads.extend(
            strings(&options["paths"])
                .into_iter()
                .map(|path| resolve(&base, path)),
        );
        if options["noEmit"] != true {
            self.outputs.extend(paths(&options["outDir"]));
        }
        self.notes.extend(paths(&options["tsBuildInfoFile"]));
        let projects = items(&config["references"]).flat_map(|project| paths(&project["path"]));
        let projects: Vec<_> = projects
            .map(|path| {
                if path.is_dir() {
                    path.join("tsconfig.json")
                } else {
                    path
                }
            })
            .collect();
        self.reads.extend(
            projects
                .iter()
                .filter_map(|file| Some(file.parent()?.to_path_buf())),
        );
        let bases = paths(&config["extends"])
            .flat_map(|path| [format!("{}.json", path.display()).into(), path]);
        bases
            .chain(projects)
            .filter(|file| file.is_file())
            .collect()
    }
}
