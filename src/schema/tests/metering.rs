//! What a validation is charged for, and where it runs.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use jsonschema::Keyword;

use super::*;
use crate::schema::budget::Meter;

/// How often a fresh budget lets `meter` pass `value`, up to 1,000.
fn passes(keeps: Keeps, meter: &Meter, value: &Value) -> usize {
    let passed = AtomicUsize::new(0);
    let _ = Budget::new(0, keeps).run(|| {
        while passed.load(Relaxed) < 1_000 && meter.is_valid(value) {
            passed.fetch_add(1, Relaxed);
        }
    });
    passed.into_inner()
}

/// Recurses with a kilobyte or more on the stack at each level, and tells on which thread.
fn descend(levels: usize) -> thread::ThreadId {
    let frame = std::hint::black_box([0_u8; 1024]);
    Meter::default().is_valid(&Value::Null);
    let id = match levels {
        0 => thread::current().id(),
        _ => descend(levels - 1),
    };
    std::hint::black_box(&frame);
    id
}

#[test]
fn size_counts_values_and_long_text() {
    assert_eq!(json::size(&json!({"a": [1, null], "b": ""})), Some(5));
    assert_eq!(json::measure(&json!("a".repeat(200)), "it"), Ok(4));
}

#[test]
fn steps_are_charged_for_the_value_and_for_each_member() {
    let meter = Meter {
        steps: 1_000,
        member_steps: 500,
        ..Meter::default()
    };
    for (value, expected) in [
        (json!(1), 400),
        (json!("a".repeat(200)), 100),
        (json!([1, 2, 3, 4, 5, 6]), 100),
        (json!({"a": 1, "b": 2}), 200),
    ] {
        assert_eq!(passes(Keeps::Nothing, &meter, &value), expected, "{value}");
    }
}

#[test]
fn copies_are_charged_only_where_errors_keep_them() {
    let union = |steps| Meter {
        steps,
        branches: 10,
        ..Meter::default()
    };
    let of_size = |size: usize| json!(vec![0; size - 1]);
    assert_eq!(passes(Keeps::Nothing, &union(0), &of_size(100)), 1_000);
    assert_eq!(passes(Keeps::FirstError, &union(0), &of_size(100)), 200);
    assert_eq!(passes(Keeps::FirstError, &union(0), &of_size(32)), 1_000);
    assert_eq!(passes(Keeps::EveryError, &union(900), &of_size(10)), 200);
}

#[test]
fn only_deep_work_leaves_the_callers_thread_and_endless_work_is_stopped() {
    let run = |levels| Budget::new(0, Keeps::Nothing).run(|| descend(levels));
    assert_eq!(run(20), Ok(thread::current().id()));
    assert_ne!(run(500).unwrap(), thread::current().id());
    too_costly(run(usize::MAX), "nest too deeply");
}

#[test]
fn each_kind_of_comparison_adds_up() {
    let names: Vec<_> = (0..500).map(|n| n.to_string()).collect();
    let text = json!("a".repeat(200_000));
    let wide: Value = names.iter().map(|name| (name, 0)).collect();
    for (part, times, value) in [
        (json!({"required": names}), 1, &text),
        (json!({"enum": (0..500).collect::<Vec<_>>()}), 1, &text),
        (json!({"not": false}), 150, &text),
        (json!({"additionalProperties": true}), 1_500, &wide),
        (json!({"items": true}), 400, &json!(vec![0; 10_000])),
    ] {
        let schema = compiled(&json!({"allOf": vec![part; times]}));
        too_costly(schema.violations(value), "too many steps");
    }
    let light = json!({"allOf": vec![json!({"required": ["a", "b", "c"]}); 200]});
    assert_eq!(said(&light, &text), [""; 0]);
}

#[test]
fn a_pattern_earns_the_time_to_compile_only_once() {
    // These sort last, so the patterns of other tests do not push them out of the cache.
    let patterns = ["ü|a", "ü|b"];
    for source in patterns {
        let mut clock = Duration::from_secs(60);
        assert_eq!(pattern::matches(source, "ü", &mut clock), Ok(true));
    }
    let mut clock = Duration::from_secs(60);
    for source in patterns {
        assert_eq!(pattern::matches(source, "ü", &mut clock), Ok(true));
    }
    assert!(clock < Duration::from_millis(60_001), "{clock:?}");
}
