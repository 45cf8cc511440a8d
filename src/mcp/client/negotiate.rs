//! Finding the era and revision that a server speaks.

use std::time::Duration;

use http::HeaderValue;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::session::{client_info, is_discovery};
use super::{Anomaly, Endpoint, Failure, HttpFailure, Log, Reply, Session, StartError, Ticket};
use crate::mcp::headers::PROTOCOL_VERSION;
use crate::mcp::{Era, Revision, code};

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

type Opened = Result<(Session, Option<ProbeTrouble>), OpenError>;

pub async fn open(
    endpoint: &Endpoint,
    wanted: Wanted,
    elicits: bool,
    limit: Duration,
    log: &Log,
) -> Opened {
    let opener = Opener {
        endpoint,
        elicits,
        limit,
        log,
    };
    match wanted {
        Wanted::Auto => opener.auto().await,
        Wanted::Revision(revision) => opener.exactly(revision).await,
    }
}

struct Opener<'a> {
    endpoint: &'a Endpoint,
    elicits: bool,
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
    let names = match named.as_array() {
        Some(names) => names.iter().filter_map(Value::as_str),
        // Validation reports the missing list.
        None if served => return Discovery::Modern,
        None => return Discovery::Legacy,
    };
    let known = names.filter_map(Revision::parse);
    match known.filter(|it| served || it.era() == Era::Legacy).max() {
        Some(revision) if revision.era() == Era::Modern => Discovery::Modern,
        Some(revision) => Discovery::Offers(revision),
        None => Discovery::Unknown(named.clone()),
    }
}

impl Session {
    pub fn send_initialize(&mut self, version: &str) -> Ticket {
        self.revision = Revision::NEWEST_LEGACY;
        let params = json!({"protocolVersion": version, "capabilities": self.capabilities(), "clientInfo": client_info()});
        let request = self.compose(INITIALIZE, params);
        self.send(&request, None)
    }

    async fn finish_handshake(mut self, reply: Reply) -> Opened {
        let result = match reply {
            Ok(result) => result,
            Err(failure) => return self.failed(INITIALIZE, failure).await,
        };
        let unknown = || OpenError::NoKnownRevision(result["protocolVersion"].clone());
        let revision = Revision::of_handshake(&result).ok_or_else(unknown)?;
        self.settle(revision, result);
        if let Some(link) = self.http() {
            let version = HeaderValue::from_static(revision.as_str());
            link.standing_headers.insert(PROTOCOL_VERSION, version);
            let id = link.session_id().map_or(&[][..], HeaderValue::as_bytes);
            if !id.iter().all(u8::is_ascii_graphic) {
                self.log().flag(Anomaly::BadSessionId);
            }
        }
        match self.notify(INITIALIZED, None).await {
            Ok(()) => {}
            Err(
                failure @ Failure::Http(HttpFailure::Throttled { .. } | HttpFailure::Denied { .. }),
            ) => {
                return self.failed(INITIALIZED, failure).await;
            }
            Err(Failure::Http(failure)) => self.log().flag(Anomaly::NotificationRefused {
                method: INITIALIZED.into(),
                failure,
            }),
            // An error in a 200 has been flagged as a reply to a notification.
            Err(Failure::Error(_)) if self.last_status() == Some(200) => {}
            Err(failure) => return self.failed(INITIALIZED, failure).await,
        }
        if let Some(link) = self.http() {
            link.listen().await;
        }
        Ok((self, None))
    }

    async fn failed(mut self, method: &'static str, failure: Failure) -> Opened {
        if let Failure::Http(HttpFailure::Status { status, .. }) = &failure
            && matches!(status.as_u16(), 400 | 404 | 405)
            && let Some(link) = self.http()
            && link.is_deprecated_sse().await
        {
            return Err(OpenError::DeprecatedSse);
        }
        Err(OpenError::Failed {
            method,
            failure,
            stderr: self.stderr_since(0).await,
        })
    }
}

impl Opener<'_> {
    async fn start(&self) -> Result<Session, OpenError> {
        let started = Session::start(self.endpoint, self.limit, self.log).await;
        let mut session = started.map_err(OpenError::Start)?;
        session.elicits = self.elicits;
        Ok(session)
    }

    async fn exactly(&self, revision: Revision) -> Opened {
        let mut session = self.start().await?;
        if revision.era() == Era::Legacy {
            let ticket = session.send_initialize(revision.as_str());
            let reply = session.reply(ticket).await;
            return session.finish_handshake(reply).await;
        }
        let reply = session.request(DISCOVER, json!({})).await;
        match (read_discovery(&reply), reply) {
            (Discovery::Modern, Ok(result)) => session.settle(Revision::MODERN, result),
            (_, Ok(it)) => return Err(OpenError::NoKnownRevision(it["supportedVersions"].clone())),
            (_, Err(failure)) => return session.failed(DISCOVER, failure).await,
        }
        Ok((session, None))
    }

    async fn auto(&self) -> Opened {
        let mut session = self.start().await?;
        let deadline = Instant::now() + self.limit;
        let initialize = |it: &mut Session| it.send_initialize(Revision::NEWEST_LEGACY.as_str());
        let request = session.compose(DISCOVER, json!({}));
        let probe = session.send(&request, None);
        let wait = PROBE_WAIT.min(self.limit / 2);
        let mut probe_reply = session.reply_within(probe, wait).await;
        let handshake = probe_reply.is_none().then(|| initialize(&mut session));
        let mut handshake_reply = None;
        if let Some(ticket) = handshake {
            match session.first_reply(&[probe, ticket], deadline).await {
                Some((first, reply)) if first == probe => probe_reply = Some(reply),
                Some((_, reply)) => {
                    // A refused handshake is likely a modern server's, whose other reply is on its way.
                    let wait = reply.as_ref().map_or(PROBE_WAIT, |_| REORDER_WAIT);
                    probe_reply = session.reply_within(probe, wait).await;
                    handshake_reply = Some(reply);
                }
                None => handshake_reply = Some(Err(session.give_up())),
            }
        }
        let afresh = match (probe_reply.as_ref().map(read_discovery), probe_reply) {
            (Some(Discovery::Modern), Some(Ok(result))) => {
                if let (Some(ticket), None) = (handshake, &handshake_reply) {
                    handshake_reply = session.reply_within(ticket, REORDER_WAIT).await;
                }
                // A handshake that was not refused may have fixed the era.
                if handshake.is_none() || matches!(handshake_reply, Some(Err(Failure::Error(_)))) {
                    session.settle(Revision::MODERN, result);
                    return Ok((session, None));
                }
                Revision::MODERN
            }
            (Some(Discovery::Offers(revision)), _) => revision,
            (Some(Discovery::Unknown(named)), _) => return Err(OpenError::NoKnownRevision(named)),
            // That says nothing of the era.
            (_, Some(Err(failure @ Failure::Http(HttpFailure::Throttled { .. })))) => {
                return session.failed(DISCOVER, failure).await;
            }
            (_, probe_reply) => {
                let ticket = handshake.unwrap_or_else(|| initialize(&mut session));
                let reply = match handshake_reply {
                    Some(reply) => reply,
                    None => session.reply(ticket).await,
                };
                return self.fall_back(session, probe_reply, reply).await;
            }
        };
        session.close().await;
        self.exactly(afresh).await
    }

    /// Completes the handshake that followed the probe, or tries it afresh if the probe did harm.
    async fn fall_back(&self, mut session: Session, probe: Option<Reply>, reply: Reply) -> Opened {
        let Err(failure) = &reply else {
            let trouble = matches!(probe, Some(Ok(_))).then_some(ProbeTrouble::ClaimedSuccess);
            return Ok((session.finish_handshake(reply).await?.0, trouble));
        };
        let stderr = session.stderr_since(0).await;
        let exited = match failure {
            Failure::Exited(_) => true,
            Failure::Error(_) => false,
            // A second wait is spent only on a server that showed that it read the probe.
            Failure::TimedOut if probe.is_some() || stderr.contains(DISCOVER) => false,
            _ => return session.finish_handshake(reply).await,
        };
        drop(session);
        match (self.exactly(Revision::NEWEST_LEGACY).await, probe) {
            (Ok((session, _)), _) if exited => Ok((session, Some(ProbeTrouble::Exited { stderr }))),
            (Ok((session, _)), _) => Ok((session, Some(ProbeTrouble::Stuck { stderr }))),
            // A server that has no handshake is modern, so the probe's failure is the cause.
            (Err(error), Some(Err(failure))) if is_refusal(&error) && is_breakdown(&failure) => {
                Err(OpenError::Failed {
                    method: DISCOVER,
                    failure,
                    stderr,
                })
            }
            (Err(error), _) => Err(error),
        }
    }
}

fn is_refusal(error: &OpenError) -> bool {
    matches!(error, OpenError::Failed { failure: it @ Failure::Error(_), .. } if !is_breakdown(it))
}

fn is_breakdown(failure: &Failure) -> bool {
    match failure {
        Failure::Error(error) => error.code == code::INTERNAL_ERROR,
        other => matches!(other, Failure::Exited(_)),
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
