//! How a server copes when its upstream misbehaves.

use serde_json::Value;

use crate::checks::diagnose::error_text;
use crate::checks::server::attempt::Attempt;
use crate::checks::server::calling::Called;
use crate::checks::server::driver::Driver;
use crate::checks::server::{ServerRun, failure};
use crate::checks::tool::output;
use crate::mcp::client::{Endpoint, brief};
use crate::outcome::catalogue::upstream::WEATHER;
use crate::outcome::{Finding, Status};
use crate::upstream::{Fault, Outcome};

/// From the page that a stand-in sends in place of JSON.
const PAGE_TEXT: &str = "Down for maintenance";

pub async fn run(server: &mut Driver<'_>, called: &[Called]) {
    let upstreams = server.run.upstreams;
    let dependent = called
        .iter()
        .filter(|call| call.used_upstream && call.result.is_some())
        // With one upstream stood in for and another live, each repeat would write again.
        .filter(|call| !upstreams.has_live() || super::calls::can_repeat(call));
    let is_ours = !matches!(&server.run.endpoint, Endpoint::Http(http) if http.command.is_none());
    if !upstreams.has_stand_in() || dependent.clone().next().is_none() || !is_ours {
        return;
    }
    // A fresh process has nothing in its cache.
    server.close().await;
    for fault in Fault::ALL {
        for call in dependent.clone() {
            // A restart may need the upstream.
            server.live().await;
            upstreams.inject_fault(Some(fault));
            let attempt = call.again(server, &call.arguments).await;
            upstreams.inject_fault(None);
            let met_it = |it: &Attempt| {
                it.exchanges
                    .iter()
                    .any(|it| it.outcome == Outcome::InjectedFault)
            };
            if let Some(attempt) = attempt.filter(met_it) {
                let finding = judge(server.run, call, fault, &attempt).await;
                server.add([finding.about(&call.tool.name)]);
            }
        }
    }
}

async fn judge(run: &ServerRun<'_>, call: &Called, fault: Fault, attempt: &Attempt) -> Finding {
    let after = format!("after {fault} from its upstream");
    let broke_schema = |text: &str| {
        error_text::output_validation_failed(text, &call.tool.definition["outputSchema"])
    };
    let flagged = attempt.error.as_ref().filter(|_| !attempt.is_unflagged);
    match (flagged, &attempt.reply) {
        (Some(text), _) if broke_schema(text) || broke_schema(&attempt.stderr) => WEATHER
            .fail(format!(
                "{after}, the result broke the tool's own outputSchema"
            ))
            .detail(text)
            .output("stderr", &attempt.stderr),
        (Some(_), _) => WEATHER.pass(format!("reports {fault} from its upstream as an error")),
        (None, Err(failure)) => {
            let request = format!("a call that met {fault} from its upstream");
            attempt.with_evidence(failure::of_request(run, &WEATHER, &request, failure))
        }
        (None, Ok(result)) if Some(result) == call.result.as_ref() && has_data(result) => {
            WEATHER.pass(format!("gives its usual result despite {fault}"))
        }
        (None, Ok(result)) => match call.tool.judge_result(result).await {
            broken if broken.status == Status::Fail => WEATHER
                .fail(format!("{after}, {}", broken.message))
                .detail(broken.detail),
            _ if fault == Fault::NotJson && passes_text_on(call, result) => {
                WEATHER.pass("passes on a page that is not JSON, as it does any text")
            }
            _ => WEATHER
                .warn(format!(
                    "{after}, the tool reports success with no data; return an error result"
                ))
                .detail(format!("got {}", brief(result))),
        },
    }
}

/// To a tool that fetches documents, our page is as valid as any.
fn passes_text_on(call: &Called, result: &Value) -> bool {
    let usual = call.result.as_ref().map(output::text).unwrap_or_default();
    let is_json =
        serde_json::from_str::<Value>(&usual).is_ok_and(|it| it.is_object() || it.is_array());
    !is_json && output::text(result).contains(PAGE_TEXT)
}

/// An empty result is no proof of coping, even where the fixtures give an empty one too.
fn has_data(result: &Value) -> bool {
    fn is_filled(value: &Value) -> bool {
        match value {
            Value::Null => false,
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => fields.values().any(is_filled),
            Value::Bool(_) | Value::Number(_) => true,
        }
    }
    is_filled(
        result
            .get("structuredContent")
            .unwrap_or(&result["content"]),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn empty_values_are_no_data() {
        let holds = |value| has_data(&json!({"structuredContent": value, "content": [1]}));
        assert!(!holds(json!({"a": null, "b": "", "c": [], "d": {}})));
        assert!([json!("x"), json!([0]), json!({"a": 0}), json!(false)].map(holds) == [true; 4]);
        assert!(has_data(&json!({"content": [1]})));
    }
}
