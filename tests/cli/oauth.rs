//! Protected servers: discovery, the login, and the loopback issuer.

use serde_json::json;

use crate::bent::{PYTHON, cases, check_command, source};
use crate::support::{Project, run};

const OAUTH: &str = "--oauth";
const ISSUER: &str = "--env=ISSUER={issuer}";
const LOCKED: &str = "skip http.credentials : credentials are needed";

cases! {
    a_login_that_can_be_found: Protected [] "def register(self, http): os._exit(3)" => 0, ["skip http.credentials .*clients can find its login.*--oauth"];
    found_at_the_well_known_path: Protected [] "def challenge(self): pass" => 0, ["skip http.credentials .*clients can find"];
    no_challenge_and_no_metadata: Protected [] "
        def challenge(self): pass
        def get(self, http): http.respond(200, {'status': 'ok'})
    " => 0, ["warn auth.discovery .*WWW-Authenticate", LOCKED];
    named_metadata_is_absent: Protected [] "def resource(self): pass" => 0, ["fail auth.discovery .*resource_metadata .*404", LOCKED];
    metadata_of_another_resource: Protected [OAUTH] "def resource(self): return super().resource() | {'resource': self.base + '/api'}"
        => 0, ["fail auth.discovery .*`resource` that is not this endpoint", LOCKED];
    no_authorization_server: Protected [] "def resource(self): return super().resource() | {'authorization_servers': []}"
        => 0, ["fail auth.discovery .*authorization_servers", LOCKED];
    an_issuer_without_metadata: Protected [] "def metadata(self): pass" => 0, ["fail auth.discovery .*serves no metadata.*openid-configuration", LOCKED];
    an_issuer_by_another_name: Protected [] "def metadata(self): return super().metadata() | {'issuer': self.base}" => 0, ["fail auth.discovery .*`issuer`", LOCKED];
    an_issuer_with_a_further_slash: Protected [] "def metadata(self): return super().metadata() | {'issuer': self.issuer + '/'}" => 0, ["fail auth.discovery .*final slash", LOCKED];
    an_issuer_listed_with_a_further_slash: Protected [] "def resource(self): return super().resource() | {'authorization_servers': [self.issuer + '/']}"
        => 0, ["fail auth.discovery .*final slash", LOCKED];
    an_issuer_that_is_down: Protected [] "
        def __init__(self):
            super().__init__()
            import socketserver, threading
            from scripted_http import Handler
            down = socketserver.TCPServer(('127.0.0.1', 0), type('Down', (Handler,), {'do_GET': lambda it: it.respond(503)}))
            threading.Thread(target=down.serve_forever, daemon=True).start()
            self.issuer = f'http://127.0.0.1:{down.server_address[1]}'
    " => 0, ["skip http.credentials .*cannot be reached.*503"];

    logs_in_for_every_check: Protected [OAUTH, "--deep"] "pass" => 2, [];
    refreshes_a_token_that_has_expired: Protected [OAUTH] "
        def page(self, cursor): self.tokens.clear(); return super().page(cursor)
        def alerts(self, a): assert self.grants == ['authorization_code', 'refresh_token']; return super().alerts(a)
    " => 2, [];
    overlapping_calls_share_one_refresh: Protected [OAUTH, "--deep", "--era", "modern"] "
        waiting = 0
        def grant(self, http, form):
            if self.grants == ['authorization_code', 'refresh_token']: os._exit(3)
            super().grant(http, form)
        def post(self, http, body):
            if b'tools/call' in body and len(self.grants) == 1:
                self.waiting += 1
                self.turn.release(); time.sleep(0.1); self.turn.acquire()
                if self.waiting > 1 and len(self.grants) == 1: self.tokens.clear()
                self.waiting -= 1
            super().post(http, body)
    " => 2, [];
    logs_in_again_as_the_same_client: Protected [OAUTH] "
        def page(self, cursor): self.tokens.clear(); return super().page(cursor)
        def register(self, http): os._exit(3) if self.grants else super().register(http)
        def grant(self, http, form):
            http.respond(400, {'error': 'invalid_grant'}) if 'refresh_token' in form else super().grant(http, form)
    " => 2, [];
    a_session_that_ends_with_its_token: Protected [OAUTH, "--era", "legacy"] "
        def needs(self, body): return ['read', 'alerts'] if b'get_alerts' in body else ['read']
        def grant(self, http, form): self.sessions = frozenset(); super().grant(http, form)
    " => 1, ["skip http.credentials get_alerts: .*did not outlast a new login"];
    registers_the_scopes_that_it_may_need: Protected [OAUTH] r#"
        def challenge(self): return super().challenge() + ', scope="basic"'
        def post(self, http, body):
            if http.path.endswith('/registration'): assert json.loads(body)['scope'] == 'basic read'
            super().post(http, body)
    "# => 2, [];
    a_loosely_typed_token_response: Protected [OAUTH] "
        def grant(self, http, form):
            respond = http.respond
            http.respond = lambda status, tokens: respond(201, tokens | {'expires_in': '3599'}, 'text/plain')
            super().grant(http, form)
    " => 2, [];
    a_token_response_without_a_token: Protected [OAUTH] "def grant(self, http, form): http.respond(200, {'token_type': 'Bearer'})" => 0, ["fail auth.login .*token endpoint"];
    an_issuer_that_redirects_with_a_cookie: Protected [OAUTH] "
        def authorize(self, http, asked):
            if http.headers['Cookie'] == 'step=1': return super().authorize(http, asked)
            http.respond(303, Location=http.path, Set_Cookie='step=1; HttpOnly')
    " => 2, [];
    an_authorization_endpoint_that_crashes: Protected [OAUTH] "def authorize(self, http, asked): http.respond(500)" => 0, ["fail auth.login .*authorization endpoint .*500"];
    a_401_that_names_a_further_scope: Protected [OAUTH] r#"
        def post(self, http, body):
            if b'get_alerts' not in body or 'alerts' in self.asked[-1]['scope']: return super().post(http, body)
            http.respond(401, WWW_Authenticate=self.challenge() + ', scope="alerts"')
    "# => 2, [];
    only_metadata_documents_are_taken: Protected [OAUTH] "
        def metadata(self): return super().metadata() | {'registration_endpoint': None, 'client_id_metadata_document_supported': True}
    " => 0, ["skip http.credentials .*client ID metadata document.*--oauth-client"];
    steps_up_and_keeps_its_scopes: Protected [OAUTH] "def needs(self, body): return ['read', 'alerts'] if b'get_alerts' in body else ['read']" => 2, [];
    a_step_up_has_a_bound: Protected [OAUTH] "
        def needs(self, body): return [f'level-{len(self.grants)}'] if b'get_alerts' in body else ['read']
        def forecast(self, a): assert len(self.grants) == 4; return super().forecast(a)
    " => 1, ["skip http.credentials get_alerts: .*lacks the scope"];
    refuses_its_own_token: Protected [OAUTH] "def scopes(self, token): pass" => 0, ["fail auth.login .*just issued"];
    a_response_from_another_issuer: Protected [OAUTH] "
        def consent(self, asked): return super().consent(asked) | {'iss': self.issuer + '/'}
        def grant(self, http, form): os._exit(3)
    " => 0, ["fail auth.login .*`iss`"];
    a_response_without_the_state: Protected [OAUTH] "def consent(self, asked): return {'code': 'a'}" => 0, ["fail auth.login .*`state`"];
    consent_is_refused: Protected [OAUTH] "def consent(self, asked): return {'error': 'access_denied'}" => 0, ["skip http.credentials .*access_denied"];
    needs_a_user: Protected [OAUTH] "def authorize(self, http, asked): http.respond(200, b'<form>', 'text/html')" => 0, ["skip http.credentials .*needs a user"];
    registration_is_closed: Protected [OAUTH] "def register(self, http): http.respond(403)" => 0, ["skip http.credentials .*403.*--oauth-client"];
    a_given_client: Protected ["--oauth-client", "me:a-registered-secret"] "def register(self, http): os._exit(3)" => 2, [];
    client_credentials: Protected ["--oauth-client", "me:a-registered-secret"] "
        def metadata(self): return super().metadata() | {'grant_types_supported': ['authorization_code', 'client_credentials']}
        def authorize(self, http, asked): os._exit(3)
    " => 2, [];
    a_wrong_secret: Protected ["--oauth-client", "me:a-mistaken-secret"] "pass" => 0, ["fail auth.login .*invalid_client"];

    validates_tokens: Trusting [ISSUER, "--deep"] "pass" => 2, [];
    introspects_and_guards_only_calls: Trusting [ISSUER] "
        def needs(self, body): return ['read'] * (b'tools/call' in body)
        def claims(self, token):
            claims = fetch(self.endpoint('introspection_endpoint'), {'token': token})
            return claims['active'] and claims
    " => 2, [];
    asks_for_no_token: Trusting [ISSUER] "def needs(self, body): return []" => 2, ["fail auth.token .*tools/list with no token"];
    guards_all_but_one_call: Trusting [ISSUER] "def needs(self, body): return ['read'] * (b'latitude' not in body)"
        => 2, ["fail auth.token .*tools/call get_forecast with no token"];
    lists_for_all_and_has_one_public_tool: Trusting [ISSUER] "def needs(self, body): return ['read'] * (b'latitude' in body)" => 2, [];
    validates_tokens_only_for_lists: Trusting [ISSUER] "
        def post(self, http, body):
            Http.post(self, http, body) if b'tools/call' in body and http.headers['Authorization'] else super().post(http, body)
    " => 2, ["fail auth.token : in tools/call, the server accepts an expired token"];
    validates_nothing: Trusting [ISSUER] "
        def is_signed(self, text, signature): return True
        def is_valid(self, claims): return True
    " => 2, ["fail auth.token : the server accepts an expired token, a forged token, an unsigned token, a token for another audience\n"];
    gives_500_for_an_expired_token: Trusting [ISSUER] "
        def post(self, http, body):
            claims = self.claims((http.headers['Authorization'] or '')[7:])
            http.respond(500) if claims and claims['exp'] < time.time() else super().post(http, body)
    " => 2, ["warn auth.token : an expired token gets HTTP 500"];
    refuses_a_good_token: Trusting [ISSUER] "def is_valid(self, claims): return False" => 0, ["fail auth.login .*good token.*`read`"];
    an_issuer_on_stdio: Server [ISSUER] "pass" => 0, [r"fail .*\{issuer\} cannot be used"];
}

#[test]
fn no_secret_is_shown() {
    let body = "def scopes(self, token): print(self.secret, 'a-one-' + 'time-code a-re' + 'fresh-token', file=sys.stderr)";
    for flag in [OAUTH, "--oauth-client=me:a-registered-secret"] {
        let ran =
            run(check_command("Protected", &["-v", flag], body).env("MCP_SMOKE_LOG", "debug"));
        ran.assert_only(&["fail auth.login .*refused .*stderr"]);
        let shown = format!("{ran:?}");
        for secret in [
            "an-access-token",
            "a-registered-secret",
            "a-one-time-code",
            "a-refresh-token",
        ] {
            assert!(!shown.contains(secret), "{secret} in {shown}");
        }
    }
}

#[test]
fn a_restarted_server_gets_no_token_of_the_one_before() {
    // The socket keeps the URL the same for each process, as a fixed port does.
    let body = "
        base = 'http://localhost'
        issuer = base + '/login'
        def scopes(self, token): return self.tokens[token] if token else None
        def run(self):
            if os.path.exists(sys.argv[1]): os.remove(sys.argv[1])
            super().run()
    ";
    let (project, source) = (Project::new(), source("Protected", body));
    let socket = project.path("mcp.sock").display().to_string();
    let flags = [
        "check",
        "--json=-",
        OAUTH,
        "--era=both",
        "--url=http://localhost/mcp",
        "--unix-socket",
        &socket,
    ];
    let words = [&flags[..], &["--", &*PYTHON, "-BS", "-c", &source, &socket]].concat();
    project.run(&words).assert_clean().assert_verified(2);
}

#[test]
fn a_config_names_its_client() {
    let command = json!([
        &*PYTHON,
        "-BS",
        "-c",
        source("Protected", "def register(self, http): os._exit(3)"),
        "{port}"
    ]);
    let with =
        |rest: &str| Project::with(&[("smoke.toml", &format!("[[server]]\nname = 's'\n{rest}"))]);
    let project = with(&format!(
        "run = {command}\nurl = 'http://127.0.0.1:{{port}}/mcp'\noauth = {{ client_id = 'me', client_secret = '${{WORD}}' }}"
    ));
    let ran = run(project
        .command(&["smoke", "--json", "-"])
        .env("WORD", "a-registered-secret"));
    ran.assert_clean().assert_verified(2);
    for (rest, expected) in [
        ("run = 'a'\noauth = true", "needs a `url`"),
        (
            "url = 'http://localhost/mcp'\noauth = { client_secret = 'a' }",
            "client_id",
        ),
    ] {
        let refused = with(rest).run(&["list"]);
        assert!(
            refused.code == 2 && refused.stderr.contains(expected),
            "{refused:?}"
        );
    }
}

/// A login whose page lets only a browser through, with a user played by oauth_user.py.
fn at_a_terminal(project: &Project, role: &str) -> std::process::Command {
    let body = "def authorize(self, http, asked): super().authorize(http, asked) if http.headers['Cookie'] else http.respond(200)";
    let check = check_command("Protected", &[OAUTH], body);
    let mut terminal = crate::support::outside_ci(&*PYTHON);
    terminal
        .arg(crate::support::repo("tests/subjects/oauth_user.py"))
        .args([role.as_ref(), check.get_program()])
        .args(check.get_args())
        .env("USER_FOLDER", project.path(""));
    terminal
}

#[test]
fn a_browser_is_opened_and_outlives_the_run() {
    for role in ["program", "command-line"] {
        let project = Project::new();
        run(&mut at_a_terminal(&project, role))
            .assert_clean()
            .assert_verified(2);
        project.write("run-is-over", "");
        crate::support::wait_until(|| project.path("browser-ran-on").exists());
    }
}

#[test]
fn without_a_browser_the_user_follows_the_printed_address() {
    run(&mut at_a_terminal(&Project::new(), "by-hand"))
        .assert_clean()
        .assert_verified(2);
}

#[test]
fn no_browser_is_opened_in_ci_or_without_a_terminal() {
    for (role, ci) in [("program", "true"), ("no-terminal", "")] {
        let project = Project::new();
        run(at_a_terminal(&project, role).env("CI", ci))
            .assert_only(&["skip http.credentials .*needs a user"]);
        assert!(!project.path("browser-opened").exists());
    }
}

#[test]
fn a_paired_client_is_given_the_token() {
    let server = json!([&*PYTHON, "-BS", "-c", source("Protected", "pass"), "{port}"]);
    let script = crate::support::repo("tests/subjects/faulty_http_client.py");
    let client = json!([&*PYTHON, "-B", script, "{url}", "modern", "no-oauth"]);
    let config = format!(
        "[[client]]\nname = 'c'\nrun = {client}\n[[server]]\nname = 's'\nrun = {server}\nurl = 'http://127.0.0.1:{{port}}/mcp'\noauth = true"
    );
    let pair = Project::with(&[("smoke.toml", &config)])
        .smoke(&["--deep", "--shard=3/3"])
        .target("c+s");
    assert_eq!(pair["status"], "pass", "{pair:#}");
}
