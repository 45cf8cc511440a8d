//! `--deep` on servers.

use serde_json::json;

use crate::bent::{PYTHON, cases, source};
use crate::support::Project;

cases! {
    both_eras: Server ["--deep"] "pass" => 2, [], in "2026-07-28";
    modern_only: Server ["--deep"] "legacy_versions = ()" => 2, [];
    legacy_only: LegacyServer ["--deep"] "pass" => 2, [], in "2025-11-25";
    silence_is_a_fine_answer_to_garbage: Server ["--deep"] "
        def send(self, m):
            if m.get('error', {}).get('code') not in (-32700, -32600): super().send(m)
    " => 2, [];
    legacy_path_broken: Server ["--deep"] "
        def page(self, cursor):
            if not self.modern: raise RpcError(-32603, 'invalid result')
            return super().page(cursor)
    " => 2, [r"fail server.list tools/list: .*\(in 2025-11-25\)"];
    a_broken_list_is_not_told_again_by_the_probes: LegacyServer ["--deep"] "def page(self, cursor): raise RpcError(-32603, 'no')" => 0, ["fail server.list tools/list"];
    a_fault_of_both_eras_is_told_once: Server ["--deep"] "def forecast(self, a): return {'content': []}" => 1, ["fail tool.output get_forecast"];
    handshake_promised_but_refused: Server ["--deep"] "def initialize(self, asked): raise RpcError(-32601, 'no')" => 2, ["fail server.open .*initialize"];
    handshake_that_breaks_down: Server ["--deep"] "
        def discover(self): return super().discover() | {'supportedVersions': [MODERN]}
        def initialize(self, asked): raise RpcError(-32603, 'no')
    " => 2, ["fail server.open .*initialize"];

    unknown_method_succeeds: LegacyServer ["--deep"] "
        def answer(self, method, params): return {} if 'no-such' in method else super().answer(method, params)
    " => 2, ["warn probe.unknown-method .*success"];
    unknown_method_with_a_code_that_only_legacy_may_use: Server ["--deep"] "
        def answer(self, method, params):
            if 'no-such' in method: raise RpcError(-32602, 'no')
            return super().answer(method, params)
    " => 2, ["warn probe.unknown-method : an unknown method gets error -32602, not -32601\n"];
    unknown_method_kills: LegacyServer ["--deep"] "
        def answer(self, method, params): return sys.exit(2) if 'no-such' in method else super().answer(method, params)
    " => 2, ["fail probe.unknown-method .*status 2"];
    unknown_tool_succeeds: Server ["--deep"] "
        def call(self, name, a): return {'content': []} if 'no_such' in name else super().call(name, a)
    " => 2, ["warn probe.unknown-tool"];
    bad_arguments_succeed: Server ["--deep"] "def call(self, name, a): return self.alerts(a) if name == 'get_alerts' else super().call(name, a)"
        => 2, ["warn probe.bad-arguments get_alerts"];
    bad_arguments_kill: LegacyServer ["--deep"] "def call(self, name, a): name == 'get_alerts' and a['state'].upper(); return super().call(name, a)"
        => 1, ["fail probe.bad-arguments get_alerts"];
    destructive_tools_are_not_probed: Server ["--deep"] "
        def tools(self): return [*super().tools(), tool('wipe', obj(disk={'type': 'string'}), obj())]
        def call(self, name, a): return os._exit(9) if name == 'wipe' else super().call(name, a)
    " => 2, ["skip tool.not-called wipe"];
    dies_on_a_line_that_is_not_json: LegacyServer ["--deep"] "def receive(self, line): json.loads(line); super().receive(line)"
        => 2, ["warn probe.malformed .*not JSON.*JSONDecodeError"];
    what_the_go_sdk_does_is_no_warning: LegacyServer ["--deep"] r#"
        def receive(self, line):
            if b'"jsonrpc":"2.0"' not in line: sys.exit('invalid message version tag "1.0"; expected "2.0"')
            super().receive(line)
    "# => 2, [];
    serves_a_wrong_jsonrpc: LegacyServer ["--deep"] r#"def receive(self, line): super().receive(line.replace(b'"1.0"', b'"2.0"'))"#
        => 2, ["warn probe.malformed : the server serves a request with jsonrpc"];
    dies_without_a_method: LegacyServer ["--deep"] "def receive(self, line): b'{' in line and json.loads(line)['method']; super().receive(line)"
        => 2, ["warn probe.malformed .*no method"];
    answers_an_unknown_notification: LegacyServer ["--deep"] "
        def notification(self, m):
            if 'unknown' in m['method']: self.send({'jsonrpc': '2.0', 'error': {'code': -32601, 'message': 'no'}})
    " => 2, ["fail wire.id .*notification"];
    dies_on_an_unknown_notification: LegacyServer ["--deep"] "def notification(self, m): assert 'initialized' in m['method']"
        => 2, ["fail probe.notification"];
    needs_numeric_ids: LegacyServer ["--deep"] "def request(self, m): int(m['id']); super().request(m)" => 2, ["fail probe.ids .*string id"];
    refuses_string_ids: LegacyServer ["--deep"] "
        def request(self, m):
            if isinstance(m['id'], int): return super().request(m)
            self.send({'jsonrpc': '2.0', 'id': m['id'], 'error': {'code': -32600, 'message': 'no'}})
    " => 2, ["fail probe.ids .*string id"];
    drops_pipelined_requests: LegacyServer ["--deep", "--timeout", "3s"] "
        def run(self):
            while lines := os.read(0, 65536).splitlines():
                for line in lines[:2]: self.receive(line)
    " => 2, ["fail probe.ids .*pipelined"];
    no_ping: LegacyServer ["--deep"] "def answer(self, method, params): return super().answer(method.replace('ping', 'x'), params)"
        => 2, ["warn probe.ping"];
    echoes_any_revision: LegacyServer ["--deep"] "def initialize(self, asked): return super().initialize(asked) | {'protocolVersion': asked}"
        => 2, ["fail probe.revision .*claims to speak \"2099-01-01\""];
    refuses_other_revisions: LegacyServer ["--deep"] "
        def initialize(self, asked):
            if asked != LEGACY[0]: raise RpcError(-32602, 'unsupported')
            return super().initialize(asked)
    " => 2, ["warn probe.revision .*2099-01-01.*a revision that it speaks", "warn probe.revision .*2024-11-05"];
    breaks_in_the_oldest_revision: LegacyServer ["--deep"] "
        def initialize(self, asked): self.asked = asked; return super().initialize(asked)
        def tools(self): assert self.asked != LEGACY[-1]; return super().tools()
    " => 2, ["fail probe.revision .*tools/list in 2024-11-05"];
    serves_a_future_revision: Server ["--deep"] "modern_versions = (MODERN, '2099-01-01')" => 2, ["warn probe.revision .*-32022"];
    serves_without_capabilities: Server ["--deep"] "
        def select_era(self, method, meta): super().select_era(method, meta | {META + 'clientCapabilities': {}})
    " => 2, ["warn probe.meta .*clientCapabilities"];
    dual_era_may_serve_without_meta: Server ["--deep"] "initialized = True" => 2, [];
    modern_only_may_not: Server ["--deep"] "legacy_versions, initialized = (), True\ndef initialize(self, asked): raise RpcError(-32601, 'no')"
        => 2, ["warn probe.meta .*no _meta"];

    acknowledges_a_subscription: Server ["--deep"] "
        capabilities = {'tools': {'listChanged': True}}
        def request(self, m):
            if m['method'] != 'subscriptions/listen': return super().request(m)
            params = {'_meta': {META + 'subscriptionId': m['id']}, 'notifications': m['params']['notifications']}
            self.send({'jsonrpc': '2.0', 'method': 'notifications/subscriptions/acknowledged', 'params': params})
    " => 2, [];
    acknowledges_another_subscription: Server ["--deep"] "
        capabilities = {'tools': {'listChanged': True}}
        def request(self, m):
            if m['method'] != 'subscriptions/listen': return super().request(m)
            params = {'_meta': {META + 'subscriptionId': 0}, 'notifications': {}}
            self.send({'jsonrpc': '2.0', 'method': 'notifications/subscriptions/acknowledged', 'params': params})
    " => 2, ["fail probe.subscription"];
    refuses_a_subscription: Server ["--deep"] "capabilities = {'tools': {'listChanged': True}}" => 2, ["warn probe.subscription"];

    sound_content: Library ["--deep"] "pass" => 2, [];
    content_is_not_read_by_default: Library [] "def read(self): os._exit(9)" => 2, [];
    unreadable_resource: Library ["--deep"] "def read(self): raise RpcError(-32002, 'not found')" => 2, ["fail server.resource note://a: .*not found"];
    invalid_resource: Library ["--deep"] "def read(self): return {'contents': [{'text': 'x'}]}" => 2, ["fail wire.message note://a: resources/read .*uri"];
    resource_behind_an_outage: Library ["--deep"] "def read(self): raise RpcError(-32603, 'fetch failed')" => 2, ["skip upstream.undeclared note://a"];
    resource_behind_a_login: Library ["--deep"] "def read(self): raise RpcError(-32603, 'Unauthorized')" => 2, ["skip server.resource"];
    broken_prompt: Library ["--deep"] "def prompt(self, a): raise RpcError(-32603, 'oops')" => 2, ["fail server.prompt greet"];
    prompt_with_arguments: Library ["--deep"] "
        arguments = ({'name': 'city', 'required': True}, {'name': 'mood'})
        def prompt(self, a): assert list(a) == ['city']; raise RpcError(-32602, 'no such city')
    " => 2, ["skip server.prompt greet: .*no such city"];
    resource_behind_an_outage_that_only_stderr_shows: Library ["--deep"] "
        def read(self): print('httpx.ConnectError', file=sys.stderr); raise RpcError(-32603, 'Error reading resource')
    " => 2, ["skip upstream.undeclared note://a"];
    resource_that_kills: Library ["--deep"] "def read(self): os._exit(9)" => 2, ["fail server.resource note://a: .*status 9.*resources/read"];
    prompts_cannot_be_got: Library ["--deep"] "
        arguments = ({'name': 'city', 'required': True},)
        def prompt(self, a): raise RpcError(-32601, 'no')
    " => 2, ["fail server.prompt greet"];
    prompt_that_needs_input: Server ["--deep", "--era", "modern"] "
        capabilities = {'tools': {}, 'prompts': {}}
        def answer(self, method, params):
            if method == 'prompts/list': return {'resultType': 'complete', 'prompts': [{'name': 'p'}], **CACHE}
            return {'resultType': 'input_required', 'requestState': 's'} if method == 'prompts/get' else super().answer(method, params)
    " => 2, ["skip server.prompt p: .*input_required"];
}

#[test]
fn only_a_tool_that_fetches_text_may_pass_on_a_page_that_is_not_json() {
    let body = "
        def tools(self): return [tool('get_page', obj())]
        def call(self, name, a):
            import urllib.request
            try: text = urllib.request.urlopen(os.environ['API'] + '/page').read().decode()
            except OSError as error: return refusal(str(error))
            return {'content': [{'type': 'text', 'text': text}]} if name == 'get_page' else refusal('no')";
    let run = json!([*PYTHON, "-BS", "-c", source("Server", body)]);
    let config = format!(
        "[upstream.api]\nurl = 'https://api.test'\nfixtures = 'fixtures'\nenv = 'API'\n\
         [[server]]\nname = 'it'\nera = 'legacy'\nrun = {run}\nupstream = ['api']"
    );
    let with = |response| {
        let fixture =
            json!({"request": {"method": "GET", "path": "/page"}, "responses": [response]});
        let files = [
            ("smoke.toml", &*config),
            ("fixtures/page.json", &fixture.to_string()),
        ];
        Project::with(&files).smoke(&["--deep"])
    };
    with(json!({"text": "High tide is at noon."}))
        .assert_clean()
        .assert_verified(1);
    with(json!({"json": {"tide": "high"}})).assert_only(&["warn upstream.weather .*not JSON"]);
}
