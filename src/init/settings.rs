//! What a program's code says about how to run it: arguments, variables and upstreams.

use std::path::Path;

use regex::Regex;
use url::Url;

use super::code::{Code, Source};

use super::proposal::{PROBE_LOOKS, Target, Upstream};
use super::redact::holds_secret;
use crate::config::usable_name;
use crate::lang::kit::Program;
use crate::lang::kit::manifest::{self, relative};
use crate::pattern::compiled;
use crate::secrets::is_secret_name;
use crate::text::shell_line;

const MOST_PORTS: usize = 2;
const ANY_PORT: &str = "{port}";

/// The ways in which a program might run, the likeliest first.
pub struct Forms {
    pub all: Vec<Target>,
    /// Why not even the first is written down untried.
    pub doubt: Option<String>,
}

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

/// Whether the code defines or looks for `--name`.
fn has_flag(code: &Code, name: &str) -> bool {
    let literals = code.all(compiled!(r#"["'`](?:-\w, )?--([a-z-]+)[ ="'`]"#));
    let defined = code.all(compiled!(
        r#"(?:\bflag\.\w+\((?:&[\w.]+, *)?"|\blong *= *"|\[arg\([^\]]*\blong\b[^\]]*\]\s*(?:pub )?)([a-z-]+)"#
    ));
    literals.contains(name) || defined.contains(name)
}

pub fn server(start: &Target, program: &Program, code: &Code) -> Forms {
    let variables = code.all(variable_read());
    let mut subcommand = Vec::from_iter(code.all(code.signs.subcommand));
    let is_implied = subcommand.len() == 1
        && code
            .signs
            .runs_lone_subcommand
            .is_some_and(|it| code.has(it));
    subcommand.retain(|name| ["mcp", "stdio"].contains(name) && !is_implied);
    let mut forms = transports(start, program, code, &subcommand);
    for mode in modes(code).into_iter().filter(|_| subcommand.is_empty()) {
        let in_mode = transports(start, program, code, &[mode]);
        forms.all.extend(in_mode.all);
    }

    let upstreams = upstreams_of(&code.sources);
    for target in &mut forms.all {
        target.set("sandbox", true);
        target.upstreams.clone_from(&upstreams);
        for name in variables.iter().filter(|name| is_secret_name(name)) {
            target.comment(&format!(
                "env.{name} = \"${{{name}}}\"  # if it cannot work without this"
            ));
        }
    }
    forms
}

/// The words by which a program of several jobs may be told to serve.
fn modes(code: &Code) -> Vec<&'static str> {
    let mut known = code.all(code.signs.subcommand);
    if code.has(code.signs.reads_arguments) {
        known.extend(code.all(compiled!(r#"(?:\bcase +|[=!]= *)["'](serve|server)["']"#)));
    }
    let words = ["serve", "server"].into_iter();
    words.filter(|word| known.contains(word)).collect()
}

fn transports(start: &Target, program: &Program, code: &Code, subcommand: &[&str]) -> Forms {
    let variables = code.all(variable_read());
    let on_stdio = |flags: &[&str]| {
        let mut target = start.clone();
        set_run(&mut target, program, &[subcommand, flags].concat(), &[]);
        target
    };
    let on_port = |flags: &[&str], port: &str| {
        let mut target = start.clone();
        target.set_run(command(program, &[subcommand, flags].concat()));
        target.set("url", format!("http://127.0.0.1:{port}{}", endpoint(code)));
        target
    };

    let mut all = Vec::new();
    if !code.is_http_only() || code.signs.stdio.is_match(&program.run.join(" ")) {
        all.push(on_stdio(&[]));
        all.extend(has_flag(code, "stdio").then(|| on_stdio(&["--stdio"])));
        all.extend(has_flag(code, "transport").then(|| on_stdio(&["--transport", "stdio"])));
    }
    let names_port = |name: &&&str| compiled!("^((MCP|HTTP|SERVER)_)*PORT$").is_match(name);
    if let Some(name) = variables.iter().find(names_port) {
        let mut target = on_port(&[], ANY_PORT);
        target.set_table("env", vec![((*name).to_owned(), ANY_PORT.into())]);
        all.push(target);
    }
    let doubt = all
        .is_empty()
        .then(|| format!("it serves HTTP only; it needs `run` and `url`, {PROBE_LOOKS}"));
    if code.has(code.signs.http) {
        all.extend(
            port_flags(code)
                .iter()
                .map(|flags| on_port(flags, ANY_PORT)),
        );
        all.extend(fixed_ports(code).iter().map(|port| on_port(&[], port)));
    }
    Forms { all, doubt }
}

/// The arguments that may make a server listen on a port of our choice.
fn port_flags(code: &Code) -> Vec<Vec<&'static str>> {
    let mut all = Vec::new();
    let port = ["--port", ANY_PORT];
    if has_flag(code, "port") {
        all.push(port.to_vec());
        all.extend(has_flag(code, "http").then(|| [&["--http"][..], &port].concat()));
        for transport in ["streamable-http", "http"]
            .into_iter()
            .filter(|_| has_flag(code, "transport"))
        {
            all.push([["--transport", transport], port].concat());
        }
    } else {
        let flags = [
            ("http", "--http"),
            ("addr", "--addr"),
            ("listen", "--listen"),
        ];
        let flags = flags.into_iter().filter(|(name, _)| has_flag(code, name));
        all.extend(flags.map(|(_, flag)| vec![flag, "127.0.0.1:{port}"]));
    }
    all
}

/// The ports that the code names, or else the one that Python's servers default to.
fn fixed_ports<'c>(code: &Code<'c>) -> Vec<&'c str> {
    let named = compiled!(
        r#"(?i)(?:port\b[^\n\d]{0,40}|\blisten\(\s*|["'](?:localhost|127\.0\.0\.1|0\.0\.0\.0)?:)(\d{4,5})\b"#
    );
    let ports = Vec::from_iter(code.all(named).into_iter().take(MOST_PORTS));
    match ports.is_empty() && code.lang.facts().defaults_to_stdio {
        true => vec!["8000"],
        false => ports,
    }
}

/// The path that a server answers at.
fn endpoint<'c>(code: &Code<'c>) -> &'c str {
    let named = code.all(compiled!(r#"["'`]((?:/[\w-]+)*/mcp)/?["'`]"#));
    named
        .into_iter()
        .min_by_key(|path| path.len())
        .unwrap_or("/mcp")
}

/// For a script that lists its dependencies inline: the build that installs them, and what then runs.
pub fn own_environment(script: &Path, dir: &Path) -> Option<(String, Program)> {
    let block = compiled!(r"(?m)^# /// script\s*\n(#.*\n)*?#\s*dependencies\s*=\s*\[[\s#]*[\x22']");
    block.is_match(&manifest::text(script)).then_some(())?;
    let (name, path) = (
        usable_name(script.file_stem()?.to_str()?),
        relative(dir, script),
    );
    let folder = format!(".venv-{name}");
    let build = [
        shell_line(&["uv", "venv", "-q", "--allow-existing", &folder]),
        shell_line(&["uv", "pip", "install", "-q", "-p", &folder, "-r", &path]),
    ];
    let program = Program {
        name,
        entries: vec![script.to_owned()],
        run: vec![format!("{folder}/bin/python"), path],
        is_default: false,
    };
    Some((build.join(" && "), program))
}

/// One for each origin, with a variable where any mention has one.
pub fn upstreams_of(sources: &[&Source]) -> Vec<Upstream> {
    let mut upstreams = Vec::from_iter(sources.iter().copied().flat_map(upstreams_in));
    upstreams.sort_by_key(|it| (it.url.origin().ascii_serialization(), it.env.is_none()));
    upstreams.dedup_by_key(|found| found.url.origin());
    upstreams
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

pub fn client(start: &Target, program: &Program, code: &Code) -> Forms {
    let form = |arguments: &[&str], env: Vec<(String, String)>| {
        let mut target = start.clone();
        set_run(&mut target, program, arguments, &["{server}"]);
        without_keys(target, code, env)
    };
    let names_server = compiled!("^(MCP_SERVER|SERVER|MCP)_(URL|PATH|SCRIPT|COMMAND|CMD)$");
    let mut all = Vec::new();
    if code.has(code.signs.reads_arguments) {
        let mut ways = vec![vec![placeholder(code)]];
        if code.has(compiled!("mcpServers")) {
            let flag = has_flag(code, "config").then_some("--config");
            ways.insert(0, flag.into_iter().chain(["{config}"]).collect());
        }
        for (name, flag) in [("url", "--url"), ("server", "--server"), ("http", "--http")] {
            let value = if name == "server" {
                placeholder(code)
            } else {
                "{url}"
            };
            ways.extend(has_flag(code, name).then(|| vec![flag, value]));
        }
        all.extend(ways.iter().map(|arguments| form(arguments, Vec::new())));
    }
    for name in code
        .all(variable_read())
        .into_iter()
        .filter(|name| names_server.is_match(name))
    {
        let value = if name.ends_with("URL") {
            "{url}"
        } else {
            placeholder(code)
        };
        all.push(form(&[], vec![(name.to_owned(), value.to_owned())]));
    }
    let doubt = all.is_empty().then_some(
        "this client chooses its own server; it needs a `run` that passes it {server}, or `standalone = true`",
    );
    all.extend(standalone(start, program, code));
    Forms {
        all,
        doubt: doubt.map(str::to_owned),
    }
}

/// The forms of a client that brings its own server.
pub fn standalone(start: &Target, program: &Program, code: &Code) -> Vec<Target> {
    let over_http = has_flag(code, "http").then_some(&["--http"][..]);
    let forms = [&[][..]].into_iter().chain(over_http).map(|arguments| {
        let mut target = start.clone();
        target.set_run(command(program, arguments));
        target.set("standalone", true);
        target.set("sandbox", true);
        without_keys(target, code, Vec::new())
    });
    forms.collect()
}

/// `target` with `env`, and with none of the API keys that its code reads.
fn without_keys(mut target: Target, code: &Code, mut env: Vec<(String, String)>) -> Target {
    // A model's SDK reads its key by itself.
    let implied = [
        (compiled!("(?i)anthropic"), "ANTHROPIC_API_KEY"),
        (compiled!("(?i)openai"), "OPENAI_API_KEY"),
    ];
    let mut keys = code.all(variable_read());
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
    target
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
