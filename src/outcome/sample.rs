//! Synthetic results for tests.

use super::{Finding, Kind, Pair, TargetReport};

pub fn target(name: &str, checks: Vec<Finding>) -> TargetReport {
    let mut target = TargetReport {
        name: name.to_owned(),
        rerun: format!("mcp-smoke smoke {name}"),
        checks,
        ..TargetReport::default()
    };
    target.conclude(&[]);
    target
}

pub fn pair(client: &str, server: &str, finding: Finding) -> TargetReport {
    TargetReport {
        kind: Kind::Pair,
        pair: Some(Pair {
            client: client.to_owned(),
            server: server.to_owned(),
        }),
        ..target(&format!("{client}+{server}"), vec![finding])
    }
}
