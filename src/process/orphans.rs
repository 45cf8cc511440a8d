//! A descendant that starts its own session escapes the group, but Linux hands it to us.

pub use platform::*;

/// Says which child an orphan came from. It is the limit on file locks, which the kernel ignores
/// and which, unlike a variable, survives a cleared environment and a changed process title.
pub type Mark = Option<u64>;

#[cfg(target_os = "linux")]
mod platform {
    use std::fs;
    use std::sync::OnceLock;
    use std::sync::atomic::{AtomicU32, Ordering};

    use rustix::process::{
        self, Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, WaitOptions,
    };

    use super::Mark;

    /// Children from before we ran, as when a shell starts a job and then `exec`s us.
    static INHERITED: OnceLock<Vec<u32>> = OnceLock::new();

    /// The mark of a program that is the user's, which is never ended.
    const USERS: Mark = Some(1 << 63);

    pub fn adopt_orphans() {
        INHERITED.get_or_init(children);
        let _ = process::set_child_subreaper(Some(process::getpid()));
    }

    fn children() -> Vec<u32> {
        let threads = fs::read_dir("/proc/self/task").into_iter().flatten();
        let list = |thread: fs::DirEntry| fs::read_to_string(thread.path().join("children")).ok();
        let ids: String = threads.flatten().filter_map(list).collect();
        ids.split_whitespace().flat_map(str::parse).collect()
    }

    pub fn own_mark() -> Mark {
        process::getrlimit(Resource::Locks).current
    }

    pub fn mark_of(id: u32) -> Mark {
        let limits = fs::read_to_string(format!("/proc/{id}/limits")).ok()?;
        let (_, rest) = limits.split_once("Max file locks")?;
        rest.split_whitespace().next()?.parse().ok()
    }

    /// Has what `spawn` starts inherit a mark that no other child has.
    pub fn with_new_mark<T>(spawn: impl FnOnce() -> T) -> (T, Mark) {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let count = COUNT.fetch_add(1, Ordering::Relaxed);
        with_mark(
            Some(u64::from(std::process::id()) << 32 | u64::from(count)),
            spawn,
        )
    }

    /// Has what `spawn` starts outlive us.
    pub fn for_the_user<T>(spawn: impl FnOnce() -> T) -> T {
        with_mark(USERS, spawn).0
    }

    fn with_mark<T>(current: Mark, spawn: impl FnOnce() -> T) -> (T, Mark) {
        let own = process::getrlimit(Resource::Locks);
        let _ = process::setrlimit(Resource::Locks, Rlimit { current, ..own });
        let marked = (spawn(), own_mark());
        let _ = process::setrlimit(Resource::Locks, own);
        marked
    }

    /// Waits for a child that was killed, since only then are its own children ours.
    pub fn await_death(id: u32) {
        if let Some(id) = Pid::from_raw(id.cast_signed()) {
            let _ = process::waitid(
                WaitId::Pid(id),
                WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
            );
        }
    }

    /// Reaps the orphans that are dead, and kills those whose mark nobody claims.
    pub fn end(is_leader: impl Fn(u32) -> bool, is_claimed: impl Fn(Mark) -> bool) {
        let Some(inherited) = INHERITED.get() else {
            return;
        };
        let ends = |id: &u32| {
            let Some(orphan) = Pid::from_raw(id.cast_signed()) else {
                return false;
            };
            let mut wait = WaitOptions::NOHANG;
            let mark = mark_of(*id);
            if mark != USERS
                && !is_claimed(mark)
                && process::kill_process(orphan, Signal::KILL).is_ok()
            {
                log::debug!("process {id} was left behind, and is killed");
                wait = WaitOptions::empty();
            }
            matches!(process::waitpid(Some(orphan), wait), Ok(Some(_)))
        };
        let is_orphan = |id: &u32| !inherited.contains(id) && !is_leader(*id);
        // Ending one generation hands us the next.
        while children()
            .into_iter()
            .filter(is_orphan)
            .filter(ends)
            .count()
            > 0
        {}
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use super::Mark;

    pub fn adopt_orphans() {}

    pub fn own_mark() -> Mark {
        None
    }

    pub fn with_new_mark<T>(spawn: impl FnOnce() -> T) -> (T, Mark) {
        (spawn(), None)
    }

    pub fn for_the_user<T>(spawn: impl FnOnce() -> T) -> T {
        spawn()
    }

    pub fn await_death(_: u32) {}

    pub fn end(_: impl Fn(u32) -> bool, _: impl Fn(Mark) -> bool) {}
}
