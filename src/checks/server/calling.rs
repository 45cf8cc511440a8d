//! Calls the tools that the policy allows, and judges each call.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::call_error::{self, Evidence};
use super::definition::{self, Compiled, name_of};
use super::exam::Exam;
use super::policy::{self, Decision, Source};
use super::{failure, output, signs};
use crate::checks::catalogue::{Check, tool, upstream};
use crate::mcp::client::{Endpoint, Failure, Reply, brief};
use crate::mcp::observation::Call;
use crate::report::{Finding, Status};
use crate::schema::{self, Hints};
use crate::text::{excerpt, shell_line};
use crate::upstream::{Exchange, Mode};

const ERROR_TEXT_LIMIT: usize = 8000;
const SCRATCH_PREFIX: &str = "mcp-smoke-";
pub const INPUT_REQUIRED: &str =
    "not verified: the result is input_required, and a test client has no input to give";

/// A call that was made, for the probes that build on it.
pub struct Called {
    pub tool: Value,
    pub schemas: Compiled,
    pub arguments: Value,
    /// The result of a verified call that used an upstream.
    pub upstream_result: Option<Value>,
    _scratch: Option<TempDir>,
}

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
    is_clean: bool,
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
    pub async fn call_tools(&mut self, tools: &[Value]) {
        let run = self.run;
        let over_http = matches!(run.endpoint, Endpoint::Http(_));
        let header_breach = self.is_modern().then_some(if over_http {
            Status::Fail
        } else {
            Status::Warn
        });
        let mut captured: HashMap<&str, Vec<_>> = HashMap::new();
        for call in &run.captured {
            captured
                .entry(&call.tool)
                .or_default()
                .push((Source::Captured, Some(call.arguments.clone())));
        }
        let mut seen = HashSet::new();
        for tool in tools.iter().filter(|tool| tool["name"].is_string()) {
            // Thousands of schemas take seconds, in which other targets' clocks run too.
            tokio::task::yield_now().await;
            let name = name_of(tool);
            let Some(schemas) = definition::compile(tool, header_breach, &mut self.findings) else {
                continue;
            };
            let is_chosen =
                run.only_tools.is_empty() || run.only_tools.iter().any(|chosen| chosen == name);
            if !seen.insert(name) || !is_chosen {
                continue;
            }
            let configured = run
                .server
                .args
                .get(name)
                .map(|arguments| (Source::Configured, Some(arguments.clone())));
            let mut plans: Vec<_> = configured
                .into_iter()
                .chain(captured.remove(name).unwrap_or_default())
                .collect();
            if plans.is_empty() {
                plans.push((Source::Generated, None));
            }
            let mut called = Called {
                tool: tool.clone(),
                schemas,
                arguments: Value::Null,
                upstream_result: None,
                _scratch: None,
            };
            for (source, arguments) in plans {
                if let Err(reason) = self.call_if_allowed(&mut called, source, arguments).await {
                    let hint = self.vouch_hint(name, &json!({}));
                    self.findings.push(
                        tool::NOT_CALLED
                            .skip(format!("not called: {reason}; {hint}"))
                            .about(name),
                    );
                }
            }
            if run.deep && !called.arguments.is_null() {
                self.called.push(called);
            }
        }
    }

    async fn call_if_allowed(
        &mut self,
        called: &mut Called,
        source: Source,
        arguments: Option<Value>,
    ) -> Result<(), String> {
        match policy::decide(self.run.call, &called.tool, source) {
            Decision::Leave => return Ok(()),
            Decision::Skip(reason) => return Err(reason),
            Decision::Call if called.tool["execution"]["taskSupport"] == "required" => {
                return Err("it runs only as a task, which a test client does not offer".into());
            }
            Decision::Call => {}
        }
        called.arguments = match arguments {
            Some(arguments) => arguments,
            None => self.generate_arguments(called)?,
        };
        let mut attempt = self.attempt(&called.tool, &called.arguments).await;
        if std::mem::take(&mut self.stderr_may_lag)
            && let Some(first) = &attempt
            && self.only_stderr_shows_outage(first).await
        {
            // That line may belong to the call before, and must not excuse this one.
            attempt = self.attempt(&called.tool, &called.arguments).await;
        }
        if let Some(attempt) = attempt {
            self.judge_attempt(called, source, attempt).await;
        }
        Ok(())
    }

    fn generate_arguments(&mut self, called: &mut Called) -> Result<Value, String> {
        let scratch = match self.spare_scratch.take() {
            Some(scratch) => scratch,
            None => TempDir::with_prefix(SCRATCH_PREFIX)
                .map_err(|error| format!("no scratch folder: {error}"))?,
        };
        let hints = Hints {
            tool_name: name_of(&called.tool),
            description: called.tool["description"].as_str().unwrap_or_default(),
            read_only: policy::is_read_only(&called.tool),
            scratch: scratch.path(),
        };
        let arguments =
            schema::arguments(&called.tool["inputSchema"], &called.schemas.input, &hints)
                .map_err(|reason| format!("no arguments could be built ({reason})"))?;
        // Removing a folder can cost more than a call, so one that is still secret serves again.
        if arguments.to_string().contains(SCRATCH_PREFIX) {
            called._scratch = Some(scratch);
        } else {
            self.spare_scratch = Some(scratch);
        }
        Ok(arguments)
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

    /// `None` when the server cannot be started again, which has been reported.
    pub async fn attempt(&mut self, tool: &Value, arguments: &Value) -> Option<Attempt> {
        let params = json!({"name": tool["name"], "arguments": arguments});
        self.attempt_request("tools/call", params, name_of(tool), tool.get("inputSchema"))
            .await
    }

    pub async fn attempt_request(
        &mut self,
        method: &str,
        params: Value,
        subject: &str,
        input_schema: Option<&Value>,
    ) -> Option<Attempt> {
        let upstreams = self.run.upstreams;
        let session = self.live().await?;
        let (stderr_mark, traffic_mark) = (session.stderr_mark(), upstreams.mark());
        session.asked_of_us = None;
        let mut request = session.compose(method, params);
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

    async fn judge_attempt(&mut self, called: &mut Called, source: Source, attempt: Attempt) {
        let name = name_of(&called.tool).to_owned();
        let verdict = match (attempt.error_text(), &attempt.reply) {
            (Some(text), _) => self.judge_tool_error(called, source, &attempt, &text).await,
            (None, Err(failure)) => {
                self.judge_silence(&tool::CALL, "the call", &attempt, failure)
                    .await
            }
            (None, Ok(result)) if result["resultType"] == "input_required" => {
                tool::CALL.skip(INPUT_REQUIRED)
            }
            (None, Ok(result)) => {
                self.findings
                    .extend(output::judge_text(result).map(|finding| finding.about(&name)));
                if let Some(missed) =
                    call_error::missed_request(&attempt.exchanges, &self.record_command())
                {
                    self.findings.push(
                        upstream::FIXTURE
                            .warn(format!("the call reported success, although {missed}"))
                            .about(&name),
                    );
                }
                output::judge(
                    &called.tool["outputSchema"],
                    called.schemas.output.as_ref(),
                    result,
                )
            }
        };
        if verdict.status > Status::Pass {
            self.findings.push(
                verdict
                    .about(name)
                    .detail(format!("arguments: {}", brief(&called.arguments))),
            );
            return;
        }
        self.findings.push(verdict.about(&name));
        let (Ok(result), Some(seen), true) = (attempt.reply, &mut self.seen, attempt.is_clean)
        else {
            return;
        };
        if !attempt.exchanges.is_empty() {
            called.upstream_result = Some(result.clone());
        }
        if self.run.observe {
            seen.calls.push(Call {
                tool: name.clone(),
                arguments: called.arguments.clone(),
                result,
            });
        }
        self.verified.insert(name);
    }

    async fn judge_tool_error(
        &mut self,
        called: &Called,
        source: Source,
        attempt: &Attempt,
        text: &str,
    ) -> Finding {
        let Called {
            tool,
            schemas,
            arguments,
            ..
        } = called;
        let has_entries =
            |value: &Value| value.as_object().is_some_and(|fields| !fields.is_empty());
        let asked = Asked {
            check: &tool::CALL,
            output_schema: &tool["outputSchema"],
            source,
            takes_arguments: has_entries(&tool["inputSchema"]["properties"])
                || has_entries(arguments),
            vouch_hint: &self.vouch_hint(name_of(tool), arguments),
        };
        let finding = self.judge_error(asked, attempt, text).await;
        match schemas
            .input
            .violations(arguments)
            .unwrap_or_default()
            .first()
        {
            Some(violation) => finding.detail(format!(
                "the arguments do not meet the inputSchema at {violation}"
            )),
            None => finding,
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

    fn record_command(&self) -> String {
        format!(
            "{} --upstream record",
            self.run.smoke_command.unwrap_or("mcp-smoke smoke")
        )
    }

    /// The line of config, or the flag, that vouches for arguments like these.
    fn vouch_hint(&self, name: &str, arguments: &Value) -> String {
        let line = match self.run.smoke_command {
            None => format!(
                "--args {}",
                shell_line(&[format!("{name}={}", brief(arguments))])
            ),
            Some(_) => {
                let is_bare = name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
                let key = if is_bare {
                    name.to_owned()
                } else {
                    Value::from(name).to_string()
                };
                // TOML has no null, so such arguments are given as JSON text.
                let value = toml::Value::try_from(arguments)
                    .unwrap_or_else(|_| arguments.to_string().into());
                format!("args.{key} = {}", excerpt(&value.to_string(), 600))
            }
        };
        format!("to verify it, give arguments that work: {line}")
    }
}
