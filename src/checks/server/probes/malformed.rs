//! Messages that deserve no reply. A request after each shows that the server is past it.

use serde_json::{Value, json};

use crate::checks::server::exam::Exam;
use crate::checks::server::failure;
use crate::mcp::client::{Failure, Reply, brief};
use crate::outcome::Status;
use crate::outcome::catalogue::server::{MALFORMED, NOTIFICATION};

/// Any answer, an error too, shows that the server still reads.
fn silence(reply: Reply) -> Option<Failure> {
    reply
        .err()
        .filter(|failure| !matches!(failure, Failure::Error(_)))
}

impl Exam<'_> {
    pub(super) async fn probe_notification(&mut self) {
        let method = self.harmless_method();
        let Some(session) = self.live().await else {
            return;
        };
        // Over HTTP a server may refuse what it does not know.
        let _ = session
            .notify("notifications/mcp-smoke/unknown", None)
            .await;
        let next = session.request(method, json!({})).await;
        self.note_anomalies("");
        match silence(next) {
            Some(failure) => {
                self.report(
                    &NOTIFICATION,
                    "",
                    "the request after an unknown notification",
                    &failure,
                )
                .await
            }
            None => self
                .findings
                .push(NOTIFICATION.pass("goes on after an unknown notification")),
        }
    }

    pub(super) async fn probe_malformed(&mut self) {
        let method = self.harmless_method();
        type Spoil = fn(&mut Value);
        let probes: [(&str, Spoil); 3] = [
            ("a line that is not JSON", |request| {
                *request = "this is not JSON".into()
            }),
            ("a request with jsonrpc \"1.0\"", |request| {
                request["jsonrpc"] = "1.0".into()
            }),
            ("a request with no method", |request| {
                drop(
                    request
                        .as_object_mut()
                        .map(|fields| fields.remove("method")),
                )
            }),
        ];
        for (probe, spoil) in probes {
            let Some(session) = self.live().await else {
                return;
            };
            let stderr_mark = session.stderr_mark();
            let mut message = session.compose(method, json!({}));
            spoil(&mut message);
            let ticket = session.send_malformed(&message);
            let next = session.request(method, json!({})).await;
            let served = session.reply_if_any(ticket).await.and_then(Result::ok);
            self.note_anomalies(probe);
            let finding = match (silence(next), served) {
                (Some(failure), _) => {
                    let mut finding = failure::of_request(
                        self.run,
                        &MALFORMED,
                        &format!("the request after {probe}"),
                        &failure,
                    );
                    // No sound client sends such a line.
                    finding.status = finding.status.min(Status::Warn);
                    finding.output("stderr", &self.stderr_since(stderr_mark).await)
                }
                (None, Some(result)) => MALFORMED
                    .warn(format!("the server serves {probe}"))
                    .detail(format!("got {}", brief(&result))),
                (None, None) => MALFORMED.pass(format!("goes on after {probe}")),
            };
            self.findings.push(finding);
        }
    }
}
