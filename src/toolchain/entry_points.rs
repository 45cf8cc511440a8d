//! The programs that a manifest names, which `init` and the builds must agree on.

use std::path::Path;

use serde_json::Value;

use crate::json::entries;

/// A script of a pyproject.toml.
pub struct PythonScript<'a> {
    pub name: &'a str,
    /// Its module and function, unless it is declared in another way.
    pub function: Option<(&'a str, &'a str)>,
}

impl PythonScript<'_> {
    /// What `python -c` runs in place of a script that nothing installs.
    pub fn code(&self) -> Option<String> {
        let (module, function) = self.function?;
        Some(format!(
            "import sys, {module}; sys.exit({module}.{function}())"
        ))
    }
}

pub fn python_scripts(pyproject: &Value) -> Vec<PythonScript<'_>> {
    let tables = [
        &pyproject["project"]["scripts"],
        &pyproject["tool"]["poetry"]["scripts"],
    ];
    let scripts = tables
        .into_iter()
        .flat_map(entries)
        .map(|(name, function)| PythonScript {
            name,
            function: function.as_str().and_then(|it| it.split_once(':')),
        });
    scripts.collect()
}

/// Whether the project in `dir` is itself installed, and its scripts with it.
pub fn is_python_package(pyproject: &Value, dir: &Path) -> bool {
    let has_backend = pyproject["build-system"].is_object() || dir.join("setup.py").is_file();
    let tool = &pyproject["tool"];
    let opted = tool["uv"]["package"]
        .as_bool()
        .or(tool["poetry"]["package-mode"].as_bool());
    opted.unwrap_or(has_backend)
}

/// The name in a package.json, without its scope.
pub fn npm_name(package: &Value) -> &str {
    let name = package["name"].as_str().unwrap_or_default();
    name.rsplit('/').next().unwrap_or_default()
}

/// The name and the file of each `bin` in a package.json.
pub fn npm_bins(package: &Value) -> Vec<(&str, &str)> {
    let bin = &package["bin"];
    let named = entries(bin).map(|(name, file)| (name.as_str(), file));
    let all = named.chain([(npm_name(package), bin)]);
    all.filter_map(|(name, file)| Some((name, file.as_str()?.trim_start_matches("./"))))
        .collect()
}
