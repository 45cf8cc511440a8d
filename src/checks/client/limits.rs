//! Which of a real server's tools a client may call. Nobody has vouched for those calls.

use clap::ValueEnum;

use crate::checks::suite::ServerRun;
use crate::checks::tool::policy::{Source, refusal};
use crate::config::CallPolicy;
use crate::mock::gate::Gate;

/// These reach the tap, which the client starts, as flags.
#[derive(Clone, Default, clap::Args)]
pub struct CallLimits {
    /// Without a policy, every tool may be called
    #[arg(long)]
    call: Option<CallPolicy>,
    /// A tool that is never called
    #[arg(long)]
    except: Vec<String>,
}

impl CallLimits {
    pub fn of(run: &ServerRun) -> Self {
        let call = match run.call {
            Some(CallPolicy::None | CallPolicy::ReadOnly) => run.call,
            _ if run.upstreams.has_live() => Some(CallPolicy::Safe),
            _ => run.call,
        };
        let except = run.server.except.keys().cloned().collect();
        Self { call, except }
    }

    pub(super) fn flags(&self) -> Vec<String> {
        let call = self.call.and_then(|policy| policy.to_possible_value());
        let call = call.map(|policy| format!("--call={}", policy.get_name()));
        let except = self.except.iter().map(|tool| format!("--except={tool}"));
        except.chain(call).collect()
    }

    pub fn gate(self) -> Gate {
        Gate::new(Box::new(move |name, tool| {
            let clears = |policy| {
                tool.is_some_and(|tool| refusal(policy, tool, Source::Generated).is_none())
            };
            !self.except.iter().any(|excepted| excepted == name) && self.call.is_none_or(clears)
        }))
    }
}
