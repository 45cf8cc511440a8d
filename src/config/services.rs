//! `[service.NAME]` tables, and the servers that name them.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::command::{build_steps, run_words};
use super::error::Problem;
use super::target::{Draft, Env};
use super::template::is_name;
use super::values::{At, Build, Command};
use crate::net::PORT;
use crate::pattern::compiled;
use crate::text::did_you_mean;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as [service.NAME]")]
pub struct ServiceTable {
    /// A command, or a list of commands, to run first. `{tmp}` is a fresh folder of the service's own.
    pub setup: Option<At<Build>>,
    /// The command that starts it, listening on `{port}` of 127.0.0.1.
    pub run: At<Command>,
    /// A command that succeeds once it is ready. By default, it is ready when the port accepts.
    pub ready: Option<At<Command>>,
}

/// A program, such as a database, that is started afresh for each process of a server.
#[derive(Clone, Debug, PartialEq)]
pub struct Service {
    pub name: String,
    /// Where its commands run.
    pub dir: PathBuf,
    pub setup: Vec<Vec<String>>,
    pub run: Vec<String>,
    pub ready: Option<Vec<String>>,
}

impl Service {
    /// What stands for its port in the settings of a server.
    pub fn placeholder(&self) -> String {
        format!("{{{}.port}}", self.name)
    }
}

impl Draft<'_> {
    pub fn services(&mut self, is_remote: bool) -> Result<Vec<Service>, Problem> {
        let (declared, mut services) = (self.context.services, Vec::<Service>::new());
        if let Some(names) = self.own.services.as_ref().filter(|_| is_remote) {
            return Err(names.problem("`services` needs `run`, to start the server beside them"));
        }
        let Some(names) = self.get(|entry| &entry.services).filter(|_| !is_remote) else {
            return Ok(services);
        };
        for name in names.as_slice() {
            let table = declared.get(name).ok_or_else(|| {
                let suggestion = did_you_mean(name, declared.keys().map(String::as_str));
                names.problem(format!("there is no [service.{name}] table{suggestion}"))
            })?;
            if services.iter().all(|service| service.name != *name) {
                // A service gets our variables, not those of the server.
                let servers_own = std::mem::take(&mut self.expander.overrides);
                services.push(self.service(name, table)?);
                self.expander.overrides = servers_own;
            }
        }
        Ok(services)
    }

    fn service(&mut self, name: &str, table: &At<ServiceTable>) -> Result<Service, Problem> {
        if !is_name(name) {
            let rule = "a service's name is letters, digits, `-` and `_`, and starts with a letter";
            return Err(table.problem(rule));
        }
        let mut words = |command: &At<Command>| {
            run_words(command, &mut self.expander).map_err(|why| command.problem(why))
        };
        let steps = |setup: &At<Build>| build_steps(setup).map_err(|why| setup.problem(why));
        let service = Service {
            name: name.into(),
            dir: self.context.root.into(),
            setup: table.setup.as_ref().map_or(Ok(Vec::new()), steps)?,
            run: words(&table.run)?,
            ready: table.ready.as_ref().map(words).transpose()?,
        };
        let mut all_words = service.setup.iter().flatten().chain(&service.run);
        if !all_words.any(|word| word.contains(PORT)) {
            let message = "the service must be told its port: put {port} in `run`";
            return Err(table.run.problem(message));
        }
        Ok(service)
    }

    /// Refuses a `{NAME.port}` that nothing would fill. Without any service it is plain text.
    pub fn check_service_ports(
        &self,
        server: &super::Server,
        run: Option<&[String]>,
        env: &Env,
    ) -> Result<(), Problem> {
        if self.context.services.is_empty() {
            return Ok(());
        }
        let words = run
            .into_iter()
            .flatten()
            .chain(server.setup.iter().flatten());
        let texts = words.chain(env.values().flatten());
        let mentions =
            texts.flat_map(|text| compiled!(r"(\$?)\{([\w-]+)\.port\}").captures_iter(text));
        for mention in mentions.filter(|mention| mention[1].is_empty()) {
            let name = &mention[2];
            if server.services.iter().all(|service| service.name != name) {
                let message = format!("{{{name}.port}} needs `{name}` in this server's `services`");
                return Err(self.own.problem(message));
            }
        }
        Ok(())
    }

    pub fn ports(&self) -> Result<Vec<u16>, Problem> {
        let port = |number: &At<i64>| {
            let port = u16::try_from(**number).ok().filter(|port| *port != 0);
            port.ok_or_else(|| number.problem("a port is a number from 1 to 65535"))
        };
        let written = self.get(|entry| &entry.ports).into_iter().flatten();
        written.map(port).collect()
    }
}
