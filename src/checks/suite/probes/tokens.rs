//! Requests with no token or a bad one, to a server that trusts our issuer.

use serde_json::json;

use super::http::edited;
use crate::checks::drive::{Driver, attempt};
use crate::checks::suite::called::{Called, repeatable};
use crate::checks::trace::Request;
use crate::checks::trace::probes::{Edited, Probe, Tokens};
use crate::config::CallPolicy;
use crate::json::items;
use crate::mcp::lists::{LISTS, List, PROMPTS, RESOURCES, TOOLS};

struct Trial {
    request: Request,
    /// The list that names what it uses. Where that list needs a token, so must this request.
    listed_by: Option<List>,
    /// Whether it has worked with a good token, so that any refusal is about the token.
    has_worked: bool,
}

/// Sends each request with no token, and the first of each method to need one with bad tokens.
pub async fn run(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    server.process.as_ref()?.issuer.as_ref()?;
    let issuer = attempt::prepare(server, None, false)
        .await?
        .issuer
        .clone()?;
    let mut seen = Tokens::default();
    for Trial {
        request,
        listed_by,
        has_worked,
    } in trials(server, called)?
    {
        let Some(answer) = ask(server, &request, "no token", None).await else {
            break;
        };
        if answer.is_served() {
            let shown = format!("{} {}", request.method, request.subject);
            seen.open.push((
                shown.trim_end().to_owned(),
                listed_by.map(|list| list.method),
            ));
        } else if !has_worked && answer.status != Some(401) {
            seen.are_calls_unknown |= listed_by == Some(TOOLS);
        } else if !seen.guards(request.method) {
            // A process that was started anew learns here what a good token is.
            let session = &mut server.process.as_mut()?.session;
            if issuer.first_guarded().is_none() && session.is_sound() {
                let (ticket, _) = attempt::send(session, &request);
                let _ = session.reply(ticket).await;
            }
            let mut answers = vec![answer];
            for (name, token) in issuer.bad_tokens() {
                answers.extend(ask(server, &request, name, Some(token)).await);
            }
            seen.guarded.push((request.method, answers));
        }
    }
    seen.first_guarded = issuer.first_guarded();
    server.note_probe(Probe::Tokens(seen));
    Some(())
}

/// `None` once the process has ended, since a new one would have another issuer.
async fn ask(
    server: &mut Driver<'_>,
    request: &Request,
    what: &str,
    token: Option<String>,
) -> Option<Edited> {
    server
        .process
        .as_ref()
        .filter(|process| process.session.is_sound())?;
    let edit = (
        "Authorization".to_owned(),
        token.map(|token| format!("Bearer {token}")),
    );
    edited(server, request, what.to_owned(), edit).await
}

/// Each list, each harmless call that has worked, one resource and one prompt.
fn trials(server: &Driver, called: &[Called]) -> Option<Vec<Trial>> {
    let process = server.process.as_ref()?;
    let worked = |request, listed_by| Trial {
        request,
        listed_by,
        has_worked: true,
    };
    let untried = |method, params, list| Trial {
        request: Request::new(method, "", params),
        listed_by: Some(list),
        has_worked: false,
    };
    let listed = |list| server.trace.listed(list).unwrap_or_default();
    let has_tools = server.trace.tools().is_some_and(|tools| !tools.is_empty());
    let lists = LISTS
        .into_iter()
        .filter(|list| *list == TOOLS && has_tools || !listed(*list).is_empty());
    let lists = lists.map(|list| worked(Request::new(list.method, "", json!({})), None));
    let calls = repeatable(called).map(|call| worked(call.request_for(process), Some(TOOLS)));
    let mut trials = Vec::from_iter(lists.chain(calls));
    if has_tools && server.run.call != Some(CallPolicy::None) && repeatable(called).next().is_none()
    {
        let params = json!({"name": "mcp_smoke_no_such_tool", "arguments": {}});
        trials.push(untried("tools/call", params, TOOLS));
    }
    if let Some(resource) = listed(RESOURCES).first() {
        trials.push(untried(
            "resources/read",
            json!({"uri": resource["uri"]}),
            RESOURCES,
        ));
    }
    let mut prompts = listed(PROMPTS).iter();
    let plain = prompts
        .find(|prompt| items(&prompt["arguments"]).all(|argument| argument["required"] != true));
    trials.extend(
        plain.map(|prompt| untried("prompts/get", json!({"name": prompt["name"]}), PROMPTS)),
    );
    Some(trials)
}
