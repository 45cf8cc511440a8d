//! The notation in which messages are defined. All of it is constant data.

use crate::mcp::Revision;

pub const NOV_2024: Revision = Revision::V2024_11_05;
pub const MAR_2025: Revision = Revision::V2025_03_26;
pub const JUN_2025: Revision = Revision::V2025_06_18;
pub const NOV_2025: Revision = Revision::V2025_11_25;
pub const JUL_2026: Revision = Revision::V2026_07_28;

#[derive(Clone, Copy)]
pub enum Shape {
    Any,
    Null,
    Boolean,
    Text,
    Base64,
    Integer,
    /// An integer from 0.
    Count,
    Number,
    /// A number from 0 to 1.
    Fraction,
    /// A string or an integer.
    Id,
    Word(&'static [&'static str]),
    List(&'static Shape),
    ListOfAtMost(usize, &'static Shape),
    /// An object with any keys.
    Map(&'static Shape),
    /// An object with these fields, and any others.
    Object(&'static [Field]),
    /// An object whose string at the given key names the one entry that describes it.
    Tagged(&'static str, &'static [Field]),
    AllOf(&'static [Shape]),
    AnyOf(&'static [Shape]),
}

pub const OBJECT: Shape = Shape::Object(&[]);
pub const TEXTS: Shape = Shape::List(&Shape::Text);

/// The first and the last of some revisions.
#[derive(Clone, Copy)]
pub struct Span(pub Revision, pub Revision);

impl Span {
    pub const ALL: Self = Self(NOV_2024, Revision::MODERN);

    pub fn has(self, revision: Revision) -> bool {
        (self.0..=self.1).contains(&revision)
    }
}

#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    pub exists: Span,
    /// Wherever it exists. A field whose rules changed has an entry for each span.
    pub required: bool,
    /// The usual cause of a flaw here.
    pub hint: Option<&'static str>,
}

pub const fn optional(name: &'static str, shape: Shape) -> Field {
    Field {
        name,
        shape,
        exists: Span::ALL,
        required: false,
        hint: None,
    }
}

pub const fn required(name: &'static str, shape: Shape) -> Field {
    Field {
        required: true,
        ..optional(name, shape)
    }
}

/// An entry of [`Shape::Tagged`].
pub const fn variant(tag: &'static str, shape: Shape) -> Field {
    optional(tag, shape)
}

impl Field {
    pub const fn since(mut self, first: Revision) -> Self {
        self.exists.0 = first;
        self
    }

    pub const fn until(mut self, last: Revision) -> Self {
        self.exists.1 = last;
        self
    }

    pub const fn only(self, revision: Revision) -> Self {
        self.since(revision).until(revision)
    }

    pub const fn hint(mut self, usual_cause: &'static str) -> Self {
        self.hint = Some(usual_cause);
        self
    }
}
