//! A client that brings its own server, of whose messages we see none.

use serde_json::Value;

use super::run::ClientRun;
use crate::checks::diagnose::{self, Kind};
use crate::outcome::catalogue::build::SANDBOX;
use crate::outcome::catalogue::client::STANDALONE;
use crate::outcome::{Cause, Finding};

pub async fn standalone(run: &ClientRun<'_>, contains: &[String]) -> Finding {
    let record = match run.alone().await {
        Ok(record) => record,
        Err(not_started) => return not_started,
    };
    let printed = format!("{}\n{}", record.stdout, record.stderr);
    let has_succeeded = record.status.is_some_and(|status| status.success());
    let missing = contains.iter().find(|text| !printed.contains(*text));
    let problem = match (record.usage_error(), missing) {
        (Some(usage), _) if !has_succeeded => usage,
        (Some(usage), None) if contains.is_empty() && record.begins_with_usage() => usage,
        _ if !has_succeeded => record.ending(),
        (_, Some(text)) => format!("exited 0, but did not print {}", Value::from(text.as_str())),
        (_, None) if contains.is_empty() => {
            return STANDALONE.pass("the client exited 0; no more was checked");
        }
        (_, None) => {
            return STANDALONE.pass(
                "the client exited 0 and printed what `contains` lists; no more was checked",
            );
        }
    };
    let is_confined = run.command.sandbox.is_some();
    let denial = diagnose::find(Kind::Denial, &printed, &Value::Null);
    let outage = diagnose::fatal_outage(&printed);
    let is_own_fault = diagnose::slip(&printed, &Value::Null).is_some();
    record.with_output(match (denial, outage) {
        _ if is_own_fault || has_succeeded => STANDALONE.fail(format!("the client {problem}")),
        (Some(sign), _) | (_, Some(sign)) if is_confined => SANDBOX
            .skip(format!(
                "not verified: the client needs more than the sandbox allows ({}); to run it unconfined, give it `sandbox = false`",
                diagnose::headline(&sign.line)
            ))
            .because(Cause::Denied),
        (_, Some(_)) => STANDALONE
            .skip(format!("not verified: this looks like an outage, since the client {problem}"))
            .because(Cause::Outage),
        _ => STANDALONE.fail(format!("the client {problem}")),
    })
}
