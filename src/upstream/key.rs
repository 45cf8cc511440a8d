//! What tells one request from another: method, path and query, however they are spelled.

use std::fmt;

use percent_encoding::{
    AsciiSet, CONTROLS, percent_decode_str, percent_encode, utf8_percent_encode,
};

use crate::secrets::{FIXTURE_MASK as MASK, Place, Redactor, is_secret};

const IN_SEGMENT: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'/').add(b'?').add(b'#');
const IN_QUERY: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'&').add(b'+').add(b'#');

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub method: String,
    /// In one spelling. An encoded slash stays encoded, since it means something else.
    pub path: String,
    /// Decoded and sorted.
    pub query: Vec<(String, String)>,
}

impl Key {
    pub fn new(method: &str, path: &str, mut query: Vec<(String, String)>) -> Self {
        let segments = path.split('/').map(|segment| {
            let bytes: Vec<u8> = percent_decode_str(segment).collect();
            percent_encode(&bytes, IN_SEGMENT).to_string()
        });
        query.sort();
        Self {
            method: method.to_ascii_uppercase(),
            path: segments.collect::<Vec<_>>().join("/"),
            query,
        }
    }

    pub fn parse(method: &str, path: &str, query: Option<&str>) -> Self {
        let pairs = url::form_urlencoded::parse(query.unwrap_or_default().as_bytes());
        Self::new(method, path, pairs.into_owned().collect())
    }

    pub fn masked(&self, mask: &Redactor) -> Self {
        let query = self.query.iter().map(|(name, value)| {
            let value = if is_secret(name, Place::Parameter) {
                MASK
            } else {
                value
            };
            (mask.text(name), mask.text(value))
        });
        Self::new(&self.method, &mask.text(&self.path), query.collect())
    }

    pub fn has_wildcard(&self) -> bool {
        let mut pairs = self.query.iter();
        self.path.contains(MASK) || pairs.any(|(k, v)| k.contains(MASK) || v.contains(MASK))
    }

    /// Whether this is `request`, taking each mask for any text within a segment or a value.
    pub fn covers(&self, request: &Self) -> bool {
        let (ours, theirs) = (self.path.split('/'), request.path.split('/'));
        if self.method != request.method
            || self.query.len() != request.query.len()
            || ours.clone().count() != theirs.clone().count()
            || !ours.zip(theirs).all(|(pattern, text)| fits(pattern, text))
        {
            return false;
        }
        // Literal values choose first, or a mask could take the one that they need.
        let mut patterns: Vec<_> = self.query.iter().collect();
        patterns.sort_by_key(|(name, value)| (name.contains(MASK), value.contains(MASK)));
        let mut unmatched: Vec<_> = request.query.iter().collect();
        patterns.into_iter().all(|(name, value)| {
            let mut pairs = unmatched.iter();
            let found = pairs.position(|(k, v)| fits(name, k) && fits(value, v));
            found.map(|at| unmatched.swap_remove(at)).is_some()
        })
    }
}

/// Whether `text` is `pattern`, taking each mask in that for any text.
pub fn fits(pattern: &str, text: &str) -> bool {
    let Some((before, after)) = pattern.split_once(MASK) else {
        return pattern == text;
    };
    let (inner, last) = after.rsplit_once(MASK).unwrap_or(("", after));
    let mut parts = inner.split(MASK);
    let middle = text
        .strip_prefix(before)
        .and_then(|it| it.strip_suffix(last));
    middle
        .and_then(|middle| parts.try_fold(middle, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.path)?;
        for (index, (name, value)) in self.query.iter().enumerate() {
            write!(
                f,
                "{}{}={}",
                if index == 0 { '?' } else { '&' },
                utf8_percent_encode(name, IN_QUERY)
                    .to_string()
                    .replace('=', "%3D"),
                utf8_percent_encode(value, IN_QUERY)
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get(target: &str) -> Key {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        Key::parse("get", path, Some(query))
    }

    #[test]
    fn spelling_and_order_do_not_matter() {
        assert_eq!(
            get("/a%2cb/é?y=1+2&x=b&x=a"),
            get("/a,b/%C3%A9?x=a&x=b&y=1%202")
        );
        assert_eq!(get("/a b?q=x%26y").to_string(), "GET /a%20b?q=x%26y");
    }

    #[test]
    fn meaning_does() {
        assert_ne!(get("/a%2Fb"), get("/a/b"));
        assert_ne!(get("/a/"), get("/a"));
        assert_ne!(get("/a?x=1&x=1"), get("/a?x=1"));
        assert_ne!(get("/%FE"), get("/%FF"));
    }

    #[test]
    fn a_mask_stands_for_one_value() {
        let pattern = get("/botREDACTED/me?k=REDACTED&k=z");
        assert!(pattern.covers(&get("/bot12:ab/me?k=zz&k=z")));
        assert!(pattern.covers(&get("/bot/me?k=&k=z")));
        for other in [
            "/bot1/2/me?k=a&k=z",
            "/x1/me?k=a&k=z",
            "/bot1/me?k=a&k=b",
            "/bot1/me?k=z",
        ] {
            assert!(!pattern.covers(&get(other)), "{other}");
        }
        assert!(fits("aREDACTED-REDACTEDz", "a1-2z"));
        assert!(!fits("aREDACTED-REDACTEDz", "a12z"));
    }
}
