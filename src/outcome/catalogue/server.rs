checks! {
    OPEN = "server.open" {
        meaning: "The server starts and answers `server/discover` or `initialize` with a known revision. With `--deep`, it does so in each era that it has.",
        basis: "Versioning: a modern server MUST implement `server/discover`, and a legacy one the handshake.",
        fix: "Read the stderr in the evidence, and run the command by hand. For a slow start, raise `--timeout`.",
    }
    DISCOVERY = "server.discovery-probe" {
        meaning: "A legacy server refuses or ignores `server/discover` and then accepts the handshake. Exiting on it is a warning.",
        basis: "Transports, stdio: dual-era clients SHOULD send this probe first, and not all of them restart the server.",
        fix: "Answer an unknown method with error -32601, before `initialize` too. Updating the SDK usually does it.",
    }
    LIST = "server.list" {
        meaning: "The list method of each declared capability answers, and its cursor advances to an end. `resources/templates/list` may be missing.",
        basis: "Tools, Resources and Prompts: a server that declares the capability MUST answer the list request. Pagination: no `nextCursor` on the last page.",
        fix: "Implement the method or drop the capability. Leave `nextCursor` out on the last page.",
    }
    EMPTY = "server.empty" {
        meaning: "A server that declares tools lists at least one, and a server that lists tools declares them.",
        basis: "Tools, Capabilities: servers that support tools MUST declare the capability. An empty list usually means that registration did not run.",
        fix: "Register the tools before serving, and declare `tools` exactly when there are some.",
    }
    SHUTDOWN = "server.shutdown" {
        meaning: "The server exits within 2 s of the end of its stdin, not counting time that it waits for a core. Outliving it, or a status other than 0, is a warning; exiting before it, or being killed by a signal on the way out, is a failure.",
        basis: "Transports, stdio: servers SHOULD exit promptly when stdin closes.",
        fix: "Stop timers, threads and open connections when the transport closes.",
    }
    RESOURCE = "server.resource" {
        meaning: "With `--deep`, each listed resource can be read, up to 50.",
        basis: "Resources: a listed URI can be passed to `resources/read`.",
        fix: "Serve the URI exactly as it is listed.",
    }
    PROMPT = "server.prompt" {
        meaning: "With `--deep`, each listed prompt can be fetched, up to 50. Refusing a generated argument is a skip.",
        basis: "Prompts: a listed name can be passed to `prompts/get`.",
        fix: "Fix the prompt's handler. An example in each required argument's description helps to test it.",
    }
    TEMPLATE = "server.template" {
        meaning: "With `--deep`, reading a resource template with made-up values ends in no crash and no programming error. Not finding them is no finding.",
        basis: "Resources, Resource Templates: clients fill templates with what users type.",
        fix: "Fix the template's handler, and answer an unknown value with a not-found error.",
    }
    DECLARED = "server.declared" {
        meaning: "With `--deep`, completions, resource subscriptions and log levels work where they are declared.",
        basis: "Capabilities: clients send these requests to any server that declares them.",
        fix: "Implement the method, or drop the capability.",
    }
    HOST_START = "probe.host-start" {
        meaning: "A stdio server also works from the folder `/`, with only the six variables that SDK clients pass, and as one of two copies. Failing only there is a warning.",
        basis: "Desktop hosts start servers so, and each window or app starts its own copy.",
        fix: "Find files from the script's own path, write under the home or temporary folder, name each variable in `env`, and go on without a port or a lock that is taken.",
    }
    REPEAT = "probe.repeat" {
        meaning: "A harmless call that worked works again. A refusal is a warning; a crash or a programming error fails.",
        basis: "A host keeps one process for many calls.",
        fix: "Release what each call takes, such as a connection, a lock or a stream.",
    }
    OVERLAP = "probe.overlap" {
        meaning: "Harmless calls that overlap each get their own answer. A refusal or another call's answer is a warning; a crash or a programming error fails.",
        basis: "Base protocol, Requests: clients need not wait between requests, and models ask for several tools at once.",
        fix: "Keep a call's state in the call, not in a variable that calls share.",
    }
    CANCEL = "probe.cancel" {
        meaning: "The server goes on after a running call is cancelled.",
        basis: "Cancellation: a client may cancel any request, as when its user presses stop.",
        fix: "Stop the work, and send at most one reply. Updating the SDK often does it.",
    }
    UNICODE = "probe.unicode" {
        meaning: "Raw UTF-8 in a free-text argument causes no crash and no programming error.",
        basis: "Transports: messages are UTF-8, and users write in every script.",
        fix: "Read and write UTF-8 whatever the locale, and encode text that goes into a URL or a header.",
    }
    UNKNOWN_METHOD = "probe.unknown-method" {
        meaning: "An unknown method gets error -32601, or -32602 from a legacy server. Another answer is a warning; a crash or silence fails.",
        basis: "JSON-RPC 2.0: every request gets a response, and -32601 means that there is no such method.",
        fix: "Add a default case that returns error -32601.",
    }
    UNKNOWN_TOOL = "probe.unknown-tool" {
        meaning: "A call to a tool that does not exist gets an error. Success is a warning; a crash or silence fails.",
        basis: "Tools, Error Handling: an unknown tool is a protocol error.",
        fix: "Return error -32602, or a result with `isError: true`.",
    }
    BAD_ARGUMENTS = "probe.bad-arguments" {
        meaning: "A call whose arguments break the `inputSchema` gets an error. Success is a warning; a crash or silence fails.",
        basis: "Tools, Security Considerations: servers MUST validate all tool inputs.",
        fix: "Validate the arguments, or correct a schema that requires more than the tool does.",
    }
    MALFORMED = "probe.malformed" {
        meaning: "A line that is not JSON, a wrong `jsonrpc` and a missing `method` are refused or ignored. Serving one, or dying, is a warning.",
        basis: "JSON-RPC 2.0: errors -32700 and -32600.",
        fix: "Catch errors for each line and go on. The Go SDK's stdio transport ends the server on such a line; give its `IOTransport` a reader that drops them, or ignore this check.",
    }
    NOTIFICATION = "probe.notification" {
        meaning: "The server survives an unknown notification. A reply to it is reported by `wire.id`.",
        basis: "JSON-RPC 2.0: a notification is never answered. Clients add new ones without asking.",
        fix: "Ignore messages that have no id and an unknown method.",
    }
    IDS = "probe.ids" {
        meaning: "A request with a string id, and several requests sent at once, are all answered.",
        basis: "Base protocol, Requests: an id is a string or an integer, and clients need not wait between requests.",
        fix: "Treat the id as opaque, and split the input into lines rather than taking each read as one message.",
    }
    PING = "probe.ping" {
        meaning: "A legacy server answers `ping` with a result. An error is a warning.",
        basis: "Ping (2025-11-25): the receiver MUST respond promptly with an empty result.",
        fix: "Answer `ping` with `{}`.",
    }
    REVISION = "probe.revision" {
        meaning: "Asked for a revision from the future, a modern server gives error -32022 and a legacy one names a revision that it speaks. Asked for the oldest, a legacy server still lists its tools.",
        basis: "Versioning: a server MUST refuse, or replace, a version that it does not support.",
        fix: "Compare the requested version with a list, rather than echoing or ignoring it.",
    }
    META = "probe.meta" {
        meaning: "A modern request without `clientCapabilities` is refused, and so is one with no `_meta` by a server that has no legacy era. Serving it is a warning.",
        basis: "Base protocol, `_meta`: a request that lacks a required field MUST get error -32602.",
        fix: "Check `_meta` on every request.",
    }
    SUBSCRIPTION = "probe.subscription" {
        meaning: "A modern server that declares `listChanged` acknowledges `subscriptions/listen`, with the request's id as the subscription id.",
        basis: "Subscriptions: the acknowledgment MUST come first, and carry `io.modelcontextprotocol/subscriptionId`.",
        fix: "Send `notifications/subscriptions/acknowledged` with that id in `_meta`, or drop `listChanged`.",
    }
}
