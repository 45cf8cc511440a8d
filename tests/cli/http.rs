//! Servers over Streamable HTTP.

use crate::bent::{cases, check_command};
use crate::support::{Project, mcp_smoke, run};

cases! {
    json_replies: Http ["--deep"] "pass" => 2, [], in "2026-07-28";
    event_streams: Http ["--deep"] "sse = True" => 2, [], in "2026-07-28";
    legacy_with_a_session: Http ["--deep"] "modern_versions = ()" => 2, [], in "2025-11-25";
    modern_only: Http ["--deep"] "legacy_versions = ()" => 2, [], in "2026-07-28";
    a_bare_400_means_legacy: Http [] "
        def refuse(self, http, m): return 400 if m['method'] == 'server/discover' else super().refuse(http, m)
    " => 2, [], in "2025-11-25";
    a_4xx_body_may_lack_the_id: Http [] "
        modern_versions = ()
        def send(self, m): super().send(m | {'id': None} if 'error' in m else m)
    " => 2, [];
    follows_a_redirect_to_itself: Http ["--url", "http://127.0.0.1:{port}/old"] "
        def post(self, http, body): return http.respond(307, Location='/mcp') if http.path == '/old' else super().post(http, body)
    " => 2, [];
    the_kernel_gives_the_port_to_nobody_while_the_server_starts: Http [] "
        def run(self):
            for _ in range(50_000):
                stranger = socketserver.socket.socket()
                stranger.bind(('127.0.0.1', 0))
                if stranger.getsockname()[1] == int(sys.argv[1]): break
                stranger.close()
            super().run()
    " => 2, [];
    mirrors_marked_arguments: Http ["--args", r#"get_forecast={"city":"Zürich"}"#] "
        def forecast_input(self): return obj(city={'type': 'string', 'x-mcp-header': 'City'})
        def refuse(self, http, m):
            if http.headers['Mcp-Name'] == 'get_forecast' and http.headers['Mcp-Param-City'] != '=?base64?WsO8cmljaA==?=': return 400
    " => 2, [];
    resumes_a_stream_that_was_closed_early: Http [] r"
        modern_versions = ()
        def reply(self, http, headers):
            if 'content' not in self.replies[0].get('result', {}): return super().reply(http, headers)
            http.respond(200, b'id: 7\nretry: 1\ndata:\n\n', 'text/event-stream')
        def get(self, http):
            if http.headers['Last-Event-ID'] != '7': return http.respond(405)
            http.respond(200, event(self.replies[0]), 'text/event-stream')
    " => 2, [];

    the_same_checks_run: Http [] "def alerts(self, a): return structured({'result': []})" => 1, ["fail tool.output get_alerts: .*array"];
    wrong_id: Http [] "def send(self, m): super().send(m | {'id': 99} if 'tools' in m['result'] else m)" => 2, ["fail wire.id .*99"];
    bad_header_annotation: Http [] "def tools(self): return [*super().tools(), tool('get_t', obj(n={'type': 'string', 'x-mcp-header': 'a b'}))]"
        => 2, ["fail tool.header get_t"];
    a_crash_is_named_and_survived: Http [] "def alerts(self, a): os._exit(3)" => 1, ["fail tool.call get_alerts: .*status 3"];
    a_crash_inside_the_framework_is_survived: Http [] "
        is_dead = False
        def post(self, http, body):
            self.is_dead |= b'get_alerts' in body
            http.respond(500) if self.is_dead else super().post(http, body)
    " => 1, ["fail http.response get_alerts: .*500"];
    wrong_content_type: Http [] "def reply(self, http, headers): http.respond(200, self.replies[0], 'text/plain')" => 0, ["fail http.response .*text/plain"];
    accepted_but_not_answered: Http [] "
        def send(self, m):
            if 'tools' not in m['result']: super().send(m)
    " => 0, ["fail http.response tools/list: .*without a reply"];
    an_event_that_is_not_json: Http [] r"
        def reply(self, http, headers): http.respond(200, b'data: hello\n\n' * ('tools' in self.replies[0]['result']) + event(self.replies[0]), 'text/event-stream')
    " => 2, ["fail wire.framing .*hello"];
    a_bad_notification_in_a_reply: Http [] "
        sse = True
        def forecast(self, a): self.send({'jsonrpc': '2.0', 'method': 'notifications/progress', 'params': {'progress': 1}}); return super().forecast(a)
    " => 1, ["fail wire.message get_forecast: notifications/progress .*progressToken"];
    a_bad_pushed_notification: Http [] "
        modern_versions = ()
        def get(self, http): http.respond(200, event({'jsonrpc': '2.0', 'method': 'notifications/resources/updated', 'params': {}}), 'text/event-stream')
        def page(self, cursor): time.sleep(0.3); return super().page(cursor)
    " => 2, ["fail wire.message .*notifications/resources/updated .*uri"];
    a_refused_notification: Http [] "
        modern_versions = ()
        def refuse(self, http, m): return None if 'id' in m else 500
    " => 2, ["fail http.response .*notifications/initialized"];
    a_session_id_with_a_space: Http [] "modern_versions, session = (), 'a b'" => 2, ["fail http.session"];
    wrong_path: Http ["--url", "http://127.0.0.1:{port}/"] "pass" => 0, ["fail http.response .*404.*/mcp"];
    needs_credentials: Http [] "def post(self, http, body): http.respond(401, WWW_Authenticate='Bearer realm=x')"
        => 0, ["skip http.credentials : credentials are needed.*realm=x"];
    deprecated_transport: Http [] "
        def post(self, http, body): http.respond(405)
        def get(self, http): http.respond(200, event('/messages', 'endpoint'), 'text/event-stream')
    " => 0, [r"skip http.deprecated-sse .*HTTP\+SSE"];
    serves_any_origin: Http ["--deep"] "def refuse(self, http, m): del http.headers['Origin']; return super().refuse(http, m)" => 2, ["warn http.origin"];
    serves_an_ended_session: Http ["--deep"] "def delete(self, http): http.respond(200)" => 2, ["warn http.session .*HTTP 200"];
    sessions_need_not_end: Http ["--deep"] "def delete(self, http): http.respond(405)" => 2, [];
    exits_before_listening: Http [] "def run(self): sys.exit('no config')" => 0, ["fail server.open .*before it listened at \\S+: no config"];
    a_body_for_a_notification: Http ["--era", "legacy"] r#"
        def post(self, http, body): super().post(http, body) if b'"id"' in body else http.respond(200, {})
    "# => 2, ["fail wire.framing .*a notification gets an empty 202"];
    never_listens: Http ["--timeout", "1s"] "def run(self): time.sleep(30)" => 0, ["fail server.open .*did not listen"];
    dies_on_a_foreign_origin: Http ["--deep", "--era", "modern"] "def refuse(self, http, m): return os._exit(3) if 'Origin' in http.headers else super().refuse(http, m)"
        => 2, ["fail http.origin .*status 3"];
    a_notification_answered_with_an_error: Http [] "
        modern_versions = ()
        def notification(self, m): self.send({'jsonrpc': '2.0', 'error': {'code': -32601, 'message': 'no'}})
        def reply(self, http, headers): http.respond(200, self.replies[0], **headers)
    " => 2, ["fail wire.id .*notifications/initialized"];
    a_handshake_whose_end_is_refused: Http [] "
        modern_versions = ()
        def notification(self, m): self.send({'jsonrpc': '2.0', 'error': {'code': -32601, 'message': 'no'}})
    " => 0, ["fail server.open .*notifications/initialized"];
    a_bare_500: Http [] "def post(self, http, body): http.respond(500, b'oops')" => 0, ["fail http.response : the server answered HTTP 500 .* to initialize\n.*oops"];
    forbidden_with_a_plain_header: Http ["--header", "X-Team: a"] "def post(self, http, body): http.respond(403)" => 0, ["skip http.credentials"];
    forbidden_with_a_key: Http ["--header", "X-Api-Key: a-long-key"] "def post(self, http, body): http.respond(403)" => 0, ["fail http.credentials"];
    probed_without_tools: Http ["--deep", "--era", "modern"] "
        capabilities = {}
        def tools(self): return []
        def refuse(self, http, m): pass
    " => 0, ["skip run.verified", "warn http.origin", "warn http.headers"];
}

const GUARDED: &str = "
    def post(self, http, body):
        given = http.headers['Authorization']
        return super().post(http, body) if given == 'Bearer right-horse-battery' else http.respond(401, given.encode())
";

#[test]
fn a_header_comes_from_the_environment_and_is_never_shown() {
    let flags = ["-v", "--header", "Authorization: Bearer ${PASS}"];
    let with = |value| run(check_command("Http", &flags, GUARDED).env("PASS", value));
    with("right-horse-battery")
        .assert_only(&[])
        .assert_verified(2);
    let refused = with("wrong-horse-battery");
    refused.assert_only(&["fail http.credentials .*credentials are needed"]);
    assert!(!format!("{refused:?}").contains("wrong-horse"));
    let unset = run(&mut check_command("Http", &flags, GUARDED));
    assert!(
        unset.code == 2 && unset.stderr.contains("PASS"),
        "{unset:?}"
    );
}

#[test]
fn reaches_a_unix_socket() {
    let project = Project::new();
    let socket = project.path("mcp.sock").display().to_string();
    let source = crate::bent::source("Http", "pass");
    let words = [
        "check",
        "--json",
        "-",
        "--unix-socket",
        &socket,
        "--",
        "python3",
        "-c",
        &source,
        &socket,
    ];
    project.run(&words).assert_only(&[]).assert_verified(2);
}

#[test]
fn a_stranger_on_the_port_is_not_tested_in_the_servers_place() {
    let stranger = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", stranger.local_addr().unwrap());
    run(&mut check_command("Http", &["--url", &url], "pass"))
        .assert_only(&["fail run.start .*already listens"]);
}

#[test]
fn a_dropped_connection_is_named() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    run(&mut mcp_smoke(&["check", "--json", "-", "--url", &url]))
        .assert_only(&["fail http.response .*connection failed"]);
}
