//! Sends the steps of one round, and notes what they did to files.

use std::sync::Arc;

use super::files;
use crate::checks::drive::{Driver, attempt};
use crate::checks::suite::rerun::lay_out_files;
use crate::checks::tool::definition::Tool;
use crate::checks::tool::policy;
use crate::checks::trace::variation::{Made, STRAY_NAME};
use crate::checks::trace::{Attempt, Request, Step};
use crate::process::sandbox::Denial;

/// One call in the sandbox.
pub async fn watched(server: &mut Driver<'_>, tool: &Arc<Tool>, step: &Step) -> Option<Made> {
    let process = server.process.as_mut()?;
    lay_out_files(process, step);
    let promise = policy::promise_to_change_nothing(&tool.definition, &step.arguments);
    let is_shared =
        (server.trace.setting.command.as_ref()).is_some_and(|it| it.mentions(crate::config::TMP));
    let tmp = process.tmp.path().to_owned();
    let named = || {
        promise
            .as_ref()
            .map(|_| files::named_in(&step.arguments, tmp.as_ref(), is_shared))
    };
    let may_stray = step.arguments.to_string().contains(STRAY_NAME);
    let folders = [Some(tmp.as_str().into()), process.session.scratch()];
    let strays = || match may_stray {
        true => files::strays(folders.iter().flatten()),
        false => Default::default(),
    };
    let (named_before, strays_before) = (named(), strays());
    let mut made = Made::new(step.clone(), attempt::call(server, tool, step).await?);
    if let (Some(before), Some(after)) = (named_before, named()) {
        // A preview may be a file that the tool is asked to render.
        let counts_new = promise.as_deref() != Some("preview");
        made.changed = files::changed(&before, &after, counts_new);
    }
    let denied = made
        .attempt
        .denials
        .iter()
        .filter_map(|denial| match denial {
            Denial::Write(path) if may_stray => Some(files::resolved(path)),
            _ => None,
        });
    let appeared = strays()
        .into_iter()
        .filter(|path| !strays_before.contains(path));
    made.strays = appeared.chain(denied).collect();
    Some(made)
}

/// Sends all the calls before it reads a reply.
pub async fn at_once(server: &mut Driver<'_>, calls: Vec<(&Arc<Tool>, Step)>) -> Option<Vec<Made>> {
    let run = server.run;
    let process = attempt::prepare(server, None, false).await?;
    let marks = attempt::mark(run, process);
    let in_flight = Vec::from_iter(calls.into_iter().map(|(tool, step)| {
        let request = Request::call(tool, attempt::arguments_for(process, &step));
        (attempt::send(&mut process.session, &request), request, step)
    }));
    let mut made = Vec::new();
    for ((ticket, sent), request, step) in in_flight {
        let session = &mut server.process.as_mut()?.session;
        if !session.is_sound() {
            break;
        }
        let reply = session.reply(ticket).await;
        let reply = attempt::finish(session, &request, &sent, reply).await;
        let attempt = attempt::observe(server, Attempt::new(request, reply), marks).await?;
        made.push(Made::new(step, attempt));
    }
    Some(made)
}
