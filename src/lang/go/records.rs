//! Go's structs, by their `json` tags.

use crate::lang::kit::Record;
use crate::pattern::compiled;

pub fn records(code: &str) -> Vec<Record> {
    let opening = compiled!(r"(?:\btype (\w+)\S* )?(\[\])?\*?struct \{\s*$");
    let field = compiled!(r#"^\s*(?:\}|\w+\s+(\S+))\s*`[^`]*\bjson:"(\w[^",]*)"#);
    // Each struct that is open, with its type as a field that holds it would have it.
    let (mut open, mut all) = (Vec::<(Record, String)>::new(), Vec::new());
    for (number, line) in code.lines().enumerate() {
        if let Some(found) = opening.captures(line) {
            let unnamed = || format!("struct_{number}_of_{}", code.len());
            let name = found
                .get(1)
                .map_or_else(unnamed, |name| name.as_str().into());
            let kind = format!("{}{name}", found.get(2).map_or("", |it| it.as_str()));
            open.push((
                Record {
                    name,
                    fields: Vec::new(),
                },
                kind,
            ));
            continue;
        }
        let closed = open.pop_if(|_| line.trim_start().starts_with('}'));
        if let (Some(found), Some((holder, _))) = (field.captures(line), open.last_mut()) {
            let kind = found.get(1).map(|kind| kind.as_str().to_owned());
            let kind = kind.or(closed.as_ref().map(|(_, kind)| kind.clone()));
            holder
                .fields
                .extend(kind.map(|kind| (found[2].to_owned(), kind)));
        }
        all.extend(closed.map(|(record, _)| record));
    }
    all
}
