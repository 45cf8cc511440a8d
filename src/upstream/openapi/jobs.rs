//! Makes a job in a reply a finished one, so that a server which polls it comes to an end.

use serde_json::Value;

use super::decode::of_property;
use super::translate::parts;
use crate::json::items;
use crate::text::words;

/// The last words of the names of fields that tell how far a job is.
const STATUSES: &str = "status state phase";
const FLAGS: &str = "done finished complete completed ready";
const FINISHED: &str =
    "completed complete succeeded success successful done finished processed ended";
const WAITING: &str = "queued pending running inprogress processing waiting scheduled started starting \
    submitted accepted created new creating provisioning initializing notstarted validating";
/// Where nothing finishes, what a thing that was waited for becomes.
const USABLE: &str = "ready available active running ok";

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// Whether `status` is in `list`, as it is or after a prefix, as in `JOB_STATE_DONE`.
fn says(list: &str, status: &str) -> bool {
    let words = words(status);
    let after_prefix = words.rsplit(|word| is_in(STATUSES, word)).next();
    is_in(list, &after_prefix.unwrap_or_default().concat())
}

/// `schemas` are those of `value` in the translation `root`.
pub fn finish(value: &mut Value, name: &str, root: &Value, schemas: &[&Value]) {
    let parts = parts(root, schemas, |all| all);
    let is_named = |list| words(name).last().is_some_and(|last| is_in(list, last));
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                finish(field, name, root, &of_property(&parts, name));
            }
        }
        Value::Array(list) => {
            let of_items = Vec::from_iter(parts.iter().filter_map(|part| part.get("items")));
            for item in list {
                finish(item, "", root, &of_items);
            }
        }
        Value::Bool(flag) if is_named(FLAGS) => *flag = true,
        Value::String(status) if is_named(STATUSES) && !says(FINISHED, status) => {
            let listed = parts
                .iter()
                .flat_map(|part| items(&part["enum"]).chain([&part["const"]]));
            let options = Vec::from_iter(listed.filter_map(Value::as_str));
            if let Some(finished) = finished(status, &options) {
                finished.clone_into(status);
            }
        }
        _ => {}
    }
}

/// The status to give instead, where `options` are all that the schema lists.
fn finished<'a>(status: &str, options: &[&'a str]) -> Option<&'a str> {
    let among = |list| options.iter().copied().find(|option| says(list, option));
    match options {
        [] if !says(WAITING, status) => None,
        [] if status.contains(char::is_lowercase) => Some("completed"),
        [] => Some("COMPLETED"),
        _ if says(WAITING, status) => among(FINISHED).or(among(USABLE)),
        _ => among(FINISHED).filter(|_| among(WAITING).is_some()),
    }
}
