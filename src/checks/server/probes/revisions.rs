//! Openings with a revision other than the usual one, each as a server's first message.

use serde_json::json;

use crate::checks::server::driver::Driver;
use crate::checks::server::launch::Launch;
use crate::checks::server::{failure, lifecycle};
use crate::mcp::client::{Failure, OpenError, Reply, Session, Wanted, brief};
use crate::mcp::{Revision, code, meta};
use crate::outcome::Finding;
use crate::outcome::catalogue::server::REVISION;

const FUTURE: &str = "2099-01-01";
const OLDEST: Revision = Revision::ALL[0];

pub async fn run(server: &mut Driver<'_>) {
    if server.is_lost {
        return;
    }
    // Two processes at once could fight over a port or a lock.
    server.close().await;
    let mut findings = vec![future(server).await];
    if !server.is_modern() && server.seen.revision > OLDEST {
        findings.push(oldest(server).await);
    }
    server.note_anomalies("");
    server.add(findings);
}

async fn future(server: &Driver<'_>) -> Finding {
    let run = server.run;
    let launch = match Launch::prepare(run, server.for_probes).await {
        Ok(launch) => launch,
        Err(finding) => return finding,
    };
    let mut session = match Session::start(&launch.endpoint, run.timeout, server.log).await {
        Ok(session) => session,
        Err(error) => return failure::of_opening(run, OpenError::Start(error)),
    };
    let ticket = if server.is_modern() {
        let mut request = session.compose("server/discover", json!({}));
        request["params"]["_meta"][meta::PROTOCOL_VERSION] = FUTURE.into();
        session.send(&request, None)
    } else {
        session.send_initialize(FUTURE)
    };
    let finding = match judge_future(server.is_modern(), &session.reply(ticket).await) {
        Ok(finding) => finding,
        Err(failure) => {
            let request = format!("an opening with the revision {FUTURE}");
            let stderr = session.stderr_since(0).await;
            failure::of_request(run, &REVISION, &request, failure).output("stderr", &stderr)
        }
    };
    session.close().await;
    finding
}

async fn oldest(server: &Driver<'_>) -> Finding {
    let started = lifecycle::start(
        server.run,
        server.log,
        Wanted::Revision(OLDEST),
        server.for_probes,
    )
    .await;
    let mut process = match started {
        Ok((process, _)) => process,
        Err(unopened) => {
            let Some(error) = unopened.answer else {
                return unopened.finding.after(&format!("asked for {OLDEST}, "));
            };
            let message = format!(
                "initialize with {OLDEST} gets an error, not a revision that the server speaks"
            );
            return REVISION.warn(message).detail(error.to_string());
        }
    };
    let (method, revision) = (server.harmless_method(), process.session.revision);
    let reply = process.session.request(method, json!({})).await;
    process.session.close().await;
    match reply {
        // A list that fails in every revision has been reported.
        Err(failure) if server.seen.lists.contains_key(method) => failure::of_request(
            server.run,
            &REVISION,
            &format!("{method} in {revision}"),
            &failure,
        ),
        _ => REVISION.pass(format!("asked for {OLDEST}, speaks {revision}")),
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
