//! Starts as a desktop host makes them: from `/`, with few variables, and twice at once.

use std::path::Path;

use serde_json::json;

use crate::checks::hosts::{self, Demand};
use crate::checks::server::call_error::Asked;
use crate::checks::server::calling::Called;
use crate::checks::server::driver::Driver;
use crate::checks::server::hosts::Verdicts;
use crate::checks::server::launch::{Conditions, Folder};
use crate::checks::server::{lifecycle, listing};
use crate::checks::tool::policy::Source;
use crate::mcp::client::{Endpoint, Wanted};
use crate::mcp::lists::TOOLS;
use crate::outcome::catalogue::server::HOST_START;
use crate::outcome::{Finding, Status};
use crate::process::sandbox::{self, OF_HOSTS};
use crate::process::{self, CommandSpec};

const MOST_CALLS: usize = 5;
/// These find the project by the working folder, which a host's config would name for them.
const PROJECT_RUNNERS: &str =
    "sh bash make npm npx pnpm yarn bun deno uv poetry pdm hatch go cargo";

pub async fn run(
    server: &mut Driver<'_>,
    called: &[Called],
    verdicts: &mut Verdicts,
) -> Option<()> {
    let Endpoint::Stdio(command) = &server.run.endpoint else {
        return None;
    };
    if server.is_lost {
        return None;
    }
    let program = Path::new(
        command
            .argv
            .iter()
            .find(|it| *it != "env" && !it.contains('='))?,
    )
    .file_name()?;
    let mut can_move =
        !PROJECT_RUNNERS.split(' ').any(|it| program == it) && sandbox::availability().is_ok();
    let usual = server.for_probes;
    let from = |folder| Conditions { folder, ..usual };
    // The sandbox passes on as few.
    let bare = Conditions {
        with_bare_environment: !server.run.is_sandboxed,
        ..usual
    };
    let both = Conditions {
        folder: if can_move {
            Folder::Root
        } else {
            Folder::Usual
        },
        ..bare
    };
    server.close().await;
    let mut findings = Vec::new();
    if let Some(together) = trouble(server, both, called).await {
        // What fails in the usual start too says nothing of hosts.
        if trouble(server, usual, called).await.is_some() {
            return None;
        }
        let from_root = "started from the working folder /, which it cannot write to";
        let with_few = "started with only HOME, LOGNAME, PATH, SHELL, TERM, USER and its `env`";
        let mut causes = Vec::new();
        if can_move && let Some(in_root) = trouble(server, from(Folder::Root), called).await {
            can_move = server.run.is_sandboxed
                || trouble(server, from(Folder::Empty), called).await.is_none()
                || trouble(server, from(Folder::UsualButConfined), called)
                    .await
                    .is_none();
            causes.extend(can_move.then(|| (from_root.to_owned(), in_root)));
        }
        let when_bare = trouble(server, bare, called).await;
        causes.extend(when_bare.map(|trouble| (with_few.to_owned(), trouble)));
        if causes.is_empty() && can_move {
            causes.push((format!("{from_root}, and {with_few}"), together));
        }
        causes.retain(|(how, it)| how == with_few || !is_about_the_command(command, it));
        let is_heeded = !server.run.ignore.iter().any(|id| id == HOST_START.id);
        for (host, demand) in hosts::demands(server.run.hosts).filter(|_| is_heeded) {
            let is_broken = |(how, _): &(String, Finding)| match demand {
                Demand::AnyFolder => how.contains(from_root),
                Demand::FewVariables => how == with_few,
                _ => false,
            };
            if causes.iter().any(is_broken) {
                let verdict = verdicts.entry(host.to_string()).or_default();
                *verdict = Status::Warn.max(*verdict);
            }
        }
        findings.extend(causes.into_iter().map(|(how, it)| warning(&how, it)));
    }
    let wanted = Wanted::Revision(server.seen.revision);
    let (first, _) = match lifecycle::start(server.run, server.log, wanted, usual).await {
        Ok(started) => started,
        Err(unopened) => {
            findings.push(
                unopened
                    .finding
                    .after("two copies were not tried, since on a restart "),
            );
            server.add(findings);
            return None;
        }
    };
    let second = trouble(server, usual, called).await;
    first.session.close().await;
    if let Some(second) = second
        && trouble(server, usual, called).await.is_none()
    {
        findings.push(warning("as the second of two copies at once", second));
    }
    if findings.is_empty() {
        findings.push(HOST_START.pass(match can_move {
            true => "works when started as a desktop host starts it",
            false => "works with few variables and as two copies; it could not be started from /",
        }));
    }
    server.add(findings);
    Some(())
}

fn warning(how: &str, trouble: Finding) -> Finding {
    HOST_START
        .warn(format!("{how}, as hosts do it: {}", trouble.problem()))
        .detail(trouble.detail)
}

/// The first thing that fails in a further process, which lists and repeats a few harmless calls.
async fn trouble(
    server: &Driver<'_>,
    conditions: Conditions,
    called: &[Called],
) -> Option<Finding> {
    let (run, mut findings) = (server.run, Vec::new());
    let is_own = |it: &Finding| it.status > Status::Pass && !it.id.starts_with("upstream.");
    run.upstreams.rewind();
    let process = match lifecycle::start(
        run,
        server.log,
        Wanted::Revision(server.seen.revision),
        conditions,
    )
    .await
    {
        Ok((process, _)) => process,
        Err(unopened) => {
            server.log.take_anomalies();
            return Some(unopened.finding).filter(is_own);
        }
    };
    let mut copy = Driver::new(run, server.log, &mut findings, process);
    let (listed, usual) = (
        listing::tools(&mut copy).await,
        server.listed(TOOLS.method).len(),
    );
    let mut found = match listed {
        Some(listed) if listed.len() < usual => {
            Some(HOST_START.warn(format!("it lists {} of its {usual} tools", listed.len())))
        }
        Some(_) => None,
        None => copy.findings.iter().find(|it| is_own(it)).cloned(),
    };
    let repeatable = called.iter().filter(|it| super::calls::can_repeat(it));
    for call in repeatable.take(MOST_CALLS) {
        if found.is_none()
            && let Some(attempt) = call.again(&mut copy, &call.arguments).await
        {
            let (arguments, output_schema) = (&call.arguments, &json!(null));
            let asked = Asked {
                check: &HOST_START,
                arguments,
                output_schema,
                source: Source::Generated,
                if_refused: None,
            };
            let verdict = attempt.success(run, asked).err().filter(is_own);
            found = verdict.map(|it| it.after(&format!("{}: ", call.tool.name)));
        }
    }
    found
}

/// Whether the failure quotes a word of the command: a relative path that we missed, or a plain
/// word that we took for one.
fn is_about_the_command(command: &CommandSpec, trouble: &Finding) -> bool {
    let words = command
        .argv
        .iter()
        .skip(1)
        .chain(command.env.values().flatten());
    let mut doubtful = words.filter(|it| {
        it.len() > 2
            && !it.starts_with('/')
            && (!it.contains(['/', '.']) || anchored(it, &command.dir).is_none())
    });
    doubtful.any(|it| {
        ["'", "\"", "/"]
            .iter()
            .any(|mark| trouble.message.contains(&format!("{mark}{it}")))
    })
}

pub fn strip_environment(command: &mut CommandSpec) {
    let names = process::environment().map(|(name, _)| name);
    for name in names.filter(|name| name != "HOME" && !OF_HOSTS.contains(&&**name)) {
        command.env.entry(name).or_insert(None);
    }
}

/// Has `command` run in `folder`, with the paths that it names made absolute.
pub fn relocate(command: &mut CommandSpec, folder: &Path) {
    let dir = std::path::absolute(Path::new(".").join(&command.dir)).unwrap_or_default();
    let module = command
        .argv
        .iter()
        .position(|word| word == "-m")
        .map(|at| at + 1);
    if module.is_some() {
        let rest = command
            .var("PYTHONPATH")
            .map(|it| format!(":{it}"))
            .unwrap_or_default();
        command.env.insert(
            "PYTHONPATH".into(),
            Some(format!("{}{rest}", dir.display())),
        );
    }
    // A module's name is no path, nor is that of a program on the PATH.
    let words = command.argv.iter_mut().enumerate();
    let words = words.filter(|(at, word)| Some(*at) != module && (*at > 0 || word.contains('/')));
    for text in words
        .map(|(_, word)| word)
        .chain(command.env.values_mut().flatten())
    {
        if let Some(whole) = anchored(text, &dir) {
            *text = whole;
        }
    }
    for path in command.sandbox.iter_mut().flat_map(|it| &mut it.writable) {
        *path = dir.join(&path);
    }
    command.dir = folder.into();
}

/// `text`, or what follows its `=`, as an absolute path, if it is a relative one in `dir`.
fn anchored(text: &str, dir: &Path) -> Option<String> {
    let (name, value) = text.split_at(text.find('=').map_or(0, |at| at + 1));
    let path = dir.join(value);
    let is_new =
        value.contains('/') && !value.starts_with('{') && path.parent().is_some_and(Path::is_dir);
    let is_path = Path::new(value).is_relative() && !value.is_empty() && (path.exists() || is_new);
    is_path.then(|| format!("{name}{}", path.display()))
}
