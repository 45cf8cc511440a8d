//! The fields of a request's body.

use http::header::CONTENT_TYPE;

use super::relay::Outgoing;
use super::reply::has_type;

/// The fields of a form, URL-encoded or multipart. A file is its text.
pub fn form(request: &Outgoing) -> Option<Vec<(String, String)>> {
    if has_type(&request.headers, "x-www-form-urlencoded") {
        return Some(
            url::form_urlencoded::parse(&request.body)
                .into_owned()
                .collect(),
        );
    }
    let content_type = request.headers.get(CONTENT_TYPE)?.to_str().ok()?;
    let boundary =
        attribute(content_type, "boundary").filter(|_| has_type(&request.headers, "multipart/"))?;
    let body = format!("\r\n{}", String::from_utf8_lossy(&request.body));
    let delimiter = format!("\r\n--{boundary}");
    let fields = body.split(&delimiter).skip(1).filter_map(|part| {
        let (head, content) = part.split_once("\r\n\r\n")?;
        let name = head.lines().find_map(|line| attribute(line, "name"))?;
        Some((name.to_owned(), content.to_owned()))
    });
    Some(fields.collect())
}

fn attribute<'a>(header: &'a str, wanted: &str) -> Option<&'a str> {
    let mut attributes = header.split(';').filter_map(|it| it.trim().split_once('='));
    let (_, value) = attributes.find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
    Some(value.trim_matches('"'))
}
