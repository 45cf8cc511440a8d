//! One request for a tool, a resource or a prompt, and the evidence around it.

use serde_json::Value;

use super::call_error::{self, Evidence};
use super::exam::Exam;
use super::policy::Source;
use super::{failure, output, signs};
use crate::mcp::client::{Failure, Reply, brief};
use crate::outcome::Finding;
use crate::outcome::catalogue::Check;
use crate::text::excerpt;
use crate::upstream::{Exchange, Mode};

const ERROR_TEXT_LIMIT: usize = 8000;
pub const INPUT_REQUIRED: &str =
    "not verified: the result is input_required, and a test client has no input to give";

/// What was asked, as far as it bears on whose fault an error is.
pub struct Asked<'a> {
    pub check: &'a Check,
    pub output_schema: &'a Value,
    pub source: Source,
    pub takes_arguments: bool,
    pub vouch_hint: &'a str,
}

/// What came of one call.
pub struct Attempt {
    pub reply: Reply,
    pub exchanges: Vec<Exchange>,
    pub stderr_mark: usize,
    asked_of_us: Option<String>,
    /// Whether everything on the wire was in order meanwhile.
    pub is_clean: bool,
}

impl Attempt {
    pub fn error_code(&self) -> Option<i64> {
        match &self.reply {
            Err(Failure::Error(error)) => Some(error.code),
            _ => None,
        }
    }

    /// The text of the error that the call ended in, if it did.
    pub fn error_text(&self) -> Option<String> {
        match &self.reply {
            Ok(result) if result["isError"] == true => {
                let text = output::texts(result).collect::<Vec<_>>().join("\n");
                Some(if text.trim().is_empty() {
                    brief(result)
                } else {
                    excerpt(&text, ERROR_TEXT_LIMIT)
                })
            }
            Err(Failure::Error(error)) => Some(error.to_string()),
            _ => None,
        }
    }
}

impl Exam<'_> {
    /// `None` when the server cannot be started again, which has been reported.
    pub async fn attempt_request(
        &mut self,
        method: &str,
        params: &Value,
        subject: &str,
        input_schema: Option<&Value>,
    ) -> Option<Attempt> {
        let first = self
            .attempt_once(method, params, subject, input_schema)
            .await?;
        if std::mem::take(&mut self.stderr_may_lag) && self.only_stderr_shows_outage(&first).await {
            // That line may belong to the call before, and must not excuse this one.
            return self
                .attempt_once(method, params, subject, input_schema)
                .await;
        }
        Some(first)
    }

    async fn attempt_once(
        &mut self,
        method: &str,
        params: &Value,
        subject: &str,
        input_schema: Option<&Value>,
    ) -> Option<Attempt> {
        let upstreams = self.run.upstreams;
        let session = self.live().await?;
        let (stderr_mark, traffic_mark) = (session.stderr_mark(), upstreams.mark());
        session.asked_of_us = None;
        let mut request = session.compose(method, params.clone());
        // So that progress notifications are sent, and checked.
        request["params"]["_meta"]["progressToken"] = request["id"].clone();
        let ticket = session.send(&request, input_schema);
        let reply = session.reply(ticket).await;
        let asked_of_us = session.asked_of_us.take();
        let is_clean = !self.note_anomalies(subject);
        Some(Attempt {
            reply,
            exchanges: upstreams.since(traffic_mark),
            stderr_mark,
            asked_of_us,
            is_clean,
        })
    }

    async fn only_stderr_shows_outage(&mut self, attempt: &Attempt) -> bool {
        let text = attempt.error_text();
        text.is_some_and(|text| signs::outage(&text).is_none())
            && signs::outage(&self.stderr_since(attempt.stderr_mark).await).is_some()
    }

    /// The stderr beside an error. An error that names an outage itself need not wait for more.
    async fn stderr_beside(&mut self, attempt: &Attempt, text: &str) -> String {
        self.stderr_may_lag = self.run.server.upstreams.is_empty() && signs::outage(text).is_some();
        match &mut self.session {
            Some(session) if self.stderr_may_lag => {
                session.stderr_so_far(attempt.stderr_mark).await
            }
            _ => self.stderr_since(attempt.stderr_mark).await,
        }
    }

    pub async fn judge_error(
        &mut self,
        asked: Asked<'_>,
        attempt: &Attempt,
        text: &str,
    ) -> Finding {
        let stderr = self.stderr_beside(attempt, text).await;
        // Traffic to one upstream says nothing of another, whose traffic we do not see.
        let unseen = self.run.upstreams.unseen().await;
        call_error::judge(&Evidence {
            check: asked.check,
            text,
            code: attempt.error_code(),
            stderr: &stderr,
            output_schema: asked.output_schema,
            declares_upstream: !self.run.server.upstreams.is_empty(),
            exchanges: &attempt.exchanges,
            unseen: &unseen,
            asked_of_us: attempt.asked_of_us.as_deref(),
            source: asked.source,
            takes_arguments: asked.takes_arguments,
            vouch_hint: asked.vouch_hint,
            record_command: &self.record_command(),
        })
    }

    pub async fn judge_silence(
        &mut self,
        check: &Check,
        request: &str,
        attempt: &Attempt,
        failure: &Failure,
    ) -> Finding {
        let is_real = |mode| matches!(mode, Mode::Live | Mode::Record);
        let mut excuse = None;
        if *failure == Failure::TimedOut {
            let unseen = if self.run.upstreams.are_down_on_purpose() {
                Vec::new()
            } else {
                self.run.upstreams.unseen().await
            };
            excuse = call_error::outage(&attempt.exchanges, &unseen, is_real);
        }
        let stderr = self.stderr_since(attempt.stderr_mark).await;
        let finding =
            excuse.unwrap_or_else(|| failure::of_request(self.run, check, request, failure));
        finding
            .detail(call_error::traffic(&attempt.exchanges))
            .output("stderr", &stderr)
    }

    pub fn record_command(&self) -> String {
        format!(
            "{} --upstream record",
            self.run.smoke_command.unwrap_or("mcp-smoke smoke")
        )
    }
}
