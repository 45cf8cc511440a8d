//! Counts the arguments and enum values that a tool's variations reached.

use std::collections::HashSet;

use serde_json::Value;

use crate::checks::trace::variation::{Edit, Variation};
use crate::checks::vary::Outline;
use crate::outcome::Varied;

pub fn of(outline: &Outline, tried: &[Variation], untried: String) -> Varied {
    let changes = tried.iter().filter_map(|variation| match &variation.edit {
        Edit::Argument(change) => Some((change.pointer.as_str(), &change.value)),
        _ => None,
    });
    let given = outline
        .parameters
        .iter()
        .filter(|parameter| parameter.is_given);
    let given = given.map(|parameter| (parameter.pointer.as_str(), &parameter.value));
    let sent: HashSet<(&str, &Value)> = given.chain(changes).collect();
    // An item of a list counts as the list.
    let reached = HashSet::<_>::from_iter(
        sent.iter()
            .map(|(pointer, _)| pointer.trim_end_matches("/0")),
    );
    let mut varied = Varied {
        variations_tried: tried.len(),
        untried,
        ..Varied::default()
    };
    for parameter in &outline.parameters {
        let pointer = parameter.pointer.as_str();
        varied.arguments += usize::from(!pointer.ends_with("/0"));
        varied.arguments_tried += usize::from(reached.contains(pointer));
        let options = parameter.options.iter();
        varied.enum_values += options.len();
        varied.enum_values_tried += options
            .filter(|option| sent.contains(&(pointer, *option)))
            .count();
    }
    varied
}
