//! Requests with no token or a bad one, to a server that trusts our issuer.

use serde_json::json;

use super::http::{repeatable, shown};
use crate::checks::server::attempt::{self, Request};
use crate::checks::server::calling::Called;
use crate::checks::server::driver::Driver;
use crate::config::CallPolicy;
use crate::json::items;
use crate::mcp::client::{Failure, HttpFailure, Reply, Session};
use crate::mcp::lists::{LISTS, List, PROMPTS, RESOURCES, TOOLS};
use crate::oauth::Issuer;
use crate::outcome::catalogue::auth::TOKEN;

const OPENINGS: [&str; 2] = ["initialize", "server/discover"];

struct Probe<'a> {
    request: Request<'a>,
    /// The list that names what it uses. Where that list needs a token, so must this request.
    listed_by: Option<List>,
    /// Whether it has worked with a good token, so that any refusal is about the token.
    has_worked: bool,
}

/// What the requests showed, by method.
#[derive(Default)]
struct Seen<'a> {
    /// With the answers to no token and to each bad one.
    guarded: Vec<(&'a str, Vec<(&'static str, Answer)>)>,
    open: Vec<&'a Probe<'a>>,
    /// Whether tools are listed, but no call showed if a token is needed.
    are_calls_unknown: bool,
}

impl Seen<'_> {
    fn guards(&self, method: &str) -> bool {
        self.guarded.iter().any(|(guarded, _)| *guarded == method)
    }
}

pub async fn run(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    server.process.as_ref()?.issuer.as_ref()?;
    attempt::prepare(server, None, false).await?;
    let probes = probes(server, called)?;
    let process = server.process.as_mut()?;
    let issuer = process.issuer.clone()?;
    let seen = try_each(&mut process.session, &issuer, &probes).await;
    // The body of a refusal need not be a reply.
    server.log.take_anomalies();
    let first_guarded = issuer.first_guarded();
    let guards_opening = first_guarded
        .as_deref()
        .is_some_and(|method| OPENINGS.contains(&method));
    // A server may list for everyone, and then have public tools beside guarded ones.
    let should_be_guarded = |probe: &&&Probe| match probe.listed_by {
        _ if seen.guarded.is_empty() => guards_opening || first_guarded.is_none(),
        Some(list) => guards_opening || seen.guards(list.method),
        None => false,
    };
    if let Some(probe) = seen.open.iter().find(should_be_guarded) {
        let Request {
            method, subject, ..
        } = probe.request;
        let request = format!("{method} {subject}");
        let message = format!("the server serves {} with no token", request.trim_end());
        server.add([TOKEN.fail(message)]);
        return Some(());
    }
    let unverified = if seen.guarded.is_empty() {
        Some("no list or harmless call that has worked needs a token")
    } else {
        seen.are_calls_unknown
            .then_some("that tools/call needs a token, since no harmless call has worked")
    };
    for (position, (method, answers)) in seen.guarded.into_iter().enumerate() {
        let place = (position > 0).then(|| format!("in {method}, "));
        if !judge(server, &place.unwrap_or_default(), answers).await {
            return Some(());
        }
    }
    server.add([match unverified {
        Some(what) => TOKEN.skip(format!("not verified: {what}")),
        None => TOKEN.pass("refuses no token, and an expired, forged, unsigned or foreign one"),
    }]);
    Some(())
}

/// Each list, each harmless call that has worked, one resource and one prompt.
fn probes<'a>(server: &Driver, called: &'a [Called]) -> Option<Vec<Probe<'a>>> {
    let tmp = &server.process.as_ref()?.tmp;
    let worked = |request, listed_by| Probe {
        request,
        listed_by,
        has_worked: true,
    };
    let untried = |method, params, list| Probe {
        request: Request::new(method, "", params),
        listed_by: Some(list),
        has_worked: false,
    };
    let first_of = |list: List| server.listed(list.method).first();
    let lists = LISTS.into_iter().filter(|list| first_of(*list).is_some());
    let lists = lists.map(|list| worked(Request::new(list.method, "", json!({})), None));
    let calls = repeatable(called)
        .map(|call| Request::call(&call.tool, tmp.filled(&call.arguments)))
        .map(|request| worked(request, Some(TOOLS)));
    let mut probes = Vec::from_iter(lists.chain(calls));
    let may_call = first_of(TOOLS).is_some() && server.run.call != Some(CallPolicy::None);
    if may_call && repeatable(called).next().is_none() {
        let params = json!({"name": "mcp_smoke_no_such_tool", "arguments": {}});
        probes.push(untried("tools/call", params, TOOLS));
    }
    if let Some(resource) = first_of(RESOURCES) {
        let params = json!({"uri": resource["uri"]});
        probes.push(untried("resources/read", params, RESOURCES));
    }
    let mut prompts = server.listed(PROMPTS.method).iter();
    let plain = prompts
        .find(|prompt| items(&prompt["arguments"]).all(|argument| argument["required"] != true));
    let params = plain.map(|prompt| json!({"name": prompt["name"]}));
    probes.extend(params.map(|params| untried("prompts/get", params, PROMPTS)));
    Some(probes)
}

/// Sends each request with no token, and the first of each method to need one with bad tokens.
async fn try_each<'a>(session: &mut Session, issuer: &Issuer, probes: &'a [Probe<'a>]) -> Seen<'a> {
    let mut seen = Seen::default();
    for probe @ Probe { request, .. } in probes {
        if !session.is_sound() {
            break;
        }
        let answer = ask(session, request, None).await;
        if is_served(&answer.0) {
            seen.open.push(probe);
        } else if !probe.has_worked && answer.1 != Some(401) {
            seen.are_calls_unknown |= probe.listed_by == Some(TOOLS);
        } else if !seen.guards(request.method) {
            // A process that was started anew learns here what a good token is.
            if issuer.first_guarded().is_none() && session.is_sound() {
                let (ticket, _) = request.send(session);
                let _ = session.reply(ticket).await;
            }
            let mut answers = vec![("no token", answer)];
            for (name, token) in issuer.bad_tokens() {
                if session.is_sound() {
                    answers.push((name, ask(session, request, Some(token)).await));
                }
            }
            seen.guarded.push((request.method, answers));
        }
    }
    seen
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

/// Reports what is wrong with the answers to one request. Returns whether all were right.
async fn judge(server: &mut Driver<'_>, place: &str, answers: Vec<(&str, Answer)>) -> bool {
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
        server.add([TOKEN.fail(format!("{place}the server accepts {}", accepted.join(", ")))]);
    }
    if !misanswered.is_empty() {
        let refusals = misanswered.join(", ");
        server.add([TOKEN.warn(format!(
            "{place}{refusals}, not the 401 that tells clients to log in again"
        ))]);
    }
    accepted.is_empty() && misanswered.is_empty() && is_whole
}
