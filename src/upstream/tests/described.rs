//! A stand-in that answers from a synthetic OpenAPI description.

use super::*;

const JSON: &str = "application/json";

fn upstream(folder: &Path, file: &str) -> Upstream {
    Upstream {
        openapi: Some(folder.join(file)),
        fixtures: None,
        ..declare("https://api.example.test", folder)
    }
}

async fn described(paths: Value, more: Value) -> Upstreams {
    let mut description = json!({"openapi": "3.0.3", "paths": paths});
    description
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().cloned().unwrap_or_default());
    start(
        upstream(folder_of(&[description]).path(), "0.json"),
        Mode::StandIn,
    )
    .await
}

fn giving(media: Value) -> Value {
    json!({"responses": {"200": {"content": {JSON: media}}}})
}

fn taking(more: Value) -> Value {
    let mut operation = json!({"responses": {"204": {}}});
    operation
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    operation
}

fn named(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

impl Upstreams {
    /// The status, the operation and the objection.
    async fn verdict(&self, request: reqwest::RequestBuilder) -> String {
        let status = request.send().await.unwrap().status().as_u16();
        let matching = self.since(0).pop().unwrap().matching;
        let objection = matching
            .objection
            .map(|it| format!(" ! {it}"))
            .unwrap_or_default();
        format!(
            "{status} {}{objection}",
            matching.operation.unwrap_or_default()
        )
    }

    async fn verdict_on(&self, target: &str) -> String {
        let (method, target) = target.split_once(' ').unwrap();
        self.verdict(self.request(method.parse().unwrap(), target))
            .await
    }

    async fn json(&self, target: &str) -> Value {
        serde_json::from_str(&self.text(target).await).unwrap()
    }
}

/// The verdict starts with `expected`, and has an objection only if that does.
#[track_caller]
fn assert_verdict(got: String, expected: &str) {
    assert!(
        got.starts_with(expected) && got.contains('!') == expected.contains('!'),
        "{got}\n{expected}"
    );
}

#[tokio::test]
async fn a_request_finds_its_operation() {
    let get = json!({"get": taking(json!({}))});
    let marked = json!({"parameters": [{"name": "name", "in": "path", "x-multi-segment": true}]});
    let paths = json!({
        "/users/{id}": {"get": get["get"], "delete": get["get"]},
        "/users/me": get,
        "/users/{id}.csv": get,
        "/files/{path}": get,
        "/files/{path}/raw": get,
        "/tags/{name}": {"get": taking(marked)},
        "/vault/{name}": get,
        "/vault/{folder}/": {"get": taking(json!({"parameters": [{"name": "folder", "in": "path", "schema": {"format": "path"}}]}))},
        "/upload": {"servers": [{"url": "/other"}], "get": get["get"]},
    });
    let servers = json!([{"url": "https://{region}.example.test/{v}/", "variables": {"v": {"default": "v1", "enum": ["v1", "v2"]}}}]);
    let upstreams = described(paths, json!({"servers": servers})).await;
    for (request, expected) in [
        ("GET /v1/users/me", "204 GET /users/me"),
        ("GET /v2/users/a%2Fb/", "204 GET /users/{id}"),
        ("HEAD /v1/users/7", "204 GET /users/{id}"),
        ("DELETE /v1/users/me", "204 DELETE /users/{id}"),
        ("GET /v1/users/7.csv", "204 GET /users/{id}.csv"),
        ("GET /v1/files/a/b/c", "204 GET /files/{path}"),
        ("GET /v1/files/", "204 GET /files/{path}"),
        ("GET /v1/files/a/b/raw", "204 GET /files/{path}/raw"),
        ("GET /v1/tags/a/b", "204 GET /tags/{name}"),
        ("GET /v1/vault/a", "204 GET /vault/{name}"),
        ("GET /v1/vault/a/", "204 GET /vault/{folder}/"),
        ("GET /v1/vault/a/b/", "204 GET /vault/{folder}/"),
        ("GET /other/upload", "204 GET /upload"),
        ("GET /v1/users/7/8", "404  ! there is no such operation"),
        (
            "GET /v1/usres/7",
            "404  ! there is no such operation; the nearest is GET /users/{id}",
        ),
        (
            "GET /users/me",
            "404  ! there is no such operation; the nearest is GET /users/me under https:",
        ),
        (
            "PUT /v1/users/me",
            "405  ! there is no such operation; the nearest is GET /users/me",
        ),
    ] {
        assert_verdict(upstreams.verdict_on(request).await, expected);
    }
}

#[tokio::test]
async fn parameters_are_read_in_their_styles() {
    let numbers = json!({"type": "array", "items": {"type": "integer"}});
    let range = json!({"type": "object", "properties": {"min": {"type": "number"}}});
    let query = |name, schema: &Value, style, explode| json!({"name": name, "in": "query", "schema": schema, "style": style, "explode": explode});
    let parameters = json!([
        {"name": "id", "in": "path", "schema": {"type": "integer", "minimum": 0, "exclusiveMinimum": true}},
        {"name": "on", "in": "query", "required": true, "schema": {"type": "boolean"}},
        query("each", &numbers, "form", true),
        query("csv", &numbers, "form", false),
        query("pipe", &numbers, "pipeDelimited", false),
        query("ids[]", &numbers, "form", true),
        query("deep", &range, "deepObject", true),
        query("flat", &range, "form", true),
    ]);
    let paths = json!({"/a/{id}": {"parameters": parameters, "get": taking(json!({}))}});
    let upstreams = described(paths, Value::Null).await;
    for (target, expected) in [
        (
            "1?on=true&each=1&each=2&csv=1,2&pipe=1|2&ids[]=1&deep[min]=1.5&min=2&api_key=k",
            "204",
        ),
        (
            "0?on=true",
            "400 GET /a/{id} ! path $.id: expected more than 0",
        ),
        (
            "1",
            "400 GET /a/{id} ! query $: the required property \"on\"",
        ),
        (
            "1?on=true&csv=1,x",
            "400 GET /a/{id} ! query $.csv[1]: expected an integer",
        ),
        ("1?on=true&each=1,2", "400 GET /a/{id} ! query $.each[0]"),
        (
            "1?on=true&deep[min]=x",
            "400 GET /a/{id} ! query $.deep.min",
        ),
        (
            "1?on=true&eahc=1",
            "204 GET /a/{id} ! query $.eahc: it is not in the description; did you mean `each`?",
        ),
    ] {
        assert_verdict(
            upstreams.verdict_on(&format!("GET /a/{target}")).await,
            expected,
        );
    }
}

#[tokio::test]
async fn bodies_are_held_against_their_schemas() {
    let schemas = json!({
        "Base": {"properties": {"id": {"type": "integer", "readOnly": true}, "note": {"type": "string", "nullable": true}}},
        "Item": {"allOf": [named("Base"), {"required": ["id", "size"], "properties": {
            "size": {"type": "integer"},
            "pet": {"oneOf": [named("Cat"), named("Dog")], "discriminator": {"propertyName": "kind", "mapping": {"cat": "Cat", "dog": "#/components/schemas/Dog"}}},
        }}]},
        "Cat": {"required": ["lives"], "properties": {"lives": {"type": "integer"}}},
        "Dog": {"properties": {"tricks": {"type": "array", "items": {"type": "string"}}}},
    });
    let (form, multipart, item) = (
        "application/x-www-form-urlencoded",
        "multipart/form-data; boundary=x",
        json!({"schema": named("Item")}),
    );
    let body =
        json!({"required": true, "content": {JSON: item, form: item, "multipart/form-data": item}});
    let paths = json!({"/a": {"post": taking(json!({"requestBody": body}))}});
    let upstreams = described(paths, json!({"components": {"schemas": schemas}})).await;
    let part = |value| {
        format!("--x\r\ncontent-disposition: form-data; name=\"size\"\r\n\r\n{value}\r\n--x--")
    };
    for (kind, body, expected) in [
        (
            JSON,
            r#"{"size": 1, "note": null, "pet": {"kind": "dog"}}"#,
            "204",
        ),
        (JSON, r#"{"size": 1, "id": 2}"#, "204"),
        (
            JSON,
            r#"{"sise": 1}"#,
            "400 POST /a ! body $: the required property \"size\"",
        ),
        (
            JSON,
            r#"{"size": null}"#,
            "400 POST /a ! body $.size: expected an integer",
        ),
        (
            JSON,
            r#"{"size": 1, "pet": {"kind": "cat"}}"#,
            "400 POST /a ! body $.pet",
        ),
        (
            JSON,
            r#"{"size": 1, "notes": ""}"#,
            "204 POST /a ! body $.notes: it is not in the description",
        ),
        (JSON, "{", "400 POST /a ! body: it is not JSON"),
        (JSON, "", "400 POST /a ! body: it is required"),
        (
            "text/plain",
            "{}",
            "400 POST /a ! body: expected application/json or",
        ),
        (form, "size=1&pet[kind]=dog&pet[tricks][0]=sit", "204"),
        (form, "size=x", "400 POST /a ! body $.size"),
        (multipart, &part("1"), "204"),
        (multipart, &part("x"), "400 POST /a ! body $.size"),
    ] {
        let request = upstreams
            .request(http::Method::POST, "/a")
            .header("content-type", kind);
        assert_verdict(
            upstreams.verdict(request.body(body.to_owned())).await,
            expected,
        );
    }
}

#[tokio::test]
async fn a_required_credential_must_be_sent() {
    let schemes = json!({"b": {"type": "http", "scheme": "bearer"}, "k": {"type": "apiKey", "in": "query", "name": "k"}});
    let paths = json!({"/a": {"get": taking(json!({}))}, "/open": {"get": taking(json!({"security": [{}, {"b": []}]}))}});
    let upstreams = described(
        paths,
        json!({"security": [{"b": []}, {"k": []}], "components": {"securitySchemes": schemes}}),
    )
    .await;
    let refused =
        "401 GET /a ! it needs a credential in the header `authorization` or the parameter `k`";
    for (target, authorization, expected) in [
        ("/a", "Bearer x", "204"),
        ("/a?k=x", "", "204"),
        ("/open", "", "204"),
        ("/a?k=", "", refused),
        ("/a", "Bearer undefined", refused),
    ] {
        let request = upstreams
            .request(http::Method::GET, target)
            .header("authorization", authorization);
        assert_verdict(upstreams.verdict(request).await, expected);
    }
}

#[tokio::test]
async fn a_reply_is_an_example_that_fits_or_else_a_full_value() {
    let schemas = json!({
        "Node": {"type": "object", "required": ["name", "secret", "children"], "properties": {
            "name": {"type": "string", "example": "root"},
            "secret": {"type": "string", "writeOnly": true},
            "made": {"type": "string", "format": "date", "nullable": true},
            "ok": {"type": "boolean"},
            "parent": named("Node"),
            "children": {"type": "array", "items": named("Node")},
            "pets": {"type": "array", "items": named("Pet")},
        }},
        "Pet": {"properties": {"kind": {"type": "string"}}, "discriminator": {"propertyName": "kind", "mapping": {"cat": "Cat"}}},
        "Cat": {"allOf": [named("Pet"), {"properties": {"lives": {"type": "integer", "minimum": 9, "maximum": 9}}}]},
    });
    let fitting = json!({"name": "second", "children": []});
    let paths = json!({
        "/example": {"get": giving(json!({"schema": named("Node"), "examples": {"a": {"value": {"name": 1}}, "b": {"value": fitting}}}))},
        "/built": {"get": giving(json!({"schema": named("Node"), "example": {}}))},
        "/range": {"get": {"responses": {"404": {}, "2XX": {"content": {"text/plain": {"example": "words"}}}}}},
        "/default": {"get": {"responses": {"default": {"content": {"*/*": {"schema": {"enum": [7]}}}}}}},
        "/broken": {"get": giving(json!({"schema": named("Gone")}))},
        "/remote": {"get": giving(json!({"schema": {"$ref": "https://a.test/x.json"}}))},
    });
    let upstreams = described(paths, json!({"components": {"schemas": schemas}})).await;
    assert_verdict(
        upstreams.verdict_on("GET /broken").await,
        "404 GET /broken ! it refers to #/components/schemas/Gone",
    );
    assert!(
        upstreams
            .verdict_on("GET /remote")
            .await
            .contains("never fetched")
    );
    assert!(!upstreams.since(0).iter().any(Exchange::is_made_up));
    let mark = upstreams.mark();
    assert_eq!(upstreams.json("/example").await, fitting);
    assert_eq!(
        upstreams.json("/built").await,
        json!({"name": "root", "made": "2025-01-15", "ok": true, "children": [], "pets": [{"kind": "cat", "lives": 9}]})
    );
    assert_eq!(upstreams.text("/range").await, "words");
    assert_eq!(upstreams.json("/default").await, 7);
    assert!(upstreams.since(mark).iter().all(Exchange::is_made_up));
}

#[tokio::test]
async fn a_base_may_list_the_subtypes_that_inherit_from_it() {
    let subtype = |field: &str| json!({"allOf": [named("Pet"), {"required": [field], "properties": {field: {"const": 9}}}]});
    let discriminator = json!({"propertyName": "kind", "mapping": {"cat": "Cat", "dog": "Dog"}});
    let pet = json!({"required": ["kind"], "oneOf": [named("Cat"), named("Dog")], "discriminator": discriminator});
    let mut operation = giving(json!({"schema": named("Dog")}));
    operation["requestBody"] = json!({"content": {JSON: {"schema": named("Pet")}}});
    let schemas = json!({"Pet": pet, "Cat": subtype("lives"), "Dog": subtype("bones")});
    let upstreams = described(
        json!({"/a": {"post": operation}}),
        json!({"components": {"schemas": schemas}}),
    )
    .await;
    let post = |body: Value| {
        upstreams
            .request(http::Method::POST, "/a")
            .header("content-type", JSON)
            .body(body.to_string())
    };
    let reply = post(json!({"kind": "cat", "lives": 9}))
        .send()
        .await
        .unwrap();
    assert_eq!(reply.text().await.unwrap(), r#"{"kind":"dog","bones":9}"#);
    assert_verdict(
        upstreams
            .verdict(post(json!({"kind": "cat", "bones": 9})))
            .await,
        "400 POST /a ! body $",
    );
}

#[tokio::test]
async fn a_reply_is_the_last_page() {
    let schema = json!({"required": ["next"], "properties": {"next": {"type": "string"}, "meta": {"properties": {"nextPageToken": {"type": "string"}}}}});
    let example = json!({"items": [{"next": 1}], "has_more": true, "total": 90, "next": "/2", "meta": {"nextPageToken": "b", "end_cursor": "c"}});
    let record = json!({"id": 1, "total": 90, "lines": [{}]});
    let paths = json!({"/a": {"get": giving(json!({"schema": schema, "example": example}))}, "/order": {"get": giving(json!({"example": record}))}});
    let upstreams = described(paths, Value::Null).await;
    assert_eq!(
        upstreams.json("/a?page=1").await,
        json!({"items": [{"next": 1}], "has_more": false, "total": 1, "next": "", "meta": {"end_cursor": null}})
    );
    for later in [
        "/a?page=2",
        "/a?offset=10",
        "/a?starting_after=x",
        "/a?before=x",
        "/a?start=20",
    ] {
        assert_eq!(upstreams.json(later).await["items"], json!([]));
    }
    for first in ["/a?before=2025-01-15", "/a?start=1", "/a?start=1736942400"] {
        assert_ne!(upstreams.json(first).await["items"], json!([]));
    }
    let mut pages = 0;
    while upstreams.json("/a?older_than=1").await["items"] != json!([]) {
        pages += 1;
        assert!(pages < 50);
    }
    assert_eq!(upstreams.json("/order").await, record);
}

#[tokio::test]
async fn yaml_and_local_files_are_read_as_editors_save_them() {
    let folder = folder_of(&[]);
    let write = |name: &str, text: &str| {
        std::fs::write(
            folder.path().join(name),
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
        )
        .unwrap()
    };
    std::fs::create_dir(folder.path().join("my parts")).unwrap();
    write(
        "API.YML",
        "openapi: 3.1.0\npaths:\n  /a:\n    $ref: my%20parts/a.yaml\n  /lost:\n    get:\n      responses:\n        200:\n          $ref: lost.yaml\nN:\n  type: [integer, 'null']\n  minimum: -9223372036854776000\n  examples: [3]\n",
    );
    write(
        "my parts/a.yaml",
        "x: &x\n  schema:\n    $ref: '#/S'\nget:\n  responses:\n    201:\n      content:\n        application/json:\n          <<: *x\nS:\n  properties:\n    n:\n      $ref: ../API.YML#/N\n",
    );
    let upstreams = start(upstream(folder.path(), "API.YML"), Mode::StandIn).await;
    assert_eq!(upstreams.json("/a").await, json!({"n": 3}));
    assert!(
        upstreams
            .verdict_on("GET /lost")
            .await
            .contains("lost.yaml: No such file")
    );
    let files = description_files(&folder.path().join("API.YML"));
    let names: Vec<_> = files.iter().map(|it| it.file_name().unwrap()).collect();
    assert_eq!(names, ["API.YML", "a.yaml", "lost.yaml"]);

    write("lost.yaml", "{");
    let upstreams = start(upstream(folder.path(), "API.YML"), Mode::StandIn).await;
    assert!(
        upstreams
            .verdict_on("GET /lost")
            .await
            .contains("lost.yaml: it is not YAML")
    );
    assert_eq!(upstreams.json("/a").await, json!({"n": 3}));
}

#[tokio::test]
async fn a_description_that_cannot_be_used_is_named_with_its_fault() {
    let folder = folder_of(&[
        json!({"swagger": "1.2"}),
        json!([]),
        json!({"openapi": "3.1.0"}),
    ]);
    std::fs::write(folder.path().join("cut.json"), "{").unwrap();
    let huge = std::fs::File::create(folder.path().join("huge.json")).unwrap();
    huge.set_len(DESCRIPTION_LIMIT + 1).unwrap();
    for (file, fault) in [
        ("0.json", "swagger: 2.0"),
        ("1.json", "openapi: 3.x"),
        ("2.json", "no `paths`"),
        ("cut.json", "not JSON"),
        ("huge.json", "128 MiB"),
        ("gone.json", "No such file"),
    ] {
        let started = Upstreams::start(
            &[upstream(folder.path(), file)],
            None,
            LIMIT,
            &Redactor::default(),
            false,
        )
        .await;
        let error = started.err().unwrap().to_string();
        assert!(error.contains(file) && error.contains(fault), "{error}");
    }
}

#[tokio::test]
async fn the_reply_has_the_type_that_the_service_would_send_unasked() {
    let offering = |kinds: [&str; 2]| {
        let content = kinds.map(|kind| (kind, json!({"example": kind})));
        json!({"get": {"responses": {"200": {"content": Value::from_iter(content)}}}})
    };
    let paths = json!({
        "/note": offering(["text/markdown", "application/vnd.note+json"]),
        "/table": offering(["text/csv", JSON]),
        "/feed": offering(["application/xml", "application/feed+json"]),
    });
    let upstreams = described(paths, json!({})).await;
    assert_eq!(upstreams.text("/note").await, "text/markdown");
    assert_eq!(upstreams.json("/table").await, JSON);
    assert_eq!(upstreams.json("/feed").await, "application/feed+json");
}

#[tokio::test]
async fn a_job_is_finished() {
    let with = |status: Value| giving(json!({"schema": {"properties": {"status": status}}}));
    let listing = |options: &[&str]| with(json!({"enum": options}));
    let tagged =
        |status| json!({"required": ["status"], "properties": {"status": {"const": status}}});
    for (operation, expected) in [
        (listing(&["queued", "failed", "succeeded"]), "succeeded"),
        (
            listing(&[
                "JOB_STATE_UNSPECIFIED",
                "JOB_STATE_RUNNING",
                "JOB_STATE_DONE",
            ]),
            "JOB_STATE_DONE",
        ),
        (listing(&["pending", "stopped", "running"]), "running"),
        (with(json!({"example": "IN_PROGRESS"})), "COMPLETED"),
        (
            giving(json!({"schema": {"oneOf": [tagged("queued"), tagged("done")]}})),
            "done",
        ),
        (listing(&["open", "done"]), "open"),
        (with(json!({"example": "active"})), "active"),
    ] {
        let upstreams = described(json!({"/job": {"get": operation}}), Value::Null).await;
        assert_eq!(upstreams.json("/job").await["status"], expected);
    }
}

#[tokio::test]
async fn an_operation_with_only_a_redirect_leads_back_to_the_stand_in() {
    let error = json!({"content": {JSON: {"example": {"error": "no"}}}});
    let paths = json!({
        "/logs": {"get": {"responses": {"302": {}, "default": error}}},
        "/moved": {"get": {"responses": {"301": {}, "204": {}}}},
    });
    let upstreams = described(paths, Value::Null).await;
    assert_verdict(upstreams.verdict_on("GET /moved").await, "204");
    let redirect = upstreams
        .request(http::Method::GET, "/logs")
        .send()
        .await
        .unwrap();
    assert_eq!(redirect.status(), 302);
    let target: url::Url = redirect.headers()["location"]
        .to_str()
        .unwrap()
        .parse()
        .unwrap();
    assert_eq!(target.port(), redirect.url().port());
    let target = format!("GET {}", &target[url::Position::BeforePath..]);
    assert_verdict(upstreams.verdict_on(&target).await, "200 GET /logs");
}

#[tokio::test]
async fn a_server_variable_without_a_list_may_be_anything() {
    let variables = json!({"site": {"default": "demo"}, "v": {"default": "1"}});
    let servers = json!([{"url": "https://{site}.example.test/v{v}", "variables": variables}, {"url": "https://{host}/x"}]);
    let paths = json!({"/a": {"get": taking(json!({}))}});
    let upstreams = described(paths.clone(), json!({"servers": servers})).await;
    assert_verdict(upstreams.verdict_on("GET /v7/a").await, "204 GET /a");
    assert_verdict(upstreams.verdict_on("GET /7/a").await, "404  !");
    let folder = folder_of(&[json!({"openapi": "3.0.3", "paths": paths, "servers": servers})]);
    let description = Description::read(&folder.path().join("0.json")).unwrap();
    let describes = |url: &str| description.describes(&url.parse().unwrap());
    assert!(describes("https://ours.example.test") && !describes("https://ours.other.test"));
}

#[tokio::test]
async fn a_reference_may_name_an_anchor() {
    let paths = json!({"/a": {"get": giving(json!({"schema": {"$ref": "#size"}}))}});
    let schemas = json!({"Size": {"$anchor": "size", "const": 9}});
    let upstreams = described(paths, json!({"components": {"schemas": schemas}})).await;
    assert_eq!(upstreams.json("/a").await, 9);
}

/// A description in Swagger 2.0, of an API whose own SDK posts a form for every operation.
async fn swagger() -> Upstreams {
    let token = json!({"name": "token", "in": "header", "type": "string", "required": true});
    let field =
        |place, name, kind| json!({"name": name, "in": place, "type": kind, "required": true});
    let ids = json!({"name": "ids", "in": "query", "type": "array", "items": {"type": "integer"}});
    let gives = json!({"200": {"$ref": "#/responses/Note"}});
    let note = json!({"$ref": "#/definitions/Note"});
    let description = json!({
        "swagger": "2.0", "host": "api.example.test", "basePath": "/v1",
        "securityDefinitions": {"basic": {"type": "basic"}},
        "definitions": {"Note": {"required": ["size"], "properties": {"size": {"type": "integer", "enum": [9], "x-nullable": true}}}},
        "responses": {"Note": {"schema": note}},
        "parameters": {"ids": ids},
        "paths": {
            "/list": {"parameters": [{"$ref": "#/parameters/ids"}], "get": {"parameters": [field("query", "room", "string")], "responses": gives}},
            "/post": {"post": {"parameters": [token, field("formData", "size", "integer")], "responses": gives}},
            "/notes": {"put": {"parameters": [{"name": "n", "in": "body", "schema": note}], "responses": {"204": {}}}},
            "/own": {"get": {"security": [{"basic": []}], "responses": {"200": {"examples": {JSON: {"a": 1}}}}}},
        },
    });
    start(
        upstream(folder_of(&[description]).path(), "0.json"),
        Mode::StandIn,
    )
    .await
}

const FORM: &str = "application/x-www-form-urlencoded";

impl Upstreams {
    async fn verdict_with(&self, target: &str, header: &str, kind: &str, body: &str) -> String {
        let (method, target) = target.split_once(' ').unwrap();
        let request = self.request(method.parse().unwrap(), target);
        let request = request.header(header, "dummy").header("content-type", kind);
        self.verdict(request.body(body.to_owned())).await
    }
}

#[tokio::test]
async fn swagger_2_is_read() {
    let upstreams = swagger().await;
    assert_eq!(
        upstreams.json("/v1/list?room=a&ids=1,2").await,
        json!({"size": 9})
    );
    for (target, kind, body, expected) in [
        ("GET /v1/list?room=a&ids=1,2", JSON, "", "200 GET /list"),
        (
            "GET /v1/list?room=a&ids=1,x",
            JSON,
            "",
            "400 GET /list ! query $.ids[1]",
        ),
        ("POST /v1/post", FORM, "size=1", "200 POST /post"),
        (
            "POST /v1/post",
            FORM,
            "size=x",
            "400 POST /post ! body $.size",
        ),
        ("PUT /v1/notes", JSON, r#"{"size": null}"#, "204 PUT /notes"),
        (
            "PUT /v1/notes",
            JSON,
            r#"{"size": "9"}"#,
            "400 PUT /notes ! body $.size",
        ),
        (
            "GET /v1/own",
            JSON,
            "",
            "401 GET /own ! it needs a credential",
        ),
    ] {
        assert_verdict(
            upstreams.verdict_with(target, "token", kind, body).await,
            expected,
        );
    }
}

#[tokio::test]
async fn the_right_values_in_another_place_are_answered_with_an_objection() {
    let upstreams = swagger().await;
    for (target, kind, body, expected) in [
        (
            "POST /v1/list",
            FORM,
            "room=a",
            "200 GET /list ! method: expected GET",
        ),
        (
            "POST /v1/list",
            FORM,
            "rom=a",
            "405  ! there is no such operation",
        ),
        (
            "POST /v1/list",
            JSON,
            r#"{"room": "a", "title": "b"}"#,
            "405  !",
        ),
        (
            "POST /v1/post",
            FORM,
            "size=1",
            "200 POST /post ! header $: the required property \"token\"",
        ),
        ("POST /v1/post", JSON, r#"{"size": 1}"#, "200 POST /post !"),
        ("POST /v1/post?size=1", FORM, "", "200 POST /post !"),
        ("POST /v1/post", JSON, r#"{"sise": 1}"#, "400 POST /post !"),
    ] {
        assert_verdict(
            upstreams
                .verdict_with(target, "authorization", kind, body)
                .await,
            expected,
        );
    }
}
