//! A modern server logs only for a request that names a level, so one call names one.

use serde_json::json;

use super::http::repeatable;
use crate::checks::server::attempt::{self, Request};
use crate::checks::server::calling::Called;
use crate::checks::server::driver::Driver;
use crate::mcp::client::Failure;
use crate::mcp::meta;
use crate::outcome::catalogue::wire::LOG;

/// The session judges what arrives.
pub async fn run(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    server
        .capability("logging")
        .filter(|_| server.is_modern())?;
    for call in repeatable(called).take(4) {
        let tmp = &attempt::prepare(server, None, false).await?.tmp;
        let mut request = Request::call(&call.tool, tmp.filled(&call.arguments));
        request.params["_meta"] = json!({meta::LOG_LEVEL: "notice"});
        let attempt = attempt::make(server, &request).await?;
        if let Err(failure @ (Failure::Exited(_) | Failure::TimedOut)) = &attempt.reply {
            let request = "a call that asked for logs";
            server
                .record(&LOG, &call.tool.name, request, Err(failure))
                .await;
        }
    }
    Some(())
}
