//! Finding a server's era and revision, and servers that never get that far.

use crate::bent::{cases, check_command};
use crate::support::{Project, run};

cases! {
    both_eras: Server [] "pass" => 2, [], in "2026-07-28";
    modern_only: Server [] "legacy_versions = ()" => 2, [], in "2026-07-28";
    legacy_only: LegacyServer [] "pass" => 2, [], in "2025-11-25";
    older_revision: LegacyServer [] "legacy_versions = ('2025-06-18',)" => 2, [], in "2025-06-18";
    oldest_revision: LegacyServer [] "legacy_versions = ('2024-11-05',)" => 2, [], in "2024-11-05";
    legacy_by_request: Server ["--era", "legacy"] "pass" => 2, [], in "2025-11-25";
    both_by_request: Server ["--era", "both"] "pass" => 2, [], in "2026-07-28";
    both_needs_the_handshake: Server ["--era", "both"] "legacy_versions = ()"
        => 2, ["fail server.open : the server answered initialize with error -32602"];
    both_needs_discovery: LegacyServer ["--era", "both"] "pass"
        => 2, ["fail server.open : the server answered server/discover"], in "2025-11-25";
    version_error_that_offers_a_legacy_revision: Server [] "
        def discover(self): raise RpcError(-32022, 'no', {'supported': ['2025-06-18'], 'requested': MODERN})
    " => 2, [], in "2025-06-18";
    only_future_revisions: Server [] "modern_versions = ('2099-01-01',)" => 0, ["fail server.open .*2099-01-01"];
    unknown_revision: LegacyServer [] "legacy_versions = ('1999-01-01',)" => 0, ["fail server.open .*1999-01-01"];
    modern_revision_by_handshake: LegacyServer [] "legacy_versions = (MODERN,)" => 0, ["fail server.open .*2026-07-28"];
    silent_on_the_probe: LegacyServer ["--timeout", "3s"] "
        def request(self, message):
            if message['method'] != 'server/discover': super().request(message)
    " => 2, [], in "2025-11-25";
    slow_and_modern_only: Server [] "
        legacy_versions = ()
        def run(self): time.sleep(3.3); super().run()
    " => 2, [], in "2026-07-28";
    slow_and_fixed_by_the_handshake: Server [] "
        def run(self): time.sleep(3.3); super().run()
        def select_era(self, method, meta): super().select_era(method, {} if self.initialized else meta)
    " => 2, [], in "2026-07-28";
    slow_and_answering_out_of_order: Server [] "
        legacy_versions = ()
        def run(self):
            probe, handshake = sys.stdin.buffer.readline(), sys.stdin.buffer.readline()
            self.receive(handshake); time.sleep(0.6); self.receive(probe); super().run()
    " => 2, [], in "2026-07-28";
    exits_on_the_probe: LegacyServer [] "
        def request(self, message):
            if message['method'] == 'server/discover': sys.exit('expected initialize')
            super().request(message)
    " => 2, ["warn server.discovery-probe : the server exits.*expected initialize"], in "2025-11-25";
    stuck_after_the_probe: LegacyServer [] "
        probed = False
        def answer(self, method, params):
            self.probed |= method == 'server/discover'
            if self.probed: raise RpcError(-32600, 'bad state')
            return super().answer(method, params)
    " => 2, ["warn server.discovery-probe .*no longer works"];
    hangs_after_logging_the_probe: LegacyServer ["--timeout", "2s"] "
        def request(self, message):
            if message['method'] == 'server/discover': print(message, file=sys.stderr); time.sleep(30)
            super().request(message)
    " => 2, ["warn server.discovery-probe .*no longer works"];
    empty_result_for_the_probe: LegacyServer [] "
        def answer(self, method, params): return {} if method == 'server/discover' else super().answer(method, params)
    " => 2, ["warn server.discovery-probe .*with a result"], in "2025-11-25";
    modern_only_and_broken_on_discovery: Server [] "
        legacy_versions = ()
        def discover(self): return {}['capabilities'] if self.modern else super().discover()
    " => 0, ["fail server.open : the server exited with status 1 before it answered server/discover: KeyError"];
    modern_only_with_an_internal_error: Server [] "
        legacy_versions = ()
        def discover(self):
            if self.modern: raise RpcError(-32603, 'no database')
            return super().discover()
    " => 0, ["fail server.open .*server/discover.*no database"];
    initialize_fails: LegacyServer [] "
        def initialize(self, asked): raise RpcError(-32603, 'database is locked', {'file': 'forecasts.db'})
    " => 0, ["fail server.open .*initialize.*-32603.*database is locked.*forecasts.db"];
    dies_at_start: Server [] "def run(self): sys.exit('ModuleNotFoundError: No module named x')"
        => 0, ["fail server.open : the server exited with status 1 .*No module named x\nstderr"];
    closes_stdout: Server [] "def run(self): os.close(1); time.sleep(30)" => 0, ["fail server.open .*closed its stdout"];
    never_answers: Server ["--timeout", "1s"] "def write(self, data): pass" => 0, [r"fail server.open .*in time \(1s\)"];
    outlives_stdin: Server [] "def run(self): super().run(); time.sleep(30)" => 2, ["warn server.shutdown"];
    exits_with_an_error: Server [] "def run(self): super().run(); sys.exit('no flush')" => 2, ["warn server.shutdown .*status 1.*no flush"];
    exits_as_the_go_sdk_does: Server [] "def run(self): super().run(); sys.exit('server is closing: EOF')" => 2, [];
    crashes_after_its_last_reply: Server [] "
        def request(self, m):
            super().request(m)
            if m['params'].get('name') == 'get_forecast': os._exit(1)
    " => 2, ["fail server.shutdown .*status 1.*nothing asked it to stop"];
    quits_after_its_last_legacy_reply: LegacyServer [] "
        def request(self, m):
            super().request(m)
            if m['params'].get('name') == 'get_forecast': os._exit(0)
    " => 2, ["fail server.shutdown .*nothing asked it to stop"];
    ignores_the_last_ping: LegacyServer [] "def request(self, m): m['method'] == 'ping' or super().request(m)" => 2, [];
    replies_on_stderr: Server ["--timeout", "5s"] "def write(self, data): os.write(2, data)" => 0, ["fail server.open .*its reply went to stderr"];
    logs_json_on_stderr_and_never_answers: Server ["--timeout", "3s"] r#"def write(self, data): print('{"result": {}}', file=sys.stderr)"#
        => 0, [r"fail server.open .*in time \(3s\)\nstderr"];
    replies_on_stderr_and_exits: Server [] "def write(self, data): os.write(2, data + b'bye'); os._exit(3)" => 0, ["fail server.open .*status 3 [^;]*: bye\nstderr"];
    crashes_on_the_way_out: Server [] "def run(self): super().run(); os.abort()" => 2, ["fail server.shutdown .*SIGABRT"];
    hangs_after_refusing_the_probe: LegacyServer ["--timeout", "3s"] "
        def request(self, message):
            super().request(message)
            if message['method'] == 'server/discover': time.sleep(30)
    " => 2, ["warn server.discovery-probe .*no longer works"];
    both_openings_break_down: Server [] "def answer(self, method, params): raise RpcError(-32603, 'no')" => 0, ["fail server.open .*initialize"];
    both_openings_are_refused: Server [] "def answer(self, method, params): raise RpcError(-32601, 'no')" => 0, ["fail server.open .*initialize"];
    modern_by_request_with_only_other_revisions: Server ["--era", "modern"] "
        def discover(self): return super().discover() | {'supportedVersions': ['2099-01-01']}
    " => 0, ["fail server.open .*2099-01-01"];
}

const NOTING: &str = "
        def __init__(self): print('start', file=open('heard', 'a'))
        is_open = False
        def receive(self, line):
            self.is_open |= b'tools/list' in line
            if not self.is_open: print(json.loads(line)['method'], file=open('heard', 'a'))
            super().receive(line)
";

/// Each start of the server and each opening that it was sent. `body` is indented as [`NOTING`] is.
fn openings(project: &Project, flags: &[&str], body: &str) -> String {
    let mut command = check_command("Server", flags, &format!("{NOTING}        {body}"));
    run(command.current_dir(project.write("heard", "").path("")));
    let heard = project.read("heard");
    let is_opening = |word: &&str| ["start", "server/discover", "initialize"].contains(word);
    Vec::from_iter(heard.lines().filter(is_opening)).join(" ")
}

#[test]
fn a_default_run_takes_one_process() {
    let heard = |body| openings(&Project::new(), &[], body);
    assert_eq!(
        heard("modern_versions = ()"),
        "start server/discover initialize"
    );
    // On a busy machine the handshake follows a slow start, and is refused.
    assert!(!heard("legacy_versions = ()").contains(" start"));
}

#[test]
fn a_refused_handshake_needs_no_restart() {
    let late = "legacy_versions, held = (), b''
        def write(self, data):
            self.held += data
            if self.held.count(b'\\n') > 1: super().write(self.held if self.held.count(b'\\n') == 2 else data)";
    assert_eq!(
        openings(&Project::new(), &[], late),
        "start server/discover initialize"
    );
}

#[test]
fn a_server_that_never_answers_is_waited_for_once() {
    let heard = openings(
        &Project::new(),
        &["--timeout", "2s"],
        "def write(self, data): pass",
    );
    assert!(!heard.contains(" start"), "{heard}");
}

#[test]
fn the_oldest_revision_is_not_asked_of_a_server_that_opened_in_it() {
    let starts = |revision: &str| {
        let body = format!("modern_versions, legacy_versions = (), ('{revision}',)");
        let heard = openings(&Project::new(), &["--deep"], &body);
        heard.matches("start").count()
    };
    assert_eq!(starts("2024-11-05") + 1, starts("2025-03-26"));
}

#[test]
fn a_snapshots_revision_is_opened_only_where_it_adds_something() {
    let project = Project::new();
    let heard =
        |flags: &[&str], body| openings(&project, &[&["--snapshot", "snap"], flags].concat(), body);
    heard(&["--update-snapshots", "--era", "modern"], "");
    assert_eq!(heard(&["--era", "legacy"], ""), "start initialize");
    assert_eq!(heard(&["--era", "modern"], ""), "start server/discover");
    heard(&["--update-snapshots", "--era", "legacy"], "");
    assert_eq!(
        heard(&["--era", "modern"], ""),
        "start server/discover start initialize"
    );
    assert_eq!(
        heard(&["--era", "modern"], "modern_versions = ()"),
        "start server/discover"
    );
}
