//! Successes whose form marks them as errors.

use serde_json::Value;

use crate::checks::tool::output;
use crate::checks::tool::verbs::{Effect, effect_of};
use crate::config::template::as_text;
use crate::json::{entries, items};
use crate::pattern::compiled;
use crate::schema::names::{among, mentions};
use crate::signs::{self, Kind};
use crate::text::words;

/// A text that is longer is a document, unless it starts with a label.
const LONGEST_REMARK: usize = 600;
/// A Python value that is longer is data.
const LONGEST_DICT: usize = 20_000;

/// A label before the message: `Error:`, `API error (404):`, `Error reading a:` or `KeyError:`.
const LABEL: &str = r"(?ix) ^[^\w\n]{0,8} (?:
      (?:(?:\S+\ ){0,3} (?:error|exception) | failure) (?:\ (?:has\ )?occurred[^:]*|\ ?[(\[].{1,40}[)\]]|\ -?\d+)? \**(?::|\]|\ -\ |!)
    | (?:unexpected\ )?error\ .{1,160}: | error\W*$
    | (?-i:[\w.]*[a-z](?:Error|Exception))[:(] | traceback\ \(most
    | (?:fatal|fehler|erreur|erro|errore|ошибка)\ ?:
    | [^:：,，。]{0,40}(?:失败|失敗|错误|錯誤|出错|エラー)(?:しました|が発生しました)?[:：]
)";
/// `Mean error: 0.3` is a measure, and `Trial and Error: A Life` is a title.
const FALSE_LABEL: &str = r"(?ix) ^\W*(?:no|0|without|last|latest|standard)\s | ^[^:]*\b(?:and|of)\ error:
    | ^[^:]*\w\ [^:]*:\**\s*\d\d?\s*$
    | ^[^:]*:\**\s*(?:(?:0|none|null)\s*(?:,|$)|-?\d+(?:\.\d+(?:e-?\d+)?%?|e-\d+|%)(?:\s|,|$))";
/// A sentence that says that the work was not done.
const ADMISSION: &str = r"(?ix) ^[^\w\n]{0,8} (?:
      (?:failed|unable)\ to\b | (?-i:[Cc]ould\ ?n[o']t\ [a-z]) | (?:an?\ )?(?:\w+\ )?error\ (?:(?-i:[a-z]+ing)|occurred)\b
    | (?:[a-z][\w.'-]*\ ){1,4}(?-i:failed)(?::\ *(?:[^\d\s]|[45]\d\d\W+(?-i:[A-Z]))|\ (?:to|with)\ ) | .{0,80}\[Errno\ -?\d+\]
)";
/// Words that an error would use, but that a title or an answer may use too.
const COMPLAINT: &str = r"(?ix) \b(?: errors? | fail(?:ed|ure) | unable | could\ ?n[o']t | cannot | can't | sorry | went\ wrong
    | unavailable | unreachable | timed\ out | invalid | unsupported | unknown | denied | unauthori[sz]ed
    | not\ found | no\ such | does\ not\ exist )\b | 未找到|找不到|不存在|无法|無法|失败|失敗";

/// How the upstream requests of a call went.
#[derive(Clone, Copy, PartialEq)]
pub enum Requests {
    None,
    AllFailed,
    /// At least one met an outage or got an error status, such as 404.
    SomeFailed,
    SomeAnswered,
}

/// The text of the error that `result` reports without `isError`. Data that quotes one is none.
pub fn error(tool: &str, arguments: &Value, result: &Value, requests: Requests) -> Option<String> {
    if items(&result["content"]).any(|block| block["type"] != "text") {
        return None;
    }
    // A tool that is told to give an example of an error does its job by giving one.
    let asks_for_one =
        |(name, value): (&String, &Value)| value == "error" && mentions(&words(name), "type kind");
    if entries(arguments).any(asks_for_one) && requests == Requests::None {
        return None;
    }
    let name = words(tool);
    let reader = Reader {
        arguments,
        only_writes: name.iter().find_map(|word| effect_of(word)) == Some(Effect::Writes)
            && !name
                .last()
                .is_some_and(|last| among("status state test tests failed", last)),
        reports_state: mentions(&name, "status health ping whoami"),
        quotes_errors: mentions(
            &name,
            "log logs error errors exception exceptions diagnostics stderr",
        ),
        judges_input: mentions(&name, "validate verify check lint is exists has test tests"),
    };
    let (text, structured) = (output::text(result), &result["structuredContent"]);
    let text = match text.trim().is_empty() && !structured.is_null() {
        true => structured.to_string(),
        false => text,
    };
    let complains_within = |length| text.len() <= length && compiled!(COMPLAINT).is_match(&text);
    let tells_of_a_failed_request = match requests {
        Requests::AllFailed => {
            complains_within(4 * LONGEST_REMARK) || super::outage(&text).is_some()
        }
        Requests::SomeFailed => {
            !reader.judges_input
                && parsed(&text).is_none_or(|value| value["result"].is_string())
                && complains_within(LONGEST_REMARK)
        }
        Requests::None | Requests::SomeAnswered => false,
    };
    if tells_of_a_failed_request || reader.text_fails(&text) {
        return Some(text);
    }
    (has_error_member(structured) || reader.admits_failure(structured))
        .then(|| structured.to_string())
}

/// Whether a result is empty, or says only that nothing was found.
pub fn is_empty_handed(result: &Value) -> bool {
    fn is_filled(value: &Value) -> bool {
        match value {
            Value::Array(items) => !items.is_empty(),
            Value::Object(members) => members.values().any(is_filled),
            _ => false,
        }
    }
    fn has_list(value: &Value) -> bool {
        value.is_array() || entries(value).any(|(_, member)| has_list(member))
    }
    let text = output::text(result);
    match serde_json::from_str::<Value>(&text) {
        Ok(value) => is_blank(&value) || has_list(&value) && !is_filled(&value),
        Err(_) => {
            let found_nothing = compiled!(
                r"(?i)^\s*$|\b(?:no|0)\b[^.\n]{0,60}\b(?:found|results?|available|matches)\b|not found"
            );
            text.len() < LONGEST_REMARK && found_nothing.is_match(&text)
        }
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty() || text == "None",
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.values().all(is_blank),
        other => other == 0,
    }
}

/// Whether an object says of itself that it is an error.
fn has_error_member(value: &Value) -> bool {
    entries(value).any(|(key, member)| {
        match key.replace('_', "").to_lowercase().as_str() {
            "error" | "iserror" | "errormessage" => {
                // A fraction is a measure, as of a fit, and a number beside another is a count.
                let is_data = member.is_f64() || member.is_number() && value["success"].is_number();
                let says_none = |word: &str| among("success ok", &word.to_lowercase());
                !is_blank(member)
                    && member != false
                    && !is_data
                    && !member.as_str().is_some_and(says_none)
            }
            "status" | "result" => member
                .as_str()
                .is_some_and(|word| word.eq_ignore_ascii_case("error")),
            "ok" | "success" => member == false,
            _ => false,
        }
    })
}

/// Whether an object is an API's refusal, passed on: a status of failure, a message and little else.
fn is_error_reply(value: &Value) -> bool {
    let is_failure = |key| (400..600).contains(&as_text(&value[key]).parse().unwrap_or(0));
    value["message"].is_string()
        && entries(value).count() <= 3
        && ["status", "statusCode", "status_code"]
            .into_iter()
            .any(is_failure)
}

/// JSON, or a Python dict as `str` prints it, which is YAML with the text "None" for null.
fn parsed(text: &str) -> Option<Value> {
    let is_dict = text.len() <= LONGEST_DICT && text.trim_start_matches('[').starts_with("{'");
    let as_dict =
        || serde_json::from_str(&crate::yaml::to_json(&text.replace(r"\'", "''")).ok()?).ok();
    (serde_json::from_str(text).ok()).or_else(|| is_dict.then(as_dict)?)
}

struct Reader<'a> {
    arguments: &'a Value,
    /// Whether a `status` is that of the call, and not of a job or a test that it looks at.
    only_writes: bool,
    /// Whether errors are the tool's data, as in a log.
    quotes_errors: bool,
    /// Whether a verdict on the input is the tool's answer.
    judges_input: bool,
    /// Whether an outage or a missing login is the tool's answer.
    reports_state: bool,
}

impl Reader<'_> {
    fn text_fails(&self, text: &str) -> bool {
        let text = text.trim();
        let fenced = text
            .strip_prefix("```json")
            .and_then(|rest| rest.strip_suffix("```"));
        if let Some(value) = parsed(fenced.unwrap_or(text)) {
            return self.value_fails(&value);
        }
        let first = text.lines().next().unwrap_or_default();
        let is_short = text.len() <= LONGEST_REMARK;
        let is_remark = is_short && first == text;
        let is_echo = first.len() > 5 && self.sent().any(|sent| sent.contains(first));
        let is_document = !is_short && first.starts_with('#');
        if is_echo || is_document || self.quotes_errors && !is_remark {
            return false;
        }
        let has_error_heading =
            || compiled!(r"(?i)^(?:#.*\s+)+#+ (?:\w+ )?error\s*\n").is_match(text);
        let is_topic = || {
            compiled!(r"(?i)^\W*error (?:handling in |(?:rate|count|budget) ?:)").is_match(first)
        };
        (compiled!(LABEL).is_match(first) && !compiled!(FALSE_LABEL).is_match(first)
            || is_short && compiled!(ADMISSION).is_match(first))
            && !is_topic()
            || is_short && has_error_heading()
            || is_short && !self.judges_input && first.starts_with('❌')
            || is_remark
                && !self.judges_input
                && (self.refuses_an_argument(first)
                    || self.is_bare_message(first)
                    || first
                        .split_once(" failure:")
                        .is_some_and(|(_, why)| compiled!(COMPLAINT).is_match(why)))
    }

    /// Whether the line is nothing but an exception's message, as from `return str(error)`.
    fn is_bare_message(&self, line: &str) -> bool {
        let opens_line = |before: &str| !before.trim_end_matches("' ").contains(' ');
        let opens_with = |kind| {
            let line = line.strip_prefix("connect ").unwrap_or(line);
            let phrases = signs::matches(kind, line);
            (phrases.iter()).any(|phrase| line.get(..phrase.place.start).is_some_and(opens_line))
        };
        // `Bad Gateway` may name an album, or a status that was looked up.
        let is_title = line.split(' ').all(|word| {
            !word.starts_with(char::is_lowercase) && !word.chars().skip(1).any(char::is_uppercase)
        });
        let hindrances = [Kind::Outage, Kind::RateLimit, Kind::Credentials];
        let may_be_hindered = !is_title && !self.reports_state;
        line.len() < 120
            && (opens_with(Kind::Undefined)
                || opens_with(Kind::Slip)
                || may_be_hindered && hindrances.into_iter().any(opens_with))
    }

    fn sent(&self) -> impl Iterator<Item = &str> {
        entries(self.arguments).filter_map(|(_, value)| value.as_str())
    }

    /// Whether the line complains of something that we sent, as `Document a.docx does not exist` does.
    fn refuses_an_argument(&self, line: &str) -> bool {
        let is_quoted = |sent: &&str| {
            let is_plain = sent.len() < 4 || sent.chars().all(|c| c.is_alphabetic() || c == ' ');
            let is_between = |mark: &char| line.contains(&format!("{mark}{sent}{mark}"));
            // Plain words, such as `test`, are in many a title too.
            !is_plain && line.contains(sent)
                || ['\'', '"', '`'].iter().any(is_between)
                || line.ends_with(&format!(": {sent}"))
        };
        let mut quoted = self.sent().filter(is_quoted);
        quoted.any(|sent| compiled!(COMPLAINT).is_match(&line.replace(sent, "")))
    }

    fn value_fails(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.text_fails(text),
            Value::Array(items) => {
                items.len() == 1 && !self.quotes_errors && self.value_fails(&items[0])
            }
            _ => {
                has_error_member(value)
                    || self.wraps_an_error(value)
                    || self.admits_failure(value)
                    || !self.reports_state && !self.quotes_errors && is_error_reply(value)
            }
        }
    }

    /// Whether an object has a status of failure and at most a reason. A record has more.
    fn admits_failure(&self, value: &Value) -> bool {
        let status = value["status"].as_str().or(value["result"].as_str());
        let status = status.unwrap_or_default().to_lowercase();
        let is_reason = |(key, member): (&String, &Value)| {
            among(
                "status result message msg reason detail details code timestamp",
                key,
            ) || is_blank(member)
        };
        self.only_writes
            && among("fail failed failure", &status)
            && entries(value).all(is_reason)
            && self.sent().all(|sent| sent.to_lowercase() != status)
    }

    /// Whether an object holds an error and no data beside it.
    fn wraps_an_error(&self, value: &Value) -> bool {
        let is_job = !self.quotes_errors && !self.judges_input;
        let is_error = |(key, member): (&String, &Value)| match key.as_str() {
            "result" | "message" => self.value_fails(member),
            "errors" => is_job && member.is_array(),
            // A batch has a result for each item of its work.
            _ if key.to_lowercase().ends_with("results") => {
                is_job && member[0].is_object() && items(member).all(has_error_member)
            }
            // An outcome may be filed under the argument that it is about.
            _ => self.sent().any(|sent| sent == key) && has_error_member(member),
        };
        let is_data = |(key, member): &(&String, &Value)| {
            !is_blank(member) && !member.is_boolean() && !member.is_number() && *key != "status"
        };
        let mut data = entries(value).filter(is_data).peekable();
        data.peek().is_some() && data.all(is_error)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn is_error(tool: &str, text: &str) -> bool {
        let result = json!({"content": [{"type": "text", "text": text}]});
        error(
            tool,
            &json!({"city": "Oslo", "say": "Error: echoed", "file": "a.docx"}),
            &result,
            Requests::None,
        )
        .is_some()
    }

    #[test]
    fn a_failure_is_known_by_its_whole_content() {
        for text in [
            "Error: no station",
            "**Error**: no station",
            "[ERROR] no station",
            "❌ No such station",
            "GitHub API error: 404",
            "Error fetching the forecast for Oslo: timeout",
            "An unexpected error occurred: x",
            "KeyError: 'periods'",
            "Failed to fetch the forecast",
            "Search failed: timeout",
            "Document a.docx does not exist",
            "Unknown city: Oslo",
            "/notes/a.txt: Error - Access denied",
            "Unable to reach the station",
            "{'error': \"It isn't there\", 'rows': None}",
            "{'ok': False}",
            r#"{"title": "Tide", "exists": false, "error": "Max retries exceeded"}"#,
            r#"{"data": null, "errors": [{"message": "no station"}]}"#,
            r#"{"valid": false, "message": "Document a.docx does not exist", "report": {}}"#,
            r#"{"error": "no station"}"#,
            r#"{"error": {"code": 4}, "city": "Oslo", "rows": []}"#,
            r#"{"success": false, "message": "no", "tried": 3}"#,
            r#"{"result": "Error: no station"}"#,
            r#"[{"error": "no station"}]"#,
            r#"{"Oslo": {"result": "error", "reason": "Hash mismatch", "hash": null}}"#,
            r#"{"status": "unknown_station", "message": "No such station: Oslo"}"#,
            "# Forecast\n\n## System Error\n\nThe station is gone.",
            "'NoneType' object has no attribute 'split'",
            "rows.map is not a function",
            "API request failed: 403 Forbidden",
            "Lookup failure: no such station",
            "fetch failed",
            "connect ECONNREFUSED 127.0.0.1:5432",
            "TIDES_TOKEN environment variable is not set",
            "Invalid API key",
            "HTTP 401 Unauthorized",
            "Rate limit exceeded. Try again later.",
            r#"{"statusCode": 500, "message": "Internal Server Error"}"#,
            r#"{"message": "Bad credentials", "documentation_url": "x", "status": "401"}"#,
            "Lecture: [Errno 2] gone",
            "Fehler: keine Station",
            "读取数据失败: list index out of range",
            "文档 a.docx 未找到",
            "エラー：観測所がありません",
        ] {
            assert!(is_error("get_forecast", text), "{text}");
        }
    }

    #[test]
    fn words_alone_count_only_after_a_failed_request() {
        let result = json!({"content": [{"type": "text", "text": "Unknown station"}]});
        let is_error = |requests| error("get", &json!({}), &result, requests).is_some();
        assert!(is_error(Requests::AllFailed) && is_error(Requests::SomeFailed));
        assert!(!is_error(Requests::SomeAnswered));
    }

    #[test]
    fn a_batch_fails_when_all_of_it_does() {
        let failed = r#"{"success": false, "error": "no station"}"#;
        let batch = |items: &str| format!(r#"{{"total": 2, "results": [{items}]}}"#);
        assert!(is_error("move_stations", &batch(failed)));
        assert!(!is_error(
            "move_stations",
            &batch(&format!(r#"{failed}, {{"success": true}}"#))
        ));
        assert!(!is_error("move_stations", &batch("")));
        assert!(!is_error("run_tests", &batch(failed)));
    }

    #[test]
    fn a_failed_status_is_an_error_only_where_it_is_that_of_the_call() {
        let bare = r#"{"status": "failure"}"#;
        for tool in ["send_mail", "save_search", "send_test_email", "slack_send"] {
            assert!(is_error(tool, bare), "{tool}");
        }
        assert!(is_error(
            "pay",
            "{'result': 'FAILED', 'reason': 'full', 'data': None}"
        ));
        assert!(!is_error("cancel_job", r#"{"id": 7, "status": "failed"}"#));
        for tool in [
            "get_job",
            "wait_for_job",
            "last_build",
            "refresh_status",
            "execute_tests",
        ] {
            assert!(!is_error(tool, bare), "{tool}");
        }
        let structured = json!({"content": [{"type": "text", "text": "Done"}], "structuredContent": {"status": "failed"}});
        assert!(error("send_mail", &json!({}), &structured, Requests::None).is_some());
        let echo = json!({"content": [{"type": "text", "text": bare}]});
        assert_eq!(
            error(
                "update_job",
                &json!({"as": "failure"}),
                &echo,
                Requests::None
            ),
            None
        );
    }

    #[test]
    fn an_error_that_was_asked_for_is_data() {
        let result = json!({"content": [{"type": "text", "text": "Error: Operation failed"}]});
        let is_error = |kind| {
            error(
                "get_message",
                &json!({"kind": kind}),
                &result,
                Requests::None,
            )
            .is_some()
        };
        assert!(is_error("success") && !is_error("error"));
    }

    #[test]
    fn data_that_speaks_of_errors_is_a_success() {
        let article = format!(
            "# Error handling in Go: a guide\n{}",
            "Errors are values. ".repeat(50)
        );
        for (tool, text) in [
            ("get_page", article.as_str()),
            ("get_page", "2 entries:\nError: disk full"),
            ("get_log", "Error: disk full\nInfo: retried"),
            ("get_build", "No errors."),
            ("get_build", "Errors: 0"),
            ("get_build", "0 tests failed"),
            ("get_build", "Tests failed: 0"),
            ("get_build", "# Build\n\n## Errors\n\nNone"),
            ("get_build", "没有错误"),
            ("fit_line", "Mean absolute error: 0.31"),
            ("fit_line", "Percent error: 5%"),
            ("fit_line", "Mean absolute error: 3"),
            ("get_build", "Error count: 312"),
            ("get_build", "Tests failed: 412 of 900"),
            ("get_build", r#"{"total": 5, "success": 4, "error": 1}"#),
            ("get_rows", r#"{"errorMessage": "success", "data": [1]}"#),
            ("get_page", "Heart failure: a chronic condition"),
            ("get_page", "Error handling in Rust: a guide"),
            (
                "get_page",
                r#"{"status": 404, "message": "Gone", "url": "x", "ms": 3}"#,
            ),
            ("get_album", "Too Many Requests"),
            ("get_auth_status", "Not logged in"),
            ("save", "文档保存成功: 错误.docx"),
            ("search", "Why rows.map is not a function"),
            ("get_rates", "Error rates are low"),
            ("search", "No results found"),
            ("echo", "Error: echoed"),
            ("validate_iban", "Invalid checksum"),
            ("get_album", "Unknown Pleasures"),
            ("get_album", "Can't Buy Me Love"),
            ("get_album", "The Light That Failed"),
            ("get_book", "Trial and Error: A Life"),
            ("get_book", "Invalid Oslo"),
            ("get_rule", "A visa is required for stays over 90 days."),
            ("check_file", "a.docx does not exist"),
            ("fit_line", r#"{"slope": 2, "error": 0.31}"#),
            ("get_job", "{'error': None, 'ok': True}"),
            ("get_jobs", r#"{"jobs": [{"error": "out of memory"}]}"#),
            ("get_job", r#"{"error": null, "code": 200}"#),
            ("lint", r#"{"errors": []}"#),
        ] {
            assert!(!is_error(tool, text), "{text}");
        }
    }
}
