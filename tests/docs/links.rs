//! Links between the pages, and to files.

use pulldown_cmark::{Event, Tag};

use crate::samples::{PAGES, events};
use crate::support::repo;

/// The anchors that GitHub gives to the headings.
fn anchors(markdown: &str) -> Vec<String> {
    let headings = markdown.lines().filter(|line| line.starts_with('#'));
    let is_dropped = |it: char| !it.is_alphanumeric() && !" -_".contains(it);
    headings
        .map(|line| {
            line.replace(is_dropped, "")
                .trim()
                .replace(' ', "-")
                .to_lowercase()
        })
        .collect()
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for (page, markdown) in &*PAGES {
        for event in events(markdown) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            else {
                continue;
            };
            let here = url::Url::from_file_path(repo(page)).unwrap();
            let target = here.join(&dest_url).unwrap();
            if target.scheme() != "file" {
                continue;
            }
            let file = target.to_file_path().unwrap();
            let has = |anchor: &str| {
                anchors(&std::fs::read_to_string(&file).unwrap()).contains(&anchor.into())
            };
            if !file.exists() || !target.fragment().is_none_or(has) {
                broken.push(format!("{page}: {dest_url}"));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
