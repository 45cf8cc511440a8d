//! What a server may ask of a client: a model's answer, the user's input, or roots.

use super::parts::*;
use super::shape::Shape::*;
use super::shape::*;

const TOOL_USE: Shape = Object(&[required("id", Text), NAME, required("input", OBJECT), META]);
const TOOL_USE_RESULT: Shape = AllOf(&[Object(&[required("toolUseId", Text), META]), TOOL_RESULT]);
const BLOCK: Shape = Tagged(
    "type",
    &[
        TEXT_BLOCK,
        IMAGE_BLOCK,
        AUDIO_BLOCK,
        variant("tool_use", TOOL_USE).since(NOV_2025),
        variant("tool_result", TOOL_USE_RESULT).since(NOV_2025),
    ],
);
const MESSAGE: Shape = Object(&[
    required("role", ROLE),
    required("content", BLOCK).until(JUN_2025),
    required("content", AnyOf(&[BLOCK, List(&BLOCK)])).since(NOV_2025),
    META.since(NOV_2025),
]);
const MODEL_PREFERENCES: Shape = Object(&[
    optional("hints", List(&Object(&[optional("name", Text)]))),
    optional("costPriority", Fraction),
    optional("speedPriority", Fraction),
    optional("intelligencePriority", Fraction),
]);
const TOOL_CHOICE: Shape = Object(&[optional("mode", Word(&["auto", "none", "required"]))]);
pub const SAMPLING_PARAMS: Shape = Object(&[
    required("messages", List(&MESSAGE)),
    required("maxTokens", Integer),
    optional("modelPreferences", MODEL_PREFERENCES),
    optional("systemPrompt", Text),
    optional(
        "includeContext",
        Word(&["none", "thisServer", "allServers"]),
    ),
    optional("temperature", Number),
    optional("stopSequences", TEXTS),
    optional("metadata", OBJECT),
    optional("tools", List(&TOOL)).since(NOV_2025),
    optional("toolChoice", TOOL_CHOICE).since(NOV_2025),
    AS_TASK,
]);
pub const SAMPLING_RESULT: Shape = AllOf(&[
    MESSAGE,
    Object(&[required("model", Text), optional("stopReason", Text)]),
]);

const CHOICES: Field = required("enum", TEXTS);
const TITLED_CHOICES: Shape = List(&Object(&[required("const", Text), required("title", Text)]));
const STRING_QUESTION: Shape = AllOf(&[
    Object(&[optional("default", Text).since(NOV_2025)]),
    AnyOf(&[
        Object(&[
            optional("format", Word(&["email", "uri", "date", "date-time"])),
            optional("minLength", Integer),
            optional("maxLength", Integer),
        ]),
        Object(&[CHOICES]),
    ]),
]);
const NUMBER_QUESTION: Shape = Object(&[
    optional("minimum", Number),
    optional("maximum", Number),
    optional("default", Number).since(NOV_2025),
]);
const ARRAY_ITEMS: Shape = AnyOf(&[
    Object(&[required("type", Word(&["string"])), CHOICES]),
    Object(&[required("anyOf", TITLED_CHOICES)]),
]);
const ARRAY_QUESTION: Shape = Object(&[
    required("items", ARRAY_ITEMS),
    optional("minItems", Integer),
    optional("maxItems", Integer),
    optional("default", TEXTS),
]);
const QUESTION: Shape = AllOf(&[
    Object(&[TITLE, DESCRIPTION]),
    Tagged(
        "type",
        &[
            variant("string", STRING_QUESTION),
            variant("number", NUMBER_QUESTION),
            variant("integer", NUMBER_QUESTION),
            variant("boolean", Object(&[optional("default", Boolean)])),
            variant("array", ARRAY_QUESTION).since(NOV_2025),
        ],
    ),
]);
const FORM: Shape = Object(&[
    optional("$schema", Text).since(NOV_2025),
    required("type", Word(&["object"])),
    required("properties", Map(&QUESTION)),
    optional("required", TEXTS),
]);
const FORM_ELICITATION: Shape = Object(&[
    optional("mode", Word(&["form"])).since(NOV_2025),
    required("message", Text),
    required("requestedSchema", FORM),
    AS_TASK,
]);
pub const URL_ELICITATION: Shape = Object(&[
    required("mode", Word(&["url"])),
    required("message", Text),
    required("url", Text),
    required("elicitationId", Text).only(NOV_2025),
    AS_TASK,
]);
const ELICITATION: Shape = AnyOf(&[FORM_ELICITATION, URL_ELICITATION]);
pub const ELICITATION_PARAMS: Shape = Object(&[
    required("params", FORM_ELICITATION).until(JUN_2025),
    required("params", ELICITATION).since(NOV_2025),
]);
pub const ELICITATION_RESULT: Shape = Object(&[
    required("action", Word(&["accept", "decline", "cancel"])),
    optional("content", Map(&AnyOf(&[Text, Number, Boolean]))).until(JUN_2025),
    optional("content", Map(&AnyOf(&[Text, Number, Boolean, TEXTS]))).since(NOV_2025),
]);

const ROOT: Shape = Object(&[URI, optional("name", Text), META]);
pub const ROOTS_RESULT: Shape = Object(&[required("roots", List(&ROOT))]);

const INPUT_REQUEST: Shape = Tagged(
    "method",
    &[
        variant(
            "sampling/createMessage",
            Object(&[required("params", SAMPLING_PARAMS)]),
        ),
        variant("elicitation/create", ELICITATION_PARAMS),
        variant("roots/list", Object(&[optional("params", Object(&[META]))])),
    ],
);
const INPUT_RESPONSE: Shape = AnyOf(&[ELICITATION_RESULT, SAMPLING_RESULT, ROOTS_RESULT]);
pub const REQUEST_STATE: Field = optional("requestState", Text).since(JUL_2026);
pub const INPUT_RESPONSES: Field = optional("inputResponses", Map(&INPUT_RESPONSE)).since(JUL_2026);
pub const INPUT_REQUIRED: Shape = Object(&[
    optional("inputRequests", Map(&INPUT_REQUEST)),
    REQUEST_STATE,
]);
