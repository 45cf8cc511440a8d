//! A JSON-RPC error, sent or received.

use std::fmt;

use serde_json::{Value, json};

use super::client::brief;
use super::code;
use super::framing::Garbage;
use crate::text::excerpt;

#[derive(Clone, Debug, PartialEq)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    /// Null where there is none.
    pub data: Value,
}

impl RpcError {
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: Value::Null,
        }
    }

    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(code::INVALID_PARAMS, message)
    }

    pub fn method_not_found(method: &str) -> Self {
        let message = format!("Method not found: {method}");
        Self::new(code::METHOD_NOT_FOUND, message)
    }

    pub fn unreadable(garbage: &Garbage) -> Self {
        Self::new(code::PARSE_ERROR, format!("Parse error: {garbage}"))
    }

    /// The reply to the request with this id, which is null where it could not be read.
    pub fn reply_to(self, id: &Value) -> Value {
        let mut error = json!({"code": self.code, "message": self.message});
        if !self.data.is_null() {
            error["data"] = self.data;
        }
        json!({"jsonrpc": "2.0", "id": id, "error": error})
    }
}

impl fmt::Display for RpcError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error {}: {}", self.code, excerpt(&self.message, 4000))?;
        if !self.data.is_null() {
            write!(f, "\ndata: {}", brief(&self.data))?;
        }
        Ok(())
    }
}
