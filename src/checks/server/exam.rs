//! One pass over a server in one revision, over as many processes as its crashes take.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::Instant;

use super::calling::Called;
use super::{ServerRun, failure, wire};
use crate::mcp::client::{self, Failure, Log, OpenError, Reply, Session, Shutdown, Wanted};
use crate::mcp::observation::Observation;
use crate::mcp::{Era, Revision, code};
use crate::outcome::catalogue::{Check, server};
use crate::outcome::{Finding, Status};
use crate::process::describe_exit;

/// Silence is no verdict here: only `--deep` holds a server to answering a ping.
const LAST_REQUEST_WAIT: Duration = Duration::from_secs(1);

pub struct Exam<'a> {
    pub run: &'a ServerRun<'a>,
    pub log: &'a Log,
    pub findings: Vec<Finding>,
    pub verified: BTreeSet<String>,
    pub seen: Option<Observation>,
    pub called: Vec<Called>,
    /// Whether an error in answer to the opening only means that the server lacks this era.
    pub may_be_refused: bool,
    /// A finding that stands if the server proves to have no legacy era.
    pub if_modern_only: Option<Finding>,
    pub session: Option<Session>,
    /// Whether the last call's stderr was not waited for, so that some of it may yet come.
    pub stderr_may_lag: bool,
    /// An empty folder that no call has named.
    pub spare_scratch: Option<TempDir>,
    /// Set once a restart has failed, so that it is not tried for every tool.
    is_lost: bool,
}

impl<'a> Exam<'a> {
    pub fn new(run: &'a ServerRun<'a>, log: &'a Log) -> Self {
        Self {
            run,
            log,
            findings: Vec::new(),
            verified: BTreeSet::new(),
            seen: None,
            called: Vec::new(),
            may_be_refused: false,
            if_modern_only: None,
            session: None,
            stderr_may_lag: false,
            spare_scratch: None,
            is_lost: false,
        }
    }

    pub fn revision(&self) -> Option<Revision> {
        self.seen.as_ref().map(|seen| seen.revision)
    }

    pub fn is_modern(&self) -> bool {
        self.revision()
            .is_some_and(|revision| revision.era() == Era::Modern)
    }

    fn opening(&self) -> &Value {
        self.seen
            .as_ref()
            .map_or(&Value::Null, |seen| &seen.opening)
    }

    pub fn capability(&self, name: &str) -> Option<&Value> {
        self.opening()["capabilities"]
            .get(name)
            .filter(|capability| !capability.is_null())
    }

    pub fn names_legacy_revisions(&self) -> bool {
        let names = self.opening()["supportedVersions"]
            .as_array()
            .into_iter()
            .flatten();
        names
            .filter_map(|name| Revision::parse(name.as_str()?))
            .any(|revision| revision.era() == Era::Legacy)
    }

    /// Starts the server and negotiates. Returns whether there is anything to go on with.
    pub async fn open(&mut self, wanted: Wanted) -> bool {
        self.run.upstreams.rewind();
        // This runs once the first message is written, while the server is still starting.
        tokio::spawn(async {
            tokio::task::yield_now().await;
            crate::schema::off_thread(crate::schema::warm_up).await;
        });
        let opened = client::open(&self.run.endpoint, wanted, self.run.timeout, self.log).await;
        self.note_anomalies("");
        match opened {
            Ok((session, trouble)) => {
                self.findings
                    .push(server::OPEN.pass(format!("speaks {}", session.revision)));
                self.findings.extend(trouble.map(failure::of_probe));
                self.resume(session)
            }
            Err(error) if self.may_be_refused && is_refusal(&error) => false,
            Err(error) => {
                self.findings.push(failure::of_opening(self.run, error));
                false
            }
        }
    }

    pub fn resume(&mut self, session: Session) -> bool {
        self.seen = Some(Observation {
            revision: session.revision,
            opening: session.opening.clone(),
            lists: Default::default(),
            calls: Vec::new(),
            notifications: Vec::new(),
        });
        self.session = Some(session);
        true
    }

    pub async fn test(&mut self) {
        if let Some(tools) = self.list_tools().await {
            self.call_tools(&tools).await;
            self.keep_list("tools/list", tools);
        }
        self.list_the_rest().await;
        if self.run.deep {
            self.read_content().await;
            self.probe().await;
        } else {
            self.confirm_alive().await;
        }
    }

    /// Any exit status will do once stdin is closed, so a crash that follows the last reply shows
    /// only to one more request.
    async fn confirm_alive(&mut self) {
        // A server that a probe upsets may be upset by a ping too.
        let is_troubled = self
            .findings
            .iter()
            .any(|finding| finding.status == Status::Fail || finding.id == server::DISCOVERY.id);
        let method = if self.is_modern() {
            "server/discover"
        } else {
            "ping"
        };
        let Some(session) = self.session.as_mut() else {
            return;
        };
        let is_ours = session.http().is_none_or(|link| link.hosted.is_some());
        if is_troubled || !is_ours || !session.is_sound() {
            return;
        }
        let request = session.compose(method, json!({}));
        let ticket = session.send_out_of_era(&request);
        let deadline = Instant::now() + LAST_REQUEST_WAIT;
        if let Some((_, Err(failure @ Failure::Exited(_)))) =
            session.first_reply(&[ticket], deadline).await
        {
            let request = format!("a last {method}, although nothing asked it to stop");
            self.report(&server::SHUTDOWN, "", &request, &failure).await;
        }
    }

    pub fn keep_list(&mut self, method: &str, items: Vec<Value>) {
        if let Some(seen) = &mut self.seen {
            seen.lists.insert(method.to_owned(), items);
        }
    }

    pub fn listed(&self, method: &str) -> &[Value] {
        let list = self.seen.as_ref().and_then(|seen| seen.lists.get(method));
        list.map_or(&[], Vec::as_slice)
    }

    /// A session fit for the next request: after a crash or a hang, a new one.
    pub async fn live(&mut self) -> Option<&mut Session> {
        if !self.session.as_ref().is_some_and(Session::is_sound) && !self.is_lost {
            self.close().await;
            let wanted = Wanted::Revision(self.revision()?);
            match client::open(&self.run.endpoint, wanted, self.run.timeout, self.log).await {
                Ok((session, _)) => self.session = Some(session),
                Err(error) => {
                    self.is_lost = true;
                    let mut finding = failure::of_opening(self.run, error);
                    finding
                        .message
                        .insert_str(0, "the remaining checks did not run, since on a restart ");
                    self.findings.push(finding);
                }
            }
            self.note_anomalies("");
        }
        self.session.as_mut()
    }

    /// `None` when the server cannot be started again, which has been reported.
    pub async fn ask(&mut self, method: &str, params: Value) -> Option<Reply> {
        let reply = self.live().await?.request(method, params).await;
        self.note_anomalies("");
        Some(reply)
    }

    /// Reports what was odd on the wire since the last time. Returns whether anything was.
    pub fn note_anomalies(&mut self, subject: &str) -> bool {
        let anomalies = self.log.take_anomalies();
        let were_any = !anomalies.is_empty();
        self.findings
            .extend(wire::judge(anomalies, &self.run.endpoint, subject));
        were_any
    }

    pub async fn stderr_since(&mut self, mark: usize) -> String {
        match &mut self.session {
            Some(session) => session.stderr_since(mark).await,
            None => String::new(),
        }
    }

    /// Reports a request that should have had a result.
    pub async fn report(&mut self, check: &Check, subject: &str, request: &str, failure: &Failure) {
        let stderr = self.stderr_since(0).await;
        let finding = failure::of_request(self.run, check, request, failure);
        self.findings
            .push(finding.about(subject).output("stderr", &stderr));
    }

    /// Takes the session, keeping what it has heard.
    pub fn detach(&mut self) -> Option<Session> {
        let mut session = self.session.take()?;
        if let Some(seen) = &mut self.seen {
            seen.notifications.append(&mut session.notifications);
        }
        Some(session)
    }

    pub async fn close(&mut self) {
        let Some(session) = self.detach() else { return };
        let verdict = match session.close().await {
            Shutdown::NotObserved => None,
            Shutdown::OutlivedStdin => Some(
                server::SHUTDOWN.warn("the server did not exit within 2s of its stdin closing"),
            ),
            Shutdown::Exited(status) if crate::process::is_crash(status) => {
                Some(server::SHUTDOWN.fail(format!(
                    "the server {} after its stdin closed",
                    describe_exit(status)
                )))
            }
            Shutdown::Exited(_) => Some(server::SHUTDOWN.pass("exits when its stdin closes")),
        };
        self.note_anomalies("");
        self.findings.extend(verdict);
    }
}

/// Whether the server said no to an era, as opposed to breaking down on it.
fn is_refusal(error: &OpenError) -> bool {
    match error {
        OpenError::Failed {
            method: "initialize",
            failure: Failure::Error(error),
            ..
        } => error.code != code::INTERNAL_ERROR,
        OpenError::Failed {
            method: "initialize",
            failure: Failure::Http(client::HttpFailure::Status { status, .. }),
            ..
        } => status.is_client_error(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::RpcError;
    use crate::mcp::client::HttpFailure;

    #[test]
    fn an_era_is_refused_by_an_orderly_answer_to_the_handshake() {
        let error = |code| {
            Failure::Error(RpcError {
                code,
                message: String::new(),
                data: Value::Null,
            })
        };
        let status = |code: u16| {
            Failure::Http(HttpFailure::Status {
                status: code.try_into().unwrap(),
                evidence: String::new(),
            })
        };
        for (method, failure, expected) in [
            ("initialize", error(-32601), true),
            ("initialize", status(400), true),
            ("initialize", error(-32603), false),
            ("initialize", status(500), false),
            ("initialize", Failure::TimedOut, false),
            ("server/discover", error(-32601), false),
        ] {
            let error = OpenError::Failed {
                method,
                failure,
                stderr: String::new(),
            };
            assert_eq!(is_refusal(&error), expected, "{error:?}");
        }
    }
}
