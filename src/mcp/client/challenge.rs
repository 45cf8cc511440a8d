//! What a `WWW-Authenticate` header asks of a client.

use std::collections::HashMap;

use http::HeaderMap;
use http::header::WWW_AUTHENTICATE;

use crate::pattern::compiled;

#[derive(Debug, Default, PartialEq)]
pub struct Challenge {
    /// Whether there is one at all, of any scheme. The rest is from that of `Bearer`.
    pub is_present: bool,
    pub lacks_scope: bool,
    pub scopes: Vec<String>,
    pub resource_metadata: Option<String>,
}

impl Challenge {
    pub fn of(headers: &HeaderMap) -> Self {
        let part = compiled!(r#"([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?"#);
        let mut parameters = HashMap::new();
        for value in headers.get_all(WWW_AUTHENTICATE) {
            let mut is_bearer = false;
            for found in part.captures_iter(&String::from_utf8_lossy(value.as_bytes())) {
                let name = found[1].to_ascii_lowercase();
                match found.get(2).or(found.get(3)) {
                    None => is_bearer = name == "bearer",
                    Some(value) if is_bearer => {
                        let value = compiled!(r"\\(.)").replace_all(value.as_str(), "$1");
                        parameters.entry(name).or_insert(value.into_owned());
                    }
                    Some(_) => {}
                }
            }
        }
        let scope = parameters.remove("scope").unwrap_or_default();
        Self {
            is_present: headers.contains_key(WWW_AUTHENTICATE),
            lacks_scope: parameters.remove("error").as_deref() == Some("insufficient_scope"),
            scopes: scope.split_whitespace().map(str::to_owned).collect(),
            resource_metadata: parameters.remove("resource_metadata"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(values: &[&str]) -> Challenge {
        let headers = values
            .iter()
            .map(|it| (WWW_AUTHENTICATE, it.parse().unwrap()));
        Challenge::of(&headers.collect())
    }

    #[test]
    fn only_the_parameters_of_bearer_count() {
        let expected = Challenge {
            is_present: true,
            lacks_scope: true,
            scopes: vec!["a:b".into(), "c".into()],
            resource_metadata: Some("https://example.com/m?a=b".into()),
        };
        let bearer = r#"bearer error_description="no \"x\", scope=z", Scope = "a:b c", error=insufficient_scope,resource_metadata=https://example.com/m?a=b"#;
        let basic = r#"Basic realm="Bearer", scope="other""#;
        assert_eq!(read(&[bearer]), expected);
        assert_eq!(read(&[basic, bearer]), expected);
        assert_eq!(read(&[&format!("{basic}, {bearer}, {basic}")]), expected);
        assert!(read(&[basic]).is_present && read(&[basic]).scopes.is_empty());
        assert_eq!(read(&[]), Challenge::default());
    }
}
