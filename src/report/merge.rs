//! The reports of several jobs into one, in which whatever is missing is a failure.

use std::collections::HashMap;

use super::plain;
use crate::outcome::catalogue::build::MISSING;
use crate::outcome::{Finding, Report, Shard, TargetReport};
use crate::text::count;

/// A report and the file that it came from.
pub struct Part {
    pub file: String,
    pub report: Report,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} and {1} are not parts of one run: {2}")]
    Mixed(String, String, String),
    #[error("{0} and {1} both hold shard {2}; give each shard once")]
    ShardTwice(String, String, Shard),
    #[error("{0} and {1} both hold the target `{2}`; give each result once")]
    TargetTwice(String, String, String),
    #[error("no target ran in the given reports")]
    Empty,
}

pub fn merge(mut parts: Vec<Part>) -> Result<Report, Error> {
    check_one_run(&parts)?;
    check_same_flags(&parts)?;
    let shards = distinct_shards(&parts)?;
    check_distinct_targets(&parts)?;
    // A minimal report counts its tools in the summary only.
    let verified = parts.iter().map(|part| part.report.summary.tools_verified);
    let verified = verified.fold(0, usize::saturating_add);
    let incomplete = parts.iter().any(|part| part.report.incomplete);
    let plan = parts.first_mut().and_then(|part| part.report.shard.take());
    let mut targets: Vec<_> = parts
        .into_iter()
        .flat_map(|part| part.report.targets)
        .collect();
    if let Some(plan) = plan {
        targets = as_planned(targets, &plan.planned, plan.shard.count, &shards);
    }
    if targets.is_empty() {
        return Err(Error::Empty);
    }
    let mut report = Report::new(targets);
    report.summary.tools_verified = verified;
    report.incomplete = incomplete;
    Ok(report)
}

fn check_one_run(parts: &[Part]) -> Result<(), Error> {
    for (a, b) in parts.iter().zip(parts.iter().skip(1)) {
        let difference = match (&a.report.shard, &b.report.shard) {
            (Some(_), None) | (None, Some(_)) => "only one of them was run with --shard".to_owned(),
            (Some(a), Some(b)) if a.shard.count != b.shard.count => {
                format!("they are shards {} and {}", a.shard, b.shard)
            }
            (Some(a), Some(b)) if a.planned != b.planned => {
                "they planned different targets; give every shard the same config, names and flags"
                    .to_owned()
            }
            _ => continue,
        };
        return Err(Error::Mixed(a.file.clone(), b.file.clone(), difference));
    }
    Ok(())
}

fn check_same_flags(parts: &[Part]) -> Result<(), Error> {
    let mut known = parts.iter().filter_map(|part| {
        let flags = part.report.shard.as_ref()?.flags.as_ref()?;
        Some((part.file.clone(), flags.join(" ")))
    });
    let Some((first, usual)) = known.next() else {
        return Ok(());
    };
    let Some((other, flags)) = known.find(|(_, flags)| *flags != usual) else {
        return Ok(());
    };
    let [a, b] = [usual, flags].map(|flags| match flags.as_str() {
        "" => "none".to_owned(),
        flags => format!("`{}`", plain::line(flags)),
    });
    let difference = format!("they ran with different flags, {a} and {b}");
    Err(Error::Mixed(first, other, difference))
}

/// The file of each shard that is there, by its index.
fn distinct_shards(parts: &[Part]) -> Result<HashMap<usize, String>, Error> {
    let mut files = HashMap::new();
    for part in parts {
        if let Some(plan) = &part.report.shard
            && let Some(first) = files.insert(plan.shard.index, part.file.clone())
        {
            return Err(Error::ShardTwice(first, part.file.clone(), plan.shard));
        }
    }
    Ok(files)
}

fn check_distinct_targets(parts: &[Part]) -> Result<(), Error> {
    let mut files = HashMap::new();
    for part in parts {
        for target in &part.report.targets {
            if let Some(first) = files.insert(&target.name, &part.file) {
                return Err(Error::TargetTwice(
                    first.clone(),
                    part.file.clone(),
                    plain::line(&target.name),
                ));
            }
        }
    }
    Ok(())
}

/// `targets` in the order of the plan, then a failure for each shard or run that is not there.
fn as_planned(
    mut targets: Vec<TargetReport>,
    planned: &[String],
    shard_count: usize,
    files: &HashMap<usize, String>,
) -> Vec<TargetReport> {
    let mut unseen: HashMap<_, _> = planned.iter().zip(0..).collect();
    let positions = unseen.clone();
    targets.sort_by_key(|target| positions.get(&target.name).unwrap_or(&usize::MAX));
    for target in &targets {
        unseen.remove(&target.name);
    }
    for index in 1..=shard_count {
        let shard = Shard {
            index,
            count: shard_count,
        };
        let held = planned.iter().skip(index - 1).step_by(shard_count);
        let absent: Vec<_> = held
            .filter(|name| unseen.contains_key(name))
            .map(String::as_str)
            .collect();
        match files.get(&index) {
            Some(file) => targets.extend(absent.iter().map(|name| {
                missing(
                    name,
                    MISSING.fail(format!(
                        "it was planned for shard {shard}, but is missing from {file}"
                    )),
                )
            })),
            None => {
                let message = format!(
                    "the report of shard {shard} is missing, and with it {}",
                    count(absent.len(), "planned run")
                );
                targets.push(missing(
                    &format!("shard {shard}"),
                    MISSING.fail(message).detail(absent.join("\n")),
                ));
            }
        }
    }
    targets
}

fn missing(name: &str, finding: Finding) -> TargetReport {
    TargetReport {
        name: name.to_owned(),
        status: finding.status,
        checks: vec![finding],
        ..TargetReport::default()
    }
}
