use std::time::Duration;

use serde_json::json;

use super::*;

fn target(keys: &str) -> Target {
    let config = read(&format!("[[server]]\nname = 'a'\n{keys}"));
    config
        .unwrap_or_else(|error| panic!("{error}"))
        .targets
        .remove(0)
}

fn server(target: &Target) -> &Server {
    let Role::Server(server) = &target.role else {
        panic!("a client")
    };
    server
}

fn lang(name: &str) -> Lang {
    name.parse().unwrap()
}

#[test]
fn a_string_is_split_unless_it_needs_a_shell() {
    let run = |line: &str| target(&format!("run = '''{line}'''")).run.unwrap();
    assert_eq!(
        run(r#"a "b; c" 'd && $e' f\|g --x=y"#),
        ["a", "b; c", "d && $e", "f|g", "--x=y"]
    );
    for line in [
        "a && b",
        "a|b",
        "a; b",
        "a 2>log",
        "A=1 b",
        "a $HOME",
        "a \"$(b)\" c",
    ] {
        assert_eq!(run(line), ["sh", "-c", line]);
    }
    assert_eq!(run("a\nb"), ["sh", "-c", "set -e\na\nb"]);
}

#[test]
fn a_path_in_a_script_stays_one_word_however_it_is_quoted() {
    let line = r#"A=1 printf '[%s]' {server} "x {server.py}" 'y {url}' --z={server}"#;
    let config = read(&format!("[[client]]\nname = 'a'\nrun = '''{line}'''")).unwrap();
    let words = config.targets[0].run.iter().flatten();
    let words: Vec<_> = words
        .map(|word| if word.starts_with('{') { "a 'b" } else { word })
        .collect();
    let output = std::process::Command::new(words[0])
        .args(&words[1..])
        .output()
        .unwrap();
    assert_eq!(output.stdout, b"[a 'b][x a 'b][y a 'b][--z=a 'b]");
}

#[test]
fn a_build_has_three_forms() {
    let build = |value: &str| {
        target(&format!("run = 'a'\nbuild = {value}"))
            .build
            .unwrap()
    };
    assert_eq!(build("'make all'"), [["make", "all"]]);
    assert_eq!(build("['make', 'a b']"), [["make", "a b"]]);
    assert_eq!(build("[['a'], ['b']]"), [["a"], ["b"]]);
    assert_eq!(build("'make ${GOAL}'"), [["sh", "-c", "make ${GOAL}"]]);
    assert!(build("[]").is_empty());
}

#[test]
fn the_language_is_that_of_what_there_is_to_build() {
    for (keys, lang) in [
        ("dir = 'go'", Some(lang("go"))),
        ("dir = 'go'\nlang = 'RS'", Some(lang("rust"))),
        (
            "dir = 'mixed'\nrun = '/usr/bin/python3.12 a.js'",
            Some(lang("python")),
        ),
        (
            "dir = 'mixed'\nrun = 'A=1 node a.py'",
            Some(lang("typescript")),
        ),
        ("dir = 'go'\nurl = 'http://a'", Some(lang("go"))),
        (
            "url = 'http://a'\n[defaults]\ndir = 'go'\nlang = 'go'",
            None,
        ),
        ("dir = 'plain'\nrun = 'python a.py'", None),
        ("dir = 'mixed'\nrun = 'node a.js'\nbuild = []", None),
        ("dir = 'mixed'\nrun = 'a'\nbuild = 'b'\nlang = 'Ruby'", None),
    ] {
        assert_eq!(target(keys).lang, lang, "{keys}");
    }
}

#[test]
fn variables_come_from_the_environment() {
    let target = target(
        "run = 'a --at=${PLACE} ${OWN} $${PLACE} ${GONE}'
         env = { OWN = '${EMPTY:-x}${NO:-y}${EMPTY}', PORT = 80, MY_KEY = '${LOST}', T = 'a${TOKEN}' }",
    );
    assert_eq!(
        target.run.unwrap(),
        ["a", "--at=two words; $(x)", "xy", "${PLACE}", "${GONE}"]
    );
    assert_eq!(target.env["PORT"].as_deref(), Some("80"));
    assert_eq!(target.missing_variables, ["GONE", "LOST"]);
    assert_eq!(target.secrets, ["t0ps3cret"]);
}

#[test]
fn a_script_expands_its_own_variables() {
    let line = "A=1; b ${A} ${PLACE} ${GONE} ${NO:-x} ${TOKEN}";
    let target = target(&format!("run = '{line}'"));
    assert_eq!(target.run.unwrap()[2], line);
    assert_eq!(target.missing_variables, ["GONE"]);
    assert_eq!(target.secrets, ["t0ps3cret"]);
}

#[test]
fn headers_and_secret_looking_values_are_secrets() {
    let target = target(
        "url = 'https://a.test/mcp?key=in-query'
         headers = { Authorization = 'Bearer literal', X-At = 'in ${PLACE}', X-Debug = 1 }
         env = { API_KEY = 'in-the-env', REGION = 'not-a-secret' }",
    );
    let expected = [
        "Bearer literal",
        "in two words; $(x)",
        "in-query",
        "in-the-env",
        "literal",
        "two words; $(x)",
    ];
    assert_eq!(target.secrets, expected);
}

#[test]
fn a_url_that_is_all_a_missing_variable_is_no_error() {
    assert_eq!(target("url = '${MCP_URL}'").missing_variables, ["MCP_URL"]);
}

#[test]
fn arguments_become_json() {
    let target = target(
        r#"run = 'a'
           args.toml = { day = 2026-01-02, at = [2026-01-02T03:04:05Z], n = 1, x = 1.5, t = { b = true } }
           args.json = '{"a": null}'"#,
    );
    let expected = json!({"day": "2026-01-02", "at": ["2026-01-02T03:04:05Z"], "n": 1, "x": 1.5, "t": {"b": true}});
    assert_eq!(server(&target).args["toml"], expected);
    assert_eq!(server(&target).args["json"], json!({"a": null}));
}

#[test]
fn defaults_yield_to_a_target_and_tables_merge() {
    let config = read(
        "[[client]]
         name = 'c'
         chat = { env = { B = '2' }, stdin = 'own' }
         [[server]]
         name = 's'
         url = 'http://a'
         timeout = 1.5
         env = { GONE = 'back' }
         unset = 'KEY'
         headers = { accept = 'own' }
         args.b = { own = 1 }
         expect_tools = []
         [upstream.u]
         url = 'http://u'
         fixtures = './not/yet'
         [defaults]
         dir = 'py'
         timeout = '2m'
         env = { KEY = '${LOST}' }
         unset = ['GONE']
         upstream = 'u'
         expect_tools = ['t']
         headers = { Accept = 'shared', B = 'b' }
         args = { a = {}, b = { shared = 1 } }
         chat = { upstream = 'u', stdin = 'shared', env = { A = '1' } }",
    )
    .unwrap();
    let [client, own] = &config.targets[..] else {
        panic!()
    };
    assert_eq!((client.line, own.line), (1, 4));
    assert_eq!(client.timeout, Some(Duration::from_secs(120)));
    assert_eq!(own.timeout, Some(Duration::from_millis(1500)));
    assert_eq!(json!(own.env), json!({"GONE": "back", "KEY": null}));
    assert_eq!(
        (client.missing_variables.len(), own.missing_variables.len()),
        (1, 0)
    );
    let own = server(own);
    assert_eq!(json!(own.headers), json!([["accept", "own"], ["B", "b"]]));
    assert_eq!(json!(own.args), json!({"a": {}, "b": {"own": 1}}));
    assert!(own.expect_tools.is_empty());
    assert_eq!(own.upstreams[0].fixtures, Some(config.root.join("not/yet")));
    let Role::Client(Client {
        chat: Some(chat), ..
    }) = &client.role
    else {
        panic!()
    };
    assert_eq!(chat.stdin, "own");
    assert_eq!(json!(chat.env), json!({"A": "1", "B": "2"}));
}

#[test]
fn placeholders_may_stand_in_the_environment() {
    let config = read(
        "[[client]]\nname = 'c'\nrun = 'c'\nenv.SERVER = '{url}'
         [[server]]\nname = 's'\nrun = 's'\nenv.PORT = '{port}'\nurl = 'http://127.0.0.1:{port}/mcp'",
    );
    let url = server(&config.unwrap().targets[1]).url.clone();
    assert_eq!(url.unwrap(), "http://127.0.0.1:{port}/mcp");
}

#[test]
fn names_and_languages_narrow_the_selection() {
    let config = read("server = [{ name = 'alpha', dir = 'py' }, { name = 'beta', dir = 'go' }, { name = 'other', run = 'a' }]").unwrap();
    let select = |names: &[&str], langs: &[&str]| {
        let [names, langs] =
            [names, langs].map(|words| Vec::from_iter(words.iter().map(ToString::to_string)));
        match config.select(&names, &langs) {
            Ok(targets) => targets
                .iter()
                .map(|target| target.name.clone() + " ")
                .collect(),
            Err(error) => error.to_string(),
        }
    };
    assert_eq!(select(&[], &[]), "alpha beta other ");
    assert_eq!(select(&["other", "alpha", "other"], &[]), "alpha other ");
    assert_eq!(select(&[], &["go", "rust"]), "beta ");
    assert_eq!(
        select(&["alpha"], &["go"]),
        "no named target is written in go"
    );
    assert_eq!(select(&[], &["rust"]), "no target is written in rust");
    assert!(select(&["alhpa"], &[]).ends_with("did you mean `alpha`?"));
    assert!(select(&["py"], &[]).ends_with("did you mean `--lang python`?"));
}
