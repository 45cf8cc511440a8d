//! Finding the credentials in traffic, and keeping them out of fixtures and findings.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use http::header::{AUTHORIZATION, COOKIE, SET_COOKIE};
use regex::bytes::{Captures, Regex, RegexBuilder};
use serde_json::Value;

use super::reply::has_type;

/// A plain word, so that a link which holds it can still be followed.
pub const MASK: &str = "REDACTED";
/// Anything shorter turns up in ordinary data by chance.
const SHORTEST: usize = 6;
/// Cookies hold many settings that are no secret.
const SHORTEST_COOKIE: usize = 8;
const LONGEST: usize = 16 << 10;

fn letters(name: &str) -> String {
    let kept = name.chars().filter(char::is_ascii_alphanumeric);
    kept.map(|letter| letter.to_ascii_lowercase()).collect()
}

/// A name that means a credential wherever it stands, in a response too.
fn is_secret_field(name: &str) -> bool {
    const ENDINGS: &str = "accesskey accesstoken apikey apitoken authkey authtoken authorization \
        bearertoken idtoken passphrase passwd password privatekey refreshtoken secret secretkey \
        securitytoken sessiontoken subscriptionkey";
    let name = letters(name);
    ENDINGS.split(' ').any(|ending| name.ends_with(ending))
}

/// A name that means a credential in a query or a header.
pub fn is_credential(name: &str) -> bool {
    const WHOLE: &str = "appid auth hmac jwt key pass pwd session sig xauth xkey";
    const ENDINGS: &str = "appkey applicationkey clientkey consumerkey credential credentials \
        licensekey servicekey sessionid signature userkey";
    const PAGING: &str = "continu cursor delta next pag prev resum scroll skip start sync";
    let name = letters(name);
    is_secret_field(&name)
        || WHOLE.split(' ').any(|whole| name == whole)
        || ENDINGS.split(' ').any(|ending| name.ends_with(ending))
        || name.ends_with("token") && !PAGING.split(' ').any(|word| name.contains(word))
}

/// The secrets known so far, longest first, since one may hold another.
#[derive(Default)]
pub struct Mask(BTreeMap<(Reverse<usize>, String), OnceLock<Regex>>);

impl Mask {
    pub fn learn(&mut self, secret: &str) {
        if (SHORTEST..=LONGEST).contains(&secret.len()) && !MASK.contains(secret) {
            let key = (Reverse(secret.len()), secret.to_owned());
            self.0.entry(key).or_default();
        }
    }

    pub fn learn_request(&mut self, headers: &HeaderMap, query: Option<&str>, body: &[u8]) {
        self.learn_headers(headers);
        // Such names are ordinary in a query or a response, but not in a request's headers.
        for (name, value) in headers {
            if name.as_str().ends_with("-key") || name.as_str().ends_with("-auth") {
                self.learn(&String::from_utf8_lossy(value.as_bytes()));
            }
        }
        self.learn_form(query.unwrap_or_default().as_bytes());
        if has_type(headers, "x-www-form-urlencoded") {
            self.learn_form(body);
        } else if let Ok(json) = serde_json::from_slice(body) {
            self.learn_fields(&json);
        }
    }

    pub fn learn_headers(&mut self, headers: &HeaderMap) {
        for (name, value) in headers {
            let value = String::from_utf8_lossy(value.as_bytes());
            if name == COOKIE || name == SET_COOKIE {
                // What follows the first pair of a Set-Cookie is attributes.
                let pairs = value
                    .split(';')
                    .take(if name == COOKIE { usize::MAX } else { 1 });
                for (_, cookie) in pairs.filter_map(|pair| pair.split_once('=')) {
                    if cookie.len() >= SHORTEST_COOKIE {
                        self.learn(cookie.trim_matches('"'));
                    }
                }
            } else if name == AUTHORIZATION {
                self.learn_authorization(&value);
            } else if is_credential(name.as_str()) {
                self.learn(value.strip_prefix("Bearer ").unwrap_or(&value));
            }
        }
    }

    fn learn_authorization(&mut self, value: &str) {
        let (scheme, credential) = value.split_once(' ').unwrap_or(("", value));
        // A scheme with nothing after it is what a server sends when its key is not set.
        if !credential.eq_ignore_ascii_case("bearer") {
            self.learn(credential.trim());
        }
        if scheme.eq_ignore_ascii_case("basic")
            && let Ok(pair) = BASE64_STANDARD.decode(credential.trim())
            && let Some((user, password)) = String::from_utf8_lossy(&pair).split_once(':')
        {
            // Some services take the key as the user name, with a dummy password.
            self.learn(if password.len() < SHORTEST {
                user
            } else {
                password
            });
        }
    }

    fn learn_form(&mut self, form: &[u8]) {
        for (name, value) in url::form_urlencoded::parse(form) {
            if is_credential(&name) {
                self.learn(&value);
            }
        }
    }

    fn learn_fields(&mut self, json: &Value) {
        match json {
            Value::Array(items) => items.iter().for_each(|item| self.learn_fields(item)),
            Value::Object(fields) => {
                for (name, value) in fields {
                    match value {
                        Value::String(text) if is_secret_field(name) || name == "token" => {
                            self.learn(text);
                        }
                        _ => self.learn_fields(value),
                    }
                }
            }
            _ => {}
        }
    }

    pub fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut masked = mask_parameters(bytes).into_owned();
        for ((_, secret), pattern) in &self.0 {
            // Most secrets are not in most texts, and then need no pattern compiled.
            if pattern.get().is_none() && !may_hold(&masked, secret) {
                continue;
            }
            let pattern = pattern.get_or_init(|| any_spelling(secret));
            if let Cow::Owned(changed) = pattern.replace_all(&masked, MASK.as_bytes()) {
                masked = changed;
            }
        }
        masked
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }

    /// Keeps every type, so that the replayed body still parses.
    pub fn json(&self, json: &Value) -> Value {
        match json {
            Value::String(text) => self.text(text).into(),
            Value::Number(number) => {
                let digits = number.to_string();
                let is_secret = self.0.contains_key(&(Reverse(digits.len()), digits));
                if is_secret { 0.into() } else { json.clone() }
            }
            Value::Array(items) => items.iter().map(|item| self.json(item)).collect(),
            Value::Object(fields) => {
                let masked = fields.iter().map(|(name, value)| {
                    let is_set = value.as_str().is_some_and(|text| !text.is_empty());
                    let hidden = is_set && is_secret_field(name);
                    (
                        self.text(name),
                        if hidden {
                            MASK.into()
                        } else {
                            self.json(value)
                        },
                    )
                });
                masked.collect()
            }
            _ => json.clone(),
        }
    }
}

/// Masks the credential parameters of links and forms, such as the signature of a download.
fn mask_parameters(bytes: &[u8]) -> Cow<'_, [u8]> {
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u)((?:^|[?&]|&amp;)([\w.-]+)=)[\w.~%+/=:-]+"#).expect("a valid pattern")
    });
    if !bytes.contains(&b'=') {
        return bytes.into();
    }
    PARAMETER.replace_all(bytes, |found: &Captures| {
        if is_credential(&String::from_utf8_lossy(&found[2])) {
            [&found[1], MASK.as_bytes()].concat()
        } else {
            found[0].to_vec()
        }
    })
}

/// No encoding changes letters and digits, so their longest run must be there.
fn may_hold(bytes: &[u8], secret: &str) -> bool {
    let runs = secret.split(|letter: char| !letter.is_ascii_alphanumeric());
    let longest = runs.max_by_key(|run| run.len()).unwrap_or_default();
    String::from_utf8_lossy(bytes).contains(longest)
}

/// Matches `secret` as it is, and as URLs, JSON and HTML escape it.
fn any_spelling(secret: &str) -> Regex {
    let spell = |letter: char| {
        let plain = letter.to_string();
        if letter.is_ascii_alphanumeric() {
            return plain;
        }
        let percent: String = plain
            .bytes()
            .map(|byte| format!("%(?:25)?{byte:02x}"))
            .collect();
        let named = match letter {
            ' ' => r"|\+",
            '+' => "| ",
            '&' => "|&amp;",
            '<' => "|&lt;",
            '>' => "|&gt;",
            '"' => "|&quot;",
            _ => "",
        };
        let (plain, code) = (regex::escape(&plain), u32::from(letter));
        format!(r"(?:(?i-u:{percent}|\\u{code:04x}|&#x0*{code:x};|&#0*{code};){named}|\\?{plain})")
    };
    RegexBuilder::new(&secret.chars().map(spell).collect::<String>())
        .size_limit(usize::MAX)
        .build()
        .expect("the secret is escaped")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn credentials_are_told_from_paging_and_ordinary_names() {
        for name in [
            "key",
            "API_KEY",
            "appid",
            "X-Amz-Signature",
            "private-token",
            "clientSecret",
        ] {
            assert!(is_credential(name), "{name}");
        }
        for name in [
            "pageToken",
            "next_token",
            "projectKey",
            "author",
            "max_tokens",
            "keyword",
        ] {
            assert!(!is_credential(name), "{name}");
        }
    }

    #[test]
    fn a_secret_is_masked_in_any_spelling() {
        let mut mask = Mask::default();
        mask.learn("ab/c+d é&");
        mask.learn("true");
        for spelling in ["ab/c+d é&", "ab%2Fc%2bd+%C3%A9%26", r"ab\/c+d \u00e9&amp;"] {
            assert_eq!(mask.text(&format!("true <{spelling}>")), "true <REDACTED>");
        }
    }

    #[test]
    fn secrets_are_learned_from_every_part_of_a_request() {
        let basic = format!("Basic {}", BASE64_STANDARD.encode("someone:from-basic"));
        let headers = [
            ("authorization", basic.as_str()),
            ("x-weather-key", "from-header"),
            ("cookie", "theme=dark; sid=from-cookie"),
            ("accept", "text/plain"),
        ];
        let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let mut mask = Mask::default();
        mask.learn_request(
            &HeaderMap::from_iter(headers),
            Some("token=from-query&city=Sacramento"),
            br#"{"login": {"password": "from-body"}}"#,
        );
        assert_eq!(
            mask.text("from-basic from-header from-cookie from-query from-body"),
            [MASK; 5].join(" ")
        );
        let ordinary = "someone dark text/plain Sacramento";
        assert_eq!(mask.text(ordinary), ordinary);
    }

    #[test]
    fn credentials_that_a_response_hands_out_are_masked() {
        let body = json!({"refresh_token": "r", "key": "A-1", "url": "/f?page=2&sig=abc%3D#top"});
        assert_eq!(
            Mask::default().json(&body),
            json!({"refresh_token": MASK, "key": "A-1", "url": "/f?page=2&sig=REDACTED#top"})
        );
    }
}
