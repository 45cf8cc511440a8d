//! What the mock does about each message, on either transport.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::journal::Journal;
use super::large;
use super::scenario::Scenario;
use crate::mcp::serving::{Connection, Identity, Request, Routed, notification};
use crate::mcp::{Era, Revision, RpcError, code, meta};
use crate::schema;

pub const UNKNOWN_REVISION: &str = "1999-01-01";
/// The code with which servers on the TypeScript SDK refuse a session that they do not know.
pub const SESSION_EXPIRED: i64 = -32001;
pub const ERROR_TEXT: &str = "The tool failed on purpose";
/// Parsing it and writing it again would change it.
pub const REQUEST_STATE: &str = r#"{ "step":1.0, "of":"marée" }"#;
const ANSWER_LIMIT: Duration = Duration::from_secs(3);
pub const LOG: &str = "notifications/message";
pub const PROGRESS: &str = "notifications/progress";
const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

/// Where the mock's tools and results come from.
pub trait ToolSource: Send + Sync {
    fn identity(&self) -> Identity;
    fn tools(&self, revision: Revision) -> Vec<Value>;
    /// `None` for an unknown tool. It runs off the runtime thread, so it may evaluate schemas.
    fn call(&self, revision: Revision, name: &str, arguments: &Value) -> Option<Value>;

    /// The answer to a request that is not about tools.
    fn other(&self, method: &str) -> Result<Value, RpcError> {
        Err(RpcError::method_not_found(method))
    }

    /// What is sent before the reply to a request.
    fn notifications(&self, _: &Request) -> Vec<Value> {
        Vec::new()
    }
}

pub fn error_result(text: String) -> Value {
    json!({"content": [{"type": "text", "text": text}], "isError": true})
}

/// What the mock does about one message.
pub enum Reaction {
    /// Perhaps notifications, then the reply; or nothing.
    Send(Vec<Value>),
    /// Sends these, and leaves the request open.
    Hold(Vec<Value>),
    Exit,
}

/// One stdio stream, one HTTP session, or one HTTP request outside any session.
pub struct Session {
    pub journal: Journal,
    pub ended: CancellationToken,
    answered: Notify,
    connection: Mutex<Connection>,
}

impl Session {
    pub fn handshake(&self) -> Option<Revision> {
        self.connection.lock().expect("no panic").handshake()
    }

    /// Gives the client time to answer `sent`, if that is a request.
    pub async fn await_answer(&self, sent: &Value) {
        if sent.get("method").and(sent.get("id")).is_some() {
            let answered = self.ended.run_until_cancelled(self.answered.notified());
            let _ = tokio::time::timeout(ANSWER_LIMIT, answered).await;
        }
    }
}

pub struct Mock {
    pub(super) source: Arc<dyn ToolSource>,
    pub(super) scenario: Scenario,
    pub(super) journal: Journal,
    asked_for_tools: AtomicBool,
}

impl Mock {
    pub fn new(source: impl ToolSource + 'static, scenario: Scenario, journal: Journal) -> Self {
        Self {
            source: Arc::new(source),
            scenario,
            journal,
            asked_for_tools: AtomicBool::new(false),
        }
    }

    pub fn was_asked_for_tools(&self) -> bool {
        self.asked_for_tools.load(Ordering::Relaxed)
    }

    pub(super) fn new_session(&self) -> Session {
        let mut identity = self.source.identity();
        if self.scenario.is_legacy() {
            identity.revisions.retain(|it| it.era() == Era::Legacy);
        }
        if self.scenario == Scenario::Notifications {
            identity.capabilities["logging"] = json!({});
            identity.capabilities["tools"] = json!({"listChanged": true});
        }
        Session {
            journal: self.journal.new_channel(),
            ended: CancellationToken::new(),
            answered: Notify::new(),
            connection: Mutex::new(Connection::new(identity)),
        }
    }

    pub(super) async fn react(&self, session: &Session, message: &Value) -> Reaction {
        let (Some(batch), Some(Revision::V2025_03_26)) = (message.as_array(), session.handshake())
        else {
            return self.react_to_one(session, message).await;
        };
        let mut all = Vec::new();
        for message in batch {
            match self.react_to_one(session, message).await {
                Reaction::Send(messages) => all.extend(messages),
                unanswered => return unanswered,
            }
        }
        let (replies, mut messages): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| it.get("method").is_none());
        messages.extend((!replies.is_empty()).then_some(replies.into()));
        Reaction::Send(messages)
    }

    async fn react_to_one(&self, session: &Session, message: &Value) -> Reaction {
        let is_request = message.get("method").and(message.get("id")).is_some();
        let is_list = is_request && message["method"] == "tools/list";
        let is_call = is_request && message["method"] == "tools/call";
        self.asked_for_tools
            .fetch_or(is_list || is_call, Ordering::Relaxed);
        if is_request && self.scenario == Scenario::InitError {
            let error = RpcError::new(code::INTERNAL_ERROR, "The server could not start its work");
            return Reaction::Send(vec![error.reply_to(&message["id"])]);
        }
        if message.get("method").is_none() {
            session.answered.notify_one();
        }
        let routed = (session.connection.lock().expect("no panic")).receive(message);
        let (mut messages, mut reply) = match (routed, self.scenario) {
            (Routed::Nothing, _) => return Reaction::Send(Vec::new()),
            (_, Scenario::Silent) => return Reaction::Hold(Vec::new()),
            (Routed::Reply(reply), _) => (Vec::new(), reply),
            (_, Scenario::ServerExits) if is_list => return Reaction::Exit,
            (Routed::Request(request), _) => {
                if request.method == "subscriptions/listen" && request.revision.era() == Era::Modern
                {
                    return Reaction::Hold(self.subscribe(&request));
                }
                let reply = request.reply(self.answer(&request).await);
                (self.source.notifications(&request), reply)
            }
        };
        match (self.scenario, reply.get_mut("result")) {
            (Scenario::UnsupportedVersion, Some(result)) if message["method"] == "initialize" => {
                result["protocolVersion"] = UNKNOWN_REVISION.into();
            }
            (Scenario::Notifications, Some(result)) => {
                messages = notifications_before(message, result.get("resultType").is_some());
            }
            // Each side has ids of its own, so the client's may be used again.
            (Scenario::ServerRequest, Some(_)) if is_list => {
                messages.push(json!({"jsonrpc": "2.0", "id": message["id"], "method": "ping"}));
            }
            _ => {}
        }
        messages.push(reply);
        Reaction::Send(messages)
    }

    async fn answer(&self, request: &Request) -> Result<Value, RpcError> {
        let (params, revision) = (&request.params, request.revision);
        match request.method.as_str() {
            "tools/list" => self.page(revision, params["cursor"].as_str()),
            "tools/call" => self.call(revision, params.clone()).await,
            "logging/setLevel" if self.scenario == Scenario::Notifications => Ok(json!({})),
            other => self.source.other(other),
        }
    }

    async fn call(&self, revision: Revision, params: Value) -> Result<Value, RpcError> {
        if self.scenario == Scenario::InputRequired && revision.era() == Era::Modern {
            match params["requestState"].as_str() {
                None => {
                    return Ok(
                        json!({"resultType": "input_required", "requestState": REQUEST_STATE}),
                    );
                }
                Some(REQUEST_STATE) => {}
                Some(_) => return Err(RpcError::invalid_params("Invalid requestState")),
            }
        }
        let source = self.source.clone();
        let call = move || {
            let name = params["name"].as_str().unwrap_or_default();
            let result = source.call(revision, name, &params["arguments"]);
            result.ok_or_else(|| RpcError::invalid_params(format!("Unknown tool: {name}")))
        };
        let result = schema::off_thread(call).await?;
        if self.scenario != Scenario::ErrorResult {
            return Ok(result);
        }
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        Ok(error_result(format!("{ERROR_TEXT}, in place of: {text}")))
    }

    fn page(&self, revision: Revision, cursor: Option<&str>) -> Result<Value, RpcError> {
        let mut tools = self.source.tools(revision);
        if self.scenario == Scenario::BooleanSchema && revision.era() == Era::Modern {
            let properties = tools
                .iter_mut()
                .map(|it| it.pointer_mut("/inputSchema/properties"));
            for properties in properties.filter_map(|it| it?.as_object_mut()) {
                properties.entry("anything").or_insert(true.into());
            }
        }
        let (next, split) = match self.scenario {
            Scenario::EmptyCursor => (Some(""), tools.len().saturating_sub(1)),
            Scenario::Pagination => (Some("last-page"), tools.len().saturating_sub(1)),
            Scenario::LargeMessage => (Some(large::CURSOR), large::pad(&mut tools).len()),
            _ => (None, 0),
        };
        match cursor {
            _ if cursor == next => Ok(json!({"tools": tools[split..]})),
            None => Ok(json!({"tools": tools[..split], "nextCursor": next})),
            // Some clients spell "no cursor" so, and published servers let them.
            Some("") => self.page(revision, None),
            Some(_) => Err(RpcError::invalid_params("Invalid cursor")),
        }
    }

    fn subscribe(&self, request: &Request) -> Vec<Value> {
        let tag = json!({meta::SUBSCRIPTION_ID: request.id});
        let params = json!({"_meta": tag, "notifications": {}});
        let acknowledged = notification("notifications/subscriptions/acknowledged", params);
        let mut messages = vec![acknowledged];
        if self.scenario == Scenario::Notifications
            && request.params["notifications"]["toolsListChanged"] == true
        {
            messages[0]["params"]["notifications"]["toolsListChanged"] = true.into();
            messages.push(notification(TOOLS_CHANGED, json!({"_meta": tag})));
        }
        messages
    }

    /// What a legacy client is told unprompted, once its handshake is complete.
    pub(super) fn unprompted(&self) -> Vec<Value> {
        let notifies = self.scenario == Scenario::Notifications;
        Vec::from_iter(notifies.then(|| notification(TOOLS_CHANGED, json!({}))))
    }
}

fn notifications_before(request: &Value, is_modern: bool) -> Vec<Value> {
    let extras = &request["params"]["_meta"];
    let log = |level: &Value| notification(LOG, json!({"level": level, "data": "Working"}));
    // A modern server logs only on request, but any client must pass over an extension's notification.
    let mut messages = vec![match extras.get(meta::LOG_LEVEL) {
        None if is_modern => notification("notifications/mcp-smoke/working", json!({})),
        asked => log(asked.unwrap_or(&json!("info"))),
    }];
    if let Some(token) = extras.get("progressToken") {
        let progress = json!({"progressToken": token, "progress": 1, "total": 2});
        messages.push(notification(PROGRESS, progress));
    }
    messages
}
