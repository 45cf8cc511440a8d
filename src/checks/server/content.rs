//! Reads one resource and gets one prompt.

use serde_json::{Map, Value, json};

use super::call_error;
use super::exam::Exam;
use super::failure::headline;
use super::signs;
use crate::checks::catalogue::{Check, server, upstream};
use crate::config::CallPolicy;
use crate::mcp::client::Failure;
use crate::mcp::code;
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
        let upstreams = self.run.upstreams;
        let mark = upstreams.mark();
        let finding = match self.ask(method, params).await {
            None => return,
            Some(Ok(result)) if result["resultType"] == "input_required" => {
                check.skip("not verified: the result is input_required, and a test client has no input to give")
            }
            Some(Ok(_)) => check.pass(format!("{method} succeeded")),
            Some(Err(failure)) => {
                let Failure::Error(error) = &failure else {
                    return self.report(check, subject, method, &failure).await;
                };
                let said = headline(&error.message);
                if let Some(outage) = call_error::outage(&upstreams.since(mark), &upstreams.unseen().await, |_| true) {
                    outage
                } else if self.run.server.upstreams.is_empty() && signs::outage(&error.message).is_some() {
                    upstream::UNDECLARED.skip(format!("not verified: this looks like an outage ({said}); declare the upstream"))
                } else if error.code == code::MISSING_CAPABILITY || signs::needs_credentials(&error.message) {
                    check.skip(format!("not verified: {method} needs what a test client lacks: {said}"))
                } else if is_guess && error.code != code::METHOD_NOT_FOUND {
                    check.skip(format!("not verified: generated arguments ended in an error ({said}); put an example in their descriptions"))
                } else {
                    return self.report(check, subject, method, &failure).await;
                }
            }
        };
        self.findings.push(finding.about(subject));
    }
}

/// Each as the schema of a string, by name.
fn required_arguments(prompt: &Value) -> Map<String, Value> {
    let all = prompt["arguments"].as_array().into_iter().flatten();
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
