//! A copy of this program that evaluates schemas, and that the kernel ends when one takes too long.
//!
//! It gets two lines for each question: the schema, or nothing if that is the same as before, and
//! the question with its value. It answers with one line. The limit is on processor time, so a busy
//! machine changes no verdict.

use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::evaluator::{self, Answer, Extent, Question};
use super::{SchemaError, on_roomy_stack};
use crate::process::Family;

const ARGUMENT: &str = "schema-worker";
const BASE_TIME: Duration = Duration::from_secs(2);
const MICROSECONDS_PER_SCHEMA_BYTE: u64 = 20;
const MICROSECONDS_PER_VALUE_BYTE: u64 = 1;
const BASE_MEMORY: u64 = 256 << 20;
const MEMORY_PER_BYTE: u64 = 200;

static IDLE: Mutex<Vec<Worker>> = Mutex::new(Vec::new());

fn idle() -> MutexGuard<'static, Vec<Worker>> {
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Worker {
    child: Child,
    family: Family,
    channel: BufReader<UnixStream>,
    /// That of the schema which it has compiled.
    source: String,
}

pub fn ask(source: &str, question: Question, value: &Value) -> Answer {
    let lost = |error| SchemaError::NoWorker(format!("no process could evaluate it: {error}"));
    let waiting = {
        let mut idle = idle();
        idle.retain_mut(|worker| matches!(worker.child.try_wait(), Ok(None)));
        let prepared = idle.iter().position(|worker| worker.source == source);
        prepared.map(|at| idle.remove(at)).or_else(|| idle.pop())
    };
    let mut worker = waiting.map_or_else(Worker::start, Ok).map_err(lost)?;
    let error = match worker.ask(source, question, value) {
        Ok(answer) => {
            idle().push(worker);
            return answer;
        }
        Err(error) => error,
    };
    worker.family.kill();
    let exceeded = match worker.child.wait().map_err(lost)?.signal() {
        Some(libc::SIGPROF) => "takes too long",
        Some(libc::SIGABRT | libc::SIGSEGV | libc::SIGBUS) => "takes too much memory",
        _ => return Err(lost(error)),
    };
    Err(SchemaError::TooCostly(format!(
        "validation {exceeded}: a pattern backtracks, or references and alternatives multiply"
    )))
}

impl Worker {
    fn start() -> io::Result<Self> {
        // On Linux this still works after the program's file was replaced, as by a rebuild.
        let mut command = Command::new(match cfg!(target_os = "linux") {
            true => "/proc/self/exe".into(),
            false => std::env::current_exe()?,
        });
        command.arg(ARGUMENT);
        #[cfg(test)]
        command.args(["--exact", tests::AS_WORKER]);
        let (ours, theirs) = UnixStream::pair()?;
        command.stdin(OwnedFd::from(theirs));
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let (child, family) = Family::spawn_blocking(&mut command)?;
        Ok(Self {
            child,
            family,
            channel: BufReader::new(ours),
            source: String::new(),
        })
    }

    fn ask(&mut self, source: &str, question: Question, value: &Value) -> io::Result<Answer> {
        let mut writer = BufWriter::new(self.channel.get_ref());
        if self.source != source {
            source.clone_into(&mut self.source);
            writer.write_all(source.as_bytes())?;
        }
        writer.write_all(b"\n")?;
        serde_json::to_writer(&mut writer, &(question, value))?;
        writer.write_all(b"\n")?;
        writer.into_inner()?;
        let mut line = String::new();
        self.channel.read_line(&mut line)?;
        parse(&line)
    }
}

/// The sender has checked the depth, to which the message around the value adds.
fn parse<T: DeserializeOwned>(line: &str) -> io::Result<T> {
    let mut reader = serde_json::Deserializer::from_str(line);
    reader.disable_recursion_limit();
    Ok(T::deserialize(&mut reader)?)
}

/// If this process was started as a worker, answers until its parent is gone, and returns true.
pub fn serve_as_worker() -> bool {
    let is_worker = std::env::args_os()
        .nth(1)
        .is_some_and(|word| word == ARGUMENT);
    if is_worker {
        // The parent learns of any failure from the closed channel.
        let _ = on_roomy_stack(serve);
    }
    is_worker
}

fn serve() -> io::Result<()> {
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut lines = BufReader::new(&channel).lines();
    let (mut compiled, mut schema_bytes, mut most_bytes) = (None, 0, 0);
    limit(Resource::Core, 0);
    while let (Some(source), Some(asked)) = (lines.next(), lines.next()) {
        let (source, asked) = (source?, asked?);
        let value_bytes = asked.len() as u64;
        if !source.is_empty() {
            schema_bytes = source.len() as u64;
        }
        // Memory that an earlier question used may not have gone back to the system.
        most_bytes = most_bytes.max(schema_bytes + value_bytes);
        limit(Resource::Data, BASE_MEMORY + most_bytes * MEMORY_PER_BYTE);
        let earned =
            schema_bytes * MICROSECONDS_PER_SCHEMA_BYTE + value_bytes * MICROSECONDS_PER_VALUE_BYTE;
        end_after(BASE_TIME + Duration::from_micros(earned));
        if !source.is_empty() {
            let (extent, schema): (Extent, Value) = parse(&source)?;
            compiled = Some(evaluator::compile(&schema, extent));
        }
        let (question, value): (Question, Value) = parse(&asked)?;
        let answer = match compiled.as_ref().ok_or(io::ErrorKind::InvalidData)? {
            Ok(validator) => evaluator::answer(validator, question, &value),
            Err(fault) => Err(fault.clone()),
        };
        end_after(Duration::ZERO);
        (&channel).write_all((serde_json::to_string(&answer)? + "\n").as_bytes())?;
    }
    Ok(())
}

/// Where the system refuses, its own limit is the lower.
fn limit(resource: Resource, most: u64) {
    let current = Some(most);
    let _ = setrlimit(
        resource,
        Rlimit {
            current,
            ..getrlimit(resource)
        },
    );
}

/// Has SIGPROF end this process once it has computed for `time`. Zero takes that back.
fn end_after(time: Duration) {
    let timeval = |time: Duration| libc::timeval {
        tv_sec: time.as_secs() as _,
        tv_usec: time.subsec_micros() as _,
    };
    let timer = libc::itimerval {
        it_interval: timeval(Duration::ZERO),
        it_value: timeval(time),
    };
    // SAFETY: the timer is valid for the call, and the previous one is not asked for.
    unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut()) };
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::schema::violations;

    /// The tests' program has no `main` of ours, so a worker is this test, run alone.
    pub const AS_WORKER: &str = "schema::worker::tests::a_worker_that_was_ended_is_replaced";

    #[test]
    fn a_worker_that_was_ended_is_replaced() {
        if serve_as_worker() {
            return;
        }
        let list = json!({"items": {"$ref": "#"}, "type": "array"});
        let doubling = json!({"allOf": [list, list]});
        let deep = (0..100).fold(json!([]), |inner, _| json!([inner]));
        let keys = json!({"patternProperties": {r"^(?=a)(a+)+\1b$": false}});
        let runaway = violations(&keys, &json!({"a".repeat(60): 1}));
        assert!(
            matches!(&runaway, Err(SchemaError::TooCostly(why)) if why.contains("too long")),
            "{runaway:?}"
        );
        assert_eq!(violations(&list, &deep), Ok(Vec::new()));
        assert_eq!(violations(&doubling, &json!([1])).unwrap()[0].path, "$[0]");
    }
}
