//! Every method: who sends it, in which revisions, with what, and what comes back.

use super::Sender::{self, Client, Server};
use super::input::*;
use super::parts::*;
use super::shape::Shape::*;
use super::shape::*;
use crate::mcp::{Revision, meta};

pub struct Method {
    pub name: &'static str,
    pub senders: &'static [Sender],
    pub exists: Span,
    /// Of the whole message.
    pub call: Shape,
    /// `None` for a notification.
    pub result: Option<Shape>,
    pub may_require_input: bool,
}

const BOTH: &[Sender] = &[Client, Server];

const fn notification(name: &'static str, senders: &'static [Sender], call: Shape) -> Method {
    Method {
        name,
        senders,
        exists: Span::ALL,
        call,
        result: None,
        may_require_input: false,
    }
}

const fn request(
    name: &'static str,
    senders: &'static [Sender],
    call: Shape,
    result: Shape,
) -> Method {
    Method {
        result: Some(result),
        ..notification(name, senders, call)
    }
}

impl Method {
    const fn since(mut self, first: Revision) -> Self {
        self.exists.0 = first;
        self
    }

    const fn legacy(mut self) -> Self {
        self.exists.1 = Revision::NEWEST_LEGACY;
        self
    }

    const fn may_require_input(mut self) -> Self {
        self.may_require_input = true;
        self
    }
}

/// A message that must have `params` with these fields.
macro_rules! params {
    ($($field:expr),* $(,)?) => {
        Object(&[required("params", Object(&[$($field),*]))])
    };
}

const NO_PARAMS: Shape = OBJECT;
const PAGED: Shape = Object(&[optional("params", Object(&[optional("cursor", Text)]))]);

const CACHE_HINT: &str =
    "list, read and discover results have `ttlMs` and `cacheScope` from 2026-07-28 on";
const TTL: Field = required("ttlMs", Count).since(JUL_2026).hint(CACHE_HINT);
const CACHE_SCOPE: Field = required("cacheScope", Word(&["public", "private"]))
    .since(JUL_2026)
    .hint(CACHE_HINT);

macro_rules! page {
    ($key:literal, $item:expr) => {
        Object(&[
            required($key, List(&$item)),
            optional("nextCursor", Text),
            TTL,
            CACHE_SCOPE,
        ])
    };
}

const INITIALIZE: Shape = params![
    required("protocolVersion", Text),
    required("capabilities", CLIENT_CAPABILITIES),
    required("clientInfo", IMPLEMENTATION),
];
const INITIALIZE_RESULT: Shape = Object(&[
    required("protocolVersion", Text),
    required("capabilities", SERVER_CAPABILITIES),
    required("serverInfo", IMPLEMENTATION),
    optional("instructions", Text),
]);
const DISCOVER_RESULT: Shape = Object(&[
    required("supportedVersions", TEXTS),
    required("capabilities", SERVER_CAPABILITIES),
    optional("instructions", Text),
    TTL,
    CACHE_SCOPE,
]);

const CALL_TOOL: Shape = params![
    NAME,
    optional("arguments", OBJECT).hint("send the object itself, not its JSON text"),
    AS_TASK,
    INPUT_RESPONSES,
    REQUEST_STATE,
];
const GET_PROMPT: Shape = params![
    NAME,
    optional("arguments", Map(&Text)),
    INPUT_RESPONSES,
    REQUEST_STATE
];
const PROMPT_RESULT: Shape = Object(&[required("messages", List(&PROMPT_MESSAGE)), DESCRIPTION]);
const READ: Shape = params![URI, INPUT_RESPONSES, REQUEST_STATE];
const READ_RESULT: Shape = Object(&[
    required("contents", List(&RESOURCE_CONTENTS)),
    TTL,
    CACHE_SCOPE,
]);

const REFERENCE: Shape = Tagged(
    "type",
    &[
        variant("ref/prompt", Object(&[NAME, TITLE])),
        variant("ref/resource", Object(&[URI])),
    ],
);
const COMPLETE: Shape = params![
    required("ref", REFERENCE),
    required("argument", Object(&[NAME, required("value", Text)])),
    optional("context", Object(&[optional("arguments", Map(&Text))])).since(JUN_2025),
];
const COMPLETION: Shape = Object(&[
    required("values", TEXTS).until(NOV_2025),
    required("values", ListOfAtMost(100, &Text)).since(JUL_2026),
    optional("total", Integer),
    optional("hasMore", Boolean),
]);
const COMPLETE_RESULT: Shape = Object(&[required("completion", COMPLETION)]);

const SUBSCRIPTIONS: Shape = params![required(
    "notifications",
    Object(&[
        optional("toolsListChanged", Boolean),
        optional("promptsListChanged", Boolean),
        optional("resourcesListChanged", Boolean),
        optional("resourceSubscriptions", TEXTS),
    ])
)];
const LISTEN_RESULT: Shape = Object(&[required(
    "_meta",
    Object(&[required(meta::SUBSCRIPTION_ID, Id)]),
)]);

const CANCELLED: Shape = params![
    required("requestId", Id).until(JUN_2025),
    optional("requestId", Id).only(NOV_2025),
    required("requestId", Id).since(JUL_2026),
    optional("reason", Text),
];
const PROGRESS: Shape = params![
    required("progressToken", Id),
    required("progress", Number),
    optional("total", Number),
    optional("message", Text).since(MAR_2025),
];
const LEVEL: Field = required("level", LOG_LEVEL);
const LOG: Shape = params![LEVEL, required("data", Any), optional("logger", Text)];
const SAMPLING: Shape = Object(&[required("params", SAMPLING_PARAMS)]);
const TASKS: Shape = page!("tasks", TASK);
const TASK_STATUS: Shape = Object(&[required("params", TASK)]);
const ELICITED: Shape = params![required("elicitationId", Text)];

#[rustfmt::skip]
pub static METHODS: &[Method] = &[
    request("initialize", &[Client], INITIALIZE, INITIALIZE_RESULT).legacy(),
    request("server/discover", &[Client], NO_PARAMS, DISCOVER_RESULT).since(JUL_2026),
    request("ping", BOTH, NO_PARAMS, OBJECT).legacy(),
    request("tools/list", &[Client], PAGED, page!("tools", TOOL)),
    request("tools/call", &[Client], CALL_TOOL, TOOL_RESULT).may_require_input(),
    request("prompts/list", &[Client], PAGED, page!("prompts", PROMPT)),
    request("prompts/get", &[Client], GET_PROMPT, PROMPT_RESULT).may_require_input(),
    request("resources/list", &[Client], PAGED, page!("resources", RESOURCE)),
    request("resources/templates/list", &[Client], PAGED, page!("resourceTemplates", RESOURCE_TEMPLATE)),
    request("resources/read", &[Client], READ, READ_RESULT).may_require_input(),
    request("resources/subscribe", &[Client], params![URI], OBJECT).legacy(),
    request("resources/unsubscribe", &[Client], params![URI], OBJECT).legacy(),
    request("subscriptions/listen", &[Client], SUBSCRIPTIONS, LISTEN_RESULT).since(JUL_2026),
    request("completion/complete", &[Client], COMPLETE, COMPLETE_RESULT),
    request("logging/setLevel", &[Client], params![LEVEL], OBJECT).legacy(),
    request("sampling/createMessage", &[Server], SAMPLING, SAMPLING_RESULT).legacy(),
    request("elicitation/create", &[Server], ELICITATION_PARAMS, ELICITATION_RESULT).since(JUN_2025).legacy(),
    request("roots/list", &[Server], NO_PARAMS, ROOTS_RESULT).legacy(),
    request("tasks/get", BOTH, params![TASK_ID], TASK).since(NOV_2025).legacy(),
    request("tasks/result", BOTH, params![TASK_ID], OBJECT).since(NOV_2025).legacy(),
    request("tasks/cancel", BOTH, params![TASK_ID], TASK).since(NOV_2025).legacy(),
    request("tasks/list", BOTH, PAGED, TASKS).since(NOV_2025).legacy(),

    notification("notifications/initialized", &[Client], NO_PARAMS).legacy(),
    notification("notifications/cancelled", BOTH, CANCELLED),
    notification("notifications/progress", &[Server], PROGRESS),
    notification("notifications/progress", &[Client], PROGRESS).legacy(),
    notification("notifications/message", &[Server], LOG),
    notification("notifications/tools/list_changed", &[Server], NO_PARAMS),
    notification("notifications/prompts/list_changed", &[Server], NO_PARAMS),
    notification("notifications/resources/list_changed", &[Server], NO_PARAMS),
    notification("notifications/resources/updated", &[Server], params![URI]),
    notification("notifications/subscriptions/acknowledged", &[Server], SUBSCRIPTIONS).since(JUL_2026),
    notification("notifications/roots/list_changed", &[Client], NO_PARAMS).legacy(),
    notification("notifications/elicitation/complete", &[Server], ELICITED).since(NOV_2025).legacy(),
    notification("notifications/tasks/status", BOTH, TASK_STATUS).since(NOV_2025).legacy(),
];
