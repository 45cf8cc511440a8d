//! The `--deep` probes: requests that a sound server refuses, ignores or copes with.

mod calls;
pub mod host_starts;
mod http;
mod origin;
pub mod requests;
mod revisions;
mod same_id;
mod sessions;
pub mod tokens;

use super::called::Called;
use super::variations::again;
use crate::checks::drive::Driver;

pub async fn run(server: &mut Driver<'_>, called: &[Called]) {
    requests::unknown_method(server).await;
    requests::bad_calls(server, called).await;
    let answers_all = requests::ids(server).await == Some(true);
    if server.is_modern() {
        requests::subscription(server).await;
        requests::missing_meta(server).await;
    } else {
        requests::ping(server).await;
    }
    let survives_notifications = requests::notification(server).await == Some(true);
    again::unicode(server, called).await;
    // A server that fails the plain forms of these would only show the same fault again.
    if answers_all {
        again::overlap(server, called).await;
    }
    if survives_notifications {
        calls::cancel(server, called).await;
    }
    calls::logs(server, called).await;
    requests::malformed(server).await;
    http::run(server, called).await;
    sessions::run(server, called).await;
    revisions::run(server).await;
}
