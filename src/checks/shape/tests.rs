use super::*;

const ROUTE: &str = "GET https://tides.test/";

fn generic() -> Shapes {
    Shapes([(ROUTE.to_owned(), Shape::new(value::generic()))].into())
}

fn after_reads(reads: &[(&str, Usage)]) -> Value {
    let read = |(path, usage): &(&str, Usage)| Read {
        route: ROUTE.into(),
        path: path.split_terminator('/').map(str::to_owned).collect(),
        usage: *usage,
    };
    let mut shapes = generic();
    shapes.follow(&Vec::from_iter(reads.iter().map(read)));
    shapes.0[ROUTE].body.clone()
}

#[test]
fn reads_grow_members_of_the_kind_that_they_are_used_as() {
    let body = after_reads(&[
        ("outlook/tides/0/water", Usage::Number),
        ("data/owner", Usage::Read),
        ("next", Usage::Read),
    ]);
    assert_eq!(body["outlook"]["tides"][0]["water"], value::NUMBER);
    assert_eq!(body["data"]["owner"], "smokeguess-owner");
    assert!(body["next"].is_null());
}

#[test]
fn a_list_that_is_used_as_one_stays_a_list_when_it_is_probed_for_a_member() {
    let body = after_reads(&[
        ("", Usage::List),
        ("0/sha", Usage::Read),
        ("message", Usage::Read),
    ]);
    assert_eq!(body[0]["sha"], "smokeguess-sha");
}

#[test]
fn errors_of_each_validator_reshape_the_reply() {
    let zod = r#"Invalid input: [{"code":"invalid_type","expected":"number","received":"undefined","path":["items",0,"depth"],"message":"Required"}]"#;
    let option = r#"[{"code":"invalid_value","values":["open"],"path":["state"],"message":"Invalid option"}]"#;
    let pydantic = "2 validation errors for Tide\nid\n  Input should be a valid integer [type=int_parsing, input_value='x']\nport\n  Field required [type=missing, input_value={}]";
    let number = json!(value::NUMBER);
    for (error, pointer, expected) in [
        (zod, "/items/0/depth", &number),
        (
            &json!({"error": zod}).to_string(),
            "/items/0/depth",
            &number,
        ),
        (
            "Too small: expected array to have >=2 items at data",
            "/data/1",
            &json!(7.391),
        ),
        (
            "Invalid arguments: labels: Invalid input",
            "/labels/0",
            &json!("smokeguess-labels"),
        ),
        (
            r#"Expected a dictionary with a key "tides""#,
            "/tides/0/id",
            &json!("smokeguess-id"),
        ),
        (option, "/state", &json!("open")),
        (pydantic, "/id", &number),
        (pydantic, "/port", &json!("smokeguess-port")),
        (
            "Invalid arguments: id: Expected number, received string, x: Required",
            "/id",
            &number,
        ),
        (
            "Invalid input: expected boolean, received undefined at data[0].open",
            "/data/0/open",
            &json!(true),
        ),
        (
            "json: cannot unmarshal object into Go value of type []main.Tide",
            "/0/ok",
            &json!(true),
        ),
        (
            "json: cannot unmarshal string into Go struct field Tide.id of type int64",
            "/id",
            &number,
        ),
        (
            "missing field `port` at line 1 column 9",
            "/port",
            &json!("smokeguess-port"),
        ),
        (
            "invalid type: map, expected a sequence at line 1",
            "/0/ok",
            &json!(true),
        ),
    ] {
        let mut shapes = generic();
        shapes.heed(ROUTE, error);
        assert_eq!(
            shapes.0[ROUTE].body.pointer(pointer),
            Some(expected),
            "{error}"
        );
    }
}

#[test]
fn other_errors_change_nothing() {
    let mut shapes = generic();
    shapes.heed(ROUTE, "Error: no such station\n  at main (index.js:3)");
    assert_eq!(shapes.0[ROUTE].body, value::generic());
}

#[test]
fn a_complaint_that_comes_again_is_about_a_part_of_the_reply() {
    let mut shapes = generic();
    for is_grown in [false, true] {
        shapes.heed(ROUTE, "missing field `port`");
        assert_eq!(
            shapes.0[ROUTE].body["results"][0]["port"].is_string(),
            is_grown
        );
    }
}

#[test]
fn a_blank_result_and_the_route_name_the_members_that_a_decoder_missed() {
    let route = "GET https://tides.test/ports/7";
    let mut shapes = Shapes([(route.to_owned(), Shape::new(value::generic()))].into());
    shapes.mirror(route, r#"{"harbour": "", "error": null}"#);
    let body = &shapes.0[route].body;
    assert_eq!(body["port"]["harbour"], "smokeguess-harbour");
    assert!(body.get("error").is_none());
}
