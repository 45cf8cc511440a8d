use std::time::{Duration, UNIX_EPOCH};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::account::{Account, Answered, Outage, Trouble};
use super::rounds::in_every_run;
use super::steady::{Circumstances, Steady};
use super::values::compare;
use super::verdict::Review;
use crate::mcp::Revision;
use crate::mcp::lists::LISTS;
use crate::outcome::Finding;
use crate::secrets::Redactor;

/// The last value is the working tree's, and the others are the base's.
fn differences(values: Value) -> Vec<String> {
    let (now, runs) = values.as_array().unwrap().split_last().unwrap();
    let found = compare("r", &Vec::from_iter(runs), now).found;
    found
        .iter()
        .map(|it| format!("{:?} {} {}", it.weight, it.path, it.what))
        .collect()
}

#[test]
fn what_varies_on_the_base_is_no_change() {
    for values in [
        json!([{"id": "a1", "n": 1}, {"id": "b2", "n": 1.0}, {"n": 1, "id": "c3"}]),
        json!([
            "Note a1-x saved at 10:02.",
            "Note b2-y saved at 10:03.",
            "Note c3-z saved at 10:04."
        ]),
        json!(["key ab/cd+ef= ok", "key gh/ij+kl= ok", "key mnopqr= ok"]),
        json!([
            "Quote: the early bird gets it",
            "Quote: all is well in the end",
            "Quote: less is more"
        ]),
        json!(["tags: a, b, c, d", "tags: b, a, c, d", "tags: d, c, a, b"]),
        json!(["x\ny\nz\n", "y\nx\nz\n", "z\ny\nx\n"]),
        json!([[1, 2, 3], [2, 1, 3], [3, 2, 1]]),
        json!([[{"id": "a", "t": "x"}, {"id": "b", "t": "y"}], [{"id": "c", "t": "y"}, {"id": "d", "t": "x"}], [{"id": "e", "t": "y"}, {"id": "f", "t": "x"}]]),
        json!([{"a1": {"t": "x"}}, {"b2": {"t": "x"}}, {"c3": {"t": "x"}}]),
        json!([[1], [1, 2], [1, 2, 3]]),
        json!([{"next": null}, {"next": "a"}, {"next": 3}]),
        json!([r#"{"a": 1, "b": [2]}"#, "{\n \"b\": [2],\n \"a\": 1}"]),
        json!(["took ⟨duration⟩ms", "took 9ms"]),
        json!([{"took": 7}, {"took": "⟨duration⟩"}]),
    ] {
        assert_eq!(differences(values.clone()), [""; 0], "{values}");
    }
}

#[test]
fn a_change_beside_what_varies_is_named_at_its_path() {
    for (values, expected) in [
        (
            json!([{"id": "a", "n": 1}, {"id": "b", "n": 1}, {"id": "c", "n": 2}]),
            "Changed r.n was 1, and is now 2",
        ),
        (
            json!([9007199254740993_u64, 9007199254740992_u64]),
            "Changed r was 9007199254740993, and is now 9007199254740992",
        ),
        (
            json!([{"a": {"b c": 1}}, {"a": {}}]),
            r#"Broke r.a["b c"] is gone"#,
        ),
        (
            json!([{"a": 1}, {"a": "1"}]),
            "Broke r.a was a number, and is now a string",
        ),
        (
            json!([{"a": 1}, {"a": null}]),
            "Broke r.a was a number, and is now null",
        ),
        (
            json!([{"a": null}, {"a": 1}]),
            "Changed r.a was null, and is now a number",
        ),
        (
            json!([[1], [1, 2], []]),
            "Broke r had 1 item, and is now empty",
        ),
        (json!([[1, 2], [2]]), "Changed r had 2 items, and now has 1"),
        (
            json!([[1, 2], [1, 2], [2, 1]]),
            "Changed r is in another order",
        ),
        (
            json!(["⟨time⟩", 0]),
            r#"Changed r was "⟨time⟩", and is now 0"#,
        ),
        (json!([{}, {"a": 1}]), "Added r.a is new"),
        (
            json!([r#"{"a": [{"b": 1}]}"#, r#"{"a": [{}]}"#]),
            "Broke r.a[0].b is gone",
        ),
        (
            json!([{"a1": {"t": "x"}}, {"b2": {"t": "x"}}, {"c3": {"t": "y"}}]),
            r#"Changed r.*[0].t had "x", and now has "y""#,
        ),
        (
            json!([[{"id": "a", "t": "x"}, {"id": "b", "t": "y"}], [{"id": "c", "t": "y"}, {"id": "d", "t": "x"}], [{"id": "e", "t": "x"}, {"id": "f", "t": "z"}]]),
            r#"Changed r[1].t had "y", and now has "z""#,
        ),
        (
            json!([
                "Note a1: test. Read at 17",
                "Note b2: test. Read at 18",
                "Note c3: tes. Read at 19"
            ]),
            r#"Changed r had "test", and now has "tes""#,
        ),
        (
            json!(["Saved a1", "Saved b2", "Saved c3 and sent"]),
            r#"Changed r had "a1", and now has "c3 and sent""#,
        ),
        (
            json!(["GET /notes/a1", "GET /notes/b2", "GET /note/c3"]),
            r#"Changed r had "notes", and now has "note""#,
        ),
        (
            json!(["from x to y", "from y to x"]),
            "Changed r is in another order",
        ),
        (
            json!(["a b", "a  b"]),
            r#"Changed r had " ", and now has "  ""#,
        ),
    ] {
        assert_eq!(differences(values.clone()), [expected], "{values}");
    }
    for now in ["tags: c, b", "tags: c, a, e", "tags: c, b, a, e"] {
        assert_eq!(
            differences(json!(["tags: a, b, c", "tags: b, a, c", now])).len(),
            1,
            "{now}"
        );
    }
}

#[test]
fn prose_is_shown_as_its_changed_lines() {
    let shown = |old: &str, new: &str| {
        compare("", &[&json!(old)], &json!(new))
            .found
            .remove(0)
            .shown
    };
    assert_eq!(
        shown("one\ntwo 2\nthree", "one\ntwo 3\nthree"),
        ["- two 2", "+ two 3"]
    );
    assert_eq!(shown("one\ntwo\nthree", "one\nthree"), ["- two"]);
    assert_eq!(shown("one\ntwo", "one"), ["- two"]);
    assert_eq!(shown("a 1", "a 2"), ["before: a 1", "after:  a 2"]);
    let long = shown(
        &format!("{}1", "é ".repeat(500)),
        &format!("{}2", "é ".repeat(500)),
    );
    assert!(
        long[0].starts_with("before: …") && long[0].ends_with("é 1"),
        "{long:?}"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn two_texts_differ_exactly_when_they_are_unequal(old in "[ab é.\n]{0,12}", new in "[ab é.\n]{0,12}", other in "[ab é.\n]{0,12}") {
        prop_assert_eq!(differences(json!([old, new])).is_empty(), old == new);
        prop_assert!(differences(json!([old, new, new])).is_empty());
        prop_assert!(differences(json!([old, other, new])).len() <= 1);
    }
}

#[test]
fn places_and_readings_of_the_clock_are_taken_out_and_data_is_not() {
    // 2027-01-15T08:00:07Z.
    let now = UNIX_EPOCH + Duration::from_secs(1_800_000_007);
    let run = Circumstances {
        roots: vec!["/my repo".into()],
        version: None,
        period: now..=now,
        redactor: Redactor::new(vec!["s3cr3t-t0ken-value".into()]),
    };
    let steady = Steady {
        run: &run,
        tmp: "/t/x",
        took: Some(Duration::from_millis(20)),
    };
    for (text, expected) in [
        ("/t/x/a file:///my%20repo/b", "{tmp}/a file://{root}/b"),
        (
            "http://127.0.0.1:41234/ localhost:8080",
            "http://127.0.0.1:⟨port⟩/ localhost:8080",
        ),
        ("2027-01-15 08:00:07, 8:00:07 AM", "⟨time⟩, ⟨time⟩ AM"),
        (
            "2027-01-22T08:00:07Z 2020-01-15T08:00:07Z",
            "(⟨time⟩ + 7days)Z 2020-01-15T08:00:07Z",
        ),
        (
            "2027-01-15T13:30:07.25+05:30 1800000007123",
            "(⟨time⟩ + 5h 30m)+05:30 ⟨time⟩",
        ),
        (
            "2027-01-15T08:00:00Z 08:05:07 1700000000",
            "2027-01-15T08:00:00Z 08:05:07 1700000000",
        ),
        (
            "in 12ms or 0.01 s, not 30s; elapsed=3",
            "in ⟨duration⟩ms or ⟨duration⟩ s, not 30s; elapsed=⟨duration⟩",
        ),
        ("at f (a.js:10:4)", "at f (a.js:⟨line⟩)"),
    ] {
        assert_eq!(steady.text(text), expected);
    }
    assert!(!steady.text("s3cr3t-t0ken-value").contains("s3cr3t"));
    assert_eq!(
        steady.value(&json!({"took_ms": 3, "duration": 90, "count": 3, "at": 1_800_000_007.5})),
        json!({"took_ms": "⟨duration⟩", "duration": 90, "count": 3, "at": "⟨time⟩"})
    );
}

fn account(tools: Value, answers: Vec<Answered>) -> Account {
    let mut lists = std::collections::BTreeMap::from_iter(
        LISTS.map(|list| (list.method.to_owned(), json!({}))),
    );
    lists.insert("tools/list".into(), tools);
    Account {
        revision: Some(Revision::MODERN),
        lists,
        answers,
        ..Account::default()
    }
}

fn answer(tool: &str, outcome: Value) -> Answered {
    Answered {
        key: tool.into(),
        subject: tool.into(),
        asked: format!("call: {tool} {{}}"),
        step: json!({}),
        trouble: None,
        is_guessed: false,
        outcome: json!({"structuredContent": outcome}),
        requests: json!([]),
    }
}

fn error(text: &str, outage: Outage) -> Answered {
    let trouble = Trouble {
        why: text.into(),
        evidence: String::new(),
        is_refusal: true,
        outage,
    };
    Answered {
        trouble: Some(trouble),
        ..answer("t", text.into())
    }
}

fn review(before: &[Account], after: &[Account], accepted: &[String]) -> Vec<Finding> {
    Review {
        target: "s",
        base: "main",
        accepted,
        is_same_code: false,
        tools: &[],
    }
    .findings(&in_every_run(before, after))
}

fn first_line(before: Account, after: Account) -> String {
    let finding = review(&[before], &[after], &[]).remove(0);
    format!(
        "{} {} {}",
        finding.status.as_str(),
        finding.id,
        finding.message
    )
}

#[test]
fn each_kind_of_answer_gets_its_verdict() {
    let worked = || answer("t", json!({"a": 1}));
    let guessed = |outcome| Answered {
        is_guessed: true,
        ..answer("t", outcome)
    };
    let sending = |body| Answered {
        requests: json!([{"body": body}]),
        ..worked()
    };
    for (old, new, expected) in [
        (
            worked(),
            worked(),
            "pass base.changed compared the lists and 1 result with main: no difference",
        ),
        (
            worked(),
            error("no", Outage::None),
            "fail base.broke the call worked on the base, and does not now: no",
        ),
        (
            worked(),
            error("ENOTFOUND", Outage::Told),
            "fail base.broke the call worked",
        ),
        (
            worked(),
            error("503", Outage::Seen),
            "skip base.changed not compared",
        ),
        (
            error("503", Outage::Told),
            worked(),
            "skip base.changed not compared",
        ),
        (
            error("no", Outage::None),
            worked(),
            "pass base.changed compared the lists and 1 result with main: no change but 1 addition",
        ),
        (
            error("no", Outage::None),
            error("nay", Outage::None),
            "warn base.changed in its error,",
        ),
        (
            worked(),
            answer("t", json!({})),
            "fail base.broke structuredContent.a is gone",
        ),
        (
            guessed(json!({"a": 1})),
            guessed(json!({})),
            "warn base.changed structuredContent.a is gone",
        ),
        (
            guessed(json!({"a": 1})),
            error("no", Outage::None),
            "warn base.changed the call worked",
        ),
        (
            sending(json!({"a": 1})),
            sending(json!({})),
            "warn base.changed upstream requests[0].body.a is gone",
        ),
    ] {
        let line = first_line(account(json!({}), vec![old]), account(json!({}), vec![new]));
        assert!(line.starts_with(expected), "{line}");
    }
}

#[test]
fn each_kind_of_edit_to_a_definition_gets_its_verdict() {
    let tool = |input: Value, output: Value| {
        let required = Vec::from_iter(output.as_object().unwrap().keys());
        let output = json!({"type": "object", "properties": output, "required": required});
        account(
            json!({"t": {"name": "t", "inputSchema": {"type": "object", "properties": input}, "outputSchema": output}}),
            Vec::new(),
        )
    };
    let (text, one) = (json!({"type": "string"}), json!({"a": {"type": "string"}}));
    let two = json!({"b": text, "a": text});
    for (new, expected) in [
        (
            tool(two.clone(), two),
            "pass base.changed compared the lists and 0 results with main: no change but 2 additions",
        ),
        (
            tool(
                json!({"a": {"type": "string", "format": "uri"}}),
                one.clone(),
            ),
            "warn base.changed inputSchema.properties.a.format is new",
        ),
        (
            tool(json!({"a": {"type": "number"}}), one.clone()),
            "fail base.broke input $.a",
        ),
        (
            account(json!({}), Vec::new()),
            "fail base.broke the tool is gone",
        ),
    ] {
        let line = first_line(tool(one.clone(), one.clone()), new);
        assert!(line.starts_with(expected), "{line}");
    }
}

#[test]
fn a_difference_must_show_in_every_run_and_can_be_accepted() {
    let run = |a, b| {
        account(
            json!({}),
            vec![answer("a", json!(a)), answer("b", json!(b))],
        )
    };
    let told = |after: &[Account], accepted: &str| {
        let findings = review(&[run(1, 1)], after, &[accepted.to_owned()]);
        Vec::from_iter(
            findings
                .iter()
                .filter(|it| !it.subject.is_empty())
                .map(|it| {
                    format!(
                        "{} {} {}",
                        it.status.as_str(),
                        it.subject,
                        it.detail.split("Smoke-Accept:").nth(1).unwrap_or_default()
                    )
                }),
        )
    };
    assert_eq!(told(&[run(2, 2), run(2, 1)], "other"), ["warn a  a"]);
    assert_eq!(
        told(&[run(2, 2)], "other"),
        ["warn a  a, b", "warn b  a, b"]
    );
    assert_eq!(told(&[run(2, 2)], "a"), ["pass a ", "warn b  b"]);
    assert_eq!(told(&[run(2, 2)], "s"), ["pass a ", "pass b "]);
}

#[test]
fn the_version_number_is_no_change_and_another_number_like_it_is() {
    let run = |version: &str, text: &str| Account {
        versions: [None, Some(version.into())],
        ..account(json!({}), vec![answer("t", text.into())])
    };
    for (version, text, expected) in [
        ("1.0.1", "v1.0.1, API 1.0.0", "pass"),
        ("1.0.0", "v1.0.0, API 2.0.0", "warn"),
        ("1.0.1", "v1.0.1, API 1.0.10", "warn"),
    ] {
        let line = first_line(run("1.0.0", "v1.0.0, API 1.0.0"), run(version, text));
        assert!(line.starts_with(expected), "{line}");
    }
}

#[test]
fn a_measurement_changes_only_if_the_working_tree_agrees_with_itself() {
    for spelled in [|ratio: u8| json!(ratio), |ratio| json!(format!("{ratio}%"))] {
        let run = |pid, ratio| {
            account(
                json!({}),
                vec![answer("t", json!({"pid": pid, "ratio": spelled(ratio)}))],
            )
        };
        let has_changes =
            |after: &[Account]| in_every_run(&[run(1, 2), run(2, 2)], after).has_changes();
        assert!(has_changes(&[run(3, 5), run(4, 5)]) && !has_changes(&[run(3, 5), run(4, 6)]));
    }
}

#[test]
fn a_request_that_drifts_between_calls_is_no_part_of_them() {
    let run = |bodies: [&[&str]; 3]| {
        let answers = ["a", "b", "c"]
            .into_iter()
            .zip(bodies)
            .map(|(tool, bodies)| Answered {
                requests: bodies
                    .iter()
                    .map(|body| match body.starts_with('/') {
                        true => json!({"line": format!("POST {body}")}),
                        false => json!({"line": "POST /events", "body": body}),
                    })
                    .collect(),
                ..answer(tool, json!(1))
            });
        account(json!({}), answers.collect())
    };
    let (prompt, late) = (
        run([&["a"], &["b"], &["c"]]),
        run([&["a"], &[], &["b", "c"]]),
    );
    let now = [run([&[], &["a"], &["b", "c"]])];
    assert!(!in_every_run(&[prompt.clone(), late], &now).has_changes());
    let base = [prompt.clone(), prompt];
    assert!(!in_every_run(&base, &now).has_changes());
    assert!(in_every_run(&base, &[run([&["a"], &["b"], &["x"]])]).has_changes());
    assert!(in_every_run(&base, &[run([&["a"], &["b"], &[]])]).has_changes());
    let [base, swapped] = [["/on", "/off"], ["/off", "/on"]].map(|[a, b]| run([&[a], &[b], &[]]));
    assert!(in_every_run(&[base.clone(), base], &[swapped]).has_changes());
}
