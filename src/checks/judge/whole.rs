//! The verdict on all the traces of one server.

use std::collections::{BTreeMap, HashSet};

use super::{
    call, content, definitions, host_starts, hosts, leak, lifecycle, lists, probes, remedy, steps,
    variations, wire,
};
use crate::checks::trace::probes::Probe;
use crate::checks::trace::{Entry, Trace};
use crate::checks::upstream;
use crate::mcp::Revision;
use crate::mcp::lists::TOOLS;
use crate::mcp::observation::Observation;
use crate::outcome::{Coverage, Finding, Status, ToolReport, ToolState, has_failure};

#[derive(Default)]
pub struct ServerResult {
    pub findings: Vec<Finding>,
    pub coverage: Coverage,
    pub hosts: BTreeMap<String, Status>,
    /// One for each revision that opened, in order.
    pub observations: Vec<Observation>,
    pub transcript: Vec<String>,
}

impl ServerResult {
    pub fn protocol(&self) -> Option<Revision> {
        self.observations.first().map(|seen| seen.revision)
    }
}

/// One fault is one finding. A later trace adds only what is new, and names its revision.
pub fn judge(traces: &[Trace]) -> ServerResult {
    let (mut result, mut known) = (ServerResult::default(), HashSet::new());
    for (position, trace) in traces.iter().enumerate() {
        let revision = trace.opening().map(|(revision, _)| revision);
        let mut findings = judge_one(trace, &mut result);
        if revision.is_none() && position > 0 {
            findings.extend(probes::without_legacy_era(&traces[0]));
        }
        for mut finding in findings
            .into_iter()
            .filter(|finding| known.insert(finding.key()))
        {
            if let Some(revision) =
                revision.filter(|_| position > 0 && finding.status > Status::Pass)
            {
                finding.message += &format!(" (in {revision})");
            }
            result.findings.push(finding);
        }
    }
    result
}

fn judge_one(trace: &Trace, result: &mut ServerResult) -> Vec<Finding> {
    let setting = &*trace.setting;
    let (revision, opening) = trace.opening().unzip();
    let revision = revision.unwrap_or(Revision::MODERN);
    let mut seen = Observation {
        revision,
        opening: opening.cloned().unwrap_or_default(),
        lists: BTreeMap::new(),
        calls: Vec::new(),
        notifications: Vec::new(),
    };
    let (mut findings, mut by_tests) = (Vec::new(), Coverage::default());
    let coverage = &mut result.coverage;
    for entry in &trace.entries {
        match entry {
            Entry::Opened {
                trouble, exchanges, ..
            } => {
                findings.extend(lifecycle::opened(revision, trouble.as_ref()));
                findings.extend(upstream::against_description(exchanges, None));
            }
            Entry::Unopened { start, is_promised } => {
                findings.extend(lifecycle::unopened(setting, start, *is_promised));
                findings.extend(upstream::against_description(&start.exchanges, None));
            }
            Entry::Lost(start) => findings.push(
                lifecycle::failed_start(setting, start)
                    .after("the remaining checks did not run, since on a restart "),
            ),
            Entry::Odd { subject, anomalies } => {
                findings.extend(wire::judge(anomalies, setting.is_on_stdio, subject))
            }
            Entry::Tools { tools, pages } => {
                findings.extend(lists::of_tools(trace, tools.len(), *pages));
                findings.extend(definitions::judge(setting, revision, tools));
                for tool in tools
                    .iter()
                    .filter(|tool| tool.definition["name"].is_string())
                {
                    let reason = if tool.is_callable() {
                        ""
                    } else {
                        "its schemas cannot be used"
                    };
                    coverage.note(ToolReport::new(&tool.name, ToolState::NotCalled, reason));
                }
                let definitions = tools.iter().map(|tool| tool.definition.clone());
                seen.lists.extend(
                    setting
                        .observes
                        .then(|| (TOOLS.method.to_owned(), definitions.collect())),
                );
            }
            Entry::Listed { list, items } => {
                findings.push(lists::listed(*list, items.len()));
                seen.lists.insert(list.method.to_owned(), items.clone());
            }
            Entry::Unlisted { list, why } => findings.extend(lists::unlisted(setting, *list, why)),
            Entry::Called(made) => {
                let judged = call::judge(setting, made);
                let is_kept = setting.observes && judged.account.state == ToolState::Verified;
                seen.calls.extend(is_kept.then(|| call::observed(made)));
                coverage.note(judged.account);
                let all = judged.remarks.into_iter().chain([judged.verdict]);
                findings.extend(all.map(|finding| finding.about(&made.tool.name)));
            }
            Entry::LeftOut { tool, why } => {
                let (reason, skip) = remedy::left_out(setting, tool, why);
                coverage.note(ToolReport::new(&tool.name, ToolState::NotCalled, reason));
                findings.extend(skip);
            }
            Entry::Read {
                of,
                values,
                attempt,
            } => findings.extend(content::judge(setting, *of, values, attempt)),
            // A server that has failed may well have died of that same fault.
            Entry::Probed(probe)
                if matches!(**probe, Probe::Last { .. }) && has_failure(&findings) => {}
            Entry::Probed(probe) => findings.extend(probes::judge(setting, revision, probe)),
            Entry::Varied(trial) => findings.extend(variations::judge(setting, trial)),
            Entry::Tallied(tallies) => findings.extend(variations::tallied(tallies, coverage)),
            Entry::Hosts(trial) => findings.extend(hosts::judge(trace, trial, &mut result.hosts)),
            Entry::HostStarts(starts) => {
                findings.extend(host_starts::judge(trace, starts, &mut result.hosts))
            }
            Entry::Tested(test) => findings.extend(steps::judge(setting, test, &mut by_tests)),
            Entry::Further(_) => {}
            Entry::Notified(notifications) => seen.notifications.extend_from_slice(notifications),
            Entry::Ended {
                shutdown,
                stderr,
                is_first_process,
            } => {
                findings.extend(lifecycle::ended(shutdown, stderr, *is_first_process));
            }
        }
    }
    let attempts = trace.entries.iter().flat_map(Entry::attempts);
    findings.extend(attempts.filter_map(|attempt| leak::judge(setting, attempt)));
    // A tool that a test has verified needs no advice on how to verify it.
    findings.retain(|finding| {
        let is_settled = finding.status == Status::Skip
            && finding.test.is_empty()
            && by_tests.is_verified(&finding.subject);
        !is_settled || finding.id.starts_with("server.")
    });
    by_tests
        .tools
        .into_iter()
        .for_each(|tool| coverage.note(tool));
    result.observations.extend(opening.map(|_| seen));
    findings
}
