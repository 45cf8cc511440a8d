//! A fault of our own costs one target, not the report.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

use crate::outcome::Finding;
use crate::outcome::catalogue::build::INTERNAL;

/// In a debug build, names a target whose job panics, so that this can be tested.
const PANIC_IN: &str = "MCP_SMOKE_PANIC_IN";

pub async fn caught<T>(name: &str, work: impl Future<Output = T>) -> Result<T, Finding> {
    let work = async {
        debug_assert!(
            std::env::var(PANIC_IN).as_deref() != Ok(name),
            "{PANIC_IN} is set"
        );
        work.await
    };
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .map_err(|panic| {
            let said = panic.downcast_ref::<String>().map(String::as_str);
            let said = said
                .or(panic.downcast_ref::<&str>().copied())
                .unwrap_or("a panic");
            INTERNAL.fail(format!(
                "an internal error of mcp-smoke, not a fault of this target: {said}"
            ))
        })
}
