//! The verdict on a call that ended in an error: whose fault was it?

use serde_json::Value;

use super::excuse;
use crate::checks::diagnose::error_text;
use crate::checks::diagnose::headline;
use crate::checks::diagnose::printed;
use crate::checks::tool::policy::Source;
use crate::checks::upstream::{missed_request, unreached};
use crate::mcp::code;
use crate::outcome::catalogue::{Check, tool, upstream};
use crate::outcome::{Cause, Finding, Status};
use crate::upstream::{Exchange, Mode, Outcome, Unseen};

/// What was asked, as far as it bears on whose fault an error is.
#[derive(Clone, Copy)]
pub struct Asked<'a> {
    /// That of tools, resources or prompts.
    pub check: &'a Check,
    pub arguments: &'a Value,
    pub output_schema: &'a Value,
    pub source: Source,
    /// Where a sound server may well refuse this request: the advice that ends the skip.
    pub if_refused: Option<&'a str>,
}

/// All that is known of a failed call.
pub struct Evidence<'a> {
    pub asked: Asked<'a>,
    /// The text of an error result, or a JSON-RPC error in full.
    pub text: &'a str,
    pub code: Option<i64>,
    pub stderr: &'a str,
    pub exchanges: &'a [Exchange],
    pub unseen: &'a [Unseen],
    /// What the server asked of us during the call.
    pub asked_of_us: Option<&'a str>,
    /// Whether the process has met an outage or a made-up reply, in this call or before.
    pub met_outage: bool,
    pub is_sandboxed: bool,
    pub has_stand_in: bool,
    pub record_command: &'a str,
}

pub fn is_live(mode: Mode) -> bool {
    matches!(mode, Mode::Live | Mode::Record)
}

pub fn judge(evidence: &Evidence) -> Finding {
    let finding = known_cause(evidence).unwrap_or_else(|| {
        let Asked {
            check, if_refused, ..
        } = evidence.asked;
        let missed = missed_request(evidence.exchanges, evidence.record_command);
        match (if_refused, missed) {
            (Some(advice), missed) => {
                let cause = missed.unwrap_or_else(|| evidence.said());
                check
                    .skip(format!(
                        "not verified: generated arguments ended in an error ({cause}){advice}"
                    ))
                    .because(Cause::Arguments)
            }
            (None, Some(missed)) => upstream::FIXTURE.fail(missed),
            (None, None) => check.fail(format!("the call ended in an error: {}", evidence.said())),
        }
    });
    evidence.attached_to(finding)
}

/// A slip in the code, an outage or an unmet need. The first rule that matches decides.
pub fn known_cause(evidence: &Evidence) -> Option<Finding> {
    let Evidence {
        asked,
        exchanges,
        unseen,
        ..
    } = *evidence;
    let both = [evidence.text, evidence.stderr].into_iter();
    if both
        .clone()
        .any(|text| error_text::output_validation_failed(text, asked.output_schema))
    {
        return Some(tool::OUTPUT.fail(format!(
            "the result broke the tool's own outputSchema or the protocol, as the server's validation found: {}",
            evidence.said()
        )));
    }
    if let Some(error) = both
        .clone()
        .find_map(|text| error_text::programming_error(text, asked.arguments))
    {
        let finding = asked.check.fail(format!("a programming error: {error}"));
        return Some(match excuse::declared_outage(exchanges, unseen, is_live) {
            Some(outage) => outage,
            None if evidence.met_outage => finding
                .at_most(Status::Warn)
                .after("after an outage or a made-up reply, "),
            None => finding,
        });
    }
    // Where a stand-in or a declared upstream answered, the text may be about that answer.
    let is_news = |line: &&str| exchanges.is_empty() || error_text::is_unresolved(line);
    excuse::declared_outage(exchanges, unseen, |_| true)
        .or_else(|| both.clone().find_map(|text| excuse::told_rate_limit(exchanges, text)))
        .or_else(|| {
            not_intercepted(evidence).map(|name| unreached(format!(
                "not verified: the server's traffic to `{name}` cannot be intercepted, since its runtime ignores the proxy or its CA; \
                 read the base URL from a variable and name it in `env`"
            )))
        })
        .or_else(|| excuse::refused_request(exchanges))
        .or_else(|| both.clone().find_map(excuse::denial).filter(|_| evidence.is_sandboxed))
        .or_else(|| both.clone().filter_map(error_text::outage).find(is_news).map(excuse::told_outage))
        .or_else(|| {
            let need = unmet_need(evidence)?;
            Some(asked.check.skip(format!("not verified: the call needs {need}: {}", evidence.said())))
        })
}

impl Evidence<'_> {
    /// The cause in one line. Python's SDK names it only on stderr.
    pub fn said(&self) -> String {
        let said = headline(self.text);
        let is_bare =
            crate::pattern::compiled!(r"Error (?:executing|calling) tool \S+$").is_match(&said);
        match printed::exception(self.stderr).filter(|_| is_bare) {
            Some(exception) => headline(exception),
            None => said,
        }
    }

    pub fn attached_to(&self, finding: Finding) -> Finding {
        finding
            .detail(self.text)
            .detail(traffic(self.exchanges))
            .output("stderr", self.stderr)
    }
}

/// Without a sign of the network, an error is as likely a bug from before any request.
fn not_intercepted<'a>(evidence: &Evidence<'a>) -> Option<&'a str> {
    let refused = evidence
        .exchanges
        .iter()
        .find(|exchange| exchange.outcome == Outcome::CertificateRefused);
    let bypassed = evidence.unseen.iter().find_map(|unseen| match unseen {
        Unseen::NotIntercepted { upstream } => Some(upstream.as_str()),
        Unseen::Down { .. } => None,
    });
    let shows_network = || {
        [evidence.text, evidence.stderr]
            .into_iter()
            .any(|text| error_text::outage(text).is_some())
    };
    refused
        .map(|exchange| exchange.upstream.as_str())
        .or(bypassed.filter(|_| shows_network()))
}

fn unmet_need(evidence: &Evidence) -> Option<String> {
    let was_unauthorized = evidence
        .exchanges
        .iter()
        .any(|exchange| exchange.outcome == Outcome::Answered(401));
    let either = |shows: fn(&str) -> bool| shows(evidence.text) || shows(evidence.stderr);
    // Many servers ask for roots in every call and do without them, so the error must speak of it.
    let is_needed = |method: &&str| {
        let refusal = crate::pattern::compiled!(r"(?i)\broots?\b|method not found|-32601");
        *method != "roots/list"
            || refusal.is_match(evidence.text)
            || refusal.is_match(&evidence.said())
    };
    if let Some(method) = evidence.asked_of_us.filter(is_needed) {
        Some(format!("a client that answers {method}"))
    } else if evidence.code == Some(code::URL_ELICITATION_REQUIRED) {
        Some("input from a user".into())
    } else if evidence.code == Some(code::MISSING_CAPABILITY)
        || either(error_text::needs_capability)
    {
        Some("a capability that a test client lacks".into())
    } else if evidence.has_stand_in && evidence.asked.source == Source::Configured {
        // A stand-in asks for none that the config could not give.
        None
    } else if was_unauthorized || either(error_text::needs_credentials) {
        Some("credentials; give them in `env`".into())
    } else {
        None
    }
}

pub fn traffic(exchanges: &[Exchange]) -> String {
    let line = |it: &Exchange| match it.upstream.as_str() {
        "" => it.to_string(),
        name => format!("upstream {name} {it}"),
    };
    let mut lines = Vec::from_iter(exchanges.iter().take(20).map(line));
    lines.dedup();
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const VOUCHED: Asked = Asked {
        check: &tool::CALL,
        arguments: &Value::Null,
        output_schema: &Value::Null,
        source: Source::Configured,
        if_refused: None,
    };
    const GUESSED: Asked = Asked {
        source: Source::Generated,
        if_refused: Some("VOUCH"),
        ..VOUCHED
    };

    fn bug() -> Evidence<'static> {
        Evidence {
            asked: VOUCHED,
            text: "KeyError: periods",
            code: None,
            stderr: "",
            exchanges: &[],
            unseen: &[],
            asked_of_us: None,
            met_outage: false,
            is_sandboxed: false,
            has_stand_in: false,
            record_command: "RECORD",
        }
    }

    fn exchange(request: &str, outcome: Outcome) -> Exchange {
        Exchange {
            upstream: "api".into(),
            mode: Mode::Live,
            request: request.into(),
            body: Default::default(),
            outcome,
            matching: Default::default(),
        }
    }

    fn verdict(evidence: Evidence) -> String {
        let finding = judge(&evidence);
        format!("{:?} {}", finding.status, finding.id)
    }

    fn after(outcomes: &[(&str, Outcome)], evidence: Evidence) -> String {
        let exchanges: Vec<_> = outcomes
            .iter()
            .map(|(request, outcome)| exchange(request, outcome.clone()))
            .collect();
        verdict(Evidence {
            exchanges: &exchanges,

            ..evidence
        })
    }

    #[test]
    fn a_failed_output_validation_outranks_every_excuse() {
        let evidence = Evidence {
            stderr: "Output validation error",
            asked: GUESSED,
            ..bug()
        };
        assert_eq!(
            after(&[("a", Outcome::Answered(503))], evidence),
            "Fail tool.output"
        );
    }

    #[test]
    fn a_declared_upstream_is_judged_by_its_traffic_not_by_the_text() {
        use Outcome::{Answered, Pending, Unreachable};
        for outcome in [
            Answered(429),
            Answered(500),
            Pending,
            Unreachable("refused".into()),
        ] {
            assert_eq!(
                after(&[("a", outcome), ("b", Answered(200))], bug()),
                "Skip upstream.outage"
            );
        }
        let fetch_failed = || Evidence {
            text: "fetch failed",
            ..bug()
        };
        assert_eq!(
            after(&[("a", Answered(404))], fetch_failed()),
            "Fail tool.call"
        );
        assert_eq!(
            after(
                &[("a", Answered(503)), ("a", Answered(200))],
                fetch_failed()
            ),
            "Fail tool.call"
        );
        assert_eq!(verdict(fetch_failed()), "Skip upstream.undeclared");
        assert_eq!(
            verdict(Evidence {
                stderr: "ConnectError",
                ..bug()
            }),
            "Skip upstream.undeclared"
        );
        let down = [Unseen::Down {
            upstream: "api".into(),
            evidence: "refused".into(),
        }];
        assert_eq!(
            after(
                &[],
                Evidence {
                    unseen: &down,
                    ..bug()
                }
            ),
            "Skip upstream.outage"
        );
        assert_eq!(
            excuse::declared_outage(&[exchange("a", Pending)], &[], |mode| mode == Mode::Down),
            None
        );
    }

    #[test]
    fn a_programming_error_fails_unless_an_outage_may_have_caused_it() {
        let slip = |met_outage| Evidence {
            asked: GUESSED,
            stderr: "NameError: name 'x' is not defined",
            met_outage,
            ..bug()
        };
        assert_eq!(verdict(slip(false)), "Fail tool.call");
        assert_eq!(verdict(slip(true)), "Warn tool.call");
        assert_eq!(
            after(&[("a", Outcome::Answered(503))], slip(true)),
            "Skip upstream.outage"
        );
    }

    #[test]
    fn credentials_are_no_excuse_for_a_vouched_call_against_a_stand_in() {
        let refused = |asked| Evidence {
            asked,
            text: "Missing API key",
            has_stand_in: true,
            ..bug()
        };
        assert_eq!(verdict(refused(VOUCHED)), "Fail tool.call");
        assert!(
            judge(&refused(GUESSED))
                .message
                .contains("needs credentials")
        );
    }

    #[test]
    fn a_denial_is_ours_only_in_the_sandbox() {
        let denied = |is_sandboxed| Evidence {
            text: "EACCES: permission denied, open 'a'",
            is_sandboxed,
            ..bug()
        };
        assert_eq!(verdict(denied(true)), "Skip run.sandbox");
        assert_eq!(verdict(denied(false)), "Fail tool.call");
    }

    #[test]
    fn a_bypassed_proxy_excuses_only_a_network_error() {
        let unseen = [Unseen::NotIntercepted {
            upstream: "api".into(),
        }];
        assert_eq!(
            after(
                &[],
                Evidence {
                    unseen: &unseen,
                    text: "fetch failed",
                    ..bug()
                }
            ),
            "Skip upstream.intercept"
        );
        assert_eq!(
            after(
                &[],
                Evidence {
                    unseen: &unseen,
                    ..bug()
                }
            ),
            "Fail tool.call"
        );
        assert_eq!(
            after(&[("a", Outcome::CertificateRefused)], bug()),
            "Skip upstream.intercept"
        );
    }

    #[test]
    fn what_a_test_client_lacks_is_a_skip() {
        for evidence in [
            Evidence {
                code: Some(-32021),
                ..bug()
            },
            Evidence {
                code: Some(-32042),
                ..bug()
            },
            Evidence {
                asked_of_us: Some("sampling/createMessage"),
                ..bug()
            },
            Evidence {
                text: "Sampling not supported",
                ..bug()
            },
            Evidence {
                stderr: "Missing API key",
                ..bug()
            },
        ] {
            assert_eq!(verdict(evidence), "Skip tool.call");
        }
        assert_eq!(
            after(&[("a", Outcome::Answered(401))], bug()),
            "Skip tool.call"
        );
        assert_eq!(
            verdict(Evidence {
                code: Some(-32603),
                ..bug()
            }),
            "Fail tool.call"
        );
    }

    #[test]
    fn generated_arguments_excuse_only_a_tool_that_takes_some() {
        let generated = judge(&Evidence {
            asked: GUESSED,
            ..bug()
        });
        assert!(
            generated.message.starts_with("not verified") && generated.message.ends_with("VOUCH")
        );
        assert_eq!(
            verdict(Evidence {
                asked: Asked {
                    if_refused: None,
                    ..GUESSED
                },
                ..bug()
            }),
            "Fail tool.call"
        );
        assert_eq!(
            verdict(Evidence {
                asked: Asked {
                    source: Source::Captured,
                    ..VOUCHED
                },
                ..bug()
            }),
            "Fail tool.call"
        );
    }

    #[test]
    fn a_request_that_was_not_served_is_named() {
        let exchanges = [exchange("GET /a", Outcome::NoFixture)];
        let finding = judge(&Evidence {
            exchanges: &exchanges,

            ..bug()
        });
        assert_eq!(
            finding.message,
            "`api` has no fixture for GET /a; record it with `RECORD`"
        );
        assert!(finding.detail.ends_with("upstream api GET /a: no fixture"));
        assert_eq!(
            after(&[("a", Outcome::UndeclaredHost("x.test".into()))], bug()),
            "Skip upstream.undeclared"
        );
    }
}
