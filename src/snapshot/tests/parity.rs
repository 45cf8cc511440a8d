use super::*;
use crate::checks::parity;

fn compare(members: &[Vec<Observation>]) -> Vec<Finding> {
    let names = ["go", "python", "rust", "ts"].into_iter();
    parity::compare(&Vec::from_iter(
        names.zip(members.iter().map(Vec::as_slice)),
    ))
}

fn modern(results: Value) -> Vec<Observation> {
    vec![server(MODERN, results)]
}

#[test]
fn the_odd_one_out_and_its_field_are_named() {
    let usual = || modern(json!({"t": [{"area": "a"}]}));
    let findings = compare(&[modern(json!({"t": [{"zone": "z"}]})), usual(), usual()]);
    assert_eq!(
        problems(&findings),
        [
            "fail parity.result t: structuredContent $[].area is absent in go, but string in python, rust, and 1 more"
        ]
    );
    assert!(
        findings[0]
            .detail
            .ends_with("$[].zone is string in go, but absent in python, rust")
    );
    let findings = compare(&[usual(), modern(json!({"t": [{"area": 1}]})), usual()]);
    assert_eq!(
        problems(&findings),
        [
            "fail parity.result t: structuredContent $[].area is number in python, but string in go, rust"
        ]
    );
    let agreed = compare(&[usual(), modern(json!({"t": []}))]);
    assert_eq!(agreed.len(), 1);
    assert_eq!(
        agreed[0].message,
        "compared 1 tool of go, python, in 2026-07-28"
    );
}

#[test]
fn tools_and_schemas_must_agree() {
    let taking = |schema: Value| {
        let mut seen = modern(json!({"t": null}));
        seen[0].lists.get_mut("tools/list").unwrap()[0]["inputSchema"] = schema;
        seen
    };
    let typed = |types| taking(json!({"properties": {"q": {"type": types}}}));
    let group = [
        typed(json!(["string", "null"])),
        typed(json!("string")),
        typed(json!(["string", "number"])),
        taking(json!({"$ref": "#"})),
    ];
    let found = problems(&compare(&group));
    assert_eq!(
        found[0],
        "fail parity.schema t: input $.q is string or number in rust, but string or null in go, python"
    );
    assert!(found[1].starts_with("skip parity.schema t: ts: input $ was not compared"));
    let offering = |name: &str| modern(json!({name: null}));
    assert_eq!(
        problems(&compare(&[offering("a"), offering("b"), offering("a")])),
        [
            "fail parity.tools a: missing from python, but offered by go, rust",
            "fail parity.tools b: offered only by python, and not by go, rust"
        ]
    );
    let mut toolless = modern(json!({}));
    (toolless[0].opening, toolless[0].lists) = Default::default();
    assert_eq!(
        problems(&compare(&[offering("a"), toolless])),
        ["fail parity.tools a: missing from python, but offered by go"]
    );
}

#[test]
fn results_are_paired_by_their_arguments() {
    let mut one = modern(json!({"t": {"x": 1}}));
    one[0]
        .calls
        .push(call("t", json!({"q": 1}), json!({"y": 1})));
    let mut other = one.clone();
    other[0].calls.reverse();
    assert_eq!(problems(&compare(&[one, other])), [""; 0]);
}

#[test]
fn the_newest_shared_revision_is_used() {
    let legacy = || server(LEGACY, json!({"t": {"result": [1]}}));
    let odd = server(MODERN, json!({"other": null}));
    let findings = compare(&[vec![odd, legacy()], vec![legacy()]]);
    assert_eq!(
        findings[0].message,
        "compared 1 tool of go, python, in 2025-11-25"
    );
    let dual = || vec![legacy(), server(MODERN, json!({"t": [1]}))];
    assert!(
        compare(&[dual(), dual()])[0]
            .message
            .ends_with("in 2026-07-28")
    );
    let findings = compare(&[modern(json!({"t": [1]})), vec![legacy()]]);
    assert!(findings[0].message.ends_with("each in its newest revision"));
}

#[test]
fn what_is_left_out_is_a_skip() {
    let mut unlisted = modern(json!({}));
    unlisted[0].lists.clear();
    assert_eq!(
        problems(&compare(&[vec![], unlisted, modern(json!({}))])),
        [
            "skip parity.members go: go was not compared, since it did not run",
            "skip parity.members python: python was not compared, since its tools could not be listed",
            "skip parity.members : fewer than two servers are left to compare"
        ]
    );
    assert_eq!(
        problems(&compare(&[
            modern(json!({"t": [1]})),
            modern(json!({"t": null}))
        ])),
        ["skip parity.result t: no result from python to compare"]
    );
}

#[test]
fn what_an_era_cannot_carry_is_no_difference() {
    let mut legacy = server(LEGACY, json!({"t": [1]}));
    legacy.calls[0].result = json!({"content": []});
    let findings = compare(&[modern(json!({"t": [1]})), vec![legacy]]);
    assert_eq!(problems(&findings), [""; 0]);
}
