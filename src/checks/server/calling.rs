//! Calls the tools that the policy allows, and judges each call.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::attempt::{Asked, Attempt, INPUT_REQUIRED};
use super::definition::{self, Compiled, name_of};
use super::exam::Exam;
use super::policy::{self, Decision, Source};
use super::{call_error, output};
use crate::files::{SCRATCH_PREFIX, scratch_folder};
use crate::mcp::client::{Endpoint, brief};
use crate::mcp::observation::Call;
use crate::outcome::catalogue::{tool, upstream};
use crate::outcome::{Finding, Status};
use crate::schema::{self, Hints};
use crate::text::{excerpt, shell_line};

/// A call that was made, for the probes that build on it.
pub struct Called {
    pub tool: Value,
    pub schemas: Compiled,
    pub arguments: Value,
    /// The result of a verified call that used an upstream.
    pub upstream_result: Option<Value>,
    _scratch: Option<TempDir>,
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
        if let Some(attempt) = self.attempt(&called.tool, &called.arguments).await {
            self.judge_attempt(called, source, attempt).await;
        }
        Ok(())
    }

    fn generate_arguments(&mut self, called: &mut Called) -> Result<Value, String> {
        let scratch = match self.spare_scratch.take() {
            Some(scratch) => scratch,
            None => scratch_folder().map_err(|error| format!("no scratch folder: {error}"))?,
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

    /// `None` when the server cannot be started again, which has been reported.
    pub async fn attempt(&mut self, tool: &Value, arguments: &Value) -> Option<Attempt> {
        // Only a read-only tool may be called twice to tell whose stderr a late line was.
        if !policy::is_read_only(tool) && std::mem::take(&mut self.stderr_may_lag) {
            self.stderr_since(0).await;
        }
        let params = json!({"name": tool["name"], "arguments": arguments});
        self.attempt_request(
            "tools/call",
            &params,
            name_of(tool),
            tool.get("inputSchema"),
        )
        .await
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
