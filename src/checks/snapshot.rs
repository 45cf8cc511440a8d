//! A server against its snapshot.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::json::shortened;
use crate::mcp::Revision;
use crate::mcp::lists::{LISTS, List};
use crate::mcp::observation::{Call, Observation};
use crate::outcome::catalogue::Check;
use crate::outcome::catalogue::drift::{CONTRACT, FILES, OPENING, RESULT, UNCERTAIN};
use crate::outcome::{Finding, Status, has_failure};
use crate::schema::compare::{Change, Rules, Weight, shapes};
use crate::secrets::Redactor;
use crate::snapshot::drift::{self, by_key};
use crate::snapshot::{Folder, Origin, Sample, Snapshot, TOOLS};
use crate::text::{count, excerpt};

/// A snapshot folder, opened before the server is run.
pub struct Pinned {
    folder: Folder,
    /// What to compare with; nothing under `--update-snapshots`.
    snapshot: Option<Snapshot>,
}

impl Pinned {
    pub fn open(dir: &Path, update: bool) -> Result<Pinned, Finding> {
        let folder = Folder::new(dir);
        let snapshot = folder.read().map_err(|it| FILES.fail(it.to_string()))?;
        if snapshot.is_none() && !update {
            return Err(FILES.fail(format!(
                "there is no snapshot in {}; write one with --update-snapshots",
                dir.display()
            )));
        }
        let snapshot = snapshot.filter(|_| !update);
        Ok(Self { folder, snapshot })
    }

    /// The revision in which the server is best compared.
    pub fn revision(&self) -> Option<Revision> {
        self.snapshot.as_ref().map(|snapshot| snapshot.revision)
    }

    /// The calls that `record` captured, to be made again.
    pub fn captured_calls(&self) -> Vec<Call> {
        let recorded = self
            .snapshot
            .iter()
            .filter(|it| it.origin == Origin::Record);
        let samples = recorded.flat_map(|snapshot| &snapshot.samples);
        let call = |sample: &Sample| Call {
            tool: sample.tool.clone(),
            arguments: sample.arguments.clone(),
            result: sample.result.clone(),
        };
        samples.filter(|it| it.is_repeatable()).map(call).collect()
    }

    /// Compares, or under `--update-snapshots` writes. `findings` are the run's so far.
    pub fn judge(
        &self,
        seen: &[Observation],
        findings: &[Finding],
        redactor: &Redactor,
    ) -> Vec<Finding> {
        let Some(pinned) = &self.snapshot else {
            return vec![self.update(seen.first(), findings, redactor)];
        };
        let nearest = seen.iter().min_by_key(|it| {
            let revision = pinned.revision;
            (it.revision != revision, it.revision.era() != revision.era())
        });
        let Some(nearest) = nearest else {
            return vec![FILES.skip("not compared, since the server could not be tested")];
        };
        let comparison = Comparison {
            pinned,
            now: &Snapshot::of(nearest, pinned.origin, redactor),
            earlier: findings,
            findings: Vec::new(),
            notes: Vec::new(),
            results: 0,
        };
        comparison.run()
    }

    fn update(&self, seen: Option<&Observation>, run: &[Finding], redactor: &Redactor) -> Finding {
        let is_whole = !has_failure(run) && !LISTS.iter().any(|list| was_unread(list, run));
        let Some(seen) = seen.filter(|_| is_whole) else {
            return FILES.skip("not written, since the run did not succeed");
        };
        let fresh = Snapshot::of(seen, Origin::UpdateSnapshots, redactor);
        let called: BTreeSet<_> = fresh.samples.iter().map(|it| it.tool.clone()).collect();
        let mut kept = BTreeSet::new();
        let written = self.folder.write(|old| {
            let new = fresh.updating(old);
            kept.extend(new.samples.iter().map(|sample| sample.tool.clone()));
            new
        });
        let dir = self.folder.dir.display();
        let finding = match written {
            Ok(true) => FILES.pass(format!("wrote the snapshot in {dir}")),
            Ok(false) => FILES.pass(format!("the snapshot in {dir} is up to date")),
            Err(error) => return FILES.fail(error.to_string()),
        };
        kept.difference(&called).fold(finding, |finding, tool| {
            finding.detail(format!("{tool} gave no result, and keeps its old one"))
        })
    }
}

/// A list can go unread without a failure, as for want of credentials.
fn was_unread(list: &List, findings: &[Finding]) -> bool {
    (findings.iter()).any(|it| it.status == Status::Skip && it.subject == list.method)
}

/// The first line as the message, and all of them as the evidence.
pub(super) fn summarised(check: &Check, status: Status, lines: &[String]) -> Option<Finding> {
    Some(match lines {
        [] => return None,
        [only] => check.finding(status, only),
        [first, rest @ ..] => check
            .finding(status, format!("{first}, and {} more", rest.len()))
            .detail(lines.join("\n")),
    })
}

struct Comparison<'a> {
    pinned: &'a Snapshot,
    now: &'a Snapshot,
    earlier: &'a [Finding],
    findings: Vec<Finding>,
    /// Additions, and other changes that break nothing.
    notes: Vec<String>,
    results: usize,
}

impl Comparison<'_> {
    fn run(mut self) -> Vec<Finding> {
        let (pinned, now) = (self.pinned, self.now);
        // A modern client need not ask for the opening, so a capture may lack it.
        if pinned.opening.get("capabilities").is_some() {
            let changes = drift::opening(pinned.side(&pinned.opening), now.side(&now.opening));
            self.report(&OPENING, "opening", changes);
        }
        LISTS.iter().for_each(|list| self.list(list));
        self.samples();
        for (method, before) in &pinned.notifications {
            match now.notifications.get(method) {
                Some(after) => self.report(&RESULT, method, drift::notification(before, after)),
                None => self.notes.push(format!("{method} was not sent this time")),
            }
        }
        if pinned.declares("tools") && !pinned.lists.contains_key(TOOLS) {
            let message = "the snapshot has no list of tools; record a session that lists them";
            self.findings.push(CONTRACT.skip(message).about(TOOLS));
        }
        let compared = format!(
            "{} and {}",
            count(pinned.tools().len(), "tool"),
            count(self.results, "result")
        );
        let mut message = match self.findings.is_empty() {
            true => format!("{compared} match the snapshot"),
            false => format!("compared {compared} with the snapshot"),
        };
        if pinned.revision != now.revision {
            message += &format!(", which is of {}", pinned.revision);
        }
        if !self.notes.is_empty() {
            message += &format!("; {}", excerpt(&self.notes.join("; "), 200));
        }
        let summary = FILES.pass(message).detail(self.notes.join("\n"));
        self.findings.push(summary);
        self.findings
    }

    fn report(&mut self, check: &Check, subject: &str, changes: Vec<Change>) {
        let lines = |weight| -> Vec<_> {
            let chosen = changes.iter().filter(|change| change.weight == weight);
            chosen.map(Change::to_string).collect()
        };
        let findings = [
            summarised(check, Status::Fail, &lines(Weight::Break)),
            summarised(&UNCERTAIN, Status::Warn, &lines(Weight::Doubt)),
            summarised(check, Status::Skip, &lines(Weight::Unknown)),
        ];
        for finding in findings.into_iter().flatten() {
            let finding = finding.about(subject);
            if self.findings.last() != Some(&finding) {
                self.findings.push(finding);
            }
        }
        let notes = lines(Weight::Harmless).into_iter();
        self.notes
            .extend(notes.map(|note| format!("{subject}: {note}")));
    }

    /// A list that the server no longer has is empty. `None` if it could not be read.
    fn items(&self, list: &List) -> Option<&[Value]> {
        match self.now.lists.get(list.method) {
            Some(items) => Some(items),
            None if self.now.declares(list.capability) && has_failure(self.earlier) => None,
            None if was_unread(list, self.earlier) => None,
            None => Some(&[]),
        }
    }

    fn list(&mut self, list: &List) {
        let (pinned, now) = (self.pinned, self.now);
        let Some(before) = pinned.lists.get(list.method) else {
            return;
        };
        let Some(after) = self.items(list).map(<[Value]>::to_vec) else {
            let skip = CONTRACT.skip("not compared, since the list could not be read");
            return self.findings.push(skip.about(list.method));
        };
        let noun = match list.field {
            "tools" => "the tool",
            "prompts" => "the prompt",
            "resourceTemplates" => "the resource template",
            // Which resources there are is data, like the files in a folder.
            _ => {
                let changes = shapes(&json!(before), &json!(after), None);
                return self.report(&CONTRACT, list.method, changes);
            }
        };
        let (old, new) = (by_key(before, list.key), by_key(&after, list.key));
        for name in BTreeSet::from_iter(old.keys().chain(new.keys())) {
            let changes = match (old.get(name), new.get(name)) {
                (Some(old), Some(new)) if list.method == TOOLS => {
                    drift::tool(pinned.side(old), now.side(new), Rules::Release)
                }
                (Some(old), Some(new)) => drift::prompt(old, new),
                (Some(_), None) => vec![Change::removed("listed").under(noun)],
                (None, _) => vec![Change::added("listed").under(noun)],
            };
            self.report(&CONTRACT, name, changes);
        }
    }

    fn samples(&mut self) {
        let (pinned, now) = (self.pinned, self.now);
        let (old_tools, tools, fresh) = (pinned.tools(), now.tools(), now.samples_by_tool());
        let explained: BTreeSet<_> = (self.earlier.iter())
            .filter(|it| matches!(it.status, Status::Skip | Status::Fail))
            .map(|finding| finding.subject.as_str())
            .collect();
        let earlier = pinned.samples_by_tool();
        for (name, samples) in &earlier {
            let Some(tool) = tools.get(name) else {
                // Otherwise the lists have said so, or the call is older than both.
                if !pinned.lists.contains_key(TOOLS) {
                    let removed = Change::removed("called").under("the tool");
                    self.report(&CONTRACT, name, vec![removed]);
                }
                continue;
            };
            let candidates = fresh.get(name).map_or(&[][..], Vec::as_slice);
            for before in samples {
                // Other arguments may give another shape, unless they were ours to choose.
                let any = candidates
                    .first()
                    .filter(|_| pinned.origin != Origin::Record);
                let same = candidates
                    .iter()
                    .find(|it| it.arguments == before.arguments);
                if let Some(after) = same.or(any) {
                    let schema = tool.get("outputSchema");
                    let changes = drift::result(before.side(), after.side(), schema);
                    self.report(&RESULT, name, changes);
                    self.results += 1;
                } else if !explained.contains(name) {
                    self.findings.push(not_called(before));
                }
            }
        }
        // A tool that was down when the snapshot was written would otherwise never be compared.
        let unpinned = fresh.keys().filter(|name| !earlier.contains_key(*name));
        for name in unpinned.filter(|name| old_tools.contains_key(*name)) {
            self.notes.push(format!(
                "{name}: the snapshot has no result to compare with"
            ));
        }
    }
}

fn not_called(sample: &Sample) -> Finding {
    let message = match sample.is_repeatable() {
        true => {
            "its result was not compared, since the call was not made; give the tool arguments, \
             or widen --call"
        }
        false => "its result was not compared, since the saved arguments are masked",
    };
    let arguments = shortened(&sample.arguments, 500);
    RESULT
        .skip(message)
        .about(&sample.tool)
        .detail(format!("arguments: {arguments}"))
}
