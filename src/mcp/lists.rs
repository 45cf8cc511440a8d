//! The four lists that a server can offer.

#[derive(Clone, Copy, PartialEq)]
pub struct List {
    pub method: &'static str,
    pub capability: &'static str,
    /// The field of the result that holds the items.
    pub field: &'static str,
    /// The field of an item that identifies it.
    pub key: &'static str,
    pub noun: &'static str,
}

pub const TOOLS: List = List {
    method: "tools/list",
    capability: "tools",
    field: "tools",
    key: "name",
    noun: "tool",
};

pub const PROMPTS: List = List {
    method: "prompts/list",
    capability: "prompts",
    field: "prompts",
    key: "name",
    noun: "prompt",
};

pub const RESOURCES: List = List {
    method: "resources/list",
    capability: "resources",
    field: "resources",
    key: "uri",
    noun: "resource",
};

pub const TEMPLATES: List = List {
    method: "resources/templates/list",
    capability: "resources",
    field: "resourceTemplates",
    key: "uriTemplate",
    noun: "template",
};

pub const LISTS: [List; 4] = [TOOLS, PROMPTS, RESOURCES, TEMPLATES];
