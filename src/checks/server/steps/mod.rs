//! Runs the tests of `smoke.toml`, each in a process of its own.

mod assertions;
mod subset;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub use assertions::Answer;
use assertions::{Saved, mismatch, quoted};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::attempt::{self, Attempt, Request};
use super::call_error::{self, Asked};
use super::driver::Driver;
use super::{calling, consent, excuse, listing};
use crate::checks::diagnose::unflagged::{self, Requests};
use crate::checks::tool::definition::Tool;
use crate::checks::tool::policy::Source;
use crate::checks::upstream;
use crate::config::template::as_text;
use crate::config::{Action, Step, Test};
use crate::json::{entries, shortened};
use crate::mcp::client::Failure;
use crate::outcome::catalogue::tool::STEP;
use crate::outcome::{Coverage, Finding, Status, ToolReport, ToolState};
use crate::text::{count, did_you_mean, excerpt};

const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// What the tests of one revision share.
pub struct Tester<'s, 'a> {
    server: &'s mut Driver<'a>,
    tools: HashMap<String, Arc<Tool>>,
    coverage: &'s mut Coverage,
}

/// `is_unused` says that the running process has had no call, so that it can serve the first test.
pub async fn run(
    server: &mut Driver<'_>,
    tools: &[Arc<Tool>],
    coverage: &mut Coverage,
    mut is_unused: bool,
) {
    let tools = tools
        .iter()
        .map(|tool| (tool.name.clone(), tool.clone()))
        .collect();
    let run = server.run;
    let mut tester = Tester {
        server,
        tools,
        coverage,
    };
    for test in &run.tests {
        if let Some(skip) = tester.barred(test) {
            tester.add(test, skip);
            continue;
        }
        let elicits = test.steps.iter().any(|step| !step.answers.is_empty());
        tester.server.conditions.elicits = elicits;
        if !std::mem::take(&mut is_unused) || elicits {
            tester.server.close().await;
            run.upstreams.rewind();
            // As any client does before it calls. Some servers set their tools up then.
            if !tester.tools.is_empty() {
                tester.server.ask("tools/list", json!({})).await;
            }
        }
        if let Some(verdict) = tester.test(test).await {
            tester.add(test, verdict);
        }
    }
    if std::mem::take(&mut tester.server.conditions.elicits) {
        tester.server.close().await;
    }
}

/// What a try of a step sent, and how it ended.
struct Try {
    sent: String,
    outcome: Result<Vec<(String, Value)>, Finding>,
    /// Warnings beside it, and what it showed of its tool.
    remarks: Vec<Finding>,
    account: Option<ToolReport>,
    /// Whether the server answered, so that a later try may go better.
    was_answered: bool,
}

impl Try {
    fn unsent(finding: Finding) -> Self {
        Self {
            sent: String::new(),
            outcome: Err(finding),
            remarks: Vec::new(),
            account: None,
            was_answered: false,
        }
    }
}

impl Tester<'_, '_> {
    fn add(&mut self, test: &Test, verdict: Finding) {
        self.server.add([Finding {
            test: test.name.clone(),
            ..verdict.about(&test.name)
        }]);
    }

    /// The skip for a test with a step that may not run. Its other steps may depend on that one.
    fn barred(&self, test: &Test) -> Option<Finding> {
        let steps = (1..).zip(&test.steps);
        steps
            .filter(|(_, step)| step.action == Action::Call)
            .find_map(|(number, step)| {
                Some(located(self.bars(test, &step.subject)?, number, step, ""))
            })
    }

    fn bars(&self, test: &Test, name: &str) -> Option<Finding> {
        let tool = self.tools.get(name).map(|tool| &tool.definition);
        let why = consent::bars_step(self.server.run, test, name, tool)?;
        Some(STEP.skip(format!("not run: {why}")))
    }

    async fn test(&mut self, test: &Test) -> Option<Finding> {
        let (mut saved, mut ending) = (Saved::default(), None);
        for (number, step) in (1..).zip(&test.steps) {
            if ending.is_some() && !step.always {
                continue;
            }
            let Some(tried) = self.step(test, step, &mut saved).await else {
                return ending;
            };
            for remark in tried.remarks {
                if !self.server.findings.contains(&remark) {
                    self.server.add([remark]);
                }
            }
            tried
                .account
                .into_iter()
                .for_each(|account| self.coverage.note(account));
            match tried.outcome {
                Ok(values) => saved.0.extend(values),
                Err(finding) if ending.is_none() => {
                    ending = Some(located(finding, number, step, &tried.sent))
                }
                Err(_) => {}
            }
        }
        ending.or_else(|| Some(STEP.pass(format!("{} held", count(test.steps.len(), "step")))))
    }

    async fn step(&mut self, test: &Test, step: &Step, saved: &mut Saved) -> Option<Try> {
        let deadline = Instant::now() + step.retry;
        loop {
            let tmp = self.server.live_process().await?.tmp.path();
            saved.0.insert("tmp".into(), tmp.into());
            let tried = match self.filled(test, step, saved).await {
                Ok((subject, arguments, tool)) => {
                    self.send(step, saved, &subject, arguments, tool).await?
                }
                Err(finding) => Try::unsent(finding),
            };
            if tried.outcome.is_ok() || !tried.was_answered || Instant::now() >= deadline {
                return Some(tried);
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    /// What to send, unless the test itself is at fault.
    async fn filled(
        &mut self,
        test: &Test,
        step: &Step,
        saved: &Saved,
    ) -> Result<(String, Value, Option<Arc<Tool>>), Finding> {
        let (subject, arguments) = (saved.text(&step.subject)?, saved.json(&step.args)?);
        if step.action != Action::Call {
            let texts = entries(&arguments)
                .map(|(name, value)| (name.clone(), Value::from(as_text(value))));
            return Ok((subject, texts.collect(), None));
        }
        if !self.tools.contains_key(&subject) {
            // An earlier step may have made the server add it.
            let known = self.server.findings.len();
            let listed = listing::tools(self.server).await.unwrap_or_default();
            let tools = calling::callable(self.server, &listed, self.coverage).await;
            self.server.findings.truncate(known);
            self.tools
                .extend(tools.into_iter().map(|tool| (tool.name.clone(), tool)));
            if listed.iter().any(|it| it["name"] == *subject) && !self.tools.contains_key(&subject)
            {
                return Err(STEP.skip("not run, since the tool's schemas cannot be used"));
            }
        }
        if let Some(skip) = self.bars(test, &subject) {
            return Err(skip);
        }
        let Some(tool) = self.tools.get(&subject) else {
            let hint = did_you_mean(&subject, self.tools.keys().map(String::as_str));
            return Err(STEP.fail(format!("the server does not list this tool{hint}")));
        };
        match tool
            .refuses(&arguments)
            .await
            .filter(|_| step.error.is_none())
        {
            Some(violation) => Err(STEP
                .fail(format!(
                    "the test is at fault: its arguments break the inputSchema at {violation}"
                ))
                .detail(format!(
                    "arguments: {}\nto test that they are refused, add `error = true`",
                    shortened(&arguments, 600)
                ))),
            None => Ok((subject, arguments, Some(tool.clone()))),
        }
    }

    async fn send(
        &mut self,
        step: &Step,
        saved: &Saved,
        subject: &str,
        arguments: Value,
        tool: Option<Arc<Tool>>,
    ) -> Option<Try> {
        let run = self.server.run;
        let request = match (&tool, step.action) {
            (Some(tool), _) => Request::call(tool, arguments.clone()),
            (None, Action::Read) => {
                Request::new("resources/read", subject, json!({"uri": subject}))
            }
            (None, _) => Request::new(
                "prompts/get",
                subject,
                json!({"name": subject, "arguments": arguments}),
            ),
        };
        let sent = format!("{} {}", request.method, shortened(&request.params, 600));
        let answers = step.answers.iter().map(|it| saved.json(it)).collect();
        let answers: Vec<_> = match answers {
            Ok(answers) => answers,
            Err(finding) => return Some(Try::unsent(finding)),
        };
        let mut attempt = attempt::make(
            self.server,
            &Request {
                is_vouched: true,
                answers: &answers,
                ..request
            },
        )
        .await?;
        if attempt.is_unflagged && step.error.is_none() && expects_error_text(step, subject) {
            (attempt.error, attempt.is_unflagged) = (None, false);
        }
        if tool.is_some() {
            super::hosts::note(self.server, subject, &attempt);
        }
        let output_schema = tool
            .as_ref()
            .map_or(&Value::Null, |tool| &tool.definition["outputSchema"]);
        let asked = Asked {
            check: &STEP,
            arguments: &arguments,
            output_schema,
            source: Source::Configured,
            if_refused: None,
        };
        let (mut verdict, mut remarks) = match &tool {
            Some(tool) => calling::judge(run, tool, Source::Configured, &arguments, &attempt).await,
            None => (
                attempt
                    .success(run, asked)
                    .err()
                    .unwrap_or_else(|| STEP.pass("")),
                upstream::against_description(&attempt.exchanges, None),
            ),
        };
        remarks
            .iter_mut()
            .for_each(|remark| remark.subject = subject.to_owned());
        let mut account = tool
            .as_ref()
            .map(|tool| calling::account(tool, &verdict, &attempt));
        let answer = match (&attempt.reply, &attempt.error) {
            (Ok(result), _) => Answer::of(result),
            (Err(_), text) => Answer::of_error(text.as_deref().unwrap_or_default()),
        };
        if let Some(expected) = &step.error {
            let expected = saved.text(expected).unwrap_or_default();
            if attempt.error.is_some() {
                let cause = attempt.with_error(run, asked, |it| {
                    call_error::known_cause(it).map(|cause| it.attached_to(cause))
                });
                verdict = judge_expected_error(&expected, &attempt, cause.flatten());
                remarks
                    .extend(calling::unflagged_warning(run, &attempt).map(|it| it.about(subject)));
                account = account.map(|it| ToolReport {
                    state: ToolState::Unverified,
                    reason: "tests expect only errors of it".into(),
                    ..it
                });
            } else if verdict.status == Status::Pass {
                verdict = mismatch(
                    "it succeeded, but the test expects an error",
                    "an error",
                    &quoted(&answer.text),
                );
            }
        }
        // What the config silences does not end the test.
        if verdict.status > Status::Pass
            && attempt.error.is_none()
            && attempt.reply.is_ok()
            && verdict.id != STEP.id
            && run.ignore.contains(&verdict.id)
        {
            remarks.push(std::mem::replace(&mut verdict, STEP.pass("")).about(subject));
        }
        let unused = self
            .server
            .process
            .as_ref()
            .map_or(0, |it| it.session.answers.len());
        let outcome = match verdict.status {
            Status::Pass if unused > 0 => Err(STEP.fail(format!(
                "the server did not ask for {}",
                count(unused, "answer")
            ))),
            Status::Pass => assertions::check(step, &answer, saved),
            _ => Err(verdict),
        };
        if let (Err(finding), Some(account)) = (&outcome, &mut account)
            && finding.status == Status::Fail
        {
            (account.state, account.reason) = (ToolState::Failed, finding.message.clone());
        }
        let was_answered = matches!(attempt.reply, Ok(_) | Err(Failure::Error(_)));
        Some(Try {
            sent,
            outcome,
            remarks,
            account,
            was_answered,
        })
    }
}

/// Whether the step asserts text that reads as an error, which is then the tool's data.
fn expects_error_text(step: &Step, tool: &str) -> bool {
    let asserted = step
        .contains
        .iter()
        .cloned()
        .chain(step.json.as_ref().map(as_text));
    let mut results = asserted.map(|text| json!({"content": [{"type": "text", "text": text}]}));
    results.any(|result| unflagged::error(tool, &Value::Null, &result, Requests::None).is_some())
}

/// `cause` is what the error table makes of the error, where it knows one.
fn judge_expected_error(expected: &str, attempt: &Attempt, cause: Option<Finding>) -> Finding {
    let text = attempt.error.as_deref().unwrap_or_default();
    let is_as_expected = text.contains(expected);
    // A fixture's own 500 is what the test is about, unlike an outage that merely happened.
    let is_staged = !attempt.exchanges.is_empty()
        && attempt
            .exchanges
            .iter()
            .all(|it| !call_error::is_live(it.mode))
        && excuse::refused_request(&attempt.exchanges).is_none()
        && attempt
            .exchanges
            .iter()
            .all(|it| it.mode != crate::upstream::Mode::Down);
    match cause {
        Some(cause) if cause.status > Status::Skip => cause,
        Some(cause) if !is_staged && (expected.is_empty() || !is_as_expected) => cause,
        _ if is_as_expected => STEP.pass(""),
        _ => {
            let wanted = quoted(expected);
            mismatch(
                &format!("the error does not contain {wanted}"),
                &format!("an error with {wanted}"),
                &quoted(text),
            )
        }
    }
}

/// A skip keeps its id, by which `--strict` knows an outage.
fn located(finding: Finding, number: usize, step: &Step, sent: &str) -> Finding {
    let id = if finding.status == Status::Fail {
        STEP.id.to_owned()
    } else {
        finding.id.clone()
    };
    let mut shown = format!("{} | {}", step.place.line, excerpt(&step.source, 300));
    if !sent.is_empty() {
        shown += &format!("\nsent:     {sent}");
    }
    let evidence = finding
        .detail
        .lines()
        .filter(|line| sent.is_empty() || !line.starts_with("arguments: "));
    let detail = Vec::from_iter([shown.as_str()].into_iter().chain(evidence)).join("\n");
    let finding = Finding {
        id,
        detail,
        place: Some(step.place.clone()),
        ..finding
    };
    finding.after(&format!(
        "step {number}, {} {}: ",
        step.action, step.subject
    ))
}
