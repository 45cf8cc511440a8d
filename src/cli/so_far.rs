//! What a run has found so far, for the report of one that is interrupted.

use crate::outcome::catalogue::build::MISSING;
use crate::outcome::{Event, Report, ShardPlan, TargetReport};
use crate::secrets::Redactor;

#[derive(Default)]
pub struct SoFar {
    /// Each with whether it has finished.
    targets: Vec<(TargetReport, bool)>,
    pub redactor: Redactor,
    pub shard: Option<ShardPlan>,
}

impl SoFar {
    pub fn hear(&mut self, event: &Event) {
        match *event {
            Event::Queued { name, kind } => {
                let name = name.to_owned();
                let target = TargetReport {
                    name,
                    kind,
                    ..TargetReport::default()
                };
                self.targets.push((target, false));
            }
            Event::Entered { .. } => {}
            Event::Failed { name, finding } => {
                if let Some((target, _)) = self.named(name) {
                    target.checks.push(finding.clone());
                }
            }
            Event::Finished(report) => {
                if let Some(entry) = self.named(&report.name) {
                    *entry = (report.clone(), true);
                }
            }
        }
    }

    fn named(&mut self, name: &str) -> Option<&mut (TargetReport, bool)> {
        self.targets
            .iter_mut()
            .find(|(target, _)| target.name == name)
    }

    /// `None` if the run had not begun.
    pub fn into_report(self) -> Option<Report> {
        let targets = self.targets.into_iter().map(|(mut target, has_finished)| {
            let name = target.name.clone();
            if !has_finished {
                let skip = MISSING.skip("the run was interrupted before this had finished");
                target.checks.push(skip);
                target.conclude(&[]);
            }
            target.mask(&self.redactor);
            // The name identifies it across shards, and was masked if it is a command.
            TargetReport { name, ..target }
        });
        let report = Report::new(targets.collect());
        (!report.targets.is_empty()).then_some(Report {
            shard: self.shard,
            incomplete: true,
            ..report
        })
    }
}
