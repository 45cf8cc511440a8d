//! One request for a tool, a resource or a prompt, and the evidence around it.

use serde_json::{Value, json};

use super::call_error::{self, Evidence};
use super::definition::Tool;
use super::driver::Driver;
use super::policy::{self, Source};
use super::{ServerRun, error_text, failure, output};
use crate::mcp::client::{Failure, Reply, brief};
use crate::outcome::Finding;
use crate::outcome::catalogue::Check;
use crate::text::excerpt;
use crate::upstream::{Exchange, Mode, Unseen};

const ERROR_TEXT_LIMIT: usize = 8000;

pub struct Attempt {
    pub reply: Reply,
    /// The text of the error that it ended in, if it did.
    pub error: Option<String>,
    pub exchanges: Vec<Exchange>,
    /// This and `unseen` are gathered only where there is no success.
    pub stderr: String,
    unseen: Vec<Unseen>,
    asked_of_us: Option<String>,
    /// Whether everything on the wire was in order meanwhile.
    pub is_clean: bool,
}

pub async fn call(server: &mut Driver<'_>, tool: &Tool, arguments: &Value) -> Option<Attempt> {
    // Only a read-only tool may be called twice to tell whose stderr a late line was.
    if !policy::is_read_only(&tool.definition) && std::mem::take(&mut server.stderr_may_lag) {
        server.stderr_since(0).await;
    }
    let params = json!({"name": tool.name, "arguments": arguments});
    let takes = tool.definition.get("inputSchema");
    request(server, "tools/call", &params, &tool.name, takes).await
}

pub async fn request(
    server: &mut Driver<'_>,
    method: &str,
    params: &Value,
    subject: &str,
    input_schema: Option<&Value>,
) -> Option<Attempt> {
    let (run, upstreams) = (server.run, server.run.upstreams);
    loop {
        let follows_a_lag = std::mem::take(&mut server.stderr_may_lag);
        let session = server.live().await?;
        let (stderr_mark, traffic_mark) = (session.stderr_mark(), upstreams.mark());
        session.asked_of_us = None;
        let mut request = session.compose(method, params.clone());
        // So that progress notifications are sent, and checked.
        request["params"]["_meta"]["progressToken"] = request["id"].clone();
        let ticket = session.send(&request, input_schema);
        let reply = session.reply(ticket).await;
        let exchanges = upstreams.since(traffic_mark);
        let error = error_of(&reply);
        let names_outage = error.as_deref().and_then(error_text::outage).is_some();
        // An error that names an outage itself need not wait for more.
        let is_explained = names_outage && run.server.upstreams.is_empty();
        let (mut stderr, mut unseen) = (String::new(), Vec::new());
        if is_explained {
            stderr = session.stderr_so_far(stderr_mark).await;
        } else if error.is_some() || reply.is_err() {
            stderr = session.stderr_since(stderr_mark).await;
            let has_hung = reply == Err(Failure::TimedOut) && !upstreams.are_down_on_purpose();
            if error.is_some() || has_hung {
                unseen = upstreams.unseen().await;
            }
        }
        let asked_of_us = session.asked_of_us.take();
        let is_clean = !server.note_anomalies(subject);
        server.stderr_may_lag = is_explained;
        // Such a line may belong to the call before, and must not excuse this one.
        let only_stderr_shows_outage =
            error.is_some() && !names_outage && error_text::outage(&stderr).is_some();
        if !(follows_a_lag && only_stderr_shows_outage) {
            return Some(Attempt {
                reply,
                error,
                exchanges,
                stderr,
                unseen,
                asked_of_us,
                is_clean,
            });
        }
    }
}

fn error_of(reply: &Reply) -> Option<String> {
    match reply {
        Ok(result) if result["isError"] == true => Some(match output::text(result) {
            text if text.trim().is_empty() => brief(result),
            text => excerpt(&text, ERROR_TEXT_LIMIT),
        }),
        Err(Failure::Error(error)) => Some(error.to_string()),
        _ => None,
    }
}

/// What was asked, as far as it bears on whose fault an error is.
pub struct Asked<'a> {
    pub check: &'a Check,
    /// Reads as in "did not answer …".
    pub request: &'a str,
    pub output_schema: &'a Value,
    pub source: Source,
    pub takes_arguments: bool,
    /// How the user would vouch for arguments.
    pub vouch_hint: &'a str,
}

impl Attempt {
    pub fn error_code(&self) -> Option<i64> {
        match &self.reply {
            Err(Failure::Error(error)) => Some(error.code),
            _ => None,
        }
    }

    /// The result of a success, or the verdict on anything else.
    pub fn success(&self, run: &ServerRun, asked: &Asked) -> Result<&Value, Finding> {
        match (&self.error, &self.reply) {
            (Some(text), _) => Err(call_error::judge(&Evidence {
                check: asked.check,
                text,
                code: self.error_code(),
                stderr: &self.stderr,
                output_schema: asked.output_schema,
                declares_upstream: !run.server.upstreams.is_empty(),
                exchanges: &self.exchanges,
                unseen: &self.unseen,
                asked_of_us: self.asked_of_us.as_deref(),
                source: asked.source,
                takes_arguments: asked.takes_arguments,
                vouch_hint: asked.vouch_hint,
                record_command: &run.record_command(),
            })),
            (None, Err(failure)) => {
                let is_real = |mode| matches!(mode, Mode::Live | Mode::Record);
                let excuse = call_error::outage(&self.exchanges, &self.unseen, is_real);
                let finding = excuse
                    .filter(|_| *failure == Failure::TimedOut)
                    .unwrap_or_else(|| failure::of_request(run, asked.check, asked.request, failure));
                Err(self.with_evidence(finding))
            }
            (None, Ok(result)) if result["resultType"] == "input_required" => Err(asked.check.skip(
                "not verified: the result is input_required, and a test client has no input to give",
            )),
            (None, Ok(result)) => Ok(result),
        }
    }

    pub fn with_evidence(&self, finding: Finding) -> Finding {
        let traffic = call_error::traffic(&self.exchanges);
        finding.detail(traffic).output("stderr", &self.stderr)
    }
}
