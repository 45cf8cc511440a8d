//! Successes whose whole content reports a failure.

use serde_json::Value;

use super::error_text;
use crate::checks::tool::output;
use crate::json::{entries, items};
use crate::pattern::compiled;
use crate::text::words;

/// A text that is longer is a document, unless it starts beyond doubt.
const LONGEST_REMARK: usize = 600;

/// Starts that announce an error, whatever follows.
const ANNOUNCEMENT: &str = r"(?ix) ^(?: [^\w\n]{0,8} (?:
      (?:(?:an?\ )?[\w.'/-]+\ ){0,3} (?:error|exception|failure)s? \b (?:\ (?:has\ )?occurred[^:\n]{0,100}|\ ?[(\[][^\n]{1,40}[)\]]|\ -?\d+)? \**(?::|\]|\ -\ |!|\.?\s*$)
    | (?-i:[\w.]*[a-z](?:Error|Exception))\b(?::|\() | traceback\ \(most | fatal:
    | (?:fehler|erreur|erro|errore|ошибка)\ ?:
    | (?:unexpected\ )?error\ (?:\w+ing|in|on|at|for|from|with|while|during|when)\b[^\n]{0,160}:
))";
/// Starts of a short remark that says that the work was not done.
const REMARK: &str = r"(?ix) ^[^\w\n]{0,8} (?:
      (?:[\w.'-]+\ ){0,3}(?:failed|unable)\ to\b | (?:could\ ?n[o']t|cannot|can't|sorry|something\ went\ wrong)\b
    | (?:an?\ )?(?:unexpected\ )?error\ (?:\w+ing|while|during|when|occurred)\b
    | (?:[\w.'-]+\ ){1,4}failed\b(?::|\.|\ (?:with|for|due|after|because)\b|\s*$)
    | [^\n:：,，。]{0,40}(?:失败|失敗|错误|錯誤|出错|エラー)(?:しました|が発生しました)?(?:[:：,，。!！]|\s*$) | 无法|無法
    | \S+:\ error\b(?::|\ -\ )
    | [^\n]{0,80}\[Errno\ -?\d+\]
)";
/// Verdicts on the input, which are the answer itself where judging input is the tool's job.
const REFUSAL: &str = r"(?ix) ^[^\w\n]{0,8} (?:
      (?:invalid|unsupported|unknown|missing\ required|access\ denied|permission\ denied|unauthori[sz]ed)\b
    | (?:please|(?:you\ )?must)\ (?:provide|specify|set|supply)\b
    | [^\n]{1,200}\b(?:is\ required|must\ be\ (?:provided|specified|set)|not\ (?:installed|configured|initialized)|(?-i:Invalid\ Date))\b
)";
const ABSENCE: &str = r"(?i)^no such\b|^[^\n]{1,200}\b(?:does not exist|not found|no such file)\b|^[^\n]{0,80}(?:未找到|找不到|不存在)";
/// `No errors.`, `Errors: 0` and `Mean error: 0.3` are good news.
const GOOD_NEWS: &str = r"(?ix) ^\W*(?:no|0|zero|without|last|latest|standard)\s | ^[^:\n]*s\**:\**\s*\d+\b
    | ^[^:\n]*:\**\s*(?:(?:0|none|null)\s*(?:,|$)|-?\d+(?:\.\d+(?:e-?\d+)?%?|e-\d+|%)(?:\s|,|$)) | ^[^:\n]*s\**:\**\s*none\b | [没沒]有[错錯]|[无無][错錯]";

/// How the upstream requests of a call went.
#[derive(Clone, Copy, PartialEq)]
pub enum Requests {
    None,
    AllFailed,
    SomeAnswered,
}

/// The text of the error that `result` reports without `isError`. Data that quotes one is none.
pub fn error(tool: &str, arguments: &Value, result: &Value, requests: Requests) -> Option<String> {
    if items(&result["content"]).any(|block| block["type"] != "text") {
        return None;
    }
    let text = match (output::text(result), result.get("structuredContent")) {
        (text, Some(value)) if text.trim().is_empty() => value.to_string(),
        (text, _) => text,
    };
    // A tool that is told to give an example of an error does its job by giving one.
    let asks_for_one = |(name, value): (&String, &Value)| {
        value == "error"
            && words(name)
                .last()
                .is_some_and(|it| it == "type" || it == "kind")
    };
    if entries(arguments).any(asks_for_one) && requests == Requests::None {
        return None;
    }
    let is_about = |list: &str| {
        words(tool)
            .iter()
            .any(|word| list.split(' ').any(|it| it == word))
    };
    let reader = Reader {
        supplied: arguments.to_string(),
        quotes_errors: is_about("log logs error errors exception exceptions diagnostics stderr"),
        judges_input: is_about("validate verify check lint is exists has"),
        judges_presence: is_about("check is exists has"),
        lists_outcomes: is_about("get list search test tests results status"),
    };
    let was_cut_off = requests == Requests::AllFailed;
    let says_so = || {
        let admits = compiled!(
            r"(?i)\b(?:errors?|fail(?:ed|ure)|unable|could ?n[o']t|cannot|unavailable|unreachable|timed out)\b"
        );
        text.len() < 4 * LONGEST_REMARK && admits.is_match(&text)
            || error_text::outage(&text).is_some()
    };
    (was_cut_off && says_so() || reader.text_fails(&text)).then_some(text)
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
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.values().all(is_blank),
        other => other == 0,
    }
}

struct Reader {
    /// The arguments, as JSON.
    supplied: String,
    quotes_errors: bool,
    judges_input: bool,
    judges_presence: bool,
    lists_outcomes: bool,
}

impl Reader {
    fn text_fails(&self, text: &str) -> bool {
        let text = text.trim();
        if let Ok(value) = serde_json::from_str(text) {
            return self.value_fails(&value);
        }
        let first = text.lines().next().unwrap_or_default();
        if first.len() > 5 && self.supplied.contains(first) {
            return false;
        }
        let (is_short, is_one_line) = (text.len() <= LONGEST_REMARK, first == text);
        // A heading opens a document.
        let is_data = compiled!(GOOD_NEWS).is_match(first) || first.starts_with('#') && !is_short;
        let is_remark = is_short && !is_data && compiled!(REMARK).is_match(first);
        let is_crossed = first.starts_with('❌') && is_short && !self.judges_input;
        let is_announced = compiled!(ANNOUNCEMENT).is_match(first) && !is_data || is_crossed;
        if self.quotes_errors {
            return is_short && is_one_line && (is_announced || is_remark);
        }
        is_announced
            || is_remark
            || is_short && compiled!(r"(?i)^(?:#.*\s+)+#+ (?:\w+ )?error\s*\n").is_match(text)
            || is_short
                && is_one_line
                && !self.judges_input
                && (compiled!(REFUSAL).is_match(first) || error_text::is_bare_slip(first))
            || is_short
                && is_one_line
                && !self.judges_presence
                && compiled!(ABSENCE).is_match(first)
    }

    fn value_fails(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.text_fails(text),
            Value::Array(items) => items.len() == 1 && self.value_fails(&items[0]),
            Value::Object(members) => {
                // An outcome may be filed under the argument that it is about.
                let wraps = |(key, inner): (&String, &Value)| {
                    let is_subject =
                        inner.is_object() && self.supplied.contains(&format!("{key:?}"));
                    (key == "result" || is_subject) && self.value_fails(inner)
                };
                members.len() == 1 && members.iter().all(wraps)
                    || self.object_fails(value)
                    || self.batch_fails(value)
            }
            _ => false,
        }
    }

    /// It has a result for each item of the work, and every one of them is a failure.
    fn batch_fails(&self, value: &Value) -> bool {
        let is_job = !(self.lists_outcomes || self.quotes_errors || self.judges_input);
        let mut batches = entries(value).filter(|(key, _)| key.to_lowercase().ends_with("results"));
        is_job
            && batches.any(|(_, batch)| {
                batch[0].is_object() && items(batch).all(|it| self.object_fails(it))
            })
    }

    /// It has a member that says "error", and no data beside what describes that error.
    fn object_fails(&self, value: &Value) -> bool {
        let is_error = |key: &str| {
            compiled!("(?i)^(?:is_?)?err(?:ors?)?(?:_?(?:message|msg))?$").is_match(key)
        };
        let has_error =
            entries(value).any(|(key, it)| is_error(key) && !is_blank(it) && it != false);
        let is_denied = value["success"] == false
            || value["ok"] == false
            || value["status"] == "error"
            || value["result"] == "error";
        let has_words = has_error || value["message"].is_string() || value["reason"].is_string();
        let describes_it = |(key, member): (&String, &Value)| {
            let about = compiled!(
                "(?i)err|message|code|status|detail|reason|type|hint|suggest|help|trace|stack|time|tool|success|^ok$|note"
            );
            about.is_match(key) || is_blank(member) || self.supplied.contains(&member.to_string())
        };
        let is_empty_otherwise = entries(value)
            .all(|(key, it)| key == "message" || key == "status" || is_blank(it) || it == false);
        let only_complains = is_empty_otherwise
            && value["message"]
                .as_str()
                .is_some_and(|it| self.text_fails(it));
        is_denied && has_words
            || (has_error || is_denied) && entries(value).all(describes_it)
            || only_complains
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
            &json!({"city": "Oslo", "say": "Error: echoed"}),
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
            "Invalid station id",
            "/notes/a.txt: Error - Access denied",
            "Must provide either a city or a station",
            r#"{"valid": false, "message": "Document a does not exist", "report": {}}"#,
            r#"{"error": "no station"}"#,
            r#"{"error": {"code": 4}, "city": "Oslo", "rows": []}"#,
            r#"{"success": false, "message": "no", "tried": 3}"#,
            r#"{"result": "Error: no station"}"#,
            r#"[{"error": "no station"}]"#,
            r#"{"Oslo": {"result": "error", "reason": "Hash mismatch", "hash": null}}"#,
            r#"{"status": "unknown_station", "message": "No such station"}"#,
            "# Forecast\n\n## System Error\n\nThe station is gone.",
            "'NoneType' object has no attribute 'split'",
            "rows.map is not a function",
            "Lecture: [Errno 2] gone",
            "Fehler: keine Station",
            "读取数据失败: list index out of range",
            "站点 Oslo 未找到",
            "エラー：観測所がありません",
        ] {
            assert!(is_error("get_forecast", text), "{text}");
        }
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
            ("save", "文档保存成功: 错误.docx"),
            ("search", "Why rows.map is not a function"),
            ("get_rates", "Error rates are low"),
            ("search", "No results found"),
            ("echo", "Error: echoed"),
            ("validate_iban", "Invalid checksum"),
            (
                "validate_iban",
                r#"{"valid": false, "error": "bad checksum"}"#,
            ),
            (
                "get_job",
                r#"{"id": 7, "status": "failed", "error": "out of memory"}"#,
            ),
            ("get_job", r#"{"error": null, "code": 200}"#),
            ("lint", r#"{"errors": []}"#),
        ] {
            assert!(!is_error(tool, text), "{text}");
        }
    }
}
