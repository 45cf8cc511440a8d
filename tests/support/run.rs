//! A finished command, and assertions on its report.

use std::process::Command;

use serde_json::Value;

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Run {
    let output = command.output().unwrap();
    Run {
        code: output.status.code().unwrap(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

impl Run {
    /// The report of a run with `--json -`.
    pub fn report(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no report: {self:#?}"))
    }

    pub fn target(&self, name: &str) -> Value {
        let report = self.report();
        let found = report["targets"]
            .as_array()
            .unwrap()
            .iter()
            .find(|target| target["name"] == name);
        found
            .unwrap_or_else(|| panic!("no target {name}: {}", self.stdout))
            .clone()
    }

    /// Each check that did not pass, as `status id subject: message`, with its detail below.
    pub fn problems(&self) -> Vec<String> {
        let report = self.report();
        let targets = report["targets"].as_array().unwrap().iter();
        targets
            .flat_map(|target| target["checks"].as_array().unwrap())
            .filter(|check| check["status"] != "pass")
            .map(|check| {
                let [status, id, subject, message, detail] =
                    ["status", "id", "subject", "message", "detail"]
                        .map(|key| check[key].as_str().unwrap());
                format!("{status} {id} {subject}: {message}\n{detail}")
            })
            .collect()
    }

    #[track_caller]
    pub fn assert_succeeded(&self) -> &Self {
        assert_eq!(self.code, 0, "\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn assert_clean(&self) -> &Self {
        self.assert_only(&[])
    }

    /// Some line of [`Run::problems`] matches `pattern`, in which `.` crosses lines.
    #[track_caller]
    pub fn assert_finds(&self, pattern: &str) -> &Self {
        let wanted = regex::Regex::new(&format!("(?s){pattern}")).unwrap();
        let problems = self.problems();
        assert!(
            problems.iter().any(|problem| wanted.is_match(problem)),
            "no /{pattern}/ in {problems:#?}"
        );
        self
    }

    /// There is one problem for each pattern, in order, and the exit status follows from them.
    #[track_caller]
    pub fn assert_only(&self, patterns: &[&str]) -> &Self {
        let problems = self.problems();
        assert_eq!(problems.len(), patterns.len(), "{problems:#?}");
        for (problem, pattern) in problems.iter().zip(patterns) {
            let wanted = regex::Regex::new(&format!("(?s)^{pattern}")).unwrap();
            assert!(wanted.is_match(problem), "no /{pattern}/ in {problems:#?}");
        }
        let has_failed = problems.iter().any(|problem| problem.starts_with("fail"));
        let is_unverified = self.stdout.contains("\"nothing_verified\": true");
        let otherwise = if is_unverified { 3 } else { 0 };
        assert_eq!(
            self.code,
            if has_failed { 1 } else { otherwise },
            "{self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn assert_verified(&self, tools: usize) -> &Self {
        assert_eq!(
            self.report()["summary"]["tools_verified"],
            tools,
            "{}",
            self.stdout
        );
        self
    }
}

/// For subjects that hang. A short timeout does, unless a busy machine starts them too slowly.
pub fn assert_only_on_timeout(run_with: impl Fn(&str) -> Run, pattern: &str) {
    let wanted = regex::Regex::new(pattern).unwrap();
    let quick = run_with("--timeout=2s");
    if quick.problems().iter().any(|it| wanted.is_match(it)) {
        quick.assert_only(&[pattern]);
    } else {
        run_with("--timeout=20s").assert_only(&[pattern]);
    }
}
