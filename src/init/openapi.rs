//! The OpenAPI descriptions in a repository, and the APIs that they are for.

use std::path::Path;

use url::Url;

use crate::lang::kit::manifest::relative;
use crate::upstream::{DESCRIPTION_LIMIT, Description};

/// The path from `root` of the shallowest description whose servers are on the host of `url`.
pub fn description_of(url: &Url, root: &Path) -> Option<String> {
    let host = url.host_str()?;
    // The rest of the host may be a variable.
    let domain = host.rsplit('.').nth(1).unwrap_or(host);
    let walk = ignore::WalkBuilder::new(root)
        .require_git(false)
        .parents(false)
        .git_global(false)
        .max_filesize(Some(DESCRIPTION_LIMIT))
        .filter_entry(|entry| entry.depth() == 0 || !super::tree::is_generated(entry.path()))
        .build();
    let mut files: Vec<_> = walk.flatten().map(ignore::DirEntry::into_path).collect();
    files.retain(|path| {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        ["json", "yaml", "yml"].iter().any(|it| extension == *it) && path.is_file()
    });
    files.sort_by_key(|path| (path.components().count(), path.clone()));
    let found = files.iter().find(|path| {
        let text = std::fs::read_to_string(path).unwrap_or_default();
        (text.contains("openapi") || text.contains("swagger"))
            && text.contains(domain)
            && Description::read(path).is_ok_and(|it| it.describes(url))
    });
    found.map(|path| relative(root, path))
}
