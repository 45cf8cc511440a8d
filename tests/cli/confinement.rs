//! Whether the sandbox is available. What it confines is tested beside its code.

use crate::support::{Project, has_sandbox, run};

#[test]
fn doctor_says_why_there_is_no_sandbox_and_does_not_fail_for_it() {
    let project = Project::with(&[("smoke.toml", "[[server]]\nname = 'a'\nrun = 'true'")]);
    let doctor = |pretence| {
        let mut command = project.command(&["doctor"]);
        run(command.env("MCP_SMOKE_SANDBOX_UNAVAILABLE", pretence))
    };
    let without = doctor("1");
    let line = "The sandbox is not available: MCP_SMOKE_SANDBOX_UNAVAILABLE is set.";
    assert!(without.stdout.contains(line), "{without:#?}");
    assert_eq!(without.code, 0);
    let plain = doctor("").stdout;
    assert_eq!(plain.contains("The sandbox is available"), has_sandbox());
}
