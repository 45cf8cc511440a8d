//! Several clients of one HTTP server, and the GET stream.

use crate::bent::cases;

cases! {
    one_session_at_a_time: Http ["--deep", "--era", "legacy"] "
        def refuse(self, http, m): return 500 if m.get('method') == 'initialize' and self.sessions else super().refuse(http, m)
    " => 2, ["fail http.clients : for a second client .*500"];
    a_second_session_replaces_the_first: Http ["--deep", "--era", "legacy"] "
        def open_session(self): self.sessions = frozenset(); return super().open_session()
    " => 2, ["fail http.clients : for the first of two clients, .*404 Not Found to tools/list\n"];
    one_delete_ends_every_session: Http ["--deep", "--era", "legacy"] "
        def delete(self, http): self.sessions = frozenset(); http.respond(200)
    " => 2, ["fail http.clients : for the first client after a second left"];
    no_session_after_the_last_has_ended: Http ["--deep", "--era", "legacy"] "
        def refuse(self, http, m): return 503 if m.get('method') == 'initialize' and self.opened and not self.sessions else super().refuse(http, m)
    " => 2, ["fail http.clients : for a third client .*503"];
    one_table_of_ids_for_all_clients: Http ["--deep", "--era", "modern"] "
        ids = set()
        def request(self, m):
            if isinstance(m['id'], str) and m['id'] in self.ids: return self.send({'jsonrpc': '2.0', 'id': m['id'], 'error': {'code': -32600, 'message': 'id in use'}})
            self.ids.add(m['id']); super().request(m)
    " => 2, ["fail http.clients .*of two clients, .*id in use"];
    calls_in_flight_are_filed_by_id: Overlapping ["--deep", "--era", "legacy"] "
        def key(self, http, m): return m['id']
    " => 1, ["fail http.clients : .*same id, one client gets the other's answer"];
    a_call_is_lost_to_another_with_its_id: Overlapping ["--deep", "--era", "legacy"] "
        def key(self, http, m): return m['id']
        def work(self, http, m):
            latest = super().work(http, m)
            return m if latest is m else None
    " => 1, ["fail http.clients : .*same id, one client gets no result"];
    calls_in_flight_are_filed_by_session_and_id: Overlapping ["--deep", "--era", "legacy"] "pass" => 1, [];
    a_second_client_that_is_throttled: Http ["--deep", "--era", "legacy"] "
        def refuse(self, http, m): return 429 if m.get('method') == 'initialize' and self.sessions else super().refuse(http, m)
    " => 2, ["skip http.rate-limit : for a second client"];
    get_answers_json: Http ["--deep"] "def get(self, http): http.respond(200, {'status': 'ok'})" => 2, ["warn http.get .*application/json"];
    get_has_no_route: Http ["--deep"] "def get(self, http): http.respond(404)" => 2, ["warn http.get .*404"];
    get_opens_a_stream: Http ["--deep"] r"def get(self, http): http.respond(200, b': hello\n\n', 'text/event-stream')" => 2, [];
}
