//! Which operation a method and a path stand for.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::document::{Document, server_urls};
use crate::json::items;
use crate::pattern::compiled;
use crate::text::words;
use crate::upstream::key::fits;

pub const METHODS: [&str; 9] = [
    "get", "put", "post", "delete", "options", "head", "patch", "trace", "query",
];
/// Last words of the names of parameters that hold slashes, although few descriptions say so.
const WITH_SLASHES: [&str; 4] = ["path", "filepath", "ref", "proxy"];
const MOST_SEGMENTS: usize = 64;

pub struct Operation<'a> {
    pub method: &'a str,
    pub template: &'a str,
    pub definition: &'a Value,
    /// What it shares with the other operations of its path.
    pub item: &'a Value,
}

pub struct Route<'a> {
    pub operation: Operation<'a>,
    /// The parameters that fill whole segments, decoded.
    pub values: Vec<(String, String)>,
}

impl<'a> Operation<'a> {
    pub fn at(document: &'a Document, template: &'a str, method: &'a str) -> Option<Self> {
        let item = document.path_item(template);
        Some(Self {
            method,
            template,
            definition: item.get(method)?,
            item,
        })
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.method.to_uppercase(), self.template)
    }

    /// Its own parameters, and those of its path that they do not replace.
    pub fn parameters(&self, document: &'a Document) -> Result<Vec<&'a Value>, String> {
        let mut all: Vec<&Value> = Vec::new();
        for written in items(&self.definition["parameters"]).chain(items(&self.item["parameters"]))
        {
            let new = document.resolve(written)?;
            if !all
                .iter()
                .any(|it| it["name"] == new["name"] && it["in"] == new["in"])
            {
                all.push(new);
            }
        }
        Ok(all)
    }

    fn holds_slashes(&self, document: &Document, written: &str) -> bool {
        let parameters = self.parameters(document).unwrap_or_default();
        let mut own = parameters
            .into_iter()
            .filter(|it| it["in"] == "path" && it["name"] == written);
        let is_marked = own.any(|it| {
            let schema = &it["schema"];
            let samples = [&it["example"], &schema["example"], &schema["default"]];
            it["x-multi-segment"] == true
                || schema["format"] == "path"
                || it["allowReserved"] == true
                || samples
                    .iter()
                    .any(|it| it.as_str().is_some_and(|it| it.contains('/')))
        });
        is_marked
            || written.contains(['+', '*'])
            || words(written)
                .last()
                .is_some_and(|last| WITH_SLASHES.contains(&last.as_str()))
    }
}

pub struct Router<'a> {
    pub document: &'a Document,
    /// The path of the upstream's `url`, which may differ from those that are described.
    pub base: &'a str,
}

impl<'a> Router<'a> {
    /// What is left of `path` under each base path of `operation`, or else of the description.
    fn under_bases<'p>(
        &self,
        operation: Option<&Operation>,
        path: &'p [&'p str],
    ) -> Vec<&'p [&'p str]> {
        let urls = operation
            .into_iter()
            .flat_map(|own| [&own.definition["servers"], &own.item["servers"]])
            .chain([self.document.get("/servers")])
            .map(server_urls)
            .find(|urls| !urls.is_empty())
            .unwrap_or_else(|| vec![String::new()]);
        let described = urls.iter().map(|url| match url.split_once("//") {
            Some((_, rest)) => rest.split_once('/').map_or("", |(_, path)| path),
            None => url.trim_start_matches('.'),
        });
        let bases = described.chain(Some(self.base).filter(|base| *base != "/"));
        bases
            .filter_map(|base| {
                let base = segments(base);
                let (start, rest) = path.split_at_checked(base.len())?;
                (base.iter().zip(start))
                    .all(|(template, segment)| fills(template, segment))
                    .then_some(rest)
            })
            .collect()
    }

    /// The operations on `path`, whatever their method, the best match first.
    pub fn routes(&self, path: &str) -> Vec<Route<'a>> {
        let (has_slash, path) = (path.ends_with('/'), segments(path));
        let mut found = Vec::new();
        let mut templates = self.document.templates();
        // Most paths are ruled out here, before their operations are read.
        templates.retain(|template| {
            let may_fit = |segment: &&str| {
                segment.contains(['{', '%']) || !segment.is_ascii() || path.contains(segment)
            };
            path.len() <= MOST_SEGMENTS && template_segments(template).iter().all(may_fit)
        });
        let operations = templates.into_iter().flat_map(|template| {
            METHODS.map(|method| Operation::at(self.document, template, method))
        });
        for operation in operations.flatten() {
            let template = template_segments(operation.template);
            let holds_slashes = |name: &str| operation.holds_slashes(self.document, name);
            let mut rests = self.under_bases(Some(&operation), &path).into_iter();
            let matched = rests
                .find_map(|rest| Some((rest.len(), capture(&template, rest, &holds_slashes)?)));
            if let Some((length, values)) = matched {
                let vagueness: Vec<_> = template
                    .iter()
                    .map(|it| (it.contains('{'), parameter(it).is_some()))
                    .collect();
                found.push((
                    (
                        length.abs_diff(template.len()),
                        vagueness,
                        operation.template.ends_with('/') != has_slash,
                    ),
                    Route { operation, values },
                ));
            }
        }
        found.sort_by(|a, b| a.0.cmp(&b.0));
        found.into_iter().map(|(_, route)| route).collect()
    }

    /// The operation that `path` is most likely a slip for, with its base path if that is the slip.
    pub fn nearest(&self, method: &str, path: &str) -> Option<String> {
        let path = segments(path);
        let method = METHODS
            .into_iter()
            .find(|known| known.eq_ignore_ascii_case(method))?;
        let rest = self.under_bases(None, &path).pop();
        let scored = self.document.templates().into_iter().map(|written| {
            let template = template_segments(written);
            let tail = &path[path.len().saturating_sub(template.len())..];
            let given = rest.unwrap_or(tail);
            let likeness =
                template
                    .iter()
                    .zip(given)
                    .map(|(wanted, got)| match wanted.contains('{') {
                        true => 0.5,
                        false => strsim::normalized_damerau_levenshtein(
                            wanted,
                            &crate::text::excerpt(got, 100),
                        ),
                    });
            let score = likeness.sum::<f64>() / template.len().max(given.len()).max(1) as f64;
            (score, written)
        });
        let mut scored = Vec::from_iter(scored.filter(|(score, _)| *score > 0.4));
        scored.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut best_first = scored.into_iter().rev();
        let operation =
            best_first.find_map(|(_, template)| Operation::at(self.document, template, method))?;
        let is_under_base = !self.under_bases(Some(&operation), &path).is_empty();
        let server = server_urls(self.document.get("/servers"))
            .into_iter()
            .next()
            .filter(|_| !is_under_base);
        Some(
            operation.name()
                + &server
                    .map(|url| format!(" under {url}"))
                    .unwrap_or_default(),
        )
    }
}

/// A slash at the end makes no difference to most services, so it only breaks a tie.
fn segments(path: &str) -> Vec<&str> {
    let path = path.strip_prefix('/').unwrap_or(path);
    path.split_terminator('/').collect()
}

fn template_segments(template: &str) -> Vec<&str> {
    // Some descriptions tell operations on one path apart by a fragment or a query.
    segments(template.split(['#', '?']).next().unwrap_or_default())
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Whether `text` is `template` with some text for each `{name}`.
pub fn fills(template: &str, text: &str) -> bool {
    let pattern = compiled!(r"\{[^}]*\}").replace_all(template, crate::secrets::FIXTURE_MASK);
    fits(&decoded(&pattern), &decoded(text))
}

/// The name of the parameter that is all of `segment`.
fn parameter(segment: &str) -> Option<&str> {
    segment
        .strip_prefix('{')?
        .strip_suffix('}')
        .filter(|name| !name.contains('{'))
}

fn capture(
    template: &[&str],
    path: &[&str],
    holds_slashes: &dyn Fn(&str) -> bool,
) -> Option<Vec<(String, String)>> {
    let Some((first, rest)) = template.split_first() else {
        return path.is_empty().then(Vec::new);
    };
    let Some(name) = parameter(first) else {
        fills(first, path.first()?).then_some(())?;
        return capture(rest, &path[1..], holds_slashes);
    };
    // Only the first such parameter takes several, which keeps this quick. The last may be empty.
    let (lengths, later): (_, &dyn Fn(&str) -> bool) =
        match path.len() != template.len() && holds_slashes(name) {
            true => (usize::from(!rest.is_empty())..=path.len(), &|_| false),
            false => (1..=1, holds_slashes),
        };
    lengths.into_iter().find_map(|length| {
        let (taken, left) = path
            .split_at_checked(length)
            .filter(|(taken, _)| *taken != [""])?;
        let mut values = capture(rest, left, later)?;
        values.push((name.to_owned(), decoded(&taken.join("/"))));
        Some(values)
    })
}
