//! Adds to `smoke.toml`, and leaves every other byte as it is.
//!
//! toml_edit says where things are. Writing its document back would change line endings and the
//! order of dotted keys.

use toml_edit::{Document, Item, Table};

/// What a server's table gains.
#[derive(Clone, Default)]
pub struct Addition {
    /// Lines for the table's own keys.
    pub keys: Vec<String>,
    /// Text for its end, after any tables that belong to it.
    pub tables: String,
}

fn server<'d>(document: &'d Document<&str>, name: &str) -> Option<&'d Table> {
    let mut servers = document.get("server")?.as_array_of_tables()?.iter();
    servers.find(|table| table.get("name").and_then(Item::as_str) == Some(name))
}

/// Whether the server's table, or `[defaults]`, has `key`.
pub fn sets(text: &str, name: &str, key: &str) -> bool {
    Document::parse(text).is_ok_and(|document| {
        let shared = document.get("defaults").and_then(|table| table.get(key));
        shared.is_some() || server(&document, name).is_some_and(|table| table.contains_key(key))
    })
}

/// `None` where the server is not written as a `[[server]]` table.
pub fn add(text: &str, name: &str, addition: &Addition) -> Option<String> {
    let mut text = text.to_owned();
    if !text.ends_with('\n') {
        text.push_str(newline_of(&text));
    }
    for line in &addition.keys {
        text = add_key(&text, name, line)?;
    }
    let document = Document::parse(text.as_str()).ok()?;
    let end = after_comments(&text, end_of(server(&document, name)?, true));
    Some(inserted(&text, end, &addition.tables))
}

/// Adds to the top-level `exclude`. Each of `lines` is an item, with its comma and its comment.
pub fn exclude(text: &str, lines: &[String]) -> Option<String> {
    if lines.is_empty() {
        return Some(text.to_owned());
    }
    let items: String = lines.iter().map(|line| format!("\n  {line}")).collect();
    if let Some(list) = Document::parse(text).ok()?.get("exclude") {
        let start = list.span()?.start + 1;
        let ending = if text[start..].starts_with(['\r', '\n']) {
            ""
        } else {
            "\n"
        };
        return Some(inserted(text, start, &format!("{items}{ending}")));
    }
    let body = text.trim_start_matches('\u{feff}');
    let heading = body
        .split_inclusive('\n')
        .take_while(|line| line.starts_with('#'));
    let start = text.len() - body.len() + heading.map(str::len).sum::<usize>();
    let before = if start > text.len() - body.len() {
        "\n"
    } else {
        ""
    };
    let after = if text[start..].starts_with(['\r', '\n']) {
        ""
    } else {
        "\n"
    };
    let comment = "# Programs that have no target. `mcp-smoke init --check` accepts these.";
    Some(inserted(
        text,
        start,
        &format!("{before}{comment}\nexclude = [{items}\n]\n{after}"),
    ))
}

/// `tables` start with a blank line.
pub fn append(text: &str, tables: &str) -> String {
    let ending = if text.ends_with('\n') || tables.is_empty() {
        ""
    } else {
        "\n"
    };
    inserted(text, text.len(), &format!("{ending}{tables}"))
}

fn add_key(text: &str, name: &str, line: &str) -> Option<String> {
    let document = Document::parse(text).ok()?;
    let server = server(&document, name)?;
    // `env.A = 1` must join an `env` that is written with braces or with a header.
    let inner = (line.split_once('.')).and_then(|(key, rest)| Some((server.get(key)?, rest)));
    let (table, line) = match inner {
        Some((Item::Value(toml_edit::Value::InlineTable(table)), rest)) => {
            let (start, comma) = (
                table.span()?.start + 1,
                if table.is_empty() { " " } else { "," },
            );
            return Some(inserted(text, start, &format!(" {rest}{comma}")));
        }
        Some((Item::Table(table), rest)) if !table.is_dotted() => (table, rest),
        _ => (server, line),
    };
    let end = after_comments(text, end_of(table, false));
    Some(inserted(text, end, &format!("{line}\n")))
}

/// Where the last value of `table` ends, or of the tables under it too.
fn end_of(table: &Table, with_tables: bool) -> usize {
    let ends = table.iter().filter_map(|(_, item)| match item {
        Item::Value(value) => Some(value.span()?.end),
        Item::Table(inner) if with_tables || inner.is_dotted() => Some(end_of(inner, with_tables)),
        Item::ArrayOfTables(tables) if with_tables => {
            tables.iter().map(|inner| end_of(inner, true)).max()
        }
        _ => None,
    });
    let header = table.span().map(|span| span.end);
    ends.chain(header).max().unwrap_or_default()
}

/// The start of the line after `offset`, or after the comments that follow, unless those
/// introduce the next table.
fn after_comments(text: &str, offset: usize) -> usize {
    let mut lines = text[offset..].split_inclusive('\n');
    let next = offset + lines.next().map_or(0, str::len);
    let comments = lines.take_while(|line| line.trim_start().starts_with('#'));
    let end = next + comments.map(str::len).sum::<usize>();
    match text[end..].trim_start_matches([' ', '\t']).starts_with('[') {
        true => next,
        false => end,
    }
}

fn newline_of(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

fn inserted(text: &str, offset: usize, new: &str) -> String {
    let new = new.replace('\n', newline_of(text));
    [&text[..offset], &new, &text[offset..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addition(key: &str) -> Addition {
        Addition {
            keys: vec![key.into()],
            tables: "\n[[server.test]]\n".into(),
        }
    }

    #[test]
    fn lines_go_into_the_right_table_and_nothing_else_moves() {
        let before = "\u{feff}[[server]]\nname = 'a' # mine\n\n[server.env]\nA = 1\n# B = 2\n\n# The next\n[[server]]\nname = 'b'";
        let after = "\u{feff}[[server]]\nname = 'a' # mine\nk = 1\n\n[server.env]\nA = 1\n# B = 2\n\n[[server.test]]\n\n# The next\n[[server]]\nname = 'b'\n";
        let add = |text: &str, name| add(text, name, &addition("k = 1")).unwrap();
        assert_eq!(add(before, "a"), after);
        assert_eq!(
            add(&before.replace('\n', "\r\n"), "a"),
            after.replace('\n', "\r\n")
        );
        assert!(add(before, "b").ends_with("name = 'b'\nk = 1\n\n[[server.test]]\n"));
    }

    #[test]
    fn a_variable_joins_the_others_however_they_are_written() {
        for (before, after) in [
            (
                "env.A = \"\"\"\n\n[x]\n\"\"\"\n",
                "env.A = \"\"\"\n\n[x]\n\"\"\"\nenv.B = 2\n",
            ),
            (
                "setup = [\n  ['a']\n]\n",
                "setup = [\n  ['a']\n]\nenv.B = 2\n",
            ),
            ("env = { A = 1 }\n", "env = { B = 2, A = 1 }\n"),
            ("env = {}\n", "env = { B = 2 }\n"),
            ("[server.env]\nA = 1\n", "[server.env]\nA = 1\nB = 2\n"),
        ] {
            let table = |rest| format!("[[server]]\nname = 'a'\n{rest}");
            let added = add(&table(before), "a", &addition("env.B = 2")).unwrap();
            assert_eq!(added, table(after) + "\n[[server.test]]\n");
        }
    }

    #[test]
    fn an_exclusion_joins_those_that_are_there() {
        for before in [
            "\u{feff}# Mine\r\n[[server]]\r\n",
            "exclude = ['a'] # mine\n",
            "exclude = [\n]",
        ] {
            let after = exclude(before, &["'b', # why".into()]).unwrap();
            let table: toml::Table = after.trim_start_matches('\u{feff}').parse().unwrap();
            assert_eq!(table["exclude"][0].as_str(), Some("b"), "{after}");
            assert!(
                after.starts_with(&before[..9]) && after.ends_with(&before[before.len() - 2..])
            );
        }
    }

    #[test]
    fn a_key_counts_only_for_its_own_server_or_in_the_defaults() {
        let text = "[[server]]\nname = 'a'\nsandbox = false\n[[server]]\nname = 'b'\n";
        assert!(sets(text, "a", "sandbox") && !sets(text, "b", "sandbox"));
        assert!(sets(
            &format!("defaults.sandbox = false\n{text}"),
            "b",
            "sandbox"
        ));
    }
}
