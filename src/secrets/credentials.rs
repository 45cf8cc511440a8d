//! The secrets that are surely secret, and that no text holds by chance. Masking may err the other way.

use super::{is_secret_name, token_of};
use crate::schema::names::{among, mentions};
use crate::text::words;

const LAST_WORDS: &str =
    "key apikey token secret password passwd pass pwd pat passphrase authorization cookie";
const NOT_SECRET: &str = "public publishable anon site project space team app workspace board";

/// Of these variables and headers, each credential with its name.
pub fn credentials_in(settings: &[(String, String)]) -> Vec<(String, String)> {
    let credential = |(name, value): &(String, String)| {
        let said = words(name);
        let last = said.last()?;
        let is_only_a_name =
            last == "key" && !mentions(&said, "api secret private") && mentions(&said, NOT_SECRET);
        let is_named = is_secret_name(name)
            && (among(LAST_WORDS, last) || last.ends_with("password"))
            && !is_only_a_name
            && !mentions(&said, "public publishable");
        let secret = match url::Url::parse(value).ok().filter(url::Url::has_host) {
            Some(url) => url.password()?.to_owned(),
            None => is_named.then(|| token_of(value).unwrap_or(value).trim().to_owned())?,
        };
        Some((name.clone(), secret))
    };
    // One dummy may stand for a key and for a user's name, which a result may well show.
    let is_also_public = |secret: &str| {
        let mut others = settings
            .iter()
            .filter(|setting| credential(setting).is_none());
        others.any(|(_, value)| value.contains(secret))
    };
    let all = settings.iter().filter_map(credential);
    all.filter(|(_, secret)| is_distinct(secret) && !is_also_public(secret))
        .collect()
}

/// Not a word or two, a number, a path, or a placeholder such as `your-api-key`.
fn is_distinct(secret: &str) -> bool {
    let has_digit = secret.contains(|c: char| c.is_ascii_digit());
    let is_word = secret.chars().all(char::is_alphabetic) && words(secret).len() < 3;
    secret.len() >= if has_digit { 8 } else { 16 }
        && secret.contains(char::is_alphabetic)
        && !is_word
        && !secret.starts_with(['/', '.', '~', '{', '$', '<'])
        && !mentions(&words(secret), "your here")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(settings: &str) -> Vec<String> {
        let pairs = settings.split(';').filter_map(|pair| pair.split_once('='));
        let pairs = Vec::from_iter(pairs.map(|(name, value)| (name.into(), value.into())));
        Vec::from_iter(credentials_in(&pairs).into_iter().map(|(_, secret)| secret))
    }

    #[test]
    fn only_a_sure_and_distinct_secret_counts() {
        for settings in [
            "API_KEY=k3y-8f2a91",
            "Authorization=Bearer k3y-8f2a91",
            "DB_URL=postgres://me:k3y-8f2a91@db.test/a",
        ] {
            assert_eq!(found(settings), ["k3y-8f2a91"], "{settings}");
        }
        for settings in [
            "API_KEY=dummy;TOKEN=test-token;PASSWORD=12345678;SECRET=your-api-key-goes-here",
            "PROJECT_KEY=PROJ-2025;PUBLIC_KEY=pk-8f2a91c0;OAUTH_CLIENT_ID=8f2a91c0",
            "SSH_KEY=/home/me/id_ed25519;TOKEN_URL=https://a.test/v2/token",
            "API_KEY=dummy-123;USER=dummy-123",
        ] {
            assert_eq!(found(settings), [""; 0], "{settings}");
        }
    }
}
