//! A folder of fixtures, and which of them answers a request.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::UpstreamError;
use super::conditions::Content;
use super::fixture::Fixture;
use super::key::Key;
use super::log::Objection;
use super::reply::Reply;
use crate::text::excerpt;

#[derive(Default)]
pub struct Fixtures(Vec<Fixture>);

/// Every body that the fixtures in `folder` can answer with.
pub fn response_bodies(folder: &Path) -> Vec<bytes::Bytes> {
    let fixtures = Fixtures::load(folder).unwrap_or_default().0.into_iter();
    let replies = fixtures.flat_map(|fixture| fixture.replies);
    replies.map(|reply| reply.body).collect()
}

impl Fixtures {
    /// A folder that does not exist yet has none.
    pub fn load(folder: &Path) -> Result<Self, UpstreamError> {
        let listing = std::fs::read_dir(folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = match listing {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            listing => listing.map_err(|error| UpstreamError::Read(folder.into(), error))?,
        };
        paths.retain(|path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            !name.starts_with('.') && name.to_ascii_lowercase().ends_with(".json")
        });
        paths.sort();
        let mut fixtures = Vec::<Fixture>::new();
        for path in paths {
            let bytes =
                std::fs::read(&path).map_err(|error| UpstreamError::Read(path.clone(), error))?;
            let fixture = Fixture::parse(path.clone(), &bytes).map_err(|reason| {
                let path = path.clone();
                UpstreamError::InvalidFixture { path, reason }
            })?;
            if let Some(first) = fixtures
                .iter()
                .find(|it| it.key == fixture.key && it.conditions == fixture.conditions)
            {
                return Err(UpstreamError::DuplicateFixture {
                    first: first.path.clone(),
                    second: path,
                    request: fixture.key.to_string(),
                });
            }
            fixtures.push(fixture);
        }
        fixtures.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(Self(fixtures))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those for exactly this method, path and query.
    pub fn of<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = &'a Fixture> {
        self.0.iter().filter(move |it| it.key == *key)
    }

    /// The next reply to a request. The fixture that asks the most of its body and headers wins,
    /// and then one that spells it out wins over one with masks.
    pub fn answer(&mut self, request: &Key, masked: &Key, content: &Content) -> Option<Reply> {
        let fitting = self.0.iter_mut().filter(|it| {
            it.has_target(request, masked) && it.conditions.differences(content).is_empty()
        });
        let fixture = fitting.rev().max_by_key(|it| {
            (
                it.conditions.specificity(),
                it.key == *request,
                it.key == *masked,
            )
        })?;
        fixture.served += 1;
        Some(fixture.reply(fixture.served - 1).clone())
    }

    /// How a request that nothing answers differs from the fixture that is most like it.
    pub fn nearest(&self, request: &Key, masked: &Key, content: &Content) -> Option<Objection> {
        let bare = |key: &Key| Key {
            query: Vec::new(),
            ..key.clone()
        };
        let compared = self.0.iter().map(|fixture| {
            let has_path = bare(&fixture.key).covers(&bare(request));
            let mut differences = fixture.conditions.differences(content);
            differences.retain(|_| has_path);
            let is_other_body = differences.iter().any(|it| !it.starts_with("headers"));
            if !fixture.has_target(request, masked) {
                differences.push(format!("expected {}, got {masked}", fixture.key));
            }
            let [own, sent] = [&fixture.key, masked].map(|it| excerpt(&it.to_string(), 300));
            (
                (
                    !has_path,
                    is_other_body,
                    differences.len(),
                    strsim::levenshtein(&own, &sent),
                ),
                fixture,
                differences,
            )
        });
        let ((_, is_other_body, ..), fixture, differences) = compared.min_by_key(|it| it.0)?;
        let file = fixture.path.file_name()?.to_string_lossy().into_owned();
        Some(Objection::NearFixture {
            file,
            differences,
            is_other_body,
        })
    }

    pub fn rewind(&mut self) {
        for fixture in &mut self.0 {
            fixture.served = 0;
        }
    }
}
