//! Absolute links to a real service, turned to the loopback address that stands for it.

use http::HeaderMap;
use http::header::{CONTENT_ENCODING, HeaderValue};
use url::form_urlencoded::byte_serialize;

use super::reply::Reply;
use crate::config::Upstream;

#[derive(Default)]
pub struct Links(Vec<Link>);

struct Link {
    upstream: String,
    real: String,
    /// The ways in which a response may write `real`.
    spellings: Vec<String>,
    local: String,
}

impl Links {
    pub fn add(&mut self, upstream: &Upstream, local: String) {
        let url = &upstream.url;
        let real = url.origin().ascii_serialization();
        let mut spellings = vec![real.clone()];
        if let (None, Some(port)) = (url.port(), url.port_or_known_default()) {
            spellings.push(format!("{real}:{port}"));
            // A service behind a load balancer often links to itself without TLS.
            spellings.extend(
                real.strip_prefix("https:")
                    .map(|rest| format!("http:{rest}")),
            );
        }
        self.0.push(Link {
            upstream: upstream.name.clone(),
            real,
            spellings,
            local,
        });
    }

    /// Where upstreams share an origin, the one that answered gets the links.
    fn localise_text(&self, answering: &str, text: &str) -> String {
        let mut links: Vec<_> = self.0.iter().collect();
        links.sort_by_key(|link| link.upstream != answering);
        let escaped = |origin: &str| origin.replace('/', r"\/");
        let mut text = text.to_owned();
        for link in links {
            for real in &link.spellings {
                text = replace_origin(&text, real, &link.local);
                text = replace_origin(&text, &escaped(real), &escaped(&link.local));
            }
        }
        text
    }

    pub fn localise_headers(&self, answering: &str, headers: &mut HeaderMap) {
        for value in headers.values_mut() {
            if let Ok(text) = str::from_utf8(value.as_bytes())
                && let Ok(local) = HeaderValue::try_from(self.localise_text(answering, text))
            {
                *value = local;
            }
        }
    }

    pub fn localise(&self, answering: &str, mut reply: Reply) -> Reply {
        self.localise_headers(answering, &mut reply.headers);
        if !reply.headers.contains_key(CONTENT_ENCODING)
            && let Ok(text) = str::from_utf8(&reply.body)
        {
            reply.body = self.localise_text(answering, text).into();
        }
        reply
    }

    /// Undoes the change in a query, where a server may pass on a link that it was given.
    pub fn restore(&self, query: &str) -> String {
        let encoded = |origin: &str| byte_serialize(origin.as_bytes()).collect::<String>();
        self.0.iter().fold(query.to_owned(), |query, link| {
            let query = replace_origin(&query, &link.local, &link.real);
            replace_origin(&query, &encoded(&link.local), &encoded(&link.real))
        })
    }
}

/// Replaces `from` where it is a whole origin, and not the start of a longer host or port.
fn replace_origin(text: &str, from: &str, to: &str) -> String {
    let mut replaced = String::with_capacity(text.len());
    let mut copied = 0;
    for (start, _) in text.match_indices(from) {
        let end = start + from.len();
        let goes_on = match text.as_bytes()[end..] {
            [b'.' | b':', next, ..] => next.is_ascii_alphanumeric(),
            [next, ..] => next.is_ascii_alphanumeric() || b"-_@".contains(&next),
            [] => false,
        };
        if !goes_on {
            replaced.extend([&text[copied..start], to]);
            copied = end;
        }
    }
    replaced + &text[copied..]
}
