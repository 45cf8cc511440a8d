//! The rules of progress and log notifications, which depend on the request that they are about.

use std::collections::HashMap;

use serde_json::Value;

use super::ledger::spelling;
use super::{Anomaly, Ticket, brief};
use crate::mcp::{Era, LOG_LEVELS, meta};

#[derive(Clone, Debug, PartialEq)]
pub enum Breach {
    ForeignToken,
    RetypedToken,
    Backwards,
    Standstill,
    AfterTheReply,
    UnaskedLog,
    LogBelowLevel,
}

struct Tracked {
    ticket: Ticket,
    token: Value,
    progress: Option<f64>,
}

#[derive(Default)]
pub struct Notices {
    by_token: HashMap<String, Tracked>,
    /// The requests that asked for logs, and from which level.
    levels: Vec<(Ticket, usize)>,
}

fn rank(level: &Value) -> Option<usize> {
    LOG_LEVELS.iter().position(|name| level == name)
}

impl Notices {
    pub fn expect(&mut self, ticket: Ticket, request: &Value) {
        let meta = &request["params"]["_meta"];
        if let Some(token) = meta.get("progressToken").cloned() {
            let progress = None;
            let key = spelling(&token);
            self.by_token.insert(
                key,
                Tracked {
                    ticket,
                    token,
                    progress,
                },
            );
        }
        self.levels
            .extend(rank(&meta[meta::LOG_LEVEL]).map(|level| (ticket, level)));
    }

    /// `is_over` says whether a request's reply is known to have been sent before this message.
    pub fn judge(
        &mut self,
        era: Era,
        message: &Value,
        is_over: impl Fn(Ticket) -> bool,
    ) -> Option<Anomaly> {
        let params = &message["params"];
        let breach = match message["method"].as_str()? {
            "notifications/progress" => self.progress(params, is_over),
            // Before the modern era a server may log at will.
            "notifications/message" if era == Era::Modern => {
                let open = self.levels.iter().filter(|(ticket, _)| !is_over(*ticket));
                match open.map(|(_, level)| *level).min() {
                    None => Some(Breach::UnaskedLog),
                    Some(least) => {
                        (rank(&params["level"])? < least).then_some(Breach::LogBelowLevel)
                    }
                }
            }
            _ => None,
        };
        Some(Anomaly::Notice(breach?, brief(params)))
    }

    fn progress(&mut self, params: &Value, is_over: impl Fn(Ticket) -> bool) -> Option<Breach> {
        // Without these it is reported as an invalid message.
        let token = params.get("progressToken").filter(|it| !it.is_null())?;
        let now = params["progress"].as_f64()?;
        let Some(tracked) = self.by_token.get_mut(&spelling(token)) else {
            return Some(Breach::ForeignToken);
        };
        match tracked.progress.replace(now) {
            _ if is_over(tracked.ticket) => Some(Breach::AfterTheReply),
            Some(before) if now < before => Some(Breach::Backwards),
            Some(before) if now == before => Some(Breach::Standstill),
            _ => (token.is_string() != tracked.token.is_string()).then_some(Breach::RetypedToken),
        }
    }
}
