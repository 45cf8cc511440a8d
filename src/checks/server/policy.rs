//! Which tools are called.

use serde_json::Value;

use super::definition::name_of;
use crate::config::CallPolicy;
use crate::text::words;

const READING_VERBS: &str =
    "get list read search find fetch query lookup look describe show count check view is has";
const CHANGING_VERBS: &str = "abort add append apply approve archive assign ban book buy cancel charge checkout clean cleanup \
    clear click clone close commit copy cp create deactivate del delete deploy destroy disable dispatch drop edit enable erase \
    eval exec execute flush forget grant import init insert install invite invoke kill launch merge migrate mkdir modify move mv \
    notify overwrite patch pay post provision prune publish purchase purge push put reboot refund register reject remove rename \
    replace reply reset restart restore revert revoke rm rmdir rollback rotate run save schedule sell send set shell shutdown \
    spawn start stop store submit subscribe sync terminate toggle transfer trash trigger truncate uninstall unlink unsubscribe \
    update upgrade upload upsert wipe withdraw write";
/// These change something wherever they stand, as in `search_replace`.
const ALWAYS_CHANGING_VERBS: &str = "append create delete destroy erase execute insert overwrite purge remove rename replace truncate wipe";

/// Where a call's arguments come from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Configured,
    /// From a capture of another implementation, on which they worked.
    Captured,
    Generated,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    Call,
    /// Nothing about a call to it is in question.
    Leave,
    Skip(String),
}

pub fn is_read_only(tool: &Value) -> bool {
    tool["annotations"]["readOnlyHint"] == true
}

pub fn decide(policy: CallPolicy, tool: &Value, source: Source) -> Decision {
    let has_output_schema = !tool["outputSchema"].is_null();
    let hints = &tool["annotations"];
    if policy == CallPolicy::None
        || source == Source::Generated && !has_output_schema && policy != CallPolicy::All
    {
        Decision::Leave
    } else if source == Source::Configured {
        Decision::Call
    } else if hints["destructiveHint"] == true {
        Decision::Skip("it is marked destructive".into())
    } else if is_read_only(tool) {
        Decision::Call
    } else if policy == CallPolicy::ReadOnly {
        Decision::Skip("only read-only tools are called here, and it lacks readOnlyHint".into())
    } else if let Some(verb) =
        changing_verb(name_of(tool)).filter(|_| hints["destructiveHint"] != false)
    {
        Decision::Skip(format!("its name says `{verb}`, so it may be destructive"))
    } else {
        Decision::Call
    }
}

/// After a verb that reads, as in `get_run`, the others are nouns until an `and` or `or`.
fn changing_verb(name: &str) -> Option<String> {
    let is_in = |list: &str, word: &str| list.split_whitespace().any(|verb| verb == word);
    let mut is_reading = false;
    for (position, word) in words(name).into_iter().enumerate() {
        if is_in(
            if is_reading {
                ALWAYS_CHANGING_VERBS
            } else {
                CHANGING_VERBS
            },
            &word,
        ) {
            return Some(word);
        }
        // Later on it may be a noun itself, as in `contact_list_delete`.
        let reads = position == 0 && is_in(READING_VERBS, &word) || word == "get";
        is_reading = (is_reading || reads) && !is_in("and or then", &word);
    }
    None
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
            assert!(changing_verb(name).is_some(), "{name}");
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
            assert_eq!(changing_verb(name), None, "{name}");
        }
    }

    #[test]
    fn the_policy_decides_by_schema_hints_and_source() {
        use CallPolicy::{All, ReadOnly, Structured};
        use Source::{Captured, Configured, Generated};
        let tool = |name: &str, hints: Value| json!({"name": name, "outputSchema": {}, "annotations": hints});
        let text_only = json!({"name": "echo"});
        for (policy, tool, source, expected) in [
            (
                CallPolicy::None,
                tool("a", Value::Null),
                Configured,
                "Leave",
            ),
            (Structured, tool("a", Value::Null), Generated, "Call"),
            (Structured, text_only.clone(), Generated, "Leave"),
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
            let decision = format!("{:?}", decide(policy, &tool, source));
            assert!(
                decision.starts_with(expected),
                "{policy:?} {tool} {source:?}: {decision}"
            );
        }
    }
}
