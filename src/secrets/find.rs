//! Finds the secrets in variables, commands, URLs, JSON and HTTP messages.

use std::collections::HashMap;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{Place, is_secret};
use crate::pattern::compiled;

/// Values that reports hold for other reasons.
const ORDINARY: &str = "true false null none undefined default enabled disabled required optional \
    test testing example unused secret password token bearer basic string object server client \
    redacted localhost application/json text/event-stream";
/// Anything shorter turns up in ordinary data by chance.
const SHORTEST_SECRET: usize = 6;
/// Cookies hold many settings that are no secret.
const SHORTEST_COOKIE: usize = 8;
/// Looked for first, so that a run without such keys compiles no expression for them.
const PEM: &str = "-----BEGIN ";

type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The values of secret-looking variables, and the credentials within any variable.
pub fn secrets_in(env: impl IntoIterator<Item = (String, String)>) -> Vec<String> {
    maskable(|found| {
        env.into_iter()
            .for_each(|(name, value)| found.named(&name, &value, Place::Setting))
    })
}

/// The same for `.env` and its like in a folder, which many servers load by themselves.
pub fn secrets_of_dotenv(folder: &Path) -> Vec<String> {
    let contents = dotenv_files(folder).into_iter().flat_map(std::fs::read);
    secrets_in(contents.flat_map(|bytes| assignments(&String::from_utf8_lossy(&bytes))))
}

pub fn dotenv_files(folder: &Path) -> Vec<std::path::PathBuf> {
    let is_dotenv = |name: &str| {
        let parts = Vec::from_iter(name.split('.'));
        let is_sample = |part: &&str| {
            let word = part.split(['-', ' ', '~']).next().unwrap_or_default();
            ["example", "sample", "template", "dist"].contains(&word)
        };
        let tools = [".envrc", ".flaskenv", ".npmrc"];
        let is_named = matches!(
            parts[..],
            ["", "env" | "secrets", ..] | ["", "dev", "vars", ..] | [_, .., "env"]
        );
        (is_named || tools.iter().any(|start| name.starts_with(start)))
            && !parts[1..].iter().any(is_sample)
    };
    let entries = Path::new(".").join(folder).read_dir();
    let files = entries.into_iter().flatten().flatten().filter(|entry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        // Some password managers put a pipe there, which would never end.
        is_dotenv(&name) && entry.path().is_file()
    });
    files.map(|entry| entry.path()).collect()
}

/// Loaders differ on quotes, so a value is taken both to its line's end and to its closing quote.
fn assignments(text: &str) -> Vec<(String, String)> {
    let text = text.replace("\r\n", "\n");
    let quoted = compiled!(r#"(?s)^(?:"((?:\\.|[^"\\])*)"|'([^']*)'|`([^`]*)`)"#);
    let mut all = Vec::new();
    for start in compiled!(r"(?m)^[^=\n]*?([\w.-]+)[ \t]*=[ \t]*").captures_iter(&text) {
        let rest = &text[start.get_match().end()..];
        let line = rest.lines().next().and_then(|line| line.split(" #").next());
        let line = line.map(|line| line.trim().trim_matches(['"', '\'']));
        let whole = quoted.captures(rest);
        let whole = whole.and_then(|found| found.iter().skip(1).flatten().next());
        for value in line.into_iter().chain(whole.map(|found| found.as_str())) {
            let unescaped = value.replace("\\n", "\n").replace("\\\"", "\"");
            all.extend([value.to_owned(), unescaped].map(|value| (start[1].to_owned(), value)));
        }
    }
    all
}

/// The secrets in `API_KEY=…`, `--token=…`, `--token …`, `Authorization: …` and URLs, in a
/// script for a shell too, whose variables come from `lookup`.
pub fn secrets_of_command(words: &[String], lookup: Lookup) -> Vec<String> {
    maskable(|found| found.command(words, lookup))
}

/// The value, and its token alone.
pub fn secrets_of_header(value: &str) -> Vec<String> {
    maskable(|found| found.credential(value))
}

/// The password and the secret-looking parameters, as written and decoded.
pub fn secrets_of_url(text: &str) -> Vec<String> {
    maskable(|found| found.within(text))
}

pub fn secrets_of_arguments(arguments: &Value) -> Vec<String> {
    maskable(|found| found.json("", arguments, Place::Parameter))
}

/// The credentials that a tool hands out, as structured content or as JSON in a text block.
pub fn secrets_of_result(result: &Value) -> Vec<String> {
    maskable(|found| {
        found.json("", &result["structuredContent"], Place::Data);
        let texts =
            crate::json::items(&result["content"]).filter_map(|block| block["text"].as_str());
        for json in texts.flat_map(serde_json::from_str) {
            found.json("", &json, Place::Data);
        }
    })
}

pub fn secrets_of_request(headers: &HeaderMap, query: &str, body: &[u8]) -> Vec<String> {
    maskable(|found| {
        found.headers(headers, Place::Setting);
        let json = serde_json::from_slice(body);
        let form = if json.is_ok() { &[] } else { body };
        for (name, value) in [query.as_bytes(), form]
            .into_iter()
            .flat_map(url::form_urlencoded::parse)
        {
            if name.len() < 100 && is_secret(&name, Place::Parameter) {
                found.credential(&value);
            }
        }
        found.json("", &json.unwrap_or_default(), Place::Parameter);
    })
}

pub fn secrets_of_response(headers: &HeaderMap, body: &[u8]) -> Vec<String> {
    maskable(|found| {
        found.headers(headers, Place::Parameter);
        found.json(
            "",
            &serde_json::from_slice(body).unwrap_or_default(),
            Place::Data,
        );
    })
}

/// Whether `text` shows a credential, however short: by its name, its place or its looks.
pub fn holds_secret(text: &str) -> bool {
    let mut found = Found::default();
    found.command(&[text.to_owned()], &|_| None);
    found.command(&script_words(&text.replace(": ", ":"), &|_| None), &|_| {
        None
    });
    let is_set =
        |value: &String| !["", "bearer", "basic", "token"].contains(&&*value.to_lowercase());
    found.0.iter().any(is_set) || looks_secret(text)
}

fn looks_secret(text: &str) -> bool {
    let marked = compiled!(
        r"(?i:\bbearer)\s+\w|\b(sk|pk|rk|ghp|gho|github_pat|glpat|xox[a-z])[-_]\w|-----BEGIN"
    );
    let is_random = |run: &[u8]| {
        let kind = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
        let changes = run.windows(2).filter(|pair| kind(pair[0]) != kind(pair[1]));
        changes.count() * 5 > run.len() && run.iter().any(u8::is_ascii_digit)
    };
    let mut runs = compiled!("[A-Za-z0-9]{16,}|[0-9a-fA-F-]{32,}").find_iter(text);
    marked.is_match(text) || runs.any(|run| is_random(run.as_str().as_bytes()))
}

/// What follows a scheme such as `Bearer`, which servers log on its own.
pub fn token_of(value: &str) -> Option<&str> {
    let (scheme, token) = value.split_once(' ')?;
    let schemes = ["bearer", "basic", "token", "apikey"];
    schemes
        .contains(&&*scheme.to_lowercase())
        .then(|| token.trim())
}

pub(super) fn is_ordinary(value: &str) -> bool {
    ORDINARY
        .split(' ')
        .any(|word| word.eq_ignore_ascii_case(value))
}

fn can_be_masked(value: &str) -> bool {
    value.len() >= SHORTEST_SECRET && !is_ordinary(value)
}

fn maskable(search: impl FnOnce(&mut Found)) -> Vec<String> {
    let mut found = Found::default();
    search(&mut found);
    found.0.retain(|value| can_be_masked(value));
    found.0.sort();
    found.0.dedup();
    found.0
}

pub(super) fn is_name_character(next: char) -> bool {
    next.is_ascii_alphanumeric() || "_-.".contains(next)
}

#[derive(Default)]
struct Found(Vec<String>);

impl Found {
    fn credential(&mut self, value: &str) {
        let value = value.trim();
        if value.starts_with(PEM) && compiled!("^-----BEGIN [^-]*-----$").is_match(value) {
            return;
        }
        // Output may show the lines of a key apart, indented or joined in another way.
        // A variable often has them escaped, which its reader undoes.
        let whole = match value.contains(PEM) {
            true => value.replace("\\r", "").replace("\\n", "\n"),
            false => value.to_owned(),
        };
        let lines = whole
            .lines()
            .map(str::trim)
            .filter(|_| whole.contains('\n'));
        let lines = lines.filter(|line| !line.starts_with("-----"));
        self.0.extend(lines.map(str::to_owned));
        self.0.extend(
            [value]
                .into_iter()
                .chain(token_of(value))
                .map(str::to_owned),
        );
        if let Some(pair) = value
            .strip_prefix("Basic ")
            .and_then(|it| BASE64_STANDARD.decode(it).ok())
            && let Some((user, password)) = String::from_utf8_lossy(&pair).split_once(':')
        {
            // Some services take the key as the user name, with a dummy password.
            self.0.push(
                if password.len() < SHORTEST_SECRET {
                    user
                } else {
                    password
                }
                .to_owned(),
            );
        }
    }

    fn encoded(&mut self, written: &str) {
        self.0.extend([
            written.to_owned(),
            percent_decode_str(written).decode_utf8_lossy().into(),
        ]);
    }

    fn named(&mut self, name: &str, value: &str, place: Place) {
        let path = Path::new(value);
        let is_key = value.contains(PEM)
            && compiled!(r"^\s*-----BEGIN [A-Z ]*PRIVATE KEY.*(?:\n|\\n)").is_match(value);
        if is_key || is_secret(name, place) && !(path.is_absolute() && path.exists()) {
            self.credential(value);
        }
        // The links in a response are many, and are masked by their parameters' names.
        if place > Place::Data {
            match serde_json::from_str(value) {
                Ok(json @ (Value::Object(_) | Value::Array(_))) => self.json("", &json, place),
                _ => self.within(value),
            }
        }
    }

    fn json(&mut self, name: &str, json: &Value, place: Place) {
        match json {
            // A store's tools take a `key` too.
            Value::String(text) if name == "key" && !looks_secret(text) => {}
            Value::String(text) => self.named(name, text, place),
            Value::Number(number) if place > Place::Data => {
                self.named(name, &number.to_string(), place)
            }
            Value::Array(items) => items.iter().for_each(|item| self.json(name, item, place)),
            Value::Object(fields) => fields
                .iter()
                .for_each(|(name, it)| self.json(name, it, place)),
            _ => {}
        }
    }

    /// The credentials in URLs and connection strings.
    fn within(&mut self, text: &str) {
        let ends_url = |next: char| next.is_whitespace() || "\"<>?".contains(next);
        for rest in text.split("://").skip(1) {
            let url = rest.split(ends_url).next().unwrap_or_default();
            let authority = url.split('/').next().unwrap_or_default();
            // A password may hold a slash, but what follows a port is a path.
            let has_password = authority.split_once(':').is_some_and(|(_, it)| {
                !it.starts_with('{')
                    && !it.ends_with(|last: char| last.is_ascii_digit() || last == ']')
            });
            let login = authority
                .rsplit_once('@')
                .or(url.rsplit_once('@').filter(|_| has_password));
            login.inspect(|(login, _)| self.login(login, ':'));
        }
        let mysql = ["@tcp(", "@unix("]
            .iter()
            .find_map(|it| text.split_once(it));
        mysql.inspect(|(login, _)| self.login(login.rsplit("://").next().unwrap_or(login), ':'));
        let oracle = text
            .split_once(":thin:")
            .and_then(|(_, it)| it.rsplit_once('@'));
        oracle.inspect(|(login, _)| self.login(login, '/'));
        for (at, _) in text.match_indices('=') {
            let (label, value) = (text[..at].trim_end(), &text[at + 1..]);
            let before = label.trim_end_matches(is_name_character);
            let name = &label[before.len()..];
            if !is_secret(name, Place::Parameter)
                || name == "key" && !before.ends_with(['?', '&', ';'])
            {
                continue;
            }
            let (value, ends) = match (
                before.trim_end().chars().last(),
                value.trim_start().split_at_checked(1),
            ) {
                (Some('?' | '&'), _) => (value, "&#\"'<> \n"),
                (_, Some(("{", quoted))) => (quoted, "}"),
                (_, Some((quote @ ("'" | "\""), quoted))) => (quoted, quote),
                (Some(';'), _) => (value.trim_start(), ";\n"),
                (Some(','), _) => (value, ",\n"),
                _ => (value.trim_start(), "; \n"),
            };
            self.encoded(
                value
                    .split(|next| ends.contains(next))
                    .next()
                    .unwrap_or_default()
                    .trim_end(),
            );
        }
    }

    fn login(&mut self, login: &str, separator: char) {
        let (user, password) = login.split_once(separator).unwrap_or((login, ""));
        if looks_secret(user) {
            self.encoded(user);
        }
        match password {
            "" => {}
            _ if can_be_masked(password) => self.encoded(password),
            // A short password can still be hidden where it stands.
            _ => self.0.push(format!("{login}@")),
        }
    }

    fn headers(&mut self, headers: &HeaderMap, place: Place) {
        for (name, value) in headers {
            let value = String::from_utf8_lossy(value.as_bytes());
            let without_scheme = value.split_once(' ').map_or(&*value, |(_, token)| token);
            match name.as_str() {
                // What follows the first pair of a Set-Cookie is attributes.
                "cookie" | "set-cookie" => {
                    let pairs =
                        value
                            .split(';')
                            .take(if name == "cookie" { usize::MAX } else { 1 });
                    let cookies =
                        pairs.filter_map(|pair| Some(pair.split_once('=')?.1.trim_matches('"')));
                    self.0.extend(
                        cookies
                            .filter(|it| it.len() >= SHORTEST_COOKIE)
                            .map(str::to_owned),
                    );
                }
                "authorization" if !value.starts_with("Basic ") => self.credential(without_scheme),
                name if is_secret(name, place) => self.credential(&value),
                _ => {}
            }
        }
    }

    fn command(&mut self, words: &[String], lookup: Lookup) {
        for (at, word) in words.iter().enumerate() {
            let flag = at.checked_sub(1).map_or("", |before| &words[before]);
            let follows_shell = words[..at].iter().any(|it| it.ends_with("sh"));
            if follows_shell && matches!(flag, "-c" | "-ec" | "-lc") {
                let script = script_words(word, lookup);
                // A variable may hold the very script that names it.
                self.command(&script, &|name| lookup(name).filter(|it| !it.contains('$')));
                continue;
            }
            let name = word
                .split(|next| !is_name_character(next))
                .next()
                .unwrap_or_default();
            if let Some(value) = word[name.len()..].strip_prefix(['=', ':']) {
                self.named(name, value, Place::Setting);
            }
            // A switch such as --no-auth is followed by something else.
            let is_switch =
                flag.starts_with("--no-") || flag.ends_with("auth") || flag.contains('=');
            let is_value = flag.starts_with("--") && !is_switch && !word.starts_with(['-', '{']);
            self.named(if is_value { flag } else { "" }, word, Place::Setting);
        }
    }
}

/// The words of a script as a shell would pass them, near enough.
fn script_words(script: &str, lookup: Lookup) -> Vec<String> {
    let word = compiled!(r#"(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|<>()'"\\])+"#);
    let reference = compiled!(r"\$\{([A-Za-z0-9_]+)(?::?-([^}]*))?\}|\$([A-Za-z0-9_]+)");
    let mut assigned = HashMap::<String, String>::new();
    let words = word.find_iter(script).filter_map(|word| {
        let plain = shlex::split(word.as_str())?.pop()?;
        let expanded = match word.as_str().contains('\'') {
            true => plain,
            false => reference
                .replace_all(&plain, |found: &regex::Captures| {
                    let name = found.get(1).or(found.get(3)).map_or("", |it| it.as_str());
                    let value = assigned.get(name).cloned().or_else(|| lookup(name));
                    value
                        .or(found.get(2).map(|it| it.as_str().to_owned()))
                        .unwrap_or_default()
                })
                .into_owned(),
        };
        assigned.extend(
            expanded
                .split_once('=')
                .map(|(name, value)| (name.into(), value.into())),
        );
        Some(expanded)
    });
    words.collect()
}

#[cfg(test)]
mod tests;
