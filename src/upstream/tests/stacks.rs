//! HTTP libraries that ignore the proxy variables, or bring their own roots, in the sandbox.

use super::intercept::{fetch, go, node, subject};
use super::sealed::{confined, sealed};
use super::*;
use crate::process;
use crate::testing::has_sandbox;

const ORIGINS: [&str; 2] = ["https://api.example.test", "http://plain.example.test:8080"];
const URLS: [&str; 3] = [
    "https://api.example.test/a",
    "https://other.test/a",
    "http://plain.example.test:8080/a",
];

async fn reaches_the_stand_in(command: CommandSpec, urls: &[&str]) {
    let folder = folder_of(&[fixture("/a", "fixture")]);
    let declared = ORIGINS.map(|origin| hard_coded(origin, folder.path()));
    let upstreams = sealed(&declared).await;
    let (command, denials) = confined(command, &upstreams);
    let bodies = fetch(&upstreams, command.clone(), urls).await;
    let guess = crate::upstream::guess::value::generic().to_string();
    let expected = ["fixture", &guess, "fixture"];
    assert_eq!(bodies, expected[..urls.len()], "{:?}", command.argv);
    let exchanges = upstreams.since(0);
    let guessed = Vec::from_iter(exchanges.iter().map(|exchange| exchange.is_guessed()));
    assert_eq!(guessed, [false, true, false][..urls.len()]);
    assert_eq!(denials.since(0), [], "{:?}", command.argv);
}

async fn succeed(argv: &[&str], folder: &TempDir) {
    let command = CommandSpec::new(argv.iter().copied(), folder.path());
    let finished = process::output(&command).await.unwrap();
    assert!(finished.succeeded(), "{finished:?}");
}

#[tokio::test]
async fn standard_libraries_that_know_no_proxy_reach_the_stand_in() {
    if !has_sandbox() {
        return;
    }
    let python = CommandSpec::new(["python3", &subject("stacks.py"), "http_client"], "");
    reaches_the_stand_in(python, &URLS).await;
    reaches_the_stand_in(node("http2"), &URLS[..2]).await;
    let folder = TempDir::new().unwrap();
    let own_transport = go(&folder).await.with_env("OWN_TRANSPORT", "1");
    for resolver in ["netdns=go", "netdns=cgo"] {
        reaches_the_stand_in(own_transport.clone().with_env("GODEBUG", resolver), &URLS).await;
    }
}

#[tokio::test]
#[ignore = "installs libraries from PyPI"]
async fn pythons_libraries_reach_the_stand_in() {
    if !has_sandbox() {
        return;
    }
    let libraries = format!("{}/target/stacks", env!("CARGO_MANIFEST_DIR"));
    let (folder, python) = (TempDir::new().unwrap(), format!("{libraries}/bin/python"));
    succeed(&["python3", "-m", "venv", &libraries], &folder).await;
    succeed(
        &[
            &python,
            "-m",
            "pip",
            "install",
            "-r",
            &subject("stacks.txt"),
        ],
        &folder,
    )
    .await;
    for library in [
        "aiohttp", "aiodns", "urllib3", "httplib2", "httpx", "certifi", "stripe",
    ] {
        let command = CommandSpec::new([&python, &subject("stacks.py"), library], "");
        reaches_the_stand_in(command, &URLS).await;
    }
}

#[tokio::test]
#[ignore = "needs a JDK"]
async fn the_jvm_reaches_the_stand_in_with_and_without_the_sandbox() {
    let (classes, fixtures) = (
        TempDir::new().unwrap(),
        folder_of(&[fixture("/a", "fixture")]),
    );
    succeed(&["javac", "-d", ".", &subject("Fetch.java")], &classes).await;
    for client in ["HttpClient", "URLConnection"] {
        let command = CommandSpec::new(["java", "Fetch", client], classes.path());
        let upstreams = start(hard_coded(ORIGINS[0], fixtures.path()), Mode::StandIn).await;
        assert_eq!(
            fetch(&upstreams, command.clone(), &URLS[..1]).await,
            ["fixture"]
        );
        if has_sandbox() {
            reaches_the_stand_in(command, &URLS).await;
        }
    }
}

#[tokio::test]
async fn confined_python_compiles_a_module_once_and_keeps_its_own_preload() {
    if !has_sandbox() {
        return;
    }
    let (upstreams, project, cache) = (
        sealed(&[]).await,
        TempDir::new().unwrap(),
        TempDir::new().unwrap(),
    );
    let write = |name: &str, text: &str| std::fs::write(project.path().join(name), text).unwrap();
    write("sitecustomize.py", "print('own preload')");
    let program = "import sys
sys.addaudithook(lambda event, about: event == 'compile' and print('compiled'))
import module";
    let command =
        CommandSpec::new(["python3", "-c", program], project.path()).with_env("PYTHONPATH", ".");
    let mut command = upstreams.apply(confined(command, &upstreams).0);
    command = command.with_env("MCP_SMOKE_BYTECODE", cache.path().to_str().unwrap());
    command
        .sandbox
        .as_mut()
        .unwrap()
        .writable
        .push(cache.path().into());
    for (source, printed) in [
        ("print(1)", "compiled\n1"),
        ("print(1)", "1"),
        ("print(2)", "compiled\n2"),
    ] {
        write("module.py", source);
        let stdout = process::output(&command).await.unwrap().stdout;
        assert_eq!(stdout, format!("own preload\n{printed}\n"));
    }
    assert!(!project.path().join("__pycache__").exists());

    // A copy of the module elsewhere, loaded by keyword as beartype does.
    command.argv[2] = program.replace(
        "import module",
        "loader = __import__('importlib.machinery').machinery.SourceFileLoader('m', 'copy.py')
print(loader.source_to_code(data=b'print(2)', path='copy.py').co_filename)",
    );
    let stdout = process::output(&command).await.unwrap().stdout;
    assert_eq!(stdout, "own preload\ncopy.py\n");
}
