//! Strings to try: from the description, the name, the format and the pattern, in that order.

use super::names::{PathKind, Slot};
use super::shape::Shape;
use super::{Hints, Knowledge, witness};

const MAX_LENGTH: usize = 100_000;
const FORMATS: [(&str, &str); 14] = [
    ("date-time", "2025-01-15T12:00:00Z"),
    ("date", "2025-01-15"),
    ("time", "12:00:00Z"),
    ("duration", "PT1H"),
    ("email idn-email", "user1@example.com"),
    ("hostname idn-hostname", "example.com"),
    ("ipv4", "192.0.2.1"),
    ("ipv6", "2001:db8::1"),
    (
        "uri url iri uri-reference iri-reference uri-template",
        "https://example.com/",
    ),
    ("uuid uuid4 guid", "123e4567-e89b-42d3-a456-426614174000"),
    ("json-pointer", "/example"),
    ("relative-json-pointer", "0"),
    ("byte base64", "dGVzdA=="),
    ("json json-string", "{}"),
];

pub fn candidates(
    shape: &Shape,
    slot: &Slot,
    hints: &Hints,
    knowledge: &dyn Knowledge,
    wanted: usize,
) -> Result<impl Iterator<Item = String>, String> {
    let (least, most) = shape.counts("minLength", "maxLength");
    if least > MAX_LENGTH {
        return Err(format!("it needs more than {MAX_LENGTH} characters"));
    }
    let formats = shape.texts("format").chain(shape.texts("contentEncoding"));
    let formatted = formats.filter_map(|format| {
        let known = FORMATS
            .iter()
            .find(|(names, _)| names.split(' ').any(|name| name == format));
        known.map(|(_, example)| slot.dated(example))
    });
    let (mut usual, mut listed) = slot.offered();
    usual.retain(|text| knowledge.admits(text));
    listed.retain(|text| knowledge.admits(text));
    if let Some(kind) = slot.path_kind(hints) {
        // A described path exists on its author's machine only.
        usual = paths(kind, hints);
    }
    usual.extend(
        formatted
            .chain(slot.usual_texts(hints))
            .chain(listed)
            .chain(["test".to_owned()]),
    );
    let resized: Vec<_> = usual.iter().map(|text| resize(text, least, most)).collect();
    let patterns: Vec<_> = shape.texts("pattern").map(str::to_owned).collect();
    let matching = (patterns.into_iter())
        .flat_map(move |pattern| witness::matching(&pattern, least, most, wanted + 8));
    let varied = (resized.clone().into_iter())
        .flat_map(move |text| (2..wanted + 3).map(move |n| vary(&text, n, most)));
    Ok(usual
        .into_iter()
        .chain(resized)
        .chain(matching)
        .chain(varied))
}

fn paths(kind: PathKind, hints: &Hints) -> Vec<String> {
    let (relative, absolute) = match kind {
        PathKind::Folder => (".".to_owned(), hints.scratch.to_owned()),
        PathKind::File => ("README.md".to_owned(), hints.scratch.join("test.txt")),
    };
    let uri = url::Url::from_file_path(&absolute).map(String::from);
    let other_kinds = ["json", "csv", "md", "png", "pdf"]
        .map(|extension| hints.scratch.join("test").with_extension(extension));
    let absolute = [absolute].into_iter().chain(other_kinds);
    (hints.read_only.then_some(relative).into_iter())
        .chain(absolute.map(|path| path.display().to_string()))
        .chain(uri)
        .collect()
}

fn resize(text: &str, least: usize, most: usize) -> String {
    let padding = "x".repeat(least.saturating_sub(text.chars().count()));
    let padded = if text.contains('@') {
        padding + text
    } else {
        format!("{text}{padding}")
    };
    padded.chars().take(most).collect()
}

/// The `n`th relative of `text`. Counting up its last number keeps most formats intact.
fn vary(text: &str, n: usize, most: usize) -> String {
    let head = text.trim_end_matches(|c: char| !c.is_ascii_digit());
    let stem = head.trim_end_matches(|c: char| c.is_ascii_digit());
    let (digits, tail) = (&head[stem.len()..], &text[head.len()..]);
    if let Ok(number) = digits.parse::<usize>()
        && !text.contains(['/', '\\'])
    {
        let width = digits.len();
        return format!("{stem}{:0width$}{tail}", number.wrapping_add(n - 1));
    }
    let suffix = n.to_string();
    text.chars()
        .take(most.saturating_sub(suffix.len()))
        .chain(suffix.chars())
        .collect()
}
