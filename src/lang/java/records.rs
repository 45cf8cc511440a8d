//! Java's records, and its classes with private fields, as Jackson names their members.

use crate::lang::kit::Record;
use crate::pattern::compiled;

pub fn records(code: &str) -> Vec<Record> {
    let opening = compiled!(r"\b(record|class) (\w+)");
    let field = compiled!(
        r#"(?:@JsonProperty\((?:value = )?"([^"]+)"\)\s*)?(private\s+)?(\w[\w.]*(?:<[^;()]*?>)?(?:\[\])?)\s+(\w+)\s*[,);]"#
    );
    let bodies = opening.split(code).skip(1);
    let record = |(found, body): (regex::Captures, &str)| {
        let is_record = &found[1] == "record";
        let header = body.split('{').next().filter(|_| is_record);
        let fields = field.captures_iter(header.unwrap_or(body));
        let fields = fields.filter(|field| is_record || field.get(2).is_some());
        let fields = fields.map(|field| {
            let name = field.get(1).map_or(&field[4], |name| name.as_str());
            (name.to_owned(), field[3].to_owned())
        });
        Record {
            name: found[2].to_owned(),
            fields: fields.collect(),
        }
    };
    opening
        .captures_iter(code)
        .zip(bodies)
        .map(record)
        .collect()
}
