//! Finding a server's era and revision, and servers that never get that far.

use crate::bent::cases;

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
    silent_on_the_probe: LegacyServer ["--timeout", "4s"] "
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
    exits_with_any_status: Server [] "def run(self): super().run(); sys.exit(1)" => 2, [];
    crashes_on_the_way_out: Server [] "def run(self): super().run(); os.abort()" => 2, ["fail server.shutdown .*SIGABRT"];
}
