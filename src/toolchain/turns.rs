//! Keeps a build from replacing products that are being tested, by this run or by another.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use crate::lang::kit::{digest, state, word};

/// The folders and files that a build writes to.
pub type Places = BTreeSet<PathBuf>;

/// Locks on the places of one run: sole where it builds, and shared where it only tests.
pub struct Claim {
    _locks: Vec<File>,
}

impl Claim {
    /// Takes all or none, so that two runs never wait for each other.
    pub fn try_take<'a>(
        state: &Path,
        wanted: impl IntoIterator<Item = (&'a Places, bool)>,
    ) -> Option<Self> {
        let mut sole = BTreeMap::new();
        for (places, builds) in wanted {
            for place in places {
                // Places share 64 files, so that many targets use up no limit on open ones.
                let slot = u8::from_str_radix(&digest(word(place))[..2], 16).unwrap_or(0) % 64;
                *sole.entry(slot).or_insert(false) |= builds;
            }
        }
        let mut locks = Vec::new();
        for (slot, is_sole) in sole {
            let path = state.join(format!("builds/locks/run-{slot}"));
            // Where nothing can be written, nothing can be built either.
            let Ok(file) = state::create(state).and_then(|()| state::lock_file(&path)) else {
                continue;
            };
            let taken = if is_sole {
                file.try_lock()
            } else {
                file.try_lock_shared()
            };
            if let Err(TryLockError::WouldBlock) = taken {
                return None;
            }
            locks.push(file);
        }
        Some(Self { _locks: locks })
    }
}

/// Gathers the items whose places meet, directly or through a third.
pub fn neighbourhoods<T>(items: impl IntoIterator<Item = (Places, T)>) -> Vec<Vec<T>> {
    let mut groups: Vec<(Places, Vec<T>)> = Vec::new();
    for (mut places, item) in items {
        let mut members = Vec::new();
        let own = places.clone();
        for (others, more) in groups.extract_if(.., |(others, _)| !others.is_disjoint(&own)) {
            places.extend(others);
            members.extend(more);
        }
        members.push(item);
        groups.push((places, members));
    }
    groups.into_iter().map(|(_, members)| members).collect()
}
