//! Which values no report may show.

use percent_encoding::percent_decode_str;

use crate::net;
use crate::text::words;

/// Words that mark a secret on their own.
const SECRET_WORDS: &[&str] = &[
    "KEY",
    "KEYS",
    "PASS",
    "PAT",
    "AUTH",
    "BEARER",
    "JWT",
    "COOKIE",
    "SIG",
    "SIGNATURE",
    "CREDS",
];
/// Words that mark one even as the end of a longer word, as in PGPASSWORD.
const SECRET_ENDINGS: &[&str] = &[
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "APIKEY",
    "ACCESSKEY",
    "SECRETKEY",
    "PRIVATEKEY",
    "CREDENTIAL",
    "CREDENTIALS",
    "AUTHORIZATION",
];
/// Last words that make a name about a secret rather than one, as in TOKEN_FILE.
const ABOUT_A_SECRET: &[&str] = &[
    "FILE", "PATH", "DIR", "SOCK", "URL", "URI", "ENDPOINT", "HOST", "NAME", "TYPE", "MODE",
    "METHOD", "HEADER", "ENABLED", "LIMIT", "TTL", "TIMEOUT",
];
/// Values that reports hold for other reasons.
const ORDINARY: &[&str] = &[
    "true",
    "false",
    "null",
    "none",
    "default",
    "enabled",
    "disabled",
    "required",
    "optional",
    "test",
    "testing",
    "example",
    "unused",
    "secret",
    "password",
    "token",
    "bearer",
    "basic",
    "string",
    "object",
    "server",
    "client",
    "localhost",
    "application/json",
    "text/event-stream",
];

const SHORTEST_SECRET: usize = 6;

pub fn is_secret_name(name: &str) -> bool {
    let words: Vec<_> = words(name).iter().map(|word| word.to_uppercase()).collect();
    let marks = |word: &String| {
        SECRET_WORDS.contains(&word.as_str())
            || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    };
    let Some(last) = words.last() else {
        return false;
    };
    // PWD alone is the shell's current folder.
    (words.iter().any(marks) || (last == "PWD" && words.len() > 1))
        && !ABOUT_A_SECRET.contains(&last.as_str())
}

fn can_be_masked(value: &str) -> bool {
    value.len() >= SHORTEST_SECRET && !ORDINARY.iter().any(|word| word.eq_ignore_ascii_case(value))
}

/// The values of secret-looking variables, and the credentials in any variable's URL.
pub fn secrets_in(env: impl IntoIterator<Item = (String, String)>) -> Vec<String> {
    let mut secrets = Vec::new();
    for (name, value) in env {
        secrets.extend(secrets_of_url(&value));
        let path = std::path::Path::new(&value);
        if is_secret_name(&name) && !(path.is_absolute() && path.exists()) {
            secrets.extend(secrets_of_header(&value));
        }
    }
    secrets.sort();
    secrets.dedup();
    secrets
}

/// The secrets in `API_KEY=…`, `--token=…`, `--token …`, `Authorization: …` and URLs.
pub fn secrets_of_command(words: &[String]) -> Vec<String> {
    let assigned = words.iter().filter_map(|word| word.split_once('='));
    let headers = words.iter().filter_map(|word| word.split_once(": "));
    // A switch such as --no-auth is followed by something else.
    let takes_a_value = |flag: &str| {
        flag.starts_with("--")
            && !flag.contains('=')
            && !flag.starts_with("--no-")
            && !flag.ends_with("auth")
    };
    let flagged = words
        .windows(2)
        .map(|pair| (pair[0].as_str(), pair[1].as_str()))
        .filter(|(flag, value)| takes_a_value(flag) && !value.starts_with(['-', '{']));
    let bare = words.iter().map(|word| ("", word.as_str()));
    let named = assigned.chain(headers).chain(flagged).chain(bare);
    secrets_in(
        named
            .filter(|(name, _)| !name.contains([' ', '/', '\n']))
            .map(|(name, value)| (name.to_owned(), value.to_owned())),
    )
}

/// What follows a scheme such as `Bearer`, which servers log on its own.
pub fn token_of(value: &str) -> Option<&str> {
    let (scheme, token) = value.split_once(' ')?;
    let schemes = ["bearer", "basic", "token", "apikey"];
    schemes
        .contains(&scheme.to_lowercase().as_str())
        .then(|| token.trim())
}

/// The value, and its token alone.
pub fn secrets_of_header(value: &str) -> Vec<String> {
    let value = value.trim();
    let candidates = std::iter::once(value).chain(token_of(value));
    candidates
        .filter(|text| can_be_masked(text))
        .map(str::to_owned)
        .collect()
}

/// The password and the secret-looking query values, as written and decoded.
pub fn secrets_of_url(text: &str) -> Vec<String> {
    let Some(url) = text
        .contains("://")
        .then(|| net::parse_unfilled(text).ok())
        .flatten()
    else {
        return Vec::new();
    };
    let query = url.query().unwrap_or_default().split('&');
    let in_query = query
        .filter_map(|pair| pair.split_once('='))
        .filter_map(|(name, value)| is_secret_name(name).then_some(value));
    let mut secrets = Vec::new();
    for written in url.password().into_iter().chain(in_query) {
        secrets.push(written.to_owned());
        secrets.push(percent_decode_str(written).decode_utf8_lossy().into_owned());
    }
    secrets.retain(|secret| can_be_masked(secret));
    // A short password can still be hidden where it stands in its URL.
    if let Some(password) = url.password().filter(|password| !can_be_masked(password)) {
        secrets.push(format!("{}:{password}@", url.username()));
    }
    secrets.dedup();
    secrets
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(name: &str, value: &str) -> Vec<String> {
        secrets_in([(name.to_owned(), value.to_owned())])
    }

    #[test]
    fn names_are_judged_by_whole_words() {
        for name in [
            "API_KEY",
            "apiKey",
            "x-api-key",
            "GITHUB_PAT",
            "PGPASSWORD",
            "MYSQL_PWD",
            "TOKEN2",
            "SECRET_KEY_BASE",
        ] {
            assert_eq!(secrets(name, "hunter2"), ["hunter2"], "{name}");
        }
        for name in [
            "PATH",
            "PWD",
            "OLDPWD",
            "KEYBOARD",
            "MONKEY",
            "MAX_TOKENS",
            "GIT_AUTHOR_EMAIL",
            "SSH_AUTH_SOCK",
            "TOKEN_FILE",
            "",
        ] {
            assert_eq!(secrets(name, "hunter2"), [""; 0], "{name}");
        }
    }

    #[test]
    fn values_that_would_garble_a_report_are_left_alone() {
        for value in [
            "",
            "1",
            "abc",
            "False",
            "disabled",
            env!("CARGO_MANIFEST_DIR"),
        ] {
            assert_eq!(secrets("API_KEY", value), [""; 0], "{value}");
        }
    }

    #[test]
    fn credentials_are_found_in_commands() {
        let of = |line: &str| secrets_of_command(&shlex::split(line).unwrap());
        for line in [
            "env API_KEY=abc123 server",
            "server --token=abc123 main.py",
            "server --api-key abc123",
            "server --header 'X-Api-Key: abc123'",
            "server postgres://me:abc123@db/x",
            "server --at=http://localhost:{port}/mcp?key=abc123",
        ] {
            assert_eq!(of(line), ["abc123"], "{line}");
        }
        for line in [
            "run --no-token server.py",
            "run --skip-auth server.py",
            "run --token --verbose",
            "run --token-file tokens.txt",
            "run token server.py",
        ] {
            assert_eq!(of(line), [""; 0], "{line}");
        }
    }

    #[test]
    fn credentials_are_found_in_urls_and_after_schemes() {
        assert_eq!(
            secrets("DB", "postgres://me:p%40ssw0rd@db/x"),
            ["p%40ssw0rd", "p@ssw0rd"]
        );
        assert_eq!(secrets("DB", "postgres://me:pw@db/x"), ["me:pw@"]);
        assert_eq!(
            secrets("API", "https://a.test/?page=123456&api_key=abc123"),
            ["abc123"]
        );
        assert_eq!(secrets("API", "https://me@a.test/path"), [""; 0]);
        assert_eq!(
            secrets("AUTH", "Bearer abc123"),
            ["Bearer abc123", "abc123"]
        );
    }
}
