//! Reads one resource and gets one prompt.

use serde_json::{Map, Value, json};

use super::attempt::{Asked, INPUT_REQUIRED};
use super::exam::Exam;
use super::policy::Source;
use crate::config::CallPolicy;
use crate::json::items;
use crate::mcp::code;
use crate::outcome::catalogue::{Check, server};
use crate::schema::{self, Hints, Schema};

impl Exam<'_> {
    pub async fn read_content(&mut self) {
        if self.run.call == CallPolicy::None {
            return;
        }
        if let Some(uri) = self
            .listed("resources/list")
            .first()
            .and_then(|resource| resource["uri"].as_str())
        {
            let uri = uri.to_owned();
            self.fetch(
                &server::RESOURCE,
                "resources/read",
                &uri,
                json!({"uri": uri}),
                false,
            )
            .await;
        }
        let simplest = self
            .listed("prompts/list")
            .iter()
            .min_by_key(|prompt| required_arguments(prompt).len());
        if let Some(prompt) = simplest.cloned()
            && let Some(name) = prompt["name"].as_str()
        {
            let params = json!({"name": name, "arguments": prompt_arguments(&prompt)});
            self.fetch(
                &server::PROMPT,
                "prompts/get",
                name,
                params,
                !required_arguments(&prompt).is_empty(),
            )
            .await;
        }
    }

    async fn fetch(
        &mut self,
        check: &Check,
        method: &str,
        subject: &str,
        params: Value,
        is_guess: bool,
    ) {
        let Some(attempt) = self.attempt_request(method, &params, subject, None).await else {
            return;
        };
        let finding = match (attempt.error_text(), &attempt.reply) {
            (Some(text), _) => {
                let asked = Asked {
                    check,
                    output_schema: &Value::Null,
                    source: Source::Generated,
                    takes_arguments: is_guess
                        && attempt.error_code() != Some(code::METHOD_NOT_FOUND),
                    vouch_hint: "put an example in their descriptions",
                };
                self.judge_error(asked, &attempt, &text).await
            }
            (None, Err(failure)) => self.judge_silence(check, method, &attempt, failure).await,
            (None, Ok(result)) if result["resultType"] == "input_required" => {
                check.skip(INPUT_REQUIRED)
            }
            (None, Ok(_)) => check.pass(format!("{method} succeeded")),
        };
        self.findings.push(finding.about(subject));
    }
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
