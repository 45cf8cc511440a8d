use std::collections::BTreeMap;
use std::io::Write;
use std::sync::atomic::AtomicUsize;

use super::*;

const JSON: (&str, &str) = ("content-type", "application/json");

fn files(folder: &TempDir) -> BTreeMap<String, String> {
    let paths = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let read = paths.map(|path| {
        let name = path.file_name().unwrap().to_string_lossy().into_owned();
        (name, std::fs::read_to_string(path).unwrap())
    });
    read.collect()
}

fn only_fixture(folder: &TempDir) -> Value {
    let files = files(folder);
    assert_eq!(files.len(), 1, "{files:?}");
    serde_json::from_str(files.values().next().unwrap()).unwrap()
}

async fn record(origin: &Origin, folder: &TempDir, targets: &[&str]) -> Upstreams {
    let upstreams = start(declare(&origin.url, folder.path()), Mode::Record).await;
    for target in targets {
        let _ = upstreams.get(target).await;
    }
    upstreams
}

async fn counting(handler: impl Fn(usize) -> Answer + Send + Sync + 'static) -> Origin {
    let turn = AtomicUsize::new(0);
    origin(move |_| handler(turn.fetch_add(1, Ordering::Relaxed))).await
}

#[tokio::test]
async fn the_same_traffic_gives_the_same_readable_bytes() {
    let origin = counting(|turn| {
        let noise = format!("noise-{turn}");
        let headers = [
            JSON,
            ("content-encoding", "gzip"),
            ("x-total-count", "1"),
            ("x-request-id", &noise),
            ("x-request-count", &noise),
            ("set-cookie", &noise),
        ];
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(br#"{"z":1.0,"a":null}"#).unwrap();
        answer(200, &headers, packed.finish().unwrap())
    })
    .await;
    let (first, second) = (folder_of(&[]), folder_of(&[]));
    let upstreams = record(&origin, &first, &["/a?y=2&x=1&y=3", "/a?x=1&y=2&y=3"]).await;
    assert!(files(&first).is_empty());
    upstreams.save_recording().unwrap();
    record(&origin, &second, &["/a?y=3&y=2&x=1"])
        .await
        .save_recording()
        .unwrap();

    assert_eq!(files(&first), files(&second));
    let expected = json!({
        "request": {"method": "GET", "path": "/a", "query": {"x": "1", "y": ["2", "3"]}},
        "responses": [{
            "status": 200,
            "headers": {"content-type": "application/json", "x-total-count": "1"},
            "json": {"z": 1.0, "a": null},
        }],
    });
    let (name, content) = files(&first).pop_first().unwrap();
    assert!(name.starts_with("get-a-x-1-y-2-y-3-"), "{name}");
    assert_eq!(content, format!("{expected:#}\n"));
}

#[tokio::test]
async fn every_kind_of_body_and_path_replays_as_it_came() {
    let deep = "[".repeat(126) + &"]".repeat(126);
    let long = format!("/{}", "é".repeat(300));
    let bodies: BTreeMap<&str, &[u8]> = BTreeMap::from([
        ("/a", &b"[123456789012345678901234567890]"[..]),
        ("/A", deep.as_bytes()),
        ("/a/", b"not json\r\n"),
        ("/..%2F..%2Fa", b"\xff\x00"),
        ("/100%25", b"null"),
        (&long, b""),
    ]);
    let in_order: Vec<_> = bodies.values().map(|body| body.to_vec()).collect();
    let origin = counting(move |turn| answer(200, &[JSON], in_order[turn].clone())).await;
    let folder = folder_of(&[]);
    let targets: Vec<_> = bodies.keys().copied().collect();
    record(&origin, &folder, &targets)
        .await
        .save_recording()
        .unwrap();
    assert_eq!(files(&folder).len(), bodies.len());

    let upstreams = start(declare(&origin.url, folder.path()), Mode::StandIn).await;
    for (target, body) in bodies {
        assert_eq!(
            upstreams.get(target).await.unwrap().bytes().await.unwrap(),
            body,
            "{target}"
        );
    }
}

#[tokio::test]
async fn no_credential_is_saved_and_any_other_replays() {
    let origin = origin(|request| {
        let echo = json!({
            "url": request.uri().to_string(),
            "headers": format!("{:?}", request.headers()),
            "body": String::from_utf8_lossy(request.body()),
            "access_token": "hush-issued",
            "session": "hush-cookie",
        });
        let link = format!("<{}>", request.uri());
        let headers = [
            JSON,
            ("link", &link),
            ("set-cookie", "sid=hush-cookie; Path=/"),
        ];
        answer(200, &headers, echo.to_string())
    })
    .await;
    let folder = folder_of(&[]);
    let declared = [declare(&origin.url, folder.path())];
    let secrets = Redactor::new(vec!["hush:path".to_owned()]);
    let upstreams = Upstreams::start(&declared, Some(Mode::Record), LIMIT, &secrets, false)
        .await
        .unwrap();
    let request = upstreams
        .request(
            http::Method::POST,
            "/bothush%3Apath/me?appid=hush%2Fquery&q=rain",
        )
        .bearer_auth("hush-bearer")
        .header("x-goog-api-key", "hush-header")
        .body(r#"{"client_secret": "hush-body"}"#);
    let relayed = request.send().await.unwrap().text().await.unwrap();
    assert!(relayed.contains("hush-issued"));
    upstreams.save_recording().unwrap();
    let saved = format!("{:?} {}", files(&folder), upstreams.since(0)[0].request);
    assert!(!saved.contains("hush") && saved.contains("rain"), "{saved}");

    let upstreams = start(declared[0].clone(), Mode::StandIn).await;
    for (target, status) in [
        ("/botother/me?q=rain&appid=", 200),
        ("/botother/me?q=sun&appid=", 404),
    ] {
        let response = upstreams.request(http::Method::POST, target).send().await;
        assert_eq!(response.unwrap().status(), status);
    }
}

#[tokio::test]
async fn a_sequence_is_kept_from_one_pass_and_without_its_outages() {
    let origin =
        counting(|turn| answer(if turn == 1 { 429 } else { 200 }, &[], turn.to_string())).await;
    let folder = folder_of(&[]);
    let upstreams = record(&origin, &folder, &["/job"; 3]).await;
    upstreams.rewind();
    upstreams.text("/job").await;
    upstreams.text("/job").await;
    upstreams.save_recording().unwrap();
    assert_eq!(
        only_fixture(&folder)["responses"],
        json!([{"status": 200, "text": "0"}, {"status": 200, "text": "2"}])
    );
}

#[tokio::test]
async fn an_outage_or_a_missing_key_leaves_the_old_fixture() {
    let cases: [&[u16]; 10] = [
        &[503],
        &[429],
        &[0],
        &[200, 500],
        &[401],
        &[402],
        &[404],
        &[408],
        &[410, 200],
        &[200, 422],
    ];
    for statuses in cases {
        let origin = counting(|turn| match statuses[turn] {
            0 => None,
            status => answer(status, &[], "new"),
        })
        .await;
        let folder = folder_of(&[fixture("/a", "old")]);
        let before = files(&folder);
        let upstreams = record(&origin, &folder, &vec!["/a"; statuses.len()]).await;
        assert_eq!(
            upstreams.save_recording().unwrap().files,
            [""; 0].map(PathBuf::from)
        );
        assert_eq!(files(&folder), before, "{statuses:?}");
    }
}

#[tokio::test]
async fn targets_share_a_folder_and_replace_only_what_they_asked() {
    let origin = origin(|_| answer(200, &[], "new")).await;
    let folder = folder_of(&[fixture("/stale", "old"), fixture("/unrelated", "old")]);
    let one = record(&origin, &folder, &["/stale", "/one", "/both"]).await;
    let other = record(&origin, &folder, &["/other", "/both"]).await;
    assert!(
        one.save_recording()
            .unwrap()
            .files
            .contains(&folder.path().join("0.json"))
    );
    other.save_recording().unwrap();

    assert_eq!(files(&folder).len(), 5);
    let upstreams = start(declare(&origin.url, folder.path()), Mode::StandIn).await;
    assert_eq!(upstreams.text("/unrelated").await, "old");
    for target in ["/stale", "/one", "/both", "/other"] {
        assert_eq!(upstreams.text(target).await, "new");
    }
}

#[tokio::test]
async fn a_shorter_run_does_not_cut_a_sequence_that_agrees_with_it() {
    let origin = counting(|turn| answer(200, &[], (turn % 2).to_string())).await;
    let folder = folder_of(&[]);
    record(&origin, &folder, &["/job"; 2])
        .await
        .save_recording()
        .unwrap();
    record(&origin, &folder, &["/job"])
        .await
        .save_recording()
        .unwrap();
    assert_eq!(only_fixture(&folder)["responses"][1]["text"], "1");
}

#[tokio::test]
async fn a_body_that_cannot_be_kept_is_relayed_and_stops_the_recording() {
    let origin = origin(|request| match request.uri().path() {
        "/huge" => answer(200, &[], vec![0; reply::BODY_LIMIT + (1 << 20)]),
        "/packed" => answer(200, &[("content-encoding", "br")], "?"),
        _ => answer(200, &[], "fine"),
    })
    .await;
    let cases = [
        ("/huge", reply::BODY_LIMIT + (1 << 20), "64 MiB"),
        ("/packed", 1, "\"br\""),
    ];
    for (target, length, cause) in cases {
        let folder = folder_of(&[]);
        let upstreams = record(&origin, &folder, &["/fine"]).await;
        assert_eq!(
            upstreams
                .get(target)
                .await
                .unwrap()
                .bytes()
                .await
                .unwrap()
                .len(),
            length
        );
        let error = upstreams.save_recording().unwrap_err().to_string();
        assert!(error.contains(target) && error.contains(cause), "{error}");
        assert!(files(&folder).is_empty());
    }
}
