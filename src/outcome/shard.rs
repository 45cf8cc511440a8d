//! One of several equal parts of a run.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MAX_SHARDS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub count: usize,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("a shard is K/N with K from 1 to N and N at most {MAX_SHARDS}, such as 2/4")]
pub struct InvalidShard;

impl Shard {
    /// Whether the planned run at `position`, from 0, belongs to this shard.
    pub fn holds(&self, position: usize) -> bool {
        position % self.count + 1 == self.index
    }

    pub fn checked(self) -> Result<Self, InvalidShard> {
        let valid = (1..=self.count).contains(&self.index) && self.count <= MAX_SHARDS;
        valid.then_some(self).ok_or(InvalidShard)
    }
}

impl FromStr for Shard {
    type Err = InvalidShard;

    fn from_str(text: &str) -> Result<Self, InvalidShard> {
        let (index, count) = text.split_once('/').ok_or(InvalidShard)?;
        let number = |text: &str| text.trim().parse().map_err(|_| InvalidShard);
        Self {
            index: number(index)?,
            count: number(count)?,
        }
        .checked()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// What a merge needs in order to notice that something is missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShardPlan {
    #[serde(flatten)]
    pub shard: Shard,
    /// The names of the runs of all shards, in order.
    pub planned: Vec<String>,
    /// The flags that bear on verdicts. Older reports do not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flags: Option<Vec<String>>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_run_is_in_exactly_one_shard() {
        for count in 1..6 {
            for position in 0..20 {
                let holders = (1..=count).filter(|&index| Shard { index, count }.holds(position));
                assert_eq!(holders.count(), 1);
            }
        }
        assert!(Shard { index: 1, count: 3 }.holds(0));
    }

    #[test]
    fn parses_k_of_n() {
        assert_eq!("2/4".parse(), Ok(Shard { index: 2, count: 4 }));
        for bad in [
            "", "2", "0/4", "5/4", "0/0", "-1/4", "a/b", "1/2/3", "1/10001",
        ] {
            assert_eq!(bad.parse::<Shard>(), Err(InvalidShard), "{bad}");
        }
    }
}
