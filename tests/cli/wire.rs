//! Framing, ids, message validity and limits on stdio.

use crate::bent::cases;

cases! {
    chatty_with_crlf: LegacyServer [] r"
        def request(self, message):
            self.send({'jsonrpc': '2.0', 'method': 'notifications/message', 'params': {'level': 'info', 'data': 'busy'}})
            super().request(message)
        def write(self, data): super().write(data[:-1] + b'\r\n')
    " => 2, [];
    written_a_byte_at_a_time: Server [] "
        info = {'name': 'météo', 'version': ''}
        def write(self, data):
            for byte in data: super().write(bytes([byte]))
    " => 2, [];
    half_an_emoji: Server [] r"
        def send(self, message): self.write(json.dumps(message).encode() + b'\n')
        def forecast(self, a): return structured({'summary': chr(0xd83d), 'degrees': 1})
    " => 1, ["fail wire.framing .*half a surrogate pair", "skip tool.call"];
    a_large_result: Server [] "def forecast(self, a): return structured({'summary': 'é' * 400_000, 'degrees': 1})" => 2, [];
    pings_with_our_id: LegacyServer [] "
        def request(self, message):
            if message['method'] == 'tools/call':
                self.send({'jsonrpc': '2.0', 'id': message['id'], 'method': 'ping'})
                assert json.loads(sys.stdin.buffer.readline()) == {'jsonrpc': '2.0', 'id': message['id'], 'result': {}}
            super().request(message)
    " => 2, [];
    a_batch_where_it_exists: LegacyServer [] "
        legacy_versions = ('2025-03-26',)
        def send(self, message): super().send([message] if 'tools' in message.get('result', {}) else message)
    " => 2, [];
    a_batch_elsewhere: LegacyServer [] "
        def send(self, message): super().send([message] if 'tools' in message.get('result', {}) else message)
    " => 0, ["fail wire.framing .*batches", "skip server.list"];
    a_new_line_in_each_call: Server [] r"def call(self, name, a): self.write(name.encode() + b'\n'); return super().call(name, a)"
        => 0, ["fail wire.framing"];
    banner: Server [] r"def run(self): self.write(b'weather ready\n'); super().run()" => 2, ["fail wire.framing : stdout .*weather ready"];
    log_in_a_handler: Server [] r"def forecast(self, a): self.write(b'fetching\n'); return super().forecast(a)"
        => 1, ["fail wire.framing get_forecast: stdout"];
    json_log: Server [] "def run(self): self.send({'level': 30, 'error': 'x', 'method': 'GET'}); super().run()"
        => 2, ["fail wire.framing .*not a JSON-RPC message"];
    farewell: Server [] "def run(self): super().run(); self.write(b'bye')" => 2, ["fail wire.framing .*bye"];
    latin_1: Server [] "
        def forecast(self, a): return structured({'summary': 'é', 'degrees': 1})
        def write(self, data): super().write(data.decode().encode('latin-1'))
    " => 1, ["fail wire.framing get_forecast: .*not UTF-8", "skip tool.call get_forecast"];
    lsp_headers: Server [] r"def write(self, data): super().write(b'Content-Length: %d\r\n\r\n' % len(data) + data[:-1])"
        => 0, ["fail wire.framing .*Content-Length", "skip server.open"];
    no_newline: Server ["--timeout", "2s"] "def write(self, data): super().write(data[:-1])"
        => 0, ["fail wire.framing .*no newline", "skip server.open"];
    stringified_id: Server [] "def send(self, m): super().send(m | {'id': str(m['id'])})"
        => 0, ["fail wire.id .*JSON type"];
    lost_id: Server [] "def send(self, m): super().send(m | {'id': None} if 'tools' in m['result'] else m)" => 2, ["fail wire.id .*lost its id"];
    two_replies: Server [] "
        def send(self, m):
            for _ in range(2 if 'supportedVersions' in m['result'] else 1): super().send(m)
    " => 2, ["fail wire.id .*second reply"];
    answers_a_notification: LegacyServer [] "
        def notification(self, m): self.send({'jsonrpc': '2.0', 'id': None, 'error': {'code': -32601, 'message': 'no'}})
    " => 2, ["fail wire.id .*notifications/initialized"];
    no_result_type: Server [] "
        def send(self, m):
            if 'tools' in m['result']: del m['result']['resultType']
            super().send(m)
    " => 2, ["fail wire.message : tools/list is not valid in 2026-07-28: result.resultType"];
    null_in_an_optional_field: LegacyServer [] "def page(self, cursor): return super().page(cursor) | {'nextCursor': None}"
        => 2, ["fail wire.message .*nextCursor"];
    array_root_on_legacy: LegacyServer [] "
        def alerts_schema(self): return {'type': 'array'}
        def alerts(self, a): return structured([])
    " => 1, ["fail wire.message .*outputSchema", "fail wire.message get_alerts: .*structuredContent"];
    a_bad_notification_before_the_handshake: LegacyServer [] "
        def run(self): self.send({'jsonrpc': '2.0', 'method': 'notifications/message', 'params': {'level': 'loud', 'data': 1}}); super().run()
    " => 2, ["fail wire.message : notifications/message .*level"];
    a_request_in_the_modern_era: Server [] "
        def forecast(self, a): self.send({'jsonrpc': '2.0', 'id': 1, 'method': 'roots/list'}); return super().forecast(a)
    " => 1, ["fail wire.message get_forecast: roots/list"];
    sound_progress: Reporting [] "steps = (0, 0.5, 7)" => 2, [];
    progress_that_goes_back: Reporting [] "steps = (2, 1)" => 1, ["fail wire.progress get_alerts: .*backwards"];
    progress_that_stands_still: Reporting [] "steps = (1, 1)" => 2, ["warn wire.progress get_alerts: .*twice"];
    progress_under_a_made_up_token: Reporting [] "def token(self, given): return 'job-1'" => 1, ["fail wire.progress get_alerts: .*no request gave"];
    progress_under_a_stringified_token: Reporting [] "def token(self, given): return str(given)" => 2, ["warn wire.progress .*JSON type"];
    progress_after_the_reply: Reporting [] "is_late = True" => 2, ["warn wire.progress .*has had its reply"];
    logs_when_asked: Reporting ["--deep", "--era", "modern"] "def level(self, asked): return asked" => 2, [];
    logs_unasked: Reporting [] "def level(self, asked): return 'error'" => 2, ["warn wire.log get_alerts: .*no log level"];
    logs_below_the_level: Reporting ["--deep", "--era", "modern"] "def level(self, asked): return asked and 'debug'" => 2, ["warn wire.log get_alerts: .*below"];
    dies_when_asked_for_logs: Reporting ["--deep", "--era", "modern"] "def level(self, asked): return asked and os._exit(3)" => 1, ["fail wire.log get_alerts: .*status 3"];
    a_cursor_that_repeats_and_ends: Server ["--call", "safe"] "
        pages = 0
        def page(self, cursor):
            self.pages += 1
            return {'tools': self.tools()} if self.pages == 30 else {'tools': [tool(f'delete_{self.pages}', obj())] * (self.pages > 3), 'nextCursor': 'more'}
    " => 2, [];
    a_kept_state_is_sent_back: Server ["--deep", "--era", "modern"] "
        ids = set()
        def request(self, m):
            state = m['params'].get('requestState', '')
            if m['method'] != 'tools/call' or m['params']['name'] != 'get_alerts' or state == 'é é ': return super().request(m)
            assert m['id'] not in self.ids and 'inputResponses' not in m['params']
            self.ids.add(m['id'])
            self.send({'jsonrpc': '2.0', 'id': m['id'], 'result': {'resultType': 'input_required', 'requestState': state + 'é '}})
    " => 2, [];
    an_unlisted_ui_resource: Library [] "
        def tools(self): return [it | {'_meta': {'ui': {'resourceUri': 'ui://map'}}} for it in super().tools()]
        def fill(self, uri): return {'contents': [{'uri': uri, 'text': '<!DOCTYPE html>'}]}
    " => 2, [];
    a_missing_ui_resource: Library [] "
        def tools(self): return [super().tools()[0] | {'_meta': {'ui': {'resourceUri': 'ui://map'}}}]
        def fill(self, uri): raise RpcError(-32002, 'Resource not found')
    " => 0, ["fail tool.ui get_alerts: .*ui://map.*not found"];
    an_empty_ui_resource_under_the_older_key: Library [] "
        def tools(self): return [super().tools()[0] | {'_meta': {'ui/resourceUri': 'ui://map'}}]
        def fill(self, uri): return {'contents': []}
    " => 0, ["fail tool.ui get_alerts: .*no contents"];
    nested_to_the_limit: Server [] "def forecast(self, a): return super().forecast(a) | {'extra': json.loads('[' * 126 + ']' * 126)}" => 2, [];
    nested_past_the_limit: Server [] "def alerts(self, a): return super().alerts(a) | {'extra': json.loads('[' * 127 + ']' * 127)}"
        => 1, ["fail wire.limit get_alerts: .*128", "skip tool.call get_alerts"];
}
