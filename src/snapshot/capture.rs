//! Picks what a snapshot holds out of a session between a real client and a server. No I/O.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::model::MOST_CALLS_OF_A_TOOL;
use crate::mcp::lists::LISTS;
use crate::mcp::observation::{Call, Observation};
use crate::mcp::{Revision, meta};

const OPENINGS: [&str; 2] = ["initialize", "server/discover"];
const CALL: &str = "tools/call";

#[derive(Default)]
pub struct Capture {
    /// The client's open requests, by id.
    asked: HashMap<String, Value>,
    opening: Option<(Revision, Value)>,
    /// For each list, the cursor of its next page and its items so far.
    pages: HashMap<&'static str, (Value, Vec<Value>)>,
    /// The arguments of the calls that were kept, by tool.
    called: HashMap<String, Vec<Value>>,
    notified: HashSet<String>,
}

impl Capture {
    pub fn client_sent(&mut self, message: Value) {
        let method = message["method"].as_str().unwrap_or_default();
        if method == "notifications/cancelled" {
            self.asked
                .remove(&message["params"]["requestId"].to_string());
        }
        let is_list = LISTS.iter().any(|list| list.method == method);
        if let Some(id) = message.get("id")
            && (is_list || method == CALL || OPENINGS.contains(&method))
        {
            self.asked.insert(id.to_string(), message);
        }
    }

    /// What the message adds, if anything, with the opening that it belongs to.
    pub fn server_sent(&mut self, message: Value) -> Option<Observation> {
        match (message["method"].as_str(), message.get("id")) {
            (Some(method), None) => {
                let mut seen = self.observation()?;
                self.notified.insert(method.to_owned()).then_some(())?;
                seen.notifications.push(message);
                Some(seen)
            }
            (None, Some(id)) => {
                let request = self.asked.remove(&id.to_string())?;
                self.answered(&request, message.get("result").filter(|it| it.is_object())?)
            }
            _ => None,
        }
    }

    fn observation(&self) -> Option<Observation> {
        let (revision, opening) = self.opening.clone()?;
        Some(Observation {
            revision,
            opening,
            lists: Default::default(),
            calls: Vec::new(),
            notifications: Vec::new(),
        })
    }

    fn answered(&mut self, request: &Value, result: &Value) -> Option<Observation> {
        let (method, params) = (request["method"].as_str()?, &request["params"]);
        let named = match method {
            "initialize" => &result["protocolVersion"],
            _ => &params["_meta"][meta::PROTOCOL_VERSION],
        };
        let revision = named.as_str().and_then(Revision::parse);
        if OPENINGS.contains(&method) {
            self.opening = Some((revision?, result.clone()));
            return self.observation();
        }
        // A modern client need not open the session, and each result names the server.
        if let (None, Some(revision)) = (&self.opening, revision) {
            let server = &result["_meta"][meta::SERVER_INFO];
            let opening = server.as_object().map(|it| json!({"serverInfo": it}));
            self.opening = Some((revision, opening.unwrap_or_default()));
        }
        let mut seen = self.observation()?;
        match method {
            CALL => seen.calls.push(self.call(params, result)?),
            _ => {
                let items = self.page(method, &params["cursor"], result)?;
                seen.lists.insert(method.to_owned(), items);
            }
        }
        Some(seen)
    }

    /// The whole list, once its last page has come.
    fn page(&mut self, method: &str, cursor: &Value, result: &Value) -> Option<Vec<Value>> {
        let list = LISTS.iter().find(|list| list.method == method)?;
        let mut items = match self.pages.remove(method) {
            Some((expected, items)) if expected == *cursor => items,
            // Some clients spell "no cursor" as an empty one.
            _ if cursor.is_null() || cursor == "" => Vec::new(),
            _ => return None,
        };
        items.extend_from_slice(result[list.field].as_array()?);
        let next = &result["nextCursor"];
        if next.is_string() {
            self.pages.insert(list.method, (next.clone(), items));
            return None;
        }
        Some(items)
    }

    /// A success that its arguments alone can bring about again, and that is not yet kept.
    fn call(&mut self, params: &Value, result: &Value) -> Option<Call> {
        let tool = params["name"].as_str()?.to_owned();
        let arguments = Value::Object(params["arguments"].as_object().cloned().unwrap_or_default());
        let is_success = result["content"].is_array() && result["isError"] != true;
        let kept = self.called.entry(tool.clone()).or_default();
        let is_new = kept.len() < MOST_CALLS_OF_A_TOOL && !kept.contains(&arguments);
        (is_success && is_new && params.get("inputResponses").is_none()).then(|| {
            kept.push(arguments.clone());
            let result = result.clone();
            Call {
                tool,
                arguments,
                result,
            }
        })
    }
}
