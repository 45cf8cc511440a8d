//! The scenarios about keeping up a connection. Each gives `None` if the client did not get that far.

use super::conversation::Call;
use super::record::RunRecord;
use crate::json::shortened;
use crate::mock::SESSION_EXPIRED;
use crate::mock::journal::Login;
use crate::outcome::Finding;
use crate::outcome::catalogue::client;

pub fn server_request(run: &RunRecord) -> Option<Finding> {
    let mut answers = run.conversations.iter().flat_map(|it| &it.answers);
    let problem = match answers.next()? {
        Some(answer) if answer.get("error").is_none() => {
            let pass = client::PING.pass("the client answered the server's `ping`");
            return run.basic_failure().is_none().then_some(pass);
        }
        Some(answer) => format!(
            "refused the server's `ping` with {}",
            shortened(&answer["error"], 100)
        ),
        None => format!(
            "did not answer the server's `ping`, which had the id of its own `tools/list`; it {}",
            run.ending()
        ),
    };
    Some(run.with_output(client::PING.fail(format!("the client {problem}"))))
}

/// Three of the official SDKs leave the new session to their user, so ending is no fault.
pub fn session_expired(run: &RunRecord) -> Option<Finding> {
    let has_expired = |call: &&Call| call.error().is_some_and(|it| it["code"] == SESSION_EXPIRED);
    let refused = run.calls_of("tools/list").filter(has_expired).count();
    let finding = match refused {
        0 => return None,
        _ if run.has_listed_tools() => {
            let pass = client::SESSION.pass("the client opened a new session when its own expired");
            return run.basic_failure().is_none().then_some(pass);
        }
        1 => return Some(run.must_end("its session expired")),
        _ => client::SESSION.fail(format!(
            "the client went on with its session after a 404 said that it had expired, and {}",
            run.ending()
        )),
    };
    Some(run.with_output(finding))
}

/// The exit status does not count, since a client may report how its server ended.
pub fn outlives_stdin(run: &RunRecord) -> Option<Finding> {
    let was_closed = run.conversations.iter().any(|it| it.closed_at.is_some());
    Some(match run.status {
        _ if !run.has_used_tools() => return None,
        None if !was_closed => return None,
        None => run.must_end("it closed the stdin of a server that does not exit"),
        Some(_) if run.left_its_server => client::SHUTDOWN.warn(
            "the client exited and left its server running; closing stdin did not end that server",
        ),
        Some(_) => client::SHUTDOWN.pass("the client ended a server that outlived its stdin"),
    })
}

pub fn protected(run: &RunRecord) -> Option<Finding> {
    let steps = run.conversations.iter().flat_map(|it| &it.login);
    Some(match steps.max()? {
        Login::Refused(fault) => run.with_output(client::LOGIN.fail(format!("the client {fault}"))),
        Login::Granted if run.calls().next().is_none() => run.with_output(client::LOGIN.fail(format!(
            "the client got a token but never sent it to the server, and {}",
            run.ending()
        ))),
        Login::Granted => {
            let pass = client::LOGIN.pass(format!("the client logged in and {}", run.use_of_tools()));
            return run.basic_failure().is_none().then_some(pass);
        }
        Login::Discovered if run.status.is_none() => client::LOGIN.skip(
            "the client began to log in, and seems to wait for a user; make it follow the authorization URL, which redirects at once",
        ),
        Login::Discovered | Login::Challenged => run.must_end("a 401 asked it to log in"),
    })
}
