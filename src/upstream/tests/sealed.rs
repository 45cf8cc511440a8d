use super::intercept::{fetch, node, python};
use super::*;

async fn sealed(declared: &[Upstream]) -> Upstreams {
    let redactor = Redactor::default();
    Upstreams::start(declared, None, LIMIT, &redactor, true)
        .await
        .unwrap()
}

async fn refuses_and_names(command: CommandSpec, urls: &[&str], hosts: &[&str]) {
    let upstreams = sealed(&[]).await;
    assert_eq!(upstreams.ports().len(), 1);
    assert_eq!(
        fetch(&upstreams, command, urls).await,
        vec!["error"; urls.len()]
    );
    let refused = hosts
        .iter()
        .map(|it| Outcome::UndeclaredHost(it.to_string()));
    assert_eq!(upstreams.outcomes(), Vec::from_iter(refused));
}

#[tokio::test]
async fn every_undeclared_address_is_refused_and_named() {
    let local = origin(|_| answer(200, &[], "local")).await;
    let urls = ["https://a.test/", "http://b.test:5432/", &local.url];
    let hosts = ["a.test", "b.test:5432", &local.url["http://".len()..]];
    for command in [python(), node("fetch"), node("https"), node("net")] {
        refuses_and_names(command, &urls, &hosts).await;
    }
    // Go never sends loopback to a proxy.
    #[cfg(target_os = "linux")]
    refuses_and_names(
        intercept::go(&TempDir::new().unwrap()).await,
        &urls[..2],
        &hosts[..2],
    )
    .await;
}

#[tokio::test]
async fn a_refusal_is_no_reply() {
    let upstreams = sealed(&[]).await;
    let proxy = reqwest::Proxy::all(format!("http://127.0.0.1:{}", upstreams.ports()[0]));
    let url = "http://a.test/".parse().unwrap();
    let client = net::client_for(&url).proxy(proxy.unwrap()).build().unwrap();
    assert!(client.get(url).send().await.is_err());
    assert_eq!(
        upstreams.outcomes(),
        [Outcome::UndeclaredHost("a.test".into())]
    );
}

#[tokio::test]
async fn what_is_declared_is_served_and_a_live_service_can_be_withheld() {
    let real = origin(|_| answer(200, &[], "real")).await;
    let folder = folder_of(&[fixture("/", "fixture")]);
    let upstreams = sealed(&[
        declare("https://env.example.test", folder.path()),
        hard_coded("https://api.example.test", folder.path()),
        hard_coded(&real.url, Path::new("unused")),
    ])
    .await;
    assert_eq!(upstreams.ports().len(), 5);
    let urls = [&upstreams.base(), "https://api.example.test", &real.url];
    for command in [python(), node("fetch")] {
        for (allowed, last) in [(false, "error"), (true, "real")] {
            let _cut_off = (!allowed).then(|| upstreams.cut_off());
            upstreams.reconnect().await;
            let bodies = fetch(&upstreams, command.clone(), &urls).await;
            assert_eq!(bodies, ["fixture", "fixture", last]);
            let was_withheld = upstreams.outcomes().pop() == Some(Outcome::Withheld);
            assert_eq!(was_withheld, !allowed);
        }
    }
}

#[tokio::test]
async fn the_last_words_of_a_process_that_was_cut_off_are_withheld() {
    use std::io::Write;
    let real = origin(|_| answer(200, &[], "real")).await;
    let upstreams = sealed(&[declare(&real.url, Path::new("unused"))]).await;
    let url: url::Url = upstreams.base().parse().unwrap();
    let cut_off = upstreams.cut_off();
    let mut socket = std::net::TcpStream::connect(url.socket_addrs(|| None).unwrap()[0]).unwrap();
    socket
        .write_all(b"DELETE /all HTTP/1.1\r\nHost: a\r\n\r\n")
        .unwrap();
    drop(cut_off);
    upstreams.reconnect().await;
    assert_eq!(upstreams.outcomes(), [Outcome::Withheld]);
}

#[tokio::test]
async fn an_open_connection_is_withheld_too() {
    let real = origin(|_| answer(200, &[], "real")).await;
    let upstreams = sealed(&[declare(&real.url, Path::new("unused"))]).await;
    let url: url::Url = upstreams.base().parse().unwrap();
    let client = net::client_for(&url).build().unwrap();
    let first = client.get(url.clone()).send().await.unwrap();
    assert_eq!(first.text().await.unwrap(), "real");
    let _cut_off = upstreams.cut_off();
    assert!(client.get(url).send().await.is_err());
    assert_eq!(
        upstreams.outcomes()[..2],
        [Outcome::Answered(200), Outcome::Withheld]
    );
}
