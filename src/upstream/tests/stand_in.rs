use super::*;

const REAL: &str = "https://api.example.test";

async fn serving(fixtures: &[Value]) -> Upstreams {
    start(declare(REAL, folder_of(fixtures).path()), Mode::StandIn).await
}

async fn refusal(upstream: Upstream, mode: Option<Mode>) -> String {
    let started = Upstreams::start(&[upstream], mode, LIMIT, &Redactor::default(), false).await;
    started.err().expect("it is refused").to_string()
}

#[tokio::test]
async fn no_upstream_changes_nothing() {
    let upstreams = Upstreams::start(&[], Some(Mode::StandIn), LIMIT, &Redactor::default(), false)
        .await
        .unwrap();
    assert_eq!(
        upstreams.apply(CommandSpec::default()),
        CommandSpec::default()
    );
    assert!(!upstreams.has_stand_in());
}

#[tokio::test]
async fn matches_on_method_path_and_query() {
    let request = json!({"method": "get", "path": "/a b", "query": {"n": 1, "k": ["x y", "z"]}});
    let upstreams = serving(&[json!({"request": request, "responses": [{"json": null}]})]).await;
    assert_eq!(upstreams.text("/%61%20b?k=z&n=1&k=x+y").await, "null");

    let mark = upstreams.mark();
    upstreams.text("/a%20b?k=z&n=1&api_key=hunter2").await;
    let post = upstreams.request(http::Method::POST, "/a%20b?k=z&n=1&k=x+y");
    assert_eq!(post.body("sent").send().await.unwrap().status(), 404);
    let missed = upstreams.since(mark);
    assert_eq!(missed[0].request, "GET /a%20b?api_key=REDACTED&k=z&n=1");
    assert_eq!(missed[1].body, "sent");
    assert_eq!(
        upstreams.outcomes(),
        [
            Outcome::Answered(200),
            Outcome::NoFixture,
            Outcome::NoFixture
        ]
    );
}

#[tokio::test]
async fn a_sequence_repeats_its_last_response_until_rewound() {
    let responses = json!([{"status": 202, "text": "1"}, {"base64": "Mg=="}]);
    let request = json!({"method": "GET", "path": "/job"});
    let upstreams = serving(&[json!({"request": request, "responses": responses})]).await;
    for expected in ["1", "2", "2"] {
        assert_eq!(upstreams.text("/job").await, expected);
    }
    upstreams.rewind();
    assert_eq!(upstreams.get("/job").await.unwrap().status(), 202);
}

#[tokio::test]
async fn links_to_the_real_origin_lead_back() {
    let strangers = format!("{REAL}.evil.test/ {REAL}:8443/ {REAL}s/ {REAL}@x.test/");
    let text = format!(r"{REAL}/v1/a https:\/\/api.example.test\/b {REAL}:443 {strangers} {REAL}.");
    let response = json!({"headers": {"Link": format!("<{REAL}/v1/b>; rel=next")}, "text": text});
    let request = json!({"method": "GET", "path": "/v1/a"});
    let passed_on =
        json!({"method": "GET", "path": "/v1/b", "query": {"from": format!("{REAL}/v1")}});
    let folder = folder_of(&[
        json!({"request": request, "responses": [response]}),
        json!({"request": passed_on, "responses": [{"text": "found"}]}),
    ]);
    let upstreams = start(declare(&format!("{REAL}/v1"), folder.path()), Mode::StandIn).await;
    let base = upstreams.base();
    let local = base.strip_suffix("/v1").unwrap();

    let response = upstreams.get("/a").await.unwrap();
    assert_eq!(
        response.headers()["link"],
        format!("<{local}/v1/b>; rel=next")
    );
    assert_eq!(
        response.text().await.unwrap(),
        format!(
            r"{local}/v1/a {}\/b {local} {strangers} {local}.",
            local.replace('/', r"\/")
        )
    );
    assert_eq!(upstreams.text(&format!("/b?from={base}")).await, "found");
}

#[tokio::test]
async fn a_fault_replaces_the_fixtures_while_it_lasts() {
    let upstreams = serving(&[fixture("/a", "fine")]).await;
    let mut met = Vec::new();
    for fault in Fault::ALL {
        upstreams.inject_fault(Some(fault));
        let response = upstreams.get("/a").await;
        met.push(response.ok().map(|it| it.status().as_u16()));
    }
    assert_eq!(met, [Some(503), Some(429), None, Some(200)]);
    assert!(upstreams.text("/a").await.starts_with("<html>"));
    assert_eq!(upstreams.outcomes(), vec![Outcome::InjectedFault; 5]);
    upstreams.inject_fault(None);
    assert_eq!(upstreams.text("/a").await, "fine");
}

#[tokio::test]
async fn a_bad_fixture_is_named_with_its_fault() {
    let get = json!({"method": "GET", "path": "/a"});
    let with = |response: Value| json!({"request": get, "responses": [response]}).to_string();
    let cases = [
        ("{\"request\": ".to_owned(), "line 1"),
        (with(json!({"body": "x"})), "unknown field `body`"),
        (
            with(json!({"text": "x", "json": 1})),
            "responses[0]: give only one",
        ),
        (with(json!({"status": 99})), "status 99"),
        (with(json!({"base64": "?"})), "not base64"),
        (
            with(json!({"headers": {"a": "b\r\nc: d"}})),
            "not valid in HTTP",
        ),
        (
            json!({"request": get, "responses": []}).to_string(),
            "`responses` is empty",
        ),
        (fixture("a", "").to_string(), "must start with `/`"),
        (fixture("/a?b=1", "").to_string(), "belongs in `query`"),
        (fixture("/%67ood", "").to_string(), "both answer GET /good"),
    ];
    for (content, fault) in cases {
        let folder = folder_of(&[fixture("/good", "")]);
        std::fs::write(folder.path().join("bad.json"), content).unwrap();
        let error = refusal(declare(REAL, folder.path()), None).await;
        assert!(
            error.contains("bad.json") && error.contains(fault),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_fixture_saved_on_windows_reads_the_same() {
    let folder = folder_of(&[]);
    let content = format!("\u{feff}{:#}", fixture("/a", "fine")).replace('\n', "\r\n");
    std::fs::write(folder.path().join("My Fixture.JSON"), content).unwrap();
    std::fs::write(folder.path().join("._My Fixture.JSON"), [0, 255]).unwrap();
    std::fs::write(folder.path().join("README.md"), "notes").unwrap();
    let upstreams = start(declare(REAL, folder.path()), Mode::StandIn).await;
    assert_eq!(upstreams.text("/a").await, "fine");
}

#[tokio::test]
async fn the_mode_follows_the_fixtures_unless_it_is_given() {
    let (full, empty) = (folder_of(&[fixture("/a", "")]), folder_of(&[]));
    for (folder, stands_in) in [(full.path(), true), (&empty.path().join("new"), false)] {
        let upstreams = Upstreams::start(
            &[declare(REAL, folder)],
            None,
            LIMIT,
            &Redactor::default(),
            false,
        )
        .await;
        assert_eq!(upstreams.unwrap().has_stand_in(), stands_in);
    }
    let mut upstream = declare(REAL, empty.path());
    let error = refusal(upstream.clone(), Some(Mode::StandIn)).await;
    assert!(error.contains("--upstream record"), "{error}");
    upstream.fixtures = None;
    let error = refusal(upstream, Some(Mode::Record)).await;
    assert!(error.contains("no `fixtures` folder"), "{error}");
}

#[tokio::test]
async fn the_machines_own_proxy_is_kept_away_from_loopback() {
    let upstreams = serving(&[fixture("/a", "")]).await;
    for (own, expected) in [("corp.test", "corp.test,127.0.0.1"), ("*", "*")] {
        let command = CommandSpec::default().with_env("NO_PROXY", own);
        let command = upstreams.apply(command.with_env("no_proxy", ""));
        assert_eq!(command.var("NO_PROXY").unwrap(), expected);
        assert_eq!(command.var("no_proxy").unwrap(), expected);
    }
}

#[tokio::test]
async fn it_stops_on_drop() {
    let upstreams = serving(&[fixture("/a", "")]).await;
    let request = upstreams.request(http::Method::GET, "/a");
    drop(upstreams);
    assert!(request.send().await.is_err());
}
