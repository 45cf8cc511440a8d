//! Which tools are called.

use serde_json::Value;

use super::definition::name_of;
use crate::config::CallPolicy;
use crate::text::words;

const READING_VERBS: &str = "analyze calculate check compare compute count describe estimate explain fetch find get has \
    inspect is list look lookup preview query read recall retrieve search show view";
const WRITING_VERBS: &str = "abort accept ack acknowledge activate add append apply approve assign attach ban buy cancel clean \
    cleanup clear click close connect cp create deactivate decline del delete destroy detach disable disconnect dismiss \
    download drop edit enable enqueue erase eval exec execute flush follow forget grant init initialize insert install invoke \
    join kill leave mkdir modify move mute mv notify overwrite pause pay pop provision prune publish purge put reboot refresh \
    register reject remember remove rename reopen replace reset resolve restart restore resume retry revert revoke rm rmdir \
    rollback rotate save sell send set share shutdown snooze spawn start stop submit subscribe switch terminate toggle \
    truncate unassign unblock unfollow uninstall unlink unlock unpin unstar unsubscribe update upgrade upload upsert wipe \
    withdraw write";
/// Verbs that write, but are nouns after one that reads, as in `get_run`.
const WRITING_OR_NOUN: &str = "archive block book bookmark build call change charge checkout clone commit copy deploy \
    dispatch export flag fork import invite launch like lock mark merge migrate open patch pin play post print purchase push \
    record refund reply run schedule shell sign star store sync transfer trash trigger tweet vote watch";
/// Verbs that write in one tool and only compute in another, as `format_table` and `format_date` do.
const DOUBTFUL_VERBS: &str = "adjust complete compose compress configure customize duplicate empty fill finish fix format \
    generate highlight index make manage new optimize order populate protect repair request resize sort split";

/// Where a call's arguments come from.
#[derive(Clone, Copy, Debug, PartialEq)]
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

fn has_hint_against(tool: &Value) -> bool {
    let hints = &tool["annotations"];
    hints["readOnlyHint"] == false || hints["destructiveHint"] == true
}

/// Whether it may be called at any time, and again.
pub fn is_harmless(tool: &Value) -> bool {
    let name = name_of(tool);
    is_read_only(tool)
        || !has_hint_against(tool) && effect(name) == Effect::Reads && !is_doubtful(name)
}

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|verb| verb == word)
}

/// Whether a verb that may write comes before any that reads. `unpause` and `rebuild` are such.
fn is_doubtful(name: &str) -> bool {
    let may_write = |word: &str| {
        [DOUBTFUL_VERBS, WRITING_VERBS, WRITING_OR_NOUN]
            .iter()
            .any(|list| is_in(list, word))
    };
    let mut leading = words(name)
        .into_iter()
        .take_while(|word| !is_in(READING_VERBS, word));
    leading.any(|word| {
        ["", "un", "re"]
            .iter()
            .any(|prefix| word.strip_prefix(prefix).is_some_and(may_write))
    })
}

/// Why a tool whose name settles nothing may still write. Python's SDKs give most tools an
/// `outputSchema`, so that alone says little.
fn doubt(tool: &Value) -> Option<&'static str> {
    let description = words(tool["description"].as_str().unwrap_or_default());
    let writes = |verb: &String| {
        is_in(WRITING_VERBS, verb) || is_in(WRITING_VERBS, verb.trim_end_matches('s'))
    };
    if is_doubtful(name_of(tool)) {
        Some("its name suggests that it may change something")
    } else if description.first().is_some_and(writes) {
        Some("its description suggests that it changes something")
    } else {
        None
    }
}

pub fn says_write(words: &str) -> bool {
    effect(words) == Effect::Writes
}

/// Why `policy` leaves the tool out, if it does.
pub fn refusal(policy: CallPolicy, tool: &Value, source: Source) -> Option<&'static str> {
    let has_output_schema = !tool["outputSchema"].is_null() || source == Source::Captured;
    let destructive = &tool["annotations"]["destructiveHint"];
    let writes = effect(name_of(tool)) == Effect::Writes;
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
enum Effect {
    Reads,
    Writes,
    Unknown,
}

/// What the verbs of a name say. Words that are no verbs, such as a product's name, are passed over.
fn effect(name: &str) -> Effect {
    let (mut effect, mut expects_nouns, mut before) = (Effect::Unknown, false, String::new());
    for word in words(name) {
        let is_phrasal = before == "check" && is_in("in out", &word);
        if is_in(WRITING_VERBS, &word)
            || is_in(WRITING_OR_NOUN, &word) && !expects_nouns
            || is_phrasal
        {
            return Effect::Writes;
        }
        // In `flag_as_read` and `save_to_list` the last word is no verb.
        if is_in(READING_VERBS, &word) && !is_in("as to into from", &before) {
            (effect, expects_nouns) = (Effect::Reads, true);
        }
        // What follows is a verb, and one that we may not know.
        if is_in("and or then", &word) {
            (effect, expects_nouns) = (Effect::Unknown, false);
        }
        before = word;
    }
    effect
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
            assert_eq!(effect(name), Effect::Writes, "{name}");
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
            assert_ne!(effect(name), Effect::Writes, "{name}");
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
        for name in ["forecast", "label_as_read", "find_and_squash"] {
            assert!(!is_called(name, json!({}), json!(null)), "{name}");
            assert!(is_called(name, json!({}), json!({})), "{name}");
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
        ] {
            assert!(!is_called(name, "", "id"), "{name}");
        }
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
