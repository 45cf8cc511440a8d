//! Values that are worked out once a run.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Mutex;

pub struct Memo<K, V>(Mutex<HashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub fn known(&self, key: &K) -> Option<V> {
        self.0.lock().expect("no holder panics").get(key).cloned()
    }

    /// The first value that was made for `key`.
    pub fn get(&self, key: K, make: impl FnOnce() -> V) -> V {
        self.known(&key).unwrap_or_else(|| {
            let value = make();
            let mut values = self.0.lock().expect("no holder panics");
            values.entry(key).or_insert(value).clone()
        })
    }
}
