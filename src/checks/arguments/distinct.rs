//! Arguments that differ from one another, so that a swap of two shows in what a tool does.

use serde_json::Value;

use crate::checks::tool::definition::Tool;
use crate::json::{items, leaves};
use crate::pattern::compiled;

/// By position, so that the name which one tool creates is the name that the next one asks for.
const WORDS: [&str; 8] = [
    "alpha", "Bravo", "Charlie", "Delta", "Echo", "Foxtrot", "Golf", "Hotel",
];
/// Small, since a number may be a time to wait.
const STEPS: [i64; 4] = [2, 1, 4, 6];
/// Another value of the same kind, for the usual ones that hold no number to count up.
const TWINS: [(&str, &str); 6] = [
    ("America/New_York", "Asia/Tokyo"),
    ("UTC", "Asia/Tokyo"),
    ("USD", "EUR"),
    ("en", "fr"),
    ("en-US", "fr-FR"),
    ("https://example.com/", "https://example.com/other"),
];

/// `plain` with other values wherever the schema takes them, except at the pointers that are `kept`.
pub fn distinct(tool: &Tool, plain: &Value, kept: &[&str]) -> Value {
    let (mut arguments, mut seen) = (plain.clone(), Vec::new());
    let (mut words, mut steps) = (WORDS.iter(), STEPS.iter());
    for (pointer, value) in leaves(plain) {
        let is_repeated = seen.contains(&value);
        seen.push(value);
        let options =
            items(&tool.input_schema()["properties"][pointer.trim_start_matches('/')]["enum"]);
        let is_id =
            compiled!(r"(?-u)(?i:[/_-]ids?)(?:/\d+)?$|[a-z]I[dD]s?(?:/\d+)?$").is_match(&pointer);
        let candidates: Vec<Value> = match value {
            _ if kept.contains(&pointer.as_str()) => continue,
            Value::String(text) if text == "test" => words
                .next()
                .into_iter()
                .flat_map(|word| [word.to_string().into(), word.to_lowercase().into()])
                .collect(),
            Value::Number(number) if is_repeated || !is_id => {
                let step = steps.next().copied().unwrap_or_default();
                let whole = number
                    .as_i64()
                    .map(|whole| whole.saturating_add(step).into());
                Vec::from_iter(whole.or(number.as_f64().map(|real| (real + step as f64).into())))
            }
            Value::String(text) if is_repeated => {
                let twin = TWINS
                    .iter()
                    .find(|(usual, _)| usual == text)
                    .map(|(_, twin)| twin.to_string());
                let others = options.filter(|option| !seen.contains(option)).cloned();
                others
                    .chain(twin.or_else(|| counted_up(text)).map(Value::from))
                    .collect()
            }
            _ => continue,
        };
        let with = |candidate| {
            let mut tried = arguments.clone();
            *tried.pointer_mut(&pointer)? = candidate;
            tool.violation(&tried).is_none().then_some(tried)
        };
        if let Some(tried) = candidates.into_iter().find_map(with) {
            arguments = tried;
        }
    }
    arguments
}

/// The next day, address or id. A path stays, since no file has its neighbour's name.
fn counted_up(text: &str) -> Option<String> {
    let found = compiled!(r"^(\d{4}-\d\d-|[^/]*?)(\d{1,9})(T.*|[^\d/]*)$").captures(text)?;
    let (number, width) = (found[2].parse::<u64>().ok()?, found[2].len());
    Some(format!("{}{:0width$}{}", &found[1], number + 1, &found[3]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_two_values_stay_equal_and_each_meets_its_schema() {
        let properties = json!({
            "slug": {"pattern": "^[a-z]+$"}, "code": {"pattern": "^t"}, "count": {"maximum": 1},
            "from": {"enum": ["km", "mi"]}, "to": {"enum": ["km", "mi"]},
        });
        let tool = Tool::new(
            json!({"name": "t", "inputSchema": {"type": "object", "properties": properties}}),
        );
        for (plain, expected) in [
            (
                json!({"a": "test", "b": ["test"], "slug": "test", "code": "test"}),
                json!({"a": "alpha", "b": ["Bravo"], "slug": "charlie", "code": "test"}),
            ),
            (
                json!({"note_id": 1, "a": 1, "b": 1.5, "count": 1}),
                json!({"note_id": 1, "a": 3, "b": 2.5, "count": 1}),
            ),
            (
                json!({"from": "km", "to": "km", "linked": "test"}),
                json!({"from": "km", "to": "mi", "linked": "test"}),
            ),
            (
                json!({"a": "2025-01-15T12:00:00Z", "b": "2025-01-15T12:00:00Z"}),
                json!({"a": "2025-01-15T12:00:00Z", "b": "2025-01-16T12:00:00Z"}),
            ),
            (
                json!({"a": "user1@example.com", "b": "user1@example.com"}),
                json!({"a": "user1@example.com", "b": "user2@example.com"}),
            ),
            (
                json!({"a": "{tmp}/1.txt", "b": "{tmp}/1.txt"}),
                json!({"a": "{tmp}/1.txt", "b": "{tmp}/1.txt"}),
            ),
        ] {
            assert_eq!(distinct(&tool, &plain, &["/linked"]), expected);
        }
    }
}
