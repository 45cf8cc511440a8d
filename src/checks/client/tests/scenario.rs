use super::super::scenario::judge;
use super::*;
use crate::mock::Scenario::{self, *};
use crate::mock::{UNKNOWN_REVISION, large};

#[track_caller]
fn assert_is(scenario: Scenario, run: RunRecord, pattern: &str) {
    assert_found(&judge(scenario, &run), &[pattern]);
}

#[test]
fn a_client_must_connect_list_and_exit_0() {
    let listed = || talk().open().list();
    let stray = talk().event(Event::OtherRequest("GET /mcp".into()));
    let flooded = || talk().event(Event::FloodBegan);
    for (run, pattern) in [
        (
            listed().exits(0),
            "pass client.tools-list : the client listed",
        ),
        (
            listed().exits(3),
            "fail client.exit : after `tools/list`, the client exited with status 3",
        ),
        (listed().hangs(), "fail client.exit …did not exit…9s"),
        (run([], Some(0)), "fail client.connect …never started"),
        (talk().exits(0), "fail client.connect …sent it nothing"),
        (stray.exits(0), "fail client.connect …`GET /mcp`"),
        (flooded().hangs(), "fail client.exit …stderr"),
        (
            flooded().event(Event::FloodEnded).hangs(),
            "fail client.connect",
        ),
        (
            talk().open().exits(0),
            "fail client.tools-list …no further than `initialize`",
        ),
        (
            talk().notify("notifications/x").exits(0),
            "fail client.tools-list …never called `tools/list`;",
        ),
        (
            talk().open().ask(LIST).close().exits(0),
            "fail client.tools-list …did not wait",
        ),
        (
            listed().event(Event::Undelivered).exits(0),
            "fail client.tools-list …did not wait",
        ),
        (
            talk().open().ask(LIST).error(-32603).exits(0),
            "fail client.tools-list …refused with -32603 (no);",
        ),
        (talk().list().exits(0), "fail client.order"),
    ] {
        assert_is(Basic, run, pattern);
    }
}

#[test]
fn a_warning_does_not_stand_in_for_the_verdict() {
    let run = talk().open().next_id(1).list().exits(0);
    assert_found(
        &judge(Basic, &run),
        &["warn client.id", "pass client.tools-list"],
    );
}

#[test]
fn a_failure_names_what_the_scenario_added() {
    for (scenario, condition) in [
        (LegacyOnly, "with a legacy server"),
        (Notifications, "with notifications"),
        (LargeMessage, "with a large message"),
        (Pagination, "with the tools on two pages"),
    ] {
        assert_is(
            scenario,
            talk().open().list().exits(1),
            &format!("fail client.exit : {condition}"),
        );
        assert_is(
            scenario,
            talk().exits(1),
            "fail client.connect : the client",
        );
    }
}

#[test]
fn a_client_must_end_after_its_server_fails() {
    let probed = || talk().ask_in(MODERN, DISCOVER).error(-32602);
    let unknown = || probed().initialize(LEGACY).agree(UNKNOWN_REVISION);
    let waiting = || talk().open().ask(LIST);
    for (scenario, run, pattern) in [
        (LegacyOnly, probed().exits(1), "warn client.fallback"),
        (
            LegacyOnly,
            probed().hangs(),
            "fail client.exit …kept waiting",
        ),
        (
            LegacyOnly,
            probed().open().list().exits(0),
            "pass client.tools-list",
        ),
        (
            UnsupportedVersion,
            probed().exits(1),
            "pass client.exit …modern request",
        ),
        (
            UnsupportedVersion,
            unknown().exits(1),
            "pass client.exit …unknown revision",
        ),
        (
            UnsupportedVersion,
            unknown().notify(INITIALIZED).exits(0),
            "warn client.version",
        ),
        (
            InitError,
            probed().exits(1),
            "pass client.exit …with an error",
        ),
        (InitError, probed().hangs(), "fail client.exit"),
        (
            ServerExits,
            waiting().exits(1),
            "pass client.exit …server exited",
        ),
        (Silent, waiting().exits(1), "pass client.exit …no answer"),
        (Silent, waiting().hangs(), "warn client.exit"),
    ] {
        assert_is(scenario, run, pattern);
    }
    for scenario in [
        LegacyOnly,
        UnsupportedVersion,
        InitError,
        ServerExits,
        Silent,
    ] {
        assert_is(scenario, talk().exits(0), "fail client.connect");
    }
}

#[test]
fn a_notification_is_not_a_reply() {
    let left = talk().open().ask(LIST).server_notifies().close();
    assert_is(
        Notifications,
        left.exits(0),
        "fail client.tools-list …took a notification",
    );
    let waited = talk()
        .open()
        .ask(LIST)
        .server_notifies()
        .result(json!({"tools": []}));
    assert_is(Notifications, waited.close().exits(0), "pass");
}

#[test]
fn pages_are_followed_with_the_cursor_as_it_came() {
    let first = || {
        talk()
            .open()
            .ask(LIST)
            .result(json!({"tools": [], "nextCursor": "é"}))
    };
    let next = |cursor: &str| first().ask_with(LIST, json!({"cursor": cursor}));
    assert_is(Pagination, first().exits(0), "warn client.pagination");
    assert_is(
        Pagination,
        next("é").result(json!({"tools": []})).exits(0),
        "pass client.pagination",
    );
    let refused = |cursor| next(cursor).error(-32602).exits(0);
    assert_is(
        Pagination,
        refused("\u{FFFD}"),
        "fail client.tools-list …never gave it",
    );
    assert_is(
        LargeMessage,
        refused("e"),
        "fail client.tools-list …never gave it",
    );
    assert_is(
        LargeMessage,
        refused("\u{FFFD}"),
        "fail client.tools-list …UTF-8",
    );
    let mut printing = talk().open().list().exits(0);
    printing.stdout = large::DAMAGED_DESCRIPTION.into();
    assert_is(LargeMessage, printing, "fail client.tools-list …UTF-8");
}

#[test]
fn faults_are_distinct_few_and_worst_first() {
    let mut noisy = talk()
        .event(Event::HeaderWarning("lapsed".into()))
        .line(Server, json!({"id": 0, "result": {}}));
    for n in [0, 0, 1] {
        noisy = noisy.event(Event::HeaderFault(format!("broke {n}")));
    }
    assert_found(
        &noisy.exits(0).faults_of(Client),
        &["fail …broke 0", "fail …broke 1", "warn …lapsed"],
    );
    let flood = (0..12).fold(talk(), |talk, n| {
        talk.event(Event::HeaderFault(n.to_string()))
    });
    assert_eq!(flood.exits(0).faults_of(Client).len(), 10);
}

#[test]
fn a_bad_ending_quotes_its_likely_cause() {
    let ending = |code, stdout: &str, stderr: &str| {
        let (stdout, stderr) = (stdout.to_owned(), stderr.to_owned());
        RunRecord {
            stdout,
            stderr,
            ..talk().exits(code)
        }
        .ending()
    };
    assert_eq!(ending(1, "out", "err"), "exited with status 1: err");
    assert_eq!(ending(1, "out", "\n"), "exited with status 1: out");
    assert_eq!(ending(0, "out", "err"), "exited with status 0");
}
