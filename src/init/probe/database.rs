//! The service that stands in for a database which a server asks for, or cannot reach.

use regex::Regex;

use super::remedies::{sources_in, unset, variables_in};
use crate::config::Target;
use crate::init::editing::Addition;
use crate::pattern::compiled;

struct Engine {
    title: &'static str,
    /// Of its service.
    name: &'static str,
    service: &'static [&'static str],
    url: &'static str,
    /// Its name, its drivers and its port.
    sign: fn() -> &'static Regex,
    /// The variables that configure it. The group says which part of the address each one holds.
    variable: fn() -> &'static Regex,
}

const ENGINES: [Engine; 2] = [
    Engine {
        title: "PostgreSQL",
        name: "postgres",
        service: &[
            r#"setup = "$(pg_config --bindir)/initdb --no-sync -U postgres {tmp}/db""#,
            r#"run = "$(pg_config --bindir)/postgres -F -D {tmp}/db -p {port} -k {tmp}""#,
            r#"ready = "pg_isready -h 127.0.0.1 -p {port}""#,
        ],
        url: "postgres://postgres@127.0.0.1:{postgres.port}/postgres?sslmode=disable",
        sign: || compiled!(r"(?i)postgres|psycopg|asyncpg|\bpgx?\b|\b5432\b"),
        variable: || {
            compiled!(
                r"(?:^|_)(?:DATABASE_|DB_|POSTGRES(?:QL)?_|PG_?)(UR[LI]|DSN|CONNECTION\w*|HOST|PORT|USER|USERNAME|NAME|DATABASE|DB|PASSWORD)$"
            )
        },
    },
    Engine {
        title: "Redis",
        name: "redis",
        service: &[r#"run = "redis-server --bind 127.0.0.1 --port {port} --dir {tmp}""#],
        url: "redis://127.0.0.1:{redis.port}",
        sign: || compiled!(r"(?i)redis|\b6379\b"),
        variable: || compiled!(r"(?:^|_)REDIS_(UR[LI]|DSN|CONNECTION\w*|HOST|PORT)$"),
    },
];

pub struct Database {
    engine: &'static Engine,
    /// Lines for the server's table.
    keys: Vec<String>,
}

impl Database {
    pub fn needed(target: &Target, printed: &str) -> Option<Self> {
        let asked = unset(target, printed);
        let is_refused = compiled!(r"(?i)connect|denied|refused").is_match(printed);
        let engine = ENGINES.iter().find(|engine| {
            let (sign, variable) = ((engine.sign)(), (engine.variable)());
            is_refused && sign.is_match(printed)
                || asked.iter().any(|name| variable.is_match(name))
                    && (sources_in(&target.dir).iter()).any(|text| sign.is_match(text))
        })?;
        let mut variables = variables_in(&target.dir);
        variables.extend(asked);
        let lines = variables.iter().filter_map(|name| {
            let value = match &(engine.variable)().captures(name)?[1] {
                "HOST" => "127.0.0.1".to_owned(),
                "PORT" => format!("{{{}.port}}", engine.name),
                "PASSWORD" => "made-up-value".to_owned(),
                "USER" | "USERNAME" | "NAME" | "DATABASE" | "DB" => engine.name.to_owned(),
                _ => engine.url.to_owned(),
            };
            Some((name, format!("env.{name} = \"{value}\"")))
        });
        let (names, mut keys): (Vec<_>, Vec<_>) = lines.unzip();
        // The user has chosen a database, or nothing can point the server at another.
        if names.is_empty() || names.iter().any(|name| target.env.contains_key(*name)) {
            return None;
        }
        keys.insert(0, format!("services = [\"{}\"]", engine.name));
        Some(Self { engine, keys })
    }

    /// `addition` with this database. Servers share the table of a service that `config` has.
    pub fn added_to(&self, addition: &Addition, config: &str) -> Addition {
        let mut addition = addition.clone();
        let key_of = |line: &str| line.split(' ').next().map(str::to_owned);
        let is_replaced = |old: &String| self.keys.iter().any(|new| key_of(new) == key_of(old));
        addition.keys.retain(|old| !is_replaced(old));
        addition.keys.extend(self.keys.iter().cloned());
        let Engine { name, service, .. } = self.engine;
        let heading = format!("[service.{name}]");
        if !config.contains(&heading) {
            addition.tables += &format!("\n{heading}\n{}\n", service.join("\n"));
        }
        addition
    }

    pub fn advice(&self) -> String {
        let (engine, keys) = (self.engine, self.keys.join(" and "));
        format!(
            "it needs {}; with that installed, add service.{} = {{ {} }} at the top, and give the server {keys}, with a `setup` that loads its data",
            engine.title,
            engine.name,
            engine.service.join(", ")
        )
    }
}
