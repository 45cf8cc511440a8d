//! The `--deep` probes: requests that a sound server refuses, ignores or copes with.

mod http;
mod malformed;
mod revisions;

use serde_json::{Value, json};

use super::definition::name_of;
use super::exam::Exam;
use crate::config::CallPolicy;
use crate::mcp::client::{Failure, HttpFailure, Reply, brief};
use crate::mcp::{code, meta};
use crate::outcome::catalogue::{Check, server};
use crate::schema;

const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

/// Whether the server said no, in any of the ways open to it.
fn is_refusal(reply: &Reply) -> bool {
    match reply {
        Ok(result) => result["isError"] == true,
        Err(Failure::Http(HttpFailure::Status { status, .. })) => status.is_client_error(),
        Err(failure) => matches!(failure, Failure::Error(_)),
    }
}

impl Exam<'_> {
    pub async fn probe(&mut self) {
        self.probe_unknown_method().await;
        self.probe_tools().await;
        self.probe_ids().await;
        if self.is_modern() {
            self.probe_subscription().await;
            self.probe_meta().await;
        } else {
            self.probe_ping().await;
        }
        self.probe_notification().await;
        self.probe_malformed().await;
        self.probe_http().await;
        self.probe_revisions().await;
    }

    /// A request without side effects that every server of this era answers.
    fn harmless_method(&self) -> &'static str {
        match self.capability("tools") {
            _ if self.is_modern() => "server/discover",
            Some(_) => "tools/list",
            None => "ping",
        }
    }

    /// Judges the reply to a request that ought to be refused.
    async fn expect_refusal(&mut self, check: &Check, subject: &str, request: &str, reply: Reply) {
        let finding = match &reply {
            _ if is_refusal(&reply) => check.pass(format!("refuses {request}")),
            Ok(result) => check
                .warn(format!("the server reports success for {request}"))
                .detail(format!("got {}", brief(result))),
            Err(failure) => return self.report(check, subject, request, failure).await,
        };
        self.findings.push(finding.about(subject));
    }

    async fn probe_unknown_method(&mut self) {
        let check = &server::UNKNOWN_METHOD;
        let Some(reply) = self.ask("mcp-smoke/no-such-method", json!({})).await else {
            return;
        };
        let usual: &[i64] = if self.is_modern() {
            &[code::METHOD_NOT_FOUND]
        } else {
            &[code::METHOD_NOT_FOUND, code::INVALID_PARAMS]
        };
        match reply {
            Err(Failure::Error(error)) if !usual.contains(&error.code) => {
                let message = format!("an unknown method gets error {}, not -32601", error.code);
                self.findings
                    .push(check.warn(message).detail(error.to_string()));
            }
            reply => {
                self.expect_refusal(check, "", "an unknown method", reply)
                    .await
            }
        }
    }

    async fn probe_tools(&mut self) {
        if self.run.call == CallPolicy::None || self.capability("tools").is_none() {
            return;
        }
        let params = json!({"name": "mcp_smoke_no_such_tool", "arguments": {}});
        if let Some(reply) = self.ask("tools/call", params).await {
            self.expect_refusal(
                &server::UNKNOWN_TOOL,
                "",
                "a call to an unknown tool",
                reply,
            )
            .await;
        }
        let called = std::mem::take(&mut self.called);
        for call in &called {
            if let Some(bad) = schema::invalid_arguments(
                &call.tool["inputSchema"],
                &call.schemas.input,
                &call.arguments,
            ) && let Some(attempt) = self.attempt(&call.tool, &bad).await
            {
                let request = format!("a call with the invalid arguments {}", brief(&bad));
                self.expect_refusal(
                    &server::BAD_ARGUMENTS,
                    name_of(&call.tool),
                    &request,
                    attempt.reply,
                )
                .await;
            }
        }
        self.called = called;
    }

    async fn probe_ids(&mut self) {
        let method = self.harmless_method();
        let rounds = [
            ("a request with a string id", Some("smoke-id"), 1),
            ("each of three pipelined requests", None, 3),
        ];
        for (request, id, copies) in rounds {
            let Some(session) = self.live().await else {
                return;
            };
            let mut requests: Vec<_> = (0..copies)
                .map(|_| session.compose(method, json!({})))
                .collect();
            if let Some(id) = id {
                requests[0]["id"] = id.into();
            }
            let mut failure = None;
            for ticket in session.send_together(&requests) {
                match session.reply(ticket).await {
                    Ok(_) => {}
                    // The method's own failure is reported elsewhere.
                    Err(Failure::Error(error))
                        if ![code::INVALID_REQUEST, code::PARSE_ERROR].contains(&error.code) => {}
                    Err(other) => {
                        failure = Some(other);
                        break;
                    }
                }
            }
            self.note_anomalies(request);
            match failure {
                Some(failure) => self.report(&server::IDS, "", request, &failure).await,
                None => self
                    .findings
                    .push(server::IDS.pass(format!("answers {request}"))),
            }
        }
    }

    async fn probe_ping(&mut self) {
        match self.ask("ping", json!({})).await {
            Some(Ok(_)) => self.findings.push(server::PING.pass("answers ping")),
            Some(Err(Failure::Error(error))) => {
                let message =
                    "ping gets an error, so clients that use it as a keep-alive disconnect";
                self.findings
                    .push(server::PING.warn(message).detail(error.to_string()));
            }
            Some(Err(failure)) => self.report(&server::PING, "", "ping", &failure).await,
            None => {}
        }
    }

    async fn probe_meta(&mut self) {
        let method = if self.capability("tools").is_some() {
            "tools/list"
        } else {
            "server/discover"
        };
        for lacks_all in [false, true] {
            // Servers that serve both eras know which is meant only after a good request.
            self.ask("server/discover", json!({})).await;
            let Some(session) = self.live().await else {
                return;
            };
            let mut request = session.compose(method, json!({}));
            let (holder, key) = match lacks_all {
                true => (&mut request["params"], "_meta"),
                false => (&mut request["params"]["_meta"], meta::CLIENT_CAPABILITIES),
            };
            holder.as_object_mut().map(|fields| fields.remove(key));
            let ticket = session.send_out_of_era(&request);
            let reply = session.reply(ticket).await;
            self.note_anomalies("");
            if lacks_all && !is_refusal(&reply) && reply.is_ok() {
                self.if_modern_only = Some(server::META.warn(
                    "the server serves a request with no _meta, although it has no legacy era",
                ));
            } else {
                self.expect_refusal(
                    &server::META,
                    "",
                    &format!("a request without {key}"),
                    reply,
                )
                .await;
            }
        }
    }

    async fn probe_subscription(&mut self) {
        let check = &server::SUBSCRIPTION;
        let filter: serde_json::Map<_, _> = ["tools", "prompts", "resources"]
            .into_iter()
            .filter(|name| {
                self.capability(name)
                    .is_some_and(|capability| capability["listChanged"] == true)
            })
            .map(|name| (format!("{name}ListChanged"), Value::Bool(true)))
            .collect();
        let Some(session) = self.live().await.filter(|_| !filter.is_empty()) else {
            return;
        };
        let request = session.compose("subscriptions/listen", json!({"notifications": filter}));
        let ticket = session.send(&request, None);
        let answer = session.notification(ACKNOWLEDGED, ticket).await;
        if session.http().is_none() {
            let _ = session
                .notify(
                    "notifications/cancelled",
                    Some(json!({"requestId": request["id"]})),
                )
                .await;
        }
        self.note_anomalies("");
        let finding = match answer {
            Ok(first) if first["params"]["_meta"][meta::SUBSCRIPTION_ID] == request["id"] => {
                check.pass("acknowledges a subscription")
            }
            Ok(first) => check
                .fail(format!(
                    "subscriptions/listen was not acknowledged with its id {} in _meta.{}",
                    request["id"],
                    meta::SUBSCRIPTION_ID
                ))
                .detail(format!("got {}", brief(&first))),
            Err(Failure::Error(error)) => check
                .warn("the server declares listChanged, but refuses subscriptions/listen")
                .detail(error.to_string()),
            Err(failure) => {
                return self
                    .report(check, "", "subscriptions/listen", &failure)
                    .await;
            }
        };
        self.findings.push(finding);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_breakdown_is_no_refusal() {
        let status = |code: u16| {
            Err(Failure::Http(HttpFailure::Status {
                status: code.try_into().unwrap(),
                evidence: String::new(),
            }))
        };
        assert!(is_refusal(&status(400)) && is_refusal(&Ok(json!({"isError": true}))));
        for reply in [status(500), Ok(json!({})), Err(Failure::TimedOut)] {
            assert!(!is_refusal(&reply), "{reply:?}");
        }
    }
}
