//! What several messages hold: identities, capabilities, content, tools, resources and prompts.

use super::shape::Shape::*;
use super::shape::*;
use crate::mcp::LOG_LEVELS;

pub const ROLE: Shape = Word(&["user", "assistant"]);
pub const LOG_LEVEL: Shape = Word(&LOG_LEVELS);

pub const NAME: Field = required("name", Text);
pub const URI: Field = required("uri", Text);
pub const TITLE: Field = optional("title", Text).since(JUN_2025);
pub const DESCRIPTION: Field = optional("description", Text);
pub const META: Field = optional("_meta", OBJECT).since(JUN_2025);
const MIME_TYPE: Field = optional("mimeType", Text);
const LIST_CHANGED: Field = optional("listChanged", Boolean);

const ICON: Shape = Object(&[
    required("src", Text),
    MIME_TYPE,
    optional("sizes", TEXTS),
    optional("theme", Word(&["light", "dark"])),
]);
const ICONS: Field = optional("icons", List(&ICON)).since(NOV_2025);

pub const IMPLEMENTATION: Shape = Object(&[
    NAME,
    required("version", Text),
    TITLE,
    DESCRIPTION.since(NOV_2025),
    optional("websiteUrl", Text).since(NOV_2025),
    ICONS,
]);

const fn capability(name: &'static str) -> Field {
    optional(name, OBJECT).hint("a capability is declared with an object, such as `{}`")
}

const EXPERIMENTAL: Field = optional("experimental", Map(&OBJECT));
const EXTENSIONS: Field = optional("extensions", Map(&OBJECT)).since(JUL_2026);

const CLIENT_TASK_REQUESTS: Shape = Object(&[
    optional("elicitation", Object(&[capability("create")])),
    optional("sampling", Object(&[capability("createMessage")])),
]);
const CLIENT_TASKS: Shape = Object(&[
    capability("list"),
    capability("cancel"),
    optional("requests", CLIENT_TASK_REQUESTS),
]);
const SAMPLING: Shape = Object(&[
    capability("context").since(NOV_2025),
    capability("tools").since(NOV_2025),
]);
const ELICITATION: Shape = Object(&[
    capability("form").since(NOV_2025),
    capability("url").since(NOV_2025),
]);
pub const CLIENT_CAPABILITIES: Shape = Object(&[
    EXPERIMENTAL,
    EXTENSIONS,
    optional("roots", Object(&[LIST_CHANGED.until(NOV_2025)])),
    optional("sampling", SAMPLING),
    optional("elicitation", ELICITATION).since(JUN_2025),
    optional("tasks", CLIENT_TASKS).only(NOV_2025),
]);

const SERVER_TASK_REQUESTS: Shape = Object(&[optional("tools", Object(&[capability("call")]))]);
const SERVER_TASKS: Shape = Object(&[
    capability("list"),
    capability("cancel"),
    optional("requests", SERVER_TASK_REQUESTS),
]);
const RESOURCES: Shape = Object(&[LIST_CHANGED, optional("subscribe", Boolean)]);
pub const SERVER_CAPABILITIES: Shape = Object(&[
    EXPERIMENTAL,
    EXTENSIONS,
    capability("logging"),
    capability("completions").since(MAR_2025),
    optional("tools", Object(&[LIST_CHANGED])),
    optional("prompts", Object(&[LIST_CHANGED])),
    optional("resources", RESOURCES),
    optional("tasks", SERVER_TASKS).only(NOV_2025),
]);

const ANNOTATIONS: Field = optional(
    "annotations",
    Object(&[
        optional("audience", List(&ROLE)),
        optional("priority", Fraction),
        optional("lastModified", Text).since(JUN_2025),
    ]),
);

const RESOURCE_DETAILS: Shape = Object(&[
    NAME,
    TITLE,
    DESCRIPTION,
    MIME_TYPE,
    ANNOTATIONS,
    ICONS,
    META,
]);
pub const RESOURCE: Shape = AllOf(&[Object(&[URI, optional("size", Integer)]), RESOURCE_DETAILS]);
pub const RESOURCE_TEMPLATE: Shape =
    AllOf(&[Object(&[required("uriTemplate", Text)]), RESOURCE_DETAILS]);
pub const RESOURCE_CONTENTS: Shape = AllOf(&[
    Object(&[URI, MIME_TYPE, META]),
    AnyOf(&[
        Object(&[
            required("text", Text).hint("contents are a string in `text` or base64 in `blob`")
        ]),
        Object(&[required("blob", Base64)]),
    ]),
]);

const TEXT: Field = required("text", Text).hint("serialise any other value before sending it");
const MEDIA: Shape = Object(&[
    required("data", Base64),
    required("mimeType", Text),
    ANNOTATIONS,
    META,
]);
const EMBEDDED: Shape = Object(&[required("resource", RESOURCE_CONTENTS), ANNOTATIONS, META]);
pub const TEXT_BLOCK: Field = variant("text", Object(&[TEXT, ANNOTATIONS, META]));
pub const IMAGE_BLOCK: Field = variant("image", MEDIA);
pub const AUDIO_BLOCK: Field = variant("audio", MEDIA).since(MAR_2025);
pub const CONTENT_BLOCK: Shape = Tagged(
    "type",
    &[
        TEXT_BLOCK,
        IMAGE_BLOCK,
        AUDIO_BLOCK,
        variant("resource", EMBEDDED),
        variant("resource_link", RESOURCE).since(JUN_2025),
    ],
);

pub const TOOL_RESULT: Shape = Object(&[
    required("content", List(&CONTENT_BLOCK))
        .hint("even beside `structuredContent`, it is a list of blocks with a `type`"),
    optional("structuredContent", OBJECT)
        .since(JUN_2025)
        .until(NOV_2025)
        .hint("before 2026-07-28 the root is an object, so wrap other values for legacy clients"),
    optional("isError", Boolean),
]);

const OBJECT_TYPE: Field = required("type", Word(&["object"]));
const SCHEMA_KEYWORDS: Shape = Object(&[
    optional("$schema", Text).since(NOV_2025),
    optional("properties", Map(&OBJECT))
        .until(NOV_2025)
        .hint("before 2026-07-28 each property's schema is an object; write `true` as `{}`"),
    optional("required", TEXTS).until(NOV_2025),
]);
const INPUT_SCHEMA: Shape = AllOf(&[
    Object(&[OBJECT_TYPE.hint("even a tool without arguments has `{\"type\": \"object\"}`")]),
    SCHEMA_KEYWORDS,
]);
const OUTPUT_SCHEMA: Shape = AllOf(&[
    Object(&[OBJECT_TYPE
        .until(NOV_2025)
        .hint("before 2026-07-28 the root is an object, so wrap other roots for legacy clients")]),
    SCHEMA_KEYWORDS,
]);
const TOOL_ANNOTATIONS: Shape = Object(&[
    optional("title", Text),
    optional("readOnlyHint", Boolean),
    optional("destructiveHint", Boolean),
    optional("idempotentHint", Boolean),
    optional("openWorldHint", Boolean),
]);
const TASK_SUPPORT: Field = optional("taskSupport", Word(&["forbidden", "optional", "required"]));
pub const TOOL: Shape = Object(&[
    NAME,
    TITLE,
    DESCRIPTION,
    required("inputSchema", INPUT_SCHEMA),
    optional("outputSchema", OUTPUT_SCHEMA).since(JUN_2025),
    optional("annotations", TOOL_ANNOTATIONS).since(MAR_2025),
    optional("execution", Object(&[TASK_SUPPORT])).only(NOV_2025),
    ICONS,
    META,
]);

const PROMPT_ARGUMENT: Shape = Object(&[NAME, TITLE, DESCRIPTION, optional("required", Boolean)]);
pub const PROMPT: Shape = Object(&[
    NAME,
    TITLE,
    DESCRIPTION,
    optional("arguments", List(&PROMPT_ARGUMENT)),
    ICONS,
    META,
]);
pub const PROMPT_MESSAGE: Shape =
    Object(&[required("role", ROLE), required("content", CONTENT_BLOCK)]);

pub const TASK_ID: Field = required("taskId", Text);
/// Asks for a request to be run as a task.
pub const AS_TASK: Field = optional("task", Object(&[optional("ttl", Integer)])).only(NOV_2025);
const TASK_STATUS: Shape = Word(&[
    "working",
    "input_required",
    "completed",
    "failed",
    "cancelled",
]);
pub const TASK: Shape = Object(&[
    TASK_ID,
    required("status", TASK_STATUS),
    optional("statusMessage", Text),
    required("createdAt", Text),
    required("lastUpdatedAt", Text),
    required("ttl", AnyOf(&[Integer, Null])),
    optional("pollInterval", Integer),
]);
