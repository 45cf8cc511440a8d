//! Whether a value holds all that a step expects of it, and where it first does not.

use serde_json::Value;

#[derive(Debug, PartialEq)]
pub struct Difference<'a> {
    /// Such as `$.items[0].name`.
    pub path: String,
    pub expected: &'a Value,
    /// `None` where there is nothing at the path.
    pub actual: Option<&'a Value>,
}

/// A table may have further members. A list may have further items, in any order, unless the
/// expected one is empty.
pub fn difference<'a>(
    expected: &'a Value,
    actual: Option<&'a Value>,
    path: &str,
) -> Option<Difference<'a>> {
    let is_same = match (expected, actual) {
        (Value::Object(wanted), Some(Value::Object(members))) => {
            return wanted
                .iter()
                .find_map(|(key, it)| difference(it, members.get(key), &format!("{path}.{key}")));
        }
        (Value::Array(wanted), Some(Value::Array(items))) if !wanted.is_empty() => {
            let mut owners = vec![None; items.len()];
            let unmatched = (0..wanted.len()).find(|&at| {
                !assign(
                    at,
                    wanted,
                    items,
                    &mut owners,
                    &mut vec![false; items.len()],
                )
            })?;
            // The item that it was most likely meant for.
            let is_free = |at: &usize| owners.get(*at) == Some(&None);
            let at = [unmatched]
                .into_iter()
                .chain(0..items.len())
                .find(is_free)
                .unwrap_or(items.len());
            return difference(&wanted[unmatched], items.get(at), &format!("{path}[{at}]"));
        }
        // Languages differ in whether they write 1 or 1.0.
        (Value::Number(wanted), Some(Value::Number(number)))
            if wanted.is_f64() || number.is_f64() =>
        {
            wanted.as_f64() == number.as_f64()
        }
        _ => Some(expected) == actual,
    };
    (!is_same).then(|| Difference {
        path: path.to_owned(),
        expected,
        actual,
    })
}

/// Finds an item for `wanted[at]`, moving earlier ones aside where they can take another.
fn assign(
    at: usize,
    wanted: &[Value],
    items: &[Value],
    owners: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    let fits = |item: &usize| difference(&wanted[at], items.get(*item), "").is_none();
    // Lists are mostly in the same order.
    for item in (at.min(items.len())..items.len())
        .chain(0..at.min(items.len()))
        .filter(fits)
    {
        if !std::mem::replace(&mut tried[item], true)
            && owners[item].is_none_or(|owner| assign(owner, wanted, items, owners, tried))
        {
            owners[item] = Some(at);
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_path_that_differs_is_named() {
        let actual = json!({"n": 1.0, "rows": [{"a": 1, "b": 2}, {"a": 1}], "id": 9007199254740993_u64, "none": null});
        for (expected, path) in [
            (json!({"n": 1, "none": null}), None),
            (json!({"rows": [{"a": 1}, {"b": 2}]}), None),
            (json!({"n": "1"}), Some("$.n")),
            (json!({"id": 9007199254740992_u64}), Some("$.id")),
            (json!({"other": null}), Some("$.other")),
            (json!({"rows": []}), Some("$.rows")),
            (json!({"rows": [{"b": 3}]}), Some("$.rows[0].b")),
            (json!({"rows": [{}, {}, {}]}), Some("$.rows[2]")),
        ] {
            let found = difference(&expected, Some(&actual), "$");
            assert_eq!(found.map(|it| it.path).as_deref(), path, "{expected}");
        }
    }
}
