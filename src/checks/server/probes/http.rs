//! Probes that only HTTP has.

use http::HeaderValue;
use http::header::ORIGIN;
use serde_json::json;

use crate::checks::server::exam::Exam;
use crate::mcp::client::Failure;
use crate::outcome::catalogue::wire;

const FOREIGN_ORIGIN: &str = "https://elsewhere.example";

impl Exam<'_> {
    pub(super) async fn probe_http(&mut self) {
        let method = self.harmless_method();
        let Some(session) = self.live().await else {
            return;
        };
        let Some(link) = session.http() else { return };
        let usual = link.standing_headers.clone();
        link.standing_headers
            .insert(ORIGIN, HeaderValue::from_static(FOREIGN_ORIGIN));
        let mut findings = vec![match session.request(method, json!({})).await {
            Ok(_) => wire::ORIGIN.warn(format!(
                "the server serves a request with Origin: {FOREIGN_ORIGIN}, so any web page may reach it; answer 403"
            )),
            Err(failure @ (Failure::Exited(_) | Failure::TimedOut)) => {
                return self.report(&wire::ORIGIN, "", "a request with a foreign Origin", &failure).await;
            }
            Err(_) => wire::ORIGIN.pass("refuses a foreign Origin"),
        }];
        let Some(link) = session.http() else { return };
        link.standing_headers = usual;
        if link.end_session().await {
            let _ = session.request(method, json!({})).await;
            findings.push(match session.last_status() {
                Some(404) => wire::SESSION.pass("answers 404 for an ended session"),
                status => wire::SESSION.warn(format!(
                    "a request in an ended session gets {}, not the 404 that tells clients to start a new one",
                    status.map_or_else(|| "no answer".to_owned(), |status| format!("HTTP {status}"))
                )),
            });
            self.close().await;
        }
        self.note_anomalies("");
        self.findings.extend(findings);
    }
}
