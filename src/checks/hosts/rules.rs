//! What each host demands of a server, what it does otherwise, and how that is known.

use Demand::*;
use Effect::*;
use Evidence::*;
use Host::*;
use Transport::*;

use super::demand::{Demand, Text};
use crate::mcp::Revision;
use crate::outcome::Status;
use crate::outcome::catalogue::host::Host;

/// When the table was last held against its sources.
pub const DATE: &str = "December 2026";

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// The model request fails, and takes every server's tools along.
    Request,
    Server,
    Tool,
    /// Any other loss, in words.
    Loses(&'static str),
    /// A silent change, an effect that no source gives, or a loss that depends on a setting.
    Alters(&'static str),
}

#[derive(Clone, Copy)]
pub enum Evidence {
    Code(&'static str),
    Docs(&'static str),
    /// A bug report, or a third party's measurement.
    Report(&'static str),
}

pub struct Rule {
    pub host: Host,
    pub demand: Demand,
    pub effect: Effect,
    pub evidence: Evidence,
    /// Whether it applies although its host was not named.
    pub by_default: bool,
    /// The transport, if it holds on only one.
    pub only_on: Option<Transport>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Stdio,
    Http,
}

const fn always(host: Host, demand: Demand, effect: Effect, evidence: Evidence) -> Rule {
    Rule {
        host,
        demand,
        effect,
        evidence,
        by_default: true,
        only_on: None,
    }
}

const fn named(host: Host, demand: Demand, effect: Effect, evidence: Evidence) -> Rule {
    Rule {
        by_default: false,
        ..always(host, demand, effect, evidence)
    }
}

impl Rule {
    const fn on(self, transport: Transport) -> Self {
        Self {
            only_on: Some(transport),
            ..self
        }
    }

    pub fn holds_on(&self, is_on_stdio: bool) -> bool {
        self.only_on.is_none_or(|it| (it == Stdio) == is_on_stdio)
    }

    /// What a breach deserves when the host was named.
    pub fn status(&self) -> Status {
        match (self.effect, self.evidence) {
            (Alters(_), _) | (_, Report(_)) => Status::Warn,
            _ => Status::Fail,
        }
    }

    /// Reads on from the host's name.
    pub fn outcome(&self) -> &'static str {
        match self.effect {
            Request => "fails the whole request",
            Server => "refuses the server",
            Tool => "drops the tool",
            Loses(what) | Alters(what) => what,
        }
    }

    pub fn source(&self) -> String {
        match self.evidence {
            Code(place) => format!("code: {place}"),
            Docs(place) => format!("docs: {place}"),
            Report(place) => format!("report: {place}"),
        }
    }
}

const COMBINATORS: &[&str] = &["anyOf", "oneOf", "allOf"];
const DROPPED_BY_CODEX: &[&str] = &[
    "pattern",
    "format",
    "default",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "maxItems",
];
#[rustfmt::skip]
const KEPT_BY_CODEX: &[&str] = &[
    "$ref", "type", "description", "enum", "items", "minItems", "properties", "required",
    "additionalProperties", "anyOf", "oneOf", "allOf", "$defs", "definitions",
];
#[rustfmt::skip]
const DROPPED_FOR_GPT_4: &[&str] = &[
    "pattern", "format", "default", "minimum", "maximum", "multipleOf", "minLength", "maxLength",
    "minItems", "maxItems", "uniqueItems", "contains", "minContains", "maxContains",
    "unevaluatedItems", "minProperties", "maxProperties", "patternProperties", "propertyNames",
    "unevaluatedProperties",
];
const HIDES_VARIABLES: Effect = Alters("passes on only a few");
const RENAMES: Effect = Alters("renames the tool");
const TO_FILE: Effect = Alters("gives the model a file in place of the result");
const UNKNOWN: Effect = Alters("documents this as not allowed");
const UNSEEN: Effect = Loses("shows the model no result");
const FAILS_CALL: Effect = Loses("fails the call");
const CLAUDE: Evidence = Docs("code.claude.com/docs/en/mcp");
const IMAGES: Evidence = Report("ChromeDevTools/chrome-devtools-mcp#583");
const BEDROCK: Evidence = Docs("AWS API reference, ToolSpecification");
const DESKTOP_NAMES: Evidence = Report("evoila/meho#2745, loomle/loomle#168");
const CODEX_NAMES: Evidence = Code("openai/codex, codex-mcp/src/tools.rs");
const CODEX_PAGES: Evidence = Code("openai/codex, codex-mcp/src/pagination.rs");
const CODEX_TIMES: Evidence = Code("openai/codex, codex-mcp/src/rmcp_client.rs");
const DESKTOP_STARTS: Evidence = Docs("modelcontextprotocol.io, Debugging");
const GEMINI_TIMES: Evidence = Code("google-gemini/gemini-cli, tools/mcp-client.ts");
const SDK_STDIO: Evidence = Code("modelcontextprotocol/typescript-sdk, stdio.ts");
const SDK_TIMES: Evidence = Code("modelcontextprotocol/typescript-sdk, protocol.ts");
const GENAI: Evidence = Docs("googleapis/python-genai, types.py");
const GEMINI_SCHEMAS: Evidence = Report("zendev-sh/zenflow#14, google-gemini/gemini-cli#4415");
const GEMINI_TOOLS: Evidence = Code("google-gemini/gemini-cli, tools/mcp-tool.ts");
const OPENAI: Evidence = Docs("openai/openai-python, function_definition.py");
const LOADSHEET: Evidence = Report("loadsheet/loadsheet");
const VSCODE: Evidence = Code("microsoft/vscode, mcpServer.ts");
const COPILOT: Evidence = Code("microsoft/vscode-copilot-chat, toolSchemaNormalizer.ts");

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    always(AnthropicApi, NameLength("", 128), Request, CLAUDE),
    always(AnthropicApi, Keys("_.-"), Request, CLAUDE),
    always(AnthropicApi, NotAtRoot(COMBINATORS), Request, CLAUDE),
    always(AnthropicApi, NoItemsList, Request, CLAUDE),
    always(AnthropicApi, NumericBounds, Request, CLAUDE),
    always(AnthropicApi, ImageType, Request, IMAGES),

    always(Bedrock, NameLength("", 64), Request, BEDROCK),
    always(Bedrock, NameCharacters("_-"), Request, BEDROCK),
    named(Bedrock, NoEmptyDescription, Request, BEDROCK),

    named(ClaudeCode, NameLength("mcp__{server}__", 128), Tool, CLAUDE),
    always(ClaudeCode, Keys("_.-"), Tool, CLAUDE),
    named(ClaudeCode, NotAtRoot(COMBINATORS), Alters("flattens the schema, or else drops the tool"), CLAUDE),
    always(ClaudeCode, ImageType, Request, IMAGES),
    named(ClaudeCode, DescriptionLength(4_096), Alters("cuts it short"), CLAUDE),
    named(ClaudeCode, InstructionsLength(4_096), Alters("cuts them short"), CLAUDE),
    named(ClaudeCode, TextLength(50_000, Text::WholeOr("anthropic/maxResultSizeChars", 500_000)), TO_FILE, CLAUDE),
    named(ClaudeCode, ErrorLength(11_000), Alters("removes the middle"), CLAUDE),
    named(ClaudeCode, MessageBytes(16 << 20), Loses("fails the request for it"), CLAUDE).on(Http),
    named(ClaudeCode, StartSeconds(30), Server, Docs("code.claude.com/docs/en/env-vars")).on(Stdio),
    named(ClaudeCode, SilentSeconds(300), FAILS_CALL, CLAUDE).on(Http),
    named(ClaudeCode, SilentSeconds(1_800), FAILS_CALL, CLAUDE).on(Stdio),

    always(ClaudeDesktop, NameLength("", 64), Server, DESKTOP_NAMES),
    always(ClaudeDesktop, NameCharacters("_-"), Server, DESKTOP_NAMES),
    named(ClaudeDesktop, NoDraft7Output, FAILS_CALL, Report("anthropics/claude-code#86142")),
    named(ClaudeDesktop, TextLength(150_000, Text::Whole), TO_FILE, Docs("anthropics/claude-plugins-official, payload-budgeting.md")),
    named(ClaudeDesktop, ResultBytes(1 << 20), FAILS_CALL, Report("anthropics/claude-code#66519")),
    named(ClaudeDesktop, StartSeconds(60), Server, Report("anthropics/claude-code#84136")).on(Stdio),
    named(ClaudeDesktop, CallSeconds(60), Loses("fails the call, in some versions only after 240 s"), Report("anthropics/claude-code#22542, #65643")),
    named(ClaudeDesktop, AnyFolder, Alters("may start it there"), DESKTOP_STARTS).on(Stdio),
    named(ClaudeDesktop, FewVariables, HIDES_VARIABLES, DESKTOP_STARTS).on(Stdio),

    named(Codex, NameLength("mcp__{server}__", 128), RENAMES, CODEX_NAMES),
    named(Codex, NameCharacters("_"), RENAMES, CODEX_NAMES),
    named(Codex, SchemaBytes(5_000, KEPT_BY_CODEX), Alters("strips descriptions, then structure, until it fits"), Code("openai/codex, json_schema/compaction.rs")),
    named(Codex, Without(DROPPED_BY_CODEX), Alters("hides the keyword from the model"), Code("openai/codex, json_schema/types.rs")),
    named(Codex, Pages(1), Loses("drops the later pages in its legacy mode"), Report("openai/codex#28858")),
    named(Codex, Pages(100), Server, CODEX_PAGES),
    named(Codex, Tools(1_024), Server, CODEX_PAGES),
    named(Codex, TextAddsNothing, Alters("discards the text"), LOADSHEET),
    named(Codex, ServerName("_-"), Loses("refuses a server that is configured under that name"), Report("dyoshikawa/rulesync#2215")),
    named(Codex, Opens(Revision::V2025_06_18), Server, Code("openai/codex, rmcp-client/src/protocol_mode.rs")),
    named(Codex, StartSeconds(30), Server, CODEX_TIMES).on(Stdio),
    named(Codex, CallSeconds(300), FAILS_CALL, CODEX_TIMES),
    named(Codex, MessageBytes(8 << 20), Alters("closes the connection in its modern mode"), Code("openai/codex, bounded_stdio_transport.rs")).on(Stdio),
    named(Codex, FewVariables, HIDES_VARIABLES, Code("openai/codex, rmcp-client/src/utils.rs")).on(Stdio),

    named(Cursor, NameLength("{server}", 59), Tool, Report("ComposioHQ/composio#2788")),
    named(Cursor, Tools(80), Alters("warns its user"), Report("Snowflake-Labs/mcp#77")),
    named(Cursor, Content, UNSEEN, Report("forum.cursor.com, thread 167346")),

    named(GeminiApi, NameLength("", 128), UNKNOWN, GENAI),
    named(GeminiApi, NameCharacters("_.:-"), UNKNOWN, GENAI),
    named(GeminiApi, NoLeadingDigit, UNKNOWN, GENAI),
    named(GeminiApi, Keys("_"), UNKNOWN, GENAI),
    named(GeminiApi, Tools(512), Request, GENAI),
    named(GeminiApi, Without(&["propertyNames", "exclusiveMinimum"]), Request, GEMINI_SCHEMAS),
    always(GeminiApi, NoNumericOption, Request, GEMINI_SCHEMAS),
    always(GeminiApi, NoEmptyOption, Request, Report("sbroenne/mcp-server-excel#607")),

    named(GeminiCli, NameLength("mcp_{server}_", 63), RENAMES, GEMINI_TOOLS),
    named(GeminiCli, NameCharacters("_.:-"), RENAMES, GEMINI_TOOLS),
    named(GeminiCli, Content, UNSEEN, GEMINI_TOOLS),
    named(GeminiCli, TextLength(40_000, Text::LoneBlock), Alters("cuts it short"), Code("google-gemini/gemini-cli, scheduler/tool-executor.ts")),
    named(GeminiCli, Tolerates("wait_for_previous"), Loses("loses the calls to which it adds that"), Report("google-gemini/gemini-cli#27403, MemPalace/mempalace#322")),
    named(GeminiCli, StartSeconds(600), Server, GEMINI_TIMES).on(Stdio),
    named(GeminiCli, CallSeconds(600), FAILS_CALL, GEMINI_TIMES),

    always(OpenaiApi, NameLength("", 64), Request, OPENAI),
    always(OpenaiApi, NameCharacters("_-"), Request, OPENAI),
    named(OpenaiApi, Tools(128), Request, Report("zed-industries/zed#42393")),
    always(OpenaiApi, NotAtRoot(&["anyOf", "oneOf", "allOf", "enum", "not"]), Request, Report("langchain-ai/langchainjs#9804")),
    named(OpenaiApi, RootProperties, Request, Report("github/github-mcp-server#1548")),
    always(OpenaiApi, Items { in_definitions: true }, Request, Report("PrefectHQ/fastmcp#2464")),

    always(TypescriptSdk, NoBooleanProperty, Loses("refuses the server in version 1"), Code("modelcontextprotocol/typescript-sdk, v1.x, types.ts")),
    named(TypescriptSdk, Pages(64), Loses("refuses the server in version 2"), Code("modelcontextprotocol/typescript-sdk, client.ts")),
    named(TypescriptSdk, MessageBytes(10 << 20), Loses("closes the connection"), SDK_STDIO).on(Stdio),
    named(TypescriptSdk, StartSeconds(60), Server, SDK_TIMES).on(Stdio),
    named(TypescriptSdk, CallSeconds(60), FAILS_CALL, SDK_TIMES),
    named(TypescriptSdk, FewVariables, HIDES_VARIABLES, SDK_STDIO).on(Stdio),

    named(Vscode, NameLength("mcp_{title}_", 64), RENAMES, VSCODE),
    named(Vscode, NameCharacters("_-"), RENAMES, VSCODE),
    always(Vscode, NumericBounds, Tool, VSCODE),
    always(Vscode, Items { in_definitions: false }, Request, COPILOT),
    named(Vscode, NotAtRoot(&["anyOf", "oneOf", "allOf", "not", "if", "then", "else"]), Alters("removes the keyword"), COPILOT),
    named(Vscode, RequiredAreDeclared, Alters("makes it optional"), COPILOT),
    named(Vscode, InnerDescriptionLength(1_024), Alters("cuts it short for GPT-4 models"), COPILOT),
    named(Vscode, Without(DROPPED_FOR_GPT_4), Alters("hides the keyword from GPT-4 models"), COPILOT),
    named(Vscode, Tools(128), Alters("hides tools in groups"), Code("microsoft/vscode-copilot-chat, chatMLFetcher.ts")),
    named(Vscode, TextLength(8_192, Text::EachBlock), TO_FILE, Code("microsoft/vscode-copilot-chat, toolCalling.tsx")),
    named(Vscode, TextAddsNothing, Alters("discards the text"), LOADSHEET),

    named(Windsurf, Tools(100), Loses("drops the rest"), Docs("docs.windsurf.com, Cascade, MCP")),
];
