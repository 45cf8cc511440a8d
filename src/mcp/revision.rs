//! The protocol revisions and their two eras.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use strum::{Display, IntoStaticStr};

/// Ordered from oldest to newest.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    IntoStaticStr,
    serde::Serialize,
    serde::Deserialize,
)]
pub enum Revision {
    #[strum(to_string = "2024-11-05")]
    V2024_11_05,
    #[strum(to_string = "2025-03-26")]
    V2025_03_26,
    #[strum(to_string = "2025-06-18")]
    V2025_06_18,
    #[strum(to_string = "2025-11-25")]
    V2025_11_25,
    #[strum(to_string = "2026-07-28")]
    V2026_07_28,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    Modern,
    Legacy,
}

/// Which eras of a server to test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum EraChoice {
    /// The newest that the server speaks.
    #[default]
    Auto,
    /// 2026-07-28 only.
    Modern,
    /// The initialize handshake only.
    Legacy,
    /// Each in a process of its own; both must work.
    Both,
}

impl Revision {
    pub const MODERN: Self = Self::V2026_07_28;
    pub const NEWEST_LEGACY: Self = Self::V2025_11_25;
    pub const ALL: [Self; 5] = [
        Self::V2024_11_05,
        Self::V2025_03_26,
        Self::V2025_06_18,
        Self::V2025_11_25,
        Self::V2026_07_28,
    ];

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.as_str() == text)
    }

    /// The legacy revision that the params or the result of `initialize` name.
    pub fn of_handshake(opening: &Value) -> Option<Self> {
        Self::parse(opening["protocolVersion"].as_str()?).filter(|it| it.era() == Era::Legacy)
    }

    pub fn era(self) -> Era {
        if self > Self::NEWEST_LEGACY {
            Era::Modern
        } else {
            Era::Legacy
        }
    }
}
