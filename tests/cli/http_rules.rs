//! Streamable HTTP's headers, statuses, lost streams and rate limits.

use crate::bent::{VOUCHED, cases};

cases! {
    a_500_for_a_foreign_origin: Http ["--deep"] "
        def refuse(self, http, m): return 500 if 'Origin' in http.headers else super().refuse(http, m)
    " => 2, ["warn http.origin .*HTTP 500, not 403"];
    guards_by_host_as_the_go_sdk_does: Http ["--deep"] "refuse = guard_by()" => 2, [];
    open_to_dns_rebinding: Http ["--deep"] "refuse = guard_by(host='')" => 2, ["warn http.origin .*DNS rebinding"];
    only_compares_origin_with_host: Http ["--deep"] "
        def refuse(self, http, m):
            if http.headers['Origin'] == 'http://' + http.headers['Host']: del http.headers['Origin']
            return super().refuse(http, m)
    " => 2, ["warn http.origin .*agrees with Host.*DNS rebinding"];
    open_to_a_form: Http ["--deep"] "refuse = guard_by(kind='')" => 2, ["warn http.origin .*text/plain"];
    open_by_cors: Http ["--deep"] "
        refuse = guard_by()
        def options(self, http): http.respond(204, Access_Control_Allow_Origin=http.headers['Origin'])
    " => 2, ["warn http.origin .*CORS"];
    a_204_for_a_notification: Http ["--era", "legacy"] r#"
        def post(self, http, body): super().post(http, body) if b'"id"' in body else http.respond(204)
    "# => 2, ["warn http.status .*HTTP 204"];
    an_ok_for_a_modern_notification: Http ["--deep", "--era", "modern"] r#"
        def post(self, http, body): http.respond(200, b'OK', 'text/plain') if b'notifications/' in body else super().post(http, body)
    "# => 2, ["warn http.status .*notification gets HTTP 200"];
    errors_in_a_200: Http ["--deep"] "def status(self, reply): return 200"
        => 2, ["warn http.status : an unknown method gets HTTP 200, not 404; an unknown revision .*400; .*clientCapabilities"];
    the_name_header_is_not_compared: Http ["--deep"] "
        def refuse(self, http, m):
            del http.headers['Mcp-Name']
            if name := m.get('params', {}).get('name'): http.headers['Mcp-Name'] = name
            return super().refuse(http, m)
    " => 2, ["warn http.headers .*serves a request with no Mcp-Name, or a wrong Mcp-Name\n"];
    a_marked_argument_is_not_compared: Http ["--deep"] "
        def forecast_input(self): return obj(city={'type': 'string', 'x-mcp-header': 'City'})
    " => 2, ["warn http.headers .*serves a request with no Mcp-Param-City, or a wrong Mcp-Param-City\n"];
    a_mismatch_with_the_wrong_status: Http ["--deep", "--era", "modern"] "
        def refuse(self, http, m): return 500 if http.headers['Mcp-Method'] == 'mcp-smoke-other' else super().refuse(http, m)
    " => 2, ["warn http.headers .*a wrong Mcp-Method gets HTTP 500"];

    resumes_after_a_broken_connection: Http ["--era", "legacy"] r"
        def reply(self, http, headers):
            self.kept = self.replies[0]
            http.respond(200, b'id: 7\nretry: 1\ndata:\n\n', 'text/event-stream', Content_Length='999', **headers)
        def get(self, http):
            if http.headers['Last-Event-ID'] != '7' or http.headers['Mcp-Session-Id'] not in self.sessions: return http.respond(405)
            http.respond(200, event(self.kept), 'text/event-stream')
    " => 2, [];
    a_resumption_that_is_throttled_repeats_no_call: Http ["--era", "legacy"] r"
        lost = False
        def reply(self, http, headers):
            if self.lost or 'content' not in self.replies[0]['result']: return super().reply(http, headers)
            self.lost = True
            http.respond(200, b'id: 7\nretry: 1\ndata:\n\n', 'text/event-stream', Retry_After='0')
        def get(self, http): http.respond(429 if http.headers['Last-Event-ID'] else 405)
    " => 1, ["skip http.rate-limit get_alerts"];
    resumes_the_get_stream: Http ["--era", "legacy"] r"
        resumed = threading.Event()
        def get(self, http):
            if not http.headers['Last-Event-ID']: return http.respond(200, b'id: 7\nretry: 1\ndata:\n\n', 'text/event-stream')
            self.resumed.set(); http.respond(405)
        def page(self, cursor): assert self.resumed.wait(20); return super().page(cursor)
    " => 2, [];
    a_modern_request_is_issued_again: Http [] r"
        lost = None
        def reply(self, http, headers):
            if self.lost is None and 'content' in self.replies[0]['result']:
                self.lost = self.replies[0]['id']
                return http.respond(200, b'id: 7\ndata:\n\n', 'text/event-stream')
            assert self.replies[0]['id'] != self.lost
            super().reply(http, headers)
        def get(self, http): os._exit(3)
    " => 2, [];
    a_modern_stream_is_not_resumed: Http [] r"
        def reply(self, http, headers):
            if http.headers['Mcp-Name'] != 'get_alerts': return super().reply(http, headers)
            http.respond(200, b'id: 7\ndata:\n\n', 'text/event-stream')
        def get(self, http): http.respond(200, event(self.replies[0]), 'text/event-stream')
    " => 1, ["fail http.response get_alerts: .*stream ended without a reply"];
    a_call_that_may_write_is_not_issued_again: Http [VOUCHED] r"
        lost = False
        def tools(self): return [it | {'annotations': {'readOnlyHint': False}} for it in super().tools()[1:]]
        def reply(self, http, headers):
            if self.lost or not http.headers['Mcp-Name']: return super().reply(http, headers)
            self.lost = True
            http.respond(200, b'', 'text/event-stream')
    " => 0, ["fail http.response get_forecast: .*stream ended"];

    a_short_rate_limit_is_waited_out: Http [] "
        until = None
        def post(self, http, body):
            if b'get_alerts' not in body: return super().post(http, body)
            self.until = self.until or time.time() + 1
            http.respond(429, Retry_After='1') if time.time() < self.until else super().post(http, body)
    " => 2, [];
    a_long_rate_limit_is_a_skip: Http [] "
        def post(self, http, body):
            error = {'jsonrpc': '2.0', 'id': None, 'error': {'code': -32000, 'message': 'slow down'}}
            http.respond(429, error, Retry_After='3600') if b'get_alerts' in body else super().post(http, body)
    " => 1, ["skip http.rate-limit get_alerts: .*retry-after: 3600"];
    a_rate_limit_that_never_lifts: Http [] "def post(self, http, body): http.respond(429, Retry_After='0')" => 0, ["skip http.rate-limit .*server/discover"];
    a_token_that_lacks_a_scope: Http ["--header", "Authorization: Bearer a-long-token"] r#"
        def post(self, http, body):
            if b'get_alerts' not in body: return super().post(http, body)
            http.respond(403, WWW_Authenticate='Bearer error="insufficient_scope", scope="alerts:read"')
    "# => 1, ["skip http.credentials get_alerts: .*lacks the scope `alerts:read`"];
}
