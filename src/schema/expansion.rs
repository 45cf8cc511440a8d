//! Refuses schemas that apply endlessly, or exponentially often, to one and the same value.

use super::SchemaError;
use super::document::{Document, Id};

const MAX_CHAIN: usize = 256;
const MAX_APPLICATIONS: usize = 100_000;
const IN_PLACE: [&str; 9] = [
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "dependentSchemas",
    "dependencies",
];

#[derive(Clone, Copy)]
enum Visit {
    Unseen,
    Open,
    Done(Expansion),
}

#[derive(Clone, Copy)]
struct Expansion {
    applications: usize,
    chain: usize,
}

pub fn check(document: &Document) -> Result<(), SchemaError> {
    let mut visits = vec![Visit::Unseen; document.nodes.len()];
    (0..visits.len()).try_for_each(|id| expand(document, id, 1, &mut visits).map(drop))
}

/// The subschemas that apply to the same value as `id` itself.
pub fn in_place(document: &Document, id: Id) -> impl Iterator<Item = Id> {
    let node = &document.nodes[id];
    let applied = node
        .children
        .iter()
        .filter(|(keyword, _)| IN_PLACE.contains(keyword));
    applied
        .map(|&(_, child)| child)
        .chain(node.targets.iter().copied())
}

fn expand(
    document: &Document,
    id: Id,
    depth: usize,
    visits: &mut [Visit],
) -> Result<Expansion, SchemaError> {
    let at = |what: &str| format!("{}: {what}", document.path(document.nodes[id].value));
    let too_long = || {
        let what = format!("references and combinators are chained more than {MAX_CHAIN} deep");
        SchemaError::TooCostly(at(&what))
    };
    match visits[id] {
        Visit::Done(known) => return Ok(known),
        Visit::Open => {
            let what = "its references lead back to it without entering a property or an item, \
                        so validation would never end";
            return Err(SchemaError::Invalid(at(what)));
        }
        Visit::Unseen if depth > MAX_CHAIN => return Err(too_long()),
        Visit::Unseen => visits[id] = Visit::Open,
    }
    let mut total = Expansion {
        applications: 1,
        chain: 1,
    };
    for next in in_place(document, id) {
        let part = expand(document, next, depth + 1, visits)?;
        total.applications = total.applications.saturating_add(part.applications);
        total.chain = total.chain.max(part.chain + 1);
    }
    if total.chain > MAX_CHAIN {
        return Err(too_long());
    }
    if total.applications > MAX_APPLICATIONS {
        let what = format!("its references expand to more than {MAX_APPLICATIONS} subschemas");
        return Err(SchemaError::TooCostly(at(&what)));
    }
    visits[id] = Visit::Done(total);
    Ok(total)
}
