//! Resources, templates and prompts, and the methods that a server declares around them.

use std::collections::HashSet;
use std::path::PathBuf;

use serde_json::{Map, Value, json};

use crate::checks::drive::{Driver, attempt};
use crate::checks::trace::{Entry, Reading, Request};
use crate::config::CallPolicy;
use crate::json::items;
use crate::mcp::lists::{List, PROMPTS, RESOURCES, TEMPLATES};
use crate::pattern::compiled;
use crate::schema::{self, Hints, Schema};

/// Of each list.
const MOST_READ: usize = 50;

/// The user interfaces that tools name under the MCP Apps extension. A server need not list them.
pub async fn read_interfaces(server: &mut Driver<'_>) -> Option<()> {
    let tools = server
        .trace
        .tools()
        .filter(|_| server.run.call != Some(CallPolicy::None))?;
    let mut seen = HashSet::new();
    let named = tools.iter().filter_map(|tool| {
        let meta = &tool.definition["_meta"];
        let uri = meta["ui"]["resourceUri"]
            .as_str()
            .or(meta["ui/resourceUri"].as_str())?;
        seen.insert(uri)
            .then(|| Request::new("resources/read", &tool.name, json!({"uri": uri})))
    });
    for request in Vec::from_iter(named.take(MOST_READ)) {
        ask(server, Reading::Interface, request, Value::Null).await?;
    }
    Some(())
}

pub async fn read(server: &mut Driver<'_>) -> Option<()> {
    if server.run.call == Some(CallPolicy::None) {
        return None;
    }
    let mut to_complete = Vec::new();
    for (uri, _) in first_of(server, RESOURCES) {
        if server.live_process().await?.arguments.is_private(&uri) {
            continue;
        }
        let request = Request::new("resources/read", &uri, json!({"uri": uri}));
        ask(server, Reading::Resource, request, Value::Null).await?;
    }
    for (name, prompt) in first_of(server, PROMPTS) {
        let required = items(&prompt["arguments"]).filter(|argument| argument["required"] == true);
        let described = required
            .filter_map(|argument| Some((argument["name"].as_str()?, &argument["description"])));
        let arguments = made_up(server, described).await?;
        let request = Request::new(
            "prompts/get",
            &name,
            json!({"name": name, "arguments": arguments}),
        );
        ask(server, Reading::Prompt, request, arguments).await?;
        let first = prompt["arguments"][0]["name"].as_str();
        to_complete.extend(first.map(|first| {
            (
                json!({"type": "ref/prompt", "name": name}),
                first.to_owned(),
            )
        }));
    }
    for (text, template) in first_of(server, TEMPLATES) {
        let expression = compiled!(r"\{([+#./;?&]?)(\w[\w.]*)[^}]*\}");
        let names = Vec::from_iter(
            expression
                .captures_iter(&text)
                .filter_map(|found| Some(found.get(2)?.as_str())),
        );
        let values = made_up(
            server,
            names.iter().map(|name| (*name, &template["description"])),
        )
        .await?;
        let uri = expression.replace_all(&text, |found: &regex::Captures| {
            let value = values[&found[2]].as_str().unwrap_or_default();
            let value = percent_encoding::utf8_percent_encode(value, NOT_IN_A_SEGMENT);
            match &found[1] {
                "" | "+" => value.to_string(),
                "/" | "." => format!("{}{value}", &found[1]),
                _ => String::new(),
            }
        });
        let request = Request::new("resources/read", &text, json!({"uri": uri}));
        ask(server, Reading::Template, request, values).await?;
        to_complete.extend(names.first().map(|first| {
            (
                json!({"type": "ref/resource", "uri": text}),
                first.to_string(),
            )
        }));
    }
    for (method, params) in declared_requests(server, to_complete) {
        ask(
            server,
            Reading::Declared,
            Request::new(method, method, params.clone()),
            params,
        )
        .await?;
    }
    Some(())
}

async fn ask(server: &mut Driver<'_>, of: Reading, request: Request, values: Value) -> Option<()> {
    let attempt = Box::new(attempt::make(server, request).await?);
    server.note(Entry::Read {
        of,
        values,
        attempt,
    });
    Some(())
}

const NOT_IN_A_SEGMENT: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_');

/// The items that are read, each with its name or URI.
fn first_of(server: &Driver, list: List) -> Vec<(String, Value)> {
    let listed = server.trace.listed(list).unwrap_or_default();
    let named = listed
        .iter()
        .filter_map(|item| Some((item[list.key].as_str()?.to_owned(), item.clone())));
    named.take(MOST_READ).collect()
}

/// Requests for the optional methods that the server says that it has.
fn declared_requests(
    server: &Driver,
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
        .is_some_and(|resources| resources["subscribe"] == true)
        && let Some((uri, _)) = first_of(server, RESOURCES).first()
    {
        requests.extend(
            ["resources/subscribe", "resources/unsubscribe"]
                .map(|method| (method, json!({"uri": uri}))),
        );
    }
    if server.capability("logging").is_some() {
        requests.push(("logging/setLevel", json!({"level": "debug"})));
    }
    requests
}

/// A string for each name, as its description suggests. A path is never one of the user's.
async fn made_up<'a>(
    server: &mut Driver<'_>,
    described: impl Iterator<Item = (&'a str, &'a Value)>,
) -> Option<Value> {
    let scratch = PathBuf::from(attempt::prepare(server, None, false).await?.tmp.path());
    let string = |about: &Value| json!({"type": "string", "description": about.as_str().unwrap_or_default()});
    let properties: Map<_, _> = described
        .map(|(name, about)| (name.to_owned(), string(about)))
        .collect();
    let takes = json!({"type": "object", "required": Vec::from_iter(properties.keys()), "properties": properties});
    let built = schema::off_thread(move || {
        let hints = Hints {
            tool_name: "",
            description: "",
            read_only: false,
            scratch: &scratch,
        };
        schema::arguments(&takes, &Schema::compile(&takes).ok()?, &hints).ok()
    });
    Some(built.await.unwrap_or_else(|| json!({})))
}
