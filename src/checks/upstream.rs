//! A server's requests to its upstreams, and what was recorded of them.

use serde_json::Value;

use super::trace::Setting;
use crate::config::Upstream;
use crate::outcome::catalogue::upstream::{CREDENTIAL, DESCRIPTION, FIXTURE, INTERCEPT, REQUEST};
use crate::outcome::{Finding, Status, ToolReport};
use crate::pattern::compiled;
use crate::text::{count, excerpt, unused};
use crate::upstream::{Exchange, Objection, Outcome, Saved, Unseen, UpstreamError, Upstreams};

pub fn unusable(error: &UpstreamError) -> Finding {
    match error {
        UpstreamError::InvalidDescription { .. } => DESCRIPTION.fail(error.to_string()),
        _ => FIXTURE.fail(error.to_string()),
    }
}

/// What the description has against the requests of a call, however the call ended.
/// `generated` are its arguments, where we chose them.
pub fn against_description(exchanges: &[Exchange], generated: Option<&Value>) -> Vec<Finding> {
    let gave_a_path = generated
        .map(Value::to_string)
        .is_some_and(|it| it.contains('/') || it.contains("{tmp}"));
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
            // A path or a URL that we gave for an id is our slip, not the server's.
            Objection::NoOperation { .. } if gave_a_path && operation.contains("//") => continue,
            Objection::Unusable(_) => DESCRIPTION.warn(format!("the description of `{name}` cannot answer {operation}: {objection}")),
            Objection::NoCredential(place) => CREDENTIAL.warn(format!(
                "{operation} of `{name}` needs a credential in {place}, and none was sent; a dummy in `env` will do"
            )),
            Objection::Undeclared(_) => REQUEST.warn(format!("{operation} of `{name}` was sent a field that it may ignore: {objection}")),
            _ if exchange.is_made_up() => REQUEST.warn(format!(
                "{operation} of `{name}` was answered, but its values were not sent as described: {objection}"
            )),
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
    let missed = worst_first.find(|it| it.outcome == Outcome::NoFixture)?;
    let (upstream, request) = (&missed.upstream, &missed.request);
    let nearest = missed
        .matching
        .objection
        .as_ref()
        .map(|it| format!(" ({it})"))
        .unwrap_or_default();
    Some(format!(
        "`{upstream}` has no fixture for {request}{nearest}; record it with `{record_command}`"
    ))
}

fn is_other_body(exchange: &Exchange) -> bool {
    let objection = exchange.matching.objection.as_ref();
    objection.is_some_and(Objection::is_other_body)
}

/// For a call that reported success although one of its requests was not served.
pub fn despite_a_miss(
    exchanges: &[Exchange],
    is_vouched: bool,
    record_command: &str,
) -> Option<Finding> {
    // A description answers any body that it allows, but the user has pinned the right one.
    let unpinned = exchanges.iter().filter(|_| is_vouched).find_map(|exchange| {
        let (name, request) = (&exchange.upstream, &exchange.request);
        let nearest = exchange.matching.other_body.as_ref()?;
        Some(FIXTURE.fail(format!(
            "the call reported success, although its {request} to `{name}` has a body that no fixture pins ({nearest}); if that body is right, add a fixture for it"
        )))
    });
    if unpinned.is_some() {
        return unpinned;
    }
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
    Some(FIXTURE.finding(
        status,
        format!("the call reported success, although {missed}"),
    ))
}

/// The lines of `smoke.toml` that would declare the host of a request, if it is undeclared.
pub fn declaration(setting: &Setting, exchange: &Exchange) -> Option<String> {
    Some(lines_for(
        setting,
        &exchange.undeclared_origin()?,
        &exchange.request,
    ))
}

/// The same for a host that an error names, if it names one.
pub fn declaration_in(setting: &Setting, error: &str) -> String {
    let named = compiled!(
        r"(?:(https?)://|ENOTFOUND |EAI_AGAIN |host='|lookup )([A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+(?::[0-9]+)?)"
    );
    let lines = named.captures(error).map(|it| {
        let scheme = it.get(1).map_or("https", |it| it.as_str());
        lines_for(setting, &format!("{scheme}://{}", &it[2]), error)
    });
    lines.unwrap_or_default()
}

/// `seen` may show the whole URL, which chooses among the tables of one origin.
fn lines_for(setting: &Setting, origin: &str, seen: &str) -> String {
    let listing = |name: &str| {
        let name = toml::Value::from(name);
        match setting.upstreams.is_empty() {
            true => format!("to declare it, give the server `upstream = [{name}]` in smoke.toml"),
            false => format!("to declare it, add {name} to the server's `upstream` in smoke.toml"),
        }
    };
    let tables = &setting.upstream_tables;
    let same = (tables.iter()).filter(|it| it.url.origin().ascii_serialization() == origin);
    let nearest = same.max_by_key(|it| {
        let base = it.url.as_str().trim_end_matches('/');
        seen.contains(base).then_some(base.len())
    });
    let record = setting.record_command();
    if let Some(Upstream {
        name,
        fixtures,
        openapi,
        ..
    }) = nearest
    {
        return match fixtures.is_some() || openapi.is_some() {
            true => listing(name),
            false => format!(
                "{}, and give [upstream.{name}] `fixtures` or `openapi`; with neither, the real host is asked",
                listing(name)
            ),
        };
    }
    let labels = origin.split(|next: char| !next.is_ascii_alphanumeric());
    let labels = labels
        .skip(1)
        .filter(|it| !["", "api", "www", "com"].contains(it));
    let name = Vec::from_iter(labels).join("-");
    let name = unused(if name.is_empty() { "api" } else { &name }, |name| {
        tables.iter().any(|it| it.name == name)
    });
    format!(
        "{}, and add:\n[upstream.{name}]\nurl = {}\nfixtures = \"fixtures/{name}\"  # fill it with `{record}`, or give openapi = \"FILE\"",
        listing(&name),
        toml::Value::from(origin)
    )
}

/// Adds the operations that a call used to the account of its tool.
pub fn with_operations(mut tool: ToolReport, exchanges: &[Exchange]) -> ToolReport {
    tool.add_operations(
        exchanges
            .iter()
            .filter_map(Exchange::operation)
            .map(|it| excerpt(it, 200)),
    );
    tool.made_up = exchanges.iter().any(Exchange::is_made_up);
    tool
}

/// The skip for traffic that did not come through the proxy.
pub fn unreached(message: String) -> Finding {
    unreached_on(std::env::consts::OS, message)
}

fn unreached_on(os: &str, mut message: String) -> Finding {
    if os == "macos" {
        message += "; on macOS, interception cannot reach Go and Rust, which take their CAs from the keychain";
    }
    INTERCEPT.skip(message)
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
            findings.push(unreached(format!(
                "nothing was recorded for `{upstream}`, since no request for it came to the proxy; \
                 if the server does call it, read the base URL from a variable and name it in `env`"
            )));
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_our_own_argument_broke_is_no_warning() {
        let mut exchange = Exchange {
            upstream: "api".into(),
            mode: crate::upstream::Mode::StandIn,
            request: "GET /hooks/https://example.com/".into(),
            body: Default::default(),
            outcome: Outcome::Answered(404),
            matching: Default::default(),
        };
        exchange.matching.objection = Some(Objection::NoOperation { nearest: None });
        let warnings =
            |generated| against_description(std::slice::from_ref(&exchange), generated).len();
        let [url, word] = ["https://example.com/", "test"].map(Value::from);
        assert_eq!([Some(&url), Some(&word), None].map(warnings), [0, 1, 1]);
    }

    #[test]
    fn only_on_macos_are_go_and_rust_said_to_be_out_of_reach() {
        let [macos, linux] = ["macos", "linux"].map(|os| unreached_on(os, "not seen".into()));
        assert_eq!(linux, INTERCEPT.skip("not seen"));
        assert_eq!((macos.status, &macos.id), (linux.status, &linux.id));
        let limit = "not seen; on macOS, interception cannot reach Go and Rust";
        assert!(macos.message.starts_with(limit), "{}", macos.message);
    }

    #[test]
    fn a_host_is_declared_only_where_the_error_names_one() {
        for (error, url) in [
            (
                "getaddrinfo ENOTFOUND api.tides.test",
                "https://api.tides.test",
            ),
            (
                "Get \"http://tides.test:81/a?b\": no such host",
                "http://tides.test:81",
            ),
        ] {
            let lines = declaration_in(&Setting::default(), error);
            let table: toml::Table = lines.split_once('\n').unwrap().1.parse().unwrap();
            let declared = table["upstream"]
                .as_table()
                .unwrap()
                .values()
                .next()
                .unwrap();
            assert_eq!(declared["url"].as_str(), Some(url));
        }
        assert_eq!(declaration_in(&Setting::default(), "fetch failed"), "");
    }

    #[test]
    fn a_declaration_repeats_no_table_and_no_key() {
        let table = |name: &str, path: &str| Upstream {
            name: name.into(),
            url: format!("https://api.tides.com{path}").parse().unwrap(),
            env: None,
            fixtures: Some(name.into()),
            openapi: None,
            health: String::new(),
        };
        let mut setting = Setting {
            upstream_tables: [table("all", ""), table("new", "/v2"), table("tides", "/v1")].into(),
            ..Setting::default()
        };
        assert_eq!(
            lines_for(
                &setting,
                "https://api.tides.com",
                "GET https://api.tides.com/v2/port"
            ),
            "to declare it, give the server `upstream = [\"new\"]` in smoke.toml"
        );
        setting.upstreams.push(table("all", "").url);
        let lines = lines_for(&setting, "https://www.tides.com", "");
        let opening = "to declare it, add \"tides-2\" to the server's `upstream` in smoke.toml, and add:\n[upstream.tides-2]\n";
        assert!(lines.starts_with(opening), "{lines}");
    }
}
