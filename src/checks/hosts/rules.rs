//! What each host demands of a server, what it does otherwise, and how that is known.

use Demand::*;
use Effect::*;
use Evidence::*;
use Host::*;

use super::demand::Demand;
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
    /// A silent change, or an effect that no source gives.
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
}

const fn always(host: Host, demand: Demand, effect: Effect, evidence: Evidence) -> Rule {
    Rule {
        host,
        demand,
        effect,
        evidence,
        by_default: true,
    }
}

const fn named(host: Host, demand: Demand, effect: Effect, evidence: Evidence) -> Rule {
    Rule {
        by_default: false,
        ..always(host, demand, effect, evidence)
    }
}

impl Rule {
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
    named(ClaudeCode, TextLength(50_000, Some("anthropic/maxResultSizeChars")), TO_FILE, CLAUDE),

    always(ClaudeDesktop, NameLength("", 64), Server, DESKTOP_NAMES),
    always(ClaudeDesktop, NameCharacters("_-"), Server, DESKTOP_NAMES),
    named(ClaudeDesktop, NoDraft7Output, FAILS_CALL, Report("anthropics/claude-code#86142")),
    named(ClaudeDesktop, TextLength(150_000, None), TO_FILE, Docs("anthropics/claude-plugins-official, payload-budgeting.md")),
    named(ClaudeDesktop, ResultBytes(1 << 20), FAILS_CALL, Report("anthropics/claude-code#66519")),

    named(Codex, NameLength("mcp__{server}__", 128), RENAMES, CODEX_NAMES),
    named(Codex, NameCharacters("_"), RENAMES, CODEX_NAMES),
    named(Codex, SchemaBytes(5_000), Alters("strips descriptions, then structure, until it fits"), Code("openai/codex, json_schema/compaction.rs")),
    named(Codex, Without(DROPPED_BY_CODEX), Alters("hides the keyword from the model"), Code("openai/codex, json_schema/types.rs")),
    named(Codex, Pages(1), Loses("drops the later pages in its legacy mode"), Report("openai/codex#28858")),
    named(Codex, Pages(100), Server, CODEX_PAGES),
    named(Codex, Tools(1_024), Server, CODEX_PAGES),
    named(Codex, TextAddsNothing, Alters("discards the text"), LOADSHEET),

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
    named(GeminiCli, TextLength(40_000, None), Alters("cuts it short"), Code("google-gemini/gemini-cli, scheduler/tool-executor.ts")),

    always(OpenaiApi, NameLength("", 64), Request, OPENAI),
    always(OpenaiApi, NameCharacters("_-"), Request, OPENAI),
    named(OpenaiApi, Tools(128), Request, Report("zed-industries/zed#42393")),
    always(OpenaiApi, NotAtRoot(&["anyOf", "oneOf", "allOf", "enum", "not"]), Request, Report("langchain-ai/langchainjs#9804")),
    named(OpenaiApi, RootProperties, Request, Report("github/github-mcp-server#1548")),
    always(OpenaiApi, Items { in_definitions: true }, Request, Report("PrefectHQ/fastmcp#2464")),

    always(TypescriptSdk, NoBooleanProperty, Loses("refuses the server in version 1"), Code("modelcontextprotocol/typescript-sdk, v1.x, types.ts")),
    named(TypescriptSdk, Pages(64), Loses("refuses the server in version 2"), Code("modelcontextprotocol/typescript-sdk, client.ts")),
    named(TypescriptSdk, ResultBytes(10 << 20), Loses("closes a stdio connection"), Code("modelcontextprotocol/typescript-sdk, stdio.ts")),

    named(Vscode, NameLength("mcp_{title}_", 64), RENAMES, VSCODE),
    named(Vscode, NameCharacters("_-"), RENAMES, VSCODE),
    always(Vscode, NumericBounds, Tool, VSCODE),
    always(Vscode, Items { in_definitions: false }, Request, COPILOT),
    named(Vscode, NotAtRoot(&["anyOf", "oneOf", "allOf", "not", "if", "then", "else"]), Alters("removes the keyword"), COPILOT),
    named(Vscode, RequiredAreDeclared, Alters("makes it optional"), COPILOT),
    named(Vscode, Tools(128), Alters("hides tools in groups"), Code("microsoft/vscode-copilot-chat, chatMLFetcher.ts")),
    named(Vscode, TextLength(8_192, None), TO_FILE, Code("microsoft/vscode-copilot-chat, toolCalling.tsx")),
    named(Vscode, TextAddsNothing, Alters("discards the text"), LOADSHEET),

    named(Windsurf, Tools(100), Loses("drops the rest"), Docs("docs.windsurf.com, Cascade, MCP")),
];
