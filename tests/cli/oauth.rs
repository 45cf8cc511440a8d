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

/// Plays a user at a terminal, whose browser gets through where a bare request does not.
#[cfg(unix)]
#[test]
fn a_user_logs_in_from_a_terminal() {
    let user = r"
import os, pty, re, subprocess, sys, time, urllib.request as web
ours, theirs = pty.openpty()
check = subprocess.Popen(sys.argv[1:], stdin=theirs, stderr=theirs)
os.close(theirs)
url = next(found[0] for line in open(ours, closefd=False) if (found := re.search(r'http\S+code_challenge\S+', line)))
web.build_opener(web.ProxyHandler({})).open(web.Request(url, headers={'Cookie': 'user'}))
sys.exit(check.wait())";
    let body = "def authorize(self, http, asked): super().authorize(http, asked) if http.headers['Cookie'] else http.respond(200)";
    let check = check_command("Protected", &[OAUTH], body);
    let mut terminal = crate::support::outside_ci(&*PYTHON);
    terminal
        .args(["-c", user])
        .arg(check.get_program())
        .args(check.get_args());
    run(&mut terminal).assert_clean().assert_verified(2);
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
