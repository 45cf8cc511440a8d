//! Whose fault an error is, judged on traces alone.

use std::sync::Arc;

use serde_json::json;

use super::judge;
use crate::checks::tool::definition::Tool;
use crate::checks::tool::policy::Source;
use crate::checks::trace::{Attempt, Call, Entry, Hindered, Request, Setting, Step, Trace};
use crate::mcp::RpcError;
use crate::mcp::client::Failure;
use crate::outcome::Finding;
use crate::process::sandbox::Denial;
use crate::upstream::Outcome::{
    self, Answered, CertificateRefused, NoFixture, Pending, UndeclaredHost, Unreachable,
};
use crate::upstream::{Exchange, Mode, Unseen};

const NULL: &str = "TypeError: Cannot read properties of undefined (reading 'periods')";
const UNDEFINED: &str = "NameError: name 'period' is not defined";

/// A vouched call that ended in an error, outside the sandbox.
struct Erred(Setting, Call);

fn erred(text: &str) -> Erred {
    let tool = Arc::new(Tool::new(
        json!({"name": "get_tide", "inputSchema": {"type": "object"}}),
    ));
    let arguments = json!({"port": "Oslo"});
    let request = Request {
        is_vouched: true,
        ..Request::call(&tool, arguments.clone())
    };
    let mut attempt = Attempt::new(request, Ok(json!({"isError": true})));
    attempt.error = Some(text.into());
    let step = Step {
        id: 0,
        tool: tool.name.clone(),
        arguments,
        source: Source::Configured,
        links: Vec::new(),
        new_paths: Vec::new(),
        fault: None,
        guesses: Default::default(),
    };
    Erred(
        Setting::default(),
        Call {
            tool,
            step,
            attempt,
            amended: None,
            fresh: None,
            refused: None,
        },
    )
}

impl Erred {
    fn with(mut self, change: impl FnOnce(&mut Attempt)) -> Self {
        change(&mut self.1.attempt);
        self
    }

    fn generated(mut self) -> Self {
        (self.1.step.source, self.1.attempt.request.is_vouched) = (Source::Generated, false);
        self
    }

    fn sandboxed(mut self) -> Self {
        self.0.is_sandboxed = true;
        self
    }

    fn stood_in(mut self) -> Self {
        self.0.has_stand_in = true;
        self.0.upstreams = ["https://api.moon.test", "https://api.tides.test"]
            .map(|url| url.parse().unwrap())
            .into();
        self
    }

    fn after(mut self, request: &str, outcome: Outcome) -> Self {
        self.1.attempt.exchanges.push(Exchange {
            upstream: "api".into(),
            mode: if self.0.has_stand_in {
                Mode::StandIn
            } else {
                Mode::Live
            },
            request: request.into(),
            body: Default::default(),
            outcome,
            matching: Default::default(),
        });
        self
    }

    fn after_made_up(self, status: u16) -> Self {
        let erred = self.stood_in().after("DELETE /a", Answered(status));
        erred.with(|attempt| attempt.exchanges[0].matching.is_made_up = true)
    }

    fn denied(self) -> Self {
        let denial = Denial::Connection {
            host: "127.0.0.1".into(),
            port: 6379,
        };
        self.sandboxed()
            .with(|attempt| attempt.denials.push(denial))
    }

    fn finding(self) -> Finding {
        let mut trace = Trace::new(&Arc::new(self.0));
        trace.entries.push(Entry::Called(Arc::new(self.1)));
        judge(&[trace]).findings.pop().unwrap()
    }

    #[track_caller]
    fn is(self, expected: &str) {
        let finding = self.finding();
        let found = format!(
            "{} {} {:?}: {}\n{}",
            finding.status.as_str(),
            finding.id,
            finding.cause,
            finding.message,
            finding.detail
        );
        assert!(
            regex::Regex::new(&format!("(?s)^{expected}"))
                .unwrap()
                .is_match(&found),
            "{found}"
        );
    }
}

#[test]
fn nothing_excuses_an_undefined_name_or_a_failed_output_validation() {
    erred(UNDEFINED)
        .generated()
        .after("a", Answered(503))
        .is("fail tool.call Slip");
    erred(UNDEFINED)
        .after_made_up(200)
        .is("fail tool.call Slip");
    erred(UNDEFINED).denied().is("fail tool.call Slip");
    erred("Output validation error")
        .after("a", Answered(503))
        .is("fail tool.output");
}

#[test]
fn a_denial_is_known_by_the_fact_and_not_by_the_words() {
    erred("Error 13 connecting")
        .denied()
        .is(r"skip run.sandbox Denied: .*6379.*ports = \[6379\]");
    erred(NULL).denied().is("skip run.sandbox Denied");
    let died =
        |attempt: &mut Attempt| (attempt.error, attempt.reply) = (None, Err(Failure::Exited(None)));
    erred("").denied().with(died).is("skip run.sandbox Denied");
    erred("").sandboxed().with(died).is("fail tool.call Crash");
    erred("EACCES: permission denied, open 'a'")
        .sandboxed()
        .is("fail tool.call");
}

#[test]
fn a_declared_upstream_is_judged_by_its_traffic_not_by_the_text() {
    for outcome in [
        Answered(429),
        Answered(500),
        Pending,
        Unreachable("refused".into()),
    ] {
        erred(NULL)
            .after("a", outcome)
            .after("b", Answered(200))
            .is("skip upstream.outage Outage");
    }
    erred("fetch failed")
        .after("a", Answered(404))
        .is("fail tool.call");
    erred("fetch failed")
        .after("a", Answered(503))
        .after("a", Answered(200))
        .is("fail tool.call");
    let down = Unseen::Down {
        upstream: "api".into(),
        evidence: "refused".into(),
    };
    erred("no tides")
        .with(|attempt| attempt.unseen.push(down))
        .is("skip upstream.outage");
}

#[test]
fn another_slip_fails_unless_this_call_or_the_start_was_hindered() {
    let hindered = |when| {
        erred(NULL)
            .generated()
            .with(|attempt| attempt.hindered = when)
    };
    hindered(Hindered::Never).is("fail tool.call Slip");
    hindered(Hindered::AtStart).is("warn tool.call Slip");
    erred(NULL).after_made_up(200).is("warn tool.call Slip");
    for (afresh, expected) in [
        (NULL, "fail tool.call Slip"),
        ("no such port", "warn tool.call Slip"),
    ] {
        let mut later = hindered(Hindered::InEarlierCall);
        assert!(super::call::needs_fresh_process(&later.0, &later.1.attempt));
        later.1.fresh = Some(Arc::new(erred(afresh).generated().1));
        later.is(expected);
    }
}

#[test]
fn an_undeclared_host_fails_only_a_vouched_call_to_a_server_with_a_stand_in() {
    let refused = |erred: Erred| {
        erred.after(
            "CONNECT api.tidse.test:443",
            UndeclaredHost("api.tidse.test".into()),
        )
    };
    refused(erred("fetch failed").stood_in())
        .is("fail upstream.undeclared .*api.tidse.test.*nearest is api.tides.test");
    refused(erred("fetch failed").stood_in().generated()).is("skip upstream.undeclared Refused");
    refused(erred("fetch failed")).is("skip upstream.undeclared Refused");
    let mut down = refused(erred("fetch failed"));
    down.0.is_down_on_purpose = true;
    down.is("skip upstream.undeclared Outage");
}

#[test]
fn words_of_an_outage_count_only_where_traffic_was_unseen_or_has_failed() {
    erred("fetch failed").is("skip upstream.undeclared Outage: .*declare it");
    erred("fetch failed").sandboxed().is("fail tool.call");
    erred("fetch failed")
        .sandboxed()
        .with(|attempt| attempt.hindered = Hindered::AtStart)
        .is("skip upstream.undeclared Refused");
    erred("getaddrinfo ENOTFOUND ss@127.0.0.1").is("fail tool.call");
    let declared = erred("getaddrinfo ENOTFOUND api.tides.test")
        .stood_in()
        .finding();
    assert!(
        !format!("{declared:?}").contains("declare it"),
        "{declared:?}"
    );
}

#[test]
fn a_promised_reply_that_cannot_be_read_is_a_warning() {
    let unparsed = "SyntaxError: Unexpected end of JSON input";
    erred(unparsed)
        .after_made_up(204)
        .is("warn tool.call .*HTTP 204");
    erred("no such port")
        .after_made_up(204)
        .is("fail tool.call");
    erred(unparsed)
        .after("a", Answered(204))
        .is("fail tool.call");
}

#[test]
fn a_bypassed_proxy_excuses_only_a_network_error() {
    let bypassed = |attempt: &mut Attempt| {
        attempt.unseen.push(Unseen::NotIntercepted {
            upstream: "api".into(),
        })
    };
    erred("fetch failed")
        .with(bypassed)
        .is("skip upstream.intercept");
    erred("no tides").with(bypassed).is("fail tool.call");
    erred("no tides")
        .after("a", CertificateRefused)
        .is("skip upstream.intercept");
}

#[test]
fn what_a_test_client_lacks_is_a_skip() {
    let coded = |code| {
        erred("no").with(|attempt| attempt.reply = Err(Failure::Error(RpcError::new(code, "no"))))
    };
    for lacking in [
        coded(-32021),
        coded(-32042),
        erred("no").with(|attempt| attempt.asked_of_us = Some("sampling/createMessage".into())),
        erred("Sampling not supported"),
        erred("no").with(|attempt| attempt.stderr = "Missing API key".into()),
        erred("no").after("a", Answered(401)),
        erred("Missing API key").stood_in().generated(),
    ] {
        lacking.is("skip tool.call Needs");
    }
    coded(-32603).is("fail tool.call");
    erred("Missing API key").stood_in().is("fail tool.call");
}

#[test]
fn a_remedy_fits_its_cause() {
    erred("no such port")
        .generated()
        .is(r#"skip tool.call Arguments: [^\n]*--args 'get_tide=\{"port":"…"\}'"#);
    erred("no")
        .after("GET /a", NoFixture)
        .is("fail upstream.fixture .*no fixture for GET /a; record it with .*--upstream record");
}
