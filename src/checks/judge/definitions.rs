//! What can be said of tools without calling them.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::output::of_schema;
use crate::checks::tool::definition::Tool;
use crate::checks::trace::Setting;
use crate::mcp::{Era, Revision};
use crate::outcome::catalogue::tool::{EXPECTED, HEADER, NAME};
use crate::outcome::{Finding, Status};
use crate::schema;
use crate::text::{did_you_mean, excerpt};

pub fn judge(setting: &Setting, revision: Revision, tools: &[Arc<Tool>]) -> Vec<Finding> {
    let named = Vec::from_iter(
        tools
            .iter()
            .filter(|tool| tool.definition["name"].is_string()),
    );
    let names = Vec::from_iter(named.iter().map(|tool| tool.name.as_str()));
    let mut findings = judge_names(&names);
    findings.extend(judge_expected(setting, &names));
    let header_breach = (revision.era() == Era::Modern).then_some(match setting.is_on_stdio {
        true => Status::Warn,
        false => Status::Fail,
    });
    findings.extend(
        named
            .iter()
            .flat_map(|tool| judge_schemas(tool, header_breach)),
    );
    findings
}

fn judge_names(names: &[&str]) -> Vec<Finding> {
    let mut seen = HashSet::new();
    let mut findings = Vec::new();
    for &name in names {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        let problem = if !seen.insert(name) {
            "two tools have this name, which makes some model APIs refuse the whole list".to_owned()
        } else if let Some(odd) = name.chars().find(|c| !is_allowed(*c)) {
            format!("the name has {odd:?}; use only ASCII letters, digits, `_`, `-` and `.`")
        } else if !(1..=128).contains(&name.len()) {
            format!("the name has {} characters; use 1 to 128", name.len())
        } else {
            continue;
        };
        findings.push(NAME.warn(problem).about(excerpt(name, 200)));
    }
    findings
}

fn judge_expected(setting: &Setting, names: &[&str]) -> Vec<Finding> {
    let listed = BTreeSet::from_iter(names.iter().copied());
    let is_missing = |name: &&String| !listed.contains(name.as_str());
    let hint = |name: &str| did_you_mean(name, listed.iter().copied());
    let missing = setting
        .expected_tools
        .iter()
        .filter(is_missing)
        .map(|name| {
            let names = Vec::from_iter(listed.iter().copied()).join(", ");
            EXPECTED
                .fail(format!(
                    "this tool is expected, but the server does not list it{}",
                    hint(name)
                ))
                .about(name)
                .detail(format!("listed: {}", excerpt(&names, 1000)))
        });
    let misspelt = setting
        .excepted_tools
        .iter()
        .filter(is_missing)
        .map(|name| {
            EXPECTED
                .warn(format!(
                    "`except` names this tool, but the server does not list it{}",
                    hint(name)
                ))
                .about(name)
        });
    missing.chain(misspelt).collect()
}

/// `header_breach` is what an invalid `x-mcp-header` deserves, in an era that has it.
fn judge_schemas(tool: &Tool, header_breach: Option<Status>) -> Vec<Finding> {
    let errors = &tool.schema_errors;
    let mut findings = Vec::from_iter(errors.iter().map(|(field, error)| of_schema(field, error)));
    let has_sound_input = errors.iter().all(|(field, _)| *field != "inputSchema");
    if let Some(status) = header_breach.filter(|_| has_sound_input) {
        let problems = schema::header_problems(tool.input_schema()).into_iter();
        findings.extend(problems.map(|problem| HEADER.finding(status, problem)));
    }
    findings
        .into_iter()
        .map(|finding| finding.about(&tool.name))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn names_are_judged_by_the_specification() {
        let judge = |names: &[&str]| {
            Vec::from_iter(
                judge_names(names)
                    .into_iter()
                    .map(|finding| finding.message),
            )
        };
        assert_eq!(
            judge(&["a", "A", "admin.list-all_2", &"x".repeat(128)]),
            [""; 0]
        );
        assert!(judge(&["a", "a"])[0].contains("two tools"));
        assert!(judge(&["a/b"])[0].contains("'/'"));
        assert!(judge(&[""])[0].contains("0 characters"));
        assert!(judge(&[&"x".repeat(129)])[0].contains("129 characters"));
    }

    #[test]
    fn an_expected_tool_that_is_missing_gets_a_hint() {
        let setting = Setting {
            expected_tools: ["a".into(), "get_alert".into()].into(),
            ..Setting::default()
        };
        let findings = judge_expected(&setting, &["a", "get_alerts"]);
        assert_eq!(findings.len(), 1);
        assert!(findings[0].message.contains("did you mean `get_alerts`"));
    }

    #[test]
    fn a_tool_is_callable_only_with_sound_schemas() {
        let judge = |gives: Value| {
            let tool = Tool::new(
                json!({"name": "t", "inputSchema": {"type": "object"}, "outputSchema": gives}),
            );
            (
                tool.is_callable(),
                judge_schemas(&tool, None)
                    .first()
                    .map(|finding| finding.status),
            )
        };
        assert_eq!(judge(json!({"type": "object"})), (true, None));
        assert_eq!(judge(Value::Null), (true, None));
        assert_eq!(judge(json!({"type": "dict"})), (false, Some(Status::Fail)));
        assert_eq!(
            judge(json!({"$schema": "urn:other"})),
            (false, Some(Status::Skip))
        );
    }
}
