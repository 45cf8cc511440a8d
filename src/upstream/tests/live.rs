use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

use super::*;

async fn relaying(url: &str) -> Upstreams {
    start(declare(url, Path::new("unused")), Mode::Live).await
}

#[tokio::test]
async fn the_relay_passes_a_request_on_and_brings_its_links_back() {
    let origin = origin(|request| {
        let header = |name| request.headers()[name].to_str().unwrap();
        let body = String::from_utf8_lossy(request.body());
        let heard = format!(
            "{} {} {} {body}",
            request.method(),
            request.uri(),
            header("x-api-key")
        );
        answer(
            302,
            &[("location", &format!("http://{}/next", header("host")))],
            heard,
        )
    })
    .await;
    let upstreams = relaying(&origin.url).await;
    let request = upstreams.request(http::Method::PUT, "/a%2Fb?z=1&a=%20");
    let response = request
        .header("x-api-key", "secret-key")
        .body("sent")
        .send()
        .await
        .unwrap();
    assert_eq!(response.headers()["location"], upstreams.base() + "/next");
    assert_eq!(
        response.text().await.unwrap(),
        "PUT /a%2Fb?z=1&a=%20 secret-key sent"
    );
    assert_eq!(upstreams.outcomes(), [Outcome::Answered(302)]);
}

#[tokio::test]
async fn an_outage_is_logged_with_its_cause_and_no_credential() {
    let (closed, _held) = closed_port();
    let dropping = origin(|_| None).await;
    for (url, cause) in [(&closed, "refused"), (&dropping.url, "closed")] {
        let upstreams = relaying(url).await;
        assert!(upstreams.get("/a?key=abc").await.is_err());
        let [Outcome::Unreachable(reason)] = &upstreams.outcomes()[..] else {
            panic!("{:?}", upstreams.outcomes());
        };
        assert!(
            reason.contains(cause) && !reason.contains("abc"),
            "{reason}"
        );
    }
}

#[tokio::test]
async fn a_slow_service_is_pending_and_then_timed_out() {
    let silent = TcpListener::bind(net::ANY_LOOPBACK_PORT).await.unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let upstreams = relaying(&url).await;
    tokio::select! {
        _ = upstreams.get("/a") => panic!("nothing answers"),
        _ = silent.accept() => assert_eq!(upstreams.outcomes(), [Outcome::Pending]),
    }

    let declared = [declare(&url, Path::new("unused"))];
    let upstreams = Upstreams::start(
        &declared,
        None,
        Duration::from_millis(50),
        &Redactor::default(),
        false,
    )
    .await
    .unwrap();
    assert!(upstreams.get("/a").await.is_err());
    assert_eq!(
        upstreams.outcomes(),
        [Outcome::Unreachable("timed out after 50ms".into())]
    );
}

#[tokio::test]
async fn events_flow_before_their_stream_ends_and_a_cut_is_an_outage() {
    let listener = TcpListener::bind(net::ANY_LOOPBACK_PORT).await.unwrap();
    let upstreams = relaying(&format!("http://{}", listener.local_addr().unwrap())).await;
    let serving = async {
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.readable().await.unwrap();
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: 99";
        stream
            .write_all(format!("{head}\r\n\r\ndata: 1\n\n").as_bytes())
            .await
            .unwrap();
        stream
    };
    let (stream, response) = tokio::join!(serving, upstreams.get("/events"));
    let mut response = response.unwrap();
    assert_eq!(response.chunk().await.unwrap().unwrap(), "data: 1\n\n");
    drop(stream);
    assert!(response.chunk().await.is_err());
    assert!(matches!(
        upstreams.outcomes()[..],
        [Outcome::Unreachable(_)]
    ));
}

#[tokio::test]
async fn down_lets_nothing_through() {
    let origin = origin(|_| answer(200, &[], "up")).await;
    let upstreams = start(declare(&origin.url, Path::new("unused")), Mode::Down).await;
    assert!(upstreams.get("/a").await.is_err());
    assert_eq!(
        upstreams.outcomes(),
        [Outcome::Unreachable(service::REFUSED.into())]
    );
}

#[tokio::test]
async fn a_hard_coded_live_upstream_is_only_probed() {
    let origin =
        origin(|request| answer(request.uri().path()[1..].parse().unwrap(), &[], "")).await;
    let (closed, _held) = closed_port();
    let cases = [
        (&origin.url, "/200", None),
        (&origin.url, "/404", None),
        (&origin.url, "/503", Some("/503: 503 Service Unavailable")),
        (&origin.url, "/429", Some("429 Too Many Requests")),
        (&closed, "/", Some("refused")),
    ];
    for (url, health, expected) in cases {
        let mut upstream = hard_coded(url, Path::new("unused"));
        upstream.health = health.into();
        let upstreams = start(upstream, Mode::Live).await;
        assert_eq!(
            upstreams.apply(CommandSpec::default()),
            CommandSpec::default()
        );
        match (&upstreams.unseen().await[..], expected) {
            ([], None) => {}
            ([Unseen::Down { evidence, .. }], Some(cause)) if evidence.contains(cause) => {}
            other => panic!("{health}: {other:?}"),
        }
    }
}

#[tokio::test]
async fn the_relay_keeps_the_length_of_a_head_and_no_header_of_one_hop() {
    let origin = origin(|request| {
        let heard =
            ["proxy-authorization", "x-hop", "x-end"].map(|it| request.headers().contains_key(it));
        let headers = [
            ("content-length", "7"),
            ("keep-alive", "timeout=5"),
            ("x-heard", &format!("{heard:?}")),
        ];
        answer(200, &headers, "")
    })
    .await;
    let upstreams = relaying(&origin.url).await;
    let response = upstreams
        .request(http::Method::HEAD, "/")
        .header("proxy-authorization", "a")
        .header("connection", "x-hop")
        .header("x-hop", "b")
        .header("x-end", "c")
        .send()
        .await
        .unwrap();
    assert_eq!(response.headers()["x-heard"], "[false, false, true]");
    assert_eq!(response.headers()["content-length"], "7");
    assert!(!response.headers().contains_key("keep-alive"));
}

#[tokio::test]
async fn links_in_a_relayed_body_lead_back() {
    let origin = origin(|request| {
        let host = request.headers()["host"].to_str().unwrap();
        answer(200, &[], format!("http://{host}/next"))
    })
    .await;
    let upstreams = relaying(&origin.url).await;
    assert_eq!(upstreams.text("/").await, upstreams.base() + "/next");
}
