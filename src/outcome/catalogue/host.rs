//! The hosts whose rules are known.

use std::fmt;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A program or a model API that loads a server's tools.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Host {
    All,
    AnthropicApi,
    Bedrock,
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Cursor,
    GeminiApi,
    GeminiCli,
    OpenaiApi,
    TypescriptSdk,
    Vscode,
    Windsurf,
}

impl Host {
    /// The hosts that these names stand for, each once.
    pub fn each_of(named: &[Self]) -> Vec<Self> {
        let known = Self::value_variants()[1..].iter().copied();
        known
            .filter(|host| named.contains(host) || named.contains(&Self::All))
            .collect()
    }

    /// As a sentence names it.
    pub fn title(self) -> &'static str {
        match self {
            Self::All => "every host",
            Self::AnthropicApi => "Anthropic's API",
            Self::Bedrock => "Bedrock",
            Self::ClaudeCode => "Claude Code",
            Self::ClaudeDesktop => "Claude Desktop",
            Self::Codex => "Codex",
            Self::Cursor => "Cursor",
            Self::GeminiApi => "Gemini's API",
            Self::GeminiCli => "Gemini CLI",
            Self::OpenaiApi => "OpenAI's API",
            Self::TypescriptSdk => "TypeScript's SDK",
            Self::Vscode => "VS Code",
            Self::Windsurf => "Windsurf",
        }
    }
}

/// As `--hosts` spells it.
impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().unwrap_or_default().get_name())
    }
}
