//! The structs that serde decodes.

use crate::lang::kit::Record;
use crate::pattern::compiled;

pub fn records(code: &str) -> Vec<Record> {
    let whole = compiled!(r"\bDeserialize\b([^{};]*?)\bstruct (\w+)[^{;]*\{([^}]*)\}");
    let field = compiled!(
        r#"(?m)(?:\brename = "([^"]+)".*\s+)?^\s*(?:pub(?:\(\w+\))? )?(?:r#)?(\w+): (.+?),?\s*$"#
    );
    let record = |found: regex::Captures| {
        let fields = field.captures_iter(&found[3]).map(|field| {
            let name = match field.get(1) {
                Some(renamed) => renamed.as_str().to_owned(),
                None if found[1].contains("camelCase") => {
                    let capital = |found: &regex::Captures| found[1].to_uppercase();
                    compiled!("_(.)").replace_all(&field[2], capital).into()
                }
                None => field[2].to_owned(),
            };
            (name, field[3].to_owned())
        });
        Record {
            name: found[2].to_owned(),
            fields: fields.collect(),
        }
    };
    whole.captures_iter(code).map(record).collect()
}
