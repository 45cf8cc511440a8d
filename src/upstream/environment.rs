//! The variables and files that make a subject use the proxy and trust its certificate.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use pem::Pem;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::authority::{Authority, Signer};
use super::proxy::Proxy;
use super::{Mode, Upstreams, locked};
use crate::files::scratch_folder;
use crate::process::{CommandSpec, blocking, sandbox};

const NODE_PRELOAD: (&str, &str) = ("intercept.cjs", include_str!("../../helpers/intercept.cjs"));
const PYTHON_PRELOAD: (&str, &str) = (
    "sitecustomize.py",
    include_str!("../../helpers/sitecustomize.py"),
);
/// The preloads above load these into a process that is watched.
const WATCHERS: [(&str, &str); 2] = [
    ("reads.cjs", include_str!("../../helpers/reads.cjs")),
    (
        "mcp_smoke_reads.py",
        include_str!("../../helpers/mcp_smoke_reads.py"),
    ),
];
/// Ours alone, under the name by which Python's preload finds it.
const AUTHORITY_FILE: &str = "authority.pem";
const JAVA_ROOTS_FILE: &str = "roots.jks";
const ROOTS_FILE: &str = "roots.pem";
const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];
const NO_PROXY_VARIABLES: [&str; 2] = ["no_proxy", "NO_PROXY"];
const ROOTS_VARIABLES: [&str; 6] = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "DENO_CERT",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
];

pub struct Interception {
    pub proxy: Proxy,
    /// For the script that Node preloads.
    settings: Value,
    no_proxy: String,
    /// Without PySocks, httplib2 fails on every plain request while `http_proxy` is set. The
    /// sandbox turns such a connection without that variable.
    omits_plain_proxy: bool,
    folder: TempDir,
    roots_pem: String,
    /// For each file of roots that the subject had, a copy with ours added.
    extended: Mutex<BTreeMap<PathBuf, PathBuf>>,
}

impl Interception {
    pub async fn start(upstreams: &Upstreams, limit: Duration, sealed: bool) -> io::Result<Self> {
        let services = &upstreams.services;
        let hosts: Vec<_> = services
            .iter()
            .filter_map(|it| it.upstream.url.host())
            .collect();
        let authority = (!hosts.is_empty()).then(|| Authority::for_hosts(&hosts));
        let authority = authority.transpose().map_err(io::Error::other)?;
        let (roots_pem, acceptor) = authority
            .map(|it| (it.certificate_pem, it.acceptor))
            .unzip();
        let mut roots_pem = roots_pem.unwrap_or_default();
        let signer = upstreams.guesser().map(|_| Signer::for_any_host());
        let signer = signer.transpose().map_err(io::Error::other)?;
        roots_pem.extend(signer.as_ref().map(Signer::certificate_pem));
        let folder = scratch_folder()?;
        let write = |name: &str, content: &[u8]| std::fs::write(folder.path().join(name), content);
        if !roots_pem.is_empty() {
            write(AUTHORITY_FILE, roots_pem.as_bytes())?;
        }
        // A sealed subject talks to nobody but us.
        if !sealed
            && services
                .iter()
                .any(|it| matches!(it.mode, Mode::Live | Mode::Record))
        {
            roots_pem += &blocking(system_roots_pem).await;
        }
        write(ROOTS_FILE, roots_pem.as_bytes())?;
        write(JAVA_ROOTS_FILE, &java_key_store(&roots_pem))?;
        for (name, script) in [NODE_PRELOAD, PYTHON_PRELOAD].into_iter().chain(WATCHERS) {
            write(name, script.as_bytes())?;
        }

        // An entry also covers the names below it, and must not cover a hard-coded host.
        let hard_coded = services.iter().filter(|it| it.needs_proxy());
        let hard_coded: Vec<_> = hard_coded
            .filter_map(|it| it.upstream.url.host_str())
            .collect();
        let mut direct = vec!["localhost", "127.0.0.1", "::1"];
        // The sandbox turns a connection to such a host itself, and knows the subject's own ports.
        direct.retain(|entry| {
            sealed
                || !hard_coded
                    .iter()
                    .any(|it| it.trim_end_matches(']').ends_with(entry))
        });
        let omits_plain_proxy = sealed
            && (services.iter())
                .any(|service| service.needs_proxy() && service.upstream.url.scheme() == "http");
        let proxy = Proxy::start(upstreams, acceptor, signer, limit, sealed).await?;
        let mut ports = proxy.direct_ports.clone();
        let own = upstreams
            .listeners
            .iter()
            .map(|it| it.server.address)
            .chain([proxy.address]);
        ports.extend(own.map(|address| (address.to_string(), None)));
        let settings = json!({
            "proxyPort": proxy.address.port(),
            "ports": ports,
            "refuseOthers": proxy.refuses_others,
            "guessPort": proxy.guess_port,
        });
        Ok(Self {
            proxy,
            settings,
            no_proxy: direct.join(","),
            omits_plain_proxy,
            folder,
            roots_pem,
            extended: Mutex::default(),
        })
    }

    pub fn apply(&self, mut command: CommandSpec) -> CommandSpec {
        for name in PROXY_VARIABLES {
            command = command.with_env(name, format!("http://{}", self.proxy.address));
        }
        if self.omits_plain_proxy {
            command
                .env
                .extend(["HTTP_PROXY", "http_proxy"].map(|name| (name.into(), None)));
        }
        for name in NO_PROXY_VARIABLES {
            command = command.with_env(name, &self.no_proxy);
        }
        // Some clients prefer these to the specific ones.
        for name in ["ALL_PROXY", "all_proxy"] {
            command.env.insert(name.into(), None);
        }
        for name in ROOTS_VARIABLES
            .into_iter()
            .filter(|_| !self.roots_pem.is_empty())
        {
            let own = command.var(name).map(|path| command.dir.join(path));
            // A file that cannot be read gave the subject no roots either.
            let roots = own.and_then(|path| self.extend(&path).ok());
            let roots = roots.unwrap_or_else(|| self.folder.path().join(ROOTS_FILE));
            command = command.with_env(name, roots.to_string_lossy());
        }
        if let Some(sandbox) = &mut command.sandbox {
            sandbox.proxy = Some(self.proxy.address.port());
        }
        self.for_java(for_python(self.for_node(command), self.folder.path()))
    }

    fn for_node(&self, command: CommandSpec) -> CommandSpec {
        let preload = self.folder.path().join(NODE_PRELOAD.0);
        let preload = preload
            .to_string_lossy()
            .replace('\\', r"\\")
            .replace('"', r#"\""#);
        prepend(
            command,
            "NODE_OPTIONS",
            &format!("--require \"{preload}\""),
            ' ',
        )
        .with_env("MCP_SMOKE_INTERCEPT", self.settings.to_string())
    }

    /// A JVM reads none of the variables for proxies and roots.
    fn for_java(&self, command: CommandSpec) -> CommandSpec {
        if self.roots_pem.is_empty() {
            return command;
        }
        let roots = self.folder.path().join(JAVA_ROOTS_FILE);
        let mut options = format!("\"-Djavax.net.ssl.trustStore={}\"", roots.display());
        if command.sandbox.is_none() {
            let (host, port) = (self.proxy.address.ip(), self.proxy.address.port());
            for scheme in ["http", "https"] {
                options += &format!(" -D{scheme}.proxyHost={host} -D{scheme}.proxyPort={port}");
            }
        }
        prepend(command, "JAVA_TOOL_OPTIONS", &options, ' ')
    }

    fn extend(&self, own: &Path) -> io::Result<PathBuf> {
        let mut extended = locked(&self.extended);
        if !extended.contains_key(own) {
            let copy = self
                .folder
                .path()
                .join(format!("roots-{}.pem", extended.len()));
            std::fs::write(
                &copy,
                [self.roots_pem.as_bytes(), &std::fs::read(own)?].concat(),
            )?;
            extended.insert(own.to_owned(), copy);
        }
        Ok(extended[own].clone())
    }
}

/// The certificates in the JKS format, the simplest that a JVM reads without a password.
fn java_key_store(roots_pem: &str) -> Vec<u8> {
    const HEAD: [u32; 2] = [0xfeed_feed, 2];
    const TRUSTED_CERTIFICATE: u32 = 2;
    let roots = pem::parse_many(roots_pem).unwrap_or_default();
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let head = HEAD.into_iter().chain([roots.len() as u32]);
    let mut store = Vec::from_iter(head.flat_map(u32::to_be_bytes));
    for (index, root) in roots.iter().enumerate() {
        let (alias, created) = (index.to_string(), 0_u64);
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        store.extend(text(&alias));
        store.extend(created.to_be_bytes());
        store.extend(text("X.509"));
        store.extend((root.contents().len() as u32).to_be_bytes());
        store.extend(root.contents());
    }
    // The checksum that would follow is read only with a password.
    store
}

/// `preloads` holds Python's preload.
fn for_python(mut command: CommandSpec, preloads: &Path) -> CommandSpec {
    if let Some(confinement) = &mut command.sandbox
        && let Some(folder) = sandbox::bytecode_folder()
    {
        confinement.writable.push(folder.clone());
        command = command.with_env("MCP_SMOKE_BYTECODE", folder.to_string_lossy());
    }
    prepend(command, "PYTHONPATH", &preloads.to_string_lossy(), ':')
}

/// Lets a confined command that has no upstreams keep its Python bytecode, while the folder lasts.
pub fn keep_bytecode(command: &mut CommandSpec) -> io::Result<TempDir> {
    let (folder, (name, script)) = (scratch_folder()?, PYTHON_PRELOAD);
    std::fs::write(folder.path().join(name), script)?;
    *command = for_python(std::mem::take(command), folder.path());
    Ok(folder)
}

/// Puts `ours` in front of what the variable holds, so that the subject's own settings win.
fn prepend(command: CommandSpec, name: &str, ours: &str, separator: char) -> CommandSpec {
    let own = command.var(name).filter(|own| !own.is_empty());
    command.with_env(
        name,
        own.map_or(ours.into(), |own| format!("{ours}{separator}{own}")),
    )
}

/// Most variables replace the system's roots, which hosts that are passed on still need.
fn system_roots_pem() -> String {
    let roots = rustls_native_certs::load_native_certs().certs.into_iter();
    roots
        .map(|root| pem::encode(&Pem::new("CERTIFICATE", root.to_vec())))
        .collect()
}

/// Keeps the machine's own proxy, which cannot reach our loopback, out of the way.
pub fn keep_loopback_direct(mut command: CommandSpec) -> CommandSpec {
    let lists = NO_PROXY_VARIABLES.map(|name| command.var(name).filter(|list| !list.is_empty()));
    let either = lists.iter().flatten().next();
    for (name, list) in NO_PROXY_VARIABLES.into_iter().zip(&lists) {
        let list = match list.as_ref().or(either) {
            None => "127.0.0.1".to_owned(),
            // It means every host only while it stands alone.
            Some(list) if list == "*" => list.clone(),
            Some(list) => format!("{list},127.0.0.1"),
        };
        command = command.with_env(name, list);
    }
    command
}
