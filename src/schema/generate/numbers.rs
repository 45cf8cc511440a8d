//! Numbers to try: those that a person would, then those at and between the bounds.

use serde_json::Value;

use super::names::Slot;
use super::shape::Shape;

/// Enough steps from a starting point to pass an exclusion or meet a second `multipleOf`.
const STEPS: usize = 24;

pub fn candidates(shape: &Shape, slot: &Slot, wanted: usize) -> impl Iterator<Item = Value> {
    let bounds = |inclusive, exclusive| shape.numbers(inclusive).chain(shape.numbers(exclusive));
    let low = bounds("minimum", "exclusiveMinimum").fold(f64::NEG_INFINITY, f64::max);
    let high = bounds("maximum", "exclusiveMaximum").fold(f64::INFINITY, f64::min);
    let step = shape.numbers("multipleOf").reduce(f64::max).unwrap_or(1.0);
    let usual = slot.usual_number();
    let start = (usual.max(low).min(high) / step).round();
    let multiples = (0..wanted + STEPS)
        .flat_map(move |n| [start + n as f64, start - n as f64 - 1.0])
        .map(move |n| without_noise(n * step));
    let between = (2..wanted + STEPS).map(move |n| low + (high - low) / n as f64);
    let quoted =
        (slot.offered().0.into_iter()).filter_map(|text| text.split(' ').next()?.parse().ok());
    // Far from zero, a step of one is lost to rounding.
    let far = [low * 2.0, high * 2.0];
    (quoted
        .chain([usual])
        .chain(multiples)
        .chain([low, high])
        .chain(between)
        .chain(far))
    .filter(move |number| number.is_finite() && (low..=high).contains(number))
    .map(to_json)
}

/// 0.3 rather than 0.30000000000000004.
fn without_noise(number: f64) -> f64 {
    if number.fract() == 0.0 {
        return number;
    }
    format!("{number:.14e}").parse().unwrap_or(number)
}

/// Whole numbers go without a fraction, which typed SDKs would refuse for an integer.
fn to_json(number: f64) -> Value {
    let whole = number as i64;
    if whole as f64 == number {
        whole.into()
    } else {
        number.into()
    }
}
