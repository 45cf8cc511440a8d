//! Keeps the secrets of a host's config out of `smoke.toml`, by naming a variable for each.

use std::collections::{BTreeMap, HashMap};

use crate::pattern::compiled;
use crate::secrets::{is_secret_name, secrets_in};

/// Whether `text` shows a credential, other than by reference.
pub fn holds_secret(text: &str) -> bool {
    crate::secrets::holds_secret(&literal_part(text))
}

/// `text` without its references to variables, but with their defaults.
fn literal_part(text: &str) -> String {
    compiled!(r"\$\{\w+(?::-([^}]*))?\}")
        .replace_all(text, "$1")
        .into_owned()
}

/// Whether there is more to a value than references and a scheme such as `Bearer`.
fn has_content(value: &str) -> bool {
    !literal_part(without_scheme(value.trim()).1)
        .trim()
        .is_empty()
}

fn without_scheme(value: &str) -> (&str, &str) {
    let scheme = compiled!(r"(?i)^(bearer|basic|token)( +|$)").find(value);
    value.split_at(scheme.map_or(0, |scheme| scheme.end()))
}

/// Whether `word` follows a short flag that often takes a password, and is no port, path or package.
fn may_be_password(before: &[String], word: &str) -> bool {
    let is_package = compiled!(r"(^|/)(npx|uvx|uv|cargo)$").is_match(&before[0])
        && (before[1..].iter()).all(|word| word.starts_with('-') || word == "run");
    let is_port_or_path =
        compiled!(r"^(([\d.]+:){0,2}\d{1,5}(/\w+)?$|\.{0,2}/|\.$|-)").is_match(word);
    match before.last().map(String::as_str) {
        Some("-p" | "-P" | "-k") => !is_package && !is_port_or_path,
        Some("-u" | "--user") => word.contains(':') && !is_port_or_path && !word.contains("://"),
        _ => false,
    }
}

/// `text` as the name of a variable.
pub fn variable_name(text: &str) -> String {
    let words = text.split(|next: char| !next.is_ascii_alphanumeric());
    let name = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_");
    let prefix = if name.starts_with(char::is_alphabetic) {
        ""
    } else {
        "MCP_"
    };
    format!("{prefix}{}", name.to_uppercase())
}

#[derive(Default)]
pub struct Vault {
    values: HashMap<String, String>,
    /// What each variable stands for.
    pub purposes: BTreeMap<String, String>,
}

impl Vault {
    /// A reference to a variable that stands for `value`. Different values never share one.
    fn hide(&mut self, wanted: String, value: &str, purpose: String) -> String {
        let (mut name, mut number) = (wanted.clone(), 1);
        while self.values.get(&name).is_some_and(|other| other != value) {
            number += 1;
            name = format!("{wanted}_{number}");
        }
        self.values.insert(name.clone(), value.to_owned());
        self.purposes.entry(name.clone()).or_insert(purpose);
        format!("${{{name}}}")
    }

    /// Keeps only a value that is plainly harmless: a word, a number, a path or a bare URL.
    pub fn variable(&mut self, server: &str, name: &str, value: &str) -> String {
        let is_plain = compiled!(r"^[\w ./\\~:,*+-]*$").is_match(&literal_part(value));
        if !has_content(value) || is_plain && !is_secret_name(name) && !holds_secret(value) {
            return value.to_owned();
        }
        // Reports mask a variable by its name, or by the credentials in its URL.
        let is_masked = !secrets_in([(name.to_owned(), value.to_owned())]).is_empty();
        let needs_mark = holds_secret(value) && !is_masked && !is_secret_name(name);
        let wanted = variable_name(name) + if needs_mark { "_SECRET" } else { "" };
        self.hide(wanted, value, format!("{name} of {server}"))
    }

    pub fn header(&mut self, server: &str, name: &str, value: &str) -> String {
        let is_standard =
            ["accept", "content-type", "user-agent"].contains(&name.to_lowercase().as_str());
        if is_standard || !has_content(value) {
            return value.to_owned();
        }
        let (scheme, secret) = without_scheme(value);
        let suffix = if scheme.is_empty() { name } else { "token" };
        let purpose = format!("header {name} of {server}, after `{}`", scheme.trim());
        let purpose = purpose.trim_end_matches(", after ``").to_owned();
        scheme.to_owned()
            + &self.hide(
                variable_name(&format!("{server} {suffix}")),
                secret,
                purpose,
            )
    }

    pub fn url(&mut self, server: &str, url: &str) -> String {
        if !holds_secret(url) && !compiled!("://[^/]*@").is_match(url) {
            return url.to_owned();
        }
        self.hide(
            variable_name(&format!("{server} secret")),
            url,
            format!("the URL of {server}"),
        )
    }

    pub fn words(&mut self, server: &str, words: &[String]) -> Vec<String> {
        let mut hidden = Vec::new();
        let mut previous = "";
        for (index, word) in words.iter().enumerate() {
            let follows_flag =
                previous.starts_with('-') && !previous.contains('=') && !word.starts_with("--");
            let is_flagged = follows_flag
                && (is_secret_name(previous) || may_be_password(&words[..index], word))
                && has_content(word);
            let is_header = follows_flag && ["-H", "--header"].contains(&previous);
            // The name in `--name=value`, `NAME=value` or `Name: value` can stay.
            let label = compiled!(r"^[A-Za-z_-]+(=|: ?)").find(word);
            let label = label.filter(|label| !is_flagged && !word[label.end()..].starts_with("//"));
            let (label, value) = word.split_at(label.map_or(0, |label| label.end()));
            let is_path =
                std::path::Path::new(word).is_absolute() && std::path::Path::new(word).exists();
            if is_flagged || is_header && has_content(value) || holds_secret(word) && !is_path {
                // Reports mask a variable by its name.
                let mut names = [label, previous].into_iter();
                let name = names.find(|name| {
                    name.len() < 40
                        && !name.contains(' ')
                        && is_secret_name(name)
                        && !holds_secret(name)
                });
                let name = variable_name(&format!("{server} {}", name.unwrap_or("secret")));
                let purpose = format!("argument {index} of {server}");
                let purpose = if label.is_empty() {
                    purpose
                } else {
                    format!("{purpose}, after `{}`", label.trim())
                };
                hidden.push(label.to_owned() + &self.hide(name, value, purpose));
            } else {
                hidden.push(word.clone());
            }
            previous = word;
        }
        hidden
    }
}
