use super::*;

/// `»` marks where the error must point.
#[track_caller]
fn assert_refused(marked: &str, cause: &str) {
    let (before, _) = marked.split_once('»').unwrap();
    let last = before.rsplit('\n').next().unwrap();
    let place = format!(
        "smoke.toml:{}:{}: ",
        before.matches('\n').count() + 1,
        last.chars().count() + 1
    );
    let clean = marked.replace('»', "");
    for text in [format!("\u{feff}{}", clean.replace('\n', "\r\n")), clean] {
        let error = read(&text).expect_err(&text).to_string();
        let headline = error.lines().next().unwrap();
        assert!(
            headline.contains(&place) && headline.contains(cause),
            "no {place}{cause} in\n{error}"
        );
    }
}

#[test]
fn an_error_shows_the_line_and_a_caret() {
    let error = read("[[server]]\nname = 'a'\n\texpect_tool = []\n")
        .unwrap_err()
        .to_string();
    let expected = "smoke.toml:3:2: unknown key `expect_tool`; did you mean `expect_tools`?
 3 |  expect_tool = []
   |  ^^^^^^^^^^^";
    assert!(error.ends_with(expected), "{error}");
}

#[test]
fn the_shape_of_the_file() {
    for (text, cause) in [
        ("»", "no targets"),
        ("»[defaults]\ntimeout = 3", "no targets"),
        ("[»server]\nname = 'a'", "write [[server]]"),
        ("[»server.a]\nrun = 'a'", "write [[server]]"),
        ("[client]\nname = 'a'\n[»client]", "write [[client]]"),
        ("[[»servers]]", "did you mean `server`?"),
        ("[[»Server]]", "did you mean `server`?"),
        ("[[»defaults]]", "single brackets"),
        ("[[»upstream]]", "[upstream.NAME]"),
        ("[upstream]\nurl = »'http://a'", "[upstream.NAME]"),
        ("»name = 'a'", "belongs below"),
        ("[defaults]\n»snapshot = 'a'", "cannot share"),
        ("»[[server]]\nrun = 'a'", "needs a `name`"),
        ("[[server]]\nname = »“a”", "straight quotes"),
        ("[[server]]\nname = 'a'\n»name = 'b'", "duplicate"),
        (
            "[[server]]\nname = »'my server'",
            "did you mean `my-server`?",
        ),
        ("[[server]]\nname = »'../a'", "a name is"),
        ("[[server]]\nname = »''", "a name is"),
        (
            "[[server]]\nname = 'a'\ndir = 'py'\n[[client]]\nname = »'a'\ndir = 'go'",
            "line 1 is also named `a`",
        ),
    ] {
        assert_refused(text, cause);
    }
}

#[test]
fn the_keys_of_a_server() {
    for (keys, cause) in [
        ("»command = 'a'", "did you mean `run`?"),
        ("»zzz = 1", "the keys are name, dir"),
        ("»stdin = ''", "clients only"),
        ("»args = ['--stdio']", "go in `run`"),
        ("dir = »'mixd'", "did you mean `mixed`?"),
        ("dir = »'plain/notes.txt'", "this is a file"),
        ("dir = »'plain\\sub'", "separate folders"),
        ("dir = 'py'\ninputs = ['go', »'gone']", "does not exist"),
        ("run = »''", "empty"),
        ("run = »[]", "empty"),
        ("run = »['a', 1]", "list of strings"),
        ("run = »'a \"b'", "never closed"),
        ("run = »'a ${env:B}'", "${NAME}"),
        ("run = »'a {port}'", "in `url` too"),
        (
            "run = 'a'\nbuild = »['npm ci', 'npm test']",
            "words of one command",
        ),
        ("run = 'a'\nbuild = »[['a'], []]", "empty"),
        ("run = 'a'\nbuild = »3", "list of such lists"),
        (
            "run = 'a'\nbuild = 'a'\nlang = »'pyhton'",
            "did you mean `python`?",
        ),
        ("run = 'a'\ntimeout = »'soon'", "\"30s\""),
        ("run = 'a'\ntimeout = »0", "above zero"),
        ("run = 'a'\ntimeout = »-1.5", "above zero"),
        ("run = 'a'\ncall = »'readonly'", "did you mean `read-only`?"),
        ("run = 'a'\nexpect_tools = »'a'", "expected a list"),
        ("run = 'a'\nignore = [»'biuld']", "did you mean `build"),
        ("run = 'a'\nenv = { 'é' = 'é', V = »3.10 }", "in quotes"),
        (
            "run = 'a'\nenv.V = ''\nunset = »['V']",
            "both `env` and `unset`",
        ),
        ("run = 'a'\nunset = »['V=1']", "name of a variable"),
        ("run = 'a'\nargs.t = »'{'", "JSON"),
        ("run = 'a'\nargs.t = »'[1]'", "are a table"),
        ("run = 'a'\nargs.t = »{ x = nan }", "cannot hold"),
        ("run = 'a'\nsdk_versions = [»'1.0']", "needs a Python"),
        ("dir = 'py'\nsdk_versions = [»'>=1']", "released version"),
        ("dir = 'py'\nsdk_versions = ['1', »'1']", "twice"),
        (
            "run = 'a'\nupstream = »'nsw'\n[upstream.nws]\nurl = 'http://a'",
            "[upstream.nsw] table",
        ),
        ("run = 'a'\nheaders = »{ A = 'b' }", "needs a `url`"),
        ("run = 'a'\nunix_socket = »'s'", "needs a `url`"),
        ("url = »'localhost:80/mcp'", "http://"),
        ("url = »'http://a:port'", "not a URL"),
        ("url = »'http://a:{port}'", "needs `run`"),
        ("run = 'a'\nurl = »'http://a:{port}'", "told its port"),
        (
            "url = 'http://a'\nheaders = { 'A B' = »'c' }",
            "header's name",
        ),
    ] {
        assert_refused(&format!("[[server]]\nname = 'a'\n{keys}"), cause);
    }
}

#[test]
fn a_target_with_no_way_to_start() {
    for (keys, cause) in [
        ("dir = 'plain'", "has no Python, TypeScript, "),
        ("dir = 'py'\nbuild = []", "leaves nothing to start"),
        ("dir = 'mixed'", "manifests for python and typescript"),
        ("dir = 'mixed'\nrun = 'go run .'", "choose one"),
    ] {
        assert_refused(&format!("\n»[[server]]\nname = 'a'\n{keys}"), cause);
    }
}

#[test]
fn the_keys_of_a_client() {
    for (keys, cause) in [
        ("run = »'a {srever}'", "where the mock server is"),
        ("»url = 'http://a'", "servers only"),
        ("»upstream = 'a'", "`chat` table"),
        ("chat = »{ stdin = 'a' }", "needs `upstream`"),
        ("chat.»expect_call = []", "did you mean `expect_calls`?"),
        (
            "chat.upstream = »'a'\n[upstream.a]\nurl = 'http://a'",
            "needs `fixtures`",
        ),
    ] {
        assert_refused(
            &format!("[[client]]\nname = 'a'\ndir = 'py'\n{keys}"),
            cause,
        );
    }
}

#[test]
fn the_keys_of_an_upstream() {
    for (text, cause) in [
        ("»[upstream.a]\nenv = 'A'", "needs `url`"),
        ("[upstream.a]\nurl = »'a.test'", "http://"),
        ("[upstream.a]\nurl = »'http://${A}'", "variables"),
        ("[upstream.a]\n»fixture = 'a'", "did you mean `fixtures`?"),
        (
            "[upstream.a]\nurl = 'http://a'\nhealth = »'up'",
            "starts with `/`",
        ),
        (
            "[upstream.a]\nurl = 'http://a'\nenv = »'$A'",
            "name of a variable",
        ),
        (
            "[upstream.a]\nurl = 'http://a'\nfixtures = »'go/go.mod'",
            "this is a file",
        ),
    ] {
        assert_refused(text, cause);
    }
}

#[test]
fn an_error_shows_no_value_from_the_environment() {
    let error = read("[[server]]\nname = 'a'\nurl = 'ftp://${TOKEN}'").unwrap_err();
    assert!(!error.to_string().contains("t0ps3cret"), "{error}");
}

#[test]
fn a_file_cut_anywhere_is_read_or_refused_at_a_line() {
    let text =
        "[[server]]\nname = \"é日\" # ü\nrun = '''\na\\\n'''\nenv = { A = \"\\u00e9${B:-é}\" }\n";
    for (end, _) in text.char_indices() {
        if let Err(error) = read(&text[..end]) {
            assert!(
                matches!(error, ConfigError::Invalid { line: 1..=7, .. }),
                "{error}"
            );
        }
    }
}
