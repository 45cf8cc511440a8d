//! Openings with a revision other than the usual one, each as a server's first message.

use serde_json::json;

use crate::checks::server::exam::Exam;
use crate::checks::server::failure;
use crate::mcp::client::{self, Failure, OpenError, Reply, Session, Wanted, brief};
use crate::mcp::{Era, Revision, code, meta};
use crate::outcome::Finding;
use crate::outcome::catalogue::server::REVISION;

const FUTURE: &str = "2099-01-01";
const OLDEST: Revision = Revision::ALL[0];

impl Exam<'_> {
    pub(super) async fn probe_revisions(&mut self) {
        // Two processes at once could fight over a port or a lock.
        self.close().await;
        self.probe_future().await;
        if self
            .revision()
            .is_some_and(|revision| revision.era() == Era::Legacy && revision > OLDEST)
        {
            self.probe_oldest().await;
        }
    }

    async fn probe_future(&mut self) {
        let mut session = match Session::start(&self.run.endpoint, self.run.timeout, self.log).await
        {
            Ok(session) => session,
            Err(error) => {
                return self
                    .findings
                    .push(failure::of_opening(self.run, OpenError::Start(error)));
            }
        };
        let ticket = if self.is_modern() {
            let mut request = session.compose("server/discover", json!({}));
            request["params"]["_meta"][meta::PROTOCOL_VERSION] = FUTURE.into();
            session.send(&request, None)
        } else {
            session.send_initialize(FUTURE)
        };
        let reply = session.reply(ticket).await;
        let finding = match judge_future(self.is_modern(), &reply) {
            Ok(finding) => finding,
            Err(failure) => failure::of_request(
                self.run,
                &REVISION,
                &format!("an opening with the revision {FUTURE}"),
                failure,
            )
            .output("stderr", &session.stderr_since(0).await),
        };
        session.close().await;
        self.note_anomalies("");
        self.findings.push(finding);
    }

    async fn probe_oldest(&mut self) {
        let opened = client::open(
            &self.run.endpoint,
            Wanted::Revision(OLDEST),
            self.run.timeout,
            self.log,
        )
        .await;
        let finding = match opened {
            Ok((mut session, _)) => {
                let method = self.harmless_method();
                // A list that fails in every revision has been reported.
                let worked = self
                    .seen
                    .as_ref()
                    .is_some_and(|seen| seen.lists.contains_key(method));
                let finding = match session.request(method, json!({})).await {
                    Err(failure) if worked => failure::of_request(
                        self.run,
                        &REVISION,
                        &format!("{method} in {}", session.revision),
                        &failure,
                    ),
                    _ => REVISION.pass(format!("asked for {OLDEST}, speaks {}", session.revision)),
                };
                session.close().await;
                finding
            }
            Err(OpenError::Failed {
                failure: Failure::Error(error),
                ..
            }) => REVISION
                .warn(format!(
                    "initialize with {OLDEST} gets an error, not a revision that the server speaks"
                ))
                .detail(error.to_string()),
            Err(error) => {
                let mut finding = failure::of_opening(self.run, error);
                finding
                    .message
                    .insert_str(0, &format!("asked for {OLDEST}, "));
                finding
            }
        };
        self.note_anomalies("");
        self.findings.push(finding);
    }
}

fn judge_future(is_modern: bool, reply: &Reply) -> Result<Finding, &Failure> {
    let asked = format!("asked for the unknown revision {FUTURE}");
    Ok(match reply {
        Ok(_) if is_modern => REVISION.warn(format!(
            "{asked}, the server serves the request rather than giving error -32022"
        )),
        Ok(result) => match result["protocolVersion"].as_str().and_then(Revision::parse) {
            Some(_) => REVISION.pass(format!("{asked}, names one that it speaks")),
            None => REVISION.fail(format!(
                "{asked}, the server claims to speak {}; it must name a revision that it knows",
                brief(&result["protocolVersion"])
            )),
        },
        Err(Failure::Error(error)) if error.code == code::UNSUPPORTED_VERSION => {
            REVISION.pass(format!("{asked}, gives error -32022"))
        }
        Err(Failure::Error(error)) => {
            let right = if is_modern {
                "error -32022"
            } else {
                "a revision that it speaks"
            };
            REVISION
                .warn(format!(
                    "{asked}, the server gives error {} rather than {right}",
                    error.code
                ))
                .detail(error.to_string())
        }
        Err(failure) => return Err(failure),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::RpcError;
    use crate::outcome::Status::{Fail, Pass, Warn};

    #[test]
    fn each_era_has_its_way_to_turn_down_a_revision() {
        let names = |version: &str| Ok(json!({"protocolVersion": version}));
        let error = |code| {
            Err(Failure::Error(RpcError {
                code,
                message: String::new(),
                data: json!(null),
            }))
        };
        for (is_modern, reply, status) in [
            (true, error(-32022), Pass),
            (true, error(-32602), Warn),
            (true, names("2025-11-25"), Warn),
            (false, names("2025-11-25"), Pass),
            (false, names(FUTURE), Fail),
        ] {
            assert_eq!(
                judge_future(is_modern, &reply).unwrap().status,
                status,
                "{reply:?}"
            );
        }
        assert!(judge_future(true, &Err(Failure::TimedOut)).is_err());
    }
}
