//! Generated calls share one plain name, but a store may hold only one type of thing under it.

use serde_json::Value;

use super::called;
use crate::checks::arguments::first_identifier;
use crate::checks::diagnose::{self, Kind};
use crate::checks::drive::Driver;
use crate::checks::tool::policy::Source;
use crate::checks::trace::Call;

/// Every tool tries these in the same order, so that readers find what their own writer stored.
const NAMES: [&str; 8] = [
    "test", "test2", "test3", "test4", "test5", "test6", "test7", "test8",
];

/// `first`, or in the sandbox the same call under the first name that nothing else has taken.
pub async fn avoid(server: &mut Driver<'_>, first: Call) -> Call {
    let may_repeat = server.run.is_sandboxed && first.step.source == Source::Generated;
    let argument = first_identifier(&first.step.arguments);
    let Some(argument) = argument.filter(|_| may_repeat && has_clashed(&first)) else {
        return first;
    };
    for name in NAMES {
        let mut step = first.step.clone();
        step.arguments[&argument] = name.into();
        step.links
            .retain(|link| link.argument != format!("/{argument}"));
        if step.arguments == first.step.arguments
            || first.tool.refuses(&step.arguments).await.is_some()
        {
            continue;
        }
        match called::make(server, &first.tool, step).await {
            Some(call) if has_clashed(&call) => {}
            Some(call) => {
                return Call {
                    amended: Some(Box::new(first)),
                    ..call
                };
            }
            None => break,
        }
    }
    first
}

fn has_clashed(call: &Call) -> bool {
    let error = call.attempt.error.as_deref();
    error.is_some_and(|error| diagnose::find(Kind::Clash, error, &Value::Null).is_some())
}
