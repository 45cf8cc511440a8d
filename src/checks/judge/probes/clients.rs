//! Several clients of one HTTP server.

use super::http::shown;
use crate::checks::judge::failure;
use crate::checks::trace::Setting;
use crate::checks::trace::probes::ClientTrouble;
use crate::mcp::client::{Failure, OpenError, brief};
use crate::outcome::catalogue::wire::{CLIENTS, SESSION};
use crate::outcome::{Finding, Status};

pub fn several(setting: &Setting, trouble: Option<&ClientTrouble>, stderr: &str) -> Finding {
    let finding = match trouble {
        None => return CLIENTS.pass("serves two clients at once, and a third after them"),
        Some(
            ClientTrouble::Unserved {
                who,
                method,
                failure,
            }
            | ClientTrouble::Unopened {
                who,
                error: OpenError::Failed {
                    method, failure, ..
                },
            },
        ) => {
            let finding = failure::of_request(setting, &CLIENTS, method, failure);
            match failure {
                // The usual advice, such as to check the path, does not fit a server that has just worked.
                Failure::Http(failure) if finding.status == Status::Fail => CLIENTS
                    .fail(format!("{failure} to {method}"))
                    .detail(finding.detail),
                _ => finding,
            }
            .after(&format!("{who}, "))
        }
        Some(ClientTrouble::Unopened { who, error }) => {
            failure::of_opening(setting, error).after(&format!("{who}, "))
        }
        Some(ClientTrouble::MixedUp { own, other, got }) => {
            let what = if got.is_some() {
                "gets the other's answer"
            } else {
                "gets no result"
            };
            CLIENTS
                .fail(format!(
                    "when two clients' calls overlap and have the same id, one client {what}"
                ))
                .detail(format!("it sent {own}\nthe other sent {other}"))
                .detail(
                    got.as_ref()
                        .map(|got| format!("got {}", brief(got)))
                        .unwrap_or_default(),
                )
        }
    };
    finding.output("stderr", stderr)
}

pub fn ended_session(status: Option<u16>) -> Finding {
    match status {
        Some(404) => SESSION.pass("answers 404 for an ended session"),
        _ => SESSION.warn(format!(
            "a request in an ended session gets {}, not the 404 that tells clients to start a new one",
            shown(status)
        )),
    }
}
