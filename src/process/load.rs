//! How long a process was ready to run but had no core, which is the machine's fault and not its own.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

/// The time that each thread of a process and its descendants has waited so far.
/// Only Linux tells; elsewhere it is empty.
#[derive(Default)]
pub struct Waits(HashMap<PathBuf, Duration>);

impl Waits {
    pub(super) fn of(process: u32) -> Self {
        let mut waits = Self::default();
        let mut unread = vec![process.to_string()];
        while let Some(process) = unread.pop() {
            let threads = fs::read_dir(format!("/proc/{process}/task"));
            for thread in threads.into_iter().flatten().flatten() {
                let read = |name| fs::read_to_string(thread.path().join(name)).unwrap_or_default();
                unread.extend(read("children").split_whitespace().map(str::to_owned));
                if let Some(Ok(waited)) = read("schedstat").split(' ').nth(1).map(str::parse) {
                    waits.0.insert(thread.path(), Duration::from_nanos(waited));
                }
            }
        }
        waits
    }

    /// The longest that one thread has waited since `earlier`.
    pub fn longest_since(&self, earlier: &Self) -> Duration {
        let added = |(thread, waited): (&PathBuf, &Duration)| {
            waited.saturating_sub(earlier.0.get(thread).copied().unwrap_or_default())
        };
        self.0.iter().map(added).max().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_new_waiting_counts() {
        let waits = |pairs: &[(&str, u64)]| {
            Waits(
                pairs
                    .iter()
                    .map(|(id, s)| (id.into(), Duration::from_secs(*s)))
                    .collect(),
            )
        };
        let (before, after) = (
            waits(&[("a", 9), ("gone", 50)]),
            waits(&[("a", 12), ("new", 2)]),
        );
        assert_eq!(after.longest_since(&before), Duration::from_secs(3));
        assert_eq!(
            Waits::of(std::process::id()).0.is_empty(),
            !cfg!(target_os = "linux")
        );
    }
}
