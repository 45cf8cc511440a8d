//! The servers that a client is tested against: the mock, and a tap on a real one. They only observe.

pub mod http;
mod http_rules;
pub mod journal;
pub mod large;
pub mod launchers;
pub mod notes;
mod piece;
pub mod replay;
mod scenario;
pub mod stdio;
pub mod tap;

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use self::journal::Journal;
pub use self::piece::Piece;
pub use self::scenario::Scenario;
use crate::mcp::serving::{Connection, Identity, Request, Routed, notification};
use crate::mcp::{Era, Revision, RpcError, code, meta};

pub const UNKNOWN_REVISION: &str = "1999-01-01";
const LAST_PAGE: &str = "last-page";
const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

/// Where the mock's tools and results come from.
pub trait Offer: Send + Sync {
    fn identity(&self) -> Identity;
    fn tools(&self, revision: Revision) -> Vec<Value>;
    fn call(&self, revision: Revision, name: &str, arguments: &Value) -> Result<Value, RpcError>;

    /// The answer to a request that is not about tools.
    fn other(&self, method: &str) -> Result<Value, RpcError> {
        Err(RpcError::method_not_found(method))
    }

    /// What is sent before the reply to a request.
    fn notifications(&self, _: &Request) -> Vec<Value> {
        Vec::new()
    }
}

pub struct Mock {
    offer: Box<dyn Offer>,
    scenario: Scenario,
    journal: Journal,
    asked_for_tools: AtomicBool,
}

/// What the mock does about one message.
enum Reaction {
    /// Perhaps notifications, then the reply; or nothing.
    Send(Vec<Value>),
    /// Sends these, and leaves the request open.
    Hold(Vec<Value>),
    Exit,
}

impl Mock {
    pub fn new(offer: impl Offer + 'static, scenario: Scenario, journal: Journal) -> Self {
        Self {
            offer: Box::new(offer),
            scenario,
            journal,
            asked_for_tools: AtomicBool::new(false),
        }
    }

    pub fn was_asked_for_tools(&self) -> bool {
        self.asked_for_tools.load(Ordering::Relaxed)
    }

    fn connect(&self) -> Connection {
        let mut identity = self.offer.identity();
        if self.scenario.is_legacy() {
            identity
                .revisions
                .retain(|revision| revision.era() == Era::Legacy);
        }
        if self.scenario == Scenario::Notifications {
            identity.capabilities["logging"] = json!({});
            identity.capabilities["tools"] = json!({"listChanged": true});
        }
        Connection::new(identity)
    }

    fn react(&self, connection: &mut Connection, message: &Value) -> Reaction {
        match message.as_array() {
            Some(batch) if connection.handshake() == Some(Revision::V2025_03_26) => {
                self.react_to_batch(connection, batch)
            }
            _ => self.react_to_one(connection, message),
        }
    }

    fn react_to_batch(&self, connection: &mut Connection, batch: &[Value]) -> Reaction {
        let mut all = Vec::new();
        for message in batch {
            match self.react_to_one(connection, message) {
                Reaction::Send(messages) => all.extend(messages),
                unanswered => return unanswered,
            }
        }
        let (replies, mut messages): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| it.get("id").is_some());
        messages.extend((!replies.is_empty()).then_some(replies.into()));
        Reaction::Send(messages)
    }

    fn react_to_one(&self, connection: &mut Connection, message: &Value) -> Reaction {
        let is_list = message["method"] == "tools/list" && message.get("id").is_some();
        self.asked_for_tools.fetch_or(is_list, Ordering::Relaxed);
        if self.scenario == Scenario::InitError
            && message.get("method").and(message.get("id")).is_some()
        {
            let error = RpcError::new(code::INTERNAL_ERROR, "The server could not start its work");
            return Reaction::Send(vec![error.reply_to(&message["id"])]);
        }
        let mut messages = Vec::new();
        let mut reply = match connection.receive(message) {
            Routed::Nothing => return Reaction::Send(Vec::new()),
            _ if self.scenario == Scenario::Silent => return Reaction::Hold(Vec::new()),
            Routed::Reply(reply) => reply,
            Routed::Request(_) if is_list && self.scenario == Scenario::ServerExits => {
                return Reaction::Exit;
            }
            Routed::Request(request)
                if request.method == "subscriptions/listen"
                    && request.revision.era() == Era::Modern =>
            {
                return Reaction::Hold(self.subscribe(&request));
            }
            Routed::Request(request) => {
                messages = self.offer.notifications(&request);
                request.reply(self.answer(&request))
            }
        };
        if self.scenario == Scenario::UnsupportedVersion
            && let Some(version) = reply.pointer_mut("/result/protocolVersion")
        {
            *version = UNKNOWN_REVISION.into();
        }
        if self.scenario == Scenario::Notifications && reply.get("result").is_some() {
            messages = chatter(message, reply["result"].get("resultType").is_some());
        }
        messages.push(reply);
        Reaction::Send(messages)
    }

    fn answer(&self, request: &Request) -> Result<Value, RpcError> {
        let Request {
            params, revision, ..
        } = request;
        match request.method.as_str() {
            "tools/list" => self.page(*revision, params["cursor"].as_str()),
            "tools/call" => {
                let name = params["name"].as_str().unwrap_or_default();
                self.offer.call(*revision, name, &params["arguments"])
            }
            "logging/setLevel" if self.scenario == Scenario::Notifications => Ok(json!({})),
            other => self.offer.other(other),
        }
    }

    fn page(&self, revision: Revision, cursor: Option<&str>) -> Result<Value, RpcError> {
        let mut tools = self.offer.tools(revision);
        let last = tools.len().saturating_sub(1);
        match (self.scenario, cursor) {
            (Scenario::Pagination, None) => {
                Ok(json!({"tools": tools[..last], "nextCursor": LAST_PAGE}))
            }
            (Scenario::Pagination, Some(LAST_PAGE)) => Ok(json!({"tools": tools[last..]})),
            (Scenario::LargeMessage, None) => {
                large::pad(&mut tools);
                Ok(json!({"tools": tools, "nextCursor": large::CURSOR}))
            }
            (Scenario::LargeMessage, Some(large::CURSOR)) => Ok(json!({"tools": []})),
            (_, None) => Ok(json!({"tools": tools})),
            // Some clients spell "no cursor" so, and published servers let them.
            (_, Some("")) => self.page(revision, None),
            (_, Some(_)) => Err(RpcError::invalid_params("Invalid cursor")),
        }
    }

    fn subscribe(&self, request: &Request) -> Vec<Value> {
        let tag = json!({meta::SUBSCRIPTION_ID: request.id});
        let pushes = self.scenario == Scenario::Notifications
            && request.params["notifications"]["toolsListChanged"] == true;
        let granted = if pushes {
            json!({"toolsListChanged": true})
        } else {
            json!({})
        };
        let acknowledged = json!({"_meta": tag, "notifications": granted});
        let mut messages = vec![notification(
            "notifications/subscriptions/acknowledged",
            acknowledged,
        )];
        messages.extend(pushes.then(|| notification(TOOLS_CHANGED, json!({"_meta": tag}))));
        messages
    }

    /// What a legacy client is told unprompted, once its handshake is complete.
    fn push(&self) -> Option<Value> {
        (self.scenario == Scenario::Notifications).then(|| notification(TOOLS_CHANGED, json!({})))
    }

    /// The bytes of `text` in the pieces in which they are to be written.
    fn pieces(&self, text: String) -> Vec<bytes::Bytes> {
        match self.scenario {
            Scenario::LargeMessage => large::pieces(text),
            _ => vec![text.into()],
        }
    }
}

/// The notifications that may come before the reply to `request`.
fn chatter(request: &Value, is_modern: bool) -> Vec<Value> {
    let extras = &request["params"]["_meta"];
    // A modern server logs only on request, but any client must pass over an extension's notification.
    let mut messages = vec![match extras.get(meta::LOG_LEVEL) {
        None if is_modern => notification("notifications/mcp-smoke/working", json!({})),
        asked => {
            let level = asked.unwrap_or(&json!("info")).clone();
            notification(
                "notifications/message",
                json!({"level": level, "data": "Working"}),
            )
        }
    }];
    if let Some(token) = extras.get("progressToken") {
        let progress = json!({"progressToken": token, "progress": 1, "total": 2});
        messages.push(notification("notifications/progress", progress));
    }
    messages
}
