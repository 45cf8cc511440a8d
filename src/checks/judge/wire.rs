//! Findings for what a server should not have sent.

use std::collections::HashMap;

use serde_json::Value;

use crate::mcp::client::{Anomaly, Breach, brief};
use crate::mcp::framing::Garbage;
use crate::outcome::catalogue::auth::DISCOVERY;
use crate::outcome::catalogue::wire::{
    FRAMING, HTTP, ID, LIMIT, LOG, MESSAGE, PROGRESS, SESSION, STATUS,
};
use crate::outcome::{Finding, has_failure};
use crate::text::excerpt;

const EVIDENCE_LIMIT: usize = 2000;

pub fn break_protocol(anomalies: &[Anomaly]) -> bool {
    has_failure(&judge(anomalies, true, ""))
}

/// One finding for each kind of anomaly. `subject` is the tool that was being called, if any.
pub fn judge(anomalies: &[Anomaly], is_on_stdio: bool, subject: &str) -> Vec<Finding> {
    let channel = if is_on_stdio {
        "stdout"
    } else {
        "an HTTP response"
    };
    let mut findings: Vec<Finding> = Vec::new();
    let mut positions = HashMap::new();
    for anomaly in anomalies {
        let method = match anomaly {
            Anomaly::Invalid { method, .. } => Some(method.clone()),
            Anomaly::Notice(breach, _) => Some(format!("{breach:?}")),
            _ => None,
        };
        let mut finding = describe(anomaly.clone(), channel).about(subject);
        // It is one fault, whichever request shows it.
        let is_framing = finding.id == FRAMING.id;
        let fault = if is_framing {
            channel
        } else {
            &finding.message
        };
        finding.fault.get_or_insert(fault.to_owned());
        // What follows bad framing is more of the same fault.
        let position = *positions
            .entry((finding.id.clone(), method))
            .or_insert(findings.len());
        match findings.get_mut(position) {
            Some(first)
                if first.detail.len() < EVIDENCE_LIMIT
                    && !first.detail.contains(&finding.detail) =>
            {
                first.detail += &format!("\n{}", finding.detail);
            }
            Some(_) => {}
            None => findings.push(finding),
        }
    }
    findings
}

fn describe(anomaly: Anomaly, channel: &str) -> Finding {
    let advice = match channel {
        "stdout" => "logs and banners belong on stderr",
        _ => "a body or event holds one JSON-RPC message, and a notification gets an empty 202",
    };
    match anomaly {
        Anomaly::Garbage(garbage @ (Garbage::TooLarge | Garbage::TooDeep)) => LIMIT.fail(format!("the server sent {garbage}")),
        Anomaly::Garbage(Garbage::NotUtf8 { text }) => FRAMING
            .fail(format!("{channel} has bytes that are not UTF-8; the usual cause is the locale's encoding"))
            .detail(text),
        Anomaly::Garbage(Garbage::NotJson { text, reason }) => {
            FRAMING.fail(format!("{channel} has {}", diagnose(&text, &reason, advice))).detail(text)
        }
        Anomaly::NotJsonRpc(text) if text.starts_with("[{") => {
            FRAMING.fail(format!("{channel} has an array of messages; only 2025-03-26 has batches")).detail(text)
        }
        Anomaly::NotJsonRpc(text) => FRAMING
            .fail(format!("{channel} has JSON that is not a JSON-RPC message: {}; {advice}", excerpt(&text, 80)))
            .detail(text),
        Anomaly::Unterminated(text) => FRAMING
            .fail(format!("{channel} has output with no newline after it; each message ends with one"))
            .detail(text),
        Anomaly::WrongId { sent, got } => wrong_id(&sent, got.as_ref()),
        Anomaly::AnsweredNotification { method, reply } => ID
            .fail(format!("the server replied to the notification {method}; a message without an id gets no reply"))
            .detail(reply),
        Anomaly::StrayReply(reply) => {
            ID.fail("the server sent a reply whose id no request awaits, such as a second reply to one request").detail(reply)
        }
        Anomaly::Invalid { method, revision, flaws } => {
            let lines: Vec<_> = flaws.iter().map(ToString::to_string).collect();
            let finding = MESSAGE.fail(format!("{method} is not valid in {revision}: {}", lines[0]));
            finding.showing(format!("{method} {}", lines[0])).detail(lines[1..].join("\n"))
        }
        Anomaly::NotificationRefused { method, failure } => {
            HTTP.fail(format!("the notification {method} was not accepted with 202: {failure}"))
        }
        Anomaly::NotificationStatus(status) => STATUS.warn(format!("a notification gets HTTP {status}, not an empty 202")),
        Anomaly::Notice(breach, params) => of_notice(&breach).detail(params),
        Anomaly::NoLogin => DISCOVERY.warn("its 401 has no WWW-Authenticate header and it serves no OAuth metadata, so no client can find a login"),
        Anomaly::BadLogin { flaw, evidence } => DISCOVERY.fail(format!("clients cannot log in: {flaw}")).detail(evidence),
        Anomaly::BadSessionId => SESSION.fail("Mcp-Session-Id has characters that are not visible ASCII"),
    }
}

fn of_notice(breach: &Breach) -> Finding {
    match breach {
        Breach::ForeignToken => {
            PROGRESS.fail("progress is reported under a token that no request gave")
        }
        Breach::Backwards => {
            PROGRESS.fail("progress goes backwards; it must increase with each notification")
        }
        Breach::Standstill => PROGRESS
            .warn("the same progress is reported twice; it must increase with each notification"),
        Breach::RetypedToken => {
            PROGRESS.warn("the progress token comes back with another JSON type")
        }
        Breach::AfterTheReply => {
            PROGRESS.warn("progress is reported for a request that has had its reply")
        }
        Breach::UnaskedLog => {
            LOG.warn("the server sends a log message, although the request named no log level")
        }
        Breach::LogBelowLevel => {
            LOG.warn("the server sends a log message below the level that the request named")
        }
    }
}

/// Reads on from "stdout has …".
fn diagnose(text: &str, reason: &str, advice: &str) -> String {
    let shown = excerpt(text, 80);
    if text.trim().is_empty() {
        "an empty line; write exactly one newline after each message".into()
    } else if text.to_ascii_lowercase().starts_with("content-length:") {
        "a Content-Length header, as in LSP; MCP has one JSON message a line, with no headers"
            .into()
    } else if text.starts_with('\u{feff}') {
        "a byte order mark before the JSON; write plain UTF-8".into()
    } else if text.trim() == "{" {
        "JSON spread over several lines; turn pretty-printing off".into()
    } else if text.starts_with("{\"") && ["NaN", "Infinity"].iter().any(|word| text.contains(word))
    {
        "NaN or Infinity, which JSON does not have; send null or leave the field out".into()
    } else if ["surrogate", "end of hex escape"]
        .iter()
        .any(|sign| reason.contains(sign))
    {
        "half a surrogate pair, which strict parsers refuse; the usual cause is a string cut inside an emoji".into()
    } else if text.starts_with("{\"") && reason.starts_with("trailing characters") {
        "more text after a message on the same line; end each message with a newline".into()
    } else if text.starts_with("{\"") {
        format!("a line that is not valid JSON ({reason})")
    } else {
        format!("text that is not JSON: `{shown}`; {advice}")
    }
}

fn wrong_id(sent: &Value, got: Option<&Value>) -> Finding {
    let Some(got) = got.filter(|got| !got.is_null()) else {
        let message = format!("the reply to the request with id {sent} has lost its id");
        return ID.fail(message).showing("lost");
    };
    let message = format!(
        "the request with id {sent} was answered with id {}",
        brief(got)
    );
    match got.is_string() == sent.is_string() {
        true => ID.fail(message).showing("another"),
        false => ID
            .fail(message + "; the JSON type must stay the same")
            .showing("retyped"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::mcp::framing::parse;

    fn messages(lines: &[&str]) -> Vec<(String, String)> {
        let anomalies = lines
            .iter()
            .map(|line| Anomaly::Garbage(parse(line.as_bytes()).unwrap_err()));
        let findings = judge(&Vec::from_iter(anomalies), true, "");
        findings
            .into_iter()
            .map(|finding| (finding.message, finding.detail))
            .collect()
    }

    #[test]
    fn each_kind_of_bad_line_gets_its_cause() {
        for (line, cause) in [
            ("\n", "empty line"),
            ("content-length: 3", "Content-Length"),
            ("\u{feff}{}", "byte order mark"),
            ("{", "pretty-printing"),
            (r#"{"a": NaN}"#, "NaN or Infinity"),
            (r#"{"a": 1}{"a": 2}"#, "end each message"),
            (r#"{"a": }"#, "not valid JSON"),
            ("NaN found", "belong on stderr"),
            ("1 ready", "belong on stderr"),
        ] {
            let (message, _) = &messages(&[line])[0];
            assert!(
                message.starts_with("stdout has") && message.contains(cause),
                "{message}"
            );
        }
    }

    #[test]
    fn many_bad_lines_are_one_finding_with_bounded_evidence() {
        assert_eq!(
            messages(&["one", "two", "one"])
                .into_iter()
                .map(|it| it.1)
                .collect::<Vec<_>>(),
            ["one\ntwo"]
        );
        let flood: Vec<_> = (0..1000).map(|n| format!("line {n:04}")).collect();
        let found = messages(&flood.iter().map(String::as_str).collect::<Vec<_>>());
        assert!((EVIDENCE_LIMIT..EVIDENCE_LIMIT + 20).contains(&found[0].1.len()));
    }

    #[test]
    fn a_wrong_id_says_how_it_is_wrong() {
        assert!(wrong_id(&json!(1), None).message.contains("lost"));
        assert!(
            wrong_id(&json!(1), Some(&json!("1")))
                .message
                .contains("JSON type")
        );
        assert!(
            wrong_id(&json!(1), Some(&json!(2)))
                .message
                .ends_with("with id 2")
        );
    }

    #[test]
    fn each_invalid_method_is_a_finding_of_its_own() {
        let invalid = |method: &str| Anomaly::Invalid {
            method: method.into(),
            revision: crate::mcp::Revision::MODERN,
            flaws: vec![crate::mcp::definitions::Flaw {
                path: String::new(),
                message: "bad".into(),
            }],
        };
        let anomalies = ["a", "b", "a"].map(invalid);
        assert_eq!(judge(&anomalies, true, "").len(), 2);
    }
}
