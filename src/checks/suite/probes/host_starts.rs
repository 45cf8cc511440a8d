//! Starts as a desktop host makes them: from `/`, with few variables, and twice at once.

use std::path::Path;

use crate::checks::drive::Driver;
use crate::checks::judge::host_starts::trouble;
use crate::checks::suite::called::{Called, repeatable};
use crate::checks::suite::rerun::rerun;
use crate::checks::trace::{Case, Conditions, Entry, Folder, HostStarts};
use crate::process::sandbox;

const MOST_CALLS: usize = 5;
/// These find the project by the working folder, which a host's config would name for them.
const PROJECT_RUNNERS: &str =
    "sh bash make npm npx pnpm yarn bun deno uv poetry pdm hatch go cargo";

pub async fn run(server: &mut Driver<'_>, called: &[Called]) -> Option<()> {
    let setting = server.trace.setting.clone();
    let command = setting
        .command
        .as_ref()
        .filter(|_| setting.is_on_stdio && !server.is_lost())?;
    let program = command
        .argv
        .iter()
        .find(|word| *word != "env" && !word.contains('='))?;
    let program = Path::new(program).file_name()?;
    let can_move = !PROJECT_RUNNERS.split(' ').any(|runner| program == runner)
        && sandbox::availability().is_ok();
    server.close().await;
    let starts = try_each(server, called, can_move).await;
    server.note(Entry::HostStarts(Box::new(starts)));
    Some(())
}

async fn try_each(server: &Driver<'_>, called: &[Called], can_move: bool) -> HostStarts {
    // The sandbox passes on as few variables as a host does.
    let (is_sandboxed, usual) = (server.run.is_sandboxed, server.for_probes());
    let steps = Vec::from_iter(
        repeatable(called)
            .take(MOST_CALLS)
            .map(|call| call.step.clone()),
    );
    let start = async |folder, is_bare| {
        let conditions = Conditions {
            folder,
            with_bare_environment: is_bare,
            ..usual
        };
        server.run.upstreams.rewind();
        rerun(
            server,
            &Case {
                revision: server.revision,
                conditions,
                steps: steps.clone(),
            },
        )
        .await
    };
    let has_trouble = |copy: &_| trouble(server.trace, copy).is_some();
    let mut starts = HostStarts {
        can_move,
        ..HostStarts::default()
    };
    let as_host = start(
        if can_move {
            Folder::Root
        } else {
            Folder::Usual
        },
        !is_sandboxed,
    )
    .await;
    if has_trouble(starts.as_host.insert(as_host)) {
        if has_trouble(starts.usual.insert(start(Folder::Usual, false).await)) {
            return starts;
        }
        if can_move
            && has_trouble(starts.from_root.insert(start(Folder::Root, false).await))
            && !is_sandboxed
        {
            for folder in [Folder::Empty, Folder::UsualButConfined] {
                starts.confined.push(start(folder, false).await);
            }
        }
        starts.with_few_variables = Some(start(Folder::Usual, !is_sandboxed).await);
    }
    match server.start(usual).await {
        Ok(first) => {
            let second = start(Folder::Usual, false).await;
            first.session.close().await;
            if has_trouble(starts.second_copy.insert(second)) {
                starts.alone = Some(start(Folder::Usual, false).await);
            }
        }
        Err(failed) => starts.first_copy = Some(failed),
    }
    starts
}
