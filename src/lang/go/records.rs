//! Go's structs, with the names that `encoding/json` gives their fields.

use crate::lang::kit::Record;
use crate::pattern::compiled;

pub fn records(code: &str) -> Vec<Record> {
    let code = compiled!(r"struct ?\{([^{}\n]*)\}").replace_all(code, "struct {\n$1\n}");
    let opening = compiled!(r"(?:\btype (\w+)\S* )?struct \{\s*$");
    let field = compiled!(r"^\s*([A-Z]\w*(?:, \w+)*) +([^\s`]+)");
    let tag = compiled!(r#"`[^`]*\bjson:"([^",]+)"#);
    // Each struct that is open, with its first line, where its name stands for `struct {`.
    let (mut open, mut all) = (Vec::<(Record, String)>::new(), Vec::new());
    for (number, line) in code.lines().enumerate() {
        if let Some(found) = opening.captures(line) {
            let unnamed = || format!("struct_{number}_of_{}", code.len());
            let name = found.get(1).map_or_else(unnamed, |it| it.as_str().into());
            let first = opening.replace(line, &name).into_owned();
            open.push((
                Record {
                    name,
                    fields: Vec::new(),
                },
                first,
            ));
            continue;
        }
        let closed = open.pop_if(|_| line.trim_start().starts_with('}'));
        let declaration = closed.as_ref().map_or(line, |(_, first)| first);
        if let (Some(found), Some((holder, _))) = (field.captures(declaration), open.last_mut()) {
            let tagged = tag.captures(line);
            let names = tagged.as_ref().map_or(&found[1], |tag| &tag[1]).split(", ");
            let names = names.filter(|name| *name != "-");
            (holder.fields).extend(names.map(|name| (name.to_owned(), found[2].to_owned())));
        }
        all.extend(closed.map(|(record, _)| record));
    }
    all
}
