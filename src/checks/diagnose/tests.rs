use serde_json::{Value, json};

use super::*;

fn shows(kind: Kind, text: &str) -> bool {
    find(kind, text, &Value::Null).is_some()
}

/// The label of the first kind that a message shows, in the order in which verdicts ask.
fn label_of(text: &str) -> &'static str {
    let kinds = [
        (Kind::Undefined, "undefined"),
        (Kind::Denial, "denial"),
        (Kind::Slip, "slip"),
        (Kind::RateLimit, "rate-limit"),
        (Kind::Outage, "outage"),
        (Kind::Credentials, "credentials"),
        (Kind::Unparsed, "unparsed"),
    ];
    let shown = |(kind, label)| Some((find(kind, text, &Value::Null)?, label));
    match kinds.into_iter().find_map(shown) {
        Some((sign, _)) if sign.bad_address().is_some() => "none",
        Some((_, label)) => label,
        None => "none",
    }
}

/// Precision and recall. Each message is from a real library, and model-labelled by what provoked it.
fn measure(file: &str) -> (f64, f64) {
    let path = format!("{}/tests/signs/{file}", env!("CARGO_MANIFEST_DIR"));
    let (mut right, mut found, mut labelled) = (0.0, 0.0, 0.0);
    for line in std::fs::read_to_string(path).unwrap().lines() {
        let message: Value = serde_json::from_str(line).unwrap();
        let expected = message["kind"]
            .as_str()
            .unwrap()
            .replace("bad-address", "none");
        let label = label_of(message["text"].as_str().unwrap());
        right += f64::from(label == expected && label != "none");
        found += f64::from(label != "none");
        labelled += f64::from(expected != "none");
        if label != expected && file == "tuned.jsonl" {
            println!("{label} for {line}");
        }
    }
    println!("{file}: {right} right, of {found} found and {labelled} labelled");
    (right / found, right / labelled)
}

#[test]
fn the_messages_that_the_table_was_written_from_are_known() {
    let (precision, recall) = measure("tuned.jsonl");
    assert!(precision > 0.99 && recall > 0.98);
}

/// Never add a row for one of these, or they no longer tell how the table does on new messages.
#[test]
fn most_messages_that_were_set_aside_are_known() {
    let (precision, recall) = measure("untuned.jsonl");
    assert!(precision > 0.9 && recall > 0.8);
}

#[test]
fn synthetic_messages_near_a_sign_get_the_label_of_their_cause() {
    for (text, label) in [
        ("limit must be <= 100, got 500", "none"),
        ("expected status 200, got 503", "outage"),
        ("Failed to connect to database: invalid dsn", "none"),
        (
            "Failed to connect to database: connection refused",
            "outage",
        ),
        ("Failed to connect to database", "outage"),
        ("Incorrect API key provided: dummy", "credentials"),
        ("An API error occurred: invalid_auth", "credentials"),
        (
            "The security token included in the request is invalid.",
            "credentials",
        ),
        ("ThrottlingException: Rate exceeded", "rate-limit"),
        ("AxiosError: Network Error", "outage"),
        ("Server selection timed out after 30000 ms", "outage"),
    ] {
        assert_eq!(label_of(text), label, "{text}");
    }
    let wrapped = "Failed to connect to database: 'NoneType' object has no attribute 'cursor'";
    assert_eq!(outage(wrapped), None);
}

#[test]
fn an_address_is_bad_only_where_it_is_no_host_name() {
    for (text, bad) in [
        ("getaddrinfo ENOTFOUND ss@127.0.0.1", Some("ss@127.0.0.1")),
        (
            "TypeError: fetch failed\n  [cause]: getaddrinfo EAI_AGAIN undefined",
            Some("undefined"),
        ),
        (
            "dial tcp: lookup db.test/orders: no such host",
            Some("db.test/orders"),
        ),
        (
            "UnknownHostException: localhost:5432",
            Some("localhost:5432"),
        ),
        (
            "could not translate host name \"${DB}\" to address",
            Some("${DB}"),
        ),
        ("Failed (getaddrinfo ENOTFOUND my_db.test).", None),
        ("lookup db on 127.0.0.53:53: no such host", None),
        ("Cannot connect to host ::1:80 ssl:default", None),
        ("[Errno -2] Name or service not known", None),
    ] {
        assert_eq!(outage(text).unwrap().bad_address(), bad, "{text}");
    }
    assert!(
        outage("fetch failed\ngetaddrinfo EAI_AGAIN a.test")
            .unwrap()
            .is_unresolved()
    );
    assert!(
        !outage("resolver.py: connection refused")
            .unwrap()
            .is_unresolved()
    );
}

#[test]
fn each_kind_is_told_from_its_neighbours() {
    for (kind, fires, is_quiet) in [
        (
            Kind::Undefined,
            "name 'a' is not defined",
            "'NoneType' object is not iterable",
        ),
        (
            Kind::Undefined,
            r#"{"level":50,"msg":"Cannot find module 'a'"}"#,
            r#"{"level":40,"msg":"Cannot find module 'a'"}"#,
        ),
        (
            Kind::Slip,
            "'NoneType' object is not iterable",
            "name 'a' is not defined",
        ),
        (
            Kind::Slip,
            "java.lang.NullPointerException",
            "KeyError: 'city'",
        ),
        (
            Kind::Outage,
            "panic: dial tcp 127.0.0.1:1: i/o timeout",
            "HTTP 429",
        ),
        (Kind::RateLimit, "HTTP 429", "the rate limit is 5 a second"),
        (
            Kind::Denial,
            "Error 13 connecting to db:1.",
            "Error: permission denied for table a",
        ),
        (
            Kind::Denial,
            r#"{"err":{"stack":"Error: no\n at a\nEROFS"}}"#,
            "Permission denied: ask an owner",
        ),
        (
            Kind::Unparsed,
            "Unexpected end of JSON input",
            "Invalid URL",
        ),
    ] {
        assert!(shows(kind, fires), "{fires}");
        assert!(!shows(kind, is_quiet), "{is_quiet}");
    }
}

#[test]
fn outages_are_told_from_bugs() {
    for text in [
        "fetch failed",
        "httpx2.ConnectError: All connection attempts failed",
        "[Errno 111] Connection refused",
        "Get \"http://x\": dial tcp: lookup x: no such host",
        "HTTP error! status: 503",
        "Request failed with status code 429",
        "Server error '502 Bad Gateway' for url",
        "weather API returned 500",
        "weather API returned 503 for /alerts",
        "500 Server Error: Internal Server Error for url: https://x.test/a",
        "timeout of 5000ms exceeded",
        "Get \"https://x.test/a\": context deadline exceeded",
        "Cannot connect to host x.test:443 ssl:default",
        "<urlopen error timed out>",
        "API request failed: 503",
        "Error code: 529 - overloaded",
        "Server disconnected without sending a response.",
    ] {
        assert_eq!(outage(&format!("first\n  {text}")).unwrap().line, text);
    }
    for text in [
        "Cannot read properties of undefined (reading 'periods')",
        "HTTP error! status: 404",
        "Internal server error",
        "index 503 is out of range",
        "    except httpx.ConnectError:",
        "│ 12 │ on_error(ConnectError) │",
        "KeyError: 'timeout'",
        "the query returned 512 rows, expected 1",
        "NameError: name 'ConnectError' is not defined",
        "module 'httpx' has no attribute 'ConnectTimeout'",
    ] {
        assert_eq!(outage(text), None, "{text}");
    }
}

#[test]
fn slips_in_the_code_are_told_from_errors_on_purpose() {
    let is_slip = |text| slip(text, &json!({"expression": "tide + 1"})).is_some();
    for text in [
        "NameError: name 'stations' is not defined",
        "Error executing tool t: No module named 'yaml'",
        "TypeError: Station.__init__() got an unexpected keyword argument 'city'",
        "fetch() missing 1 required positional argument: 'url'",
        "'NoneType' object is not subscriptable",
        "'ascii' codec can't encode character",
        "stations is not defined",
        "error -32603: stations is not defined",
        "Cannot read properties of null (reading 'x')",
        "rows.map is not a function",
        "Cannot find module './units.js'",
        "panic recovered in t: runtime error: invalid memory address",
        "Error executing tool t: name 'BASE_URL' is not defined",
        "expression is not defined",
        r#"{"error":"stations is not defined"}"#,
        "Lookup failed (stations is not defined)",
        "object of type 'NoneType' has no len()",
        "unsupported operand type(s) for +: 'NoneType' and 'int'",
        "expected str, bytes or os.PathLike object, not NoneType",
        "'charmap' codec can't decode byte 0x81",
        "Cannot use 'in' operator to search for 'a' in undefined",
        "Class constructor Station cannot be invoked without 'new'",
        "Maximum call stack size exceeded",
        "thread 'main' panicked at src/main.rs:4:5",
    ] {
        assert!(is_slip(text), "{text}");
    }
    for text in [
        "ValueError: no station near that city",
        "name 'tide' is not defined",
        "ReferenceError: tide is not defined",
        "city 'Oslo' is not defined in this region",
        "GITHUB_TOKEN is not defined",
        "UnicodeDecodeError: 'utf-8' codec can't decode byte 0xb5 in position 0",
        "WARNING:root:No module named 'ujson'; using json\nValueError: bad city",
        "Input should be a string [input_value=None, input_type=NoneType]",
        "The given range is not defined",
        "    raise NameError(\"name 'x' is not defined\")",
        "AttributeError: 'str' object has no attribute 'x'\nDuring handling of the above exception, another\nValueError: bad city",
    ] {
        assert!(!is_slip(text), "{text}");
    }
}

#[test]
fn an_outage_ends_a_program_only_if_nothing_else_did() {
    let chained =
        "ConnectError: x\nThe above exception was the direct cause\nRuntimeError: no catalogue";
    for text in [
        "Error: fetch failed\nNode.js v20",
        "ECONNREFUSED\ncannot start",
        chained,
    ] {
        assert!(fatal_outage(text).is_some(), "{text}");
    }
    assert_eq!(
        fatal_outage("telemetry: connection refused\nKeyError: 'port'"),
        None
    );
}

#[test]
fn needs_are_told_from_bugs() {
    for text in [
        "401 Unauthorized",
        "Missing API key",
        "GITHUB_TOKEN environment variable is not set",
        "Please set BRAVE_API_KEY",
        "KeyError: 'GITHUB_TOKEN'",
        "invalid access_token",
        "401 Unauthorized path=/v1/files",
        "Permission denied: Unauthorized",
    ] {
        assert!(shows(Kind::Credentials, text), "{text}");
    }
    for text in [
        "Unexpected token < in JSON",
        "line 401, in call",
        "invalid token at 3",
        "'next_token' is missing from the page",
        "KeyError: 'api_key'",
        "Cannot read properties of undefined (reading 'unauthorized')",
        "name 'api_key' is not defined",
        "'Settings' object has no attribute 'api_key'",
        "invalid page_token",
        "Unauthorized access to path /srv/a",
        "Error: Unauthorized path: /srv/a.txt",
    ] {
        assert!(!shows(Kind::Credentials, text), "{text}");
    }
    assert!(shows(
        Kind::Capability,
        "Client does not support form elicitation"
    ));
    assert!(!shows(Kind::Capability, "format not supported"));
}

#[test]
fn only_a_validation_of_the_result_counts() {
    let schema = json!({"title": "Forecast", "$defs": {"Period": {}}});
    for text in [
        "Output validation error: degrees",
        "validating tool output: type",
        "pydantic_core.ValidationError: 2 validation errors for Forecast",
        "ValidationError: 1 validation error for Period",
        "ValidationError: 1 validation error for Period\nname\n  Field required",
        r#"{"error": "1 validation error for Period\nname"}"#,
        "line 270, in convert_result\nValidationError: 1 validation error for list[int]",
    ] {
        assert!(output_validation_failed(text, &schema), "{text}");
    }
    for text in [
        "Input validation error: city",
        "ValidationError: 1 validation error for forecastArguments",
        "convert_result=True\nValidationError: 1 validation error for UpstreamReply",
        "in convert_result\nKeyError",
        "ValidationError: 1 validation error for ForecastResponse\nperiods",
        "ValidationError: 1 validation error for Period_v2",
        "INFO output validation is on",
    ] {
        assert!(!output_validation_failed(text, &schema), "{text}");
    }
    assert!(!output_validation_failed(
        "in convert_result ValidationError",
        &Value::Null
    ));
}
