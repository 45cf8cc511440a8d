//! The `--deep` probes: requests that a sound server refuses, ignores or copes with.

pub mod calls;
pub mod host_starts;
mod http;
mod logs;
mod malformed;
mod requests;
mod revisions;
mod same_id;
mod sessions;
pub mod tokens;
pub mod upstream_faults;

use super::calling::Called;
use super::driver::Driver;
use crate::outcome::Finding;

/// Returns a finding that stands if the server proves to have no legacy era.
pub async fn run(server: &mut Driver<'_>, called: &[Called]) -> Option<Finding> {
    requests::unknown_method(server).await;
    requests::bad_calls(server, called).await;
    requests::ids(server).await;
    let mut if_modern_only = None;
    if server.is_modern() {
        requests::subscription(server).await;
        if_modern_only = requests::missing_meta(server).await;
    } else {
        requests::ping(server).await;
    }
    malformed::notification(server).await;
    calls::run(server, called).await;
    logs::run(server, called).await;
    malformed::lines(server).await;
    http::run(server, called).await;
    sessions::run(server, called).await;
    revisions::run(server).await;
    if_modern_only
}
