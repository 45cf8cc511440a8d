//! JSON that is parsed only where it is asked for, since a run needs little of a large description.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// Smaller values are parsed whole.
const SPLIT_BYTES: usize = 64 << 10;
/// Deep enough for `/components/schemas/NAME`. Each level holds a copy of the text.
const SPLIT_LEVELS: usize = 3;

#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct Lazy {
    /// None for `null`, and for a value that came parsed.
    text: Option<Box<RawValue>>,
    #[serde(skip)]
    members: OnceLock<Option<BTreeMap<String, Lazy>>>,
    #[serde(skip)]
    value: OnceLock<Value>,
}

impl Lazy {
    /// Checks the syntax of an object, and no more.
    pub fn object(text: &str) -> Option<Self> {
        Some(Self {
            members: Some(serde_json::from_str(text).ok()?).into(),
            ..Self::default()
        })
    }

    /// What is at a JSON pointer, or null. So is a part that cannot be parsed.
    pub fn get(&self, pointer: &str) -> &Value {
        self.find(pointer, SPLIT_LEVELS).unwrap_or(&Value::Null)
    }

    /// The names in the object that is this one's member `name`.
    pub fn names_in(&self, name: &str) -> Option<Vec<&str>> {
        let split = self.split().and_then(|members| members.get(name)?.split());
        let names: Vec<_> = match split {
            Some(members) => members.keys().collect(),
            None => self.get(&format!("/{name}")).as_object()?.keys().collect(),
        };
        Some(names.into_iter().map(String::as_str).collect())
    }

    fn text(&self) -> &str {
        self.text.as_deref().map_or("null", RawValue::get)
    }

    fn split(&self) -> Option<&BTreeMap<String, Lazy>> {
        let large = || Some(self.text()).filter(|text| text.len() > SPLIT_BYTES);
        let split = || serde_json::from_str(large()?).ok();
        self.members.get_or_init(split).as_ref()
    }

    fn find(&self, pointer: &str, levels: usize) -> Option<&Value> {
        if let Some(path) = pointer.strip_prefix('/').filter(|_| levels > 0)
            && let Some(members) = self.split()
        {
            let (name, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
            let name = name.replace("~1", "/").replace("~0", "~");
            return members.get(&name)?.find(rest, levels - 1);
        }
        let parse = || serde_json::from_str(self.text()).unwrap_or_default();
        self.value.get_or_init(parse).pointer(pointer)
    }
}

impl From<Value> for Lazy {
    fn from(value: Value) -> Self {
        Self {
            value: value.into(),
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_pointer_finds_what_it_finds_in_the_parsed_value() {
        for padding in [0, SPLIT_BYTES] {
            let padding = "x".repeat(padding);
            let deep = json!({"e": {"f": [1, {"g": padding}]}, "none": null});
            let whole = json!({"a/b": {"c~d": {"": deep}}, "list": [deep], "text": padding});
            let lazy = Lazy::object(&whole.to_string()).unwrap();
            assert_eq!(lazy.names_in("list"), None);
            let found = "/a~1b /a~1b/c~0d /a~1b/c~0d/ /a~1b/c~0d//e/f/1/g /list/0/e /text";
            for pointer in found.split(' ') {
                assert_eq!(Some(lazy.get(pointer)), whole.pointer(pointer), "{pointer}");
            }
            for pointer in "/a/b /a~1b/x /a~1b/c~0d//none /list/1 /text/0 a~1b".split(' ') {
                assert!(lazy.get(pointer).is_null(), "{pointer}");
            }
        }
    }

    #[test]
    fn a_part_that_cannot_be_parsed_spoils_no_other() {
        let lazy = Lazy::object(r#"{"good": 1, "bad": 1e999}"#).unwrap();
        assert_eq!(
            (lazy.get("/good"), lazy.get("/bad")),
            (&json!(1), &Value::Null)
        );
        assert!(Lazy::object(r#"{"good": 1, "bad": [}"#).is_none());
    }
}
