//! The ways in which the mock can behave.

use std::fmt;

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Scenario {
    /// Speaks both eras, with an object-rooted and an array-rooted tool
    #[default]
    Basic,
    /// Refuses the discovery probe with -32602
    LegacyOnly,
    /// Sends notifications before its replies
    Notifications,
    /// Sends a list of 1 MB, split inside characters
    LargeMessage,
    /// Writes 256 KiB to stderr before it replies
    StderrFlood,
    /// Puts the last tool on a page of its own
    Pagination,
    /// Gives an empty string as the cursor of its last page
    EmptyCursor,
    /// Writes event streams with CRLF, data on many lines and a priming event
    EventStreams,
    /// Gives each tool a property whose schema is `true`
    BooleanSchema,
    /// Answers each call with an error result
    ErrorResult,
    /// Answers each call with `input_required`, until it is retried
    InputRequired,
    /// Is legacy, and sends `ping` before it answers `tools/list`
    ServerRequest,
    /// Is legacy, and ends its first HTTP session at `tools/list`
    SessionExpired,
    /// Keeps running when its stdin is closed
    OutlivesStdin,
    /// Asks for an OAuth login over HTTP, and grants it with no user
    Protected,
    /// Is legacy, and answers `initialize` with an unknown revision
    UnsupportedVersion,
    /// Answers every opening with an error
    InitError,
    /// Exits on `tools/list` without answering
    ServerExits,
    /// Never answers
    Silent,
}

impl Scenario {
    /// All but `silent`, on which SDK clients wait for minutes.
    pub fn deep() -> Vec<Self> {
        let all = Self::value_variants().iter().copied();
        all.filter(|it| *it != Self::Silent).collect()
    }

    pub fn is_legacy(self) -> bool {
        matches!(
            self,
            Self::LegacyOnly
                | Self::UnsupportedVersion
                | Self::ServerRequest
                | Self::SessionExpired
        )
    }

    pub fn needs_stdio(self) -> bool {
        matches!(self, Self::StderrFlood | Self::OutlivesStdin)
    }

    pub fn needs_http(self) -> bool {
        matches!(
            self,
            Self::EventStreams | Self::SessionExpired | Self::Protected
        )
    }

    /// Legacy revisions allow neither.
    pub fn needs_modern_client(self) -> bool {
        matches!(self, Self::BooleanSchema | Self::InputRequired)
    }

    pub fn needs_a_call(self) -> bool {
        matches!(self, Self::ErrorResult | Self::InputRequired)
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("none is hidden").get_name())
    }
}
