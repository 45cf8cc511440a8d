use super::*;
use crate::mcp::Revision;

#[track_caller]
fn assert_faults(talk: Talk, patterns: &[&str]) {
    let faults = talk.read().faults.into_iter();
    let findings: Vec<_> = faults
        .map(|(side, it)| it.about(side.to_string()))
        .collect();
    assert_found(&findings, patterns);
}

#[test]
fn sound_sessions_have_no_fault_and_name_their_revision() {
    let modern_list = |talk: Talk| {
        talk.ask_in(MODERN, LIST)
            .modern_result(json!({"tools": []}))
    };
    let older = talk()
        .initialize(LEGACY)
        .agree("2025-06-18")
        .notify(INITIALIZED);
    for (talk, protocol) in [
        (talk().open().list(), LEGACY),
        (older.list(), "2025-06-18"),
        (modern_list(talk()), MODERN),
        (modern_list(talk().discover(MODERN).next_id(1)), MODERN),
        (modern_list(talk().initialize(LEGACY).agree(LEGACY)), LEGACY),
        (
            talk()
                .ask_in(MODERN, DISCOVER)
                .error(-32601)
                .next_id(1)
                .open(),
            LEGACY,
        ),
        (
            talk()
                .initialize("2099-01-01")
                .error(-32602)
                .next_id(1)
                .open(),
            LEGACY,
        ),
        (
            modern_list(talk().ask_in("2099-01-01", LIST).error(-32022)),
            MODERN,
        ),
        (talk().ask("ping").result(json!({})).open(), LEGACY),
        (
            talk()
                .initialize(LEGACY)
                .ask("ping")
                .next_id(2)
                .agree(LEGACY),
            LEGACY,
        ),
    ] {
        let seen = talk.read();
        assert_eq!(seen.faults, [], "{:#?}", seen.transcript);
        assert_eq!(seen.protocol, Revision::parse(protocol));
    }
}

#[test]
fn a_legacy_revision_is_known_only_from_the_handshake() {
    assert_eq!(talk().ask("ping").result(json!({})).read().protocol, None);
}

#[test]
fn the_handshake_has_an_order() {
    let answered = || talk().initialize(LEGACY).agree(LEGACY);
    assert_faults(
        talk().list(),
        &["fail client.order client: …neither…\n…tools/list"],
    );
    assert_faults(
        answered().list(),
        &["fail client.order …`tools/list` and never sent"],
    );
    assert_faults(
        answered().list().notify(INITIALIZED),
        &["fail client.order …before"],
    );
    let other = answered().notify("notifications/roots/list_changed");
    assert_faults(other.list(), &["fail client.order …never sent"]);
    assert_faults(talk().notify("notifications/roots/list_changed"), &[]);
    assert_faults(
        talk().notify(INITIALIZED),
        &["fail client.order …no successful"],
    );
    let refused = talk().initialize(LEGACY).error(-32603);
    assert_faults(
        refused.notify(INITIALIZED),
        &["fail client.order …no successful"],
    );
    assert_faults(
        talk().discover(MODERN).notify(INITIALIZED),
        &["fail client.message …does not exist"],
    );
    assert_faults(
        talk().open().initialize(LEGACY),
        &["fail client.order …twice"],
    );
    assert_faults(
        talk().initialize(LEGACY).notify(INITIALIZED),
        &["warn client.order …without waiting"],
    );
}

#[test]
fn a_message_is_held_to_the_revision_that_it_was_sent_in() {
    let lacks_meta = ["fail client.message client: …_meta"];
    assert_faults(talk().ask(DISCOVER), &lacks_meta);
    assert_faults(talk().discover(MODERN).ask(LIST), &lacks_meta);
    assert_faults(
        talk().ask_in(MODERN, LIST).result(json!({"tools": []})),
        &["fail wire.message server: the server's reply to `tools/list` is invalid"],
    );
    assert_faults(
        talk().open().says(
            Server,
            json!({"method": "notifications/message", "params": {}}),
        ),
        &["fail wire.message server: the server's `notifications/message`"],
    );
    let asked = |version| talk().initialize(version).read().calls[0].revision;
    assert_eq!(asked("2024-11-05").as_str(), "2024-11-05");
    assert_eq!(asked(MODERN).as_str(), LEGACY);
}

#[test]
fn only_the_version_error_marks_a_refusal_as_modern() {
    let refused = |code: i64| {
        let error = json!({"id": 1, "error": {"code": code, "message": "no"}});
        talk().ask_in(MODERN, DISCOVER).says(Server, error)
    };
    assert_faults(refused(-32021), &[]);
    assert_faults(refused(-32022), &["fail wire.message server: …data"]);
}

#[test]
fn a_batch_exists_in_one_revision() {
    let batch = |version| {
        let request = json!({"jsonrpc": "2.0", "id": 9, "method": LIST});
        let opened = talk()
            .initialize(version)
            .agree(version)
            .notify(INITIALIZED);
        opened.line(Client, json!([request]))
    };
    assert_faults(batch("2025-03-26"), &[]);
    assert_eq!(batch("2025-03-26").read().calls[1].method, LIST);
    assert_faults(batch(LEGACY), &["fail client.framing client: …a batch"]);
}

#[test]
fn ids_are_unique_and_answered_once() {
    let lost = json!({"id": null, "error": {"code": -32600, "message": "no"}});
    assert_faults(talk().open().next_id(1).list(), &["warn client.id …twice"]);
    assert_faults(
        talk().open().ask(LIST).next_id(2).list().result(json!({})),
        &["fail client.id …unanswered `tools/list`"],
    );
    assert_faults(
        talk().open().result(json!({})),
        &["fail wire.id server: …id 1, which no request awaits"],
    );
    assert_faults(
        talk().open().says(Server, lost.clone()),
        &["fail wire.id server: …no id"],
    );
    assert_faults(
        talk().ask(LIST).says(Server, lost.clone()),
        &["fail client.order"],
    );
    assert_faults(
        talk().open().next_id(1).list().says(Server, lost.clone()),
        &["warn client.id", "fail wire.id"],
    );
    let twice = talk().says(Server, lost.clone()).says(Server, lost.clone());
    assert_faults(
        twice.says(Client, lost),
        &["fail wire.id", "fail wire.id", "fail client.id client: "],
    );
}

#[test]
fn each_side_has_ids_of_its_own() {
    let pinged = || {
        talk()
            .open()
            .ask(LIST)
            .says(Server, json!({"id": 2, "method": "ping"}))
    };
    let pong = || json!({"id": 2, "result": {}});
    assert_faults(
        pinged().says(Client, pong()).result(json!({"tools": []})),
        &[],
    );
    assert_faults(
        pinged().result(json!({"tools": []})).says(Client, pong()),
        &[],
    );
    assert_faults(
        talk().open().ask(LIST).says(Client, pong()),
        &["fail client.id"],
    );
}

#[test]
fn garbage_is_named_and_hides_what_follows() {
    for (line, cause) in [
        ("hello", "JSON: \"hello\"\n"),
        ("Content-Length: 3", "no `Content-Length` header"),
        ("\u{feff}{}", "byte order mark"),
        ("{", "spread over lines"),
        ("\n", "an empty line"),
        ("{}", "no `method`"),
    ] {
        let pattern = format!("fail client.framing client: the client sent the server …{cause}");
        assert_faults(talk().line(Client, line).ask(LIST), &[&pattern]);
    }
    assert_faults(
        talk().line(Server, "hi"),
        &["fail wire.framing server: the server wrote to stdout"],
    );
    let evidence = talk().line(Client, json!({"a": "x".repeat(700)})).read();
    assert_eq!(evidence.faults[0].1.detail.chars().count(), 601);
}

#[test]
fn a_line_is_unfinished_until_its_writer_ends_it() {
    let begun = || talk().event(Event::Unfinished(Client, "{".into()));
    assert_faults(begun().open(), &[]);
    assert_faults(
        begun().server_notifies(),
        &["fail client.framing …no newline"],
    );
}

#[test]
fn only_the_clients_own_words_count_as_its_speech() {
    for (talk, spoke) in [
        (talk().line(Client, "x"), true),
        (talk().line(Client, "x").line(Client, "x"), true),
        (talk().ask("ping").ask("ping").server_notifies(), true),
        (talk().event(Event::HeaderFault("x".into())), true),
        (talk().line(Server, "x"), false),
        (talk().server_notifies(), false),
    ] {
        assert_eq!(talk.read().client_spoke, spoke);
    }
}

#[test]
fn only_the_servers_latest_message_is_lost() {
    let is_lost = |talk: Talk| talk.event(Event::Undelivered).read().calls[1].reply_was_lost;
    assert!(is_lost(talk().open().list()));
    assert!(is_lost(talk().open().list().ask("ping")));
    assert!(!is_lost(talk().open().list().server_notifies()));
}
