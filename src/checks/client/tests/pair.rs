use super::super::pair::judge;
use super::*;

const CLIENTS_FAULT: &str = "fail client.tools-list client: ";

#[track_caller]
fn assert_is(run: RunRecord, pattern: &str) {
    assert_found(&judge(&run), &[pattern]);
}

fn ended(talk: Talk, cleanly: bool) -> Talk {
    let how = "ended".into();
    talk.event(Event::ServerEnded(how, cleanly))
}

#[test]
fn a_broken_rule_is_the_whole_story() {
    assert_is(talk().open().list().exits(0), "pass client.tools-list");
    assert_is(talk().list().exits(1), "fail client.order client: ");
    assert_is(
        talk().line(Server, "hi").exits(1),
        "fail wire.framing server: ",
    );
}

#[test]
fn a_server_that_ends_unasked_is_at_fault() {
    let asked = || talk().open().ask(LIST);
    let said = asked().event(Event::ServerStderr("one\n".into()));
    let said = said.event(Event::ServerStderr("OSError: two\n".into()));
    assert_is(
        ended(said, false).exits(1),
        "fail pair.server server: the server ended before answering `tools/list`: OSError: two\nthe server's stderr:\none\nOSError: two",
    );
    assert_is(ended(asked(), true).exits(1), "fail pair.server");
    assert_is(
        run([ended(talk(), true), talk()], Some(1)),
        "fail pair.server",
    );
    let listed = || talk().open().list();
    assert_is(
        ended(listed(), false).exits(0),
        "fail pair.server server: the server ended\n",
    );
    assert_is(ended(listed(), true).exits(0), "pass");
    assert_is(ended(listed().close(), false).exits(0), "pass");
    assert_is(ended(talk().open().close(), true).exits(0), CLIENTS_FAULT);
}

#[test]
fn silence_is_the_servers_fault_after_a_fair_wait() {
    let asked = || talk().at(5000).open().ask(LIST);
    let unanswered = "fail pair.server server: the server did not answer `tools/list`";
    assert_is(asked().hangs(), unanswered);
    assert_is(asked().at(6000).close().exits(1), unanswered);
    assert_is(asked().at(5999).close().exits(1), CLIENTS_FAULT);
    assert_is(
        talk()
            .ask_in(MODERN, DISCOVER)
            .open()
            .list()
            .ask("ping")
            .exits(0),
        "pass",
    );
}

#[test]
fn a_refusal_or_a_false_revision_is_the_servers_fault() {
    assert_is(
        talk().open().ask(LIST).error(-32602).exits(1),
        "fail pair.server server: the server refused `tools/list` with -32602 (no)\n…supported",
    );
    assert_is(
        talk().initialize(LEGACY).error(-32603).exits(1),
        "fail pair.server …refused `initialize`",
    );
    let tried_both = talk()
        .ask_in(MODERN, DISCOVER)
        .error(-32601)
        .initialize(LEGACY);
    assert_is(
        tried_both.error(-32601).exits(1),
        "fail pair.server …refused `initialize`",
    );
    for version in ["1999-01-01", MODERN] {
        let answered = talk().initialize(LEGACY).agree(version);
        assert_is(
            answered.exits(1),
            &format!("fail pair.server …`initialize` with \"{version}\""),
        );
    }
}

#[test]
fn sides_may_share_no_revision() {
    for (talk, asked, answer) in [
        (
            talk().ask_in(MODERN, DISCOVER).error(-32601),
            MODERN,
            "refused `server/discover` with -32601",
        ),
        (
            talk().initialize(LEGACY).error(-32022),
            LEGACY,
            "refused `initialize` with -32022",
        ),
        (
            talk().initialize(LEGACY).agree("2024-11-05"),
            LEGACY,
            "offered 2024-11-05",
        ),
        (talk().discover("2099-01-01"), MODERN, "offered 2099-01-01"),
    ] {
        let pattern = format!("fail pair.revision …asked for {asked}, and the server {answer}");
        assert_is(talk.exits(1), &pattern);
    }
    for agreed in [
        talk().discover(MODERN),
        talk().initialize(LEGACY).agree(LEGACY),
        talk()
            .initialize(LEGACY)
            .agree("2024-11-05")
            .notify(INITIALIZED),
    ] {
        assert_is(agreed.exits(1), CLIENTS_FAULT);
    }
}

#[test]
fn a_server_without_tools_cannot_verify_a_pair() {
    let opened = || {
        talk()
            .initialize(LEGACY)
            .agree_with(LEGACY, json!({}))
            .notify(INITIALIZED)
    };
    let skip = "skip client.tools-list server: ";
    assert_is(opened().exits(0), skip);
    assert_is(opened().ask(LIST).error(-32601).exits(1), skip);
    assert_is(opened().hangs(), CLIENTS_FAULT);
    assert_is(opened().list().exits(1), "fail client.exit client: ");
}
