//! Services and ports: the databases that a confined server may reach.

use std::io::Write;
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use crate::bent::{PYTHON, check_command, source};
use crate::support::{Project, has_sandbox, repo, run};

const COUNTING: &str = "
    def tools(self): return [tool('insert_row', obj())]
    def ask(self, command):
        import socket
        link = socket.create_connection(('127.0.0.1', int(os.environ['DB_PORT'])))
        link.sendall(command)
        return link.recv(16).decode()
    def call(self, name, a):
        try: return structured({'rows': self.ask(b'add'), 'port': os.environ['DB_PORT']})
        except OSError as error: return refusal(str(error))";
const USES_DB: &str = "sandbox = true\nservices = ['db']\nenv.DB_PORT = '{db.port}'\n";

fn counter() -> String {
    let script = repo("tests/subjects/counting_service.py");
    format!("run = {}", json!([&*PYTHON, "-S", script, "{port}"]))
}

fn project(service: &str, body: &str, keys: &str) -> Project {
    let run = json!([&*PYTHON, "-BS", "-c", source("Server", body)]);
    let config = format!("[service.db]\n{service}\n[[server]]\nname = 's'\nrun = {run}\n{keys}");
    Project::with(&[("smoke.toml", &config)])
}

#[test]
fn each_process_gets_a_fresh_service_that_ends_with_it() {
    if !has_sandbox() {
        return;
    }
    let test = |name| {
        format!(
            "[[server.test]]\nname = '{name}'\nsteps = [{{ call = 'insert_row', json = {{ rows = '1' }} }}]\n"
        )
    };
    let service = format!("setup = 'echo {{port}} {{tmp}} >> starts'\n{}", counter());
    let keys = format!("{USES_DB}{}{}", test("one"), test("two"));
    let project = project(&service, COUNTING, &keys);
    project
        .smoke(&["--strict"])
        .assert_clean()
        .assert_verified(1);
    let starts = project.read("starts");
    assert!(starts.lines().count() >= 2, "{starts}");
    for (port, folder) in starts.lines().filter_map(|line| line.split_once(' ')) {
        assert!(TcpStream::connect(format!("127.0.0.1:{port}")).is_err());
        assert!(!std::path::Path::new(folder).exists());
    }
}

#[test]
fn a_servers_setup_and_arguments_are_told_the_port() {
    let body = format!(
        "{COUNTING}
    def call(self, name, a):
        assert a == {{'at': 'db:' + os.environ['DB_PORT']}} and self.ask(b'add') == '2'
        return structured({{}})
    def tools(self): return [tool('insert_row', obj(at={{'type': 'string'}}))]"
    );
    let seed = "import socket; link = socket.create_connection(('127.0.0.1', {db.port})); link.send(b'add'); link.recv(1)";
    let setup = json!([&*PYTHON, "-Sc", seed]);
    let keys = format!("{USES_DB}setup = {setup}\nargs.insert_row.at = 'db:{{db.port}}'");
    let run = project(&counter(), &body, &keys).smoke(&["--no-sandbox"]);
    run.assert_clean().assert_verified(1);
}

#[test]
fn a_tool_that_stops_its_service_does_not_fail_the_next() {
    if !has_sandbox() {
        return;
    }
    let body = format!(
        "{COUNTING}
    def tools(self): return [tool(name, obj()) for name in ('stop_one', 'stop_two')]
    def call(self, name, a):
        self.ask(b'quit')
        time.sleep(1)
        return structured({{}})"
    );
    let run = project(&counter(), &body, USES_DB).smoke(&[]);
    run.assert_clean().assert_verified(2);
}

#[test]
fn a_service_that_does_not_start_is_no_fault_of_the_server() {
    let idle = "run = 'sleep 60; : {port}'\n";
    for (service, why) in [
        ("run = 'no-such-db {port}'", "`no-such-db` was not found"),
        (
            "run = 'echo no room for {port} >&2; exit 4'",
            "`run` exited with status 4.*no room",
        ),
        ("run = 'true {port}'", "must stay in the foreground"),
        (&format!("{idle}setup = 'false'"), "`false` exited"),
        (&format!("{idle}ready = 'no-such'"), "`no-such` was not"),
        (&format!("{idle}ready = 'false'"), "after 1s, `ready`"),
        (idle, "after 1s, nothing listened"),
    ] {
        let limit = if why.starts_with("after") { 1 } else { 30 };
        let keys = format!("services = ['db']\ntimeout = '{limit}s'");
        let pattern = format!("fail run.setup : the service `db` did not start.*{why}");
        let run = project(service, COUNTING, &keys).smoke(&[]);
        run.assert_only(&[&pattern]);
    }
}

#[test]
fn mistakes_in_services_and_ports_are_named() {
    let sound = "run = 'db {port}'";
    for (service, keys, message) in [
        (sound, "services = ['dbs']", "no [service.dbs] table"),
        (sound, "env.A = '{db.port}'", "needs `db` in this server's"),
        (sound, "ports = [65536]", "from 1 to 65535"),
        ("run = 'db'", "services = ['db']", "must be told its port"),
    ] {
        let run = project(service, COUNTING, keys).run(&["list"]);
        assert!(run.code == 2 && run.stderr.contains(message), "{run:#?}");
    }
}

#[test]
fn a_denied_connection_names_the_port_that_the_user_may_then_allow() {
    if !has_sandbox() {
        return;
    }
    let database = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = database.local_addr().unwrap().port();
    let variable = format!("--env=DB_PORT={port}");
    let mut denied = check_command("Server", &["--sandbox", &variable], COUNTING);
    run(&mut denied).assert_finds(&format!(
        r"^skip run.sandbox insert_row: .*127.0.0.1:{port}.*--port.*ports = \[{port}\]"
    ));
    database.set_nonblocking(true).unwrap();
    assert!(database.accept().is_err());

    database.set_nonblocking(false).unwrap();
    std::thread::spawn(move || {
        let mut kept = Vec::new();
        for mut connection in database.incoming().flatten() {
            connection.write_all(b"1").unwrap();
            kept.push(connection);
        }
    });
    let flags = ["--sandbox", &variable, "--port", &port.to_string()];
    let allowed = run(&mut check_command("Server", &flags, COUNTING));
    allowed.assert_clean().assert_verified(1);
}

#[test]
fn an_allowed_port_that_is_closed_is_no_failure() {
    if !has_sandbox() {
        return;
    }
    // The port of a connection's own end is taken, and nothing listens on it.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let port = holder.local_addr().unwrap().port().to_string();
    let flags = [
        "--sandbox",
        &format!("--env=DB_PORT={port}"),
        "--port",
        &port,
    ];
    let closed = run(&mut check_command("Server", &flags, COUNTING));
    closed.assert_finds(&format!(
        "^skip run.sandbox insert_row: .*nothing listens on the allowed port {port}"
    ));
    assert_eq!(closed.code, 3);
}

#[test]
fn tools_for_different_types_of_thing_get_different_keys() {
    if !has_sandbox() {
        return;
    }
    let body = "
    held = {}
    def tools(self):
        names = [f'{verb}_{kind}' for verb in ('add', 'get') for kind in ('hash', 'queue', 'stream')]
        return [tool(name, obj(key={'type': 'string'})) for name in names]
    def call(self, name, a):
        verb, kind = name.split('_')
        held = self.held.setdefault(a['key'], kind) if verb == 'add' else self.held.get(a['key'])
        if held == kind: return structured({})
        return refusal('WRONGTYPE Operation against a key' if held else 'no such key')";
    let confined = run(&mut check_command("Server", &["--sandbox"], body));
    confined.assert_clean().assert_verified(6);
}

#[test]
fn what_the_database_lacks_is_a_skip_unless_the_user_counted_on_it() {
    let (module, table) = (
        "unknown command `FT._LIST`",
        r#"relation "rows" does not exist"#,
    );
    for (error, keys, verdict) in [
        (module, "ports = [1]", "skip tool.call .*needs an extension"),
        (
            table,
            "ports = [1]",
            "skip tool.call .*create them in `setup`",
        ),
        (table, "ports = [1]\nsetup = 'true'", "fail tool.call"),
        (module, "ports = [1]\nargs.list_rows = {}", "fail tool.call"),
        ("unknown command `HGETT`", "ports = [1]", "fail tool.call"),
        (table, "", "fail tool.call"),
    ] {
        let body = format!(
            "def tools(self): return [tool('list_rows', obj(), obj())]\ndef call(self, name, a): return refusal('{error}')"
        );
        let run = project(&counter(), &body, keys).smoke(&[]);
        run.assert_finds(&format!("^{verdict}"));
    }
}

#[test]
fn a_store_is_filled_and_read_before_a_tool_that_is_said_to_delete() {
    if !has_sandbox() {
        return;
    }
    let body = "
    held = {}
    def tools(self):
        said = {'hdel': 'Removes the fields.', 'hset': 'Sets the fields.', 'hgetall': 'Gets the fields.'}
        takes = {'hset': obj(fields={'type': 'object'})}
        return [{**tool(name, takes.get(name, obj())), 'description': said[name]} for name in said]
    def call(self, name, a):
        self.held.update(a.get('fields', {}))
        if not self.held: return refusal('the fields are empty')
        if name == 'hdel': self.held.clear()
        return structured({})";
    let confined = run(&mut check_command("Server", &["--sandbox"], body));
    confined.assert_clean().assert_verified(3);
}
