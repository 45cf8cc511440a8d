//! One connection to a server, and the wait for its replies.

mod closing;
mod receiving;
mod rounds;
mod sending;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

pub use closing::Shutdown;
pub(super) use receiving::is_discovery;
pub(super) use sending::client_info;
use serde_json::Value;
use tokio::time::Instant;

use super::http::HttpLink;
use super::ledger::Ledger;
use super::notices::Notices;
use super::stdio::StdioLink;
use super::{Anomaly, Endpoint, Failure, HttpFailure, Log, Reply, StartError, Ticket};
use crate::mcp::{Revision, framing};
use crate::process::{Capture, Child};
use crate::text::shell_line;

/// How long a reply is still awaited after something came that may have been it.
const SPOILED_GRACE: Duration = Duration::from_secs(2);
const CRASH_SKEW: Duration = Duration::from_secs(2);
const STDERR_PAUSE: Duration = Duration::from_millis(15);

enum Link {
    Stdio(Box<StdioLink>),
    Http(Box<HttpLink>),
}

pub struct Session {
    /// The revision that we write in: a guess until [`Session::settle`].
    pub revision: Revision,
    /// The result of `server/discover` or `initialize`.
    pub opening: Value,
    /// The first of each method.
    pub notifications: Vec<Value>,
    /// The last method, other than `ping`, that the server asked of us.
    pub asked_of_us: Option<String>,
    /// Whether it declares that it fills forms. A legacy server hears of it only at the opening.
    pub elicits: bool,
    /// The contents for the next forms, in order.
    pub answers: VecDeque<Value>,
    link: Link,
    notices: Notices,
    log: Log,
    limit: Duration,
    ledger: Ledger,
    last_id: u64,
    replies: BTreeMap<Ticket, Reply>,
    /// The server's messages from before the revision was known; `None` afterwards.
    unjudged: Option<Vec<Value>>,
    /// Why nothing more will come.
    ended: Option<Failure>,
    spoiled_at: Option<Instant>,
    gave_up: bool,
    last_status: Option<u16>,
}

impl Session {
    pub async fn start(
        endpoint: &Endpoint,
        limit: Duration,
        log: &Log,
    ) -> Result<Self, StartError> {
        let link = match endpoint {
            Endpoint::Stdio(command) => {
                log.note(|| format!("start {}", shell_line(&command.argv)));
                Link::Stdio(StdioLink::start(command)?.into())
            }
            Endpoint::Http(endpoint) => {
                log.note(|| format!("connect {}", endpoint.url));
                Link::Http(HttpLink::start(endpoint, limit).await?.into())
            }
        };
        Ok(Self {
            revision: Revision::MODERN,
            opening: Value::Null,
            notifications: Vec::new(),
            asked_of_us: None,
            elicits: false,
            answers: VecDeque::new(),
            link,
            notices: Notices::default(),
            log: log.clone(),
            limit,
            ledger: Ledger::default(),
            last_id: 0,
            replies: BTreeMap::new(),
            unjudged: Some(Vec::new()),
            ended: None,
            spoiled_at: None,
            gave_up: false,
            last_status: None,
        })
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn http(&mut self) -> Option<&mut HttpLink> {
        match &mut self.link {
            Link::Http(link) => Some(link),
            Link::Stdio(_) => None,
        }
    }

    fn child(&mut self) -> Option<&mut Child> {
        match &mut self.link {
            Link::Stdio(link) => Some(&mut link.child),
            Link::Http(link) => link.hosted.as_mut().map(|hosted| &mut hosted.daemon.child),
        }
    }

    /// Whether the next request can expect a fair answer.
    pub fn is_sound(&self) -> bool {
        self.ended.is_none() && !self.gave_up
    }

    pub fn has_exited(&mut self) -> bool {
        self.child().and_then(Child::has_exited).is_some()
    }

    /// The HTTP status that came with the latest reply.
    pub fn last_status(&self) -> Option<u16> {
        self.last_status
    }

    /// It can still be read once the session is closed.
    pub fn stderr(&mut self) -> Option<Capture> {
        self.child().map(|child| child.stderr().clone())
    }

    pub fn scratch(&mut self) -> Option<std::path::PathBuf> {
        Some(self.child()?.scratch()?.to_owned())
    }

    pub fn stderr_mark(&mut self) -> usize {
        self.child().map_or(0, |child| child.stderr().mark())
    }

    /// What had been written by the time of the latest reply.
    pub async fn stderr_so_far(&mut self, mark: usize) -> String {
        // The turn of the task that reads it.
        tokio::task::yield_now().await;
        self.child()
            .map_or_else(String::new, |child| child.stderr().since(mark))
    }

    /// Stderr is a pipe of its own, so this waits until it pauses.
    pub async fn stderr_since(&mut self, mark: usize) -> String {
        let Some(child) = self.child() else {
            return String::new();
        };
        for _ in 0..10 {
            let before = child.stderr().mark();
            tokio::time::sleep(STDERR_PAUSE).await;
            if child.stderr().mark() == before {
                break;
            }
        }
        child.stderr().since(mark)
    }

    /// Waits up to the limit. After that the session is no longer sound.
    pub async fn reply(&mut self, ticket: Ticket) -> Reply {
        let reply = self.reply_within(ticket, self.limit).await;
        reply.unwrap_or_else(|| Err(self.give_up()))
    }

    pub async fn reply_within(&mut self, ticket: Ticket, wait: Duration) -> Option<Reply> {
        Some(self.first_reply(&[ticket], Instant::now() + wait).await?.1)
    }

    /// The reply to a message that need not get one. On stdio, call it after a later exchange.
    pub async fn reply_if_any(&mut self, ticket: Ticket) -> Option<Reply> {
        match self.link {
            Link::Http(_) => self.reply_within(ticket, SPOILED_GRACE).await,
            Link::Stdio(_) => self.replies.remove(&ticket),
        }
    }

    /// The first of these to be settled, or `None` at the deadline.
    pub async fn first_reply(
        &mut self,
        tickets: &[Ticket],
        deadline: Instant,
    ) -> Option<(Ticket, Reply)> {
        let settled = |it: &Self| tickets.iter().find(|one| it.replies.contains_key(one));
        self.wait(deadline, |it| settled(it).is_some()).await;
        let (ticket, mut reply) = match settled(self) {
            Some(ticket) => self.replies.remove_entry(ticket)?,
            None => (tickets[0], Err(self.ended.clone()?)),
        };
        // A crash shows first as a broken connection.
        if matches!(
            reply,
            Err(Failure::Http(
                HttpFailure::Connection(_) | HttpFailure::Dropped
            ))
        ) && let Some(child) = self.child()
            && let Some(status) = child.exit_within(CRASH_SKEW).await
        {
            self.ended = Some(Failure::Exited(Some(status)));
            reply = Err(Failure::Exited(Some(status)));
        }
        Some((ticket, reply))
    }

    /// Waits for a notification of `method`, unless the request `instead` is settled first.
    pub async fn notification(&mut self, method: &str, instead: Ticket) -> Reply {
        let find = |it: &Self| it.notification_of(&method.into()).cloned();
        let is_done = |it: &Self| find(it).is_some() || it.replies.contains_key(&instead);
        self.wait(Instant::now() + self.limit, is_done).await;
        let settled = find(self).map(Ok).or_else(|| self.replies.remove(&instead));
        settled.unwrap_or_else(|| Err(self.ended.clone().unwrap_or_else(|| self.give_up())))
    }

    fn notification_of(&self, method: &Value) -> Option<&Value> {
        self.notifications.iter().find(|it| it["method"] == *method)
    }

    async fn wait(&mut self, mut end: Instant, is_done: impl Fn(&Self) -> bool) {
        while !is_done(self) && self.ended.is_none() {
            let grace_ends = self.spoiled_at.map(|at| at + SPOILED_GRACE);
            let deadline = end.min(grace_ends.unwrap_or(end));
            let next = async {
                match &mut self.link {
                    Link::Stdio(link) => link.receive().await,
                    Link::Http(link) => link.receive().await,
                }
            };
            let Ok(mut incoming) = tokio::time::timeout_at(deadline, next).await else {
                return;
            };
            if let Link::Http(link) = &mut self.link
                && link.retry(&mut incoming, &self.log).await
            {
                self.log.note(|| "turned away, and sent again".into());
                // The time since was ours, not the server's.
                end = end.max(Instant::now() + self.limit);
                continue;
            }
            self.absorb(incoming);
            // A flood is always ready, and would never meet the timer.
            if Instant::now() > deadline + SPOILED_GRACE {
                return;
            }
        }
    }

    /// Whether something came that may have been a reply, so that no wait lasts long.
    pub fn suspects_spoiled_reply(&self) -> bool {
        self.spoiled_at.is_some()
    }

    /// Stops waiting, and says whether the silence has a better explanation than a hang.
    pub fn give_up(&mut self) -> Failure {
        self.gave_up = true;
        if self.flag_unfinished_line() || self.spoiled_at.is_some() {
            Failure::Spoiled
        } else {
            Failure::TimedOut
        }
    }

    fn flag_unfinished_line(&mut self) -> bool {
        let Link::Stdio(link) = &self.link else {
            return false;
        };
        let start = link.unfinished();
        if !start.is_empty() {
            self.log.flag(Anomaly::Unterminated(framing::sample(start)));
        }
        !start.is_empty()
    }

    /// Fixes the revision, and validates what came before it was known.
    pub(super) fn settle(&mut self, revision: Revision, opening: Value) {
        (self.revision, self.opening) = (revision, opening);
        for message in self.unjudged.take().unwrap_or_default() {
            self.validate_call(&message);
        }
    }
}
