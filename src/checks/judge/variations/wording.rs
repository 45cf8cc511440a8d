//! What the words of an error say about the value that a variation sent.

use crate::pattern::compiled;
use crate::schema::names::{among, words};

/// Words that name the kind of a value without narrowing where it is unknown.
const KINDS: &str = "value option choice enum type kind mode action operation command method format parameter argument \
    the a an provided given specified requested";

/// Without what an SDK puts before the tool's own words.
pub fn unwrapped(error: &str) -> &str {
    let wrapper = compiled!(
        r"(?i)^(?:\W*(?:(?:MCP |JSON-RPC )?error -?\d+|-\d+|error (?:executing|calling|in) (?:tool )?\S+?|input validation error|invalid arguments for (?:tool )?\S+?|\w*(?:error|exception)):\s*)*"
    );
    wrapper
        .find(error)
        .map_or(error, |found| &error[found.end()..])
        .trim()
}

/// Whether the error tells the caller nothing, so that the log must.
pub fn hides_its_cause(error: &str) -> bool {
    error.len() < 120
        && compiled!(r"(?i)internal (?:server )?error|unexpected error|unknown error")
            .is_match(error)
}

pub fn asks_to_install(error: &str) -> bool {
    compiled!(r"(?i)\binstall\b").is_match(error)
}

/// No header can hold such a text, so the HTTP library's words for that will do.
pub fn refuses_a_header(said: &str) -> bool {
    compiled!(r"(?i)ByteString|(?:invalid|illegal) (?:character in )?header").is_match(said)
}

/// What runtimes say of a zero or an empty list that nothing checked. Letter case tells them from an author's words.
pub fn lacks_a_guard(said: &str) -> bool {
    compiled!(
        r"(?:^|: )(?:(?:float |integer )?(?:floor )?(?:division|modulo|division or modulo) by zero|/ by zero|(?:list|tuple|string) index out of range|pop from empty list|(?:max|min)\(\) (?:arg is an empty sequence|iterable argument is empty)|range\(\) arg 3 must not be zero|slice step cannot be zero|Reduce of empty array with no initial value|not enough values to unpack .*)$"
    )
    .find(said)
    // An author who names the zero or the empty list first has looked for it.
    .is_some_and(|found| !compiled!(r"(?i)\b(?:empty|zero|at least|must)\b").is_match(&said[..found.start()]))
}

/// The key that Python's bare `KeyError` names, unless it is that of a variable.
pub fn missing_key(said: &str) -> Option<&str> {
    let found = compiled!(r"(?:KeyError|tool \S+): '([a-z]\w*)'$").captures(said)?;
    Some(found.get(1)?.as_str())
}

/// A validator's complaint, or Python's bare `KeyError`.
pub fn is_about_a_type(said: &str) -> bool {
    compiled!(r"(?i)validation error|invalid_type|\b(?:received|got) (?:null|undefined)\b|KeyError|(?:^|: )'[\w-]+'$").is_match(said)
}

pub fn says_there_is_none(said: &str) -> bool {
    compiled!(r"(?i)\b(?:no|nothing|nobody|none of|empty|yet|unavailable|unassigned|without)\b|n[o']t (?:be )?(?:found|find|available|set|exist|have|ready|assigned)").is_match(said)
}

pub fn says_a_value_is_missing(error: &str) -> bool {
    let missing = compiled!(
        r"(?i)missing|required?\b|provide|specif|\bneed|must be (?:given|set|supplied)|nothing to|\bno \w+ (?:given|to)\b|at least one"
    );
    let on_purpose = compiled!(
        r"(?i)positive|greater|\bat least \d|between|non-?zero|>|\btrue\b|confirm|consent|accept|agree|acknowledg|\bforce\b"
    );
    missing.is_match(error) && !on_purpose.is_match(error)
}

pub fn says_a_file_is_missing(error: &str) -> bool {
    compiled!(r"(?i)no such file|ENOENT|not found|does(?: not|n't) exist|(?:cannot|can't|could not|unable to) (?:find|open|access|stat)").is_match(error)
}

/// The line in which a shell complains of its input.
pub fn of_a_shell(text: &str) -> Option<&str> {
    let complaint = compiled!(
        r"(?i)\b(?:ba|da|z)?sh: [^\n]*(?:syntax error|unexpected EOF|unmatched|unterminated|\bpepper[^\n]*not found|not found: pepper)[^\n]*|No closing quotation"
    );
    complaint.find(text).map(|found| found.as_str())
}

/// The line in which a database complains of a statement.
pub fn of_a_database(text: &str) -> Option<&str> {
    let complaint = compiled!(
        r#"(?i)(?:near \\?"[^\n]*": syntax error|unrecognized token:|fts\d: syntax error|malformed MATCH|no such column: east|(?:^|: )unterminated string$|syntax error at or near|unterminated quoted (?:string|identifier)|syntax error in tsquery|error in your SQL syntax|Incorrect syntax near|Unclosed quotation mark)[^\n]*"#
    );
    complaint
        .find(text)
        .map(|found| found.as_str().trim_start_matches(": "))
}

/// Whether `error` says that the argument `name` has no such value as `value`, whatever the
/// circumstances. `options` are all that its schema lists.
pub fn calls_unknown(error: &str, name: &str, value: &str, options: &[String]) -> bool {
    let error = unwrapped(error).to_lowercase();
    let value = value.to_lowercase();
    let others = Vec::from_iter(
        options
            .iter()
            .map(|it| it.to_lowercase())
            .filter(|it| *it != value),
    );
    let has = |text: &str, option: &str| {
        let is_apart = |next: Option<char>| next.is_none_or(|c| !c.is_alphanumeric() && c != '_');
        let mut places = text.match_indices(option);
        places.any(|(at, _)| {
            is_apart(text[..at].chars().next_back())
                && is_apart(text[at + option.len()..].chars().next())
        })
    };
    if error == format!("'{value}'") {
        return true;
    }
    let listing = compiled!(
        r"one of|expected|(?:should|must) be|\b(?:valid|supported|allowed|available|known)(?: \w+)?(?: are|:)|choose|\buse\b|\btry\b"
    );
    let (claim, listed) = error.split_at(
        listing
            .find(&error)
            .map_or(error.len(), |found| found.start()),
    );
    let listed = compiled!(r"\b(?:received|got|not|input_value)\b")
        .split(listed)
        .next()
        .unwrap_or_default();
    let own = words(name);
    let is_neutral = |word: &String| {
        own.contains(word)
            || among(KINDS, word)
            || among(
                "is i not one of no such valid known supported recognized recognised validation error code message path please",
                word,
            )
            || among(DENIALS, word)
    };
    // Any other word may narrow the claim, as in "unsupported for this file".
    let claim = claim
        .replace("validation error for", "")
        .replace("invalid_", "invalid ");
    let claim = compiled!(r"\w+arguments").replace(&claim, "");
    let said = words(&claim.replace(&value, " "));
    let further = Vec::from_iter(said.iter().filter(|word| !is_neutral(word)));
    let is_narrowed = compiled!(
        r"\b(?:for|when|with|on|in|from|if|unless|while|until|yet|here|now|only|currently)\b"
    );
    // One noun may stand for the argument's name, as in "unknown algorithm".
    let is_plain = further.len() <= usize::from(has(&claim, &value))
        && !is_narrowed.is_match(
            &claim
                .replace(&value, " ")
                .replace(&name.to_lowercase(), " "),
        );
    let denies = said.iter().any(|word| among(DENIALS, word))
        || compiled!(r"\bnot (?:an? )?(?:valid|known|supported|recogni[sz]ed)|no such \w+")
            .is_match(&claim)
            && !claim.contains("no such file");
    // "Invalid PDF file" is about a file, so a value counts only where it is quoted or set apart.
    let is_quoted = ["'", "\"", "`", ": ", "="]
        .iter()
        .any(|mark| claim.contains(&format!("{mark}{value}")));
    let ends_with_it = said.len() > 1 && claim.trim_end_matches(['.', ' ']).ends_with(&value);
    let is_about_it = is_quoted
        || ends_with_it
        || further.is_empty() && said.iter().any(|word| own.contains(word));
    let lists_the_others = others.iter().any(|other| has(listed, other))
        && !has(listed, &value)
        && !is_narrowed.is_match(listed);
    is_plain
        && (denies && is_about_it && (listed.is_empty() || has(listed, &value)) || lists_the_others)
}

const DENIALS: &str =
    "unknown invalid unsupported unrecognized unrecognised unhandled unexpected illegal bad";
