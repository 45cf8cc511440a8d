//! Sets of JSON types.

use std::fmt;

use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Types(u8);

impl Types {
    pub const NONE: Self = Self(0);
    pub const NULL: Self = Self(0b000_0001);
    pub const BOOLEAN: Self = Self(0b000_0010);
    pub const INTEGER: Self = Self(0b000_0100);
    pub const NUMBER: Self = Self(0b000_1100);
    pub const STRING: Self = Self(0b001_0000);
    pub const ARRAY: Self = Self(0b010_0000);
    pub const OBJECT: Self = Self(0b100_0000);
    pub const ANY: Self = Self(0b111_1111);

    /// `number` comes before the `integer` that it includes.
    const NAMES: [(&str, Self); 7] = [
        ("object", Self::OBJECT),
        ("array", Self::ARRAY),
        ("string", Self::STRING),
        ("number", Self::NUMBER),
        ("integer", Self::INTEGER),
        ("boolean", Self::BOOLEAN),
        ("null", Self::NULL),
    ];

    pub fn named(name: &str) -> Self {
        let known = Self::NAMES.into_iter().find(|(known, _)| *known == name);
        known.map_or(Self::NONE, |(_, types)| types)
    }

    /// That a number happens to be whole is data.
    pub fn of(value: &Value) -> Self {
        Self::named(crate::schema::json_type(value))
    }

    pub fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn meets(self, other: Self) -> bool {
        self.and(other) != Self::NONE
    }

    pub fn covers(self, other: Self) -> bool {
        self.and(other) == other
    }

    /// With every number allowed where integers are.
    pub fn with_fractions(self) -> Self {
        if self.meets(Self::INTEGER) {
            self.or(Self::NUMBER)
        } else {
            self
        }
    }
}

impl FromIterator<Types> for Types {
    fn from_iter<I: IntoIterator<Item = Types>>(all: I) -> Self {
        all.into_iter().fold(Self::NONE, Self::or)
    }
}

impl fmt::Display for Types {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = *self;
        let mut names = Vec::new();
        for (name, types) in Self::NAMES {
            if rest.covers(types) {
                names.push(name);
                rest = rest.without(types);
            }
        }
        match *self {
            Self::ANY => f.write_str("any type"),
            Self::NONE => f.write_str("nothing"),
            _ => f.write_str(&names.join(" or ")),
        }
    }
}
