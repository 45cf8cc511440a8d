use super::*;
use crate::process;

const HOST: &str = "https://api.example.test";
const PLAIN_HOST: &str = "http://plain.example.test:8080";

pub fn subject(name: &str) -> String {
    format!("{}/tests/subjects/fetch/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub fn python() -> CommandSpec {
    CommandSpec::new(["python3", &subject("fetch.py")], "")
}

pub fn node(client: &str) -> CommandSpec {
    CommandSpec::new(["node", &subject("fetch.mjs"), client], "")
}

pub async fn fetch(upstreams: &Upstreams, mut command: CommandSpec, urls: &[&str]) -> Vec<String> {
    command.argv.extend(urls.iter().map(|url| url.to_string()));
    let finished = process::output(&upstreams.apply(command)).await.unwrap();
    assert!(finished.succeeded(), "{finished:?}");
    finished.stdout.lines().map(String::from).collect()
}

async fn is_intercepted(command: CommandSpec) {
    let link = format!("{HOST}/next");
    let folder = folder_of(&[fixture("/a", &link), fixture("/b", "b")]);
    let declared = [
        hard_coded(HOST, folder.path()),
        hard_coded(PLAIN_HOST, folder.path()),
        declare("https://env.example.test", folder.path()),
    ];
    let upstreams = Upstreams::start(&declared, None, LIMIT, &Redactor::default(), false)
        .await
        .unwrap();
    let local = origin(|_| answer(200, &[], "local")).await;
    let urls = [
        &format!("{HOST}/a"),
        &format!("{PLAIN_HOST}/b"),
        &format!("{}/b", upstreams.base()),
        &local.url,
        "https://other.test/",
        "http://other.test:8080/",
    ];
    let command = command
        .with_env("NO_PROXY", "*")
        .with_env("no_proxy", ".test");
    let bodies = fetch(&upstreams, command.clone(), &urls).await;
    assert_eq!(bodies, [&link, "b", "b", "local", "error", "error"]);
    let refused = ["other.test", "other.test:8080"].map(|it| Outcome::UndeclaredHost(it.into()));
    assert_eq!(
        upstreams.outcomes(),
        [&vec![Outcome::Answered(200); 3], &refused[..]].concat()
    );
    assert_eq!(upstreams.unseen().await, []);

    let upstreams = start(declared[0].clone(), Mode::Down).await;
    assert!(matches!(
        upstreams.unseen().await[..],
        [Unseen::Down { .. }]
    ));
    assert_eq!(fetch(&upstreams, command, &urls[..1]).await, ["error"]);
    assert_eq!(
        upstreams.outcomes(),
        [Outcome::Unreachable(service::REFUSED.into())]
    );
    assert_eq!(upstreams.unseen().await, []);
}

#[tokio::test]
async fn python_is_intercepted() {
    is_intercepted(python()).await;
}

#[tokio::test]
async fn nodes_fetch_is_intercepted() {
    is_intercepted(node("fetch")).await;
}

#[tokio::test]
async fn nodes_https_is_intercepted() {
    is_intercepted(node("https")).await;
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn go_is_intercepted() {
    is_intercepted(go(&TempDir::new().unwrap()).await).await;
}

#[cfg(target_os = "linux")]
pub async fn go(folder: &TempDir) -> CommandSpec {
    let build = ["go", "build", "-o", "fetch", &subject("fetch.go")];
    let built = process::output(&CommandSpec::new(build, folder.path()))
        .await
        .unwrap();
    assert!(built.succeeded(), "{built:?}");
    CommandSpec::new(["./fetch"], folder.path())
}

#[tokio::test]
async fn a_runtime_with_its_own_roots_or_no_proxy_is_told_apart() {
    let folder = folder_of(&[fixture("/", "")]);
    let upstreams = start(hard_coded(HOST, folder.path()), Mode::StandIn).await;
    let upstream = "api".to_owned();
    assert_eq!(
        upstreams.unseen().await,
        [Unseen::NotIntercepted { upstream }]
    );

    let mut distrustful = python();
    distrustful
        .argv
        .splice(..0, ["env", "-u", "SSL_CERT_FILE"].map(String::from));
    for command in [distrustful, node("own-roots")] {
        assert_eq!(fetch(&upstreams, command, &[HOST]).await, ["error"]);
    }
    assert_eq!(upstreams.outcomes(), vec![Outcome::CertificateRefused; 2]);
}

#[tokio::test]
async fn the_subjects_own_options_and_roots_are_kept_and_no_key_is_written() {
    let folder = folder_of(&[fixture("/", "fine")]);
    std::fs::write(folder.path().join("own.cjs"), "console.log('own preload')").unwrap();
    std::fs::write(folder.path().join("own roots.pem"), "# own roots\n").unwrap();
    let upstreams = start(hard_coded(HOST, folder.path()), Mode::StandIn).await;
    let mut command = node("fetch")
        .with_env("NODE_OPTIONS", "--require ./own.cjs")
        .with_env("NODE_EXTRA_CA_CERTS", "own roots.pem");
    command.dir = folder.path().into();
    assert_eq!(
        fetch(&upstreams, command.clone(), &[HOST]).await,
        ["own preload", "fine"]
    );

    let roots = PathBuf::from(upstreams.apply(command).var("NODE_EXTRA_CA_CERTS").unwrap());
    assert!(
        std::fs::read_to_string(&roots)
            .unwrap()
            .contains("# own roots")
    );
    for entry in std::fs::read_dir(roots.parent().unwrap()).unwrap() {
        let content = std::fs::read(entry.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&content).contains("PRIVATE KEY"));
    }
    drop(upstreams);
    assert!(!roots.exists());
}

#[tokio::test]
async fn upstreams_on_one_host_are_told_apart_by_base_path() {
    let (root, nested) = (
        folder_of(&[fixture("/v22", "root")]),
        folder_of(&[fixture("/v2/a", "v2")]),
    );
    let declared = [
        hard_coded(HOST, root.path()),
        hard_coded(&format!("{HOST}/v2"), nested.path()),
    ];
    let upstreams = Upstreams::start(&declared, None, LIMIT, &Redactor::default(), false)
        .await
        .unwrap();
    let urls = [format!("{HOST}/v2/a"), format!("{HOST}/v22")];
    assert_eq!(
        fetch(&upstreams, python(), &[&urls[0], &urls[1]]).await,
        ["v2", "root"]
    );
}

#[tokio::test]
async fn a_hard_coded_origin_on_loopback_is_recorded_and_its_neighbours_are_not() {
    let neighbour = origin(|_| answer(200, &[], "neighbour")).await;
    for command in [python(), node("fetch")] {
        let real = origin(|_| answer(200, &[], "real")).await;
        let (folder, url) = (folder_of(&[]), real.url.clone());
        let upstreams = start(hard_coded(&url, folder.path()), Mode::Record).await;
        let urls = [url.as_str(), &neighbour.url];
        assert_eq!(
            fetch(&upstreams, command.clone(), &urls).await,
            ["real", "neighbour"]
        );
        assert_eq!(upstreams.save_recording().unwrap().files.len(), 1);

        drop(real);
        let upstreams = start(hard_coded(&url, folder.path()), Mode::StandIn).await;
        assert_eq!(
            fetch(&upstreams, command, &urls).await,
            ["real", "neighbour"]
        );
    }
}
