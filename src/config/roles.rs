//! The keys of servers alone and of clients alone, and the upstreams that they name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use url::Url;

use super::command::{SERVER_PLACEHOLDERS, build_steps};
use super::error::Problem;
use super::file::UpstreamTable;
use super::target::{Draft, Env, check_env_name, existing};
use super::values::At;
use super::{Chat, Client, Server, Upstream};
use crate::net::PORT;
use crate::secrets::{secrets_of_arguments, secrets_of_url};
use crate::text::did_you_mean;

impl Draft<'_> {
    pub fn server(&mut self, run: Option<&[String]>, env: &Env) -> Result<Server, Problem> {
        let root = self.context.root;
        let url = self.url(run, env)?;
        let mut server = Server {
            has_command: run.is_some(),
            services: self.services(url.is_some() && run.is_none())?,
            url,
            ports: self.ports()?,
            expect_tools: self
                .get(|entry| &entry.expect_tools)
                .cloned()
                .unwrap_or_default(),
            call: self.get(|entry| &entry.call).copied(),
            hosts: self.get(|entry| &entry.hosts).cloned().unwrap_or_default(),
            era: self.get(|entry| &entry.era).copied(),
            snapshot: self.own.snapshot.as_ref().map(|path| resolve(root, path)),
            parity: self
                .get(|entry| &entry.parity)
                .filter(|group| !group.is_empty())
                .cloned(),
            ..Server::default()
        };
        server.oauth = self.oauth(server.url.is_some())?;
        if server.url.is_some() {
            server.headers = self.headers()?;
            server.unix_socket = self
                .get(|entry| &entry.unix_socket)
                .map(|path| resolve(root, path));
        } else if let Some(headers) = &self.own.headers {
            return Err(headers.problem("`headers` needs a `url`; a server on stdio takes `env`"));
        } else if let Some(socket) = &self.own.unix_socket {
            let message = r#"`unix_socket` needs a `url` too, such as "http://localhost/mcp""#;
            return Err(socket.problem(message));
        }
        server.upstream_tables = self.context.upstreams.clone();
        if let Some(names) = self.get(|entry| &entry.upstream) {
            for name in names.as_slice() {
                let upstream = self.upstream(name, names)?;
                if !server.upstreams.contains(&upstream) {
                    server.upstreams.push(upstream);
                }
            }
        }
        for layer in self.layers() {
            let args = layer.args.iter().flatten();
            server
                .args
                .extend(args.map(|(tool, arguments)| (tool.clone(), arguments.0.clone())));
        }
        self.expander
            .secrets
            .extend(server.args.values().flat_map(secrets_of_arguments));
        self.surroundings(&mut server)?;
        self.check_service_ports(&server, run, env)?;
        server.tests = self.tests()?;
        Ok(server)
    }

    /// What a server may touch, and what it finds when it starts.
    fn surroundings(&self, server: &mut Server) -> Result<(), Problem> {
        let root = self.context.root;
        for (tool, reason) in self
            .layers()
            .into_iter()
            .flat_map(|it| it.except.iter().flatten())
        {
            if reason.trim().is_empty() {
                return Err(
                    reason.problem("say why this tool is not called; reports show the reason")
                );
            }
            server.except.insert(tool.clone(), reason.to_string());
        }
        if let Some(own) = self
            .own
            .sandbox
            .as_ref()
            .filter(|own| ***own && server.url.is_some() && !server.has_command)
        {
            return Err(own.problem(
                "the sandbox confines a server that mcp-smoke starts, and this one has no `run`",
            ));
        }
        server.sandbox = self.get(|entry| &entry.sandbox).is_some_and(|it| **it);
        let writable = self.get(|entry| &entry.writable).into_iter().flatten();
        server.writable = writable.map(|path| resolve(root, path)).collect();
        if let Some(written) = self.get(|entry| &entry.seed) {
            let seed = existing(root, written)?;
            if !seed.is_dir() {
                return Err(written.problem("`seed` must be a folder, but this is a file"));
            }
            server.seed = Some(seed);
        }
        if let Some(setup) = self.get(|entry| &entry.setup) {
            server.setup = build_steps(setup).map_err(|why| setup.problem(why))?;
        }
        Ok(())
    }

    fn url(&mut self, run: Option<&[String]>, env: &Env) -> Result<Option<String>, Problem> {
        let written = self.get(|entry| &entry.url);
        if let Some(command) = self.get(|entry| &entry.run)
            && mentions(run, &Env::new(), PORT)
            && !written.is_some_and(|url| url.contains(PORT))
        {
            let message = r#"{port} must be in `url` too, as in "http://127.0.0.1:{port}/mcp""#;
            return Err(command.problem(message));
        }
        let Some(written) = written else {
            return Ok(None);
        };
        let url = self
            .expander
            .expand(written.trim())
            .map_err(|why| written.problem(why))?;
        if url.contains(PORT) && run.is_none() {
            return Err(written.problem("{port} needs `run`, to start the server on that port"));
        }
        if url.contains(PORT) && !mentions(run, env, PORT) {
            let message = r#"the server must be told its port: put {port} in `run`, or set env.PORT = "{port}""#;
            return Err(written.problem(message));
        }
        if !self.expander.is_incomplete(&url) {
            let filled = url.replace(PORT, "1");
            http_url(&filled).map_err(|why| written.problem(why))?;
            self.expander.secrets.extend(secrets_of_url(&filled));
        }
        Ok(Some(url))
    }

    fn headers(&mut self) -> Result<Vec<(String, String)>, Problem> {
        let mut merged = BTreeMap::new();
        for table in self
            .layers()
            .into_iter()
            .filter_map(|layer| layer.headers.as_deref())
        {
            merged.extend(table.iter().map(|header| (header.0.to_lowercase(), header)));
        }
        let headers = merged.into_values().map(|(name, written)| {
            let value = self.expander.header(name, &written.0);
            Ok((name.clone(), value.map_err(|why| written.problem(why))?))
        });
        headers.collect()
    }

    fn upstream<T>(&self, name: &str, place: &At<T>) -> Result<Upstream, Problem> {
        let declared = &self.context.upstreams;
        declared
            .iter()
            .find(|it| it.name == name)
            .cloned()
            .ok_or_else(|| {
                let suggestion = did_you_mean(name, declared.iter().map(|it| it.name.as_str()));
                place.problem(format!("there is no [upstream.{name}] table{suggestion}"))
            })
    }

    pub fn client(&mut self, run: Option<&[String]>, env: &Env) -> Result<Client, Problem> {
        let stdin = self.get(|entry| &entry.stdin).cloned().unwrap_or_default();
        let has_placeholder = (SERVER_PLACEHOLDERS.iter()).any(|name| mentions(run, env, name));
        let standalone = self.standalone(run.is_some() && !has_placeholder)?;
        if let Some(command) = self.get(|entry| &entry.run)
            && !has_placeholder
            && standalone.is_none()
        {
            return Err(command.problem(format!(
                "the client must be told where the mock server is: put one of {} in `run` or `env`; if it brings its own server, set `standalone = true`",
                SERVER_PLACEHOLDERS.join(", ")
            )));
        }
        let chat = self.chat()?;
        let sandbox = self
            .get(|entry| &entry.sandbox)
            .is_some_and(|sandbox| **sandbox);
        Ok(Client {
            stdin,
            chat,
            standalone,
            sandbox,
        })
    }

    fn standalone(&self, runs_alone: bool) -> Result<Option<Vec<String>>, Problem> {
        let Some(key) = self.get(|entry| &entry.standalone).filter(|key| ***key) else {
            let needless = self.own.contains.as_ref();
            let problem = needless.map(|key| key.problem("`contains` needs `standalone = true`"));
            return problem.map_or(Ok(None), Err);
        };
        if !runs_alone {
            return Err(key.problem(
                "a standalone client needs a `run`, with no placeholder for the mock server",
            ));
        }
        let contains = self.get(|entry| &entry.contains);
        let texts = contains.map_or(&[][..], |texts| texts.as_slice());
        match contains.filter(|_| texts.iter().any(|text| text.trim().is_empty())) {
            Some(key) => Err(key.problem("an empty text is in any output")),
            None => Ok(Some(texts.to_vec())),
        }
    }

    fn chat(&mut self) -> Result<Option<Chat>, Problem> {
        let Some(place) = self.get(|entry| &entry.chat) else {
            return Ok(None);
        };
        let layers = self.layers();
        let tables = || layers.into_iter().filter_map(|layer| layer.chat.as_deref());
        let needs = |key| place.problem(format!("`chat` needs `{key}`"));
        let stdin = tables().rev().find_map(|chat| chat.stdin.clone());
        let name = tables().rev().find_map(|chat| chat.upstream.as_ref());
        let name = name.ok_or_else(|| needs("upstream"))?;
        let upstream = self.upstream(name, name)?;
        if upstream.fixtures.is_none() {
            return Err(name.problem(format!(
                "a chat runs against a stand-in, so [upstream.{}] needs `fixtures`",
                upstream.name
            )));
        }
        let written: BTreeMap<_, _> = tables()
            .flat_map(|chat| chat.env.iter().flatten())
            .collect();
        let mut env = Env::new();
        for (name, value) in written {
            env.insert(name.clone(), Some(self.variable(name, value)?));
        }
        let expect_calls = tables().rev().find_map(|chat| chat.expect_calls.clone());
        Ok(Some(Chat {
            stdin: stdin.unwrap_or_default(),
            env,
            upstream,
            expect_calls: expect_calls.unwrap_or_default(),
        }))
    }
}

fn mentions(run: Option<&[String]>, env: &Env, placeholder: &str) -> bool {
    let mut texts = run.into_iter().flatten().chain(env.values().flatten());
    texts.any(|text| text.contains(placeholder))
}

pub(super) fn upstream(
    name: &str,
    table: &UpstreamTable,
    root: &Path,
) -> Result<Upstream, Problem> {
    if table.url.contains("${") {
        return Err(table
            .url
            .problem("an upstream's `url` cannot refer to variables"));
    }
    if let Some(env) = &table.env {
        check_env_name(env, env)?;
    }
    if let Some(fixtures) = table
        .fixtures
        .as_ref()
        .filter(|path| root.join(&***path).is_file())
    {
        return Err(fixtures.problem("`fixtures` must be a folder, but this is a file"));
    }
    if let Some(url) = table
        .openapi
        .as_ref()
        .filter(|it| it.to_string_lossy().contains("://"))
    {
        return Err(url.problem("`openapi` is a file, and is never fetched; download it first"));
    }
    if let Some(health) = table.health.as_ref().filter(|path| !path.starts_with('/')) {
        return Err(health.problem("`health` is a path that starts with `/`"));
    }
    Ok(Upstream {
        name: name.to_owned(),
        url: http_url(&table.url).map_err(|why| table.url.problem(why))?,
        env: table.env.as_deref().cloned(),
        fixtures: table.fixtures.as_ref().map(|path| resolve(root, path)),
        openapi: table.openapi.as_ref().map(|path| resolve(root, path)),
        health: table
            .health
            .as_deref()
            .map_or("/", String::as_str)
            .to_owned(),
    })
}

/// The error leaves the URL out, since a variable may have put a secret in it.
fn http_url(text: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            Err("the URL must start with http:// or https://".into())
        }
        Err(error) => Err(format!("this is not a URL: {error}")),
    }
}

/// For a path that need not exist yet.
fn resolve(root: &Path, path: &Path) -> PathBuf {
    root.join(path).components().collect()
}
