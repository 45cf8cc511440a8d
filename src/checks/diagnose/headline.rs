//! An error's text, cut down to what it says.

use serde_json::Value;

use super::printed;
use crate::json::entries;
use crate::text::excerpt;

/// What an error's text says, short enough for a message.
pub fn headline(text: &str) -> String {
    if let Some(said) = serde_json::from_str(text)
        .ok()
        .as_ref()
        .and_then(message_in)
    {
        return headline(said);
    }
    let mut lines = text
        .lines()
        .map(printed::unframed)
        .skip_while(|line| line.is_empty());
    let mut said = lines.next().unwrap_or_default().to_owned();
    // A line that only opens something says nothing by itself.
    let is_heading = said.starts_with('#')
        || said.split_whitespace().count() < 3 && said.to_lowercase().contains("error");
    if is_heading || said.ends_with(['{', '[', ':']) || said.contains("validation error") {
        for line in lines.take(40).filter(|line| !line.is_empty()) {
            said = format!("{said} {line}");
        }
    }
    excerpt(&said, 200)
}

fn message_in(value: &Value) -> Option<&str> {
    let inner = ["error", "message", "detail", "reason", "result"].map(|key| &value[key]);
    // A batch tells of each item, and a lone member only wraps.
    let is_lone = entries(value).count() == 1 && entries(value).all(|(_, it)| it.is_object());
    let nested = entries(value).filter(|(key, _)| is_lone || key.ends_with("results"));
    let nested = nested.map(|(_, member)| member);
    let inner = nested
        .chain(inner)
        .chain([&value[0]])
        .filter(|it| !it.is_null());
    // A sentence says more than a code beside it.
    let said = inner
        .filter_map(message_in)
        .min_by_key(|it| !it.contains(' '));
    value.as_str().or(said)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_headline_is_the_first_line_with_words() {
        assert_eq!(super::headline("\n \n  first \nsecond"), "first");
        for (text, expected) in [
            (
                "{\n  \"error\": {\"message\": \"No station\"}\n}",
                "No station",
            ),
            (
                "Invalid input: [\n  {\n \"path\": \"city\"",
                "Invalid input: [ { \"path\": \"city\"",
            ),
            ("╭────╮\n│ No station │\n╰────╯", "No station"),
            (
                r#"{"error": "internal_error", "message": "No station"}"#,
                "No station",
            ),
            (
                r#"{"message": "All done", "results": [{"error": "No station"}]}"#,
                "No station",
            ),
            ("# Result\n\nNo station", "# Result No station"),
            ("## Error\n\nNo station", "## Error No station"),
        ] {
            assert_eq!(super::headline(text), expected);
        }
    }
}
