checks! {
    FRAMING = "wire.framing" {
        meaning: "Everything on stdout, from start to exit, is one UTF-8 JSON-RPC message a line. Over HTTP, so is every body and event.",
        basis: "Transports, stdio: the server MUST NOT write anything to stdout that is not a valid MCP message, and messages MUST NOT contain newlines.",
        fix: "Send logs and banners to stderr. Write compact JSON and one newline, with no `Content-Length` header.",
    }
    LIMIT = "wire.limit" {
        meaning: "A message is at most 64 MiB and nested at most 128 deep, and a list has at most 10,000 items on 1,000 pages.",
        basis: "These are mcp-smoke's limits; hosts have similar or lower ones.",
        fix: "Page or shorten the result, or return a resource link.",
    }
    ID = "wire.id" {
        meaning: "Each reply carries the id of a request that awaits one, with the same JSON type. Notifications get no reply.",
        basis: "Base protocol, Messages: a response MUST include the same id as its request, and the receiver of a notification MUST NOT respond.",
        fix: "Copy the id without converting it, answer each request once, and send nothing for a message without an id.",
    }
    MESSAGE = "wire.message" {
        meaning: "Each message is valid in the negotiated revision.",
        basis: "The revision's schema. SDK clients reject a missing required field, and a null in an optional one.",
        fix: "Add or correct the field at the path shown. Leave unset optional fields out rather than sending null.",
    }
    PROGRESS = "wire.progress" {
        meaning: "Progress names the token of a request, and increases. A repeated value, a token of another JSON type and progress after the reply are warnings.",
        basis: "Progress: the value MUST increase with each notification, and the token MUST be that of an active request.",
        fix: "Copy `_meta.progressToken` unchanged, count upward across all stages of the work, and send each notification before the result.",
    }
    LOG = "wire.log" {
        meaning: "A modern server sends log messages only for a request that names a level, and none below it. Others are a warning.",
        basis: "Logging (2026-07-28): the server MUST NOT emit `notifications/message` for a request without `logLevel`.",
        fix: "Log through the request's context, which knows the level, or to stderr.",
    }
    HTTP = "http.response" {
        meaning: "The endpoint can be reached, answers a request with JSON or an event stream that holds the reply, and accepts a notification.",
        basis: "Transports, Streamable HTTP: Sending Messages and Receiving Messages.",
        fix: "Check the URL's path. Answer requests with `application/json` or `text/event-stream`, and notifications with 202.",
    }
    AUTH = "http.credentials" {
        meaning: "The server accepted the request without a 401 or 403. Without credentials that is a skip; with `--header` it is a failure, unless the token only lacks a scope.",
        basis: "Authorization: a protected server answers 401.",
        fix: "Pass `--oauth` or `--header 'Authorization: Bearer ${TOKEN}'`, or set `oauth` or `headers` on the target.",
    }
    RATE_LIMIT = "http.rate-limit" {
        meaning: "The server answered 429, and a short wait did not help. That is a skip.",
        basis: "A rate limit is no fault, but what it holds back is not verified.",
        fix: "Run again later, or raise the limit for the test's client.",
    }
    STATUS = "http.status" {
        meaning: "A notification gets 202. With `--deep`, a modern server gives 404 for an unknown method, and 400 for an unknown revision or an incomplete `_meta`. Another status is a warning.",
        basis: "Transports, Streamable HTTP: each of these statuses is a MUST. Clients and proxies act on them without reading the body.",
        fix: "Send the status that the message names, with the same JSON-RPC error.",
    }
    HEADERS = "http.headers" {
        meaning: "With `--deep`, a modern server refuses a request whose `Mcp-*` headers are missing or disagree with its body. Serving it is a warning.",
        basis: "Transports (2026-07-28), Server Validation: it MUST answer 400 and error -32020, since a gateway may have acted on the headers.",
        fix: "Compare `MCP-Protocol-Version`, `Mcp-Method`, `Mcp-Name` and each `Mcp-Param-*` with the body before you handle it.",
    }
    GET = "http.get" {
        meaning: "With `--deep`, a legacy server answers GET with an event stream or 405. Anything else is a warning.",
        basis: "Transports (2025-11-25), Listening for Messages: the server MUST return one of the two.",
        fix: "Answer 405 if you send no messages of your own. Serve a health check at another path.",
    }
    CLIENTS = "http.clients" {
        meaning: "With `--deep`, two clients are served at once, each with its own answer where their ids are the same, the first is still served when the second has left, and a third is served after both.",
        basis: "Transports, Streamable HTTP: the server is an independent process that handles multiple clients.",
        fix: "Make a server object and a transport for each session, or for each request if there are no sessions.",
    }
    DEPRECATED_SSE = "http.deprecated-sse" {
        meaning: "The endpoint speaks Streamable HTTP, not the HTTP+SSE transport of 2024-11-05, which is not tested.",
        basis: "Transports, Backward Compatibility: HTTP+SSE has been deprecated since 2025-03-26.",
        fix: "Serve Streamable HTTP, or give the URL of that endpoint, usually `/mcp`.",
    }
    ORIGIN = "http.origin" {
        meaning: "With `--deep`, a request from a foreign `Origin` gets 403, on a local server even if `Host` agrees with it. A local server may instead refuse a foreign `Host`, CORS and bodies that are not JSON. Anything else is a warning; a crash or a hang fails.",
        basis: "Transports, Security: servers MUST validate `Origin` to prevent DNS rebinding, and answer 403. The Go and Rust SDKs prevent it by `Host`.",
        fix: "Answer 403 for origins that you do not trust. Most SDKs have an option for it.",
    }
    SESSION = "http.session" {
        meaning: "A session id is visible ASCII and, with `--deep`, an ended session is answered with 404. Another status is a warning.",
        basis: "Transports (2025-11-25), Session Management: 404 tells a client to start a new session.",
        fix: "Answer 404 for a session id that is not, or no longer, known.",
    }
}
