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

    pub(super) fn is_legacy(self) -> bool {
        matches!(self, Self::LegacyOnly | Self::UnsupportedVersion)
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("none is hidden").get_name())
    }
}
