//! What a session sends, in the form that its era and transport want.

use serde_json::{Value, json};

use super::{Link, Session};
use crate::mcp::client::http::{Post, Tries};
use crate::mcp::client::ledger::Sent;
use crate::mcp::client::{Edit, Failure, Reply, Ticket, brief};
use crate::mcp::{Era, definitions, framing, headers, meta};

impl Session {
    /// A request with a new id and, in the modern era, its `_meta`.
    pub fn compose(&mut self, method: &str, mut params: Value) -> Value {
        self.last_id += 1;
        if self.revision.era() == Era::Modern {
            params["_meta"][meta::PROTOCOL_VERSION] = self.revision.as_str().into();
            params["_meta"][meta::CLIENT_CAPABILITIES] = self.capabilities();
            params["_meta"][meta::CLIENT_INFO] = client_info();
        }
        json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})
    }

    /// Sends a request. `input_schema` is that of the tool being called, for the HTTP headers.
    pub fn send(&mut self, request: &Value, input_schema: Option<&Value>) -> Ticket {
        let id = request["id"].clone();
        let method = request["method"].as_str().unwrap_or_default().to_owned();
        self.transmit(Sent::Request { id, method }, request, input_schema, &[])
    }

    /// Sends requests without a pause; on stdio, in one write.
    pub fn send_together(&mut self, requests: &[Value]) -> Vec<Ticket> {
        // Nothing is written until the next await, and then all that is queued.
        requests.iter().map(|it| self.send(it, None)).collect()
    }

    /// Sends a request whose era the server may read either way, so its reply is not validated.
    pub fn send_out_of_era(&mut self, request: &Value) -> Ticket {
        let (id, method) = (request["id"].clone(), String::new());
        self.transmit(Sent::Request { id, method }, request, None, &[])
    }

    /// Sends a message that breaks JSON-RPC, or with a string, a line that is not JSON.
    pub fn send_malformed(&mut self, message: &Value) -> Ticket {
        let id = message.get("id").cloned();
        self.transmit(Sent::Malformed { id }, message, None, &[])
    }

    pub(super) fn transmit(
        &mut self,
        sent: Sent,
        message: &Value,
        schema: Option<&Value>,
        changes: &[Edit],
    ) -> Ticket {
        log::debug!("-> {}", definitions::outline(message));
        self.log.note(|| format!("-> {}", brief(message)));
        let bytes = match message {
            Value::String(line) => format!("{line}\n").into_bytes(),
            message => framing::encode(message),
        };
        let is_answer = sent == Sent::Answer;
        let ticket = self.ledger.enter(sent);
        self.notices.expect(ticket, message);
        match &mut self.link {
            Link::Stdio(link) => link.send(bytes),
            Link::Http(link) => {
                let mut edits = Vec::new();
                if self.revision.era() == Era::Modern {
                    let version = message["params"]["_meta"][meta::PROTOCOL_VERSION].as_str();
                    let version = version.unwrap_or(self.revision.as_str());
                    for (name, value) in headers::mirrored(message, schema) {
                        edits.push((name, Some(headers::encode_value(&value))));
                    }
                    edits.push((headers::PROTOCOL_VERSION.into(), Some(version.into())));
                }
                edits.extend_from_slice(changes);
                let post = Post {
                    body: bytes.into(),
                    method: message["method"].as_str().unwrap_or_default().to_owned(),
                    era: self.revision.era(),
                    edits,
                    tries: Tries::default(),
                };
                link.post(ticket, post);
            }
        }
        if is_answer && self.http().is_none() {
            self.ledger.close(ticket);
        }
        ticket
    }

    pub async fn request(&mut self, method: &str, params: Value) -> Reply {
        let request = self.compose(method, params);
        let ticket = self.send(&request, None);
        let first = self.reply(ticket).await;
        self.finish(&request, first, None, true).await
    }

    /// Sends a request with HTTP headers changed. Gives the reply and its status.
    pub async fn request_edited(
        &mut self,
        request: &Value,
        input_schema: Option<&Value>,
        edits: &[Edit],
    ) -> (Reply, Option<u16>) {
        let (id, method, gave_up) = (request["id"].clone(), String::new(), self.gave_up);
        let ticket = self.transmit(Sent::Request { id, method }, request, input_schema, edits);
        self.last_status = None;
        let reply = self.reply(ticket).await;
        // A 500 is its way to refuse, not a sign that it has broken down.
        if self.last_status.is_some() {
            (self.gave_up, self.spoiled_at) = (gave_up, None);
        }
        (reply, self.last_status)
    }

    /// Over HTTP this waits for the status, so that nothing overtakes the notification.
    pub async fn notify(&mut self, method: &str, params: Option<Value>) -> Result<(), Failure> {
        let mut message = json!({"jsonrpc": "2.0", "method": method});
        if let Some(params) = params {
            message["params"] = params;
        }
        let method = method.to_owned();
        let ticket = self.transmit(Sent::Notification { method }, &message, None, &[]);
        if self.http().is_none() {
            return Ok(());
        }
        self.reply(ticket).await.map(drop)
    }
}

pub fn client_info() -> Value {
    json!({"name": "mcp-smoke", "version": env!("CARGO_PKG_VERSION")})
}
