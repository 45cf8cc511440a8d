//! What would have a tool verified that was not.

use serde_json::Value;

use crate::checks::tool::definition::Tool;
use crate::checks::trace::{Attempt, LeftOut, Setting};
use crate::config::{TMP, toml_arguments, toml_key};
use crate::json::entries;
use crate::outcome::Finding;
use crate::outcome::catalogue::tool::NOT_CALLED;
use crate::pattern::compiled;
use crate::text::{excerpt, shell_line};

/// The reason, and the skip unless the user chose so.
pub fn left_out<'a>(
    setting: &Setting,
    tool: &Tool,
    why: &'a LeftOut,
) -> (&'a str, Option<Finding>) {
    let has_config = setting.smoke_command.is_some();
    let skip = |reason: &str| {
        NOT_CALLED
            .skip(format!("not called: {reason}"))
            .about(&tool.name)
    };
    match why {
        LeftOut::Quietly(reason) => (reason, None),
        LeftOut::Unasked { reason, suggestion } => {
            let sandbox = match has_config {
                _ if !setting.could_be_sandboxed => "",
                true => "set `sandbox = true`, or ",
                false => "use --sandbox, or ",
            };
            let remedy = format!("{sandbox}{}", vouching(setting, &tool.name, suggestion));
            (reason, Some(skip(reason).remedy(&remedy)))
        }
        LeftOut::NeedsSandbox => {
            let reason = "it may change something real, since the server is not in the sandbox";
            let other = match has_config {
                true => "call it in a test with `allow = [\"unconfined\"]`",
                false => "give it --args, without --sandbox",
            };
            (
                reason,
                Some(skip(reason).remedy(&format!("run where the sandbox works, or {other}"))),
            )
        }
        LeftOut::OnlyAsTask => {
            let reason = "it runs only as a task, which a test client does not offer";
            (
                reason,
                Some(skip(&format!("{reason}; excuse it in `except`"))),
            )
        }
        LeftOut::AfterTimeouts => {
            let reason = "three calls in a row had timed out";
            let message = format!(
                "the remaining tools were not called, since {reason}; mend those, or excuse them in `except`"
            );
            (reason, Some(NOT_CALLED.skip(message)))
        }
    }
}

/// For generated `arguments` that the server turned down. It never suggests those again.
pub fn after_refusal(setting: &Setting, attempt: &Attempt, arguments: &Value) -> String {
    if refuses_our_folder(setting, attempt, arguments) {
        return format!("name {TMP} in its command or `env` as the folder that it may use");
    }
    let optional = attempt
        .request
        .input_schema()
        .into_iter()
        .flat_map(|schema| entries(&schema["properties"]).take(3));
    let mut names = Vec::from_iter(entries(arguments).map(|(name, _)| name));
    if names.is_empty() {
        names.extend(optional.map(|(name, _)| name));
    }
    if names.is_empty() {
        return "prepare what it needs with `env`, `seed`, `setup` or the earlier steps of a test"
            .into();
    }
    let blanks = Value::from_iter(names.into_iter().map(|name| (name, "…")));
    vouching(setting, &attempt.request.subject, &blanks)
}

/// Whether a server that was never told of `{tmp}` keeps to folders of its own.
fn refuses_our_folder(setting: &Setting, attempt: &Attempt, arguments: &Value) -> bool {
    let refusal =
        || compiled!(r"(?i)\b(?:outside|not (?:with)?in)\b[^\n]{0,30}\b(?:allowed|root|workspace)");
    setting
        .command
        .as_ref()
        .is_some_and(|command| !command.mentions(TMP))
        && arguments.to_string().contains(TMP)
        && attempt
            .error
            .as_ref()
            .is_some_and(|text| refusal().is_match(text))
}

/// The line of config, or the flag, that vouches for arguments like these.
fn vouching(setting: &Setting, name: &str, arguments: &Value) -> String {
    let line = match setting.smoke_command {
        None => format!("--args {}", shell_line(&[format!("{name}={arguments}")])),
        Some(_) => format!("args.{} = {}", toml_key(name), toml_arguments(arguments)),
    };
    format!("give arguments that work: {}", excerpt(&line, 2000))
}
