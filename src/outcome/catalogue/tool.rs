checks! {
    EXPECTED = "tool.expected" {
        meaning: "Every tool named in `expect_tools`, or given arguments, is listed. One that only `except` names is a warning.",
        basis: "A renamed or unregistered tool would otherwise go untested.",
        fix: "Register the tool, or correct its name in the config.",
    }
    NAME = "tool.name" {
        meaning: "Tool names are unique, and 1 to 128 letters, digits, `_`, `-` or `.`. Others are warnings.",
        basis: "Tools, Tool Names (SHOULD). Some model APIs refuse the whole list otherwise.",
        fix: "Rename the tool, and put the readable name in `title`.",
    }
    SCHEMA = "tool.schema" {
        meaning: "Each tool's schemas are valid in their dialect, their references resolve, and they can be evaluated within limits. An unknown dialect is a skip.",
        basis: "Base protocol, JSON Schema Usage: schemas MUST be valid, and references MUST NOT be fetched.",
        fix: "Correct the keyword at the path shown, and ship the `$defs` that references point to.",
    }
    HOSTS = "tool.hosts" {
        meaning: "Names, schemas and results avoid what hosts refuse or rewrite. These are warnings. For a host that `hosts` or `--hosts` names, all of its rules apply, and a loss fails.",
        basis: "Valid MCP, but a host or a model API loses the tool, the server or the whole request. docs/reference/hosts.md has each rule and its source.",
        fix: "Change what is at the path shown, as the finding says.",
    }
    HEADER = "tool.header" {
        meaning: "Each `x-mcp-header` is a unique token on a string, integer or boolean property. A breach fails over HTTP and is a warning on stdio.",
        basis: "Transports, Streamable HTTP: clients MUST drop a tool whose annotation is invalid.",
        fix: "Correct or remove the annotation.",
    }
    NOT_CALLED = "tool.not-called" {
        meaning: "A tool was left alone because it may change something, or because no arguments could be built. It is a skip, unless `except` or a policy that you named left it out.",
        basis: "A test must not delete or send on a guess.",
        fix: "Use the sandbox, give it arguments that you vouch for, annotate it with `readOnlyHint: true`, or excuse it in `except`.",
    }
    CALL = "tool.call" {
        meaning: "A call ends in a successful result. A crash, a hang or a programming error fails. So does any other error, unless nobody vouched for the call or it needs a capability, user input or credentials; those are skips.",
        basis: "With arguments that you vouch for, or with none and an `outputSchema`, an error is the tool's own.",
        fix: "Read the error and stderr in the evidence. For a skip, add the line of config that it shows.",
    }
    OUTPUT = "tool.output" {
        meaning: "The result has `structuredContent` that conforms to the `outputSchema`, formats included. An error from the server's own output validation fails too.",
        basis: "Tools, Output Schema: servers MUST provide structured results that conform.",
        fix: "Change the value or the schema at the path shown. An array root is returned bare in 2026-07-28, and wrapped in an object, in both, for legacy clients.",
    }
    STEP = "test.step" {
        meaning: "Each step of a test in `smoke.toml` ends as the test says, and passes the checks of an ordinary call.",
        basis: "The test says what the server is meant to do.",
        fix: "Compare expected and actual in the evidence, and correct the server or the step. `--test NAME` runs that test alone.",
    }
    IS_ERROR = "tool.is-error" {
        meaning: "A result whose whole content reports a failure has `isError: true`. Without it, it is a warning, and the call is judged as an error.",
        basis: "Tools, Error Handling: a tool reports its failures with `isError`, by which hosts and models tell them from data.",
        fix: "Raise or throw, or set `isError: true`, rather than returning the error as text.",
    }
    GARBLED = "tool.garbled" {
        meaning: "A result is not made of `[object Object]` or its like. A sentence with `undefined` in place of a value that was sent is a warning.",
        basis: "The model gets no data, although the call reports success.",
        fix: "Serialize the value as JSON, await it, or read the argument by the name that the schema gives it.",
    }
    SECRET = "tool.secret" {
        meaning: "No result or error holds the whole of a secret from the target's own `env` or `headers`, unless that is a plain word.",
        basis: "Results go to the model, and from there into logs and transcripts.",
        fix: "Mask the secret, also in the URLs and headers that errors quote.",
    }
    UI = "tool.ui" {
        meaning: "The resource that a tool names in `_meta.ui.resourceUri` can be read.",
        basis: "MCP Apps extension: the resource MUST exist on the server, although it need not be listed.",
        fix: "Register the resource under exactly that URI, and ship the file that it reads.",
    }
    TEXT = "tool.text" {
        meaning: "Structured content has a text block beside it. Without one it is a warning.",
        basis: "Tools, Structured Content: a tool SHOULD also return it as text, which is all that older clients show.",
        fix: "Add a text block with the serialized JSON.",
    }
}
