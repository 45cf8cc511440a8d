use super::*;

fn secrets(name: &str, value: &str) -> Vec<String> {
    secrets_in([(name.to_owned(), value.to_owned())])
}

#[test]
fn names_are_judged_by_whole_words() {
    for name in [
        "API_KEY",
        "apiKey",
        "x-api-key",
        "GITHUB_PAT",
        "PGPASSWORD",
        "MYSQL_PWD",
        "TOKEN2",
        "SECRET_KEY_BASE",
    ] {
        assert_eq!(secrets(name, "hunter2"), ["hunter2"], "{name}");
    }
    for name in [
        "PATH",
        "PWD",
        "OLDPWD",
        "KEYBOARD",
        "MONKEY",
        "MAX_TOKENS",
        "GIT_AUTHOR_EMAIL",
        "SSH_AUTH_SOCK",
        "TOKEN_FILE",
        "",
    ] {
        assert_eq!(secrets(name, "hunter2"), [""; 0], "{name}");
    }
}

#[test]
fn values_that_would_garble_a_report_are_left_alone() {
    for value in [
        "",
        "1",
        "abc",
        "False",
        "disabled",
        env!("CARGO_MANIFEST_DIR"),
    ] {
        assert_eq!(secrets("API_KEY", value), [""; 0], "{value}");
    }
}

#[test]
fn credentials_are_found_in_commands() {
    let of = |line: &str| {
        secrets_of_command(&shlex::split(line).unwrap(), &|name| {
            (name == "W").then(|| "abc123".into())
        })
    };
    for line in [
        "env API_KEY=abc123 server",
        "server --token=abc123 main.py",
        "server --api-key abc123",
        "server --header 'X-Api-Key: abc123'",
        "server postgres://me:abc123@db/x",
        "sh -c 'API_KEY=abc123 server main.py'",
        "sh -c 'cd . && server --token abc123; echo finished'",
        "sh -c 'API_KEY=$W server --name $OTHER'",
        "bash -lc 'T=abc123; server --token \"${T}\"'",
        "sh -c 'server --token ${UNSET:-abc123}'",
        "server --at=http://localhost:{port}/mcp?key=abc123",
    ] {
        assert_eq!(of(line), ["abc123"], "{line}");
    }
    for line in [
        "run --no-token server.py",
        "run --skip-auth server.py",
        "run --token --verbose",
        "run --token-file tokens.txt",
        "run token server.py",
        "sh -c 'run --token $UNSET server.py'",
    ] {
        assert_eq!(of(line), [""; 0], "{line}");
    }
}

#[test]
fn credentials_are_found_in_urls_and_after_schemes() {
    assert_eq!(
        secrets("DB", "postgres://me:p%40ssw0rd@db/x"),
        ["p%40ssw0rd", "p@ssw0rd"]
    );
    assert_eq!(secrets("DB", "postgres://me:pw@db/x"), ["me:pw@"]);
    assert_eq!(
        secrets("API", "https://a.test/?page=123456&api_key=abc123"),
        ["abc123"]
    );
    assert_eq!(secrets("API", "https://me@a.test/path"), [""; 0]);
    assert_eq!(
        secrets("AUTH", "Bearer abc123"),
        ["Bearer abc123", "abc123"]
    );
}

#[test]
fn passwords_are_found_in_connection_strings_and_json() {
    let secret = "Zq8madeUpVal9x7Kp2";
    for form in [
        "mongodb://me:S@a.test:27017,b.test:27017/x",
        "https://S@git.example.test/x",
        "redis://:S@h:6379/0",
        "Server=db;User Id=sa;Password=S;Encrypt=true",
        "Driver={x};PWD={S}",
        "AccountName=a;AccountKey=S;EndpointSuffix=core.test",
        "host=db user=me password=S dbname=orders",
        "host=db password = 'S'",
        "cache.test:6380,password=S,ssl=True",
        "me:S@tcp(db:3306)/x",
        "jdbc:postgresql://db/x?user=me&password=S&ssl=true",
        "jdbc:sqlserver://db:1433;user=me;password=S",
        "jdbc:oracle:thin:me/S@db:1521/x",
        "https://a.test/?issue_key=ABC-123&pageToken=second&hmac=S",
        r#"{"X-Weather-Key": "S", "Accept": "text/plain"}"#,
        r#"[{"db": {"url": "postgres://me:S@db/x"}}]"#,
    ] {
        let value = compiled!(r"\bS\b").replace(form, secret);
        assert_eq!(secrets("PLAIN", &value), [secret], "{form}");
    }
    assert_eq!(secrets("DB", "mysql://me:abc/def@db/x"), ["abc/def"]);
    for plain in [
        "http://h:8080/users/@someone",
        "postgres://postgres@db/x",
        "a=1:b=2",
    ] {
        assert_eq!(secrets("PLAIN", plain), [""; 0], "{plain}");
    }
}

#[test]
fn arguments_are_judged_by_their_names() {
    let arguments = serde_json::json!({
        "login": [{"password": "first-secret"}], "session": "second-secret",
        "key": "greeting", "issue_key": "ABC-123", "pageToken": "second-page",
    });
    assert_eq!(
        secrets_of_arguments(&arguments),
        ["first-secret", "second-secret"]
    );
}

#[test]
fn a_dotenv_file_is_read_as_editors_save_it() {
    let folder = tempfile::tempdir().unwrap();
    let text =
        "\u{feff}A_KEY=first-key\r\nexport B_TOKEN = \"second-key\" # mine\r\nCITY=Sacramento";
    std::fs::write(folder.path().join(".env"), text).unwrap();
    assert_eq!(
        secrets_of_dotenv(folder.path()),
        ["first-key", "second-key"]
    );
}

#[test]
fn secrets_are_found_in_every_part_of_a_request() {
    let basic = format!("Basic {}", BASE64_STANDARD.encode("someone:from-basic"));
    let headers = [
        ("authorization", basic.as_str()),
        ("authorization", "Bearer undefined"),
        ("x-weather-key", "from-header"),
        ("cookie", "theme=dark; sid=from-cookie"),
        ("accept", "text/plain"),
    ];
    let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
    let redactor = crate::secrets::Redactor::new(secrets_of_request(
        &HeaderMap::from_iter(headers),
        "token=from-query&city=Sacramento",
        br#"{"login": {"password": "from-body"}}"#,
    ));
    assert_eq!(
        redactor.text("from-basic from-header from-cookie from-query from-body"),
        [crate::secrets::MASK; 5].join(" ")
    );
    let ordinary = "someone dark text/plain Sacramento undefined";
    assert_eq!(redactor.text(ordinary), ordinary);
}

#[test]
fn every_secrets_file_is_read_with_values_of_many_lines() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        (
            ".env",
            "A_KEY=\"unclosed\r\nB_KEY=\"-----BEGIN X-----\r\nhush-one\r\nhush-2==\r\n-----END X-----\"\r\n",
        ),
        (
            ".env.local",
            r#"PEM="-----BEGIN PRIVATE KEY-----\nhush-three\n-----END PRIVATE KEY-----""#,
        ),
        (
            ".dev.vars",
            "ACCOUNT='{\n \"private_key\": \"hush-four\",\n \"city\": \"Sacramento\"\n}'",
        ),
        (".envrc", "use flake\nexport A_TOKEN=hush-five"),
        (".env.example", "A_KEY=placeholder"),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let redactor = crate::secrets::Redactor::new(secrets_of_dotenv(folder.path()));
    let masked = redactor.text("hush-one hush-2== hush-three hush-four hush-five");
    assert!(!masked.contains("hush"), "{masked}");
    let ordinary = "placeholder Sacramento -----BEGIN X-----";
    assert_eq!(redactor.text(ordinary), ordinary);
}

#[test]
fn a_result_gives_away_its_tokens_and_not_its_keys() {
    let result = serde_json::json!({
        "structuredContent": {"access_token": "hush-one", "key": "ISSUE-12"},
        "content": [{"type": "text", "text": r#"{"user": {"password": "hush-two"}}"#}],
    });
    assert_eq!(secrets_of_result(&result), ["hush-one", "hush-two"]);
}

#[test]
fn a_private_key_with_escaped_lines_is_found_under_any_name() {
    let key = r"-----BEGIN PRIVATE KEY-----\nhush-one\r\nhush-two\n-----END PRIVATE KEY-----\n";
    let found = secrets_of_command(&[format!("APP_PEM={key}")], &|_| None);
    assert_eq!(found, [key, "hush-one", "hush-two"]);
}
