//! Generated arguments, as a server with a store receives them.

use crate::bent::{PYTHON, cases, source};
use crate::support::Project;

/// Notes with ids that differ in each process. The list of tools is in the least useful order.
const NOTES: &str = "
    notes = {os.urandom(4).hex(): 'first'}
    def tools(self):
        text = {'type': 'string'}
        return [tool('delete_note', obj(id=text)), tool('get_note', obj(noteId=text)), tool('list_notes', obj()), tool('create_note', obj(text=text))]
    def call(self, name, a):
        if name == 'list_notes': return structured({'notes': [{'id': id} for id in self.notes]})
        if name == 'create_note':
            id = os.urandom(4).hex()
            self.notes[id] = a['text']
            return {'content': [{'type': 'text', 'text': f'Created, with ID: {id}'}]}
        id = a.get('id') or a['noteId']
        if id not in self.notes: return refusal('No such note')
        return structured({'text': self.notes.pop(id) if name == 'delete_note' else self.notes[id]})
";

#[test]
fn in_the_sandbox_what_was_created_is_read_and_then_deleted() {
    if !crate::support::has_sandbox() {
        return;
    }
    let mut command = crate::bent::check_command("Server", &["--sandbox"], NOTES);
    crate::support::run(&mut command)
        .assert_only(&[])
        .assert_verified(4);
}

#[test]
fn a_tool_that_an_error_names_comes_first_and_what_was_ended_is_made_again() {
    if !crate::support::has_sandbox() {
        return;
    }
    let body = "
        tasks, is_ready = set(), False
        def tools(self):
            enders = [tool(name, obj(id={'type': 'string'})) for name in ('delete_task', 'cancel_task', 'close_task')]
            return [*enders, tool('create_task', obj()), tool('use_board', obj())]
        def call(self, name, a):
            if name == 'use_board': self.is_ready = True
            elif not self.is_ready: return refusal('Call use_board first')
            elif name == 'create_task':
                self.tasks.add(id := os.urandom(4).hex())
                return structured({'id': id})
            elif a['id'] in self.tasks: self.tasks.remove(a['id'])
            else: return refusal('No such task')
            return structured({'done': True})";
    crate::support::run(&mut crate::bent::check_command(
        "Server",
        &["--sandbox"],
        body,
    ))
    .assert_only(&[])
    .assert_verified(5);
}

#[test]
fn a_snapshot_does_not_repeat_an_id_that_one_process_gave() {
    let project = Project::with(&[("notes.py", &source("Server", NOTES))]);
    for flags in [&["--update-snapshots"][..], &[]] {
        let check = [
            "check",
            "--json",
            "-",
            "--call",
            "safe",
            "--snapshot",
            "saved",
        ];
        let run = project.run(&[&check, flags, &["--", &PYTHON, "notes.py"]].concat());
        run.assert_only(&[]).assert_verified(2);
    }
}

cases! {
    a_property_that_the_error_asks_for_is_added: Server [] "
        def forecast_input(self): return obj(city={'type': 'string'}, zip={'type': 'string'}) | {'required': []}
        def forecast(self, a): return super().forecast(a) if len(a) == 1 else refusal('Either zip or city is required')
    " => 2, [];
    a_second_refusal_is_the_last: Server [] "
        calls = 0
        def forecast_input(self): return obj(unit={'type': 'string'})
        def forecast(self, a):
            self.calls += 1
            return refusal(f'unit must be one of: u{self.calls}, v')
    " => 1, ["skip tool.call get_forecast: .*u2"];
    given_arguments_are_not_amended: Server ["--args", r#"get_forecast={"unit":"x"}"#] "
        def forecast_input(self): return obj(unit={'type': 'string'})
        def forecast(self, a): return super().forecast(a) if a['unit'] == 'c' else refusal('unit must be one of: c, f')
    " => 1, ["fail tool.call get_forecast"];
}
