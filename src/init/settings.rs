//! What a program's code says about how to run it: arguments, variables and upstreams.

use regex::Regex;
use url::Url;

use super::code::{Code, Source};

use super::proposal::{Proposal, Target, Upstream};
use super::redact::holds_secret;
use crate::lang::kit::Program;
use crate::pattern::compiled;
use crate::secrets::is_secret_name;

fn groups<'t>(pattern: &Regex, text: &'t str) -> Vec<&'t str> {
    let found = pattern.captures_iter(text).filter_map(|found| found.get(1));
    found.map(|group| group.as_str()).collect()
}

pub fn variable_read() -> &'static Regex {
    compiled!(
        r#"(?:\benv\.|(?:[Ee]nv|environ|environ\.get|\bvar|\bvar_os)[(\[]\s*["'])([A-Z][A-Z0-9_]+)\b"#
    )
}

fn set_run(target: &mut Target, program: &Program, arguments: &[&str], implied: &[&str]) {
    if !program.is_default || arguments != implied {
        target.set_run(command(program, arguments));
    }
}

fn command(program: &Program, arguments: &[&str]) -> Vec<String> {
    let mut words = program.run.clone();
    if arguments.is_empty() {
        words.pop_if(|last| last == "--");
    }
    words.extend(arguments.iter().map(|word| (*word).to_owned()));
    words
}

pub fn server(
    target: &mut Target,
    program: &Program,
    code: &Code,
    proposal: &mut Proposal,
) -> Result<(), &'static str> {
    let variables = code.all(variable_read());
    let mut arguments = Vec::from_iter(code.all(code.signs.subcommand));
    let is_implied = arguments.len() == 1
        && code
            .signs
            .runs_lone_subcommand
            .is_some_and(|it| code.has(it));
    arguments.retain(|name| ["mcp", "stdio"].contains(name) && !is_implied);
    if code.is_http_only() {
        let names_port = |name: &&&str| compiled!("^((MCP|HTTP|SERVER)_)*PORT$").is_match(name);
        let port = variables.iter().find(names_port);
        let port = port.ok_or("it serves HTTP only; it needs `run` and `url`")?;
        target.set_run(command(program, &arguments));
        target.set("url", "http://127.0.0.1:{port}/mcp");
        target.set_table("env", vec![((*port).to_owned(), "{port}".into())]);
    } else {
        set_run(target, program, &arguments, &[]);
        target.set("sandbox", true);
    }

    let mut upstreams = Vec::from_iter(code.sources.iter().copied().flat_map(upstreams_in));
    upstreams.sort_by_key(|it| (it.url.origin().ascii_serialization(), it.env.is_none()));
    upstreams.dedup_by_key(|found| found.url.origin());
    let names = Vec::from_iter(upstreams.into_iter().map(|it| proposal.declare(it)));
    if !names.is_empty() {
        target.set("upstream", names);
    }
    for name in variables.into_iter().filter(|name| is_secret_name(name)) {
        target.comment(&format!(
            "env.{name} = \"${{{name}}}\"  # if it cannot start without this"
        ));
    }
    Ok(())
}

/// The URLs that the code treats as an API, each with the variable that overrides it.
fn upstreams_in(source: &Source) -> Vec<Upstream> {
    let literal =
        compiled!(r#"["'`](https?://[\w.-]+\.[a-z]{2,}(?::\d+)?(?:/[\w./-]*)?)["'`{$?%]"#);
    let is_used = compiled!(r"(?i)base|endpoint|api|\bfetch\(|\.(get|post)\(");
    let is_prose = compiled!(r"(?i)description|example|docs?\b|agent|schema|homepage|website|icon");
    let is_no_api = compiled!(
        r"(^|\.)(w3\.org|modelcontextprotocol\.io|test|local|localhost|invalid)$|^github\.com$"
    );
    let overrides = |text| {
        let mut names = groups(variable_read(), text);
        names.retain(|name| compiled!("(BASE|URL|ENDPOINT)$").is_match(name));
        names
    };
    let upstreams = source.find(literal).into_iter().filter_map(|place| {
        let [line, nearby] = [0, 3].map(|lines| source.lines_around(place.start, lines, lines));
        let written = &source.text[place];
        let url = Url::parse(written).ok()?;
        let is_minified = nearby.len() > 2000;
        if is_minified
            || !is_used.is_match(line)
            || is_prose.is_match(line)
            || is_no_api.is_match(url.host_str()?)
        {
            return None;
        }
        // On another line, a variable is this URL's only if no other URL is near.
        let is_alone = groups(literal, nearby).len() == 1;
        let env = match (overrides(line).as_slice(), overrides(nearby).as_slice()) {
            _ if holds_secret(written) => None,
            ([name], _) => Some((*name).to_owned()),
            (_, [name]) if is_alone => Some((*name).to_owned()),
            _ => None,
        };
        let url = if env.is_some() {
            url
        } else {
            url.join("/").ok()?
        };
        Some(Upstream { url, env })
    });
    upstreams.collect()
}

pub fn client(target: &mut Target, program: &Program, code: &Code) -> Result<(), &'static str> {
    let variables = code.all(variable_read());
    let mut env = Vec::new();
    if code.has(code.signs.reads_arguments) {
        set_run(target, program, &[placeholder(code)], &["{server}"]);
    } else {
        let names_server = compiled!("^(MCP_SERVER|SERVER|MCP)_(URL|PATH|SCRIPT|COMMAND|CMD)$");
        let name = variables
            .iter()
            .find(|name| names_server.is_match(name))
            .ok_or(
                "this client chooses its own server; it needs a `run` that passes it {server}",
            )?;
        let value = if name.ends_with("URL") {
            "{url}"
        } else {
            placeholder(code)
        };
        set_run(target, program, &[], &["{server}"]);
        env.push(((*name).to_owned(), value.to_owned()));
    }

    // A model's SDK reads its key by itself.
    let implied = [
        (compiled!("(?i)anthropic"), "ANTHROPIC_API_KEY"),
        (compiled!("(?i)openai"), "OPENAI_API_KEY"),
    ];
    let mut keys = variables;
    keys.retain(|name| is_secret_name(name));
    keys.extend(implied.iter().filter(|it| code.has(it.0)).map(|it| it.1));
    if !keys.is_empty() {
        target.comment("With no key, it should list the server's tools and exit.");
    }
    // Empty is the safer way, since a .env file fills in only what is unset.
    let (unset, emptied): (Vec<_>, Vec<_>) = keys
        .into_iter()
        .partition(|key| takes_empty_as_set(code, key));
    env.extend(emptied.iter().map(|key| (key.to_string(), String::new())));
    target.set_table("env", env);
    if !unset.is_empty() {
        target.set("unset", unset);
    }
    Ok(())
}

/// The form in which a client expects to be given its server.
fn placeholder(code: &Code) -> &'static str {
    let suffixes = code.all(compiled!(r#"["'`]\.(py|js)["'`]"#));
    let starts = code.all(compiled!(
        r#"(?:command\s*[=:]\s*|Command(?:::new|Context)?\((?:ctx,\s*)?)["']?(python|sys\.executable|node|process\.execPath)"#
    ));
    let takes_python =
        suffixes.contains("py") || starts.contains("python") || starts.contains("sys.executable");
    let takes_node =
        suffixes.contains("js") || starts.contains("node") || starts.contains("process.execPath");
    match (takes_python, takes_node) {
        _ if code.is_http_only() => "{url}",
        (true, true) if code.lang.facts().extensions.contains(&"js") => "{server.js}",
        (true, _) => "{server.py}",
        (false, true) => "{server.js}",
        (false, false) => "{server}",
    }
}

/// Whether the code asks only if `key` is present, and not whether it has a value.
fn takes_empty_as_set(code: &Code, key: &str) -> bool {
    let presence = compiled!(
        r"\bvar(_os)?\(|LookupEnv\(|\bin (os\.environ|process\.env)|\bis (not )?None|[=!]== undefined"
    );
    let emptiness = compiled!(r#"is_empty\(|[=!]=\s*("{2}|'{2})"#);
    code.sources.iter().any(|source| {
        source.find(presence).into_iter().any(|place| {
            source.lines_around(place.start, 0, 0).contains(key)
                && !emptiness.is_match(source.lines_around(place.start, 0, 3))
        })
    })
}
