//! Reads one resource and gets one prompt.

use serde_json::{Map, Value, json};

use super::attempt::{self, Asked};
use super::driver::Driver;
use super::policy::Source;
use crate::config::CallPolicy;
use crate::json::items;
use crate::mcp::code;
use crate::outcome::catalogue::Check;
use crate::outcome::catalogue::server::{PROMPT, RESOURCE};
use crate::schema::{self, Hints, Schema};

pub async fn read(server: &mut Driver<'_>) {
    if server.run.call == CallPolicy::None {
        return;
    }
    if let Some(resource) = server.listed("resources/list").first().cloned()
        && let Some(uri) = resource["uri"].as_str()
    {
        fetch(
            server,
            &RESOURCE,
            "resources/read",
            uri,
            json!({"uri": uri}),
        )
        .await;
    }
    let prompts = server.listed("prompts/list").iter();
    if let Some(prompt) = prompts
        .min_by_key(|it| required_arguments(it).len())
        .cloned()
        && let Some(name) = prompt["name"].as_str()
    {
        let params = json!({"name": name, "arguments": prompt_arguments(&prompt)});
        fetch(server, &PROMPT, "prompts/get", name, params).await;
    }
}

async fn fetch(server: &mut Driver<'_>, check: &Check, method: &str, subject: &str, params: Value) {
    let Some(attempt) = attempt::request(server, method, &params, subject, None).await else {
        return;
    };
    let is_guess = params["arguments"]
        .as_object()
        .is_some_and(|it| !it.is_empty());
    let asked = Asked {
        check,
        request: method,
        output_schema: &Value::Null,
        source: Source::Generated,
        takes_arguments: is_guess && attempt.error_code() != Some(code::METHOD_NOT_FOUND),
        vouch_hint: "put an example in their descriptions",
    };
    let verdict = attempt.success(server.run, &asked).err();
    let verdict = verdict.unwrap_or_else(|| check.pass(format!("{method} succeeded")));
    server.add([verdict.about(subject)]);
}

/// Each as the schema of a string, by name.
fn required_arguments(prompt: &Value) -> Map<String, Value> {
    let all = items(&prompt["arguments"]);
    all.filter(|argument| argument["required"] == true)
        .filter_map(|argument| {
            let description = argument["description"].as_str().unwrap_or_default();
            Some((
                argument["name"].as_str()?.to_owned(),
                json!({"type": "string", "description": description}),
            ))
        })
        .collect()
}

fn prompt_arguments(prompt: &Value) -> Value {
    let properties = required_arguments(prompt);
    let takes = json!({"type": "object", "required": properties.keys().collect::<Vec<_>>(), "properties": properties});
    let hints = Hints {
        tool_name: "",
        description: "",
        read_only: true,
        scratch: ".".as_ref(),
    };
    let built = Schema::compile(&takes)
        .ok()
        .and_then(|compiled| schema::arguments(&takes, &compiled, &hints).ok());
    built.unwrap_or_else(|| json!({}))
}
