//! Which names stand for a secret.

use crate::text::words;

/// Where a name stands. What is secret in one place is secret in the later ones too.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Place {
    /// A field of a response, where `key` and `token` are ordinary data.
    Data,
    /// A parameter of a request or a call, where `key` is a credential but `spaceKey` is not.
    Parameter,
    /// A variable, a flag or a request's header, where `WEATHER_KEY` is one too.
    Setting,
}

const DATA_ENDINGS: &str = "accesskey accesstoken apikey apitoken authkey authtoken authorization \
    bearertoken idtoken passphrase passwd password privatekey refreshtoken secret secretkey \
    securitytoken sessiontoken subscriptionkey";
const PARAMETER_ENDINGS: &str = "accountkey appkey applicationkey clientkey consumerkey \
    credential credentials licensekey servicekey sessionid signature userkey";
const PARAMETERS: &str = "appid auth hmac jwt key pass pwd session sig xauth xkey";
const SETTING_WORDS: &str = "appid auth bearer cookie creds hmac jwt key keys pass pat secrets sig";
/// Last words that make a name about a secret rather than one, as in TOKEN_FILE.
const ABOUT_A_SECRET: &str = "dir enabled endpoint file header host limit method mode name path \
    sock timeout ttl type uri url";
/// What a token marks a place in, and what a key or a session is only the name of.
const PAGING: &str = "continuation continue cursor delta next page pagination paging prev \
    previous resume resumption scroll skip start starting sync";
const RECORDS: &str = "cache desktop foreign idempotency issue object partition primary row sort";

pub fn is_secret(name: &str, place: Place) -> bool {
    let words = words(name);
    let Some((last, before)) = words.split_last() else {
        return false;
    };
    let joined = words.concat();
    let is_in = |list: &str, word: &str| list.split(' ').any(|it| it == word);
    let ends = |list: &str, word: &str| list.split(' ').any(|it| word.ends_with(it));
    let is_paging = joined
        .strip_suffix("token")
        .is_some_and(|stem| match place {
            // FB_PAGE_TOKEN is a credential.
            Place::Setting => {
                !stem.is_empty()
                    && before.iter().all(|word| is_in(PAGING, word))
                    && ends(PAGING, stem)
            }
            _ => ends(PAGING, stem) || before.iter().any(|word| is_in(PAGING, word)),
        });
    let is_record =
        is_in("key session", last) && before.last().is_some_and(|it| is_in(RECORDS, it));
    let marks = |word: &String| {
        is_in(SETTING_WORDS, word)
            || [DATA_ENDINGS, PARAMETER_ENDINGS, "token"]
                .iter()
                .any(|list| ends(list, word))
    };
    match place {
        _ if ends(DATA_ENDINGS, &joined) => true,
        _ if is_paging || is_record || is_in(ABOUT_A_SECRET, last) => false,
        Place::Data => false,
        // PWD alone is the shell's current folder.
        Place::Setting if name == "PWD" => false,
        _ if is_in(PARAMETERS, &joined) || ends(PARAMETER_ENDINGS, &joined) => true,
        Place::Parameter => joined.ends_with("token"),
        Place::Setting => words.iter().any(marks) || is_in("pwd session", last),
    }
}

/// Whether a variable or a flag of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    is_secret(name, Place::Setting)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_is_secret_from_some_place_on() {
        for (names, expected) in [
            (
                "API_KEY clientSecret PGPASSWORD page_access_token",
                [true; 3],
            ),
            (
                "key appid session hmac X-Amz-Signature private-token PAGERDUTY_TOKEN",
                [false, true, true],
            ),
            (
                "WEATHER_KEY projectKey OWM_APPID FB_PAGE_TOKEN",
                [false, false, true],
            ),
            (
                "issue_key JIRA_ISSUE_KEY pageToken next_token nextpagetoken",
                [false; 3],
            ),
            (
                "author max_tokens keyword DESKTOP_SESSION SESSION_MANAGER",
                [false; 3],
            ),
        ] {
            for name in names.split(' ') {
                let places = [Place::Data, Place::Parameter, Place::Setting];
                assert_eq!(
                    places.map(|place| is_secret(name, place)),
                    expected,
                    "{name}"
                );
            }
        }
    }
}
