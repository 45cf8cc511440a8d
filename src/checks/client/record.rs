//! What one run of a client showed, and the verdicts that hold whatever it ran against.

use std::collections::HashSet;
use std::process::ExitStatus;
use std::time::Duration;

use serde_json::Value;

use super::conversation::{Call, Conversation};
use crate::checks::diagnose::printed;
use crate::mcp::definitions::Sender;
use crate::outcome::catalogue::client;
use crate::outcome::{Finding, Status};
use crate::process::describe_exit;

const MOST_FAULTS: usize = 10;

pub struct RunRecord {
    /// `None` when it ran out of time.
    pub status: Option<ExitStatus>,
    pub timeout: Duration,
    pub stdout: String,
    pub stderr: String,
    /// A server that it started was still running after it had exited.
    pub left_its_server: bool,
    pub conversations: Vec<Conversation>,
}

impl RunRecord {
    pub fn calls(&self) -> impl DoubleEndedIterator<Item = &Call> {
        self.conversations.iter().flat_map(|it| &it.calls)
    }

    pub fn calls_of<'a>(&'a self, method: &'a str) -> impl DoubleEndedIterator<Item = &'a Call> {
        self.calls().filter(move |call| call.method == method)
    }

    pub fn has_sent(&self, method: &str) -> bool {
        self.calls_of(method).next().is_some()
    }

    /// The results of `tools/list`.
    pub fn pages(&self) -> impl Iterator<Item = &Value> {
        self.calls_of("tools/list").filter_map(Call::result)
    }

    pub fn has_listed_tools(&self) -> bool {
        (self.calls_of("tools/list")).any(|call| call.result().is_some() && !call.reply_was_lost)
    }

    /// The distinct rules that one side broke, failures first.
    pub fn faults_of(&self, side: Sender) -> Vec<Finding> {
        let all = self.conversations.iter().flat_map(|it| &it.faults);
        let mut faults: Vec<_> = all.filter(|it| it.0 == side).map(|it| &it.1).collect();
        faults.sort_by_key(|it| it.status != Status::Fail);
        let mut messages = HashSet::new();
        faults.retain(|it| messages.insert(&it.message));
        faults.into_iter().take(MOST_FAULTS).cloned().collect()
    }

    /// `exited with status 1: KeyError: 'properties'`, or `was still running after 30s`.
    pub fn ending(&self) -> String {
        let timeout = humantime::format_duration(self.timeout);
        match self.status {
            None => format!("was still running after the timeout of {timeout}"),
            Some(it) if it.success() => describe_exit(it),
            Some(it) if self.stderr.trim().is_empty() => {
                describe_exit(it) + &printed::cause(&self.stdout)
            }
            Some(it) => describe_exit(it) + &printed::cause(&self.stderr),
        }
    }

    pub fn with_output(&self, finding: Finding) -> Finding {
        finding
            .output("the client's stderr", &self.stderr)
            .output("the client's stdout", &self.stdout)
    }

    /// The verdict where all that is asked is an end, with any status.
    pub fn must_end(&self, event: &str) -> Finding {
        if self.status.is_some() {
            return client::EXIT.pass(format!("the client ended after {event}"));
        }
        let message = format!(
            "the client kept waiting after {event}: it {}",
            self.ending()
        );
        self.with_output(client::EXIT.fail(message))
    }

    /// Why the client did not connect, list the tools and exit 0, if it did not.
    pub fn basic_failure(&self) -> Option<Finding> {
        let (ending, all) = (self.ending(), &self.conversations);
        let finding = if self.has_listed_tools() {
            let how = match self.status {
                Some(status) if status.success() => return None,
                Some(_) => ending,
                None => format!("did not exit: it {ending}"),
            };
            client::EXIT.fail(format!("after `tools/list`, the client {how}"))
        } else if all.iter().any(|it| it.is_stuck_on_stderr) {
            client::EXIT.fail(format!("the client does not read the server's stderr, so the server blocked on a full pipe; the client {ending}"))
        } else if all.iter().all(|it| !it.client_spoke) {
            let how_far = match all.iter().find_map(|it| it.other_request.as_ref()) {
                Some(request) => &format!(
                    "sent `{request}`, but never posted a message to the URL as Streamable HTTP does"
                ),
                None if all.is_empty() => "never started the server or connected to it",
                None => {
                    "started the server, but sent it nothing (is the write flushed?), not even `tools/list`"
                }
            };
            client::CONNECT.fail(format!("the client {how_far}; it {ending}"))
        } else {
            let how_far = match self
                .calls()
                .next_back()
                .map(|it| (&it.method, it.refusal()))
            {
                Some((method, Some(error))) => &format!(
                    "got no answer to `tools/list`, since its `{method}` was refused with {error}"
                ),
                _ if self.has_sent("tools/list") => "did not wait for the answer to `tools/list`",
                Some((method, None)) => {
                    &format!("never called `tools/list`, and got no further than `{method}`")
                }
                None => "never called `tools/list`",
            };
            client::LISTS.fail(format!("the client {how_far}; it {ending}"))
        };
        Some(self.with_output(finding))
    }
}
