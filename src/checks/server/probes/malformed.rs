//! Messages that deserve no reply. A request after each shows that the server is past it.

use serde_json::{Value, json};

use crate::checks::server::driver::Driver;
use crate::mcp::client::{Failure, Reply, brief};
use crate::outcome::Status;
use crate::outcome::catalogue::server::{MALFORMED, NOTIFICATION};

/// How the Go SDK ends a session over the first probe, which no server on it can prevent.
const GO_SDK_REFUSAL: &str = "invalid message version tag";

/// Any answer, an error too, shows that the server still reads.
fn silence(reply: Reply) -> Option<Failure> {
    reply
        .err()
        .filter(|failure| !matches!(failure, Failure::Error(_)))
}

pub async fn notification(server: &mut Driver<'_>) -> Option<()> {
    let method = server.harmless_method();
    let session = server.live().await?;
    // Over HTTP a server may refuse what it does not know.
    let _ = session
        .notify("notifications/mcp-smoke/unknown", None)
        .await;
    let next = session.request(method, json!({})).await;
    server.note_anomalies("");
    let verdict = silence(next).map_or(
        Ok(NOTIFICATION.pass("goes on after an unknown notification")),
        Err,
    );
    let request = "the request after an unknown notification";
    server.record(&NOTIFICATION, "", request, verdict).await;
    Some(())
}

pub async fn lines(server: &mut Driver<'_>) -> Option<()> {
    let method = server.harmless_method();
    type Spoil = fn(&mut Value);
    let probes: [(&str, Spoil); 3] = [
        ("a request with jsonrpc \"1.0\"", |it| {
            it["jsonrpc"] = "1.0".into()
        }),
        ("a line that is not JSON", |it| {
            *it = "this is not JSON".into()
        }),
        ("a request with no method", |it| {
            drop(it.as_object_mut().map(|it| it.remove("method")))
        }),
    ];
    for (probe, spoil) in probes {
        let session = server.live().await?;
        let mut message = session.compose(method, json!({}));
        spoil(&mut message);
        let ticket = session.send_malformed(&message);
        let next = session.request(method, json!({})).await;
        let served = session.reply_if_any(ticket).await.and_then(Result::ok);
        server.note_anomalies(probe);
        let finding = match (silence(next), served) {
            (Some(failure), _) => {
                let request = format!("the request after {probe}");
                let finding = server.unanswered(&MALFORMED, &request, &failure).await;
                if finding.detail.contains(GO_SDK_REFUSAL) {
                    let message = "ends the session on a line that is not JSON-RPC, as the Go SDK does for every server";
                    server.add([MALFORMED.pass(message)]);
                    break;
                }
                // No sound client sends such a line.
                finding.at_most(Status::Warn)
            }
            (None, Some(result)) => MALFORMED
                .warn(format!("the server serves {probe}"))
                .detail(format!("got {}", brief(&result))),
            (None, None) => MALFORMED.pass(format!("goes on after {probe}")),
        };
        server.add([finding]);
    }
    Some(())
}
