//! The headers and statuses that only HTTP has.

use crate::checks::judge::lifecycle::unanswered;
use crate::checks::trace::probes::{Edited, FOREIGN_ORIGIN, ForeignOrigin, WayIn, is_no_verdict};
use crate::checks::trace::{Outcome, Setting};
use crate::mcp::client::Failure;
use crate::mcp::{code, headers};
use crate::outcome::Finding;
use crate::outcome::catalogue::wire::{GET, HEADERS, ORIGIN, STATUS};

pub fn shown(status: Option<u16>) -> String {
    status.map_or_else(|| "no answer".into(), |status| format!("HTTP {status}"))
}

pub fn get(status: u16, media_type: &str) -> Option<Finding> {
    Some(match status {
        // These are about who asks, and how often.
        401 | 403 | 429 => return None,
        405 => GET.pass("answers GET with 405"),
        200..300 if media_type == headers::EVENT_STREAM => GET.pass("answers GET with a stream"),
        200..300 => GET.warn(format!(
            "GET gets HTTP {status} with Content-Type `{media_type}`, which clients take for a dropped stream and retry; answer with an event stream or 405"
        )),
        _ => GET.warn(format!(
            "GET gets HTTP {status}, which clients report as an error; answer with an event stream or 405"
        )),
    })
}

pub fn origin(setting: &Setting, outcome: &Outcome<ForeignOrigin>) -> Finding {
    let seen = match outcome {
        Ok(seen) => seen,
        Err(failure) => {
            return unanswered(setting, &ORIGIN, "a request with a foreign Origin", failure);
        }
    };
    match (seen.is_served, seen.way_in) {
        (true, Some(way_in)) => {
            let way = match way_in {
                WayIn::Untried => "a web page may be able to reach it",
                WayIn::Cors => "any web page may reach it, which its CORS headers allow",
                WayIn::Rebinding => "any web page may reach it by DNS rebinding",
                WayIn::PlainText => "any web page may post to it as text/plain",
            };
            ORIGIN.warn(format!("the server serves a request with Origin: {FOREIGN_ORIGIN}, so {way}; answer 403"))
        }
        (true, None) => ORIGIN.pass("keeps other sites out by Host, CORS and Content-Type, though not by Origin"),
        (false, Some(_)) => ORIGIN.warn(
            "the server trusts an Origin that agrees with Host, so any web page may reach it by DNS rebinding; compare both with a fixed list",
        ),
        (false, None) if seen.status == Some(403) => ORIGIN.pass("refuses a foreign Origin"),
        (false, None) => ORIGIN.warn(format!("a request with a foreign Origin gets {}, not 403", shown(seen.status))),
    }
}

pub fn mismatches(setting: &Setting, requests: &[Edited]) -> Finding {
    let (mut served, mut faults) = (Vec::new(), Vec::new());
    for Edited {
        what,
        outcome,
        status,
    } in requests
    {
        let Err(refusal) = outcome else {
            served.push(what.as_str());
            continue;
        };
        match &refusal.failure {
            failure if is_no_verdict(failure) => {
                return unanswered(
                    setting,
                    &HEADERS,
                    &format!("a request with {what}"),
                    refusal,
                );
            }
            _ if *status != Some(400) => faults.push(format!("{what} gets {}", shown(*status))),
            Failure::Error(error)
                if ![code::HEADER_MISMATCH, code::UNSUPPORTED_VERSION].contains(&error.code) =>
            {
                faults.push(format!("{what} gets error {}", error.code));
            }
            // A proxy in front may refuse it with a bare 400.
            _ => {}
        }
    }
    if !served.is_empty() {
        faults.insert(
            0,
            format!("it serves a request with {}", served.join(", or ")),
        );
    }
    match faults.join("; ").as_str() {
        "" => HEADERS.pass("refuses headers that disagree with the body"),
        faults => HEADERS.warn(format!(
            "headers that disagree with the body must get 400 and error -32020, but {faults}"
        )),
    }
}

pub fn statuses(errors: &[(&str, u16, Option<u16>)]) -> Option<Finding> {
    let wrong = errors
        .iter()
        .filter(|(_, expected, status)| *status != Some(*expected));
    let wrong =
        Vec::from_iter(wrong.map(|(what, expected, status)| {
            format!("{what} gets {}, not {expected}", shown(*status))
        }));
    let all = Vec::from_iter(errors.iter().map(|(what, ..)| *what));
    match wrong.is_empty() {
        true => (!all.is_empty())
            .then(|| STATUS.pass(format!("gives the right status for {}", all.join(", ")))),
        false => Some(STATUS.warn(wrong.join("; "))),
    }
}
