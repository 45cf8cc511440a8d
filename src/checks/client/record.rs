//! What one run of a client showed, and the verdicts that hold whatever it ran against.

use std::collections::HashSet;
use std::process::ExitStatus;
use std::time::Duration;

use serde_json::Value;

use super::conversation::{Call, Conversation};
use crate::checks::diagnose::printed;
use crate::json::shortened;
use crate::mcp::code;
use crate::mcp::definitions::Sender;
use crate::outcome::catalogue::client;
use crate::outcome::{Finding, Status};
use crate::pattern::compiled;
use crate::process::describe_exit;
use crate::text::excerpt;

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

    /// The last call of a tool whose answer the client got, if only to hear that there is no such tool.
    fn answered_call(&self) -> Option<&Call> {
        self.calls_of("tools/call").rfind(|call| {
            let is_turned_down = call
                .error()
                .is_some_and(|error| error["code"] == code::INVALID_PARAMS);
            (call.result().is_some() || is_turned_down) && !call.reply_was_lost
        })
    }

    /// A client that knows its tool need not list.
    pub fn has_used_tools(&self) -> bool {
        self.has_listed_tools() || self.answered_call().is_some()
    }

    /// What a client that passes has done.
    pub fn use_of_tools(&self) -> &'static str {
        if self.has_listed_tools() {
            "listed the tools"
        } else {
            "called a tool"
        }
    }

    /// `refused its command line (…)`, if it printed a usage message.
    pub fn usage_error(&self) -> Option<String> {
        let complaint = compiled!(
            r"(?im)^.*\b(unrecognized arguments|unexpected (extra )?argument|(unknown|no such) (option|flag)|flag provided but not defined|arguments are required|missing (argument|option)).*"
        );
        let printed = format!("{}\n{}", self.stderr, self.stdout);
        let usage = compiled!(r"(?m)^\W*([Uu]sage|USAGE)(:\s+\S.*| of \S+:)").find(&printed);
        let has_failed = self.status.is_some_and(|status| !status.success());
        let line = complaint
            .find(&printed)
            .filter(|_| has_failed)
            .or(usage)?
            .as_str();
        Some(format!(
            "refused its command line with a usage error ({}), and {}",
            excerpt(line.trim(), 200),
            self.status.map_or("did not exit".into(), describe_exit)
        ))
    }

    /// Later on, `Usage:` may well be a count of tokens.
    pub fn begins_with_usage(&self) -> bool {
        let opening = compiled!(r"(?i)^\W*usage\b");
        opening.is_match(&self.stdout) || opening.is_match(&self.stderr)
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

    /// Why the client did not connect, list or call a tool, and exit 0, if it did not.
    pub fn basic_failure(&self) -> Option<Finding> {
        let (ending, all) = (self.ending(), &self.conversations);
        let unlisted = self.answered_call().filter(|_| !self.has_listed_tools());
        let is_unserved =
            |call: &&Call| call.result().is_none_or(|result| result["isError"] == true);
        let has_failed = self.status.is_some_and(|status| !status.success());
        let finding = if let Some(call) = unlisted.filter(is_unserved).filter(|_| has_failed) {
            client::LISTS.skip(format!(
                "the client is written for another server: its call of {} was turned down, and it {ending}; test it with that server, under `standalone = true`",
                shortened(&call.params["name"], 80)
            ))
        } else if self.has_used_tools() {
            let method = if unlisted.is_some() {
                "tools/call"
            } else {
                "tools/list"
            };
            let how = match self.status {
                Some(status) if status.success() => return None,
                Some(_) => ending,
                None => format!("did not exit: it {ending}"),
            };
            client::EXIT.fail(format!("after `{method}`, the client {how}"))
        } else if all.iter().any(|it| it.is_stuck_on_stderr) {
            client::EXIT.fail(format!("the client does not read the server's stderr, so the server blocked on a full pipe; the client {ending}"))
        } else if let Some(usage) = self.usage_error().filter(|_| all.is_empty()) {
            client::CONNECT.fail(format!(
                "the client never started the server: it {usage}; give it the server in the form that it takes"
            ))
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
            let hint = match all.is_empty() && !has_failed && self.status.is_some() {
                true => "; if it brings its own server, set `standalone = true`",
                false => "",
            };
            client::CONNECT.fail(format!("the client {how_far}; it {ending}{hint}"))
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
                _ if self.has_sent("tools/call") => "did not wait for the answer to `tools/call`",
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
