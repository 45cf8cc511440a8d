//! `${NAME}` and `${NAME:-default}`, from the environment.

use std::collections::{BTreeMap, BTreeSet};

use crate::secrets::{secrets_in, secrets_of_header};

pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(super) fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit()) && name.chars().all(is_name_character)
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Expands the texts of one target, and remembers what was missing and what was secret.
pub(super) struct Expander<'a> {
    environment: Environment<'a>,
    /// Consulted before the environment.
    pub overrides: BTreeMap<String, Option<String>>,
    pub missing: BTreeSet<String>,
    pub secrets: BTreeSet<String>,
}

impl<'a> Expander<'a> {
    pub fn new(environment: Environment<'a>) -> Self {
        Self {
            environment,
            overrides: BTreeMap::new(),
            missing: BTreeSet::new(),
            secrets: BTreeSet::new(),
        }
    }

    /// A reference to a missing variable stays as it was written.
    pub fn expand(&mut self, text: &str) -> Result<String, String> {
        self.substitute(text, false)
    }

    /// Whether an expanded text still refers to a missing variable.
    pub fn is_incomplete(&self, expanded: &str) -> bool {
        let mut references = expanded
            .split("${")
            .skip(1)
            .filter_map(|rest| rest.split_once('}'));
        references.any(|(name, _)| self.missing.contains(name))
    }

    /// Checks a header, and expands its value. No error shows the value.
    pub fn header(&mut self, name: &str, value: &str) -> Result<String, String> {
        if http::HeaderName::try_from(name).is_err() {
            return Err("a header's name holds only letters, digits and hyphens".into());
        }
        let value = self.substitute(value, true)?.trim().to_owned();
        if http::HeaderValue::try_from(&value).is_err() {
            return Err(format!(
                "the value of header {name} holds a line break or another control character"
            ));
        }
        if !self.is_incomplete(&value) {
            self.secrets.extend(secrets_of_header(&value));
        }
        Ok(value)
    }

    /// Notes the plain `${NAME}` references of a script that a shell will expand.
    pub fn note_script(&mut self, script: &str) {
        for rest in script.split("${").skip(1) {
            if let Some((name, _)) = rest.split_once('}')
                && is_variable_name(name)
                && !script.contains(&format!("{name}="))
                && !script.contains(&format!("for {name} "))
                && self.lookup(name).is_none()
            {
                self.missing.insert(name.to_owned());
            }
        }
    }

    fn lookup(&mut self, name: &str) -> Option<String> {
        let overridden = self.overrides.get(name).cloned().flatten();
        let value = overridden.or_else(|| (self.environment)(name))?;
        self.secrets
            .extend(secrets_in([(name.to_owned(), value.clone())]));
        Some(value)
    }

    fn substitute(&mut self, text: &str, in_header: bool) -> Result<String, String> {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            expanded += before;
            if before.ends_with('$') {
                expanded.push('{');
                rest = after;
                continue;
            }
            let malformed = "a variable is written ${NAME} or ${NAME:-default}, \
                             and $${ stands for a plain ${";
            let (reference, after) = after.split_once('}').ok_or(malformed)?;
            let (name, default) = match reference.split_once(":-") {
                Some((name, default)) => (name, Some(default)),
                None => (reference, None),
            };
            if !is_variable_name(name) {
                return Err(malformed.into());
            }
            let value = self.lookup(name);
            match (
                value.filter(|value| !value.is_empty() || default.is_none()),
                default,
            ) {
                (Some(value), _) => {
                    if in_header {
                        self.secrets.extend(secrets_of_header(&value));
                    }
                    expanded += &value;
                }
                (None, Some(default)) => expanded += default,
                (None, None) => {
                    self.missing.insert(name.to_owned());
                    expanded += &format!("${{{name}}}");
                }
            }
            rest = after;
        }
        Ok(expanded + rest)
    }
}

/// Reads `Name: value`, taking `${VAR}` and `$VAR` from the environment. No error shows the value.
pub fn parse_header(text: &str) -> Result<(String, String), String> {
    header_in(text, &|name| std::env::var(name).ok())
}

fn header_in(text: &str, environment: Environment) -> Result<(String, String), String> {
    let (name, value) = text
        .split_once(':')
        .ok_or("a header is written 'Name: value'")?;
    let name = name.trim();
    let mut expander = Expander::new(environment);
    let value = expander.header(name, &with_braces(value))?;
    match expander.missing.first() {
        // What follows a bare `$` may be the rest of a literal secret.
        Some(variable) if variable.contains(char::is_lowercase) => Err(format!(
            "header {name} refers to a variable that is not set"
        )),
        Some(variable) => Err(format!(
            "header {name} refers to the variable {variable}, which is not set"
        )),
        None => Ok((name.to_owned(), value)),
    }
}

/// Turns each `$NAME` into `${NAME}`.
fn with_braces(text: &str) -> String {
    let mut pieces = text.split('$');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |braced, piece| {
        let end = piece.find(|next| !is_name_character(next));
        match piece.split_at(end.unwrap_or(piece.len())) {
            (name, rest) if is_variable_name(name) => format!("{braced}${{{name}}}{rest}"),
            _ => format!("{braced}${piece}"),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(text: &str) -> Result<(String, String), String> {
        header_in(text, &|name| match name {
            "TOKEN" => Some("t0ps3cret".into()),
            "BROKEN" => Some("t0ps3cret\nmore".into()),
            _ => None,
        })
    }

    #[test]
    fn a_header_takes_variables_with_or_without_braces() {
        for text in [
            "Auth: Bearer ${TOKEN}",
            "Auth:Bearer $TOKEN ",
            "Auth : Bearer ${NO:-t0ps3cret}",
        ] {
            assert_eq!(header(text), Ok(("Auth".into(), "Bearer t0ps3cret".into())));
        }
        assert_eq!(header("Price: $5 a:b $${X}").unwrap().1, "$5 a:b ${X}");
    }

    #[test]
    fn a_bad_header_is_refused_without_showing_its_value() {
        for (text, cause) in [
            ("Bearer t0ps3cret", "'Name: value'"),
            ("Bearer t0ps3cret: x", "name holds only"),
            ("Auth: t0ps3cret $UNSET", "UNSET, which is not set"),
            ("Auth: pa$t0ps3cret", "not set"),
            ("Auth: ${BROKEN}", "line break"),
            ("Auth: ${t0ps3cret", "is written"),
        ] {
            let error = header(text).unwrap_err();
            assert!(
                error.contains(cause) && !error.contains("t0ps3cret"),
                "{error}"
            );
        }
    }
}
