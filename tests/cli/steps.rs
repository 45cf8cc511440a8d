//! Tests with steps, as `smoke.toml` has them.

use serde_json::json;

use crate::bent::{PYTHON, source};
use crate::support::{Project, run};

const CREATE: &str = r#"{ call = "create_note", args = { text = "tide" }, save = { id = "/id" } }"#;
const ROUND_TRIP: &str = r#"
  { call = "create_note", args = { text = "tide {{x}}" }, save = { id = "/id" } },
  { call = "get_note", args = { id = "{id}" }, json = { text = "tide {{x}}" }, not_contains = "undefined" },
  { read = "note://{id}", contains = ["tide", "{{x}}"] },
  { prompt = "sum", args = { id = "{id}" }, matches = '^Sum up \w{4} {id}$' },
  { call = "list_notes", json = [{ id = "{id}" }] },
  { call = "delete_note", args = { id = "{id}" }, always = true, save = { gone = { matches = 'id: (\d+)' } } },
  { call = "get_note", args = { id = "{id}" }, error = "not found" },
  { call = "list_notes", json = [], not_contains = "{gone}" },
"#;

/// The first step is on line 7.
fn project(body: &str, steps: &str) -> Project {
    let run = json!([&*PYTHON, "-BS", "-c", source("Notes", body)]);
    let steps = steps.trim();
    let config = format!(
        "[[server]]\nname = 's'\nrun = {run}\n[[server.test]]\nname = 'round trip'\nsteps = [\n{steps}\n]\n"
    );
    Project::with(&[("smoke.toml", &config)])
}

#[test]
fn a_round_trip_verifies_every_tool_in_each_era() {
    let run = project("pass", ROUND_TRIP).smoke(&["--era", "both", "--strict"]);
    run.assert_clean().assert_verified(4);
}

#[test]
fn each_fault_fails_at_its_step() {
    for (body, expected) in [
        (
            "def create_note(self, text): return super().create_note(text[1:])",
            r#"step 2, call get_note: \$.text is "ide .x.", not "tide"#,
        ),
        (
            "def list_notes(self): return {'content': [{'type': 'text', 'text': '[]'}]}",
            r"step 5, call list_notes: \$\[0\] is nothing",
        ),
        (
            "def delete_note(self, id): return {'content': [{'type': 'text', 'text': 'id: 41'}]}",
            "step 7, .*succeeded, but the test expects an error",
        ),
        (
            "def delete_note(self, id): return {'content': []}",
            "step 6, .*`gone` cannot be saved",
        ),
        (
            "def tools(self): return [tool(it['name'], it['inputSchema']) for it in super().tools()]\n\
             def create_note(self, text): return {'content': [{'type': 'text', 'text': 'id: 41'}]}",
            "step 1, .*`id` cannot be saved: the result is text.*matches",
        ),
        (
            "def delete_note(self, id): os._exit(3)",
            "step 6, .*status 3",
        ),
        (
            "def create_note(self, text): return structured({'id': 'x'})",
            "step 1, .*breaks the outputSchema",
        ),
        (
            "def get_note(self, id): return super().get_note(id) if self.notes else refusal('gone')",
            "step 7, .*does not contain \"not found\"",
        ),
        (
            "def get_note(self, id): return super().get_note(id) if self.notes else refusal('not found: rows is not a function')",
            "step 7, .*programming error",
        ),
    ] {
        let run = project(body, ROUND_TRIP).smoke(&["--test", "round trip"]);
        run.assert_only(&[&format!("fail test.step round trip: {expected}")]);
    }
}

#[test]
fn a_failure_shows_its_line_in_every_format_and_reruns_alone() {
    let project = project(
        "def create_note(self, text): return super().create_note('x')",
        ROUND_TRIP,
    );
    let mut command = project.command(&["smoke", "--junit=r.xml", "--html=r.html"]);
    let shown = run(command.env("GITHUB_ACTIONS", "true")).stdout;
    for part in [
        "::error file=smoke.toml,line=8,title=s%3A test.step::",
        r#"8 | { call = "get_note", args = { id = "{id}" }"#,
        r#"sent:     tools/call {"name":"get_note","arguments":{"id":41}}"#,
        "expected: \"tide {x}\"\n    │ actual:   \"x\"",
        "smoke s --test 'round trip'",
    ] {
        assert!(shown.contains(part), "{part} in {shown}");
    }
    assert!(
        project
            .read("r.xml")
            .contains(r#"<testcase name="test.step round trip""#)
    );
    assert!(project.read("r.html").contains("step 2, call get_note"));
}

#[test]
fn after_a_failure_only_steps_marked_always_run() {
    let body = "def call(self, name, a): print(name, file=open(os.environ['CALLS'], 'a')); return super().call(name, a)";
    let steps = format!(
        "{CREATE},\n{{ call = 'list_notes', contains = 'moon' }},\n{{ call = 'get_note', args = {{ id = 1 }} }},\n{{ call = 'delete_note', args = {{ id = '{{id}}' }}, always = true }}"
    );
    let (project, log) = (project(body, &steps), Project::new());
    run(project
        .command(&["smoke", "--json=-", "--test=round trip"])
        .env("CALLS", log.path("calls")))
    .assert_only(&["fail test.step round trip: step 2, .*does not contain \"moon\""]);
    assert_eq!(log.read("calls"), "create_note\nlist_notes\ndelete_note\n");
}

#[test]
fn an_outage_ends_a_test_as_a_skip_even_where_an_error_is_expected() {
    for step in [
        "{ call = 'list_notes' }",
        "{ call = 'list_notes', error = true }",
    ] {
        project("def list_notes(self): return refusal('fetch failed')", step)
            .smoke(&["--test=round trip"])
            .assert_only(&["skip upstream.undeclared round trip: step 1"]);
    }
}

#[test]
fn retry_repeats_a_step_until_it_holds() {
    let body = "def list_notes(self): self.create_note('late'); return super().list_notes()";
    let step = |retry: &str| format!("{{ call = 'list_notes', contains = '43'{retry} }}");
    project(body, &step(", retry = '20s'"))
        .smoke(&["--test=round trip"])
        .assert_clean();
    project(body, &step(""))
        .smoke(&["--test=round trip"])
        .assert_only(&["fail test.step"]);
}

/// What the test of `steps` finds wrong with a server that has `body`.
#[track_caller]
fn assert_test(body: &str, steps: &str, expected: &[&str]) {
    let run = project(body, steps).smoke(&["--test=round trip"]);
    run.assert_only(expected);
}

#[test]
fn retry_forgets_a_refusal_but_no_fault_of_the_server() {
    for (first, expected) in [
        ("refusal('not yet')", &[][..]),
        (
            "refusal('rows is not a function')",
            &["fail test.step .*programming error"],
        ),
        (
            "structured({'text': 1})",
            &["fail test.step .*breaks the outputSchema"],
        ),
    ] {
        let body = format!(
            "def get_note(self, id):\n self.create_note('a'); return super().get_note(id) if len(self.notes) > 1 else {first}"
        );
        let step = "{ call = 'get_note', args = { id = 41 }, retry = '20s' }";
        assert_test(&body, step, expected);
    }
}

#[test]
fn after_an_outage_a_clean_up_may_refuse_but_not_crash() {
    let steps =
        "{ call = 'list_notes' }, { call = 'delete_note', args = { id = 1 }, always = true }";
    let down = "def list_notes(self): return refusal('fetch failed')";
    let outage = "skip upstream.undeclared round trip: step 1";
    assert_test(down, steps, &[outage]);
    let crashes = format!("{down}\ndef delete_note(self, id): os._exit(3)");
    assert_test(
        &crashes,
        steps,
        &[outage, "fail test.step round trip: step 2.*status 3"],
    );
}

#[test]
fn text_is_found_behind_the_escapes_of_json() {
    let steps = |assertion: &str| {
        format!(
            "{{ call = 'create_note', args = {{ text = 'José \"J\"' }} }}, {{ call = 'list_notes', {assertion} }}"
        )
    };
    for unwanted in ["José", "\"J\""] {
        let steps = steps(&format!("not_contains = '{unwanted}'"));
        assert_test("pass", &steps, &["fail test.step .*the result contains"]);
    }
    let holds = steps("contains = 'José', not_contains = 'Josè'");
    assert_test("pass", &holds, &[]);
}

#[test]
fn an_empty_saved_value_is_not_found_everywhere() {
    for (text, expected) in [("", &["fail test.step .*asserts nothing"][..]), ("a", &[])] {
        let steps = format!(
            "{{ call = 'create_note', args = {{ text = '{text}' }} }},
            {{ call = 'get_note', args = {{ id = 41 }}, save = {{ text = '/text' }} }},
            {{ call = 'list_notes', contains = '{{text}}' }}"
        );
        assert_test("pass", &steps, expected);
    }
}

#[test]
fn a_lost_handler_is_not_the_error_that_a_step_expects() {
    let step = "{ call = 'get_note', args = { id = 1 }, error = true }";
    assert_test("pass", step, &[]);
    for error in ["-32601, 'Method not found'", "-32602, 'Unknown tool: a'"] {
        let body = format!("def get_note(self, id): raise RpcError({error})");
        assert_test(&body, step, &["fail test.step .*does not serve"]);
    }
}

#[test]
fn what_only_the_server_can_show_of_a_mistake_is_named() {
    for (step, expected) in [
        (
            "{ call = 'get_notes' }",
            &["fail test.step .*did you mean `get_note`"][..],
        ),
        (
            "{ call = 'get_note', args = { id = 'x' } }",
            &["fail test.step .*inputSchema refuses these arguments.*id.*narrowed its schema"],
        ),
        (
            "{ call = 'get_note', args = { id = 'x' }, error = true }",
            &[],
        ),
    ] {
        project("pass", step)
            .smoke(&["--test=round trip"])
            .assert_only(expected);
    }
}

#[test]
fn mistakes_point_at_their_line_before_anything_runs() {
    for (step, expected) in [
        ("{ call = 'a', contain = 'x' }", "did you mean `contains`"),
        ("{ call = 'a', matches = '(' }", "not a valid regex"),
        ("{ call = 'a', save = { x = 'id' } }", "not a JSON pointer"),
        (
            "{ call = 'a', args = { a = ['{idd}'] } }",
            "no earlier step saves `idd`; did you mean `id`",
        ),
        ("{ read = '{uri}', save = { uri = '' } }", "write {{uri}}"),
        ("{ call = 'a', read = 'b' }", "exactly one of"),
        ("{ call = 'a', json = '{\"a\": }' }", "not JSON"),
        ("{ call = 'a', contains = '' }", "asserts nothing"),
    ] {
        let run = project("pass", &format!("{CREATE},\n{step}")).run(&["smoke"]);
        assert!(
            run.code == 2 && run.stderr.contains("smoke.toml:8:") && run.stderr.contains(expected),
            "{run:?}"
        );
    }
    let run = project("pass", CREATE).run(&["smoke", "--test=round"]);
    assert!(
        run.code == 2 && run.stderr.contains("did you mean `round trip`"),
        "{run:?}"
    );
}

#[test]
fn shared_tests_run_on_every_server_each_in_a_process_of_its_own() {
    let stdio = json!([&*PYTHON, "-BS", "-c", source("Notes", "pass")]);
    let http = json!([crate::support::BINARY, "mock", "--http", "127.0.0.1:{port}"]);
    let test = |table: &str, name: &str, step: &str| {
        format!("[[{table}.test]]\nname = '{name}'\nsteps = [{step}]\n")
    };
    let first = "{ call = 'create_note', args = { text = 'a' }, json = { id = 41 } }";
    let config = [
        test("defaults", "one", first),
        format!("[[server]]\nname = 'a'\nrun = {stdio}\n") + &test("server", "two", first),
        format!("[[server]]\nname = 'b'\nrun = {stdio}\n"),
        format!("[[server]]\nname = 'c'\nrun = {http}\nurl = 'http://127.0.0.1:{{port}}/mcp'\n"),
        test(
            "server",
            "one",
            "{ call = 'get_note', args = { topic = 'tides' }, contains = 'tides' }",
        ),
    ];
    let project = Project::with(&[("smoke.toml", &config.concat())]);
    let passed = |flags: &[&str]| {
        project
            .smoke(flags)
            .assert_succeeded()
            .stdout
            .matches("1 step held")
            .count()
    };
    assert_eq!(passed(&[]), 4);
    assert_eq!(passed(&["--test=two"]), 1);
    assert_eq!(passed(&["--test=one", "--shard=1/2"]), 2);
    assert_eq!(passed(&["--call=none"]), 0);
}
