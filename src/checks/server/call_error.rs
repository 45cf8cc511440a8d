//! The verdict on a call that ended in an error: whose fault was it?

use serde_json::Value;

use super::error_text;
use super::failure::headline;
use super::policy::Source;
use crate::mcp::code;
use crate::outcome::Finding;
use crate::outcome::catalogue::{Check, tool, upstream};
use crate::upstream::{Exchange, Mode, Outcome, Unseen};

/// All that is known of a failed call.
pub struct Evidence<'a> {
    /// That of tools, resources or prompts.
    pub check: &'a Check,
    /// The text of an `isError` result, or a JSON-RPC error in full.
    pub text: &'a str,
    pub code: Option<i64>,
    pub stderr: &'a str,
    pub output_schema: &'a Value,
    pub declares_upstream: bool,
    pub exchanges: &'a [Exchange],
    pub unseen: &'a [Unseen],
    /// What the server asked of us during the call.
    pub asked_of_us: Option<&'a str>,
    pub source: Source,
    pub takes_arguments: bool,
    /// How the user would vouch for arguments, and would record fixtures.
    pub vouch_hint: &'a str,
    pub record_command: &'a str,
}

/// The first rule that matches decides.
pub fn judge(evidence: &Evidence) -> Finding {
    let Evidence {
        check,
        text,
        stderr,
        ..
    } = *evidence;
    let said = headline(text);
    let both = [text, stderr];
    let missed = missed_request(evidence.exchanges, evidence.record_command);
    let finding = if both
        .iter()
        .any(|text| error_text::output_validation_failed(text, evidence.output_schema))
    {
        tool::OUTPUT.fail(format!(
            "the result broke the tool's own outputSchema, as the server's validation found: {said}"
        ))
    } else if let Some(outage) = outage(evidence.exchanges, evidence.unseen, |_| true) {
        outage
    } else if let Some(name) = not_intercepted(evidence) {
        upstream::INTERCEPT.skip(format!(
            "not verified: the server's traffic to `{name}` cannot be intercepted, since its runtime ignores the proxy or its CA; \
             read the base URL from a variable and name it in `env`"
        ))
    } else if let Some(sign) = both
        .into_iter()
        .find_map(error_text::outage)
        .filter(|_| !evidence.declares_upstream)
    {
        upstream::UNDECLARED.skip(format!(
            "not verified: this looks like an outage of an upstream API ({}); declare it as an `upstream` in smoke.toml to test without it",
            headline(sign)
        ))
    } else if let Some(need) = unmet_need(evidence) {
        check.skip(format!("not verified: the call needs {need}: {said}"))
    } else if evidence.source == Source::Generated && evidence.takes_arguments {
        let cause = missed.as_deref().unwrap_or(&said);
        check.skip(format!(
            "not verified: generated arguments ended in an error ({cause}); {}",
            evidence.vouch_hint
        ))
    } else if let Some(missed) = missed {
        upstream::FIXTURE.fail(missed)
    } else {
        check.fail(format!("the call ended in an error: {said}"))
    };
    finding
        .detail(text)
        .detail(traffic(evidence.exchanges))
        .output("stderr", stderr)
}

/// The skip for a declared upstream that was down, in a mode that `counts`.
pub fn outage(
    exchanges: &[Exchange],
    unseen: &[Unseen],
    counts: impl Fn(Mode) -> bool,
) -> Option<Finding> {
    let is_down = |exchange: &Exchange| {
        matches!(
            exchange.outcome,
            Outcome::Unreachable(_) | Outcome::Pending | Outcome::Answered(429 | 500..)
        )
    };
    // A retry that got through leaves the upstream blameless.
    let stayed_down = |(index, exchange): &(usize, &Exchange)| {
        let mut tries = exchanges[*index..]
            .iter()
            .filter(|later| later.request == exchange.request);
        counts(exchange.mode) && tries.all(is_down)
    };
    let seen = exchanges
        .iter()
        .enumerate()
        .find(stayed_down)
        .map(|(_, exchange)| (&exchange.upstream, exchange.to_string()));
    let probed = unseen.iter().find_map(|unseen| match unseen {
        Unseen::Down { upstream, evidence } => Some((upstream, evidence.clone())),
        Unseen::NotIntercepted { .. } => None,
    });
    let (name, evidence) = seen.or(probed)?;
    Some(upstream::OUTAGE.skip(format!(
        "not verified: an outage of the upstream `{name}` ({evidence}); run again when it is up"
    )))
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
    if let Some(method) = evidence.asked_of_us {
        Some(format!("a client that answers {method}"))
    } else if evidence.code == Some(code::URL_ELICITATION_REQUIRED) {
        Some("input from a user".into())
    } else if evidence.code == Some(code::MISSING_CAPABILITY)
        || either(error_text::needs_capability)
    {
        Some("a capability that a test client lacks".into())
    } else if was_unauthorized || either(error_text::needs_credentials) {
        Some("credentials; give them in `env`".into())
    } else {
        None
    }
}

/// Names a request that the stand-in could not serve, and how to get it served.
pub fn missed_request(exchanges: &[Exchange], record_command: &str) -> Option<String> {
    exchanges
        .iter()
        .find_map(|exchange| match &exchange.outcome {
            Outcome::NoFixture => Some(format!(
                "`{}` has no fixture for {}; record it with `{record_command}`",
                exchange.upstream, exchange.request
            )),
            Outcome::UndeclaredHost(host) => Some(format!(
                "the proxy refused {host}, which is not a declared upstream"
            )),
            _ => None,
        })
}

pub fn traffic(exchanges: &[Exchange]) -> String {
    let lines: Vec<_> = exchanges
        .iter()
        .take(20)
        .map(|exchange| format!("upstream {} {exchange}", exchange.upstream))
        .collect();
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bug() -> Evidence<'static> {
        Evidence {
            check: &tool::CALL,
            text: "KeyError: periods",
            code: None,
            stderr: "",
            output_schema: &Value::Null,
            declares_upstream: false,
            exchanges: &[],
            unseen: &[],
            asked_of_us: None,
            source: Source::Configured,
            takes_arguments: true,
            vouch_hint: "VOUCH",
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
            declares_upstream: true,
            ..evidence
        })
    }

    #[test]
    fn a_failed_output_validation_outranks_every_excuse() {
        let evidence = Evidence {
            stderr: "Output validation error",
            source: Source::Generated,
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
            outage(&[exchange("a", Pending)], &[], |mode| mode == Mode::Down),
            None
        );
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
                asked_of_us: Some("roots/list"),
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
            source: Source::Generated,
            ..bug()
        });
        assert!(
            generated.message.starts_with("not verified") && generated.message.ends_with("VOUCH")
        );
        assert_eq!(
            verdict(Evidence {
                source: Source::Generated,
                takes_arguments: false,
                ..bug()
            }),
            "Fail tool.call"
        );
        assert_eq!(
            verdict(Evidence {
                source: Source::Captured,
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
            declares_upstream: true,
            ..bug()
        });
        assert_eq!(
            finding.message,
            "`api` has no fixture for GET /a; record it with `RECORD`"
        );
        assert!(finding.detail.ends_with("upstream api GET /a: no fixture"));
        assert_eq!(
            after(&[("a", Outcome::UndeclaredHost("x.test".into()))], bug()),
            "Fail upstream.fixture"
        );
    }
}
