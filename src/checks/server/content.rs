//! Resources, templates and prompts, and the methods that a server declares around them.

use serde_json::{Map, Value, json};

use super::ServerRun;
use super::attempt::{self, Attempt, Request};
use super::call_error::{self, Asked};
use super::driver::Driver;
use crate::checks::tool::policy::Source;
use crate::checks::upstream;
use crate::config::CallPolicy;
use crate::json::{entries, items};
use crate::mcp::code;
use crate::mcp::lists::{List, PROMPTS, RESOURCES, TEMPLATES};
use crate::outcome::Finding;
use crate::outcome::catalogue::Check;
use crate::outcome::catalogue::server::{DECLARED, PROMPT, RESOURCE, TEMPLATE};
use crate::pattern::compiled;
use crate::schema::{self, Hints, Schema};

/// Of each list.
pub const MOST_READ: usize = 50;

pub async fn read(server: &mut Driver<'_>) -> Option<()> {
    if server.run.call == Some(CallPolicy::None) {
        return None;
    }
    let mut to_complete = Vec::new();
    for (uri, _) in first_of(server, RESOURCES) {
        let attempt = ask(server, "resources/read", &uri, json!({"uri": uri})).await?;
        server.add([judge_listed(server.run, &RESOURCE, &json!({}), &attempt).about(uri)]);
    }
    for (name, prompt) in first_of(server, PROMPTS) {
        let required = items(&prompt["arguments"]).filter(|it| it["required"] == true);
        let described = required.filter_map(|it| Some((it["name"].as_str()?, &it["description"])));
        let arguments = made_up(described).await;
        let params = json!({"name": name, "arguments": arguments});
        let attempt = ask(server, "prompts/get", &name, params).await?;
        server.add([judge_listed(server.run, &PROMPT, &arguments, &attempt).about(&name)]);
        let first = prompt["arguments"][0]["name"].as_str();
        to_complete
            .extend(first.map(|it| (json!({"type": "ref/prompt", "name": name}), it.to_owned())));
    }
    for (text, template) in first_of(server, TEMPLATES) {
        let expression = compiled!(r"\{([+#./;?&]?)(\w[\w.]*)[^}]*\}");
        let names = Vec::from_iter(
            expression
                .captures_iter(&text)
                .filter_map(|it| Some(it.get(2)?.as_str())),
        );
        let values = made_up(names.iter().map(|name| (*name, &template["description"]))).await;
        let uri = expression.replace_all(&text, |found: &regex::Captures| {
            let value = values[&found[2]].as_str().unwrap_or_default();
            let value = percent_encoding::utf8_percent_encode(value, NOT_IN_A_SEGMENT);
            match &found[1] {
                "" | "+" => value.to_string(),
                "/" | "." => format!("{}{value}", &found[1]),
                _ => String::new(),
            }
        });
        let attempt = ask(server, "resources/read", &text, json!({"uri": uri})).await?;
        server.add(
            judge_guess(server.run, &TEMPLATE, "resources/read", &values, &attempt)
                .map(|it| it.about(&text)),
        );
        to_complete.extend(
            names
                .first()
                .map(|it| (json!({"type": "ref/resource", "uri": text}), it.to_string())),
        );
    }
    for (method, params) in declared_requests(server, to_complete) {
        let attempt = ask(server, method, method, params.clone()).await?;
        server.add(
            judge_guess(server.run, &DECLARED, method, &params, &attempt)
                .map(|it| it.about(method)),
        );
    }
    Some(())
}

/// Makes a request, and reports what an API's description has against those that it led to.
async fn ask(
    server: &mut Driver<'_>,
    method: &str,
    subject: &str,
    params: Value,
) -> Option<Attempt> {
    let attempt = attempt::make(server, &Request::new(method, subject, params.clone())).await?;
    let remarks = upstream::against_description(&attempt.exchanges, Some(&params));
    server.add(remarks.into_iter().map(|it| it.about(subject)));
    Some(attempt)
}

const NOT_IN_A_SEGMENT: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_');

/// The items that are read, each with its name or URI.
fn first_of(server: &mut Driver, list: List) -> Vec<(String, Value)> {
    let listed = server.listed(list.method);
    let named = listed
        .iter()
        .filter_map(|item| Some((item[list.key].as_str()?.to_owned(), item.clone())));
    named.take(MOST_READ).collect()
}

/// Requests for the optional methods that the server says that it has.
fn declared_requests(
    server: &mut Driver,
    to_complete: Vec<(Value, String)>,
) -> Vec<(&'static str, Value)> {
    let mut requests = Vec::new();
    if server.capability("completions").is_some() {
        requests.extend(to_complete.into_iter().map(|(of, name)| {
            (
                "completion/complete",
                json!({"ref": of, "argument": {"name": name, "value": ""}}),
            )
        }));
    }
    // The modern era has these in `subscriptions/listen` and in each request.
    if server.is_modern() {
        return requests;
    }
    if server
        .capability("resources")
        .is_some_and(|it| it["subscribe"] == true)
        && let Some((uri, _)) = first_of(server, RESOURCES).first()
    {
        requests.extend(
            ["resources/subscribe", "resources/unsubscribe"].map(|it| (it, json!({"uri": uri}))),
        );
    }
    if server.capability("logging").is_some() {
        requests.push(("logging/setLevel", json!({"level": "debug"})));
    }
    requests
}

pub fn asked<'a>(check: &'a Check, arguments: &'a Value, if_refused: Option<&'a str>) -> Asked<'a> {
    Asked {
        check,
        arguments,
        output_schema: &Value::Null,
        source: Source::Generated,
        if_refused,
    }
}

/// What is listed must be served, unless it refuses an argument that we made up.
fn judge_listed(run: &ServerRun, check: &Check, arguments: &Value, attempt: &Attempt) -> Finding {
    let text = attempt.error.as_deref().unwrap_or_default().to_lowercase();
    let mentions = |(name, value): (&String, &Value)| {
        [name, value.as_str().unwrap_or(name)]
            .iter()
            .any(|it| text.contains(&it.to_lowercase()))
    };
    let sounds_like_it = attempt.error_code() == Some(code::INVALID_PARAMS)
        || compiled!("valid|must be|not found|unknown|no such").is_match(&text);
    let is_missing = attempt.error_code() == Some(code::METHOD_NOT_FOUND)
        || compiled!(r"unknown prompt|prompt \S* ?not found").is_match(&text);
    let refuses_one = !is_missing && entries(arguments).any(|it| sounds_like_it || mentions(it));
    let advice = refuses_one.then_some("; put an example in their descriptions");
    let verdict = attempt.success(run, asked(check, arguments, advice)).err();
    verdict.unwrap_or_else(|| check.pass("it was served"))
}

/// A request with made-up values may be refused, but its method must exist and must not break.
fn judge_guess(
    run: &ServerRun,
    check: &Check,
    method: &str,
    values: &Value,
    attempt: &Attempt,
) -> Option<Finding> {
    if attempt.error_code() == Some(code::METHOD_NOT_FOUND) {
        return Some(check.fail(format!(
            "the server declares it, but has no {method} method"
        )));
    }
    let asked = asked(check, values, None);
    let of_error = attempt.with_error(run, asked, |evidence| {
        call_error::known_cause(evidence).map(|finding| evidence.attached_to(finding))
    });
    of_error.unwrap_or_else(|| {
        let verdict = attempt.success(run, asked).err();
        Some(verdict.unwrap_or_else(|| check.pass(format!("{method} succeeded"))))
    })
}

/// A string for each name, as its description suggests.
async fn made_up<'a>(described: impl Iterator<Item = (&'a str, &'a Value)>) -> Value {
    let string = |about: &Value| json!({"type": "string", "description": about.as_str().unwrap_or_default()});
    let properties: Map<_, _> = described
        .map(|(name, about)| (name.to_owned(), string(about)))
        .collect();
    let takes = json!({"type": "object", "required": Vec::from_iter(properties.keys()), "properties": properties});
    let built = schema::off_thread(move || {
        let hints = Hints {
            tool_name: "",
            description: "",
            read_only: true,
            scratch: ".".as_ref(),
        };
        schema::arguments(&takes, &Schema::compile(&takes).ok()?, &hints).ok()
    });
    built.await.unwrap_or_else(|| json!({}))
}
