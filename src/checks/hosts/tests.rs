use std::fmt::Write;
use std::time::Duration;

use serde_json::json;

use super::*;

#[derive(Clone)]
struct Server {
    tools: Vec<Value>,
    opening: Value,
    pages: usize,
    result: Value,
    took: Duration,
    /// The rest of what a host would see.
    tried: Offer<'static>,
}

impl Server {
    fn healthy() -> Self {
        let input =
            json!({"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]});
        Self {
            tools: vec![json!({"name": "get", "description": "Gets.", "inputSchema": input})],
            opening: json!({"serverInfo": {"name": "tides", "title": "a-very-long-announced-title"}}),
            pages: 1,
            result: json!({"content": [{"type": "text", "text": "{\"a\": 1}"}], "structuredContent": {"a": 1}}),
            took: Duration::ZERO,
            tried: Offer {
                is_on_stdio: true,
                ..Offer::default()
            },
        }
    }

    fn with(key: &str, value: Value) -> Self {
        let mut server = Self::healthy();
        server.tools[0][key] = value;
        server
    }

    fn taking(property: Value) -> Self {
        Self::with("inputSchema", json!({"properties": {"a": property}}))
    }

    fn giving(result: Value) -> Self {
        Self {
            result,
            ..Self::healthy()
        }
    }

    fn offer(&self) -> Offer<'_> {
        let answer = Answer {
            tool: self.tools[0]["name"].as_str().unwrap(),
            result: &self.result,
            took: self.took,
        };
        Offer {
            opening: self.opening.clone(),
            tools: self.tools.iter().collect(),
            pages: self.pages,
            answers: vec![answer],
            ..self.tried.clone()
        }
    }

    fn judged(&self, named: &[Host]) -> (Vec<Finding>, BTreeMap<String, Status>) {
        judge(&self.offer(), named)
    }
}

fn image(label: &str) -> Value {
    json!({"content": [{"type": "image", "mimeType": label, "data": "iVBORw0KGgoAAAANSUhEUg=="}]})
}

/// A server that is `past` the limit of `demand` or, for 0, just within it.
fn strained(demand: demand::Demand, past: usize) -> Server {
    use demand::Demand::*;
    let long = |length: usize| json!("x".repeat(length + past));
    let either = |good: Value, bad: Value| if past == 0 { good } else { bad };
    let text = |text: Value| json!({"content": [{"type": "text", "text": text}]});
    let key = |key: Value| {
        Server::with(
            "inputSchema",
            json!({"properties": {key.as_str().unwrap(): {}}}),
        )
    };
    let seconds = |most| Duration::from_secs(most) + Duration::from_millis(past as u64);
    let mut server = Server::healthy();
    match demand {
        AnyFolder | FewVariables => server,
        Tolerates(_) => {
            server.tried.strict = vec![["other", "get"][past].into()];
            server
        }
        ServerName(extra) => {
            server.opening["serverInfo"]["name"] = either(json!(extra), json!("a b"));
            server
        }
        Opens(_) => {
            server.tried.refusal = (past > 0).then(String::new);
            server
        }
        StartSeconds(most) => {
            server.tried.start = seconds(most);
            server
        }
        CallSeconds(most) | SilentSeconds(most) => Server {
            took: seconds(most),
            ..server
        },
        InnerDescriptionLength(most) => Server::taking(json!({"description": long(most)})),
        ErrorLength(most) => {
            Server::giving(json!({"isError": true, "content": text(long(most))["content"]}))
        }
        NameLength(prefix, most) => {
            let prefix = prefix
                .replace("{server}", "tides")
                .replace("{title}", "a-very-long-a");
            Server::with("name", long(most - prefix.len()))
        }
        NameCharacters(extra) => Server::with(
            "name",
            either(
                json!(format!("a{extra}")),
                json!(if extra.contains('.') { "a/b" } else { "a.b" }),
            ),
        ),
        NoLeadingDigit => key(either(json!("a1"), json!("1a"))),
        NoEmptyDescription => Server::with("description", either(Value::Null, json!(""))),
        DescriptionLength(most) => Server::with("description", long(most)),
        Keys(_) => key(long(64)),
        NotAtRoot(words) if past == 0 => Server::taking(json!({words[0]: [{}]})),
        NotAtRoot(words) => Server::with("inputSchema", json!({words[0]: [{}]})),
        RootProperties => Server::with("inputSchema", either(json!({"properties": {}}), json!({}))),
        NoBooleanProperty => {
            Server::taking(either(json!({"properties": {"b": true}}), json!(true)))
        }
        Items { .. } => Server::taking(
            json!({"type": "array", either(json!("items"), json!("prefixItems")).as_str().unwrap(): []}),
        ),
        NoItemsList => Server::taking(json!({"items": either(json!({}), json!([{}]))})),
        NumericBounds => Server::taking(json!({"exclusiveMaximum": either(json!(1), json!(true))})),
        Without(words) if past == 0 => key(json!(words[0])),
        Without(words) => Server::taking(json!({words[0]: "a"})),
        NoNumericOption => Server::taking(json!({"enum": [either(json!("1"), json!(1))]})),
        NoEmptyOption => Server::taking(json!({"enum": [either(json!(" "), json!(""))]})),
        RequiredAreDeclared => Server::taking(
            json!({"type": "object", "properties": {"b": {}}, "required": [either(json!("b"), json!("c"))]}),
        ),
        SchemaBytes(most, _) => Server::with(
            "inputSchema",
            json!({"description": long(most - 18), "title": "unseen"}),
        ),
        NoDraft7Output => Server::with(
            "outputSchema",
            either(
                json!({}),
                json!({"$schema": "http://json-schema.org/draft-07/schema#"}),
            ),
        ),
        InstructionsLength(most) => Server {
            opening: json!({"instructions": long(most)}),
            ..Server::healthy()
        },
        Tools(most) => Server {
            tools: vec![Server::healthy().tools.remove(0); most + past],
            ..Server::healthy()
        },
        Pages(most) => Server {
            pages: most + past,
            ..Server::healthy()
        },
        TextLength(most, _) => Server::giving(text(long(most))),
        ResultBytes(most) | MessageBytes(most) => Server::giving(json!({"a": long(most - 8)})),
        ImageType => Server::giving(either(image("image/png"), image("image/jpeg"))),
        Content => Server::giving(either(
            json!({"content": []}),
            json!({"content": [], "structuredContent": {}}),
        )),
        TextAddsNothing => {
            let mut result = text(either(json!("High \"tide\""), json!("Beware")));
            result["structuredContent"] = json!({"result": "High \"tide\""});
            Server::giving(result)
        }
    }
}

#[test]
fn each_rule_fires_past_its_limit_and_not_at_it() {
    let is_of_a_start =
        |rule: &&Rule| matches!(rule.demand, Demand::AnyFolder | Demand::FewVariables);
    for rule in RULES.iter().filter(|rule| !is_of_a_start(rule)) {
        let (advice, source) = (rule.demand.advice(), rule.source());
        for (past, named) in [(0, &[rule.host][..]), (1, &[rule.host]), (1, &[])] {
            let mut server = strained(rule.demand, past);
            server.tried.is_on_stdio = rule.holds_on(true);
            let tool = &server.tools[0];
            let offer = server.offer();
            let parts = [
                Part::Server,
                Part::Tool(tool, schema::subschemas(&tool["inputSchema"])),
                Part::Result(tool, &offer.answers[0]),
            ];
            let fires = parts
                .iter()
                .any(|part| !rule.demand.breaches(&offer, part).is_empty());
            assert_eq!(fires, past == 1, "{}: {advice}", rule.host);
            if !fires {
                continue;
            }
            let (findings, verdicts) = server.judged(named);
            if named.is_empty() {
                assert!(findings.iter().all(|it| it.status == Status::Warn));
                let is_cited = findings.iter().any(|it| it.detail.contains(&source));
                let is_valid = breaches::is_valid_name(tool["name"].as_str().unwrap());
                assert!(
                    is_cited || !rule.by_default || !is_valid,
                    "{}: {advice}",
                    rule.host
                );
            } else {
                assert!(
                    verdicts[&rule.host.to_string()] >= rule.status(),
                    "{advice}"
                );
            }
        }
    }
}

#[test]
fn a_healthy_server_suits_every_host() {
    let (findings, verdicts) = Server::healthy().judged(&[Host::All]);
    assert_eq!(findings, []);
    assert!(verdicts.len() == 12 && verdicts.values().all(|it| *it == Status::Pass));
}

#[test]
fn what_healthy_sdk_servers_do_waits_for_a_named_host() {
    for (server, host) in [
        (
            Server::with("inputSchema", json!({"type": "object"})),
            Host::OpenaiApi,
        ),
        (
            Server::taking(json!({"exclusiveMinimum": 0, "propertyNames": {}})),
            Host::GeminiApi,
        ),
        (
            strained(demand::Demand::NoDraft7Output, 1),
            Host::ClaudeDesktop,
        ),
        (Server::with("name", json!("a".repeat(60))), Host::GeminiCli),
        (
            Server {
                pages: 2,
                ..Server::healthy()
            },
            Host::Codex,
        ),
    ] {
        assert_eq!(server.judged(&[]), (vec![], BTreeMap::new()));
        assert_eq!(
            server.judged(&[host]).1,
            [(host.to_string(), Status::Warn)].into()
        );
    }
}

#[test]
fn a_loss_fails_unless_only_a_report_tells_of_it_and_a_rewrite_warns() {
    let server = Server::with("name", json!("a".repeat(70)));
    let named = [
        Host::ClaudeCode,
        Host::ClaudeDesktop,
        Host::OpenaiApi,
        Host::Vscode,
    ];
    let (findings, verdicts) = server.judged(&named);
    let statuses: Vec<_> = verdicts.into_values().collect();
    assert_eq!(
        statuses,
        [Status::Pass, Status::Warn, Status::Fail, Status::Warn]
    );
    assert_eq!((findings.len(), findings[0].status), (1, Status::Fail));
    assert_eq!(
        findings[0].message,
        "$.name has 70 characters, so OpenAI's API or Bedrock fails the whole request, and Claude Desktop \
         refuses the server, and VS Code renames the tool; keep a tool's name to 64 characters"
    );
}

#[test]
fn bare_arrays_and_root_combinators_are_located() {
    let input = json!({"anyOf": [{}], "properties": {"a": {"oneOf": [{"type": ["array", "null"]}]},
        "b": {"type": "array", "items": {}}, "d": {"default": {"type": "array"}}}, "$defs": {"e": {"type": "array"}}});
    let (findings, verdicts) = Server::with("inputSchema", input).judged(&[]);
    let starts: Vec<_> = findings
        .iter()
        .map(|it| it.message.split(',').next().unwrap())
        .collect();
    assert_eq!(
        starts,
        [
            "$.inputSchema.anyOf is at the root",
            "$.inputSchema.properties.a.oneOf[0] is an array without `items`"
        ]
    );
    assert!(
        findings[1]
            .detail
            .starts_with("also $.inputSchema.$defs.e ")
    );
    assert!(!findings[1].message.contains("VS Code") && verdicts.is_empty());
}

#[test]
fn a_warning_on_many_tools_is_one_finding() {
    let tool = |n| {
        Server::with("name", json!(format!("tides.get{n}")))
            .tools
            .remove(0)
    };
    let server = Server {
        tools: (0..9).map(tool).collect(),
        ..Server::healthy()
    };
    let (findings, _) = server.judged(&[]);
    assert!(findings.len() == 1 && findings[0].detail.contains("8 more tools: tides.get1, "));
    assert_eq!(server.judged(&[Host::Bedrock]).0.len(), 9);
}

#[test]
fn a_name_that_the_specification_refuses_is_left_to_its_own_check() {
    let server = Server::with("name", json!("look up"));
    assert_eq!(server.judged(&[]).0, []);
    assert_eq!(server.judged(&[Host::Bedrock]).0.len(), 1);
}

#[test]
fn a_tool_may_raise_the_limit_on_its_results() {
    let mut server = strained(demand::Demand::TextLength(50_000, demand::Text::Whole), 1);
    server.tools[0]["_meta"] = json!({"anthropic/maxResultSizeChars": 60_000});
    assert_eq!(server.judged(&[Host::ClaudeCode]).0, []);
    let mut server = strained(Demand::TextLength(500_000, demand::Text::Whole), 1);
    server.tools[0]["_meta"] = json!({"anthropic/maxResultSizeChars": 900_000});
    assert_eq!(server.judged(&[Host::ClaudeCode]).0.len(), 1);
}

#[test]
fn hosts_differ_in_which_text_they_count() {
    let blocks = |size: usize| {
        let block = json!({"type": "text", "text": "x".repeat(size)});
        Server::giving(json!({"content": [block, block]}))
    };
    assert_eq!(blocks(8_000).judged(&[Host::Vscode]).0, []);
    assert_eq!(blocks(41_000).judged(&[Host::GeminiCli]).0, []);
    assert_eq!(blocks(26_000).judged(&[Host::ClaudeCode]).0.len(), 1);
}

#[test]
fn a_limit_holds_only_on_its_transport_and_progress_ends_a_silence() {
    let mut large = strained(Demand::MessageBytes(10 << 20), 1);
    large.tried.is_on_stdio = false;
    assert_eq!(large.judged(&[Host::TypescriptSdk]).0, []);
    let mut slow = strained(Demand::SilentSeconds(1_800), 1);
    slow.tried.reports_progress = true;
    assert_eq!(slow.judged(&[Host::ClaudeCode]).0, []);
}

#[test]
fn a_page_of_tools_is_a_message_too() {
    let mut server = Server::with("title", json!("x".repeat(11 << 20)));
    assert_eq!(server.judged(&[Host::TypescriptSdk]).0.len(), 1);
    server.pages = 2;
    assert_eq!(server.judged(&[Host::TypescriptSdk]).0, []);
}

#[test]
fn the_hosts_page_is_current() {
    const MARK: &str = "<!-- The rest is made from src/checks/hosts/rules.rs by `UPDATE_DOCS=1 cargo test hosts_page`. -->\n";
    let file = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/reference/hosts.md");
    let saved = std::fs::read_to_string(&file).unwrap();
    let mut page = format!(
        "{}{MARK}\nThe rules are those of {DATE}.\n",
        saved.split(MARK).next().unwrap()
    );
    for host in Host::each_of(&[Host::All]) {
        let head =
            "| Rule | Or else the host | By default | If named | Source |\n|---|---|---|---|---|";
        writeln!(
            page,
            "\n## {}\n\nIts name is `{host}`.\n\n{head}",
            host.title()
        )
        .unwrap();
        for rule in RULES.iter().filter(|rule| rule.host == host) {
            let (advice, outcome, source) = (rule.demand.advice(), rule.outcome(), rule.source());
            let on = match rule.only_on {
                Some(rules::Transport::Stdio) => "on stdio, ",
                Some(rules::Transport::Http) => "over HTTP, ",
                None => "",
            };
            let (usual, named) = (
                if rule.by_default { "warn" } else { "" },
                rule.status().as_str(),
            );
            writeln!(
                page,
                "| {on}{advice} | {outcome} | {usual} | {named} | {source} |"
            )
            .unwrap();
        }
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(file, page).unwrap();
    }
    assert!(
        saved == page,
        "docs/reference/hosts.md is stale: run `UPDATE_DOCS=1 cargo test hosts_page`"
    );
}
