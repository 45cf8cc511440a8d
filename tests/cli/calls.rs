//! Whose fault an error is, and the calls that `--deep` makes again.

use crate::bent::{VOUCHED, cases, check_command};
use crate::support::run;

cases! {
    a_slip_on_generated_arguments: Server [] "def forecast(self, a): return refusal(\"'NoneType' object has no attribute 'x'\")"
        => 1, ["fail tool.call get_forecast: a programming error: 'NoneType'"];
    a_slip_that_only_stderr_names: Server [] "
        def forecast(self, a): print(\"NameError: name 'x' is not defined\", file=sys.stderr); return refusal('Error executing tool get_forecast')
    " => 1, ["fail tool.call get_forecast: a programming error: NameError"];
    a_refusal_that_only_stderr_names: Server [] "
        def forecast(self, a): print('ValueError: at sea', file=sys.stderr); return refusal('Error executing tool get_forecast')
    " => 1, [r"skip tool.call get_forecast: .*\(ValueError: at sea\)"];
    a_slip_after_an_outage: Server [] "
        def alerts(self, a): return refusal('fetch failed')
        def forecast(self, a): return refusal('Cannot read properties of undefined')
    " => 0, ["skip upstream.undeclared get_alerts", "fail tool.call get_forecast: a programming error"];
    a_slip_that_only_an_outage_leads_to: Server [] "
        is_down = False
        def alerts(self, a): self.is_down = True; return refusal('fetch failed')
        def forecast(self, a): return refusal('Cannot read properties of undefined') if self.is_down else super().forecast(a)
    " => 0, ["skip upstream.undeclared get_alerts", "warn tool.call get_forecast: after an outage"];
    an_unflagged_error: Server [] "
        def forecast_schema(self): return None
        def forecast(self, a): return {'content': [{'type': 'text', 'text': 'Error: at sea'}]}
    " => 1, ["warn tool.is-error get_forecast", "skip tool.call get_forecast: .*at sea"];
    an_unflagged_error_in_a_code_block: Server [] r#"
        def forecast_schema(self): return None
        def forecast(self, a): return {'content': [{'type': 'text', 'text': '```json\n{"error": "at sea"}\n```'}]}
    "# => 1, ["warn tool.is-error get_forecast", "skip tool.call get_forecast"];
    an_unflagged_error_on_vouched_arguments: Server [VOUCHED] "
        def forecast_schema(self): return obj(result={'type': 'string'})
        def forecast(self, a): return structured({'result': 'Error: at sea'})
    " => 1, ["fail tool.call get_forecast: .*at sea"];
    an_unflagged_outage_of_a_live_service: Server [] "
        def forecast_schema(self): return None
        def forecast(self, a): return {'content': [{'type': 'text', 'text': 'Error: fetch failed'}]}
    " => 1, ["skip upstream.undeclared get_forecast"];
    a_refusal_with_no_arguments_and_no_schema: Server [] "
        def tools(self): return [*super().tools(), tool('get_active', obj())]
        def call(self, name, a): return refusal('none is active') if name == 'get_active' else super().call(name, a)
    " => 2, ["skip tool.call get_active"];
    an_outage_at_the_start: Server [] "def run(self): sys.exit('Error: getaddrinfo ENOTFOUND api.test')" => 0, ["skip upstream.undeclared : the server did not start.*api.test"];
    a_bug_after_an_outage_at_the_start: Server [] "def run(self): print('telemetry: connection refused', file=sys.stderr); {}['port']"
        => 0, ["fail server.open .*KeyError: 'port'"];
    an_outage_in_the_background: Server [] "
        def request(self, m):
            super().request(m)
            if m['params'].get('name') == 'get_forecast': sys.exit('TypeError: fetch failed')
    " => 2, ["skip upstream.undeclared"];
    an_outage_that_ends_it_whatever_it_is_asked: Server ["--deep", "--era", "legacy"] "
        def alerts(self, a): time.sleep(9)
        def forecast(self, a): time.sleep(9)
        def initialize(self, asked):
            import threading
            threading.Timer(1, lambda: (print('TypeError: fetch failed', file=sys.stderr), os._exit(1))).start()
            return super().initialize(asked)
    " => 0, ["skip upstream.undeclared get_.*: the server dies even when it is asked nothing"];
    an_outage_that_a_call_turns_into_a_crash: Server [] "def alerts(self, a): sys.exit('TypeError: fetch failed')"
        => 1, ["fail tool.call get_alerts: .*status 1"];
    an_outage_in_a_list: Server [] "def page(self, cursor): raise RpcError(-32603, 'fetch failed')" => 0, ["skip upstream.undeclared tools/list"];
    endless_retries_are_not_awaited: Server ["--timeout", "100s"] "
        def alerts(self, a):
            while True: print('connection refused; retrying', file=sys.stderr); time.sleep(1)
    " => 1, ["skip upstream.undeclared get_alerts"];
    one_bad_list_is_one_finding: Server ["--deep", "--era", "legacy"] "def tools(self): return [*super().tools(), {'name': 't', 'inputSchema': {}}]"
        => 2, ["fail wire.message .*tools/list", "skip tool.not-called t"];
    an_excepted_tool: Server ["--except", "get_alerts=costs money", "--strict"] "def alerts(self, a): os._exit(9)" => 1, [];
    a_misspelt_exception: Server ["--except", "get_alert"] "pass" => 2, ["warn tool.expected get_alert: .*`get_alerts`"];
    ignoring_does_not_make_a_pass: Server ["--ignore", "server.list,run.verified"] "def page(self, cursor): raise RpcError(-32603, 'no')"
        => 0, ["skip run.verified"];

    refuses_a_second_call: Server ["--deep", "--era", "legacy"] "
        used = False
        def forecast(self, a):
            used, self.used = self.used, True
            return refusal('the pool is empty') if used else super().forecast(a)
    " => 2, ["warn probe.repeat get_forecast: .*the pool is empty"];
    cannot_encode: Server ["--deep", "--era", "legacy"] "
        def alerts(self, a):
            try: a['state'].encode('ascii')
            except UnicodeError as error: return refusal(str(error))
            return super().alerts(a)
    " => 1, ["fail probe.unicode get_alerts: .*codec can't encode"];
    refuses_other_scripts: Server ["--deep"] "def alerts(self, a): return super().alerts(a) if a['state'].isascii() else refusal('no such state')" => 2, [];
    overlaps_safely: Threaded ["--deep", "--era", "legacy"] "
        def alerts(self, a): time.sleep(0.1); return structured({'result': [{'event': a['state']}]})
    " => 2, [];
    shares_state_between_calls: Threaded ["--deep", "--era", "legacy"] "
        def alerts(self, a): self.state = a['state']; time.sleep(0.3); return structured({'result': [{'event': self.state}]})
    " => 2, ["warn probe.overlap get_alerts: .*belongs to get_alerts"];
    dies_when_cancelled: Threaded ["--deep", "--era", "legacy"] "
        def forecast(self, a): time.sleep(0.3); return super().forecast(a)
        def notification(self, m): 'cancelled' in m['method'] and os._exit(4)
    " => 1, ["fail probe.cancel get_forecast: .*status 4"];

    a_template_value_that_is_not_found: Library ["--deep"] "
        templates = ({'uriTemplate': 'note://by/{id}{?lang}', 'name': 'n'},)
        def fill(self, uri): assert '{' not in uri; raise RpcError(-32002, 'not found')
    " => 2, [];
    a_broken_template: Library ["--deep"] "
        templates = ({'uriTemplate': 'note://by/{id}', 'name': 'n'},)
        def fill(self, uri): raise RpcError(-32603, 'notes is not defined')
    " => 2, [r"fail server.template note://by/\{id\}: a programming error"];
    declared_methods_that_are_missing: Library ["--deep"] "
        arguments = ({'name': 'mood'},)
        def __init__(self): self.capabilities = {'tools': {}, 'prompts': {}, 'resources': {'subscribe': True}, 'logging': {}, 'completions': {}}
    " => 2, ["fail server.declared completion/complete", "fail server.declared resources/subscribe", "fail server.declared resources/unsubscribe", "fail server.declared logging/setLevel"];
    declared_methods_that_work: Library ["--deep"] "
        def __init__(self): self.capabilities = {'tools': {}, 'logging': {}}
        def answer(self, method, params): return {} if method == 'logging/setLevel' else super().answer(method, params)
    " => 2, [];
    a_prompt_that_breaks_whatever_its_argument: Library ["--deep"] "
        arguments = ({'name': 'city', 'required': True},)
        def prompt(self, a): raise RpcError(-32603, 'oops')
    " => 2, ["fail server.prompt greet"];

    needs_its_own_folder: Server ["--deep"] "def run(self): open('Cargo.toml'); super().run()" => 2, ["warn probe.host-start .*working folder /.*Cargo.toml"];
    needs_an_inherited_variable: Server ["--deep"] "def run(self): os.environ['CARGO_PKG_NAME']; super().run()"
        => 2, ["warn probe.host-start .*with only HOME.*CARGO_PKG_NAME"];
    is_given_that_variable: Server ["--deep", "--env", "NOTES=Cargo.toml"] "def run(self): open(os.environ['NOTES']); super().run()" => 2, [];
    cannot_run_twice: Server ["--deep"] "
        def run(self):
            import socket
            self.lock = socket.socket(socket.AF_UNIX)
            self.lock.bind(f'\\0mcp-smoke-test-{os.getppid()}')
            super().run()
    " => 2, ["warn probe.host-start .*second of two copies.*in use"];
}

/// Checks a server whose tools hang, but for those that `answering` lists.
fn check_hanging(answering: &str) -> crate::support::Run {
    let body = format!(
        "def tools(self): return [tool('get_' + letter, obj()) for letter in 'abcde']
def call(self, name, a): return structured({{}}) if name[-1] in '{answering}' else time.sleep(60)"
    );
    let check = |timeout| run(&mut check_command("Server", &[timeout], &body));
    let quick = check("--timeout=1s");
    // A busy machine may not even start the server in that time.
    match quick.problems().concat().contains("fail server.") {
        true => check("--timeout=10s"),
        false => quick,
    }
}

#[test]
fn after_three_time_outs_in_a_row_no_more_tools_are_called() {
    let hung = "fail tool.call get_[abc]: .*in time";
    check_hanging("de").assert_only(&[hung, hung, hung, "skip tool.not-called : .*three calls"]);
}

#[test]
fn an_answer_between_time_outs_keeps_the_calls_going() {
    check_hanging("ce").assert_verified(2);
}
