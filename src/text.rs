//! Text as messages show it, and names as the words that they are made of.

/// At most `limit` characters of `text`, with an ellipsis where it was cut.
pub fn excerpt(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `1 tool`, `2 tools`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The candidate that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    candidates
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.7)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// `; did you mean …?`, or nothing when no candidate is close.
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, candidates).map_or_else(String::new, |name| format!("; did you mean `{name}`?"))
}

/// Words as a line that a POSIX shell reads back unchanged.
pub fn shell_line<S: AsRef<str>>(words: &[S]) -> String {
    let quoted: Vec<_> = words
        .iter()
        .map(|word| shlex::try_quote(word.as_ref()).unwrap_or_default())
        .collect();
    quoted.join(" ")
}

/// An error and its causes on one line.
pub fn error_chain(error: &dyn std::error::Error) -> String {
    let causes: Vec<_> = std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect();
    causes.join(": ")
}

/// `text` with a space for each control character.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// The lower-case words of `time_zone`, `timeZone`, `TIME-ZONE2` or `HTTPProxyURLs`.
pub fn words(name: &str) -> Vec<String> {
    let characters: Vec<char> = name.chars().collect();
    let is_lower = |at: usize| characters.get(at).is_some_and(|c| c.is_lowercase());
    let mut spaced = String::new();
    for (at, c) in characters.iter().enumerate() {
        let is_plural = characters.get(at + 1) == Some(&'s') && !is_lower(at + 2);
        let follows_lower = at.checked_sub(1).is_some_and(is_lower);
        if c.is_uppercase() && (follows_lower || is_lower(at + 1) && !is_plural) {
            spaced.push(' ');
        }
        spaced.extend(c.to_lowercase());
    }
    let words = spaced.split(|c: char| !c.is_alphabetic());
    words
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// `wanted`, or else the first of `wanted-2`, `wanted-3` and so on that is free.
pub fn unused(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let (mut name, mut number) = (wanted.to_owned(), 1);
    while is_taken(&name) {
        number += 1;
        name = format!("{wanted}-{number}");
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn excerpt_cuts_between_characters() {
        assert_eq!(excerpt("éééé", 2), "éé…");
        assert_eq!(excerpt("éé", 2), "éé");
    }

    #[test]
    fn only_close_names_are_suggested() {
        assert_eq!(nearest("Pyhton", ["go", "python"]), Some("python"));
        assert_eq!(did_you_mean("zzz", ["go", "python"]), "");
    }

    #[test]
    fn names_split_at_punctuation_digits_and_humps() {
        for (name, expected) in [
            ("time_zone", "time zone"),
            ("timeZone", "time zone"),
            ("TIME-ZONE2", "time zone"),
            ("s3Delete", "s delete"),
            ("DBDrop", "db drop"),
            ("XDelete", "x delete"),
            ("imageURLs", "image urls"),
            ("IDsOfUsers", "ids of users"),
            ("AWSAssign", "aws assign"),
            ("_1", ""),
        ] {
            assert_eq!(words(name).join(" "), expected);
        }
    }
}
