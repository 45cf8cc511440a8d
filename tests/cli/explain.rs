//! `explain`.

use crate::support::{mcp_smoke, run};

#[test]
fn describes_a_check_in_any_letter_case() {
    let explained = run(&mut mcp_smoke(&["explain", "Wire.Framing"]));
    assert_eq!(explained.code, 0);
    for part in ["wire.framing\n", "Basis: Transports", "Fix: Send logs"] {
        assert!(explained.stdout.contains(part), "{explained:#?}");
    }
}

#[test]
fn suggests_an_id_for_a_slip_or_a_half() {
    for typed in ["wire.frameing", "framing"] {
        let refused = run(&mut mcp_smoke(&["explain", typed]));
        assert_eq!(refused.code, 2);
        assert!(
            refused.stderr.contains("did you mean `wire.framing`?"),
            "{refused:#?}"
        );
    }
}

#[test]
fn lists_every_check_without_an_id() {
    let listed = run(&mut mcp_smoke(&["explain"]));
    assert_eq!(listed.code, 0);
    for id in ["build.compile", "wire.framing", "upstream.outage"] {
        assert!(listed.stdout.contains(&format!("\n  {id} ")), "{listed:#?}");
    }
}
