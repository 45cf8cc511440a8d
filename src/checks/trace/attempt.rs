//! A request or a start, and the evidence around it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::answer::Answer;
use crate::checks::tool::definition::Tool;
use crate::mcp::client::{Anomaly, Failure, OpenError, Reply, StartError};
use crate::process::sandbox::Denial;
use crate::upstream::guess::value::shows_mark;
use crate::upstream::{Exchange, Guesses, Unseen};

/// For a tool, a resource or a prompt.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: &'static str,
    pub params: Value,
    pub subject: String,
    pub tool: Option<Arc<Tool>>,
    /// Whether the user asked for this very request.
    pub is_vouched: bool,
    /// The contents for the forms that the server asks for, in order.
    pub answers: Vec<Value>,
    pub guesses: Guesses,
}

impl Request {
    pub fn new(method: &'static str, subject: &str, params: Value) -> Self {
        Self {
            method,
            params,
            subject: subject.to_owned(),
            ..Self::default()
        }
    }

    pub fn call(tool: &Arc<Tool>, arguments: Value) -> Self {
        let params = json!({"name": tool.name, "arguments": arguments});
        Self {
            tool: Some(tool.clone()),
            ..Self::new("tools/call", &tool.name, params)
        }
    }

    pub fn arguments(&self) -> &Value {
        &self.params["arguments"]
    }

    pub fn input_schema(&self) -> Option<&Value> {
        self.tool.as_deref().map(Tool::input_schema)
    }

    pub fn output_schema(&self) -> &Value {
        self.tool
            .as_deref()
            .map_or(&Value::Null, Tool::output_schema)
    }
}

/// When a process first met an outage or a made-up reply, which may leave it in a state that its
/// users never see.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Hindered {
    #[default]
    Never,
    AtStart,
    InEarlierCall,
}

#[derive(Debug)]
pub struct Attempt {
    pub request: Request,
    /// What `{tmp}` stood for.
    pub tmp: String,
    pub reply: Reply,
    /// The text of the error that it ended in, if it did.
    pub error: Option<String>,
    /// Whether that error came as a success.
    pub is_unflagged: bool,
    pub took: Duration,
    pub exchanges: Vec<Exchange>,
    pub denials: Vec<Denial>,
    /// This and `unseen` are gathered only where there is no success.
    pub stderr: String,
    pub unseen: Vec<Unseen>,
    /// The last method that the server asked of us meanwhile.
    pub asked_of_us: Option<String>,
    pub unused_answers: usize,
    pub hindered: Hindered,
    /// Whether its process had got a guessed reply before, which it may have kept.
    pub follows_guess: bool,
    pub idle: Option<Idle>,
    pub anomalies: Vec<Anomaly>,
}

impl Attempt {
    /// One with this reply, around which nothing else happened.
    pub fn new(request: Request, reply: Reply) -> Self {
        Self {
            request,
            tmp: String::new(),
            reply,
            error: None,
            is_unflagged: false,
            took: Duration::ZERO,
            exchanges: Vec::new(),
            denials: Vec::new(),
            stderr: String::new(),
            unseen: Vec::new(),
            asked_of_us: None,
            unused_answers: 0,
            hindered: Hindered::Never,
            follows_guess: false,
            idle: None,
            anomalies: Vec::new(),
        }
    }

    /// The result, unless it is an error of any form.
    pub fn result(&self) -> Option<&Value> {
        self.reply.as_ref().ok().filter(|_| self.error.is_none())
    }

    pub fn got_guess(&self) -> bool {
        self.exchanges.iter().any(Exchange::is_guessed)
    }

    /// Whether its result or its error holds a value of a guessed reply.
    pub fn shows_guess(&self) -> bool {
        (self.got_guess() || self.follows_guess)
            && match &self.reply {
                Ok(result) => {
                    shows_mark(&Answer::of(result).text)
                        || shows_mark(&result["structuredContent"].to_string())
                }
                Err(_) => self.error.as_deref().is_some_and(shows_mark),
            }
    }

    pub fn rests_on_guess(&self) -> bool {
        self.got_guess() || self.shows_guess()
    }

    /// Its evidence around `failure`, for a check that asks only whether the server answered.
    pub fn unanswered(&self, failure: Failure) -> Box<Unanswered> {
        Box::new(Unanswered {
            failure,
            stderr: self.stderr.clone(),
            exchanges: self.exchanges.clone(),
            denials: self.denials.clone(),
            idle: None,
        })
    }

    pub fn error_code(&self) -> Option<i64> {
        match &self.reply {
            Err(Failure::Error(error)) => Some(error.code),
            _ => None,
        }
    }
}

/// How a further process, which was asked nothing, ended in an outage as this one did.
#[derive(Debug)]
pub enum Idle {
    Died {
        stderr: String,
        exchanges: Vec<Exchange>,
        denials: Vec<Denial>,
    },
    Unstarted(Box<FailedStart>),
}

/// Of a request that is no [`Attempt`].
pub type Outcome<T = Value> = Result<T, Box<Unanswered>>;

/// A request without a result, and all that its process had done by then.
#[derive(Debug)]
pub struct Unanswered {
    pub failure: Failure,
    pub stderr: String,
    pub exchanges: Vec<Exchange>,
    pub denials: Vec<Denial>,
    pub idle: Option<Idle>,
}

impl From<Failure> for Box<Unanswered> {
    fn from(failure: Failure) -> Self {
        Box::new(Unanswered {
            failure,
            stderr: String::new(),
            exchanges: Vec::new(),
            denials: Vec::new(),
            idle: None,
        })
    }
}

#[derive(Debug)]
pub struct FailedStart {
    pub failure: StartFailure,
    pub exchanges: Vec<Exchange>,
    pub denials: Vec<Denial>,
}

#[derive(Debug)]
pub enum StartFailure {
    Setup(SetupError),
    Open(OpenError),
}

/// Why what a process needs could not be prepared.
#[derive(Debug, Default)]
pub struct SetupError {
    pub problem: String,
    pub stdout: String,
    pub stderr: String,
}

impl From<String> for SetupError {
    fn from(problem: String) -> Self {
        Self {
            problem,
            ..Self::default()
        }
    }
}

impl From<SetupError> for Box<FailedStart> {
    fn from(error: SetupError) -> Self {
        Box::new(FailedStart {
            failure: StartFailure::Setup(error),
            exchanges: Vec::new(),
            denials: Vec::new(),
        })
    }
}

impl FailedStart {
    /// The last words of a server that ended, hung or answered its opening with an error.
    pub fn said(&self) -> Option<String> {
        match &self.failure {
            StartFailure::Open(OpenError::Failed {
                failure, stderr, ..
            }) => match failure {
                Failure::Error(error) => Some(format!("{stderr}\n{error}")),
                Failure::Exited(_) | Failure::TimedOut => Some(stderr.clone()),
                _ => None,
            },
            StartFailure::Open(OpenError::Start(StartError::NeverListened { stderr, .. })) => {
                Some(stderr.clone())
            }
            _ => None,
        }
    }

    /// The method of the opening that failed, and how.
    pub fn opening(&self) -> Option<(&'static str, &Failure)> {
        match &self.failure {
            StartFailure::Open(OpenError::Failed {
                method, failure, ..
            }) => Some((method, failure)),
            _ => None,
        }
    }
}
