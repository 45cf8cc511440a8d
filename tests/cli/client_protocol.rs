//! `check-client`, on clients that each break one rule of the protocol or of a transport.

use crate::clients::{check, command, over_http};
use crate::support::run;

#[test]
fn broken_rules_of_the_protocol_are_named() {
    for (name, cause) in [
        (
            "no-meta",
            "fail client.order .*neither a successful `initialize`",
        ),
        (
            "forgets-meta",
            "fail client.message .*params._meta: missing",
        ),
        (
            "no-capabilities",
            "fail client.message .*clientCapabilities.*missing",
        ),
        (
            "null-cursor",
            "fail client.message .*params.cursor: expected a string, got null",
        ),
        (
            "skips-initialized",
            "fail client.order .*never sent `notifications/initialized`",
        ),
        (
            "confirms-late",
            "fail client.order .*before `notifications/initialized`",
        ),
        (
            "confirms-first",
            "fail client.order .*no successful `initialize`",
        ),
        (
            "confirms-with-id",
            "fail client.message .*is a notification",
        ),
        ("initializes-twice", "fail client.order .*twice"),
        ("does-not-wait", "warn client.order .*without waiting"),
        (
            "shares-an-id",
            "fail client.id .*unanswered `server/discover`",
        ),
        ("legacy-always-id-one", "warn client.id .*twice"),
    ] {
        check(name, &[]).assert_only(&[cause]);
    }
}

#[test]
fn garbage_on_the_servers_stdin_is_named() {
    for (bytes, cause) in [
        (&b"connecting...\n"[..], "not JSON: \"connecting"),
        (b"Content-Length: 9\r\n\r\n", "no `Content-Length` header"),
        (b"{\n", "spread over lines"),
        (b"\xef\xbb\xbf{}\n", "byte order mark"),
        (b"\"caf\xe9\"\n", "not UTF-8"),
        (b"\n", "empty line"),
        (b"[]\n", "batch"),
        (b"{\"id\":1}\n", "no `method`"),
    ] {
        let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        let mut command = command(&[], "faulty_clients.py", &["writes", "{server}"]);
        run(command.env("WRITES", hex)).assert_only(&[&format!("fail client.framing .*{cause}")]);
    }
}

#[test]
fn broken_rules_of_http_are_named() {
    for (era, fault, cause) in [
        (
            "modern",
            "Mcp-Method",
            "fail client.headers .*no `Mcp-Method`",
        ),
        (
            "modern",
            "Mcp-Name=other",
            "fail client.headers .*`Mcp-Name` header \"other\"",
        ),
        (
            "modern",
            "Mcp-Param-Topic",
            "fail client.headers .*no `Mcp-Param-Topic`",
        ),
        (
            "modern",
            "MCP-Protocol-Version",
            "fail client.headers .*no `MCP-Protocol-Version`",
        ),
        (
            "modern",
            "Accept=application/json",
            "fail client.headers .*must list",
        ),
        (
            "legacy",
            "Content-Type=text/plain",
            "fail client.headers .*text/plain",
        ),
        (
            "legacy",
            "Mcp-Session-Id",
            "fail client.headers .*without the `Mcp-Session-Id`",
        ),
        (
            "legacy",
            "Mcp-Session-Id=stale",
            "fail client.headers .*unknown or ended",
        ),
        (
            "legacy",
            "MCP-Protocol-Version",
            "warn client.headers .*after agreeing",
        ),
        ("legacy", "get-first", "fail client.connect .*GET /mcp"),
    ] {
        over_http(era, fault, &[]).assert_only(&[cause]);
    }
    let json_only = over_http(
        "modern",
        "json-only",
        &["--scenario", "basic,notifications"],
    );
    json_only.assert_only(&["fail client.tools-list notifications: .*JSONDecodeError"]);
}
