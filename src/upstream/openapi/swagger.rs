//! Swagger 2.0's operations, servers and security as OpenAPI 3 has them. Schemas stay where they are.

use serde_json::{Value, json};

use super::document::Document;
use super::route::{METHODS, Operation};
use crate::json::{entries, items};

const JSON: &str = "application/json";
const FORMS: [&str; 2] = ["application/x-www-form-urlencoded", "multipart/form-data"];

pub fn upgrade(document: &Document) -> Value {
    let operations = |template| {
        let upgraded = METHODS.into_iter().filter_map(|method| {
            let operation = Operation::at(document, template, method)?;
            Some((method, upgrade_operation(document, &operation)))
        });
        (template, upgraded.collect::<Value>())
    };
    let text = |pointer| document.get(pointer).as_str();
    let origin =
        text("/host").map(|host| format!("{}://{host}", text("/schemes/0").unwrap_or("https")));
    json!({
        "servers": [{"url": origin.unwrap_or_default() + text("/basePath").unwrap_or_default()}],
        "security": document.get("/security"),
        "components": {"securitySchemes": document.get("/securityDefinitions")},
        "paths": document.templates().into_iter().map(operations).collect::<Value>(),
    })
}

fn upgrade_operation(document: &Document, operation: &Operation) -> Value {
    let old = operation.definition;
    let kinds = |key: &str| {
        let listed = old.get(key).unwrap_or(document.get(&format!("/{key}")));
        Vec::from_iter(items(listed).filter_map(Value::as_str))
    };
    let responses = entries(&old["responses"]).map(|(status, written)| {
        // A reference to nothing stays, and is named when the operation is called.
        let response = document.resolve(written);
        let upgraded = response.map(|response| upgrade_response(response, &kinds("produces")));
        (status, upgraded.unwrap_or_else(|_| written.clone()))
    });
    let mut new = json!({"responses": responses.collect::<Value>()});
    if let Some(security) = old.get("security") {
        new["security"] = security.clone();
    }
    let Ok(parameters) = operation.parameters(document) else {
        let written = items(&old["parameters"]).chain(items(&operation.item["parameters"]));
        new["parameters"] = written.cloned().collect();
        return new;
    };
    let (in_body, others): (Vec<_>, _) = parameters
        .into_iter()
        .partition(|parameter| parameter["in"] == "body" || parameter["in"] == "formData");
    new["parameters"] = others.into_iter().map(upgrade_parameter).collect();
    if !in_body.is_empty() {
        new["requestBody"] = request_body(&in_body, kinds("consumes"));
    }
    new
}

/// A parameter or a header holds the keywords of its schema itself.
fn upgrade_parameter(old: &Value) -> Value {
    let (style, explode) = match old["collectionFormat"].as_str() {
        Some("multi") => ("form", true),
        Some("ssv") => ("spaceDelimited", false),
        Some("pipes") => ("pipeDelimited", false),
        _ => ("form", false),
    };
    json!({
        "name": old["name"], "in": old["in"], "required": old["required"],
        "style": style, "explode": explode, "schema": old,
    })
}

fn request_body(parameters: &[&Value], mut kinds: Vec<&str>) -> Value {
    let is_required = |parameter: &&&Value| parameter["required"] == true;
    let media = match parameters
        .iter()
        .find(|parameter| parameter["in"] == "body")
    {
        Some(body) => {
            kinds.extend(kinds.is_empty().then_some(JSON));
            json!({"schema": body["schema"]})
        }
        None => {
            if !kinds.iter().any(|kind| FORMS.contains(kind)) {
                kinds.extend(FORMS);
            }
            let name = |field: &Value| field["name"].as_str().unwrap_or_default().to_owned();
            let fields = parameters
                .iter()
                .map(|field| (name(field), upgrade_parameter(field)));
            let encoding: Value = fields.collect();
            let properties =
                entries(&encoding).map(|(name, field)| (name, field["schema"].clone()));
            let required = parameters
                .iter()
                .filter(is_required)
                .map(|field| name(field));
            json!({
                "schema": {"properties": properties.collect::<Value>(), "required": required.collect::<Value>()},
                "encoding": encoding,
            })
        }
    };
    json!({
        "required": parameters.iter().any(|parameter| is_required(&parameter)),
        "content": kinds.into_iter().map(|kind| (kind, media.clone())).collect::<Value>(),
    })
}

fn upgrade_response(old: &Value, kinds: &[&str]) -> Value {
    let kinds = kinds
        .iter()
        .copied()
        .chain(kinds.is_empty().then_some(JSON));
    let media = kinds.filter_map(|kind| {
        let (schema, example) = (&old["schema"], &old["examples"][kind]);
        let has_body = !schema.is_null() || !example.is_null();
        has_body.then(|| (kind, json!({"schema": schema, "example": example})))
    });
    let headers = entries(&old["headers"]).map(|(name, header)| (name, upgrade_parameter(header)));
    json!({"content": media.collect::<Value>(), "headers": headers.collect::<Value>()})
}
