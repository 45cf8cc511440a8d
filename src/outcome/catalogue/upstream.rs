checks! {
    OUTAGE = "upstream.outage" {
        meaning: "A call ended in an error while a declared upstream was down: refused, unresolved, timed out, 5xx or 429. It is a skip that `--strict` lets through.",
        basis: "Someone else's outage is not a fault of the server.",
        fix: "Run again later, or record fixtures with `--upstream record` so that runs need no network.",
    }
    UNDECLARED = "upstream.undeclared" {
        meaning: "A call ended in an error that looks like a network outage, and the server declares no upstream. It is a skip.",
        basis: "From the text alone, an outage cannot be told from a wrong address.",
        fix: "Declare the API in an `[upstream.NAME]` table and list it in the server's `upstream`.",
    }
    GUESSED = "upstream.guessed" {
        meaning: "In the sandbox, a request that no fixture or description answers got a guessed success. A tool that then shows data of the reply, or acknowledges a write, is exercised. Either way it is a skip.",
        basis: "A guess lets the code after a request run, but proves nothing about the real API. An error that it may have caused is not held against the server.",
        fix: "Declare the API in an `[upstream.NAME]` table with fixtures or a description, and list it in the server's `upstream`.",
    }
    FIXTURE = "upstream.fixture" {
        meaning: "The fixtures can be read and written, and one matches each request that a call depends on. A request that matches none warns. It fails a vouched call that ends in an error, or whose fixture asks for another body.",
        basis: "A stand-in answers only what it has been given.",
        fix: "If the request is right, record it with `--upstream record` or write the fixture. Otherwise fix the URL that the server builds.",
    }
    DESCRIPTION = "upstream.description" {
        meaning: "The OpenAPI description can be read. An operation that cannot be used, as for a reference to nothing, is a warning.",
        basis: "OpenAPI 3.0 and 3.1, in JSON or YAML, with references to local files. Nothing is fetched.",
        fix: "Correct or convert the description, or write a fixture for the operation.",
    }
    REQUEST = "upstream.request" {
        meaning: "Each request that has no fixture is one that the OpenAPI description allows, with no field that it does not list. Otherwise it is a warning.",
        basis: "The API's own description. Descriptions have gaps, so this alone never fails.",
        fix: "Correct the path, the parameter or the body that is named. If the description is wrong, write a fixture for the request.",
    }
    CREDENTIAL = "upstream.credential" {
        meaning: "Each request has a credential where its operation requires one. Otherwise it gets a 401, and a warning.",
        basis: "The `security` of the operation in the OpenAPI description. Any value is accepted.",
        fix: "Give the server a dummy key in `env`. If it has one, make it send the key where the description says.",
    }
    INTERCEPT = "upstream.intercept" {
        meaning: "The traffic of a server with a hard-coded URL reached the loopback proxy. Where the runtime ignores the proxy or refuses its certificate, the call is skipped.",
        basis: "Only standard proxy and CA variables, and a preload script for Node, are used. On macOS, Go and Rust take their CAs from the keychain instead, so interception cannot reach them.",
        fix: "Read the base URL from a variable and name it in the upstream's `env`, or make the HTTP client honour `HTTPS_PROXY` and `SSL_CERT_FILE`.",
    }
    UPSTREAM_FAULTS = "upstream.weather" {
        meaning: "With `--deep`, the server survives a 503, a 429, a dropped connection and a body that is not JSON, and in the sandbox a 500, a 404 and a 401. A crash or a hang fails; reporting success is a warning, but after a 404.",
        basis: "Tools, Error Handling: API failures are reported in a result with `isError: true`.",
        fix: "Check the status and the parse of each response, and turn a failure into an error result that names it.",
    }
}
