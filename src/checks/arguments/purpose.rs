//! What a tool's name says that it does, and the order of calls that follows from it.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::checks::tool::definition::{Tool, name_of};
use crate::checks::tool::policy::seems_to_read;
pub use crate::checks::tool::verbs::Role;
use crate::checks::tool::verbs::{verb, without_ending};
use crate::json::{entries, items};
use crate::schema::names::{among, mentions, words};

/// The last word of a property that tells one thing from another.
pub const IDENTIFIERS: &str = "id uuid guid identifier name title key slug number handle uri path";
const NO_NOUNS: &str = "get list read search find fetch show describe update edit set all a by to from in of for and or tool";
/// The longest chain of things that belong to each other, as in project, task, comment.
const GENERATIONS: usize = 5;

/// Of two verbs in one name, the one whose role is listed first decides.
const TELLING_ROLES: [Role; 6] = [
    Role::Deletes,
    Role::Creates,
    Role::Adds,
    Role::Sweeps,
    Role::Hides,
    Role::Restores,
];

#[derive(Clone)]
pub struct Purpose {
    pub role: Role,
    /// The words of the name that are no verbs.
    pub nouns: Vec<String>,
    /// What the verb acts on: `comment` in `add_comment_to_issue`.
    pub object: String,
}

impl Purpose {
    pub fn of(tool: &Value) -> Self {
        let name = words(name_of(tool));
        let has_role = |word: &str, role: Role| verb(word).is_some_and(|verb| verb.role == role);
        let placed = |role| Some((name.iter().position(|word| has_role(word, role))?, role));
        let (at, role) = match seems_to_read(tool) {
            true => (0, Role::Reads),
            false => (TELLING_ROLES.into_iter().find_map(placed)).unwrap_or((0, Role::Changes)),
        };
        // `close_issue` and `mark_task_done` end one thing, which can still be deleted afterwards.
        let ends_one = role == Role::Sweeps && mentions(&needs(&tool["inputSchema"]), "id number")
            || role == Role::Changes && mentions(&name, "done completed");
        let role = if ends_one { Role::Hides } else { role };
        let is_noun = |word: &&String| {
            !among(NO_NOUNS, word) && !TELLING_ROLES.iter().any(|role| has_role(word, *role))
        };
        // In `create_project_task` the last noun before a preposition is the thing itself.
        let phrase = name[at..]
            .iter()
            .skip_while(|word| !is_noun(word))
            .take_while(is_noun);
        let object = phrase.last().or(name[..at].iter().rfind(is_noun));
        // `write_to_sheet` makes no sheet.
        let is_target = name
            .get(at + 1)
            .is_some_and(|word| among("to into in", word));
        Self {
            role,
            object: object.filter(|_| !is_target).cloned().unwrap_or_default(),
            nouns: name.iter().filter(is_noun).cloned().collect(),
        }
    }

    pub fn creates(&self) -> bool {
        self.role <= Role::Adds
    }
}

/// Whether only its description says that the tool deletes, as for `hdel` or `lpop`.
fn is_said_to_delete(tool: &Value) -> bool {
    let said = words(tool["description"].as_str().unwrap_or_default());
    let deletes = |word: &String| verb(word).is_some_and(|verb| verb.role == Role::Deletes);
    let opening = said.into_iter().next().unwrap_or_default();
    words(name_of(tool)).iter().all(|word| verb(word).is_none())
        && (deletes(&opening) || without_ending(&opening).as_ref().is_some_and(deletes))
}

/// The words of the required properties, at any depth.
fn needs(schema: &Value) -> Vec<String> {
    let own = items(&schema["required"])
        .filter_map(Value::as_str)
        .flat_map(words);
    let parts = entries(schema).map(|(_, part)| part).chain(items(schema));
    own.chain(parts.flat_map(needs)).collect()
}

/// Creators with parents first, then readers, changers, and deleters with children first. Tools
/// that are alike keep the server's order. Outside the sandbox only readers change places, since
/// the user's own calls may depend on that order.
pub fn call_order(listed: &mut [Arc<Tool>], is_sandboxed: bool) {
    let describe = |it: &Arc<Tool>| {
        let mut purpose = Purpose::of(&it.definition);
        if is_said_to_delete(&it.definition) {
            purpose.role = Role::Deletes;
        }
        (purpose, needs(&it.definition["inputSchema"]))
    };
    let tools: Vec<_> = listed.iter().map(describe).collect();
    let mut generations: HashMap<&str, usize> = HashMap::new();
    let generation = |(purpose, needs): &(Purpose, Vec<String>), known: &HashMap<&str, usize>| {
        let parents = needs.iter().filter(|word| **word != purpose.object);
        parents
            .filter_map(|word| Some(known.get(word.as_str())? + 1))
            .max()
            .unwrap_or(0)
    };
    for _ in 0..GENERATIONS {
        let creators = tools.iter().filter(|(purpose, _)| purpose.creates());
        generations = creators
            .map(|tool| (tool.0.object.as_str(), generation(tool, &generations)))
            .collect();
    }
    let may_move = |at: &usize| is_sandboxed || tools[*at].0.role == Role::Reads;
    let mut order: Vec<_> = (0..tools.len()).filter(may_move).collect();
    order.sort_by_cached_key(|&at| {
        let (purpose, needs) = &tools[at];
        let own = generations
            .get(purpose.object.as_str())
            .copied()
            .unwrap_or(0);
        let rank = match purpose.role {
            Role::Creates | Role::Adds => generation(&tools[at], &generations),
            // Lists and searches show the ids that the other readers ask for.
            Role::Reads => usize::from(mentions(needs, IDENTIFIERS)),
            Role::Deletes => usize::MAX - own,
            _ => 0,
        };
        (purpose.role.max(Role::Adds), rank, purpose.role)
    });
    let sorted: Vec<_> = order.into_iter().map(|at| listed[at].clone()).collect();
    for (at, tool) in (0..tools.len()).filter(may_move).zip(sorted) {
        listed[at] = tool;
    }
}

/// The first of `tools` that an error names, as in "call use_workspace first", unless that tool
/// would take away what others need.
pub fn named_in<'a>(error: &str, mut tools: impl Iterator<Item = &'a Arc<Tool>>) -> Option<usize> {
    let is_part_of_name = |next: char| next.is_alphanumeric() || "_-".contains(next);
    tools.position(|tool| {
        let name = tool.name.as_str();
        // A name of one word is also a word of many a sentence.
        let is_marked = words(name).len() > 1
            || ["'{}'", "\"{}\"", "`{}`", "{}(", "{} tool", "{} first"]
                .iter()
                .any(|form| error.contains(&form.replace("{}", name)));
        is_marked
            && error
                .split(|next| !is_part_of_name(next))
                .any(|word| word == name)
            && Purpose::of(&tool.definition).role < Role::Hides
    })
}

/// Whether `tool` needs a thing of `maker`'s that an earlier call may have ended or deleted.
pub fn may_use_up(tool: &Tool, maker: &Tool) -> bool {
    Purpose::of(&maker.definition).creates() && Purpose::of(&tool.definition).role >= Role::Hides
}
