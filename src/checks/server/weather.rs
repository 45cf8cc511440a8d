//! How a server copes when its upstream misbehaves.

use serde_json::Value;

use super::definition::name_of;
use super::exam::Exam;
use super::{call_error, failure, output, signs};
use crate::mcp::client::{Endpoint, HttpEndpoint, brief};
use crate::outcome::Status;
use crate::outcome::catalogue::upstream::WEATHER;
use crate::upstream::{Outcome, Weather};

impl Exam<'_> {
    pub async fn meet_bad_weather(&mut self) {
        let upstreams = self.run.upstreams;
        let called = std::mem::take(&mut self.called);
        let dependent: Vec<_> = called
            .iter()
            .filter_map(|call| Some((call, call.upstream_result.as_ref()?)))
            .collect();
        let is_ours = !matches!(
            self.run.endpoint,
            Endpoint::Http(HttpEndpoint { command: None, .. })
        );
        if !upstreams.has_stand_in() || dependent.is_empty() || !is_ours {
            return;
        }
        // A fresh process has nothing in its cache.
        self.close().await;
        if self.live().await.is_none() {
            return;
        }
        for weather in Weather::ALL {
            for (call, healthy) in &dependent {
                // A restart may need the upstream.
                upstreams.set_weather(None);
                self.live().await;
                upstreams.set_weather(Some(weather));
                let Some(attempt) = self.attempt(&call.tool, &call.arguments).await else {
                    continue;
                };
                if !attempt
                    .exchanges
                    .iter()
                    .any(|exchange| exchange.outcome == Outcome::Weather)
                {
                    continue;
                }
                let declared = &call.tool["outputSchema"];
                let finding = match (attempt.error_text(), &attempt.reply) {
                    (Some(text), _) => {
                        let stderr = self.stderr_since(attempt.stderr_mark).await;
                        if [&text, &stderr].iter().any(|text| signs::output_validation_failed(text, declared)) {
                            let message = format!("after {weather} from its upstream, the result broke the tool's own outputSchema");
                            WEATHER.fail(message).detail(text).output("stderr", &stderr)
                        } else {
                            WEATHER.pass(format!("reports {weather} from its upstream as an error"))
                        }
                    }
                    (None, Err(failure)) => {
                        let request = format!("a call that met {weather} from its upstream");
                        let stderr = self.stderr_since(attempt.stderr_mark).await;
                        let finding = failure::of_request(self.run, &WEATHER, &request, failure);
                        finding.detail(call_error::traffic(&attempt.exchanges)).output("stderr", &stderr)
                    }
                    (None, Ok(result)) if result == *healthy && has_data(result) => WEATHER.pass(format!("gives its usual result despite {weather}")),
                    (None, Ok(result)) => match output::judge(declared, call.schemas.output.as_ref(), result) {
                        broken if broken.status == Status::Fail => {
                            WEATHER.fail(format!("after {weather} from its upstream, {}", broken.message)).detail(broken.detail)
                        }
                        _ => WEATHER
                            .warn(format!("after {weather} from its upstream, the tool reports success with no data; return an error result"))
                            .detail(format!("got {}", brief(result))),
                    },
                };
                self.findings.push(finding.about(name_of(&call.tool)));
            }
        }
        upstreams.set_weather(None);
    }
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
