//! Makes a reply the last page, so that a server which follows pages comes to an end.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::json::entries;
use crate::pattern::compiled;
use crate::text::words;
use crate::upstream::key::Key;

/// How far down a reply its paging may be, as in `meta.pagination.next`.
const DEEPEST: usize = 4;
const MORE: &str = "more hasmore hasnext hasnextpage hasmoreresults moreitems truncated istruncated incompleteresults";
const LAST: &str = "islast islastpage last done";
const NEXT: &str = "next nextpage nexturl nexturi nextlink nexthref nextoffset nextmarker nexttoken nextpageurl \
    nextpageuri nextpagelink odatanextlink after continue continuation continuationtoken";
const PAGES: &str = "pages totalpages pagecount lastpage numpages nbpages";
const TOTAL: &str = "total totalcount totalresults totalitems totalentries totalelements totalsize";
/// Parameters that count from 0, those that may count from 1, and those that name an item.
const OFFSETS: &str = "offset skip startat pageoffset";
const POSITIONS: &str =
    "page pagenumber pageno pagenum pageindex start from startindex startrow startposition";
const MARKERS: &str =
    "before beforeid endingbefore startingafter startafter afterid maxid sinceid marker";
/// A larger number is a time.
const LAST_POSITION: u64 = 1_000_000;
/// After this many, a server is taken to be paging in a way that is not known here.
const MOST_PAGES: usize = 50;

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|it| it == name)
}

fn is_cursor(name: &str) -> bool {
    is_in(NEXT, name) || name.ends_with("cursor") || name.ends_with("pagetoken")
}

/// Whether a query asks for more than the first page.
fn names_later_page(query: &[(String, String)]) -> bool {
    query.iter().any(|(name, value)| {
        let (name, number) = (words(name).concat(), value.parse::<u64>().unwrap_or(0));
        // A date is more often a filter, whose first page should have an item.
        let is_date = compiled!(r"^\d{4}-\d\d-\d\d").is_match(value);
        is_in(POSITIONS, &name) && (2..LAST_POSITION).contains(&number)
            || is_in(OFFSETS, &name) && number > 0
            || (is_cursor(&name) || is_in(MARKERS, &name) && !is_date) && !value.is_empty()
    })
}

/// For each method and path, the query and body that came first, and how often others have come.
#[derive(Default)]
pub struct Pages(HashMap<String, (blake3::Hash, usize)>);

impl Pages {
    pub fn is_later(&mut self, key: &Key, body: &[u8]) -> bool {
        let mut hasher = blake3::Hasher::new();
        let request = hasher
            .update(key.to_string().as_bytes())
            .update(body)
            .finalize();
        let known = self.0.entry(format!("{} {}", key.method, key.path));
        let (first, others) = known.or_insert((request, 0));
        *others += usize::from(*first != request);
        names_later_page(&key.query) || *first != request && others.is_multiple_of(MOST_PAGES)
    }
}

/// Changes only what still `fits` afterwards. A later page has no items.
pub fn end(reply: &mut Value, is_later: bool, fits: impl Fn(&Value) -> bool) {
    let mut fields = vec![(String::new(), String::new())];
    collect(reply, "", &mut fields);
    let is_list = |it: &&Value| {
        it.as_array()
            .is_some_and(|it| it.iter().all(Value::is_object))
    };
    let lengths = fields
        .iter()
        .filter_map(|(at, _)| reply.pointer(at).filter(is_list)?.as_array().map(Vec::len));
    let length = lengths.max();
    // A lone record may have a `total` or a `next` of its own.
    let is_record = reply.get("id").is_some();
    for (at, name) in &fields {
        let Some(value) = reply.pointer(at) else {
            continue;
        };
        let endings = match value {
            _ if is_later && is_list(&value) => vec![Some(json!([]))],
            Value::Bool(_) if is_in(MORE, name) => vec![Some(false.into())],
            _ if is_record && !name.starts_with("next")
                || length.is_none() && !name.starts_with("next") =>
            {
                continue;
            }
            Value::Bool(_) if is_in(LAST, name) => vec![Some(true.into())],
            Value::Number(_) if is_in(PAGES, name) => vec![Some(1.into())],
            Value::Number(_) if is_in(TOTAL, name) => vec![Some(length.into())],
            _ if is_cursor(name) => vec![
                Some(Value::Null),
                None,
                Some("".into()),
                Some(0.into()),
                Some(false.into()),
            ],
            _ => continue,
        };
        let ended = endings.into_iter().filter_map(|ending| {
            let mut changed = reply.clone();
            match (ending, at.rsplit_once('/')) {
                (Some(ending), _) => *changed.pointer_mut(at)? = ending,
                (None, step) => {
                    let (parent, key) = step?;
                    let key = key.replace("~1", "/").replace("~0", "~");
                    changed
                        .pointer_mut(parent)?
                        .as_object_mut()?
                        .shift_remove(&key);
                }
            }
            Some(changed)
        });
        if let Some(ended) = { ended }.find(&fits) {
            *reply = ended;
        }
    }
}

/// The pointer and the plain name of each field that is in no list.
fn collect(value: &Value, at: &str, fields: &mut Vec<(String, String)>) {
    for (key, field) in entries(value).filter(|_| at.matches('/').count() < DEEPEST) {
        let at = format!("{at}/{}", key.replace('~', "~0").replace('/', "~1"));
        fields.push((at.clone(), words(key).concat()));
        collect(field, &at, fields);
    }
}
