//! Requests with no token or a bad one, to a server that trusts our issuer.

use serde_json::json;

use super::http::{repeatable, shown};
use crate::checks::server::attempt::{self, Request};
use crate::checks::server::calling::Called;
use crate::checks::server::driver::Driver;
use crate::mcp::client::{Failure, HttpFailure, Reply, Session};
use crate::mcp::lists::LISTS;
use crate::outcome::catalogue::auth::TOKEN;

pub async fn run(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    server.process.as_ref()?.issuer.as_ref()?;
    // Each has worked with a good token. A server may list for all, and guard only its calls.
    let lists = LISTS
        .iter()
        .filter(|list| !server.listed(list.method).is_empty());
    let mut requests = Vec::from_iter(lists.map(|list| Request::new(list.method, "", json!({}))));
    let process = attempt::prepare(server, None, false).await?;
    let calls = repeatable(called)
        .map(|call| Request::call(&call.tool, process.tmp.filled(&call.arguments)));
    requests.extend(calls);
    let (issuer, session) = (process.issuer.clone()?, &mut process.session);
    let (mut answers, mut open) = (Vec::new(), None);
    for request in &requests {
        let answer = ask(session, request, None).await;
        if is_served(&answer.0) {
            open = open.or(Some(request.method));
            continue;
        }
        answers.push(("no token", answer));
        // A process that was started anew learns here what a good token is.
        if issuer.first_guarded().is_none() && session.is_sound() {
            let (ticket, _) = request.send(session);
            let _ = session.reply(ticket).await;
        }
        for (name, token) in issuer.bad_tokens() {
            if session.is_sound() {
                answers.push((name, ask(session, request, Some(token)).await));
            }
        }
        break;
    }
    // The body of a refusal need not be a reply.
    server.log.take_anomalies();
    let guards_opening = |method: String| ["initialize", "server/discover"].contains(&&*method);
    let finding = match open {
        _ if !answers.is_empty() => return judge(server, answers).await,
        Some(method) if issuer.first_guarded().is_none_or(guards_opening) => {
            TOKEN.fail(format!("the server serves {method} with no token"))
        }
        _ => TOKEN.skip("not verified: no list or harmless call that has worked needs a token"),
    };
    server.add([finding]);
    Some(())
}

type Answer = (Reply, Option<u16>);

async fn ask(session: &mut Session, request: &Request<'_>, token: Option<String>) -> Answer {
    let message = session.compose(request.method, request.params.clone());
    let edit = (
        "Authorization".to_owned(),
        token.map(|token| format!("Bearer {token}")),
    );
    session
        .request_edited(&message, request.input_schema(), &[edit])
        .await
}

fn is_served(reply: &Reply) -> bool {
    reply.as_ref().is_ok_and(|result| result["isError"] != true)
}

async fn judge(server: &mut Driver<'_>, answers: Vec<(&str, Answer)>) -> Option<()> {
    let (mut accepted, mut misanswered, mut is_whole) = (Vec::new(), Vec::new(), true);
    for (name, (reply, status)) in answers {
        match &reply {
            _ if status == Some(401) => {}
            _ if is_served(&reply) => accepted.push(name),
            Err(failure)
                if status.is_none()
                    || matches!(failure, Failure::Http(HttpFailure::Throttled { .. })) =>
            {
                is_whole = false;
                server
                    .record(&TOKEN, "", &format!("a request with {name}"), Err(failure))
                    .await;
            }
            _ => misanswered.push(format!("{name} gets {}", shown(status))),
        }
    }
    if !accepted.is_empty() {
        server.add([TOKEN.fail(format!("the server accepts {}", accepted.join(", ")))]);
    }
    if !misanswered.is_empty() {
        let refusals = misanswered.join(", ");
        server.add([TOKEN.warn(format!(
            "{refusals}, not the 401 that tells clients to log in again"
        ))]);
    } else if accepted.is_empty() && is_whole {
        server
            .add([TOKEN.pass("refuses no token, and an expired, forged, unsigned or foreign one")]);
    }
    Some(())
}
