//! Finding the era and revision that a server speaks.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::session::{client_info, is_discovery};
use super::{Anomaly, Endpoint, Failure, HttpFailure, Log, Reply, Session, StartError, Ticket};
use crate::mcp::{Era, Revision, code, headers};

const DISCOVER: &str = "server/discover";
const INITIALIZE: &str = "initialize";
const INITIALIZED: &str = "notifications/initialized";
/// After this much silence the server may be legacy, or may still be starting.
const PROBE_WAIT: Duration = Duration::from_secs(3);
/// A server that reads both openings at once may answer them in either order.
const REORDER_WAIT: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wanted {
    Auto,
    /// The revision to ask for. A legacy server may name an older one.
    Revision(Revision),
}

/// How a legacy server mishandled the discovery probe.
#[derive(Clone, Debug, PartialEq)]
pub enum ProbeTrouble {
    Exited {
        stderr: String,
    },
    /// It ran on, but the handshake worked only in a fresh process.
    Stuck {
        stderr: String,
    },
    ClaimedSuccess,
}

#[derive(Debug)]
pub enum OpenError {
    Start(StartError),
    Failed {
        method: &'static str,
        failure: Failure,
        stderr: String,
    },
    /// What the server named, none of which can be used.
    NoKnownRevision(Value),
    DeprecatedSse,
}

pub async fn open(
    endpoint: &Endpoint,
    wanted: Wanted,
    limit: Duration,
    log: &Log,
) -> Result<(Session, Option<ProbeTrouble>), OpenError> {
    let opener = Opener {
        endpoint,
        limit,
        log,
    };
    match wanted {
        Wanted::Auto => opener.auto().await,
        Wanted::Revision(revision) => Ok((opener.exactly(revision).await?, None)),
    }
}

struct Opener<'a> {
    endpoint: &'a Endpoint,
    limit: Duration,
    log: &'a Log,
}

/// What the reply to the probe says of the server.
#[derive(Debug, PartialEq)]
enum Discovery {
    Modern,
    /// It knows the probe, and of the revisions that it names we share only this legacy one.
    Offers(Revision),
    Unknown(Value),
    Legacy,
}

fn read_discovery(reply: &Reply) -> Discovery {
    let (named, served) = match reply {
        Ok(result) if is_discovery(result) => (&result["supportedVersions"], true),
        Err(Failure::Error(error)) if error.code == code::UNSUPPORTED_VERSION => {
            (&error.data["supported"], false)
        }
        _ => return Discovery::Legacy,
    };
    let Some(names) = named.as_array() else {
        // Validation reports the missing list.
        return if served {
            Discovery::Modern
        } else {
            Discovery::Legacy
        };
    };
    let known = names
        .iter()
        .filter_map(|name| Revision::parse(name.as_str()?));
    match known
        .filter(|revision| served || revision.era() == Era::Legacy)
        .max()
    {
        Some(revision) if revision.era() == Era::Modern => Discovery::Modern,
        Some(revision) => Discovery::Offers(revision),
        None => Discovery::Unknown(named.clone()),
    }
}

impl Session {
    pub fn send_initialize(&mut self, version: &str) -> Ticket {
        self.revision = Revision::NEWEST_LEGACY;
        let params =
            json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client_info()});
        let request = self.compose(INITIALIZE, params);
        self.send(&request, None)
    }
}

impl Opener<'_> {
    async fn start(&self) -> Result<Session, OpenError> {
        Session::start(self.endpoint, self.limit, self.log)
            .await
            .map_err(OpenError::Start)
    }

    async fn exactly(&self, revision: Revision) -> Result<Session, OpenError> {
        let mut session = self.start().await?;
        if revision.era() == Era::Legacy {
            let ticket = session.send_initialize(revision.as_str());
            let reply = session.reply(ticket).await;
            return self.finish_handshake(session, reply).await;
        }
        let reply = session.request(DISCOVER, json!({})).await;
        match (read_discovery(&reply), reply) {
            (Discovery::Modern, Ok(result)) => {
                session.settle(Revision::MODERN, result);
                Ok(session)
            }
            (_, Ok(result)) => Err(OpenError::NoKnownRevision(
                result["supportedVersions"].clone(),
            )),
            (_, Err(failure)) => Err(failed(session, DISCOVER, failure).await),
        }
    }

    async fn auto(&self) -> Result<(Session, Option<ProbeTrouble>), OpenError> {
        let mut session = self.start().await?;
        let started = Instant::now();
        let deadline = started + self.limit;
        let request = session.compose(DISCOVER, json!({}));
        let probe = session.send(&request, None);
        let mut probe_reply = reply_by(
            &mut session,
            probe,
            started + PROBE_WAIT.min(self.limit / 2),
        )
        .await;
        let (mut handshake, mut handshake_reply) = (None, None);
        if probe_reply.is_none() {
            let ticket =
                *handshake.insert(session.send_initialize(Revision::NEWEST_LEGACY.as_str()));
            match session.first_reply(&[probe, ticket], deadline).await {
                Some((first, reply)) if first == probe => probe_reply = Some(reply),
                Some((_, reply)) => {
                    // A refused handshake is likely a modern server's, whose other reply is on its way.
                    let wait = if reply.is_ok() {
                        REORDER_WAIT
                    } else {
                        PROBE_WAIT
                    };
                    probe_reply = reply_by(&mut session, probe, Instant::now() + wait).await;
                    handshake_reply = Some(reply);
                }
                None => handshake_reply = Some(Err(session.give_up())),
            }
        }
        match (
            probe_reply
                .as_ref()
                .map_or(Discovery::Legacy, read_discovery),
            probe_reply,
        ) {
            (Discovery::Modern, Some(Ok(result))) => {
                if let (Some(ticket), None) = (handshake, &handshake_reply) {
                    handshake_reply =
                        reply_by(&mut session, ticket, Instant::now() + REORDER_WAIT).await;
                }
                // A handshake that was not refused may have fixed the era.
                if handshake.is_some() && !matches!(handshake_reply, Some(Err(Failure::Error(_)))) {
                    session.close().await;
                    return Ok((self.exactly(Revision::MODERN).await?, None));
                }
                session.settle(Revision::MODERN, result);
                Ok((session, None))
            }
            (Discovery::Offers(revision), _) => {
                session.close().await;
                Ok((self.exactly(revision).await?, None))
            }
            (Discovery::Unknown(named), _) => Err(OpenError::NoKnownRevision(named)),
            (_, probe_reply) => {
                let reply = match handshake_reply {
                    Some(reply) => reply,
                    None => {
                        let ticket = handshake.unwrap_or_else(|| {
                            session.send_initialize(Revision::NEWEST_LEGACY.as_str())
                        });
                        session.reply(ticket).await
                    }
                };
                self.fall_back(session, probe_reply, reply).await
            }
        }
    }

    /// Completes the handshake that followed the probe, or tries it afresh if the probe did harm.
    async fn fall_back(
        &self,
        mut session: Session,
        probe_reply: Option<Reply>,
        handshake_reply: Reply,
    ) -> Result<(Session, Option<ProbeTrouble>), OpenError> {
        let Err(failure) = &handshake_reply else {
            let trouble =
                matches!(probe_reply, Some(Ok(_))).then_some(ProbeTrouble::ClaimedSuccess);
            return Ok((
                self.finish_handshake(session, handshake_reply).await?,
                trouble,
            ));
        };
        let stderr = session.stderr_since(0).await;
        let trouble = match failure {
            Failure::Exited(_) => Some(ProbeTrouble::Exited { stderr }),
            Failure::Error(_) => Some(ProbeTrouble::Stuck { stderr }),
            // A second wait is spent only on a server that showed that it read the probe.
            Failure::TimedOut if probe_reply.is_some() || stderr.contains(DISCOVER) => {
                Some(ProbeTrouble::Stuck { stderr })
            }
            _ => None,
        };
        if trouble.is_none() {
            return Ok((self.finish_handshake(session, handshake_reply).await?, None));
        }
        drop(session);
        match (self.exactly(Revision::NEWEST_LEGACY).await, probe_reply) {
            (Ok(session), _) => Ok((session, trouble)),
            // A server that has no handshake is modern, so the probe's failure is the cause.
            (
                Err(OpenError::Failed {
                    failure: Failure::Error(refusal),
                    ..
                }),
                Some(Err(failure)),
            ) if refusal.code != code::INTERNAL_ERROR && is_breakdown(&failure) => {
                let (Some(ProbeTrouble::Exited { stderr }) | Some(ProbeTrouble::Stuck { stderr })) =
                    trouble
                else {
                    unreachable!("only these two lead to a fresh start");
                };
                Err(OpenError::Failed {
                    method: DISCOVER,
                    failure,
                    stderr,
                })
            }
            (Err(error), _) => Err(error),
        }
    }

    async fn finish_handshake(
        &self,
        mut session: Session,
        reply: Reply,
    ) -> Result<Session, OpenError> {
        let result = match reply {
            Ok(result) => result,
            Err(failure) => return Err(failed(session, INITIALIZE, failure).await),
        };
        let Some(revision) = Revision::of_handshake(&result) else {
            return Err(OpenError::NoKnownRevision(
                result["protocolVersion"].clone(),
            ));
        };
        session.settle(revision, result);
        if let Some(link) = session.http() {
            link.standing_headers.insert(
                headers::PROTOCOL_VERSION,
                http::HeaderValue::from_static(revision.as_str()),
            );
            if link
                .session_id()
                .is_some_and(|id| !id.as_bytes().iter().all(u8::is_ascii_graphic))
            {
                self.log.flag(Anomaly::BadSessionId);
            }
        }
        match session.notify(INITIALIZED, None).await {
            Ok(()) | Err(Failure::Http(HttpFailure::ContentType(_))) => {}
            Err(Failure::Http(failure)) => {
                self.log.flag(Anomaly::NotificationRefused {
                    method: INITIALIZED.into(),
                    failure,
                });
            }
            // An error in a 200 has been flagged as a reply to a notification.
            Err(Failure::Error(_)) if session.last_status() == Some(200) => {}
            Err(failure) => return Err(failed(session, INITIALIZED, failure).await),
        }
        if let Some(link) = session.http() {
            link.listen().await;
        }
        Ok(session)
    }
}

fn is_breakdown(failure: &Failure) -> bool {
    match failure {
        Failure::Error(error) => error.code == code::INTERNAL_ERROR,
        other => matches!(other, Failure::Exited(_)),
    }
}

async fn reply_by(session: &mut Session, ticket: Ticket, deadline: Instant) -> Option<Reply> {
    session
        .first_reply(&[ticket], deadline)
        .await
        .map(|(_, reply)| reply)
}

async fn failed(mut session: Session, method: &'static str, failure: Failure) -> OpenError {
    if let Failure::Http(HttpFailure::Status { status, .. }) = &failure
        && matches!(status.as_u16(), 400 | 404 | 405)
        && let Some(link) = session.http()
        && link.is_deprecated_sse().await
    {
        return OpenError::DeprecatedSse;
    }
    OpenError::Failed {
        method,
        failure,
        stderr: session.stderr_since(0).await,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::RpcError;

    fn error(code: i64, data: Value) -> Reply {
        Err(Failure::Error(RpcError {
            code,
            message: String::new(),
            data,
        }))
    }

    #[test]
    fn a_discovery_result_gives_the_newest_shared_revision() {
        let read = |names: Value| {
            read_discovery(&Ok(
                json!({"resultType": "complete", "supportedVersions": names}),
            ))
        };
        assert_eq!(
            read(json!(["2099-01-01", "2026-07-28", "2025-11-25"])),
            Discovery::Modern
        );
        assert_eq!(
            read(json!(["2025-06-18", "2024-11-05"])),
            Discovery::Offers(Revision::V2025_06_18)
        );
        assert_eq!(
            read(json!(["2099-01-01"])),
            Discovery::Unknown(json!(["2099-01-01"]))
        );
        assert_eq!(read(Value::Null), Discovery::Modern);
    }

    #[test]
    fn only_the_version_error_is_modern() {
        let supported = |names: Value| read_discovery(&error(-32022, json!({"supported": names})));
        assert_eq!(
            supported(json!(["2026-07-28", "2025-11-25"])),
            Discovery::Offers(Revision::V2025_11_25)
        );
        assert_eq!(
            supported(json!(["2026-07-28"])),
            Discovery::Unknown(json!(["2026-07-28"]))
        );
        assert_eq!(
            read_discovery(&error(-32602, json!({"supported": ["2025-11-25"]}))),
            Discovery::Legacy
        );
        assert_eq!(read_discovery(&Ok(json!({}))), Discovery::Legacy);
        assert_eq!(read_discovery(&Err(Failure::TimedOut)), Discovery::Legacy);
    }

    #[test]
    fn only_a_crash_or_an_internal_error_is_a_breakdown() {
        let breaks = |reply: Reply| is_breakdown(&reply.unwrap_err());
        assert!(breaks(error(-32603, Value::Null)) && breaks(Err(Failure::Exited(None))));
        assert!(!breaks(error(-32601, Value::Null)) && !breaks(Err(Failure::TimedOut)));
    }
}
