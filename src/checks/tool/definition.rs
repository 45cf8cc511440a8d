//! What can be said of tools without calling them.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::output::{self, of_schema};
use crate::config;
use crate::outcome::catalogue::tool::{EXPECTED, HEADER, NAME};
use crate::outcome::{Finding, Status};
use crate::schema::{self, Schema, Violation};
use crate::text::{did_you_mean, excerpt};

pub fn name_of(tool: &Value) -> &str {
    tool["name"].as_str().unwrap_or_default()
}

pub fn judge_names(tools: &[Value]) -> Vec<Finding> {
    let mut seen = HashSet::new();
    let mut findings = Vec::new();
    for name in tools.iter().filter_map(|tool| tool["name"].as_str()) {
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

pub fn judge_expected(tools: &[Value], server: &config::Server) -> Vec<Finding> {
    let listed: BTreeSet<_> = tools.iter().map(name_of).collect();
    let expected: BTreeSet<_> = server
        .expect_tools
        .iter()
        .chain(server.args.keys())
        .collect();
    let missing = expected
        .into_iter()
        .filter(|name| !listed.contains(name.as_str()));
    let describe = |name: &String| {
        let hint = did_you_mean(name, listed.iter().copied());
        let names = listed.iter().copied().collect::<Vec<_>>().join(", ");
        let finding = EXPECTED.fail(format!(
            "this tool is expected, but the server does not list it{hint}"
        ));
        finding
            .about(name)
            .detail(format!("listed: {}", excerpt(&names, 1000)))
    };
    let unknown = server
        .except
        .keys()
        .filter(|name| !listed.contains(name.as_str()));
    let misspelt = unknown.map(|name| {
        let hint = did_you_mean(name, listed.iter().copied());
        EXPECTED
            .warn(format!(
                "`except` names this tool, but the server does not list it{hint}"
            ))
            .about(name)
    });
    missing.map(describe).chain(misspelt).collect()
}

/// A tool that can be called, and its result judged.
pub struct Tool {
    pub name: String,
    pub definition: Value,
    pub input: Schema,
    output: Option<Schema>,
}

impl Tool {
    /// The first way in which `arguments` break the `inputSchema`.
    pub async fn refuses(self: &Arc<Self>, arguments: &Value) -> Option<Violation> {
        let (tool, arguments) = (self.clone(), arguments.clone());
        let found = schema::off_thread(move || tool.input.violations(&arguments)).await;
        found.ok()?.into_iter().next()
    }

    /// A pass means that the tool is verified.
    pub async fn judge_result(self: &Arc<Self>, result: &Value) -> Finding {
        let (tool, result) = (self.clone(), result.clone());
        let judge = move || {
            output::judge(
                &tool.definition["outputSchema"],
                tool.output.as_ref(),
                &result,
            )
        };
        schema::off_thread(judge).await
    }
}

/// Judges a tool's schemas. `header_breach` is what an invalid `x-mcp-header` deserves, in an era
/// that has it.
pub fn compile(tool: Value, header_breach: Option<Status>) -> (Option<Tool>, Vec<Finding>) {
    let (name, mut findings) = (name_of(&tool), Vec::new());
    let takes = &tool["inputSchema"];
    // One that is no object has been reported as an invalid message.
    let mut compile = |field: &str| {
        let compiled = Schema::compile(tool.get(field).filter(|schema| schema.is_object())?);
        compiled
            .map_err(|error| findings.push(of_schema(field, &error).about(name)))
            .ok()
    };
    let (input, output) = (compile("inputSchema"), compile("outputSchema"));
    let Some(input) = input else {
        return (None, findings);
    };
    if let Some(status) = header_breach {
        let problems = schema::header_problems(takes).into_iter();
        findings.extend(problems.map(|problem| HEADER.finding(status, problem).about(name)));
    }
    let can_be_judged = output.is_some() || tool["outputSchema"].is_null();
    let tool = Tool {
        name: name.to_owned(),
        definition: tool,
        input,
        output,
    };
    (can_be_judged.then_some(tool), findings)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_are_judged_by_the_specification() {
        let judge = |names: &[&str]| -> Vec<_> {
            let tools: Vec<_> = names.iter().map(|name| json!({"name": name})).collect();
            judge_names(&tools)
                .into_iter()
                .map(|finding| finding.message)
                .collect()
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
    fn a_tool_with_arguments_is_expected_too() {
        let server = config::Server {
            expect_tools: vec!["a".into()],
            args: [("get_alert".into(), json!({}))].into(),
            ..Default::default()
        };
        let findings = judge_expected(
            &[json!({"name": "a"}), json!({"name": "get_alerts"})],
            &server,
        );
        assert_eq!(findings.len(), 1);
        assert!(findings[0].message.contains("did you mean `get_alerts`"));
    }

    #[test]
    fn a_tool_is_callable_only_with_sound_schemas() {
        let judge = |gives: Value| {
            let tool =
                json!({"name": "t", "inputSchema": {"type": "object"}, "outputSchema": gives});
            let (tool, findings) = compile(tool, None);
            let compiled = tool.map(|tool| tool.output.is_some());
            (compiled, findings.first().map(|finding| finding.status))
        };
        assert_eq!(judge(json!({"type": "object"})), (Some(true), None));
        assert_eq!(judge(Value::Null), (Some(false), None));
        assert_eq!(judge(json!({"type": "dict"})), (None, Some(Status::Fail)));
        assert_eq!(
            judge(json!({"$schema": "urn:other"})),
            (None, Some(Status::Skip))
        );
    }
}
