checks! {
    CONNECT = "client.connect" {
        meaning: "The client starts the server that it is given, or connects to its URL, and sends it a message.",
        basis: "A client that exits 0 without doing so has shown nothing.",
        fix: "Put `{server}`, `{server.py}`, `{server.js}`, `{config}` or `{url}` where the client expects its server. If it stops early for want of a key, connect first or set a dummy key in `env`.",
    }
    STANDALONE = "client.standalone" {
        meaning: "A client with `standalone = true` exits 0, and prints each text in `contains`. No more is checked.",
        basis: "It brings its own server, so its messages cannot be seen.",
        fix: "Run its command by hand. To have its messages checked, let it take its server as an argument.",
    }
    FRAMING = "client.framing" {
        meaning: "Everything that the client writes to the server's stdin is one UTF-8 JSON-RPC message a line. Over HTTP, so is every body.",
        basis: "Transports, stdio: the client MUST NOT write anything to the server's stdin that is not a valid MCP message.",
        fix: "Write compact JSON and one newline, with no `Content-Length` header, and flush it.",
    }
    MESSAGE = "client.message" {
        meaning: "Each of the client's messages is valid in the revision in use.",
        basis: "The revision's schema. SDK servers reject a missing required field, and a null in an optional one.",
        fix: "Add or correct the field at the path shown.",
    }
    ORDER = "client.order" {
        meaning: "Each request either carries the modern `_meta`, or follows `initialize`, its reply and `notifications/initialized`. Not waiting for the reply is a warning.",
        basis: "Lifecycle (2025-11-25): initialization MUST be the first interaction, and the client MUST then send `initialized`. Base protocol (2026-07-28): every request MUST carry its version.",
        fix: "Complete the handshake once before any other request, or send `_meta` on every request.",
    }
    ID = "client.id" {
        meaning: "No two requests in flight share an id, and the client answers only requests. Using an id again within a legacy session is a warning.",
        basis: "Base protocol, Messages: a request's id MUST NOT match that of an unanswered one, and the receiver of a notification MUST NOT respond.",
        fix: "Take each id from a counter, and send nothing for a message without an id.",
    }
    HEADERS = "client.headers" {
        meaning: "Over HTTP, the client sends `Accept` and `Content-Type`, its session id, and the headers that mirror a modern request. A missing `MCP-Protocol-Version` in a legacy session is a warning.",
        basis: "Transports, Streamable HTTP: Sending Messages, Request Metadata and Session Management.",
        fix: "Send the header that the finding names. Mirror each argument that is marked `x-mcp-header`.",
    }
    LISTS = "client.tools-list" {
        meaning: "The client lists the tools or calls one, and stays for the answer. A cursor that it sends back is unchanged.",
        basis: "It is the first thing that a client does with a server. Pagination: cursors are opaque.",
        fix: "Read the error in the finding. Buffer bytes until a newline before decoding them, and pass over notifications while waiting for a reply.",
    }
    EXIT = "client.exit" {
        meaning: "The client ends within the timeout, with status 0 unless the server has failed it. Waiting on a server that never answers is a warning.",
        basis: "Transports, stdio: Shutdown and Unexpected Termination. A host that hangs on one server is of no use with the others.",
        fix: "Drain or inherit the server's stderr, treat the end of its stdout as an error, and put a timeout on requests. If the client reads commands, give it `stdin`.",
    }
    FALLBACK = "client.fallback" {
        meaning: "When a legacy server refuses a modern request, the client falls back to `initialize`. Stopping is a warning.",
        basis: "Transports, Backward Compatibility: the fallback MUST NOT be keyed to one error code. Most published servers are legacy.",
        fix: "Negotiate automatically, and fall back on any error but -32022.",
    }
    PAGINATION = "client.pagination" {
        meaning: "The client follows `nextCursor` to the last page of tools. Stopping early is a warning.",
        basis: "Pagination: clients SHOULD support both paginated and non-paginated flows.",
        fix: "Repeat `tools/list` with `cursor` until there is no `nextCursor`.",
    }
    EMPTY_CURSOR = "client.empty-cursor" {
        meaning: "The client sends back an empty `nextCursor` like any other. Taking it for the end is a warning, except on Go's SDK, which cannot tell the two apart.",
        basis: "Pagination (2026-07-28): an empty string is a valid cursor and MUST NOT be treated as the end of results.",
        fix: "Test whether `nextCursor` is absent, not whether it is falsy.",
    }
    TOOL_ERROR = "client.tool-error" {
        meaning: "The client neither crashes nor hangs on an error result from a tool that has an `outputSchema`.",
        basis: "Tools, Error Handling: a result with `isError` reports a failure, and servers send it with no structured content.",
        fix: "Look at `isError` before reading or validating `structuredContent`.",
    }
    INPUT_REQUIRED = "client.input-required" {
        meaning: "After an `input_required` result, the client retries under a new id with the exact `requestState`, or ends cleanly.",
        basis: "Multi Round-Trip Requests, Client Requirements.",
        fix: "Look at `resultType` before reading `content`, and treat `requestState` as opaque.",
    }
    PING = "client.ping" {
        meaning: "The client answers a legacy server's `ping` while it waits for a reply.",
        basis: "Ping (2025-11-25): the receiver MUST respond promptly with an empty response.",
        fix: "Treat a message with a `method` as the server's own, whatever its id, and answer `ping` with `{}`.",
    }
    SESSION = "client.session" {
        meaning: "After a 404 for its session, the client opens a new one or ends. It does not go on with the old one.",
        basis: "Transports (2025-11-25), Session Management: the client MUST start a new session.",
        fix: "Forget the session id on a 404, and send `initialize` again.",
    }
    SHUTDOWN = "client.shutdown" {
        meaning: "The client ends a server that does not exit when its stdin is closed. Leaving it running is a warning.",
        basis: "Transports, stdio, Shutdown: the client SHOULD terminate a server that does not exit in a reasonable time.",
        fix: "Close the client before exiting. By hand: close stdin, wait a moment, then send TERM and KILL.",
    }
    LOGIN = "client.login" {
        meaning: "A client that logs in to a protected server uses PKCE, names the `resource`, and sends its token as `Bearer`. One without OAuth need only end.",
        basis: "Authorization: Resource Parameter Implementation, Access Token Usage and Authorization Code Protection.",
        fix: "Correct the step that the finding names, or use the SDK's OAuth support.",
    }
    VERSION = "client.version" {
        meaning: "The client stops when `initialize` is answered with a revision that it cannot know. Going on is a warning.",
        basis: "Lifecycle (2025-11-25), Version Negotiation: the client SHOULD disconnect.",
        fix: "Compare the reply's `protocolVersion` with the revisions that the client speaks.",
    }
    SCENARIOS = "client.scenarios" {
        meaning: "Every chosen scenario was run. When `basic` fails, the others are skipped. So is one that was named but cannot apply to the client.",
        basis: "They would all fail for the same cause, some of them slowly.",
        fix: "Fix the failure in `basic`, or run one scenario alone with `check-client --scenario`.",
    }
    PAIR_REVISION = "pair.revision" {
        meaning: "A real client and a real server have a protocol revision in common.",
        basis: "Versioning, Compatibility Matrix: a modern-only side and a legacy-only side cannot work together.",
        fix: "Make either side speak both eras.",
    }
    PAIR_SERVER = "pair.server" {
        meaning: "In a pair, the server starts, stays up, and answers the client's opening and `tools/list`.",
        basis: "Each client opens in its own way, and a server must suit them all.",
        fix: "Read the error and the server's stderr in the finding. `mcp-smoke check --era both` tests the server alone.",
    }
    CHAT_REQUEST = "chat.request" {
        meaning: "The client sends no request that the Messages API refuses. The stand-in refuses it too.",
        basis: "The API's reference and its guide to tool use: required fields, no empty content, and one `tool_result` for each `tool_use` at the start of the next turn.",
        fix: "Correct the field that the finding names. Build new content blocks rather than pass on MCP's.",
    }
    CHAT_OFFER = "chat.offer" {
        meaning: "In a chat, the client asks the stand-in model and offers it each of the mock's tools with its input schema.",
        basis: "A model can call only the tools in the request's `tools`.",
        fix: "Pass every listed tool, with `inputSchema` as `input_schema`. Set a dummy key in `chat.env` and a query in `chat.stdin`, and read the base URL from the upstream's `env`.",
    }
    CHAT_CALL = "chat.call" {
        meaning: "The client calls each tool of `expect_calls` on the mock, with the arguments that the model gave.",
        basis: "A `tool_use` block is the model's request for a `tools/call`.",
        fix: "Handle every `tool_use` block of a turn, and pass its `input` as `arguments`.",
    }
    CHAT_RESULT = "chat.result" {
        meaning: "Each tool's result goes back to the model, as a `tool_result` with the id of its `tool_use`, after the turn that asked for it.",
        basis: "The Messages API refuses a `tool_use` without its result, and content that is neither text nor content blocks.",
        fix: "Append the model's turn, then one user turn with every result. Serialise structured content, whose root may be an array.",
    }
}
