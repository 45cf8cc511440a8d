//! Adds lines to a server's table in `smoke.toml`, and leaves every other byte as it is.

use crate::pattern::compiled;

/// What a server's table gains.
#[derive(Clone, Default)]
pub struct Addition {
    /// Lines for the table's own keys.
    pub keys: Vec<String>,
    /// Text for its end, after any tables that belong to it.
    pub tables: String,
}

/// `header` is the line of the table's `[[server]]`, from 1.
pub fn add(text: &str, header: usize, addition: &Addition) -> String {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut lines = Vec::from_iter(text.split_inclusive('\n').map(str::to_owned));
    if let Some(last) = lines.last_mut().filter(|last| !last.ends_with('\n')) {
        last.push_str(newline);
    }
    let is_header =
        |line: &str| compiled!(r#"^\s*\[\[?\s*[A-Za-z"'][^=,]*\]\s*(#.*)?\s*$"#).is_match(line);
    let is_own = |line: &str| compiled!(r"^\s*\[\[?\s*server\s*\.").is_match(line);
    // A comment that follows a blank line belongs to what comes next.
    let end_before = |ends: &dyn Fn(&str) -> bool| {
        let next = (header..lines.len())
            .find(|at| ends(&lines[*at]))
            .unwrap_or(lines.len());
        let is_setting =
            |at: &usize| !lines[*at].trim().is_empty() && !lines[*at].trim_start().starts_with('#');
        let last = (header..next).rfind(is_setting).map_or(header, |at| at + 1);
        (last..next)
            .find(|at| lines[*at].trim().is_empty())
            .unwrap_or(if next == lines.len() { next } else { last })
    };
    let (keys_end, end) = (
        end_before(&is_header),
        end_before(&|line| is_header(line) && !is_own(line)),
    );
    lines.insert(end, addition.tables.replace('\n', newline));
    lines.insert(
        keys_end,
        addition
            .keys
            .iter()
            .map(|key| format!("{key}\n").replace('\n', newline))
            .collect(),
    );
    lines.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_go_into_the_right_table_and_nothing_else_moves() {
        let addition = Addition {
            keys: vec!["k = 1".into()],
            tables: "\n[[server.test]]\n".into(),
        };
        let before = "\u{feff}[[server]]\nname = 'a' # mine\n\n[server.env]\nA = 1\n# B = 2\n\n# The next\n[[server]]\nname = 'b'";
        let after = "\u{feff}[[server]]\nname = 'a' # mine\nk = 1\n\n[server.env]\nA = 1\n# B = 2\n\n[[server.test]]\n\n# The next\n[[server]]\nname = 'b'\n";
        assert_eq!(add(before, 1, &addition), after);
        assert_eq!(
            add(&before.replace('\n', "\r\n"), 1, &addition),
            after.replace('\n', "\r\n")
        );
        assert!(add(before, 9, &addition).ends_with("name = 'b'\nk = 1\n\n[[server.test]]\n"));
    }
}
