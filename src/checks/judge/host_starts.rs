//! Whether a server works when it is started as a desktop host starts it.

use super::call_error::Asked;
use super::hosts::Verdicts;
use super::{lifecycle, lists};
use crate::checks::hosts::{self, Demand};
use crate::checks::trace::{Entry, HostStarts, Trace};
use crate::mcp::lists::TOOLS;
use crate::outcome::catalogue::server::HOST_START;
use crate::outcome::{Finding, Status};
use crate::process::CommandSpec;

const FROM_ROOT: &str = "started from the working folder /, which it cannot write to";
const WITH_FEW: &str = "started with only HOME, LOGNAME, PATH, SHELL, TERM, USER and its `env`";

/// The first thing that fails in `copy`, a further process of the server of `usual`.
pub fn trouble(usual: &Trace, copy: &Trace) -> Option<Finding> {
    let (setting, all) = (&*usual.setting, usual.tools().map_or(0, <[_]>::len));
    let mut findings = copy.entries.iter().filter_map(|entry| match entry {
        Entry::Unopened { start, .. } => Some(lifecycle::failed_start(setting, start)),
        Entry::Unlisted { why, .. } => lists::unlisted(setting, TOOLS, why),
        Entry::Tools { tools, .. } if tools.len() < all => {
            Some(HOST_START.warn(format!("it lists {} of its {all} tools", tools.len())))
        }
        Entry::Called(call) => {
            let verdict = Asked::new(setting, &call.attempt, &HOST_START)
                .success(None)
                .err()?;
            Some(verdict.after(&format!("{}: ", call.tool.name)))
        }
        _ => None,
    });
    findings.find(|finding| !finding.id.starts_with("upstream."))
}

pub(super) fn judge(trace: &Trace, starts: &HostStarts, verdicts: &mut Verdicts) -> Vec<Finding> {
    let setting = &*trace.setting;
    let trouble_in = |copy: &Option<Trace>| trouble(trace, copy.as_ref()?);
    // What fails in the usual start too says nothing of hosts.
    if trouble_in(&starts.usual).is_some() {
        return Vec::new();
    }
    let mut confined = starts.confined.iter();
    let needs_to_write =
        !starts.confined.is_empty() && confined.all(|copy| trouble(trace, copy).is_some());
    let can_move = starts.can_move && !needs_to_write;
    let from_root = trouble_in(&starts.from_root).filter(|_| can_move);
    let with_few = trouble_in(&starts.with_few_variables);
    let only_together = trouble_in(&starts.as_host)
        .filter(|_| can_move && from_root.is_none() && with_few.is_none());
    let is_the_servers = |trouble: &Finding| {
        !setting
            .command
            .as_ref()
            .is_some_and(|command| is_about_the_command(command, trouble))
    };
    let (from_root, only_together) = (
        from_root.filter(is_the_servers),
        only_together.filter(is_the_servers),
    );
    for (host, demand) in hosts::demands(&setting.hosts).filter(|_| !setting.ignores(HOST_START.id))
    {
        let is_broken = match demand {
            Demand::AnyFolder => from_root.is_some() || only_together.is_some(),
            Demand::FewVariables => with_few.is_some(),
            _ => false,
        };
        if is_broken {
            let verdict = verdicts.entry(host.to_string()).or_default();
            *verdict = Status::Warn.max(*verdict);
        }
    }
    let as_second = trouble_in(&starts.second_copy).filter(|_| trouble_in(&starts.alone).is_none());
    let troubles = [
        (FROM_ROOT, from_root),
        (WITH_FEW, with_few),
        (&format!("{FROM_ROOT}, and {WITH_FEW}"), only_together),
        ("as the second of two copies at once", as_second),
    ];
    let mut findings = Vec::from_iter(troubles.into_iter().filter_map(|(how, trouble)| {
        let trouble = trouble?;
        Some(
            HOST_START
                .warn(format!("{how}, as hosts do it: {}", trouble.problem()))
                .detail(trouble.detail),
        )
    }));
    findings.extend(starts.first_copy.iter().map(|start| {
        lifecycle::failed_start(setting, start)
            .after("two copies were not tried, since on a restart ")
    }));
    if findings.is_empty() {
        findings.push(HOST_START.pass(match can_move {
            true => "works when started as a desktop host starts it",
            false => "works with few variables and as two copies; it could not be started from /",
        }));
    }
    findings
}

/// Whether the server's words quote a relative word of its command: a path that we did not make
/// absolute, or a plain word that we took for one.
fn is_about_the_command(command: &CommandSpec, trouble: &Finding) -> bool {
    let words = command
        .argv
        .iter()
        .skip(1)
        .chain(command.env.values().flatten());
    let mut relative = words.filter(|word| word.len() > 2 && !word.starts_with('/'));
    relative.any(|word| {
        let marks = if word.contains(['/', '.']) {
            &["'", "\""][..]
        } else {
            &["'", "\"", "/"]
        };
        marks
            .iter()
            .any(|mark| trouble.message.contains(&format!("{mark}{word}")))
    })
}
