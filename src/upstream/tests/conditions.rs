//! Fixtures that ask for a body or headers.

use super::*;

fn asking(conditions: Value, text: &str) -> Value {
    let mut request = json!({"method": "POST", "path": "/q"});
    request
        .as_object_mut()
        .unwrap()
        .extend(conditions.as_object().unwrap().clone());
    json!({"request": request, "responses": [{"text": text}]})
}

async fn post(upstreams: &Upstreams, kind: &str, body: impl ToString) -> String {
    let request = upstreams
        .request(http::Method::POST, "/q")
        .header("content-type", kind);
    request
        .body(body.to_string())
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap()
}

const JSON: &str = "application/json";

#[tokio::test]
async fn the_most_specific_fixture_wins() {
    let folder = folder_of(&[
        asking(json!({}), "any"),
        asking(json!({"json": {"a": 1}}), "a"),
        asking(json!({"json": {"a": 1, "b": [{"c": "x"}]}}), "ab"),
        asking(json!({"json": {"a": 1, "b": "REDACTED"}}), "a*"),
        asking(json!({"form": {"n": 2}}), "form"),
        asking(
            json!({"headers": {"Content-Type": "text/REDACTED"}}),
            "text",
        ),
    ]);
    let upstreams = start(declare("https://a.test", folder.path()), Mode::StandIn).await;
    let part = "--x\r\nContent-Disposition: form-data; name=\"n\"\r\n\r\n2\r\n--x--\r\n";
    for (kind, body, expected) in [
        (JSON, r#"{"z": 0, "a": 1.0}"#, "a"),
        (JSON, r#"{"a": 1, "b": [{"c": "x", "d": 2}]}"#, "ab"),
        (JSON, r#"{"a": 1, "b": [{"c": "x"}, {"c": "x"}]}"#, "a*"),
        (JSON, r#"{"a": "1"}"#, "any"),
        (JSON, "{", "any"),
        ("application/x-www-form-urlencoded", "m=1&n=2", "form"),
        ("multipart/form-data; boundary=x", part, "form"),
        ("text/csv", "n=2", "text"),
    ] {
        assert_eq!(post(&upstreams, kind, body).await, expected, "{body}");
    }
}

#[tokio::test]
async fn a_miss_is_shown_beside_the_nearest_fixture() {
    let folder = folder_of(&[
        fixture("/other", ""),
        asking(json!({"json": {"query": "tide"}}), ""),
    ]);
    let upstreams = start(declare("https://a.test", folder.path()), Mode::StandIn).await;
    post(&upstreams, JSON, json!({"q": "tide"})).await;
    upstreams.text("/othre").await;
    let near = |file: &str, difference: &str, is_other_body| {
        Some(Objection::NearFixture {
            file: file.into(),
            differences: vec![difference.into()],
            is_other_body,
        })
    };
    assert_eq!(
        Vec::from_iter(
            upstreams
                .since(0)
                .into_iter()
                .map(|it| it.matching.objection)
        ),
        [
            near(
                "1.json",
                "json $.query: expected \"tide\", got nothing (it also sent `q`)",
                true
            ),
            near("0.json", "expected GET /other, got GET /othre", false),
        ]
    );
}

async fn echoing() -> Origin {
    origin(|request| {
        let body: Value = serde_json::from_slice(request.body()).unwrap();
        answer(200, &[], body["variables"]["n"].to_string())
    })
    .await
}

#[tokio::test]
async fn a_recording_keeps_what_tells_requests_apart_and_no_secret() {
    let origin = echoing().await;
    for query in ["query Q($n: Int) { a(n: $n) }", "plain words"] {
        let folder = folder_of(&[]);
        let body = |n: u32, run: u32| {
            json!({
                "query": query,
                "variables": {"n": n, "password": format!("hush-{run}-{n}"), "at": format!("2025-01-1{run}T12:00:0{n}Z")},
                "nonce": format!("{run}{n}"),
            })
        };
        // The second run must find the files of the first.
        for run in [1, 2] {
            let upstreams = start(declare(&origin.url, folder.path()), Mode::Record).await;
            for n in [1, 2] {
                post(&upstreams, JSON, body(n, run)).await;
            }
            for file in upstreams.save_recording().unwrap().files {
                assert!(!std::fs::read_to_string(file).unwrap().contains("hush"));
            }
            assert_eq!(folder.path().read_dir().unwrap().count(), 2);
        }
        let upstreams = start(declare(&origin.url, folder.path()), Mode::StandIn).await;
        for (n, expected) in [(2, "2"), (1, "1"), (3, "no fixture")] {
            assert!(
                post(&upstreams, JSON, body(n, 3)).await.contains(expected),
                "{query} {n}"
            );
        }
    }
}

#[tokio::test]
async fn graphql_requests_that_were_recorded_apart_do_not_replace_each_other() {
    let (origin, folder) = (echoing().await, folder_of(&[]));
    let body = |n: u32| json!({"query": "{ a }", "variables": {"n": n}});
    for n in [1, 2] {
        let upstreams = start(declare(&origin.url, folder.path()), Mode::Record).await;
        post(&upstreams, JSON, body(n)).await;
        upstreams.save_recording().unwrap();
    }
    let upstreams = start(declare(&origin.url, folder.path()), Mode::StandIn).await;
    assert_eq!(post(&upstreams, JSON, body(1)).await, "1");
    assert_eq!(post(&upstreams, JSON, body(2)).await, "2");
}
