//! Which earlier result an argument came from, so that another process can be given its own id.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::answer::Answer;
use crate::config::template::as_text;
use crate::json::leaves;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// A JSON pointer into the arguments.
    pub argument: String,
    /// `None` where the value stands in no result as it was sent.
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub step: usize,
    /// A JSON pointer into the result, where it is a value of its own there.
    pub pointer: Option<String>,
    /// Its position among the words of the result's text that look like it.
    rank: Option<usize>,
}

impl Origin {
    /// Where `value` stands in the answer to `step`.
    pub fn of(value: &Value, step: usize, answer: &Answer) -> Option<Self> {
        let wanted = as_text(value);
        let mut leaves = answer.values.iter().flat_map(leaves);
        let pointer = leaves
            .find(|(_, leaf)| as_text(leaf) == wanted)
            .map(|(pointer, _)| pointer);
        let rank = look_alikes(&wanted, &answer.text).position(|word| word == wanted);
        (pointer.is_some() || rank.is_some()).then_some(Self {
            step,
            pointer,
            rank,
        })
    }

    /// What stands in the place of `value` in another process's answer, with the type of `value`.
    pub fn follow(&self, value: &Value, answer: &Answer) -> Option<Value> {
        let old = as_text(value);
        let pointed = || {
            let pointer = self.pointer.as_ref()?;
            answer
                .values
                .iter()
                .find_map(|reading| reading.pointer(pointer))
                .map(as_text)
        };
        // The member may have been renamed, or the sentence reworded.
        let worded = || {
            let words = Vec::from_iter(look_alikes(&old, &answer.text));
            let same = words.iter().find(|word| **word == old);
            same.or(words.get(self.rank?)).map(|word| word.to_string())
        };
        let new = pointed().or_else(worded)?;
        Some(match value {
            Value::Number(_) => serde_json::from_str(&new).unwrap_or(new.into()),
            _ => new.into(),
        })
    }
}

/// The words of `text` that could be another run's `id`: numbers for a number, else those as long.
fn look_alikes<'a>(id: &'a str, text: &'a str) -> impl Iterator<Item = &'a str> {
    let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
    let words = text.split(|next: char| !next.is_alphanumeric() && !"-_".contains(next));
    words.filter(move |word| match is_number(id) {
        true => !word.is_empty() && is_number(word),
        false => word.len() == id.len(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_id_is_found_again_in_another_process() {
        let answer = |text: &str| Answer::of(&json!({"content": [{"type": "text", "text": text}]}));
        for (sent, first, second, expected) in [
            (
                json!("a1b2c3d4"),
                r#"{"n": {"id": "a1b2c3d4"}}"#,
                r#"{"x": "12345678", "n": {"id": "z9"}}"#,
                Some(json!("z9")),
            ),
            (
                json!("a1b2c3d4"),
                r#"{"id": "a1b2c3d4"}"#,
                r#"{"key": "ffe0c3d4"}"#,
                Some(json!("ffe0c3d4")),
            ),
            (
                json!(41),
                "Saved 2 lines as note #41.",
                "Stored 2 lines in the note 97",
                Some(json!(97)),
            ),
            (
                json!("41"),
                r#"{"id": 41}"#,
                r#"{"id": 7}"#,
                Some(json!("7")),
            ),
            (json!("a1b2c3d4"), "Note a1b2c3d4", "Nothing", None),
        ] {
            let origin = Origin::of(&sent, 0, &answer(first)).unwrap();
            assert_eq!(origin.follow(&sent, &answer(second)), expected, "{first}");
        }
        assert_eq!(Origin::of(&json!("41"), 0, &answer("Note 412")), None);
    }
}
