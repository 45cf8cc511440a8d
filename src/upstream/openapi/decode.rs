//! The text of parameters and forms into the values that their schemas describe.

use serde_json::{Value, json};

use super::translate::{parts, types};

const DEEPEST: usize = 16;

/// `a=1&a=2&b[c]=3` as `{"a": ["1", "2"], "b": {"c": "3"}}`. A name that `is_declared` stays whole.
pub fn nest(pairs: &[(String, String)], is_declared: impl Fn(&str) -> bool) -> Value {
    let mut root = json!({});
    for (name, value) in pairs {
        let steps: Vec<_> = match is_declared(name) {
            true => vec![name.as_str()],
            false => name
                .splitn(DEEPEST, '[')
                .map(|step| step.trim_end_matches(']'))
                .filter(|it| !it.is_empty())
                .collect(),
        };
        let place = steps.iter().try_fold(&mut root, |place, step| {
            (place.is_object() || place.is_null()).then(|| &mut place[step])
        });
        match place {
            Some(place @ Value::Null) => *place = value.as_str().into(),
            Some(Value::Array(earlier)) => earlier.push(value.as_str().into()),
            Some(place @ Value::String(_)) => *place = json!([place.take(), value]),
            _ => {}
        }
    }
    root
}

/// The schemas that `parts` give to a property.
pub fn of_property<'a>(parts: &[&'a Value], name: &str) -> Vec<&'a Value> {
    let given = parts.iter().filter_map(|it| {
        it["properties"]
            .get(name)
            .or(it.get("additionalProperties"))
    });
    given.collect()
}

/// Gives texts the types that `schemas` ask for. What cannot have them stays text, and is refused.
pub fn typed(root: &Value, schemas: &[&Value], value: Value, separator: Option<char>) -> Value {
    let parts = parts(root, schemas, |all| all);
    let allows = |name| {
        let implies = |part: &Value| name == "object" && part.get("properties").is_some();
        (parts.iter()).any(|part| implies(part) || types(part).any(|own| own == name))
    };
    let of_items: Vec<_> = parts.iter().filter_map(|it| it.get("items")).collect();
    let list = |items: Vec<Value>| {
        items
            .into_iter()
            .map(|it| typed(root, &of_items, it, None))
            .collect()
    };
    match value {
        Value::Array(items) => list(items),
        Value::Object(fields)
            if allows("array") && fields.keys().all(|it| it.parse::<usize>().is_ok()) =>
        {
            list(fields.into_values().collect())
        }
        Value::Object(fields) => {
            let typed = |(name, it): (String, _)| {
                (
                    name.clone(),
                    typed(root, &of_property(&parts, &name), it, None),
                )
            };
            fields.into_iter().map(typed).collect()
        }
        Value::String(text) => match serde_json::from_str(&text)
            .or_else(|_| serde_json::from_str(&text.to_lowercase()))
        {
            Ok(json @ Value::Number(_)) if allows("number") || allows("integer") => json,
            Ok(json @ Value::Bool(_)) if allows("boolean") => json,
            Ok(json @ Value::Object(_)) if allows("object") => json,
            Ok(json @ Value::Array(_)) if allows("array") => json,
            _ if allows("string") => text.into(),
            // An item cannot be a list of itself without end.
            _ if allows("array")
                && !super::translate::parts(root, &of_items, |all| all)
                    .iter()
                    .any(|it| it.get("items").is_some()) =>
            {
                list(
                    text.split(|next| Some(next) == separator)
                        .map(Value::from)
                        .collect(),
                )
            }
            _ if allows("object") && separator.is_some() => {
                let pieces: Vec<_> = text.split(|next| Some(next) == separator).collect();
                let fields = pieces.chunks(2).map(|pair| (pair[0], pair.get(1).copied()));
                typed(root, schemas, fields.collect(), None)
            }
            Ok(json)
                if parts
                    .iter()
                    .any(|it| crate::json::items(&it["enum"]).any(|it| *it == json)) =>
            {
                json
            }
            _ => text.into(),
        },
        other => other,
    }
}
