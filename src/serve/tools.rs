//! The three tools: their arguments, and what they do.

use std::error::Error;
use std::path::PathBuf;

use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::results::{Explanation, Listed, Targets, Verdict};
use crate::config::{self, Role};
use crate::mcp::RpcError;
use crate::outcome::catalogue;
use crate::outcome::{Event, Phase, Report};
use crate::runner::{self, Against, Job, Options, Pool, Runner, Settings};

type Outcome<T> = Result<T, Box<dyn Error>>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NoArguments {}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct RunArguments {
    /// Only these targets.
    names: Vec<String>,
    /// Only targets in these languages, as `list_targets` names them.
    langs: Vec<String>,
    /// Call only these tools, of the servers that have them. Clients and snapshots are left out.
    tools: Vec<String>,
    /// Run only these tests of smoke.toml, and make no other call.
    tests: Vec<String>,
    /// Start and stop each server, as `mcp-smoke smoke` does, to check that too.
    cold: bool,
    /// Add both eras, probes, scenarios, pairs and parity. Slow, and always cold.
    deep: bool,
    /// Compare each server's answers with those of the commit where HEAD left this ref. Always cold.
    base: Option<String>,
    /// The tools and targets whose changes since the base are meant.
    accept: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ExplainArguments {
    /// The id of a check.
    #[schemars(example = &"tool.output")]
    id: String,
}

fn definition<Takes: JsonSchema, Gives: JsonSchema>(
    name: &str,
    description: &str,
    read_only: bool,
) -> Value {
    let settings =
        || SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    json!({
        "name": name,
        "description": description,
        "inputSchema": settings().into_generator().into_root_schema_for::<Takes>(),
        "outputSchema": settings().for_serialize().into_generator().into_root_schema_for::<Gives>(),
        "annotations": {"readOnlyHint": read_only, "destructiveHint": false},
    })
}

pub fn definitions() -> [Value; 3] {
    [
        definition::<NoArguments, Targets>(
            "list_targets",
            "Lists the MCP servers and clients in smoke.toml.",
            true,
        ),
        definition::<RunArguments, Verdict>(
            "run",
            "Builds what has changed and tests the targets. Servers stay running between calls and are restarted after an edit.",
            false,
        ),
        definition::<ExplainArguments, Explanation>(
            "explain",
            "Says what a check means, its basis and how to fix it.",
            true,
        ),
    ]
}

pub struct Tools {
    /// Read anew for each call, since it may have been edited too.
    config: PathBuf,
    smoke_command: Vec<String>,
    /// Locked for a whole run, so that runs take turns.
    pool: Mutex<Pool>,
}

fn parse<T: DeserializeOwned>(arguments: &Value) -> Outcome<T> {
    let arguments = if arguments.is_null() {
        &json!({})
    } else {
        arguments
    };
    T::deserialize(arguments).map_err(|error| format!("invalid arguments: {error}").into())
}

fn tool_result(outcome: Outcome<impl Serialize>) -> Value {
    let text = |text: String| json!([{"type": "text", "text": text}]);
    match outcome.map(|value| json!(value)) {
        Ok(value) => json!({"content": text(value.to_string()), "structuredContent": value}),
        Err(error) => json!({"content": text(error.to_string()), "isError": true}),
    }
}

impl Tools {
    pub fn new(config: PathBuf, smoke_command: Vec<String>) -> Self {
        Self {
            config,
            smoke_command,
            pool: Mutex::default(),
        }
    }

    pub async fn call(
        &self,
        name: &str,
        arguments: &Value,
        progress: &dyn Fn(String),
    ) -> Result<Value, RpcError> {
        Ok(match name {
            "list_targets" => tool_result(self.list_targets(arguments)),
            "run" => tool_result(self.run(arguments, progress).await),
            "explain" => tool_result(explain(arguments)),
            _ => return Err(RpcError::invalid_params(format!("Unknown tool: {name}"))),
        })
    }

    fn list_targets(&self, arguments: &Value) -> Outcome<Targets> {
        let NoArguments {} = parse(arguments)?;
        let config = config::load(Some(&self.config))?;
        let listed = config.targets.iter().map(|target| Listed {
            name: target.name.clone(),
            kind: runner::kind_of(target),
            lang: target.label.clone(),
            dir: target.dir.display().to_string(),
        });
        Ok(Targets {
            targets: listed.collect(),
        })
    }

    fn settings(&self, asked: &RunArguments) -> Settings {
        let options = Options {
            deep: asked.deep,
            tools: asked.tools.clone(),
            tests: asked.tests.clone(),
            ..Options::default()
        };
        Settings {
            requires_toolchains: !asked.names.is_empty() || !asked.langs.is_empty(),
            ..Settings::usual(options, self.smoke_command.clone())
        }
    }

    async fn run(&self, arguments: &Value, progress: &dyn Fn(String)) -> Outcome<Verdict> {
        let asked: RunArguments = parse(arguments)?;
        let pool = self.pool.lock().await;
        let config = config::load(Some(&self.config))?;
        pool.retain(&config);
        let mut targets =
            config::with_tests(&config.select(&asked.names, &asked.langs)?, &asked.tests)?;
        targets.retain(|target| asked.tools.is_empty() || matches!(target.role, Role::Server(_)));
        let on_event = |event: Event| match event {
            Event::Queued { .. } | Event::Failed { .. } => {}
            Event::Entered {
                name,
                phase: Phase::Build,
            } => progress(format!("building {name}")),
            Event::Entered {
                name,
                phase: Phase::Test,
            } => progress(format!("testing {name}")),
            Event::Finished(report) => progress(format!("finished {}", report.name)),
        };
        let against = Against::find(asked.base.as_deref(), &asked.accept, &config.root).await?;
        let settings = Settings {
            against,
            ..self.settings(&asked)
        };
        let mut runner = Runner::new(&config, &settings, &on_event);
        let mut jobs = runner::plan(&targets, asked.deep && asked.tests.is_empty());
        if asked.cold || asked.deep || asked.base.is_some() {
            targets.iter().for_each(|target| pool.end(&target.name));
        } else {
            runner.pool = Some(&pool);
            // Other SDK versions are built from nothing each time.
            jobs.retain(|job| matches!(job, Job::Target { sdk: None, .. }));
        }
        let report = Report::new(runner.run(&jobs).await);
        let listed = || report.targets.iter().flat_map(|target| &target.tools);
        let was_listed = |tool: &&String| listed().any(|listed| listed.name == **tool);
        match asked.tools.iter().find(|tool| !was_listed(tool)) {
            Some(tool) if report.summary.fail == 0 => {
                Err(format!("no chosen server has a tool `{tool}`").into())
            }
            _ => Ok(report.into()),
        }
    }

    /// Whatever goes wrong here goes wrong again in `run`, which reports it.
    pub async fn prewarm(&self) {
        let pool = self.pool.lock().await;
        let Ok(config) = config::load(Some(&self.config)) else {
            return;
        };
        let settings = self.settings(&RunArguments::default());
        let runner = Runner::new(&config, &settings, &|_| {});
        runner.reserve(&config.targets).await;
        stream::iter(&config.targets)
            .for_each_concurrent(settings.jobs, |target| runner.prewarm(&pool, target))
            .await;
    }
}

fn explain(arguments: &Value) -> Outcome<Explanation> {
    let ExplainArguments { id } = parse(arguments)?;
    Ok(catalogue::look_up(&id)?.into())
}
