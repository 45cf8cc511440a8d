//! A server's requests to its upstreams, and what was recorded of them.

use crate::outcome::catalogue::upstream::{CREDENTIAL, DESCRIPTION, FIXTURE, INTERCEPT, REQUEST};
use crate::outcome::{Finding, Status};
use crate::text::{count, excerpt};
use crate::upstream::{Exchange, Objection, Outcome, Saved, Unseen, UpstreamError, Upstreams};

pub fn unusable(error: &UpstreamError) -> Finding {
    match error {
        UpstreamError::InvalidDescription { .. } => DESCRIPTION.fail(error.to_string()),
        _ => FIXTURE.fail(error.to_string()),
    }
}

/// What the description has against the requests of a call, however the call ended.
pub fn against_description(exchanges: &[Exchange]) -> Vec<Finding> {
    let mut findings = Vec::<Finding>::new();
    for exchange in exchanges {
        let Some(objection) = &exchange.matching.objection else {
            continue;
        };
        let (name, operation) = (
            &exchange.upstream,
            excerpt(exchange.operation().unwrap_or_default(), 200),
        );
        let finding = match objection {
            Objection::NearFixture { .. } => continue,
            Objection::Unusable(_) => DESCRIPTION.warn(format!("the description of `{name}` cannot answer {operation}: {objection}")),
            Objection::NoCredential(place) => CREDENTIAL.warn(format!(
                "{operation} of `{name}` needs a credential in {place}, and none was sent; a dummy in `env` will do"
            )),
            Objection::Undeclared(_) => REQUEST.warn(format!("{operation} of `{name}` was sent a field that it may ignore: {objection}")),
            _ => REQUEST.warn(format!("the description of `{name}` does not allow {operation}: {objection}")),
        };
        if findings.iter().all(|it| it.message != finding.message) {
            let all = match objection {
                Objection::NotAllowed(all) | Objection::Undeclared(all) => all.join("\n"),
                _ => String::new(),
            };
            findings.push(finding.detail(exchange.to_string()).detail(all));
        }
    }
    findings
}

/// Names a request that the stand-in could not serve, and how to get it served.
pub fn missed_request(exchanges: &[Exchange], record_command: &str) -> Option<String> {
    let mut worst_first = exchanges
        .iter()
        .filter(|it| is_other_body(it))
        .chain(exchanges);
    worst_first.find_map(|exchange| match &exchange.outcome {
        Outcome::NoFixture => {
            let nearest = exchange
                .matching
                .objection
                .as_ref()
                .map(|it| format!(" ({it})"));
            Some(format!(
                "`{}` has no fixture for {}{}; record it with `{record_command}`",
                exchange.upstream,
                exchange.request,
                nearest.unwrap_or_default()
            ))
        }
        Outcome::UndeclaredHost(host) => Some(format!(
            "the proxy refused {host}, which is not a declared upstream"
        )),
        _ => None,
    })
}

fn is_other_body(exchange: &Exchange) -> bool {
    matches!(
        exchange.matching.objection,
        Some(Objection::NearFixture {
            is_other_body: true,
            ..
        })
    )
}

/// For a call that reported success although one of its requests was not served.
pub fn despite_a_miss(
    exchanges: &[Exchange],
    is_vouched: bool,
    record_command: &str,
) -> Option<Finding> {
    let is_named = |it: &&Exchange| matches!(it.matching.objection, Some(Objection::Unusable(_)));
    let others: Vec<_> = exchanges
        .iter()
        .filter(|it| !is_named(it))
        .cloned()
        .collect();
    let missed = missed_request(&others, record_command)?;
    let status = match is_vouched && exchanges.iter().any(is_other_body) {
        true => Status::Fail,
        false => Status::Warn,
    };
    let finding = FIXTURE.finding(
        status,
        format!("the call reported success, although {missed}"),
    );
    Some(finding.detail(declarations(exchanges)))
}

/// The lines of `smoke.toml` that would declare the hosts that were refused, if any were.
pub fn declarations(exchanges: &[Exchange]) -> String {
    let (mut names, mut tables) = (Vec::new(), Vec::new());
    for exchange in exchanges {
        let Outcome::UndeclaredHost(host) = &exchange.outcome else {
            continue;
        };
        let is_tls = exchange.request.starts_with("CONNECT") && !exchange.request.ends_with(":80");
        let url = toml::Value::from(format!(
            "{}://{host}",
            if is_tls { "https" } else { "http" }
        ));
        let labels = host.split(|next: char| !next.is_ascii_alphanumeric());
        let name =
            Vec::from_iter(labels.filter(|it| !["", "api", "www", "com"].contains(it))).join("-");
        let name = if name.is_empty() {
            "api".to_owned()
        } else {
            name
        };
        if !names.contains(&name) && names.len() < 5 {
            tables.push(format!("[upstream.{name}]\nurl = {url}\nfixtures = \"fixtures/{name}\"  # or openapi = \"FILE\"\n"));
            names.push(name);
        }
    }
    match tables.is_empty() {
        true => String::new(),
        false => format!(
            "to declare it, add to smoke.toml:\n{}and to its [[server]]:\nupstream = {}",
            tables.concat(),
            toml::Value::from(names)
        ),
    }
}

/// Writes the fixtures of a run in `record` mode.
pub async fn save_recording(upstreams: &Upstreams) -> Vec<Finding> {
    let Saved { files, kept } = match upstreams.save_recording() {
        Ok(saved) => saved,
        Err(error) => return vec![unusable(&error)],
    };
    let mut findings = vec![FIXTURE.pass(format!("recorded {}", count(files.len(), "fixture")))];
    findings.extend(kept.iter().map(|(path, status)| {
        let path = path.display();
        FIXTURE.warn(format!("{path} was not replaced, since the service now answers {status}; delete it to record that"))
    }));
    for unseen in upstreams.unseen().await {
        if let Unseen::NotIntercepted { upstream } = unseen {
            findings.push(INTERCEPT.skip(format!(
                "nothing was recorded for `{upstream}`, since no request for it came to the proxy; \
                 if the server does call it, read the base URL from a variable and name it in `env`"
            )));
        }
    }
    findings
}
