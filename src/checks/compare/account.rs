//! What one run showed, in a form that another run can be held against and that can be stored.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::steady::{Circumstances, Steady, digest, with_version};
use super::values::json_in;
use crate::checks::diagnose::headline;
use crate::checks::judge;
use crate::checks::trace::{
    Attempt, Call, Entry, LeftOut, Setting, Step, Trace, Try, Unlisted, traffic,
};
use crate::json::{entries, items, shortened};
use crate::mcp::Revision;
use crate::mcp::client::Failure;
use crate::mcp::lists::{LISTS, List, TOOLS};
use crate::outcome::{Cause, Finding};
use crate::upstream::{Exchange, Unseen};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Account {
    /// `None` if the server did not start.
    pub revision: Option<Revision>,
    /// By method, or under [`START`], what did not succeed.
    pub(super) troubles: BTreeMap<String, Trouble>,
    /// As the manifest gives it, and as the server does.
    pub(super) versions: [Option<String>; 2],
    pub(super) instructions: String,
    /// By method, an object of the items by their names.
    pub(super) lists: BTreeMap<String, Value>,
    pub(super) answers: Vec<Answered>,
    /// The calls, to be made again.
    pub(super) steps: Vec<Step>,
    /// Whether hangs or a failed restart kept later calls from being made.
    pub(super) was_cut_short: bool,
}

pub(super) const START: &str = "";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Trouble {
    pub why: String,
    pub evidence: String,
    /// Whether the server answered, and with no programming error.
    pub is_refusal: bool,
    pub outage: Outage,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(super) enum Outage {
    None,
    /// Only words speak of it.
    Told,
    Seen,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Answered {
    /// The same for the same request of another run.
    pub key: String,
    pub subject: String,
    /// As a finding shows it.
    pub asked: String,
    /// Its step, if it is a call that can be made again.
    pub step: Value,
    pub trouble: Option<Trouble>,
    pub is_guessed: bool,
    /// The result or the error.
    pub outcome: Value,
    pub requests: Value,
}

impl Account {
    pub fn of(trace: &Trace, run: Circumstances) -> Self {
        let (revision, opening) = trace.opening().unzip();
        let opening = opening.unwrap_or(&Value::Null);
        let servers = [
            &opening["serverInfo"],
            &opening["_meta"]["io.modelcontextprotocol/serverInfo"],
        ];
        let announced = servers.iter().find_map(|server| server["version"].as_str());
        let versions = [run.version.clone(), announced.map(str::to_owned)];
        let mut reader = Reader {
            setting: &trace.setting,
            steady: Steady {
                run: &run,
                tmp: "",
                took: None,
            },
            account: Self {
                revision,
                versions,
                ..Self::default()
            },
            counts: HashMap::new(),
        };
        reader.account.instructions = reader
            .steady
            .text(opening["instructions"].as_str().unwrap_or_default());
        LISTS.iter().for_each(|list| reader.list(*list, []));
        trace.entries.iter().for_each(|entry| reader.entry(entry));
        reader.account
    }

    /// This run as it would have gone with the version number of `base`.
    pub(super) fn at_version_of(&self, base: &Self) -> Cow<'_, Self> {
        let pairs = base.versions.iter().zip(&self.versions);
        let bumps = pairs
            .filter_map(|(old, new)| old.as_ref().zip(new.as_ref()))
            .filter(|(old, new)| old != new);
        bumps.fold(Cow::Borrowed(self), |account, (old, new)| {
            let text = with_version(
                &serde_json::to_string(&account).unwrap_or_default(),
                old,
                new,
            );
            serde_json::from_str(&text).map_or(account, Cow::Owned)
        })
    }

    /// Whether a later run may be held against it in place of a fresh one.
    pub fn is_lasting(&self) -> bool {
        let troubles = self.answers.iter().flat_map(|answer| &answer.trouble);
        self.revision.is_some()
            && !self.was_cut_short
            && troubles
                .chain(self.troubles.values())
                .all(|trouble| trouble.outage == Outage::None)
    }
}

struct Reader<'a> {
    setting: &'a Setting,
    steady: Steady<'a>,
    account: Account,
    /// How often each request has been made so far.
    counts: HashMap<String, usize>,
}

impl Reader<'_> {
    fn entry(&mut self, entry: &Entry) {
        match entry {
            Entry::Unopened { start, .. } => {
                let trouble = self.trouble(
                    &judge::lifecycle::failed_start(self.setting, start),
                    &start.exchanges,
                );
                self.account.troubles.insert(START.into(), trouble);
            }
            Entry::Tools { tools, .. } => {
                self.list(TOOLS, tools.iter().map(|tool| &tool.definition))
            }
            Entry::Listed { list, items } => self.list(*list, items),
            Entry::Unlisted { list, why } => {
                let exchanges = match why {
                    Unlisted::Failed { request, .. } => &request.exchanges[..],
                    _ => &[],
                };
                let finding = judge::lists::unlisted(self.setting, *list, why);
                let trouble = finding
                    .into_iter()
                    .next()
                    .map(|finding| (list.method.into(), self.trouble(&finding, exchanges)));
                self.account.troubles.extend(trouble);
            }
            Entry::Called(call) => self.call(call),
            Entry::Further(calls) => calls.iter().for_each(|call| self.call(call)),
            Entry::Read { attempt, .. } => {
                self.answer(attempt.request.method, attempt, Value::Null)
            }
            Entry::Tested(test) => {
                for (number, _, tries) in &test.steps {
                    if let Some(Try::Sent(attempt)) = tries.last() {
                        self.answer(
                            &format!("test {:?}, step {number}", test.name),
                            attempt,
                            Value::Null,
                        );
                    }
                }
            }
            Entry::Lost(_)
            | Entry::LeftOut {
                why: LeftOut::AfterTimeouts,
                ..
            } => self.account.was_cut_short = true,
            _ => {}
        }
    }

    fn list<'v>(&mut self, list: List, listed: impl IntoIterator<Item = &'v Value>) {
        let named = listed.into_iter().filter_map(|item| {
            Some((
                self.steady.text(item[list.key].as_str()?),
                self.steady.value(item),
            ))
        });
        let named = Value::from_iter(named);
        self.account.lists.insert(list.method.into(), named);
    }

    fn call(&mut self, call: &Call) {
        if let Some(earlier) = &call.amended {
            self.call(earlier);
        }
        // A call that hangs tells nothing, and would cost its whole timeout in every run.
        if call.attempt.reply != Err(Failure::TimedOut) {
            self.account.steps.push(call.step.clone());
        }
        let step = Step {
            id: 0,
            links: Vec::new(),
            ..call.step.clone()
        };
        self.answer("call", &call.attempt, json!(step));
    }

    fn answer(&mut self, place: &str, attempt: &Attempt, step: Value) {
        let steady = Steady {
            tmp: &attempt.tmp,
            took: Some(attempt.took),
            ..self.steady
        };
        let (subject, arguments) = (
            steady.text(&attempt.request.subject),
            attempt.request.arguments(),
        );
        let count = self.counts.entry(format!("{place} {subject}")).or_default();
        *count += 1;
        let key = format!("{place} {subject} {count}");
        let arguments = if arguments.is_null() {
            String::new()
        } else {
            shortened(&steady.value(arguments), 300)
        };
        let is_unseen = attempt
            .unseen
            .iter()
            .any(|unseen| matches!(unseen, Unseen::Down { .. }));
        // A success on guessed replies verifies nothing, but is a result all the same.
        let is_exercised = attempt.rests_on_guess() && attempt.result().is_some();
        let trouble = judge::call::trouble(self.setting, attempt)
            .filter(|_| !is_exercised)
            .map(|finding| {
                let trouble = self.trouble(&finding, &attempt.exchanges);
                let why = attempt
                    .error
                    .as_deref()
                    .map(|error| steady.text(&headline(error)));
                Trouble {
                    why: why.unwrap_or(trouble.why),
                    is_refusal: attempt.error.is_some() && finding.cause != Cause::Slip,
                    outage: if is_unseen {
                        Outage::Seen
                    } else {
                        trouble.outage
                    },
                    ..trouble
                }
            });
        let mut requests = Vec::from_iter(
            attempt
                .exchanges
                .iter()
                .filter(|exchange| !traffic::is_update_check(exchange)),
        );
        // A tunnel shows only that a request was about to be made.
        requests.retain(|exchange| !exchange.request.starts_with("CONNECT "));
        // How often a refused request is tried again depends on the clock.
        requests.dedup_by(|again, first| {
            traffic::is_down(first)
                && (&again.request, &again.body) == (&first.request, &first.body)
        });
        self.account.answers.push(Answered {
            key,
            asked: format!("{place}: {subject} {arguments}"),
            subject,
            step: steady.value(&step),
            trouble,
            is_guessed: attempt.rests_on_guess(),
            outcome: steady.value(&outcome(attempt)),
            requests: steady.value(&requests.into_iter().map(request).collect()),
        });
    }

    fn trouble(&self, finding: &Finding, exchanges: &[Exchange]) -> Trouble {
        let is_real = |exchange: &Exchange| {
            traffic::is_live(exchange.mode)
                && traffic::is_down(exchange)
                && !traffic::was_refused(exchange)
        };
        Trouble {
            why: self.steady.text(finding.problem()),
            evidence: self.steady.run.redactor.text(&finding.detail),
            is_refusal: false,
            outage: match finding.cause {
                _ if exchanges.iter().any(is_real) => Outage::Seen,
                Cause::Outage if !self.setting.is_down_on_purpose => Outage::Told,
                _ => Outage::None,
            },
        }
    }
}

/// Without what only the revision or the SDK decides.
fn outcome(attempt: &Attempt) -> Value {
    match &attempt.reply {
        Ok(result) => entries(result)
            .filter(|(name, value)| {
                !["_meta", "resultType"].contains(&name.as_str())
                    && !value.is_null()
                    && **value != false
            })
            .map(|(name, value)| match name.as_str() {
                "content" | "contents" => (name, items(value).map(block).collect()),
                _ => (name, value.clone()),
            })
            .collect(),
        Err(Failure::Error(error)) => {
            json!({"error": {"code": error.code, "message": error.message, "data": error.data}})
        }
        Err(Failure::TimedOut) => json!({"error": "no answer in time"}),
        Err(_) => json!({"error": "no answer"}),
    }
}

fn block(block: &Value) -> Value {
    if let (Some("text"), Some(text)) = (block["type"].as_str(), block["text"].as_str()) {
        return json_in(text).unwrap_or_else(|| text.into());
    }
    let members = entries(block).filter(|(name, _)| *name != "_meta");
    members
        .map(|(name, value)| match (name.as_str(), value.as_str()) {
            ("data" | "blob", Some(encoded)) => (name, digest(encoded).into()),
            _ => (name, value.clone()),
        })
        .collect()
}

fn request(exchange: &Exchange) -> Value {
    let fields = |text: &str| {
        let mut fields = Map::new();
        for (name, value) in url::form_urlencoded::parse(text.as_bytes()) {
            let earlier = fields
                .get(&*name)
                .and_then(Value::as_str)
                .map(|earlier| format!("{earlier}&"));
            fields.insert(name.into(), (earlier.unwrap_or_default() + &value).into());
        }
        Value::Object(fields)
    };
    let (line, query) = exchange
        .request
        .split_once('?')
        .unwrap_or((&exchange.request, ""));
    let body = match str::from_utf8(&exchange.body) {
        Ok(form) if crate::pattern::compiled!(r"^[\w.%\[\]-]+=\S*$").is_match(form) => fields(form),
        _ => {
            let text = String::from_utf8_lossy(&exchange.body);
            json_in(&text).unwrap_or_else(|| text.into())
        }
    };
    json!({"line": line, "query": fields(query), "body": body, "upstream": exchange.upstream})
}
