//! The verdict on a request without a success: whose fault was it? What was observed decides
//! first, and the words of a message second.

use serde_json::Value;

use super::{excuse, failure, guessed, lifecycle};
use crate::checks::diagnose::{self, Kind, Sign, headline, printed, unflagged};
use crate::checks::tool::{output, policy};
use crate::checks::trace::traffic::{hinders, is_down, is_live, is_update_check};
use crate::checks::trace::{Answer, Attempt, Hindered, Setting};
use crate::checks::upstream::{declaration, missed_request, unreached};
use crate::mcp::client::Failure;
use crate::mcp::code;
use crate::outcome::catalogue::{Check, tool, upstream};
use crate::outcome::{Cause, Finding, Status};
use crate::pattern::compiled;
use crate::process::sandbox::Denial;
use crate::text::excerpt;
use crate::upstream::{Exchange, Outcome, Unseen};

/// An attempt, as one check sees it.
#[derive(Clone, Copy)]
pub struct Asked<'a> {
    pub setting: &'a Setting,
    pub attempt: &'a Attempt,
    pub check: &'a Check,
    /// What we sent, where that is not the request's `arguments`.
    pub values: &'a Value,
}

impl<'a> Asked<'a> {
    pub fn new(setting: &'a Setting, attempt: &'a Attempt, check: &'a Check) -> Self {
        let values = attempt.request.arguments();
        Self {
            setting,
            attempt,
            check,
            values,
        }
    }

    /// The result of a success, or the verdict on anything else. Where a sound server may well
    /// refuse the request, `if_refused` gives the remedy that ends the skip.
    pub fn success(&self, if_refused: Option<&dyn Fn() -> String>) -> Result<&'a Value, Finding> {
        let attempt = self.attempt;
        match self.success_as_it_looks(if_refused) {
            Ok(result) if attempt.rests_on_guess() || self.is_hollow_after_guess(result) => {
                let shown = format!("result: {}", excerpt(&Answer::of(result).text, 300));
                Err(self
                    .with_evidence(guessed::skip(self.setting, attempt, None))
                    .detail(shown))
            }
            Err(finding) => Err(self.unless_guessed(finding)),
            success => success,
        }
    }

    /// Whether a server that kept a guess may have found nothing in it.
    fn is_hollow_after_guess(&self, result: &Value) -> bool {
        let Attempt {
            follows_guess,
            hindered,
            exchanges,
            request,
            ..
        } = self.attempt;
        // After a guess in an earlier call, the suite has asked a process that got none.
        *follows_guess
            && *hindered == Hindered::AtStart
            && exchanges.is_empty()
            && request.tool.is_some()
            && !request.is_vouched
            && unflagged::is_empty_handed(result)
    }

    /// `finding`, or a skip if a guess may have caused it. No reply causes an undefined name.
    pub fn unless_guessed(&self, finding: Finding) -> Finding {
        let attempt = self.attempt;
        let is_suspect = match finding.status {
            Status::Pass => false,
            // A look-up that a proxy made needless is denied without harm.
            Status::Skip if finding.cause == Cause::Denied => {
                attempt.rests_on_guess()
                    && attempt
                        .denials
                        .iter()
                        .all(|denial| matches!(denial, Denial::LookUp(_)))
            }
            Status::Skip => attempt.rests_on_guess() && finding.cause != Cause::Outage,
            _ => {
                attempt.rests_on_guess()
                    || attempt.follows_guess
                        && (!attempt.request.is_vouched || finding.cause == Cause::Slip)
            }
        };
        if !is_suspect || finding.cause == Cause::Guessed || self.sign(Kind::Undefined).is_some() {
            return finding;
        }
        let trouble = match attempt.error {
            Some(_) => self.said(),
            None if finding.cause == Cause::Timeout => "the server gave no answer".into(),
            None => finding.problem().to_owned(),
        };
        self.with_error(guessed::skip(self.setting, attempt, Some(&trouble)))
    }

    fn success_as_it_looks(
        &self,
        if_refused: Option<&dyn Fn() -> String>,
    ) -> Result<&'a Value, Finding> {
        let Attempt {
            exchanges, denials, ..
        } = self.attempt;
        if let Some(excuse) = lifecycle::dies_unasked(self.setting, self.attempt.idle.as_ref()) {
            return Err(excuse);
        }
        match &self.attempt.reply {
            _ if self.attempt.error.is_some() => Err(self.known_cause().unwrap_or_else(|| self.unexplained(if_refused))),
            Err(failure) => Err(self.with_evidence(self.breakdown(failure))),
            Ok(result) if result["resultType"] == "input_required" => Err(self.check
                .skip("not verified: the result is input_required, and no answer is left to give; a step of a test can have `answers`")
                .because(Cause::Needs)),
            Ok(result) => {
                // A server that swallows an outage has shown nothing of its work.
                let is_unread = |exchange: &Exchange| exchange.outcome == Outcome::CertificateRefused;
                if let Some(skip) = self.not_intercepted().filter(|_| exchanges.iter().all(is_unread)) {
                    return Err(self.with_evidence(skip.detail(output::text(result))));
                }
                let blocked = Vec::from_iter(denials.iter().filter(|denial| denial.is_traffic()).cloned());
                let refused = excuse::refused_request(self.setting, exchanges).or_else(|| excuse::denied(&blocked, ""));
                let shows_nothing = || unflagged::is_empty_handed(result) || self.wrote_nowhere();
                match refused.filter(|_| exchanges.iter().all(is_down) && shows_nothing()) {
                    Some(refused) => Err(self.with_evidence(refused.detail(output::text(result)))),
                    None => Ok(result),
                }
            }
        }
    }

    /// Whether a tool that may write was denied a connection. One that the server also tried as
    /// it started is more likely work in the background, such as telemetry.
    fn wrote_nowhere(&self) -> bool {
        let Attempt {
            request,
            denials,
            hindered,
            ..
        } = self.attempt;
        let is_connection =
            |denial: &Denial| denial.is_traffic() && !matches!(denial, Denial::LookUp(_));
        !request.is_vouched
            && *hindered != Hindered::AtStart
            && denials.iter().any(is_connection)
            && request
                .tool
                .as_ref()
                .is_some_and(|tool| !policy::is_harmless(&tool.definition))
    }

    /// For a request that the server did not answer.
    fn breakdown(&self, failure: &Failure) -> Finding {
        let Attempt {
            request,
            exchanges,
            denials,
            unseen,
            stderr,
            ..
        } = self.attempt;
        let excuse = match failure {
            Failure::Exited(_) if self.sign(Kind::Undefined).is_none() => {
                excuse::denied(denials, stderr)
            }
            Failure::TimedOut => excuse::declared_outage(exchanges, unseen, is_live)
                .or_else(|| excuse::refused_request(self.setting, exchanges))
                .or_else(|| {
                    excuse::denied(denials, stderr)
                        .filter(|_| denials.iter().any(Denial::is_traffic))
                })
                .or_else(|| self.told_outage().filter(|_| exchanges.is_empty())),
            _ => None,
        };
        excuse.unwrap_or_else(|| {
            let asked = if request.tool.is_some() {
                "the call"
            } else {
                request.method
            };
            let mut finding = failure::of_request(self.setting, self.check, asked, failure);
            if matches!(failure, Failure::Exited(_)) {
                finding.message += &printed::cause(stderr);
            }
            finding
        })
    }

    fn unexplained(&self, if_refused: Option<&dyn Fn() -> String>) -> Finding {
        let missed = missed_request(&self.attempt.exchanges, &self.setting.record_command());
        self.with_error(match (if_refused, missed) {
            (Some(remedy), missed) => {
                let cause = missed.unwrap_or_else(|| self.said());
                let message =
                    format!("not verified: generated arguments ended in an error ({cause})");
                self.check
                    .skip(message)
                    .because(Cause::Arguments)
                    .remedy(&remedy())
            }
            (None, Some(missed)) => upstream::FIXTURE.fail(missed),
            (None, None) => self
                .check
                .fail(format!("the call ended in an error: {}", self.said())),
        })
    }

    /// For an error: a slip in the code, an outage or an unmet need. The first rule that matches decides.
    pub fn known_cause(&self) -> Option<Finding> {
        let (
            setting,
            Attempt {
                exchanges,
                denials,
                unseen,
                ..
            },
        ) = (self.setting, self.attempt);
        let cause = (self.broken_output())
            .or_else(|| Some(self.programming_error(self.sign(Kind::Undefined)?)))
            .or_else(|| excuse::denied(denials, &self.texts().concat()))
            .or_else(|| excuse::declared_outage(exchanges, unseen, is_live))
            .or_else(|| self.slip())
            .or_else(|| excuse::declared_outage(exchanges, unseen, |_| true))
            .or_else(|| {
                self.texts()
                    .iter()
                    .find_map(|text| excuse::told_rate_limit(exchanges, text))
            })
            .or_else(|| self.mistyped_host())
            .or_else(|| excuse::refused_request(setting, exchanges))
            .or_else(|| self.not_intercepted())
            .or_else(|| self.told_outage())
            .or_else(|| self.unparsed_reply())
            .or_else(|| self.unmet_need());
        let guessed = || {
            self.attempt
                .rests_on_guess()
                .then(|| self.unexplained(None))
        };
        let cause = cause
            .map(|finding| self.with_error(finding))
            .or_else(guessed);
        cause.map(|finding| self.unless_guessed(finding))
    }

    fn texts(&self) -> [&'a str; 2] {
        [
            self.attempt.error.as_deref().unwrap_or_default(),
            &self.attempt.stderr,
        ]
    }

    fn sign(&self, kind: Kind) -> Option<Sign> {
        self.texts()
            .iter()
            .find_map(|text| diagnose::find(kind, text, self.values))
    }

    fn outage_signs(&self) -> impl Iterator<Item = Sign> {
        self.texts().into_iter().filter_map(diagnose::outage)
    }

    pub fn broken_output(&self) -> Option<Finding> {
        let schema = self.attempt.request.output_schema();
        let has_failed = self
            .texts()
            .iter()
            .any(|text| diagnose::output_validation_failed(text, schema));
        has_failed.then(|| tool::OUTPUT.fail(format!(
            "the result broke the tool's own outputSchema or the protocol, as the server's validation found: {}",
            self.said()
        )))
    }

    fn programming_error(&self, sign: Sign) -> Finding {
        self.check
            .fail(format!("a programming error: {}", sign.line))
            .because(Cause::Slip)
    }

    /// Whether this call itself met an outage or a made-up reply.
    pub fn was_hindered(&self) -> bool {
        self.attempt.exchanges.iter().any(hinders)
            || !self.setting.is_sandboxed && self.outage_signs().next().is_some()
    }

    /// A programming error that the state of the process may have caused.
    fn slip(&self) -> Option<Finding> {
        let finding = self.programming_error(self.sign(Kind::Slip)?);
        Some(
            match self.was_hindered() || self.attempt.hindered != Hindered::Never {
                true => finding
                    .at_most(Status::Warn)
                    .after("after an outage or a made-up reply, "),
                false => finding,
            },
        )
    }

    /// Where the user has stood in for its APIs and vouched for the call, another host is a slip.
    fn mistyped_host(&self) -> Option<Finding> {
        let is_expected_to_work = self.attempt.request.is_vouched && self.setting.has_stand_in;
        let mut exchanges = self
            .attempt
            .exchanges
            .iter()
            .filter(|_| is_expected_to_work);
        let (exchange, host) = exchanges.find_map(|exchange| match &exchange.outcome {
            Outcome::UndeclaredHost(host) if !is_update_check(exchange) => Some((exchange, host)),
            _ => None,
        })?;
        let declared = self
            .setting
            .upstreams
            .iter()
            .filter_map(|url| url.host_str());
        let nearest = declared.min_by_key(|declared| strsim::levenshtein(declared, host))?;
        let message = format!(
            "the call failed after a request to {host}, which is not a declared upstream; the nearest is {nearest}"
        );
        Some(
            upstream::UNDECLARED
                .fail(message)
                .detail(declaration(self.setting, exchange).unwrap_or_default()),
        )
    }

    /// Without a sign of the network, an error is as likely a bug from before any request.
    fn not_intercepted(&self) -> Option<Finding> {
        let Attempt {
            exchanges, unseen, ..
        } = self.attempt;
        let refused = exchanges
            .iter()
            .find(|exchange| exchange.outcome == Outcome::CertificateRefused);
        let bypassed = unseen.iter().find_map(|unseen| match unseen {
            Unseen::NotIntercepted { upstream } => Some(upstream),
            Unseen::Down { .. } => None,
        });
        let shows_network = || {
            !self.setting.is_sandboxed
                && self.outage_signs().any(|sign| sign.bad_address().is_none())
        };
        let name = refused
            .map(|exchange| &exchange.upstream)
            .or(bypassed.filter(|_| shows_network()))?;
        let skip = unreached(format!(
            "not verified: the server's traffic to `{name}` cannot be intercepted, since its runtime ignores the proxy or its CA; \
             read the base URL from a variable and name it in `env`"
        ));
        Some(skip.because(Cause::Refused))
    }

    /// Words of an outage count only where traffic could not be seen, or has failed before.
    fn told_outage(&self) -> Option<Finding> {
        let may_be_true = !self.setting.is_sandboxed || self.attempt.hindered != Hindered::Never;
        // Where a stand-in or a declared upstream answered, the words may be about that answer.
        let is_news = |sign: &Sign| self.attempt.exchanges.is_empty() || sign.is_unresolved();
        let sign = self.outage_signs().filter(|_| may_be_true).find(is_news)?;
        excuse::told_outage(self.setting, &sign)
    }

    /// The server cannot read a success that its API's description promises, such as a 204.
    fn unparsed_reply(&self) -> Option<Finding> {
        let is_promised = |exchange: &Exchange| {
            exchange.is_made_up() && matches!(exchange.outcome, Outcome::Answered(200..300))
        };
        let exchanges = &self.attempt.exchanges;
        let last = exchanges
            .last()
            .filter(|_| exchanges.iter().all(is_promised))?;
        let sign = self.sign(Kind::Unparsed)?;
        Some(self.check.warn(format!(
            "the server cannot read a reply that the description promises ({last}): {}",
            headline(&sign.line)
        )))
    }

    fn unmet_need(&self) -> Option<Finding> {
        let (attempt, code) = (self.attempt, self.attempt.error_code());
        let was_unauthorized = attempt
            .exchanges
            .iter()
            .any(|exchange| exchange.outcome == Outcome::Answered(401));
        // Many servers ask for roots in every call and do without them, so the error must speak of it.
        let is_needed = |method: &&str| {
            let refusal = compiled!(r"(?i)\broots?\b|method not found|-32601");
            *method != "roots/list"
                || refusal.is_match(self.texts()[0])
                || refusal.is_match(&self.said())
        };
        let need = if let Some(method) = attempt.asked_of_us.as_deref().filter(is_needed) {
            &format!("a client that answers {method}")
        } else if code == Some(code::URL_ELICITATION_REQUIRED) {
            "input from a user"
        } else if code == Some(code::MISSING_CAPABILITY) || self.sign(Kind::Capability).is_some() {
            "a capability that a test client lacks"
        } else if let Some(lack) = self.lack_of_the_database() {
            lack
        } else if self.setting.has_stand_in && !self.setting.has_live && attempt.request.is_vouched
        {
            // A stand-in asks for no credential that the config could not give.
            return None;
        } else if was_unauthorized || self.sign(Kind::Credentials).is_some() {
            "credentials; give them in `env`"
        } else {
            return None;
        };
        Some(
            self.check
                .skip(format!(
                    "not verified: the call needs {need}: {}",
                    self.said()
                ))
                .because(Cause::Needs),
        )
    }

    /// Where the user has vouched for the call or made the tables, a wrong name is the server's.
    fn lack_of_the_database(&self) -> Option<&'static str> {
        if !self.setting.has_database || self.attempt.request.is_vouched {
            None
        } else if self.sign(Kind::NoExtension).is_some() {
            Some("an extension that its database lacks")
        } else if !self.setting.has_setup && self.sign(Kind::NoTable).is_some() {
            Some("tables that its database lacks; create them in `setup`")
        } else {
            None
        }
    }

    /// Whether it met the outage of a real service, rather than one of our making.
    pub fn met_live_outage(&self) -> bool {
        let Attempt {
            exchanges, unseen, ..
        } = self.attempt;
        excuse::declared_outage(exchanges, unseen, is_live).is_some()
            || !self.setting.is_sandboxed
                && exchanges.is_empty()
                && self.outage_signs().next().is_some()
    }

    /// The cause in one line. Python's SDK names it only on stderr.
    pub fn said(&self) -> String {
        let said = headline(self.texts()[0]);
        let is_bare = compiled!(r"Error (?:executing|calling) tool \S+$").is_match(&said);
        match printed::exception(&self.attempt.stderr).filter(|_| is_bare) {
            Some(exception) => headline(exception),
            None => said,
        }
    }

    pub fn with_error(&self, finding: Finding) -> Finding {
        self.with_evidence(finding.detail(self.texts()[0]))
    }

    pub fn with_evidence(&self, finding: Finding) -> Finding {
        let line = |exchange: &Exchange| match exchange.upstream.as_str() {
            "" => exchange.to_string(),
            name => format!("upstream {name} {exchange}"),
        };
        let mut lines = Vec::from_iter(self.attempt.exchanges.iter().take(20).map(line));
        lines.dedup();
        finding
            .detail(lines.join("\n"))
            .output("stderr", &self.attempt.stderr)
    }
}
