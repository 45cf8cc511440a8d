use super::intercept::{fetch, node, python};
use super::*;
use crate::process::sandbox::{Denial, Denials, Sandbox};
use crate::testing::has_sandbox;

pub async fn sealed(declared: &[Upstream]) -> Upstreams {
    let redactor = Redactor::default();
    Upstreams::start(declared, None, LIMIT, &redactor, true)
        .await
        .unwrap()
}

async fn sealed_and_down() -> Upstreams {
    let redactor = Redactor::default();
    Upstreams::start(&[], Some(Mode::Down), LIMIT, &redactor, true)
        .await
        .unwrap()
}

pub fn confined(mut command: CommandSpec, upstreams: &Upstreams) -> (CommandSpec, Denials) {
    let sandbox = command.sandbox.insert(Sandbox {
        ports: upstreams.ports(),
        ..Sandbox::default()
    });
    let denials = sandbox.denials.clone();
    (command, denials)
}

#[tokio::test]
async fn when_down_every_undeclared_address_is_refused_and_named() {
    if !has_sandbox() {
        return;
    }
    let local = origin(|_| answer(200, &[], "local")).await;
    let urls = ["https://a.test/", "http://b.test:5432/", &local.url];
    let denied = |url: &str| {
        let url: url::Url = url.parse().unwrap();
        let (host, port) = (url.host_str().unwrap().into(), url.port().unwrap());
        Denial::Connection { host, port }
    };
    // Without HTTP, nothing says that the second is an API.
    for (command, apis) in [
        (python(), 2),
        (node("fetch"), 2),
        (node("https"), 2),
        (node("net"), 1),
    ] {
        let upstreams = sealed_and_down().await;
        let (command, denials) = confined(command, &upstreams);
        assert_eq!(fetch(&upstreams, command, &urls).await, ["error"; 3]);
        let refused = ["a.test", "b.test:5432"].map(|host| Outcome::UndeclaredHost(host.into()));
        assert_eq!(upstreams.outcomes(), refused[..apis]);
        assert_eq!(
            denials.since(0),
            Vec::from_iter(urls[apis..].iter().copied().map(denied))
        );
    }
}

#[tokio::test]
async fn an_undeclared_host_gets_a_guess_and_loopback_stays_closed() {
    if !has_sandbox() {
        return;
    }
    let local = origin(|_| answer(200, &[], "local")).await;
    let urls = ["https://a.test/one", "http://b.test:8080/two", &local.url];
    let generic = crate::upstream::guess::value::generic().to_string();
    for command in [python(), node("fetch"), node("https")] {
        let upstreams = sealed(&[]).await;
        let (command, _) = confined(command, &upstreams);
        assert_eq!(
            fetch(&upstreams, command, &urls).await,
            [&generic, &generic, "error"]
        );
        let seen = Vec::from_iter(upstreams.since(0).iter().map(ToString::to_string));
        assert_eq!(seen, [0, 1].map(|at| format!("GET {}: guessed", urls[at])));
    }
}

#[tokio::test]
async fn a_refusal_is_no_reply() {
    let upstreams = sealed_and_down().await;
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
    if !has_sandbox() {
        return;
    }
    let real = origin(|_| answer(200, &[], "real")).await;
    let folder = folder_of(&[fixture("/", "fixture")]);
    let upstreams = sealed(&[
        declare("https://env.example.test", folder.path()),
        hard_coded("https://api.example.test", folder.path()),
        hard_coded(&real.url, Path::new("unused")),
    ])
    .await;
    let urls = [&upstreams.base(), "https://api.example.test", &real.url];
    for command in [python(), node("fetch")] {
        let (command, _) = confined(command, &upstreams);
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
