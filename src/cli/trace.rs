//! `MCP_SMOKE_LOG=debug`: each `log::debug!` of ours, on stderr.
//!
//! Nothing is masked here, so a trace names things and never shows a value.

use std::sync::OnceLock;
use std::time::Instant;

use log::{LevelFilter, Log, Metadata, Record};

use super::say;
use crate::text::printable;

const PREFIX: &str = concat!(env!("CARGO_CRATE_NAME"), "::");

struct Tracer(Instant);

pub fn start() {
    static TRACER: OnceLock<Tracer> = OnceLock::new();
    let wanted = std::env::var("MCP_SMOKE_LOG").unwrap_or_default();
    match wanted.parse::<LevelFilter>() {
        Ok(level) => log::set_max_level(level),
        Err(_) if wanted.is_empty() => {}
        Err(_) => say("note: MCP_SMOKE_LOG is ignored; set it to `debug` for a trace"),
    }
    let _ = log::set_logger(TRACER.get_or_init(|| Tracer(Instant::now())));
}

impl Log for Tracer {
    /// Libraries log headers and whole URLs.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with(PREFIX)
    }

    fn log(&self, record: &Record) {
        if let Some(module) = record.target().strip_prefix(PREFIX) {
            let folder = module.split(':').next().unwrap_or(module);
            let (seconds, text) = (self.0.elapsed().as_secs_f64(), record.args().to_string());
            say(format_args!("[{seconds:.3} {folder}] {}", printable(&text)));
        }
    }

    fn flush(&self) {}
}
