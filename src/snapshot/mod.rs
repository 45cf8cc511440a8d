//! What a server showed, kept in a folder and compared by meaning.

mod capture;
pub mod drift;
mod files;
mod folder;
mod model;
mod recorder;
#[cfg(test)]
mod tests;

pub use folder::Folder;
pub use model::{Origin, Sample, Snapshot};
pub use recorder::Recorder;

pub const TOOLS: &str = "tools/list";

/// A list method, and how its items are kept and matched.
pub struct List {
    pub method: &'static str,
    /// The field of the result that holds the items.
    pub field: &'static str,
    /// The field of an item that identifies it.
    pub key: &'static str,
    pub capability: &'static str,
    file: &'static str,
}

pub const LISTS: [List; 4] = [
    List {
        method: TOOLS,
        field: "tools",
        key: "name",
        capability: "tools",
        file: "tools.json",
    },
    List {
        method: "prompts/list",
        field: "prompts",
        key: "name",
        capability: "prompts",
        file: "prompts.json",
    },
    List {
        method: "resources/list",
        field: "resources",
        key: "uri",
        capability: "resources",
        file: "resources.json",
    },
    List {
        method: "resources/templates/list",
        field: "resourceTemplates",
        key: "uriTemplate",
        capability: "resources",
        file: "resource-templates.json",
    },
];
