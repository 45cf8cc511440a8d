//! The verbs that tools are named with, and what each says about its tool.

use std::collections::HashMap;
use std::sync::LazyLock;

/// Whether a tool with this verb changes anything.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Reads,
    /// Reads, unless another verb ends the name, as in `preview_deploy`.
    ReadsUnlessFollowed,
    /// Reads, but is as often a noun, as in `search_index_rebuild`.
    ReadsOrNoun,
    Writes,
    /// Writes, but is a noun after a verb that reads, as in `get_run`.
    WritesOrNoun,
    /// Writes in one tool and only computes in another, as in `format_table` and `format_date`.
    MayWrite,
}

/// What a tool does to its thing, in the order in which such tools are called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Creates,
    /// Puts something into what exists.
    Adds,
    Reads,
    Changes,
    /// Other calls may no longer find or open the thing.
    Hides,
    Restores,
    Deletes,
    /// Removes or ends everything.
    Sweeps,
}

#[derive(Clone, Copy)]
pub struct Verb {
    pub effect: Effect,
    pub role: Role,
}

#[rustfmt::skip]
const VERBS: &[(Role, Effect, &str)] = &[
    (Role::Reads, Effect::Reads, "analyze calculate compare describe explain fetch find get has inspect is look read recall retrieve show"),
    (Role::Reads, Effect::ReadsUnlessFollowed, "compute count estimate lookup preview"),
    (Role::Reads, Effect::ReadsOrNoun, "check list query search view"),
    (Role::Creates, Effect::Writes, "create init initialize mkdir"),
    (Role::Creates, Effect::MayWrite, "make new"),
    (Role::Adds, Effect::Writes, "add append insert put register remember save start upload write"),
    (Role::Adds, Effect::WritesOrNoun, "import open store"),
    (Role::Changes, Effect::Writes, "accept ack acknowledge activate apply approve assign attach ban buy clean cleanup click connect cp \
        detach download edit enqueue eval exec execute follow grant install invoke join \
        modify mute mv notify overwrite pause pay pop provision prune publish reboot refresh replace resolve restart resume retry \
        revert rollback rotate sell send set share snooze spawn submit subscribe switch toggle unassign unblock \
        unfollow unpin unstar unsubscribe update upgrade upsert withdraw"),
    (Role::Changes, Effect::WritesOrNoun, "block book bookmark build call change charge checkout clone commit copy deploy dispatch export \
        flag fork invite launch like mark merge migrate patch pin play post print purchase push record refund reply run schedule shell \
        sign star sync transfer trigger tweet vote watch"),
    (Role::Changes, Effect::MayWrite, "adjust compact compose compress configure customize duplicate empty fill fix format generate \
        highlight index manage materialize optimize order populate repair request resize sort split vacuum"),
    (Role::Hides, Effect::Writes, "abort cancel deactivate decline disable disconnect dismiss kill leave move reject rename revoke \
        terminate uninstall"),
    (Role::Hides, Effect::WritesOrNoun, "archive lock trash"),
    (Role::Hides, Effect::MayWrite, "complete encrypt finish protect"),
    (Role::Restores, Effect::Writes, "enable reopen restore unlock"),
    (Role::Restores, Effect::MayWrite, "decrypt unarchive unprotect"),
    (Role::Deletes, Effect::Writes, "del delete destroy drop erase forget remove rm rmdir unlink"),
    (Role::Sweeps, Effect::Writes, "clear close flush purge reset shutdown stop truncate wipe"),
];

/// The verb that a lower-case word is.
pub fn verb(word: &str) -> Option<Verb> {
    static BY_WORD: LazyLock<HashMap<&str, Verb>> = LazyLock::new(|| {
        let rows = VERBS.iter().flat_map(|&(role, effect, words)| {
            let words = words.split_whitespace();
            words.map(move |word| (word, Verb { effect, role }))
        });
        rows.collect()
    });
    BY_WORD.get(word).copied()
}

pub fn effect_of(word: &str) -> Option<Effect> {
    verb(word).map(|verb| verb.effect)
}

pub fn reads(word: &str) -> bool {
    verb(word).is_some_and(|verb| verb.role == Role::Reads)
}

/// Whether the word is a verb that may write, or is made from one, as `unpause` and `rebuild` are.
pub fn may_write(word: &str) -> bool {
    let stems = ["", "un", "re"].map(|prefix| word.strip_prefix(prefix));
    let mut verbs = stems.into_iter().flatten().filter_map(verb);
    verbs.next().is_some_and(|verb| verb.role != Role::Reads)
}

/// The verb of `searches`, `queries` or `saves`.
pub fn without_ending(word: &str) -> Option<String> {
    let endings = [("s", ""), ("es", ""), ("ies", "y")].into_iter();
    endings
        .filter_map(|(ending, plain)| Some(format!("{}{plain}", word.strip_suffix(ending)?)))
        .find(|stem| verb(stem).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_verb_is_in_two_rows() {
        for &(role, effect, words) in VERBS {
            for word in words.split_whitespace() {
                let found = verb(word).unwrap();
                assert_eq!((found.role, found.effect), (role, effect), "{word}");
            }
        }
    }
}
