//! `init --probe`: starts each server, and adds what it showed to `smoke.toml`.

mod database;
mod first_test;
mod forms;
mod remedies;

use std::cell::RefCell;
use std::error::Error;
use std::path::Path;

pub use forms::{packaging_fault, try_forms};

use self::database::Database;
use super::editing::{self, Addition};
use super::proposal::UpstreamTables;
use crate::checks::suite::{Explored, Success};
use crate::config::{self, Config, Role, Server, Target};
use crate::outcome::{Cause, Finding, Status};
use crate::runner::{Job, Options, Runner, Settings};
use crate::text::{count, printable};
use crate::upstream::Exchange;

/// Steps that are dropped, one a run, because they fail in a new process.
const MOST_DROPPED: usize = 20;

/// Of a server that asks for one credential after another.
const MOST_STARTS: usize = 4;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// One server of a config, to which additions can be tried.
struct Subject<'a> {
    text: &'a str,
    path: &'a Path,
    target: &'a Target,
    /// Of all its starts so far.
    exchanges: RefCell<Vec<Exchange>>,
}

/// Tells of each server as it is done, and saves after each. Returns whether all could be started.
pub async fn probe(path: &Path, tell: impl Fn(String)) -> Outcome<bool> {
    let mut all_started = true;
    for name in config::load(Some(path))?.targets.iter().map(|it| &it.name) {
        let text = std::fs::read_to_string(path)?;
        let config = parse(&text, path)?;
        let Some((target, server)) = server_named(&config, name) else {
            continue;
        };
        if !server.tests.is_empty() {
            tell(format!("{name}: left as it is, since it has tests"));
            continue;
        }
        let subject = Subject {
            text: &text,
            path,
            target,
            exchanges: RefCell::default(),
        };
        match subject.study(server).await? {
            Ok((addition, said)) => {
                if std::fs::read_to_string(path)? != text {
                    return Err(format!(
                        "{} changed meanwhile, so nothing more was added",
                        path.display()
                    )
                    .into());
                }
                crate::files::replace(
                    &dunce::canonicalize(path)?,
                    subject.with(&addition)?.0.as_bytes(),
                )?;
                tell(format!("{name}: {}", printable(&said)));
            }
            Err(why) => {
                all_started = false;
                tell(format!("{name}: {}", printable(&why)));
            }
        }
    }
    Ok(all_started)
}

fn parse(text: &str, path: &Path) -> Result<Config, config::ConfigError> {
    config::parse(text, path, &|name| std::env::var(name).ok())
}

fn server_named<'c>(config: &'c Config, name: &str) -> Option<(&'c Target, &'c Server)> {
    config.targets.iter().find_map(|target| match &target.role {
        Role::Server(server) if target.name == name => Some((target, server)),
        _ => None,
    })
}

fn has_met(explored: &Explored, tool: &str, cause: Cause) -> bool {
    (explored.findings.iter()).any(|finding| finding.subject == tool && finding.cause == cause)
}

fn is_better(new: &Explored, old: &Explored) -> bool {
    (new.calls.len(), new.has_started) > (old.calls.len(), old.has_started)
}

/// All that the server said of its troubles.
fn printed(explored: &Explored) -> String {
    let problems = (explored.findings.iter()).filter(|finding| finding.status > Status::Pass);
    let texts = problems.flat_map(|finding| [finding.message.as_str(), &finding.detail]);
    Vec::from_iter([explored.stderr.as_str()].into_iter().chain(texts)).join("\n")
}

impl Subject<'_> {
    /// The lines of the server's table, comments included.
    fn table(&self) -> impl Iterator<Item = &str> {
        let lines = self.text.lines().skip(self.target.line);
        lines.take_while(|line| !line.trim_start().starts_with("[[server]]"))
    }

    fn with(&self, addition: &Addition) -> Outcome<(String, Config)> {
        let name = &self.target.name;
        let refusal =
            |why: String| format!("nothing can be added to `{name}` as it is written: {why}");
        let text = editing::add(self.text, name, addition)
            .ok_or_else(|| refusal("it needs a [[server]] table".into()))?;
        let config = parse(&text, self.path).map_err(|error| refusal(error.to_string()))?;
        Ok((text, config))
    }

    /// What the server needs in order to start and to work, and how it does with that.
    async fn remedied(&self, server: &Server) -> Outcome<(Addition, Explored)> {
        let mut addition = Addition::default();
        let has_chosen = editing::sets(self.text, &self.target.name, "sandbox");
        // A named policy says which tools may be called, as for an imported server.
        if server.obstacle_to_sandbox().is_none() && !has_chosen && server.call.is_none() {
            addition.keys.push("sandbox = true".into());
        }
        let mut explored = self.explore(&addition).await?;
        if server.sandbox || !addition.keys.is_empty() {
            if let Some(started) = self.with_dummies(&addition, &explored).await
                && !is_better(&explored, &started.1)
            {
                (addition, explored) = started;
            }
            if let Some(database) = Database::needed(self.target, &printed(&explored))
                && let other = database.added_to(&addition, self.text)
                && let Ok(served) = self.explore(&other).await
            {
                let started = self.with_dummies(&other, &served).await;
                let (other, served) = started.unwrap_or((other, served));
                if is_better(&served, &explored) {
                    (addition, explored) = (other, served);
                }
            }
        }
        for line in remedies::candidates(self.target, &explored) {
            let mut other = addition.clone();
            other.keys.push(line);
            if let Ok(better) = self.explore(&other).await
                && is_better(&better, &explored)
            {
                (addition, explored) = (other, better);
            }
        }
        Ok((addition, explored))
    }

    /// What to add and what to say of it, or why there is nothing.
    async fn study(&self, server: &Server) -> Outcome<Result<(Addition, String), String>> {
        let (mut addition, mut explored) = self.remedied(server).await?;
        if !editing::sets(self.text, &self.target.name, "upstream") {
            let called = remedies::upstreams(self.target, &explored, &self.exchanges.borrow());
            let root = self.path.with_file_name(".");
            let mut tables = UpstreamTables::of(self.text, &root);
            if let Some(line) = tables.declare(&called) {
                addition.tables += &tables.added;
                let mut declared = addition.clone();
                declared.keys.push(line.clone());
                let live = self.explore(&declared).await?;
                // Where the real host is down or wants an account, guessed replies show more.
                if explored.exercised == 0 || is_better(&live, &explored) {
                    (addition, explored) = (declared, live);
                } else if !self.table().any(|own| own.starts_with("# upstream = ")) {
                    let when = "once it answers, or has fixtures; until then, replies are guessed";
                    addition.keys.push(format!("# {line}  # {when}"));
                }
            }
        }
        if let Some(line) = remedies::repository(&explored).filter(|_| server.setup.is_empty()) {
            let mut other = addition.clone();
            other.keys.push(line);
            if let Ok(lasting) = self.explore(&other).await
                && !lasting.calls.is_empty()
            {
                (addition, explored) = (other, lasting);
            }
        }
        if explored.tools.is_empty()
            && let Some(Finding {
                message, detail, ..
            }) = explored
                .findings
                .iter()
                .rfind(|finding| matches!(finding.status, Status::Skip | Status::Fail))
        {
            let advice = remedies::advice(self.target, detail).map(|it| format!("; {it}"));
            return Ok(Err(format!(
                "nothing was added: {message}{}",
                advice.unwrap_or_default()
            )));
        }
        if !editing::sets(self.text, &self.target.name, "expect_tools")
            && !explored.tools.is_empty()
        {
            let names = Vec::from_iter(explored.tools.iter().map(|(name, _)| name.as_str()));
            let line = format!("expect_tools = {}", toml::Value::from(names));
            addition.keys.push(line);
        }
        let calls = self.lasting(&mut addition, &explored).await?;
        let mut said = format!("{} listed", count(explored.tools.len(), "tool"));
        if calls > 0 {
            said += &format!(", and a test of {}", count(calls, "step"));
        }
        let keys = addition
            .keys
            .iter()
            .filter_map(|line| Some(line.split_once(" = ")?.0));
        let needed = Vec::from_iter(
            keys.filter(|key| !["sandbox", "expect_tools", "# upstream"].contains(key)),
        );
        if !needed.is_empty() {
            said += &format!("; it needed `{}` in its table", needed.join("` and `"));
        }
        if explored.exercised > 0 {
            let tools = count(explored.exercised, "tool");
            said += &format!("; {tools} ran only on guessed replies");
        }
        let (_, config) = self.with(&addition)?;
        let (target, _) = server_named(&config, &self.target.name).ok_or("the server is gone")?;
        let advice = remedies::advice(target, &explored.stderr).or_else(|| {
            Database::needed(target, &printed(&explored)).map(|database| database.advice())
        });
        if let Some(advice) = advice.filter(|_| calls < explored.tools.len()) {
            said += &format!("; {advice}");
        } else if let down @ 1.. = explored
            .tools
            .iter()
            .filter(|(name, _)| has_met(&explored, name, Cause::Outage))
            .count()
        {
            let again = if calls == 0 {
                "; probe again when it is up, or give the upstream fixtures"
            } else {
                ""
            };
            said += &format!("; {} met an outage{again}", count(down, "tool"));
        }
        Ok(Ok((addition, said)))
    }

    /// Whether its start asks a host that could be declared, unlike a package registry.
    async fn asks_an_api(&self) -> bool {
        let explored = self.explore(&Addition::default()).await;
        let exchanges = self.exchanges.borrow();
        explored.is_ok_and(|explored| {
            !remedies::upstreams(self.target, &explored, &exchanges).is_empty()
        })
    }

    /// A server may ask for its credentials one at a time.
    async fn with_dummies(
        &self,
        addition: &Addition,
        explored: &Explored,
    ) -> Option<(Addition, Explored)> {
        let (mut addition, mut lines) =
            (addition.clone(), remedies::dummies(self.target, explored));
        for _ in 0..MOST_STARTS {
            lines.retain(|line| !addition.keys.contains(line));
            lines.first()?;
            addition.keys.append(&mut lines);
            let explored = self.explore(&addition).await.ok()?;
            if explored.has_started {
                return Some((addition, explored));
            }
            lines = remedies::dummies(self.target, &explored);
        }
        None
    }

    async fn explore(&self, addition: &Addition) -> Outcome<Explored> {
        let (_, config) = self.with(addition)?;
        let settings = Settings::usual(Options::default(), Vec::new());
        let (target, server) =
            server_named(&config, &self.target.name).ok_or("the server is gone")?;
        let runner = Runner::new(&config, &settings, &|_| {});
        let explored = runner.explore(target, server).await;
        let explored = explored.map(|(explored, exchanges)| {
            self.exchanges.borrow_mut().extend(exchanges);
            explored
        });
        let mut explored = explored.unwrap_or_else(|finding| Explored {
            findings: vec![finding],
            ..Explored::default()
        });
        let redactor = runner.redactor();
        let findings = explored
            .findings
            .iter_mut()
            .flat_map(|it| [&mut it.message, &mut it.detail]);
        findings
            .chain([&mut explored.stderr])
            .for_each(|text| *text = redactor.text(text));
        let arguments = explored.calls.iter_mut().map(|it| &mut it.arguments);
        arguments
            .chain(explored.tools.iter_mut().map(|it| &mut it.1))
            .for_each(|it| redactor.json(it));
        Ok(explored)
    }

    /// Writes the test of those calls that work in a new process too. Returns how many they are.
    async fn lasting(&self, addition: &mut Addition, explored: &Explored) -> Outcome<usize> {
        let options = Options {
            tests: vec![first_test::NAME.into()],
            ..Options::default()
        };
        let settings = Settings::usual(options, Vec::new());
        let mut calls: Vec<&Success> = explored.calls.iter().collect();
        // The user may have begun on the commented test of an earlier probe.
        let has_skeleton = self
            .table()
            .any(|line| line == first_test::SKELETON_HEADING);
        // After an outage or a guessed reply, nothing is known to be wrong with a tool's arguments.
        let mut to_mend = explored.tools.clone();
        to_mend.retain(|(name, _)| {
            !has_skeleton
                && !has_met(explored, name, Cause::Outage)
                && !has_met(explored, name, Cause::Guessed)
        });
        let shared = std::mem::take(&mut addition.tables);
        for dropped in 0.. {
            addition.tables = first_test::render(&calls, &to_mend) + &shared;
            let (_, config) = self.with(addition)?;
            let Some((target, server)) =
                server_named(&config, &self.target.name).filter(|_| !calls.is_empty())
            else {
                break;
            };
            let reports = Runner::new(&config, &settings, &|_| {})
                .run(&[Job::Target { target, sdk: None }])
                .await;
            let verdict = reports[0]
                .checks
                .iter()
                .find(|it| it.test == first_test::NAME);
            let mut steps = server.tests.iter().flat_map(|test| &test.steps);
            match verdict.map(|it| {
                (
                    it.status,
                    steps.position(|step| Some(&step.place) == it.place.as_ref()),
                )
            }) {
                Some((Status::Pass, _)) => break,
                Some((_, Some(at))) if dropped < MOST_DROPPED => drop(calls.remove(at)),
                Some((_, Some(at))) => calls.truncate(at),
                _ => calls.clear(),
            }
        }
        Ok(calls.len())
    }
}
