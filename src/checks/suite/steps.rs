//! Runs the tests of `smoke.toml`, each in a process of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::listing;
use crate::checks::drive::{Driver, attempt, consent};
use crate::checks::judge::{Saved, steps};
use crate::checks::tool::definition::Tool;
use crate::checks::trace::{Entry, Request, TestRun, Try};
use crate::config::template::as_text;
use crate::config::{Action, Step, Test};
use crate::json::entries;
use crate::schema;
use crate::text::did_you_mean;

const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// What the tests of one revision share.
struct Tester<'s, 'a> {
    server: &'s mut Driver<'a>,
    tools: HashMap<String, Arc<Tool>>,
}

/// `is_unused` says that the running process has had no call, so that it can serve the first test.
pub async fn run(server: &mut Driver<'_>, mut is_unused: bool) -> Option<()> {
    let run = server.run;
    let tools = listing::callable(server.trace.tools().filter(|_| !run.tests.is_empty())?);
    let tools = tools
        .into_iter()
        .map(|tool| (tool.name.clone(), tool))
        .collect();
    let mut tester = Tester { server, tools };
    for test in &run.tests {
        let mut tested = TestRun {
            name: test.name.clone(),
            steps: Vec::from_iter(tester.barred(test)),
            is_whole: true,
        };
        if tested.steps.is_empty() {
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
            tested.is_whole = tester.test(test, &mut tested).await.is_some();
        }
        tester.server.note(Entry::Tested(tested));
    }
    if std::mem::take(&mut tester.server.conditions.elicits) {
        tester.server.close().await;
    }
    Some(())
}

impl Tester<'_, '_> {
    /// The first step that may not run. None of the test does then, since the rest may depend on it.
    fn barred(&self, test: &Test) -> Option<(usize, Arc<Step>, Vec<Try>)> {
        let mut calls = (1..)
            .zip(&test.steps)
            .filter(|(_, step)| step.action == Action::Call);
        calls.find_map(|(number, step)| {
            Some((
                number,
                Arc::new(step.clone()),
                vec![self.bars(test, &step.subject)?],
            ))
        })
    }

    fn bars(&self, test: &Test, name: &str) -> Option<Try> {
        let tool = self.tools.get(name).map(|tool| &tool.definition);
        consent::bars_step(self.server.run, test, name, tool).map(Try::Barred)
    }

    async fn test(&mut self, test: &Test, tested: &mut TestRun) -> Option<()> {
        let (mut saved, mut has_ended) = (Saved::default(), false);
        for (number, step) in (1..).zip(&test.steps) {
            if has_ended && !step.always {
                continue;
            }
            let (step, deadline) = (Arc::new(step.clone()), Instant::now() + step.retry);
            tested.steps.push((number, step.clone(), Vec::new()));
            loop {
                let tried = self.try_step(test, &step, &mut saved).await?;
                tested.steps.last_mut()?.2.push(tried.clone());
                let (setting, step) = (self.server.trace.setting.clone(), step.clone());
                let judged;
                (judged, saved) = schema::off_thread(move || {
                    (steps::judge_try(&setting, &step, &mut saved, &tried), saved)
                })
                .await;
                if judged.may_go_better && Instant::now() < deadline {
                    tokio::time::sleep(RETRY_PAUSE).await;
                    continue;
                }
                has_ended |= judged.outcome.is_err();
                saved.0.extend(judged.outcome.unwrap_or_default());
                break;
            }
        }
        Some(())
    }

    async fn try_step(&mut self, test: &Test, step: &Step, saved: &mut Saved) -> Option<Try> {
        let tmp = self.server.live_process().await?.tmp.path();
        saved.0.insert("tmp".into(), tmp.into());
        let request = match self.request(test, step, saved).await {
            Ok(request) => request,
            Err(unsent) => return Some(unsent),
        };
        let mut attempt = attempt::make(self.server, request).await?;
        if attempt.is_unflagged
            && step.error.is_none()
            && steps::expects_error_text(step, &attempt.request.subject)
        {
            (attempt.error, attempt.is_unflagged) = (None, false);
        }
        Some(Try::Sent(Arc::new(attempt)))
    }

    async fn request(&mut self, test: &Test, step: &Step, saved: &Saved) -> Result<Request, Try> {
        let subject = saved.text(&step.subject).map_err(Try::Unsaved)?;
        let arguments = saved.json(&step.args).map_err(Try::Unsaved)?;
        let answers: Result<_, _> = step
            .answers
            .iter()
            .map(|answer| saved.json(answer))
            .collect();
        let request = match step.action {
            Action::Read => Request::new("resources/read", &subject, json!({"uri": subject})),
            Action::Prompt => {
                let texts = Value::from_iter(
                    entries(&arguments).map(|(name, value)| (name, as_text(value))),
                );
                Request::new(
                    "prompts/get",
                    &subject,
                    json!({"name": subject, "arguments": texts}),
                )
            }
            Action::Call => {
                let tool = self.tool(&subject).await?;
                self.bars(test, &subject).map_or(Ok(()), Err)?;
                if let Some(violation) = tool
                    .refuses(&arguments)
                    .await
                    .filter(|_| step.error.is_none())
                {
                    return Err(Try::BreaksSchema {
                        arguments,
                        violation,
                    });
                }
                Request::call(&tool, arguments)
            }
        };
        Ok(Request {
            is_vouched: true,
            answers: answers.map_err(Try::Unsaved)?,
            ..request
        })
    }

    async fn tool(&mut self, name: &str) -> Result<Arc<Tool>, Try> {
        if !self.tools.contains_key(name) {
            // An earlier step may have made the server add it.
            let listed = listing::tools_again(self.server).await;
            self.tools.extend(
                listing::callable(&listed)
                    .into_iter()
                    .map(|tool| (tool.name.clone(), tool)),
            );
            if listed.iter().any(|tool| tool.name == name) && !self.tools.contains_key(name) {
                return Err(Try::UnusableSchemas);
            }
        }
        self.tools.get(name).cloned().ok_or_else(|| Try::Unlisted {
            hint: did_you_mean(name, self.tools.keys().map(String::as_str)),
        })
    }
}
