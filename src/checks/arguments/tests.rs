use std::fs;

use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::files::scratch_folder;

/// A tool that requires each of `properties`, but for those whose name ends in `?`.
fn listed(name: &str, description: &str, properties: Value) -> Value {
    let required: Vec<_> = entries(&properties)
        .map(|(key, _)| key)
        .filter(|key| !key.ends_with('?'))
        .collect();
    let properties: Value = entries(&properties)
        .map(|(key, it)| match it {
            Value::String(said) => (
                key.trim_end_matches('?'),
                json!({"type": "string", "description": said}),
            ),
            schema => (key.trim_end_matches('?'), schema.clone()),
        })
        .collect();
    let input = json!({"type": "object", "properties": properties, "required": required});
    json!({"name": name, "description": description, "inputSchema": input})
}

fn compiled(listed: Value) -> Arc<Tool> {
    Arc::new(Tool::new(listed))
}

fn tool(name: &str, properties: Value) -> Arc<Tool> {
    compiled(listed(name, "", properties))
}

fn read_only(name: &str, properties: Value) -> Arc<Tool> {
    let mut tool = listed(name, "", properties);
    tool["annotations"] = json!({"readOnlyHint": true});
    compiled(tool)
}

fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

fn sandboxed() -> (TempDir, Builder) {
    let tmp = scratch_folder().unwrap();
    let builder = Builder::new(tmp.path(), true);
    (tmp, builder)
}

fn unconfined() -> (TempDir, Builder) {
    let tmp = scratch_folder().unwrap();
    let builder = Builder::new(tmp.path(), false);
    (tmp, builder)
}

fn path(value: &Value) -> &Path {
    Path::new(value.as_str().unwrap())
}

#[test]
fn parents_are_made_first_and_deleted_last() {
    let expected = [
        ("create_project", json!({"name": ""})),
        ("create_task", json!({"projectId": ""})),
        ("add_comment", json!({"task_id": ""})),
        ("list_tasks", json!({})),
        ("get_task", json!({"id": ""})),
        ("update_task", json!({"id": ""})),
        ("archive_task", json!({"id": ""})),
        ("unarchive_task", json!({"id": ""})),
        ("comment_delete", json!({"id": ""})),
        ("delete_task", json!({"id": ""})),
        ("delete_project", json!({"id": ""})),
        ("clear_all", json!({})),
    ];
    let ordered = |is_sandboxed| {
        let mut tools: Vec<_> = expected
            .iter()
            .rev()
            .map(|(name, it)| tool(name, it.clone()))
            .collect();
        call_order(&mut tools, is_sandboxed);
        Vec::from_iter(tools.iter().map(|tool| tool.name.clone()))
    };
    let mut names = expected.each_ref().map(|(name, _)| *name);
    assert_eq!(ordered(true), names);
    names.swap(3, 4);
    names.reverse();
    assert_eq!(ordered(false), names);
}

#[tokio::test]
async fn an_id_is_found_in_every_kind_of_result() {
    for result in [
        json!({"structuredContent": {"owner": {"id": "u9"}, "id": "x42"}}),
        json!({"structuredContent": {"result": {"note": {"uuid": "x42"}}}}),
        text(r#"{"data": {"noteId": "x42"}}"#),
        text("Done:\n{\"id\": \"x42\"}\nBye"),
        text("{'id': 'x42', 'done': True}"),
        text("Created it with ID: x42."),
        text("**Note ID:** `x42`"),
        text("Saved (id x42)"),
        text("Created note x42"),
        text("Saved as #x42"),
        text("<li>id: x42</li>"),
    ] {
        let (_tmp, mut builder) = sandboxed();
        builder.learn(&tool("create_note", json!({})), &json!({}), &result);
        for name in ["id", "noteId", "note_id"] {
            let built = builder.build(&tool("delete_note", json!({name: ""}))).await;
            assert_eq!(built, Ok(json!({name: "x42"})), "{result}");
        }
    }
}

#[tokio::test]
async fn values_go_to_the_parameters_that_name_their_thing() {
    let (_tmp, mut builder) = sandboxed();
    for (name, arguments, result) in [
        (
            "create_user",
            json!({"name": "Ada", "api_key": "hush"}),
            r#"{"id": 7}"#,
        ),
        ("create_team", json!({}), r#"{"id": "12"}"#),
        ("list_users", json!({}), r#"[{"id": 3, "name": "Root"}]"#),
        (
            "list_categories",
            json!({}),
            "Categories:\n- tides\n- winds",
        ),
        (
            "get_issue",
            json!({"owner": "octo", "query": "x"}),
            r#"{"number": 5}"#,
        ),
    ] {
        builder.learn(&tool(name, json!({})), &arguments, &text(result));
    }
    let number = json!({"type": "integer"});
    for (name, parameter, schema, expected) in [
        ("add_user_to_team", "userId", json!(""), json!("7")),
        ("add_user_to_team", "team_id", number.clone(), json!(12)),
        ("get_user", "id", number.clone(), json!(7)),
        ("delete_users", "ids", json!({"items": number}), json!([7])),
        (
            "link",
            "from",
            json!("The name of the user who starts"),
            json!("Ada"),
        ),
        ("browse", "category", json!(""), json!("tides")),
        ("browse", "category", json!("e.g. rain"), json!("rain")),
        ("close_issue", "issue_number", number.clone(), json!(5)),
        ("close_issue", "owner", json!(""), json!("octo")),
        ("rename_user", "new_name", json!(""), json!("test2")),
        ("get_order", "order_id", json!(""), json!("1")),
        ("create_user", "name", json!(""), json!("test")),
        ("create_branch", "branch", json!(""), json!("test")),
        ("log_in", "api_key", json!(""), json!("test")),
        ("search", "query", json!(""), json!("test")),
    ] {
        let built = builder.build(&tool(name, json!({parameter: schema}))).await;
        assert_eq!(built, Ok(json!({parameter: expected})), "{name}");
    }
}

#[tokio::test]
async fn outside_the_sandbox_only_harmless_tools_get_real_ids_and_options() {
    let (_tmp, mut builder) = unconfined();
    builder.learn(
        &tool("list_notes", json!({})),
        &json!({}),
        &text(r#"[{"id": "real"}]"#),
    );
    let takes = json!({"id": "", "action": "One of: delete, peek", "text?": "Required unless there is a file"});
    let (reader, writer) = (tool("get_note", takes.clone()), tool("send_note", takes));
    assert_eq!(
        builder.build(&reader).await,
        Ok(json!({"id": "real", "action": "peek", "text": "test"}))
    );
    let sent = builder.build(&writer).await.unwrap();
    assert_eq!(sent, json!({"id": "1", "action": "peek"}));
    assert_eq!(
        builder.amend(&writer, &sent, "id must be 'real'").await,
        None
    );
}

#[tokio::test]
async fn only_values_from_results_are_marked_as_passing() {
    let (_tmp, mut builder) = sandboxed();
    let made = text(r#"{"id": 1, "name": "Ada"}"#);
    builder.learn(
        &tool("create_user", json!({})),
        &json!({"name": "Ada"}),
        &made,
    );
    let takes =
        json!({"ids": {"items": {"type": "integer"}}, "name": "", "days": {"type": "integer"}});
    let built = builder.build(&tool("get_user", takes)).await.unwrap();
    assert_eq!(
        builder.lasting(&built, "?"),
        json!({"ids": ["?"], "name": "Ada", "days": 1})
    );
}

#[tokio::test]
async fn a_file_has_the_format_asked_for_and_exists_unless_the_tool_makes_it() {
    for (name, about, parameter, said, expected, start) in [
        ("read_file", "", "path", "", "test.txt", Some("test")),
        ("load", "", "file", "An .xlsx file", "test.xlsx", Some("PK")),
        (
            "load",
            "",
            "file",
            "The calendar (.ics)",
            "test.ics",
            Some("test"),
        ),
        (
            "load",
            "",
            "file",
            "E.g. data.CSV",
            "test.csv",
            Some("name,"),
        ),
        (
            "get_xml",
            "Reads a Word document.",
            "filename",
            "",
            "test.docx",
            Some("PK"),
        ),
        (
            "add_picture",
            "Adds to a Word document.",
            "image_path",
            "",
            "test.png",
            Some("\u{fffd}PNG"),
        ),
        (
            "word_count",
            "Counts each word.",
            "file",
            "",
            "test.txt",
            Some("test"),
        ),
        (
            "pdf_to_html",
            "",
            "input_file",
            "",
            "test.pdf",
            Some("%PDF"),
        ),
        ("pdf_to_html", "", "output_file", "", "output.html", None),
        ("create_workbook", "", "filepath", "", "test.xlsx", None),
        (
            "create_chart",
            "In an Excel file.",
            "filepath",
            "",
            "test.xlsx",
            Some("PK"),
        ),
        ("move_file", "", "destination", "", "output.txt", None),
        ("create_directory", "", "path", "", "folder", None),
    ] {
        let (tmp, mut builder) = sandboxed();
        let built = builder
            .build(&compiled(listed(name, about, json!({parameter: said}))))
            .await
            .unwrap();
        let file = path(&built[parameter]);
        assert_eq!(file, tmp.path().join(expected), "{name}");
        let content = fs::read(file)
            .ok()
            .map(|it| String::from_utf8_lossy(&it).into_owned());
        assert_eq!(file.exists(), start.is_some(), "{name}");
        assert!(
            content
                .unwrap_or_default()
                .starts_with(start.unwrap_or_default()),
            "{name}"
        );
    }
}

#[tokio::test]
async fn what_a_tool_made_is_kept_and_the_whole_folder_is_never_deleted() {
    let (tmp, mut builder) = sandboxed();
    let made = builder
        .build(&tool("create_pdf", json!({"filename": ""})))
        .await
        .unwrap();
    fs::write(path(&made["filename"]), "its own").unwrap();
    assert_eq!(
        builder
            .build(&tool("add_page", json!({"filename": ""})))
            .await,
        Ok(made.clone())
    );
    assert_eq!(
        fs::read_to_string(path(&made["filename"])).unwrap(),
        "its own"
    );
    let doomed = builder
        .build(&tool("delete_directory", json!({"path": ""})))
        .await
        .unwrap();
    assert!(path(&doomed["path"]).is_dir() && path(&doomed["path"]).parent() == Some(tmp.path()));
}

#[tokio::test]
async fn a_deletion_is_confirmed_only_in_the_sandbox() {
    let deleter = tool(
        "delete_all",
        json!({"confirm": {"type": "boolean", "default": false}}),
    );
    assert_eq!(
        sandboxed().1.build(&deleter).await,
        Ok(json!({"confirm": true}))
    );
    assert_eq!(
        unconfined().1.build(&deleter).await,
        Ok(json!({"confirm": false}))
    );
}

#[tokio::test]
async fn nothing_is_copied_into_itself() {
    for (name, is_folder) in [
        ("copy_file", false),
        ("copy_directory", true),
        ("copy", true),
    ] {
        let (_tmp, mut builder) = sandboxed();
        let takes = json!({"source": "Source path of the file or directory", "destination": "Destination path"});
        let sent = builder.build(&tool(name, takes)).await.unwrap();
        let (source, destination) = (path(&sent["source"]), path(&sent["destination"]));
        assert!(
            source.exists() && source.is_dir() == is_folder,
            "{name}: {sent}"
        );
        assert!(
            !destination.starts_with(source) && !destination.exists(),
            "{name}: {sent}"
        );
    }
}

#[tokio::test]
async fn an_answer_may_say_that_its_tool_made_something() {
    for (answer, id) in [
        ("Item created with ID: tide-7", "tide-7"),
        ("Moved to ID: tide-7", "1"),
    ] {
        let (_tmp, mut builder) = sandboxed();
        builder.learn(&tool("inbox", json!({})), &json!({}), &text(answer));
        assert_eq!(
            builder.build(&tool("update", json!({"id": ""}))).await,
            Ok(json!({"id": id}))
        );
    }
}

#[tokio::test]
async fn a_bare_file_name_is_sent_only_in_the_sandbox() {
    let writer = tool("write_page", json!({"fileName": "The name of the file"}));
    assert_eq!(
        sandboxed().1.build(&writer).await,
        Ok(json!({"fileName": "test.txt"}))
    );
    let built = unconfined().1.build(&writer).await.unwrap();
    assert!(path(&built["fileName"]).is_absolute());
}

#[tokio::test]
async fn nothing_is_made_outside_the_scratch_folder() {
    let ((tmp, mut builder), outside) = (sandboxed(), scratch_folder().unwrap());
    std::os::unix::fs::symlink(outside.path(), tmp.path().join("link")).unwrap();
    let beside = Path::new("..").join(outside.path().file_name().unwrap());
    for folder in [
        outside.path().to_owned(),
        tmp.path().join("link"),
        tmp.path().join(beside),
    ] {
        let only = json!({"const": folder.join("a.txt")});
        builder
            .build(&tool("read_file", json!({"path": only})))
            .await
            .unwrap();
    }
    assert_eq!(outside.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn a_repository_has_a_commit_and_holds_later_files() {
    let (_tmp, mut builder) = sandboxed();
    let built = builder
        .build(&tool("git_log", json!({"repo_path": ""})))
        .await
        .unwrap();
    let repository = path(&built["repo_path"]);
    assert!(repository.join(".git/logs/refs/heads/main").exists());
    let built = builder
        .build(&tool("git_add", json!({"file": ""})))
        .await
        .unwrap();
    assert_eq!(path(&built["file"]).parent(), Some(repository));
}

/// A builder for a server that runs in a project of the user's.
fn in_a_project(is_sandboxed: bool) -> ([TempDir; 2], Builder) {
    let [tmp, project] = [(); 2].map(|()| scratch_folder().unwrap());
    fs::create_dir(project.path().join("test")).unwrap();
    for name in [
        "README.md",
        "LICENSE",
        ".envrc",
        "keys.json",
        "test/keys.json",
    ] {
        fs::write(project.path().join(name), "").unwrap();
    }
    fs::write(project.path().join(".gitignore"), "keys.*\n").unwrap();
    std::os::unix::fs::symlink(".envrc", project.path().join("settings")).unwrap();
    let command = CommandSpec::new(["server"], project.path());
    let builder = Builder::new(tmp.path(), is_sandboxed).started_by(Some(&command));
    ([tmp, project], builder)
}

#[tokio::test]
async fn a_reader_is_tried_on_its_own_folder_only_in_the_sandbox() {
    for (name, parameter, own) in [("list", "dir", "."), ("read_file", "path", "README.md")] {
        for is_sandboxed in [true, false] {
            let ([tmp, _project], mut builder) = in_a_project(is_sandboxed);
            let reader = read_only(name, json!({parameter: ""}));
            let sent = builder.build(&reader).await.unwrap();
            assert!(path(&sent[parameter]).starts_with(&tmp) && path(&sent[parameter]).exists());
            assert_eq!(
                builder.amend(&reader, &sent, "Denied").await,
                is_sandboxed.then(|| json!({parameter: own}))
            );
        }
    }
}

#[tokio::test]
async fn a_listed_file_goes_only_to_a_confined_reader_and_never_if_it_is_private() {
    for (file, is_plain) in [
        ("README.md", true),
        ("LICENSE", true),
        ("elsewhere.md", true),
        (".envrc", false),
        ("elsewhere/.dev.vars", false),
        ("keys.json", false),
        ("test/keys.json", false),
        ("settings", false),
    ] {
        for (key, is_sandboxed) in [
            ("path", true),
            ("path", false),
            ("name", true),
            ("id", false),
        ] {
            let (_folders, mut builder) = in_a_project(is_sandboxed);
            let listing = json!({"structuredContent": {"files": [{key: file}]}});
            builder.learn(&tool("list_files", json!({})), &json!({}), &listing);
            let sent = builder
                .build(&read_only("read_file", json!({key: ""})))
                .await;
            let is_named = sent.unwrap()[key] == file;
            assert_eq!(is_named, is_plain && is_sandboxed, "{file} as {key}");
            let sent = builder.build(&tool("edit_file", json!({key: ""}))).await;
            assert!(
                sent.unwrap()[key] != file || file == "elsewhere.md",
                "{file} as {key}"
            );
        }
    }
}

#[tokio::test]
async fn a_schema_cannot_offer_a_file_of_the_users() {
    let (_folders, mut builder) = in_a_project(false);
    for schema in [
        json!({"default": "README.md"}),
        json!("e.g. 'keys.json'"),
        json!(""),
    ] {
        let sent = builder
            .build(&read_only("get", json!({"what": schema})))
            .await;
        assert_eq!(sent, Ok(json!({"what": "test"})));
    }
    let only = read_only("get", json!({"file": {"const": "README.md"}}));
    assert!(builder.build(&only).await.unwrap_err().contains("of yours"));
}

#[tokio::test]
async fn a_tool_that_may_write_is_not_left_to_its_default_path() {
    let or = |default: &str| json!({"type": "string", "default": default});
    for is_sandboxed in [true, false] {
        let ([tmp, _project], mut builder) = in_a_project(is_sandboxed);
        let tmp = tmp.path();
        let nested = json!({"type": "object", "properties": {"cwd": {"type": "string"}}});
        for (takes, expected) in [
            (json!({"directory?": or(".")}), json!({"directory": tmp})),
            (json!({"where?": or(".")}), json!({"where": tmp})),
            (json!({"folder?": or("test")}), json!({"folder": tmp})),
            (json!({"options": nested}), json!({"options": {"cwd": tmp}})),
            (
                json!({"file?": or("a.txt")}),
                json!({"file": tmp.join("test.txt")}),
            ),
            (
                json!({"folder?": or("INBOX"), "separator?": or(".")}),
                json!({}),
            ),
            (
                json!({"make_dir?": {"type": "boolean"}, "logo_file?": ""}),
                json!({}),
            ),
        ] {
            assert_eq!(builder.build(&tool("tidy", takes)).await, Ok(expected));
        }
        let reader = read_only("tidy", json!({"directory?": or(".")}));
        assert_eq!(builder.build(&reader).await, Ok(json!({})));
    }
}

#[tokio::test]
async fn one_of_the_alternatives_in_a_description_is_sent() {
    for (about, expected) in [
        (
            "Give either url or raw_text.",
            json!({"url": "https://example.com/"}),
        ),
        (
            "At least one of `raw_text`, `url` is needed.",
            json!({"url": "https://example.com/"}),
        ),
        ("Takes a url. Returns either JSON or XML.", json!({})),
    ] {
        let tool = compiled(listed(
            "get_summary",
            about,
            json!({"url?": "", "raw_text?": ""}),
        ));
        assert_eq!(unconfined().1.build(&tool).await, Ok(expected), "{about}");
    }
}

#[tokio::test]
async fn an_error_is_heeded_only_where_it_says_what_to_send() {
    let tool = tool(
        "get_size",
        json!({"from": "", "unit": "", "item_id?": "", "label?": ""}),
    );
    let sent = json!({"from": "test", "unit": "test"});
    let with = |extra: Value| {
        Some(
            entries(&sent)
                .chain(entries(&extra))
                .map(|(k, v)| (k, v.clone()))
                .collect(),
        )
    };
    for (error, expected) in [
        (
            "Provide either label or item_id",
            with(json!({"label": "test"})),
        ),
        (
            "itemId and label are required",
            with(json!({"item_id": "1", "label": "test"})),
        ),
        ("unit must be one of: cm, km", with(json!({"unit": "cm"}))),
        (
            "Unknown: test. Supported: cm, km",
            with(json!({"from": "cm", "unit": "cm"})),
        ),
        ("The label printer is on fire", None),
    ] {
        assert_eq!(
            unconfined().1.amend(&tool, &sent, error).await,
            expected,
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_value_that_is_refused_gives_way_once_to_those_that_the_description_lists() {
    let tool = tool("get_time", json!({"city": "Where (nyc, sf, or boston)"}));
    let (_tmp, mut builder) = unconfined();
    let sent = builder.build(&tool).await.unwrap();
    let amended = builder.amend(&tool, &sent, "The city is asleep").await;
    assert_eq!(amended, None);
    let refusal = format!("unknown city: {}", sent["city"]);
    let amended = builder.amend(&tool, &sent, &refusal).await.unwrap();
    assert_eq!(amended, json!({"city": "nyc"}));
    let again = builder.amend(&tool, &amended, "unknown city: nyc").await;
    assert_eq!(again, None);
}

#[tokio::test]
async fn statements_write_only_in_the_sandbox_and_a_range_fits_its_rows() {
    let creator = tool("create_table", json!({"query": "SQL statement"}));
    let built = sandboxed().1.build(&creator).await.unwrap();
    assert!(built["query"].as_str().unwrap().starts_with("CREATE TABLE"));
    assert_eq!(
        unconfined().1.build(&creator).await,
        Ok(json!({"query": "SELECT 1"}))
    );
    let rows = json!({"type": "array", "items": {"type": "array", "items": {"const": 1}}});
    let writer = tool(
        "write_to_sheet",
        json!({"sheet": "", "range": "e.g. 'A1:C9'", "rows": rows}),
    );
    assert_eq!(
        unconfined().1.build(&writer).await,
        Ok(json!({"sheet": "Sheet1", "range": "A1:A1", "rows": [[1]]}))
    );
}

#[tokio::test]
async fn an_error_leads_to_the_format_the_field_or_the_version_that_it_wants() {
    let (tmp, mut builder) = sandboxed();
    builder.learn(
        &tool("get_note", json!({})),
        &json!({}),
        &text(r#"{"version": "v7"}"#),
    );
    let sheet = tmp.path().join("test.xlsx");
    for (properties, error, expected) in [
        (
            json!({"file": ""}),
            "Only .xlsx files are supported",
            json!({"file": sheet}),
        ),
        (
            json!({"kind?": "", "title?": ""}),
            "Nothing to update",
            json!({"title": "test"}),
        ),
        (
            json!({"expected_version": ""}),
            "Conflict",
            json!({"expected_version": "v7"}),
        ),
    ] {
        let tool = tool("update_note", properties);
        let sent = builder.build(&tool).await.unwrap();
        assert_eq!(
            builder.amend(&tool, &sent, error).await,
            Some(expected),
            "{error}"
        );
    }
    for (error, expected) in [
        (
            "force must be set to true",
            json!({"dir": tmp.path(), "force": true}),
        ),
        (
            "dir and label are mutually exclusive",
            json!({"label": "test"}),
        ),
    ] {
        let label = if error.contains("label") {
            "label"
        } else {
            "label?"
        };
        let tool = tool(
            "tidy",
            json!({"dir?": "", label: "", "force?": {"type": "boolean"}}),
        );
        let sent = builder.build(&tool).await.unwrap();
        assert_eq!(
            builder.amend(&tool, &sent, error).await,
            Some(expected),
            "{error}"
        );
    }
    let either = json!({"type": "object", "properties": {"slug": {"type": "string"}, "url": {"type": "string"}}});
    for (tool, error, expected) in [
        (
            tool("run", json!({"params": either})),
            "Provide either slug or url",
            json!({"params": {"slug": "test"}}),
        ),
        (
            read_only("describe", json!({"path": ""})),
            "Not a workbook (.xlsm, .xlsx)",
            json!({"path": sheet}),
        ),
    ] {
        let sent = builder.build(&tool).await.unwrap();
        assert_eq!(
            builder.amend(&tool, &sent, error).await,
            Some(expected),
            "{error}"
        );
    }
    let reader = read_only("get_status", json!({"directory?": ""}));
    let sent = builder.build(&reader).await.unwrap();
    let amended = builder.amend(&reader, &sent, "Not a project").await;
    assert_eq!(
        (sent, amended),
        (json!({}), Some(json!({"directory": tmp.path()})))
    );
}

#[tokio::test]
async fn one_tool_for_another_format_does_not_change_the_files_of_the_rest() {
    let (_tmp, mut builder) = sandboxed();
    let mut built = Value::Null;
    for name in ["create_workbook", "import_csv", "set_cell"] {
        built = builder
            .build(&tool(name, json!({"filepath": ""})))
            .await
            .unwrap();
    }
    assert!(path(&built["filepath"]).ends_with("test.xlsx"), "{built}");
}
