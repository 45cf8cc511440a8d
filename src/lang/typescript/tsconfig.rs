//! What a tsconfig.json reads from outside its package, and where it writes.

use std::path::{Path, PathBuf};

use crate::json::items;
use crate::lang::kit::manifest::{self, extension, file_name, normalized, strings};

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
        let mut files = manifest::children(package);
        files.retain(|file| file_name(file).starts_with("tsconfig") && extension(file) == "json");
        manifest::reachable(files, |file| found.add(file, package));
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
        let mut projects = Vec::new();
        for mut path in items(&config["references"]).flat_map(|project| paths(&project["path"])) {
            if path.is_dir() {
                path.push("tsconfig.json");
            }
            self.reads.push(manifest::folder(&path).to_owned());
            projects.push(path);
        }
        let bases = paths(&config["extends"])
            .flat_map(|path| [format!("{}.json", path.display()).into(), path]);
        bases
            .chain(projects)
            .filter(|file| file.is_file())
            .collect()
    }
}
