//! What an error's text, or the stderr beside it, gives away.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value;

use super::headline;
use super::printed::reports;
use crate::json::{entries, items};
use crate::net::outage;
use crate::pattern::{compiled, phrases};

static CREDENTIALS: LazyLock<Regex> = LazyLock::new(|| {
    phrases(
        r"unauthori[sz]ed | unauthenticated | not\ (?:authenticated|logged\ in) | authentication\ (?:is\ )?(?:required|failed)
        | (?-i::\ '[A-Z\d_]*(?:API_KEY|_TOKEN)'$)
        | bad\ credentials | (?:\bHTTP(?:\ error)?|\bstatus(?:\ code)?)\W{1,4}401\b
        | \b(?:missing|invalid|expired|no|requires?|needs?|set|provide)\b[\ \w:'`]{0,30}(?:api[\ _-]?key|credentials|(?:access|auth|api|bearer)[\ _]token|(?-i:[A-Z]_TOKEN))\b
        | (?:api[\ _-]?key|credentials|(?:access|auth|api|bearer)[\ _]token|(?-i:[A-Z]_TOKEN))\b[\ \w'`]{0,30}(?:required|missing|not\ (?:set|configured|found|provided)|invalid|expired)",
    )
});

static CAPABILITY: LazyLock<Regex> = LazyLock::new(|| {
    phrases(
        r"(?:does\ not|doesn't)\ support[\ \w-]{0,20}(?:sampling|elicitation|roots) | (?:sampling|elicitation|roots)\ (?:is\ )?not\ supported",
    )
});

/// A slip in the code quotes an identifier, which may be spelled like any sign.
static SLIP: LazyLock<Regex> = LazyLock::new(|| {
    phrases(
        r"\b(?:Name|Attribute|Reference|Import|ModuleNotFound)Error\b | cannot\ read\ propert
        | name\ '\w+'\ is\ not\ defined | has\ no\ attribute | is\ not\ a\ function",
    )
});

fn line_with<'a>(sign: &Regex, text: &'a str) -> Option<&'a str> {
    reports(text).find(|line| sign.is_match(line.as_bytes()) && !SLIP.is_match(line.as_bytes()))
}

/// The line that shows a service to be refusing, unresolved, slow, failing or throttling.
pub fn outage(text: &str) -> Option<&str> {
    reports(text).find(|line| outage::line_in(line).is_some() && !SLIP.is_match(line.as_bytes()))
}

pub fn needs_credentials(text: &str) -> bool {
    line_with(&CREDENTIALS, text).is_some()
}

pub fn needs_capability(text: &str) -> bool {
    line_with(&CAPABILITY, text).is_some()
}

/// The line that shows a file or a socket to be out of bounds.
pub fn denial(text: &str) -> Option<&str> {
    static DENIAL: LazyLock<Regex> = LazyLock::new(|| {
        phrases(
            r"\bE(?:ACCES|PERM|ROFS)\b | \bPermissionError\b | (?:\[Errno\ 13\]|:)\ permission\ denied | operation\ not\ permitted
            | read-?only\ (?:file\ system|database) | unable\ to\ open\ database\ file",
        )
    });
    line_with(&DENIAL, text)
}

/// Whether the line says that a host's name could not be looked up, which no stand-in causes.
pub fn is_unresolved(line: &str) -> bool {
    compiled!("(?i)resol|getaddrinfo|no such host|not known|ENOTFOUND|EAI_AGAIN|dns").is_match(line)
}

/// The outage that ended a program: not one that it got over, and then died of something else.
pub fn fatal_outage(text: &str) -> Option<&str> {
    let lines = Vec::from_iter(reports(text));
    let at = lines.iter().rposition(|line| outage(line).is_some())?;
    let later = &lines[at + 1..];
    let is_chained = later.iter().any(|line| line.contains("above exception"));
    let is_exception =
        |line: &&str| compiled!(r"^(?:[\w.]+(?:Error|Exception)\b|panic:)").is_match(line);
    // The last such line may be a bare code, after one that names the host.
    let nearby = lines[at.saturating_sub(5)..=at]
        .iter()
        .filter_map(|line| outage(line));
    nearby
        .max_by_key(|line| line.len())
        .filter(|_| is_chained || !later.iter().any(is_exception))
}

/// What Python, JavaScript, Go and Rust say of code that is wrong whatever its input. Bytes that
/// are not UTF-8 are the input's fault.
const PROGRAMMING_ERRORS: &str = r#"(?x)
      (?:NameError:\ )?name\ '(?<python>[^'\n]+)'\ is\ not\ defined | No\ module\ named\ '?(?<module>[\w.]+)
    | (?::\ |[\n"(])(?<script>[A-Za-z_$][\w$]*)\ is\ not\ defined\s*(?:[\n")]|$)
    | Cannot\ find\ (?:module|package)\ '(?<package>[^']*)'
    | \bUnboundLocalError\b | cannot\ access\ local\ variable | referenced\ before\ assignment | cannot\ import\ name
    | (?:object|module\ '[\w.]+'|object\ '\w+')\ has\ no\ attribute\ ' | 'NoneType'\ object\ (?:is|has|does)\  | object\ is\ not\ callable
    | (?:\b(?:type|not|and|of)|:)\ 'NoneType' | ,\ not\ NoneType | \(not\ "NoneType"\) | maximum\ recursion\ depth | Maximum\ call\ stack\ size
    | \(\)\ (?:got\ an\ unexpected\ keyword|got\ multiple\ values|missing\ \d+\ required|takes\ [\w\ ]+\ arguments?\ (?:but|\())
    | used\ in\ 'await'\ expression | 'coroutine'\ object | cannot\ be\ called\ from\ a\ running\ event\ loop
    | codec\ can't\ encode | (?:ascii|charmap|cp\d+|gbk)'\ codec\ can't\ decode | \bUnicodeEncodeError\b | is\ not\ JSON\ serializable
    | [\w)\]]\ is\ not\ (?:a\ function|a\ constructor|iterable)\b | Cannot\ (?:read|set)\ propert(?:y|ies)\b[^\n]{0,80}\b(?:undefined|null)\b
    | Cannot\ destructure\ property | Cannot\ convert\ (?:undefined\ or\ null|argument\ to\ a\ ByteString) | (?:undefined|null)\ is\ not\ an\ object
    | 'in'\ operator\ to\ search\ for\ '[^']*'\ in\ (?:undefined|null) | (?:requires|invoked\ without)\ 'new'
    | Cannot\ access\ '\w+'\ before\ initialization | Assignment\ to\ constant | \bERR_(?:REQUIRE_ESM|MODULE_NOT_FOUND)\b
    | argument\ must\ be\ [^\n]{1,120}\ Received\ undefined | Converting\ circular\ structure | serialize\ a\ BigInt
    | \bpanic(?::\ |\ recovered|ked\ at) | runtime\ error:\ (?:invalid\ memory|index\ out|slice\ bounds|integer\ divide)
    | interface\ conversion: | assignment\ to\ entry\ in\ nil\ map | called\ `(?:Option|Result)::unwrap"#;

fn programming_errors() -> &'static regex::Regex {
    // Each Unicode `\w` costs time and memory to compile, and these phrases are ASCII.
    compiled!(&PROGRAMMING_ERRORS.replace(r"\w", "[[:word:]]"))
}

/// The line that shows a slip in the server's code. A name that `arguments` supplied, as to a
/// calculator, is no slip.
pub fn programming_error(text: &str, arguments: &Value) -> Option<String> {
    // What Python prints above this line, the code had caught.
    let text = text
        .rsplit("During handling of the above exception")
        .next()?;
    let is_optional = compiled!(
        r"(?i)^.{0,60}\b(?:warn(?:ing)?|info|debug)\b.*(?:No module named|Cannot find (?:module|package))"
    );
    let lines = Vec::from_iter(reports(text).filter(|line| !is_optional.is_match(line)));
    let supplied = values(arguments);
    let is_supplied = |name: regex::Match| {
        let is_variable = name.as_str().len() > 3 && !name.as_str().contains(char::is_lowercase);
        let mut words = supplied.split(|c: char| !c.is_alphanumeric() && c != '_');
        is_variable
            && !text.contains("ReferenceError")
            && !text.contains(&format!("name '{}'", name.as_str()))
            || words.any(|word| word == name.as_str())
            || name.as_str().contains('/') && supplied.contains(name.as_str())
    };
    let shows_one = |text: &String| {
        let text = format!("\n{text}");
        let mut found = programming_errors().captures_iter(&text);
        found.any(|found| !found.iter().skip(1).flatten().any(is_supplied))
    };
    // Loggers wrap long lines.
    let wrapped = (1..=3).flat_map(|length| lines.windows(length).rev());
    let line = wrapped.map(|parts| parts.join(" ")).find(shows_one)?;
    Some(headline(&line))
}

/// The strings in `value`, without its keys.
fn values(value: &Value) -> String {
    let members = entries(value).map(|(_, member)| member);
    let inner = Vec::from_iter(members.chain(items(value)).map(values));
    value
        .as_str()
        .map_or_else(|| inner.join(" "), str::to_owned)
}

/// Whether the line is nothing but an exception's message, as from `return str(error)`.
pub fn is_bare_slip(line: &str) -> bool {
    let found = programming_errors().find(line);
    line.len() < 120 && found.is_some_and(|found| !line[..found.start()].trim_end().contains(' '))
}

/// Whether an SDK says that it caught the tool's result breaking `output_schema`.
pub fn output_validation_failed(text: &str, output_schema: &Value) -> bool {
    // Loggers wrap lines in mid-word, inside boxes.
    let (mut squashed, mut word_ends) = (String::new(), HashSet::new());
    for c in text.chars() {
        if !c.is_ascii_alphanumeric() && c != '_' {
            word_ends.insert(squashed.len());
        }
        if c.is_ascii_graphic() {
            squashed.push(c.to_ascii_lowercase());
        }
    }
    word_ends.insert(squashed.len());
    let said = [
        "outputvalidationerror",
        "outputvalidationfail",
        "validatingtooloutput",
        "invalidstructuredcontent",
        "nostructuredcontent",
        "nostructuredoutput",
        "invalidtools/callresult",
    ];
    if said.iter().any(|sign| squashed.contains(sign)) {
        return true;
    }
    // Pydantic validates arguments and upstream data too, so the model must be the result's.
    let definitions = entries(&output_schema["$defs"]);
    let mut models = definitions
        .map(|(name, _)| name.as_str())
        .chain(output_schema["title"].as_str());
    let is_about = |model: &str| {
        ["validationerrorfor", "validationerrorsfor"]
            .iter()
            .any(|lead| {
                let sign = format!("{lead}{model}")
                    .replace(' ', "")
                    .to_ascii_lowercase();
                let mut found = squashed.match_indices(&sign);
                found.any(|(at, _)| word_ends.contains(&(at + sign.len())))
            })
    };
    !output_schema.is_null()
        && squashed.contains("validationerror")
        && (squashed.contains("inconvert_result") || models.any(is_about))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
            assert_eq!(outage(&format!("first\n  {text}")), Some(text));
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
        let is_slip = |text| programming_error(text, &json!({"expression": "tide + 1"})).is_some();
        for text in [
            "NameError: name 'stations' is not defined",
            "Error executing tool t: No module named 'yaml'",
            "TypeError: Station.__init__() got an unexpected\n    keyword argument 'city'",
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
            "unsupported operand type(s) for -: 'str' and 'int'",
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
        ] {
            assert!(needs_credentials(text), "{text}");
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
        ] {
            assert!(!needs_credentials(text), "{text}");
        }
        assert!(needs_capability("Client does not support form elicitation"));
        assert!(!needs_capability("format not supported"));
    }

    #[test]
    fn only_a_validation_of_the_result_counts() {
        let schema = json!({"title": "Forecast", "$defs": {"Period": {}}});
        for text in [
            "Output validation error: degrees",
            "validating tool output: type",
            "pydantic_core.Validat\n    ionError: 2 validation errors for Fore\n  cast",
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
}
