//! A call that was made, for the probes that build on it.

use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;

use crate::checks::drive::{Driver, Process, attempt};
use crate::checks::judge;
use crate::checks::tool::definition::Tool;
use crate::checks::tool::policy;
use crate::checks::trace::{Attempt, Call, Entry, Request, Step};
use crate::json::entries;
use crate::pattern::compiled;

pub struct Called {
    pub call: Arc<Call>,
    pub has_worked: bool,
}

impl Deref for Called {
    type Target = Call;

    fn deref(&self) -> &Call {
        &self.call
    }
}

pub async fn make(server: &mut Driver<'_>, tool: &Arc<Tool>, step: Step) -> Option<Call> {
    Some(Call {
        attempt: attempt::call(server, tool, &step).await?,
        tool: tool.clone(),
        step,
        amended: None,
        fresh: None,
        refused: None,
    })
}

impl Called {
    /// Writes `call` down, and lets later calls to its process use its result.
    pub fn note(server: &mut Driver<'_>, call: Call) -> Self {
        let has_worked = judge::call::has_worked(&server.trace.setting, &call.attempt);
        if let (true, Some(result), Some(process)) =
            (has_worked, call.attempt.result(), &mut server.process)
        {
            process
                .arguments
                .learn(&call.tool, call.attempt.request.arguments(), result);
            process.results.keep(call.step.id, result);
        }
        let call = Arc::new(call);
        server.note(Entry::Called(call.clone()));
        Self { call, has_worked }
    }

    /// Whether it may be made at any time, and should then work.
    pub fn can_repeat(&self) -> bool {
        self.has_worked && policy::is_harmless(&self.tool.definition)
    }

    pub async fn again(&self, server: &mut Driver<'_>) -> Option<Attempt> {
        attempt::call(server, &self.tool, &self.step).await
    }

    pub async fn again_with(&self, server: &mut Driver<'_>, arguments: Value) -> Option<Attempt> {
        attempt::call(server, &self.tool, &self.step.with(arguments)).await
    }

    pub fn request_for(&self, process: &Process) -> Request {
        Request {
            guesses: self.step.guesses.clone(),
            ..Request::call(&self.tool, attempt::arguments_for(process, &self.step))
        }
    }

    /// Its arguments with `text` in one that takes free text, if it has such a one.
    pub async fn with_text(&self, text: &str) -> Option<Value> {
        let properties = &self.tool.definition["inputSchema"]["properties"];
        let is_identifier = compiled!(
            r"(?i)(?:id|ur[il]|path|file|dir|directory|folder|date|time|code|key|token|sql|regex|expression)s?$"
        );
        let is_free = |(name, value): &(&String, &Value)| {
            let is_bound = ["enum", "const", "format", "pattern"]
                .iter()
                .any(|keyword| properties[name].get(keyword).is_some());
            value.as_str().is_some_and(|text| !text.contains('/'))
                && !is_bound
                && !is_identifier.is_match(name)
        };
        let (name, _) = entries(&self.step.arguments).find(is_free)?;
        let mut arguments = self.step.arguments.clone();
        arguments[name] = text.into();
        self.tool
            .refuses(&arguments)
            .await
            .is_none()
            .then_some(arguments)
    }
}

pub fn repeatable(called: &[Called]) -> impl DoubleEndedIterator<Item = &Called> + Clone {
    called.iter().filter(|call| call.can_repeat())
}
