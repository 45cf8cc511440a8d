//! `init --from`, on synthetic host configs.

use serde_json::{Value, json};

use crate::init::init;
use crate::support::{Project, run};

fn import(text: &str) -> (Value, String) {
    let project = Project::with(&[("host.json", text), ("Cargo.toml", ""), ("sub/x", "")]);
    let (config, said) = init(&project, &["--from", "host.json"]);
    let listed = run(&mut project.command(&["list", "--format=json"])).report();
    assert!(
        listed
            .as_array()
            .unwrap()
            .iter()
            .all(|target| target["lang"].is_null())
    );
    (config, said + &project.read("smoke.toml"))
}

#[test]
fn a_hosts_servers_are_imported_read_only_and_unbuilt() {
    let (config, said) = import(
        "\u{feff}{\r\n// mine\r\n\"servers\": {
          \"My Files\": {\"command\": \"npx\", \"args\": [\"-y\", \"@x/files@1.2.3\", \"${workspaceFolder}/a b\", \"a && b\", 3],
                       \"env\": {\"PORT\": 80, \"TOKEN\": \"${input:gh-token}\", \"A\": \"${env:B}\", \"C\": null},},
          \"line\": {\"command\": \"uvx tool '${odd.one}'\", \"cwd\": \"${workspaceFolder}/sub\"},
          \"remote\": {\"type\": \"http\", \"url\": \"https://a.test/mcp\", \"headers\": {\"Authorization\": \"Bearer ${env:T}\"}},
          \"off\": {\"command\": \"a\", \"disabled\": true},
          \"lost\": {\"command\": \"a\", \"cwd\": \"gone\"},
          \"odd\": 3,
        }}",
    );
    let expected = json!([
        {"name": "My-Files", "build": [], "run": ["npx", "-y", "@x/files@1.2.3", "./a b", "a && b", "3"],
         "env": {"PORT": "80", "TOKEN": "${GH_TOKEN}", "A": "${B}"}, "call": "read-only"},
        {"name": "line", "dir": "sub", "build": [], "run": ["uvx", "tool", "$${odd.one}"], "call": "read-only"},
        {"name": "remote", "url": "https://a.test/mcp", "headers": {"Authorization": "Bearer ${T}"}, "call": "read-only"},
    ]);
    assert_eq!(config["server"], expected);
    for reason in [
        "off: it is disabled",
        "lost: `gone` does not exist",
        "odd: it has neither",
    ] {
        assert!(said.contains(reason), "{said}");
    }
}

#[test]
fn no_secret_is_copied_wherever_it_stands() {
    let random = "q7Zk2Lm9Xw4Rt8Yb1Nc5";
    let host = json!({"mcpServers": {
        "a": {"command": "a", "env": {
            "API_KEY": "hush1", "DB": "postgres://me:hush@db/x", "CONN": "Server=x;Pwd=hush",
            "HEADERS": "{\"X\": \"hush\"}", "OPAQUE": random, "MY_TOKEN": "${UNSET:-hush}", "LEVEL": "debug",
        }},
        "b": {"command": "b", "env": {"API_KEY": "hush2"}, "args": [
            "--api-key", "hush3", "--token=hush", "-e", "PASSWORD=hush", "--header", "X-Id: hush",
            "redis://:hush@h", "{\"apiKey\":\"hush\"}", "tool --secret hush", "sk-hush", random,
            format!("{random}=="), "-p", "hush", "-u", "me:hush", "--no-auth", "--verbose", "-e", "GITHUB_TOKEN",
        ]},
        "c": {"url": "https://a.test/mcp?api_key=hush", "headers": {"Authorization": "Bearer hush", "X-Id": "hush"}},
        "d": {"serverUrl": format!("https://a.test/s/{random}/mcp")},
        "e": {"command": "e --password hush"},
    }});
    let (config, everything) = import(&host.to_string());
    assert!(!everything.to_lowercase().contains("hush"), "{everything}");
    assert!(
        !everything.to_lowercase().contains(&random.to_lowercase()),
        "{everything}"
    );
    let [a, b, c, _, _] = config["server"].as_array().unwrap().as_slice() else {
        panic!("{everything}")
    };
    assert_eq!(
        [
            &a["env"]["API_KEY"],
            &b["env"]["API_KEY"],
            &a["env"]["LEVEL"]
        ],
        ["${API_KEY}", "${API_KEY_2}", "debug"]
    );
    assert_eq!(
        [&a["env"]["CONN"], &a["env"]["DB"]],
        ["${CONN_SECRET}", "${DB}"]
    );
    let run = b["run"].as_array().unwrap();
    assert_eq!(
        run[1..4],
        ["--api-key", "${B_API_KEY}", "--token=${B_TOKEN}"]
    );
    assert_eq!(
        run[run.len() - 4..],
        ["--no-auth", "--verbose", "-e", "GITHUB_TOKEN"]
    );
    assert_eq!(c["headers"]["Authorization"], "Bearer ${C_TOKEN}");
    assert!(
        everything.contains("C_TOKEN: header Authorization of c, after `Bearer`"),
        "{everything}"
    );
}

#[test]
fn a_file_that_is_no_hosts_config_is_refused() {
    for (text, cause) in [
        ("{\n\"mcpServers\": {\"a\": \"hush", "line 2"),
        ("[]", "no servers"),
        ("", "no servers"),
    ] {
        let project = Project::with(&[("host.json", text)]);
        let refused = project.run(&["init", "--from", "host.json"]);
        assert!(
            refused.code == 2 && refused.stderr.contains(cause) && !refused.stderr.contains("hush"),
            "{refused:#?}"
        );
        assert!(!project.path("smoke.toml").exists());
    }
}

#[test]
fn a_port_or_a_package_after_a_short_flag_is_no_password() {
    let words = ["-p", "tool", "start", "-p", "8080:80", "-p", "./data"];
    let host = json!({"mcpServers": {"a": {"command": "npx", "args": words}}});
    let (config, _) = import(&host.to_string());
    assert_eq!(
        config["server"][0]["run"],
        format!("npx {}", words.join(" "))
    );
}
