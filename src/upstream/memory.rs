//! The replies of live services, kept so that both sides of a comparison get the same ones.

use bytes::Bytes;

use super::key::Key;
use super::reply::Reply;

/// In bytes. Later replies are not kept.
const CAPACITY: usize = 256 << 20;

#[derive(PartialEq)]
pub struct Asked {
    pub upstream: String,
    pub key: Key,
    pub body: Bytes,
}

#[derive(Default)]
pub struct Memory {
    /// Each with whether this run has had it. An error is why the service could not be reached.
    replies: Vec<(Asked, Result<Reply, String>, bool)>,
    size: usize,
    /// False during the working tree's ordinary test, which always asks the service.
    pub is_serving: bool,
}

impl Memory {
    pub fn keep(&mut self, asked: Asked, reply: Result<Reply, String>) {
        self.size += asked.body.len() + reply.as_ref().map_or(0, |reply| reply.body.len());
        if self.size <= CAPACITY {
            self.replies.push((asked, reply, true));
        }
    }

    pub fn rewind(&mut self) {
        self.replies
            .iter_mut()
            .for_each(|(.., is_used)| *is_used = false);
    }

    /// The next reply to this very request. Failing that, a success for its path, since a query or
    /// a body may hold the time.
    pub fn recall(&mut self, asked: &Asked) -> Option<Result<Reply, String>> {
        let fitting = self.replies.iter_mut().filter(|(known, reply, _)| {
            let has_same_path = (&known.upstream, &known.key.method, &known.key.path)
                == (&asked.upstream, &asked.key.method, &asked.key.path);
            self.is_serving
                && (known == asked
                    || has_same_path && reply.as_ref().is_ok_and(|reply| reply.status.is_success()))
        });
        let (_, reply, is_used) =
            fitting.min_by_key(|(known, _, is_used)| (known != asked, *is_used))?;
        *is_used = true;
        Some(reply.clone())
    }
}
