//! Requests that take more than one message: for input, for a kept state, or after a lost stream.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::Session;
use crate::json::entries;
use crate::mcp::Era;
use crate::mcp::client::{Failure, HttpFailure, Reply};

/// Of retries that bring nothing but the server's own state.
const MOST_IDLE_ROUNDS: u32 = 10;
const IDLE_PAUSE: Duration = Duration::from_millis(20);

impl Session {
    /// The final reply to `request`, whose first was `reply`. Forms are filled from
    /// [`Session::answers`]. Only with `may_repeat` is it sent again when its fate is unknown.
    pub async fn finish(
        &mut self,
        request: &Value,
        mut reply: Reply,
        input_schema: Option<&Value>,
        mut may_repeat: bool,
    ) -> Reply {
        let (mut retried, mut idle_rounds) = (None, 0);
        loop {
            match &reply {
                _ if self.revision.era() == Era::Legacy => return reply,
                Err(Failure::Http(HttpFailure::Dropped)) if may_repeat => {
                    (may_repeat, self.gave_up) = (false, false);
                }
                Ok(result) if result["resultType"] == "input_required" && takes_input(request) => {
                    let Some(responses) = self.responses(&result["inputRequests"]) else {
                        return reply;
                    };
                    let state = result.get("requestState");
                    let next = retried.insert(request.clone());
                    if !responses.is_empty() {
                        next["params"]["inputResponses"] = responses.into();
                    } else if state.is_some() && idle_rounds < MOST_IDLE_ROUNDS {
                        tokio::time::sleep(IDLE_PAUSE * idle_rounds).await;
                        idle_rounds += 1;
                    } else {
                        return reply;
                    }
                    if let Some(state) = state {
                        next["params"]["requestState"] = state.clone();
                    }
                }
                _ => return reply,
            }
            let next = retried.get_or_insert_with(|| request.clone());
            self.last_id += 1;
            next["id"] = self.last_id.into();
            if let Some(token) = next.pointer_mut("/params/_meta/progressToken") {
                *token = self.last_id.into();
            }
            let ticket = self.send(next, input_schema);
            reply = self.reply(ticket).await;
        }
    }

    fn responses(&mut self, requests: &Value) -> Option<Map<String, Value>> {
        entries(requests)
            .map(|(key, request)| Some((key.clone(), self.fill_form(request)?)))
            .collect()
    }

    /// The result for the server's request, if that is a form and an answer is left.
    pub(super) fn fill_form(&mut self, request: &Value) -> Option<Value> {
        let is_form =
            request["method"] == "elicitation/create" && request["params"]["mode"] != "url";
        let content = is_form.then(|| self.answers.pop_front())??;
        Some(json!({"action": "accept", "content": content}))
    }

    pub(in crate::mcp::client) fn capabilities(&self) -> Value {
        if self.elicits {
            json!({"elicitation": {"form": {}}})
        } else {
            json!({})
        }
    }
}

fn takes_input(request: &Value) -> bool {
    let method = request["method"].as_str();
    matches!(
        method,
        Some("tools/call" | "prompts/get" | "resources/read")
    )
}
