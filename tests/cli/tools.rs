//! Lists, tool definitions, calls and their results.

use crate::bent::{PYTHON, VOUCHED, cases, source};
use crate::support::Project;

cases! {
    pages_with_an_empty_cursor: Server [] "
        def page(self, cursor): return {'tools': self.tools()[1:]} if cursor == '' else {'tools': self.tools()[:1], 'nextCursor': ''}
    " => 2, [];
    endless_cursor: Server [] "def page(self, cursor): return {'tools': [], 'nextCursor': 'next'}" => 0, ["fail server.list tools/list: the cursor \"next\" repeats"];
    endless_pages: Server [] "def page(self, cursor): return {'tools': [], 'nextCursor': str(int(cursor or 0) + 1)}" => 0, ["fail wire.limit .*1,000 pages"];
    declared_but_missing: Server [] "capabilities = {'tools': {}, 'prompts': {}}" => 2, ["fail server.list prompts/list: the server declares prompts"];
    templates_may_be_missing: LegacyServer [] "
        capabilities = {'tools': {}, 'resources': {}}
        def answer(self, method, params): return {'resources': []} if method == 'resources/list' else super().answer(method, params)
    " => 2, [];
    no_tools: Server [] "def tools(self): return []" => 0, ["warn server.empty"];
    only_a_prompt_that_is_not_served: LegacyServer [] "
        capabilities = {'tools': {}, 'prompts': {}}
        def tools(self): return []
        def answer(self, method, params): return {'prompts': [{'name': 'p'}]} if method == 'prompts/list' else super().answer(method, params)
    " => 0, ["fail server.prompt p: .*Method not found"];
    undeclared_tools: Server [] "capabilities = {}" => 2, ["fail server.empty .*without declaring"];
    nothing_at_all: Server [] "
        capabilities = {}
        def page(self, cursor): raise RpcError(-32601, 'no')
    " => 0, ["skip run.verified"];
    arguments_for_a_missing_tool: Server ["--args", "get_alert={}"] "pass" => 2, ["fail tool.expected get_alert: .*`get_alerts`"];
    odd_names: Server [] "def tools(self): return [*super().tools(), super().tools()[0], tool('look up', obj())]"
        => 3, ["warn tool.name get_alerts", "warn tool.name look up"];
    array_without_items: Server [] "def tools(self): return [*super().tools(), tool('get_tag', obj(tags={'type': 'array'}))]" => 3, ["warn tool.hosts get_tag: .*items"];
    bad_header_annotation: Server [] "def tools(self): return [*super().tools(), tool('get_t', obj(n={'type': 'number', 'x-mcp-header': 'N'}))]"
        => 3, ["warn tool.header get_t"];
    invalid_schema_of_a_tool_not_called: Server [] "def tools(self): return [*super().tools(), tool('t', obj(n={'type': 'int'}))]"
        => 2, ["fail tool.schema t: inputSchema"];
    dangling_reference: Server [] "def forecast_schema(self): return obj(summary={'$ref': '#/$defs/Period'})" => 1, ["fail tool.schema get_forecast: .*Period"];
    unknown_formats: Server [] "
        def forecast_schema(self): return obj(summary={'type': ['string', 'null']}, degrees={'type': 'integer', 'format': 'uint64'})
    " => 2, [];
    strict_arguments: Server [] "
        def forecast_input(self): return obj(station={'type': 'string', 'pattern': '^[A-Z]{4}$'}, days={'type': 'integer', 'minimum': 3})
        def forecast(self, a): return super().forecast(a) if len(a['station']) == 4 and a['days'] >= 3 else refusal('no')
    " => 2, [];
    impossible_arguments: Server [] "def forecast_input(self): return obj(n={'type': 'integer', 'minimum': 2, 'maximum': 1})"
        => 1, ["skip tool.not-called get_forecast: .*no arguments could be built"];
    paths_lie_in_a_folder_with_only_the_sample: Server [] "
        def forecast_input(self): return obj(path={'type': 'string'})
        def forecast(self, a):
            assert 'mcp-smoke-' in a['path'] and os.listdir(os.path.dirname(a['path'])) == [os.path.basename(a['path'])]
            return super().forecast(a)
    " => 2, [];

    wrapped_array: Server [] "def alerts(self, a): return structured({'result': [{'event': 'Wind'}]})"
        => 1, ["fail tool.output get_alerts: the schema promises an array, but the result is an object"];
    array_for_object: Server [] "def forecast(self, a): return structured([])" => 1, ["fail tool.output get_forecast: the schema promises an object"];
    no_structured_content: Server [] "def forecast(self, a): return {'content': []}" => 1, ["fail tool.output get_forecast: .*no structuredContent"];
    null_for_string: Server [] "def forecast(self, a): return structured({'summary': None, 'degrees': 1})" => 1, [r"fail tool.output .*\$.summary.*null"];
    naive_timestamp: Server [] "
        def forecast_schema(self): return obj(issued={'type': 'string', 'format': 'date-time'})
        def forecast(self, a): return structured({'issued': '2030-01-02T03:04:05'})
    " => 1, ["fail tool.output .*date-time"];
    no_text_copy: Server [] "def forecast(self, a): return super().forecast(a) | {'content': []}" => 2, ["warn tool.text get_forecast"];

    destructive: Server [] "
        def tools(self): return [*super().tools(), tool('t', obj(), obj()) | {'annotations': {'destructiveHint': True}}, tool('delete_file', obj(), obj())]
        def call(self, name, a): return super().call(name, a) if name.startswith('get') else os._exit(9)
    " => 2, ["skip tool.not-called t: .*destructive.*--args", "skip tool.not-called delete_file"];
    destructive_but_vouched_for: Server ["--args", "delete_file={}"] "def tools(self): return [*super().tools(), tool('delete_file', obj(), obj())]" => 3, [];
    only_as_a_task: LegacyServer [] "def tools(self): return [*super().tools(), tool('t', obj(), obj()) | {'execution': {'taskSupport': 'required'}}]"
        => 2, ["skip tool.not-called t: .*task"];
    call_none: Server ["--call", "none", "--deep"] "def call(self, name, a): os._exit(9)" => 0, [];
    call_read_only: Server ["--call", "read-only", VOUCHED] "pass" => 1, [];
    structured_leaves_text_tools_alone: Server ["--call", "structured"] "def tools(self): return [*super().tools(), tool('echo', obj())]" => 2, [];
    call_all: Server ["--call", "all"] "def tools(self): return [*super().tools(), tool('echo', obj())]" => 3, [];

    error_on_vouched_arguments: Server [VOUCHED] "def forecast(self, a): return refusal('Cannot read properties of undefined')"
        => 1, ["fail tool.call get_forecast: .*Cannot read properties.*38.5"];
    vouched_arguments_that_break_the_schema: Server ["--args", "get_forecast={}"] "pass" => 1, ["fail tool.call .*do not meet the inputSchema"];
    error_on_generated_arguments: Server [] "def forecast(self, a): raise RpcError(-32602, 'not in the US')"
        => 1, ["skip tool.call get_forecast: .*not in the US.*--args .*latitude"];
    error_with_no_arguments: Server [] "
        def forecast_input(self): return obj()
        def forecast(self, a): return refusal('Error executing tool get_forecast')
    " => 1, ["fail tool.call get_forecast"];
    error_with_optional_arguments: Server [] "
        def forecast_input(self): return obj(city={'type': 'string'}) | {'required': []}
        def forecast(self, a): return {'content': [], 'isError': True}
    " => 1, ["skip tool.call get_forecast: .*isError"];
    caught_by_the_sdk: Server [] "def forecast(self, a): return refusal('Output validation error: degrees')" => 1, ["fail tool.output get_forecast"];
    outage_in_the_text: Server [VOUCHED] "def forecast(self, a): return refusal('fetch failed')" => 1, ["skip upstream.undeclared get_forecast"];
    outage_on_stderr: Server [VOUCHED] "def forecast(self, a): print('httpx.ConnectError: no', file=sys.stderr); return refusal('Error')"
        => 1, ["skip upstream.undeclared get_forecast"];
    an_earlier_outage_is_no_excuse: Server [VOUCHED] "
        def run(self): print('telemetry: connection refused', file=sys.stderr); super().run()
        def forecast(self, a): return refusal('KeyError')
    " => 1, ["fail tool.call get_forecast"];
    nor_is_one_that_is_logged_late: Server [VOUCHED] "
        late = ''
        def tools(self): return [t | {'annotations': {'readOnlyHint': True}} for t in super().tools()]
        def alerts(self, a): self.late = 'httpx.ConnectError'; return refusal('fetch failed')
        def forecast(self, a): print(self.late, file=sys.stderr); self.late = ''; return refusal('KeyError')
    " => 0, ["skip upstream.undeclared get_alerts", "fail tool.call get_forecast"];
    a_tool_that_may_write_is_called_once: Server [VOUCHED] "
        calls = 0
        def alerts(self, a): return refusal('fetch failed')
        def forecast(self, a): self.calls += 1; print('ConnectError', file=sys.stderr); return refusal(f'call {self.calls}')
    " => 0, ["skip upstream.undeclared get_alerts", "skip upstream.undeclared get_forecast: .*call 1"];
    two_outages_told_in_two_ways: Server [VOUCHED] "
        def alerts(self, a): print('at once', file=sys.stderr); return refusal('fetch failed')
        def forecast(self, a): print('httpx.ConnectError', file=sys.stderr); return refusal('Error')
    " => 0, ["skip upstream.undeclared get_alerts: .*at once", "skip upstream.undeclared get_forecast"];
    each_tool_writes_into_an_empty_folder: Server ["--call", "structured"] "
        def tools(self):
            takes = [obj(state={'type': 'string'}), obj(file_path={'type': 'string'})] * 2
            return [tool(f'save_{n}', schema, obj()) | {'annotations': {'destructiveHint': False}} for n, schema in enumerate(takes)]
        def call(self, name, a):
            if 'file_path' in a: open(a['file_path'], 'x').close()
            return structured({})
    " => 4, [];
    input_required: Server [VOUCHED] "def forecast(self, a): return {'resultType': 'input_required', 'requestState': 's'}"
        => 1, ["skip tool.call .*input_required"];
    needs_a_capability: Server [VOUCHED] "def forecast(self, a): raise RpcError(-32021, 'no', {'requiredCapabilities': {'sampling': {}}})"
        => 1, ["skip tool.call .*capability"];
    asks_a_legacy_client: LegacyServer [VOUCHED] "
        def forecast(self, a):
            self.send({'jsonrpc': '2.0', 'id': 1, 'method': 'roots/list'})
            return refusal(json.loads(sys.stdin.buffer.readline())['error']['message'])
    " => 1, ["skip tool.call .*roots/list"];
    asking_for_roots_excuses_no_other_error: LegacyServer [VOUCHED] "
        def forecast(self, a):
            self.send({'jsonrpc': '2.0', 'id': 1, 'method': 'roots/list'})
            print('no roots:', sys.stdin.buffer.readline(), file=sys.stderr)
            return refusal('No station there')
    " => 1, ["fail tool.call .*No station"];
    a_server_that_keeps_to_its_own_folder_is_told_of_ours: Server [] "
        def forecast_input(self): return obj(file_path={'type': 'string'})
        def call(self, name, a): return refusal('path outside allowed directories') if 'file_path' in a else super().call(name, a)
    " => 1, [r"skip tool.call get_forecast.*name \{tmp\} in its command"];
    one_that_was_told_of_it_needs_other_arguments: Server ["--env=ROOT={tmp}"] "
        def forecast_input(self): return obj(file_path={'type': 'string'})
        def call(self, name, a): return refusal('path outside allowed directories') if 'file_path' in a else super().call(name, a)
    " => 1, ["skip tool.call get_forecast.*give arguments that work"];
    a_crash_does_not_hide_the_next_tool: Server [] "def alerts(self, a): sys.exit('boom')" => 1, ["fail tool.call get_alerts: .*status 1.*boom"];
    a_hang_does_not_hide_the_next_tool: Server ["--timeout", "3s"] "def alerts(self, a): time.sleep(30)" => 1, ["fail tool.call get_alerts: .*in time"];
    a_server_that_will_not_restart: Server [] "
        marker = f'/tmp/mcp-smoke-test-{os.getppid()}'
        def run(self):
            if os.path.exists(self.marker): os.remove(self.marker); sys.exit('locked')
            super().run()
        def alerts(self, a): open(self.marker, 'w').close(); os._exit(3)
    " => 0, ["fail tool.call get_alerts", "fail server.open : the remaining checks did not run.*locked"];
    a_silenced_check: Server ["--ignore", "tool.text"] "def forecast(self, a): return super().forecast(a) | {'content': []}" => 2, [];
    a_second_page_that_is_refused: Server [] "
        def page(self, cursor):
            if cursor: raise RpcError(-32601, 'no')
            return {'tools': [], 'nextCursor': 'a'}
    " => 0, ["fail server.list tools/list: the server answered tools/list with error -32601"];
    prompts_and_no_tools_capability: Library [] "
        def __init__(self): self.capabilities = {'prompts': {}}
        def page(self, cursor): os._exit(9)
    " => 0, [];
    error_with_arguments_behind_a_reference: Server [] "
        def forecast_input(self): return {'type': 'object', '$ref': '#/$defs/A', '$defs': {'A': obj(city={'type': 'string'})}}
        def forecast(self, a): return refusal('no')
    " => 1, ["skip tool.call get_forecast"];
    a_repeated_name_is_called_once: Server [] "
        calls = 0
        def tools(self): return super().tools()[:1] * 2
        def alerts(self, a): self.calls += 1; assert self.calls == 1; return super().alerts(a)
    " => 1, ["warn tool.name get_alerts"];
    a_plain_error_after_an_outage_is_not_tried_again: Server [VOUCHED] "
        errors = ['KeyError', 'fetch failed']
        def call(self, name, a): return refusal(self.errors.pop())
    " => 0, ["skip upstream.undeclared get_alerts", "fail tool.call get_forecast: .*KeyError"];
    a_plain_error_of_a_read_only_tool_is_not_tried_again: Server [VOUCHED] "
        errors = ['fetch failed', 'KeyError', 'fetch failed']
        def tools(self): return [t | {'annotations': {'readOnlyHint': True}} for t in super().tools()]
        def call(self, name, a): return refusal(self.errors.pop())
    " => 0, ["skip upstream.undeclared get_alerts", "fail tool.call get_forecast: .*KeyError"];
    an_outage_on_stderr_is_not_tried_again: Server [VOUCHED] "
        errors = ['ConnectError', 'KeyError']
        def call(self, name, a): print(self.errors.pop(), file=sys.stderr); return refusal('no')
    " => 0, ["skip tool.call get_alerts", "skip upstream.undeclared get_forecast"];
}

#[test]
fn a_target_is_shown_the_line_of_config_that_would_verify_a_tool() {
    let body =
        "def tools(self): return [tool(name, obj(), obj()) for name in ('drop-all_1', 'db.drop')]";
    let run = serde_json::json!([&*PYTHON, "-c", source("Server", body)]);
    Project::new()
        .write("smoke.toml", format!("[[server]]\nname = 's'\nrun = {run}"))
        .smoke(&[])
        .assert_only(&[
            r"skip .*: args\.drop-all_1 = \{\}",
            r#"skip .*: args\."db\.drop" = \{\}"#,
            "warn tool.hosts db.drop",
        ]);
}
