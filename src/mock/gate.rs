//! Keeps from a real server the calls of a client that may not be made.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::Value;

use crate::json::items;
use crate::mcp::{RpcError, code, framing};

/// The message of the error that the client gets.
pub const WITHHELD: &str = "mcp-smoke withheld this call, since it may change something real";

/// Is given a tool's name, and its definition if the client has listed it.
type Rule = dyn Fn(&str, Option<&Value>) -> bool + Send + Sync;

pub struct Gate {
    allows: Box<Rule>,
    listed: Mutex<HashMap<String, Value>>,
}

impl Gate {
    pub fn new(allows: Box<Rule>) -> Self {
        let listed = Mutex::default();
        Self { allows, listed }
    }

    /// Takes note of the tools in a message of the server's.
    pub fn hear(&self, message: &[u8]) {
        let message = framing::parse(message).unwrap_or_default();
        let tools = items(&message["result"]["tools"]);
        let named =
            tools.filter_map(|tool| Some((tool["name"].as_str()?.to_owned(), tool.clone())));
        self.listed.lock().expect("no panic").extend(named);
    }

    /// The reply to a message of the client's that must not be passed on.
    pub fn refusal(&self, message: &[u8]) -> Option<Vec<u8>> {
        let refuse = |request: &Value| {
            RpcError::new(code::INTERNAL_ERROR, WITHHELD).reply_to(&request["id"])
        };
        let reply = match framing::parse(message) {
            Ok(Value::Array(batch)) if batch.iter().any(|request| self.bars(request)) => {
                let requests = batch.iter().filter(|request| request.get("id").is_some());
                requests.map(refuse).collect()
            }
            Ok(request) if self.bars(&request) => refuse(&request),
            // A server's parser may take what ours does not, such as NaN.
            Err(_) if String::from_utf8_lossy(message).contains("tools/call") => {
                refuse(&Value::Null)
            }
            _ => return None,
        };
        Some(framing::encode(&reply))
    }

    fn bars(&self, request: &Value) -> bool {
        let name = request["params"]["name"].as_str().unwrap_or_default();
        let listed = self.listed.lock().expect("no panic");
        request["method"] == "tools/call" && !(self.allows)(name, listed.get(name))
    }
}
