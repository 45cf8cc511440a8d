//! Whether a message is valid in a revision. Fields that the revision does not know are ignored.

#[cfg(test)]
mod cross_check;
mod envelope;
mod input;
mod methods;
mod parts;
mod shape;
#[cfg(test)]
mod tests;
mod walk;

use std::fmt;

use serde_json::Value;

use self::methods::{METHODS, Method};
use self::shape::{Shape, required};
use self::walk::Walk;
use super::{Era, Revision};

const HAS_BOTH: &str = "a reply has `result` or `error`, but this has both; leave the unused one out, even if it is null";
const HAS_NEITHER: &str =
    "a reply has `result` or `error`, but this has neither; an empty result is `{}`";

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, strum::Display,
)]
#[strum(serialize_all = "lowercase")]
pub enum Sender {
    Client,
    Server,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Flaw {
    /// Such as `result.tools[0].inputSchema.type`; empty for the message as a whole.
    pub path: String,
    /// What was expected and what came, and the usual cause.
    pub message: String,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => f.write_str(&self.message),
            path => write!(f, "{path}: {}", self.message),
        }
    }
}

/// A message for a trace: its method if we know it and its id if a number, since any text may be secret.
pub fn outline(message: &Value) -> String {
    let known = METHODS.iter().find(|it| message["method"] == it.name);
    let mut keys = ["method", "result", "error"].into_iter();
    let kind = keys.find(|key| message.get(key).is_some());
    let id = message["id"].as_u64().map(|id| format!(" #{id}"));
    let name = known.map(|it| it.name).or(kind).unwrap_or("other JSON");
    format!("{name}{}", id.unwrap_or_default())
}

fn definitions_of(name: &str, revision: Revision) -> impl Iterator<Item = &'static Method> + Clone {
    // Tasks left the core for an extension, which may go on using their names.
    let is_extension = revision.era() == Era::Modern && name.contains("tasks/");
    METHODS
        .iter()
        .filter(move |method| method.name == name && !is_extension)
}

/// Checks a request or a notification. Of an unknown method, only the envelope is checked.
pub fn check_call(revision: Revision, sender: Sender, message: &Value) -> Vec<Flaw> {
    let mut walk = Walk::new(revision);
    walk.check(&envelope::CALL, message, None);
    let (Some(entries), Some(name)) = (message.as_object(), message["method"].as_str()) else {
        return walk.finish();
    };
    let known = definitions_of(name, revision);
    let mut current = known.clone().filter(|method| method.exists.has(revision));
    if let Some(method) = current.clone().find(|each| each.senders.contains(&sender)) {
        if method.result.is_some() {
            walk.check(&envelope::REQUEST, message, None);
        } else if entries.contains_key("id") {
            let problem = format!("`{name}` is a notification, which has no id");
            walk.flaw_at(&["id"], &problem);
        } else {
            walk.check(&envelope::NOTIFICATION, message, None);
        }
        walk.check(&method.call, message, None);
    } else if current.next().is_some() {
        let problem = format!("a {sender} may not send `{name}` in {revision}");
        walk.flaw_at(&["method"], &problem);
    } else if let Some(method) = known.clone().next() {
        walk.flaw_at(&["method"], &out_of_its_time(method, revision));
    } else if entries.contains_key("id") {
        walk.field(&envelope::ID, entries);
    }
    walk.finish()
}

fn out_of_its_time(method: &Method, revision: Revision) -> String {
    let instead = match method.name {
        _ if revision < method.exists.0 => format!("it came with {}", method.exists.0),
        "sampling/createMessage" | "elicitation/create" | "roots/list" => {
            "a server asks with an `input_required` result instead".to_owned()
        }
        _ => format!("it ended with {}", method.exists.1),
    };
    format!("`{}` does not exist in {revision}; {instead}", method.name)
}

/// Checks the result or the error that answers `method`. Its id is for the caller to match.
pub fn check_reply(revision: Revision, method: &str, message: &Value) -> Vec<Flaw> {
    let mut walk = Walk::new(revision);
    walk.check(&Shape::Object(&[envelope::JSONRPC]), message, None);
    let Some(entries) = message.as_object() else {
        return walk.finish();
    };
    match (entries.get("result"), entries.get("error")) {
        (Some(result), None) => {
            for shape in result_shapes(revision, method, result, &mut walk) {
                walk.field(&required("result", shape), entries);
            }
        }
        (None, Some(error)) => {
            walk.field(&required("error", envelope::ERROR), entries);
            if let Some(shape) = error["code"].as_i64().and_then(envelope::error_data) {
                walk.field(&required("error", shape), entries);
            }
        }
        (Some(_), Some(_)) => walk.flaw_at(&[], HAS_BOTH),
        (None, None) => walk.flaw_at(&[], HAS_NEITHER),
    }
    walk.finish()
}

fn result_shapes(
    revision: Revision,
    name: &str,
    result: &Value,
    walk: &mut Walk<'_>,
) -> Vec<Shape> {
    let Some(method) = definitions_of(name, revision).find(|each| each.exists.has(revision)) else {
        return vec![envelope::RESULT];
    };
    if revision.era() == Era::Legacy || result["resultType"] != "input_required" {
        let complete = method.result.unwrap_or(shape::OBJECT);
        return vec![envelope::RESULT, envelope::COMPLETE, complete];
    }
    if !method.may_require_input {
        let problem = format!("`{name}` may not be answered with `input_required`");
        walk.flaw_at(&["result", "resultType"], &problem);
    } else if result.get("inputRequests").is_none() && result.get("requestState").is_none() {
        let problem = "an `input_required` result needs `inputRequests` or `requestState`";
        walk.flaw_at(&["result"], problem);
    }
    vec![envelope::RESULT, input::INPUT_REQUIRED]
}
