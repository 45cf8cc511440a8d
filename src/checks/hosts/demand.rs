//! The kinds of rule, and how each reads.

use crate::mcp::Revision;

pub const LONGEST_KEY: usize = 64;

/// Which text of a result a limit is on.
#[derive(Clone, Copy)]
pub enum Text {
    Whole,
    /// With the key in a tool's `_meta` that raises the limit, and how far it can.
    WholeOr(&'static str, usize),
    EachBlock,
    /// Only where the result has no other block.
    LoneBlock,
}

#[derive(Clone, Copy)]
pub enum Demand {
    /// With the host's prefix.
    NameLength(&'static str, usize),
    /// What is allowed beside ASCII letters and digits.
    NameCharacters(&'static str),
    NoLeadingDigit,
    NoEmptyDescription,
    DescriptionLength(usize),
    InnerDescriptionLength(usize),
    Keys(&'static str),
    NotAtRoot(&'static [&'static str]),
    RootProperties,
    NoBooleanProperty,
    Items {
        in_definitions: bool,
    },
    NoItemsList,
    NumericBounds,
    Without(&'static [&'static str]),
    NoNumericOption,
    NoEmptyOption,
    RequiredAreDeclared,
    /// Counting only these keywords.
    SchemaBytes(usize, &'static [&'static str]),
    NoDraft7Output,
    /// An argument that the host adds to every tool.
    Tolerates(&'static str),
    ServerName(&'static str),
    Opens(Revision),
    StartSeconds(u64),
    /// This and the next are tried by the host-like starts of `--deep`.
    AnyFolder,
    FewVariables,
    InstructionsLength(usize),
    Tools(usize),
    Pages(usize),
    CallSeconds(u64),
    /// The same, for a server that reports no progress.
    SilentSeconds(u64),
    TextLength(usize, Text),
    ErrorLength(usize),
    ResultBytes(usize),
    /// Of a result or of the list of tools.
    MessageBytes(usize),
    ImageType,
    Content,
    TextAddsNothing,
}

fn quoted<T: std::fmt::Display>(words: impl IntoIterator<Item = T>) -> String {
    let words: Vec<_> = words.into_iter().map(|word| format!("`{word}`")).collect();
    words.join(", ")
}

impl Demand {
    /// The rule, as an instruction that is also its fix.
    pub fn advice(self) -> String {
        match self {
            Self::NameLength("", most) => format!("keep a tool's name to {most} characters"),
            Self::NameLength(prefix, most) => {
                format!("keep `{prefix}` and a tool's name to {most} characters together")
            }
            Self::NameCharacters(extra) => {
                format!(
                    "name tools with only ASCII letters, digits and {}",
                    quoted(extra.chars())
                )
            }
            Self::NoLeadingDigit => "start names and keys with a letter or `_`".into(),
            Self::NoEmptyDescription => "give the tool a description that is not empty".into(),
            Self::DescriptionLength(most) => format!("keep a description to {most} characters"),
            Self::InnerDescriptionLength(most) => {
                format!("keep a description in an input schema to {most} characters")
            }
            Self::Keys(extra) => format!(
                "name arguments with 1 to {LONGEST_KEY} ASCII letters, digits and {}",
                quoted(extra.chars())
            ),
            Self::NotAtRoot(words) => format!("move {} from the root to a property", quoted(words)),
            Self::RootProperties => "give the root `properties`, even if it is `{}`".into(),
            Self::NoBooleanProperty => {
                "write a top-level property's schema as an object, `{}` for `true`".into()
            }
            Self::Items { .. } => "give each array `items`, even beside `prefixItems`".into(),
            Self::NoItemsList => "make `items` one schema, and put a tuple in `prefixItems`".into(),
            Self::NumericBounds => "write an exclusive bound as a number".into(),
            Self::Without(words) => format!("use the description in place of {}", quoted(words)),
            Self::NoNumericOption => {
                "write the values of an `enum` as strings, or use bounds".into()
            }
            Self::NoEmptyOption => "leave the empty string out of an `enum`".into(),
            Self::RequiredAreDeclared => "list each required name in `properties`".into(),
            Self::SchemaBytes(most, _) => format!("keep an input schema to {most} bytes"),
            Self::NoDraft7Output => {
                "write an output schema in 2020-12, or without `$schema`".into()
            }
            Self::Tolerates(name) => {
                format!("ignore an argument that is not declared, such as `{name}`")
            }
            Self::ServerName(extra) => format!(
                "name the server with only ASCII letters, digits and {}",
                quoted(extra.chars())
            ),
            Self::Opens(revision) => format!("answer `initialize` with the revision {revision}"),
            Self::StartSeconds(most) => format!("answer the opening within {most} s of the start"),
            Self::AnyFolder => "work from `/`, without writing there (tried by `--deep`)".into(),
            Self::FewVariables => {
                "need no variable that `env` does not set (tried by `--deep`)".into()
            }
            Self::CallSeconds(most) => format!("answer a call within {most} s"),
            Self::SilentSeconds(most) => {
                format!("answer a call or report progress within {most} s")
            }
            Self::InstructionsLength(most) => format!("keep the instructions to {most} characters"),
            Self::Tools(most) => format!("offer at most {most} tools"),
            Self::Pages(1) => "list all tools on the first page".into(),
            Self::Pages(most) => format!("list the tools in at most {most} pages"),
            Self::TextLength(most, Text::Whole | Text::LoneBlock) => {
                format!("keep a result's text to {most} characters")
            }
            Self::TextLength(most, Text::EachBlock) => {
                format!("keep a text block to {most} characters")
            }
            Self::TextLength(most, Text::WholeOr(key, _)) => {
                format!("keep a result's text to {most} characters, or set `{key}` in `_meta`")
            }
            Self::ResultBytes(most) => format!("keep a result to {} MiB", most >> 20),
            Self::MessageBytes(most) => {
                format!("keep a result or a page of tools to {} MiB", most >> 20)
            }
            Self::ErrorLength(most) => format!("keep an error's text to {most} characters"),
            Self::ImageType => "give an image the `mimeType` of its bytes".into(),
            Self::Content => "send `content` beside `structuredContent`".into(),
            Self::TextAddsNothing => {
                "put all that the text says into `structuredContent` too".into()
            }
        }
    }
}
