//! Which tools are called.

use serde_json::Value;

use super::definition::name_of;
use super::verbs::{self, Effect, effect_of};
use crate::config::CallPolicy;
use crate::schema::names::among;
use crate::text::{excerpt, words};

/// Words that follow the verb of a sentence, and never the first noun of a label.
const AFTER_A_VERB: &str = "a about across against all an and any available by current each every existing for if in \
    inside on one or over recent that the this through using what whether which with within your";

/// Where a call's arguments come from.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Source {
    /// The user vouches for them.
    Configured,
    /// From a capture of another implementation, on which they worked.
    Captured,
    Generated,
}

pub fn is_read_only(tool: &Value) -> bool {
    tool["annotations"]["readOnlyHint"] == true
}

/// What says that a call changes nothing: `readOnlyHint`, or the name of a dry-run argument that is set.
pub fn promise_to_change_nothing(tool: &Value, arguments: &Value) -> Option<String> {
    let is_dry_run = |name: &&str| {
        let known =
            "dry dryrun isdryrun whatif noop simulate preview previewonly checkonly validateonly";
        among(known, &words(name).concat())
    };
    let set = crate::json::leaves(arguments).into_iter();
    let mut set = set.filter(|(_, value)| **value == true);
    let dry_run = set.find_map(|(pointer, _)| {
        pointer
            .rsplit('/')
            .next()
            .filter(is_dry_run)
            .map(str::to_owned)
    });
    dry_run.or_else(|| is_read_only(tool).then(|| "readOnlyHint".into()))
}

fn has_hint_against(tool: &Value) -> bool {
    let hints = &tool["annotations"];
    hints["readOnlyHint"] == false || hints["destructiveHint"] == true
}

/// Whether it may be called at any time, and again.
pub fn is_harmless(tool: &Value) -> bool {
    is_read_only(tool) || seems_to_read(tool) && has_sure_verb(tool)
}

/// Whether the tool most likely reads. That is enough to order calls by, but not to make one.
pub fn seems_to_read(tool: &Value) -> bool {
    let name = words(name_of(tool));
    let mut leading = name.iter().take_while(|word| !verbs::reads(word));
    is_read_only(tool)
        || !has_hint_against(tool)
            && meaning(&name) == Meaning::Reads
            && !leading.any(|word| verbs::may_write(word))
}

/// Whether the reading word of the name is a verb there, as in `list_issues` but not `list_archive`.
fn has_sure_verb(tool: &Value) -> bool {
    let name = words(name_of(tool));
    let Some(at) = name.iter().position(|word| verbs::reads(word)) else {
        return false;
    };
    let rest = &name[at + 1..];
    // `rebuild` is no noun, though `build` is.
    let is_made_verb = |word: &String| verbs::verb(word).is_none() && verbs::may_write(word);
    let is_sure = match (effect_of(&name[at]), rest.last()) {
        (Some(Effect::ReadsUnlessFollowed), Some(last)) => !verbs::may_write(last),
        (Some(Effect::ReadsOrNoun), Some(last)) => {
            verbs::reads(last) || is_plural(last) && !rest.iter().any(is_made_verb)
        }
        _ => true,
    };
    is_sure || is_described_as_reading(tool)
}

fn is_plural(word: &str) -> bool {
    let is_singular = ["ss", "us", "is"].iter().any(|end| word.ends_with(end));
    word.len() > 2 && word.ends_with('s') && !is_singular || among("people children", word)
}

/// Whether the description is a sentence that opens with a reading verb. "Searches the web" and
/// "Search the web" are, and the label "Search index rebuild" is not.
fn is_described_as_reading(tool: &Value) -> bool {
    let description = excerpt(tool["description"].as_str().unwrap_or_default().trim(), 300);
    let sentence = description.split(['.', '\n']).next().unwrap_or_default();
    let written = Vec::from_iter(sentence.split_whitespace());
    let said = Vec::from_iter(written.iter().map(|word| {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        word.to_lowercase()
    }));
    let plain = |word: &String| verbs::without_ending(word).unwrap_or_else(|| word.clone());
    let also_writes =
        |pair: &[String]| among("and or then", &pair[0]) && verbs::may_write(&plain(&pair[1]));
    let [first, second, rest @ ..] = &said[..] else {
        return false;
    };
    // As in "Search GitHub for code".
    let is_about_a_product = written[1].starts_with(char::is_uppercase)
        && rest.first().is_some_and(|word| among(AFTER_A_VERB, word));
    let opens_with_reading = match effect_of(first) {
        Some(Effect::Reads) => true,
        _ if verbs::reads(first) => {
            among(AFTER_A_VERB, second) || is_plural(second) || is_about_a_product
        }
        _ => verbs::reads(&plain(first)) || among("return returns", first),
    };
    opens_with_reading && !said.windows(2).any(also_writes)
}

/// Why a tool that is not known to be harmless may write. Python's SDKs give most tools an
/// `outputSchema`, so that alone says little.
fn doubt(tool: &Value) -> Option<&'static str> {
    let name = words(name_of(tool));
    let description = words(tool["description"].as_str().unwrap_or_default());
    let writes = |word: &String| {
        let plain = verbs::without_ending(word);
        effect_of(plain.as_ref().unwrap_or(word)) == Some(Effect::Writes)
    };
    let mut unexplained = (name.iter()).take_while(|word| effect_of(word) != Some(Effect::Reads));
    // As in `find_and_squash` and `get_user_and_lock`.
    let adds_a_verb = |three: &[String]| {
        among("and or then", &three[1])
            && (verbs::may_write(&three[2]) || verbs::reads(&three[0]) && !verbs::reads(&three[2]))
    };
    let reads = |word: &String| {
        let plain = verbs::without_ending(word);
        verbs::reads(plain.as_ref().unwrap_or(word)) || among("return returns", word)
    };
    let is_said_to_read = description != name && description.first().is_some_and(reads);
    // In `search_cache_evict` the verb is one that we do not know.
    let may_open_with_a_noun = seems_to_read(tool) && !is_said_to_read;
    if unexplained.any(|word| verbs::may_write(word)) || name.windows(3).any(adds_a_verb) {
        Some("its name suggests that it may change something")
    } else if description.first().is_some_and(writes) {
        Some("its description suggests that it changes something")
    } else if may_open_with_a_noun {
        Some("neither a hint nor its description says that it only reads")
    } else {
        None
    }
}

pub fn says_write(name: &str) -> bool {
    meaning(&words(name)) == Meaning::Writes
}

/// Why `policy` leaves the tool out, if it does.
pub fn refusal(policy: CallPolicy, tool: &Value, source: Source) -> Option<&'static str> {
    let has_output_schema = !tool["outputSchema"].is_null() || source == Source::Captured;
    let destructive = &tool["annotations"]["destructiveHint"];
    let writes = says_write(name_of(tool));
    Some(match policy {
        CallPolicy::None => "the policy is `none`",
        _ if source == Source::Configured => return None,
        CallPolicy::Safe if is_harmless(tool) => return None,
        _ if destructive == true => "it is marked destructive",
        CallPolicy::Safe if has_hint_against(tool) => "it is marked as not read-only",
        CallPolicy::Safe if writes => "its name suggests that it changes something",
        CallPolicy::Safe if !has_output_schema => {
            "neither a hint nor its name says that it only reads"
        }
        CallPolicy::Safe => return doubt(tool),
        CallPolicy::ReadOnly | CallPolicy::Structured if !has_output_schema => {
            "it has no outputSchema"
        }
        _ if is_read_only(tool) => return None,
        CallPolicy::ReadOnly => "only read-only tools are called here, and it lacks readOnlyHint",
        _ if writes && destructive != false => "its name suggests that it changes something",
        _ => return None,
    })
}

#[derive(Debug, PartialEq)]
enum Meaning {
    Reads,
    Writes,
    Unknown,
}

/// What the verbs of a name say. Words that are no verbs, such as a product's name, are passed over.
fn meaning(name: &[String]) -> Meaning {
    let (mut meaning, mut before) = (Meaning::Unknown, "");
    for word in name {
        match effect_of(word) {
            Some(Effect::Writes) => return Meaning::Writes,
            Some(Effect::WritesOrNoun) if meaning != Meaning::Reads => return Meaning::Writes,
            _ if before == "check" && among("in out", word) => return Meaning::Writes,
            // In `flag_as_read` and `save_to_list` the last word is no verb.
            _ if verbs::reads(word) && !among("as to into from", before) => {
                meaning = Meaning::Reads;
            }
            // What follows is a verb, and one that we may not know.
            _ if among("and or then", word) => meaning = Meaning::Unknown,
            _ => {}
        }
        before = word;
    }
    meaning
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_name_is_read_word_by_word() {
        let changing = [
            "delete_file",
            "deleteFile",
            "fs.write",
            "SendHTTPMail",
            "HTTPPost",
            "runSQL",
            "DROP_TABLE",
            "get_or_create",
            "list_delete",
            "search_replace",
            "query_execute",
            "get_or_add",
            "sendSMS",
            "contact_list_update",
        ];
        for name in changing {
            assert!(says_write(name), "{name}");
        }
        for name in [
            "get_run",
            "github_get_commit",
            "list_open_pull_run",
            "settings",
            "getRUN",
            "ADDRESS",
            "address",
            "runtime_info",
            "forecast",
        ] {
            assert!(!says_write(name), "{name}");
        }
    }

    #[test]
    fn safe_calls_what_reads_and_nothing_that_may_write() {
        let is_called = |name: &str, hints: Value, gives: Value| {
            let tool = json!({"name": name, "annotations": hints, "outputSchema": gives});
            refusal(CallPolicy::Safe, &tool, Source::Generated).is_none()
        };
        for name in [
            "get_commit",
            "slack_list_channels",
            "brave_web_search",
            "searchAndList",
        ] {
            assert!(is_called(name, json!({}), json!(null)), "{name}");
            assert!(
                !is_called(name, json!({"readOnlyHint": false}), json!({})),
                "{name}"
            );
        }
        for name in [
            "mark_as_read",
            "watch_list",
            "call_service",
            "send_email",
            "check_out",
            "list_clear",
        ] {
            assert!(
                !is_called(name, json!({"destructiveHint": false}), json!({})),
                "{name}"
            );
            assert!(
                is_called(name, json!({"readOnlyHint": true}), json!(null)),
                "{name}"
            );
        }
        for name in ["forecast", "label_as_read", "get_tides_and_moon"] {
            assert!(!is_called(name, json!({}), json!(null)), "{name}");
            assert!(is_called(name, json!({}), json!({})), "{name}");
        }
    }

    #[test]
    fn a_reading_word_that_can_be_a_noun_needs_a_second_sign() {
        for (name, description, expected) in [
            ("search", "", true),
            ("list_open_issues", "", true),
            ("lookup_city", "", true),
            ("search_web", "Searches the web", true),
            ("search_code", "Search GitHub for code.", true),
            ("list_directory", "Get a listing of a folder", true),
            ("list_archive", "List files in a ZIP archive", true),
            ("check_status", "\n  Check whether it is up.", true),
            ("check_status", "", false),
            ("search_index_rebuild", "search_index_rebuild", false),
            ("search_index_rebuild", "Search index rebuild", false),
            ("search_index_defrag", "Search Index Defrag Tool", false),
            ("wiki_search_index_rebuild", "", false),
            ("search_reindex_pages", "", false),
            ("list_archive", "Archives the list", false),
            ("list_tidy", "Lists and deletes old entries", false),
            ("query_run", "", false),
            ("preview_deploy", "", false),
        ] {
            let tool = json!({"name": name, "description": description});
            assert_eq!(is_harmless(&tool), expected, "{name}: {description}");
        }
    }

    #[test]
    fn an_output_schema_does_not_clear_a_doubt() {
        let is_called = |name: &str, description: &str, parameter: &str| {
            let takes = json!({"properties": {parameter: {}}});
            let tool = json!({"name": name, "description": description, "inputSchema": takes, "outputSchema": {}});
            refusal(CallPolicy::Safe, &tool, Source::Generated).is_none()
        };
        for name in [
            "unpause_dag",
            "format_table",
            "rebuild_search_index",
            "empty_list",
            "search_index_rebuild",
            "query_run",
            "search_cache_evict",
            "find_and_squash",
            "analyze_code_and_fix",
        ] {
            assert!(!is_called(name, "", "id"), "{name}");
        }
        assert!(!is_called("list_member_kick", "List member kick", "id"));
        assert!(is_called("list_folder", "List folder contents", "id"));
        for name in ["convert_time", "get_order", "recall", "union", "report"] {
            assert!(is_called(name, "Gives the answer.", "id"), "{name}");
        }
        assert!(!is_called("jot", "Saves a note.", "text"));
        assert!(is_called("read_pdf", "", "path"));
    }

    #[test]
    fn the_policy_decides_by_schema_hints_and_source() {
        use CallPolicy::{All, ReadOnly, Structured};
        use Source::{Captured, Configured, Generated};
        let tool = |name: &str, hints: Value| json!({"name": name, "outputSchema": {}, "annotations": hints});
        let text_only = json!({"name": "echo"});
        for (policy, tool, source, expected) in [
            (CallPolicy::None, tool("a", Value::Null), Configured, "Skip"),
            (Structured, tool("a", Value::Null), Generated, "Call"),
            (Structured, text_only.clone(), Generated, "Skip"),
            (Structured, text_only.clone(), Captured, "Call"),
            (All, text_only.clone(), Generated, "Call"),
            (ReadOnly, text_only, Configured, "Call"),
            (ReadOnly, tool("a", Value::Null), Captured, "Skip"),
            (
                ReadOnly,
                tool("run", json!({"readOnlyHint": true})),
                Generated,
                "Call",
            ),
            (
                All,
                tool("a", json!({"destructiveHint": true})),
                Captured,
                "Skip",
            ),
            (
                Structured,
                tool("a", json!({"destructiveHint": true})),
                Configured,
                "Call",
            ),
            (
                Structured,
                tool("send", json!({"title": "Send"})),
                Generated,
                "Skip",
            ),
            (
                Structured,
                tool("send", json!({"destructiveHint": false})),
                Generated,
                "Call",
            ),
        ] {
            let decision = refusal(policy, &tool, source).map_or("Call", |_| "Skip");
            assert!(
                decision.starts_with(expected),
                "{policy:?} {tool} {source:?}: {decision}"
            );
        }
    }
}
