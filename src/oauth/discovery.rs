//! From a 401 to the endpoints of a login, as clients of each revision find them.

use serde_json::{Value, json};
use url::Url;

use super::web::{Outage, Web, is_safe, plain};
use crate::json::items;
use crate::mcp::client::{Anomaly, Challenge, Denial};

const RESOURCE_PATH: &str = "/.well-known/oauth-protected-resource";
const OAUTH_PATH: &str = "/.well-known/oauth-authorization-server";
const OPENID_PATH: &str = "/.well-known/openid-configuration";

/// An authorization server's metadata, once it has been validated.
#[derive(Clone)]
pub struct Metadata {
    pub issuer: String,
    /// Absent where it has no authorization-code flow.
    pub authorization: Option<Url>,
    pub token: Url,
    pub registration: Option<Url>,
    pub document: Value,
}

pub enum Trouble {
    /// There is no metadata anywhere.
    Missing,
    /// What clients reject, and the evidence.
    Rejected(String, String),
    Outage(Outage),
}

impl From<Outage> for Trouble {
    fn from(outage: Outage) -> Self {
        Self::Outage(outage)
    }
}

impl From<Trouble> for Denial {
    fn from(trouble: Trouble) -> Self {
        Self::Obstacle(match trouble {
            Trouble::Outage(outage) => return outage.into(),
            Trouble::Missing => "it has no OAuth metadata, so pass --header 'Authorization: Bearer ${TOKEN}' or set `headers`".into(),
            Trouble::Rejected(..) => "its login cannot be used until its metadata is corrected".into(),
        })
    }
}

pub struct Discovery {
    /// What a token is asked for.
    pub resource: String,
    /// The scopes to ask for at first.
    pub scopes: Vec<String>,
    /// Those that the server's metadata lists, which a later request may need.
    pub supported_scopes: Vec<String>,
    pub issuer: Result<Metadata, Trouble>,
}

/// What is wrong with the metadata is flagged on the log.
pub async fn discover(web: &Web, challenge: &Challenge) -> Discovery {
    let (mut resource, mut supported_scopes) = (plain(&web.server), Vec::new());
    if web.server.path() == "/" {
        resource.pop();
    }
    let issuer = async {
        let Some(document) = resource_document(web, challenge).await? else {
            return at_the_root(web).await;
        };
        if let Some(named) = document["resource"].as_str() {
            named.clone_into(&mut resource);
        }
        supported_scopes.extend(texts(&document["scopes_supported"]).map(str::to_owned));
        named_issuer(web, issuer_of(&document, &web.server)?).await
    }
    .await;
    match &issuer {
        Err(Trouble::Missing) if !challenge.is_present => web.log.flag(Anomaly::NoLogin),
        Err(Trouble::Rejected(flaw, evidence)) => web.log.flag(Anomaly::BadLogin {
            flaw: flaw.clone(),
            evidence: evidence.clone(),
        }),
        _ => {}
    }
    Discovery {
        resource,
        scopes: match challenge.scopes.as_slice() {
            [] => supported_scopes.clone(),
            named => named.to_vec(),
        },
        supported_scopes,
        issuer,
    }
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    items(list).filter_map(Value::as_str)
}

fn at_path(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(path);
    url.set_query(None);
    url.set_fragment(None);
    url
}

/// The first document that has one of `keys`, since a site may answer every path with a page.
/// Without one, what was found instead.
async fn first_of(
    web: &Web,
    base: &Url,
    mut paths: Vec<String>,
    keys: [&str; 2],
) -> Result<Result<Value, String>, Outage> {
    let mut found = Vec::new();
    paths.dedup();
    for url in paths.iter().map(|path| at_path(base, path)) {
        let instead = match web.document(&url).await? {
            Ok(document) if keys.iter().any(|key| document.get(key).is_some()) => {
                return Ok(Ok(document));
            }
            Ok(_) => "other JSON".into(),
            Err(instead) => instead,
        };
        found.push(format!("{url}: {instead}"));
    }
    Ok(Err(found.join("\n")))
}

async fn resource_document(web: &Web, challenge: &Challenge) -> Result<Option<Value>, Trouble> {
    let Some(named) = &challenge.resource_metadata else {
        let own_path = web.server.path().trim_end_matches('/');
        let paths = vec![format!("{RESOURCE_PATH}{own_path}"), RESOURCE_PATH.into()];
        return Ok(first_of(
            web,
            &web.server,
            paths,
            ["resource", "authorization_servers"],
        )
        .await?
        .ok());
    };
    let found = match Url::parse(named) {
        Ok(url) => web.document(&url).await?,
        Err(_) => Err("no absolute URL".into()),
    };
    found.map(Some).map_err(|instead| {
        let flaw = format!("the resource_metadata of its 401 leads to {instead}, not to metadata");
        Trouble::Rejected(flaw, named.clone())
    })
}

/// The first authorization server, which is the one that clients take.
fn issuer_of<'a>(document: &'a Value, server: &Url) -> Result<&'a str, Trouble> {
    let rejected = |flaw: &str| {
        let evidence = format!(
            "the endpoint is {}\n{}",
            plain(server),
            crate::mcp::client::brief(document)
        );
        Trouble::Rejected(format!("its protected resource metadata {flaw}"), evidence)
    };
    let resource = document["resource"]
        .as_str()
        .and_then(|it| Url::parse(it).ok());
    let resource = resource.ok_or_else(|| rejected("has no URL as its `resource`"))?;
    let folder = |url: &Url| format!("{}/", plain(url).trim_end_matches('/'));
    if !folder(server).starts_with(&folder(&resource)) {
        return Err(rejected("has a `resource` that is not this endpoint"));
    }
    document["authorization_servers"][0]
        .as_str()
        .ok_or_else(|| rejected("lists no `authorization_servers`"))
}

async fn named_issuer(web: &Web, name: &str) -> Result<Metadata, Trouble> {
    let rejected = |flaw: &str, evidence| {
        Trouble::Rejected(
            format!("the authorization server in its metadata {flaw}"),
            evidence,
        )
    };
    let url = Url::parse(name).ok().filter(|url| web.may_read(url));
    let url = url.ok_or_else(|| rejected("is not a public https URL", name.to_owned()))?;
    let path = url.path().trim_end_matches('/');
    let paths = vec![
        format!("{OAUTH_PATH}{path}"),
        format!("{OPENID_PATH}{path}"),
        format!("{path}{OPENID_PATH}"),
    ];
    let document = first_of(web, &url, paths, ["issuer", "token_endpoint"]).await?;
    let document = document.map_err(|found| rejected("serves no metadata of its own", found))?;
    // The official clients compare the two as text.
    if let Some(issuer) = document["issuer"].as_str()
        && issuer != name
        && issuer.trim_end_matches('/') == name.trim_end_matches('/')
    {
        let flaw = "differs by a final slash from the `issuer` in that server's own metadata";
        let evidence = format!("authorization_servers: {name}\nissuer: {issuer}");
        return Err(rejected(flaw, evidence));
    }
    validated(document, |issuer| issuer == name, &web.server)
}

/// In 2025-03-26 the server's own origin is the authorization server.
async fn at_the_root(web: &Web) -> Result<Metadata, Trouble> {
    let paths = vec![OAUTH_PATH.into(), OPENID_PATH.into()];
    let document = first_of(web, &web.server, paths, ["issuer", "token_endpoint"]).await?;
    let is_own = |issuer: &str| Url::parse(issuer).is_ok_and(|url| web.is_own(&url));
    validated(document.map_err(|_| Trouble::Missing)?, is_own, &web.server)
}

/// The endpoints that 2025-03-26 prescribes for a server with no metadata.
pub fn by_default(server: &Url) -> Result<Metadata, Trouble> {
    let origin = server.origin().ascii_serialization();
    let document = json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "response_types_supported": ["code"],
        "code_challenge_methods_supported": ["S256"],
    });
    validated(document, |_| true, server)
}

fn validated(
    document: Value,
    is_expected: impl Fn(&str) -> bool,
    server: &Url,
) -> Result<Metadata, Trouble> {
    let rejected = |flaw: String, key: &str| {
        let evidence = format!("{key}: {}", crate::mcp::client::brief(&document[key]));
        Trouble::Rejected(
            format!("the metadata of its authorization server {flaw}"),
            evidence,
        )
    };
    let endpoint = |key: &str| {
        let url = document[key].as_str().and_then(|it| Url::parse(it).ok());
        let url = url.filter(|url| is_safe(url, server));
        url.ok_or_else(|| rejected(format!("has no public https URL as its `{key}`"), key))
    };
    let lists = |key: &str, item: &str| {
        let is_listed = texts(&document[key]).any(|it| it == item);
        is_listed
            .then_some(())
            .ok_or_else(|| rejected(format!("has no {item} in `{key}`"), key))
    };
    let issuer = document["issuer"].as_str().filter(|it| is_expected(it));
    let issuer = issuer.ok_or_else(|| {
        rejected(
            "has an `issuer` other than the URL that it is found by".into(),
            "issuer",
        )
    })?;
    let grants = "grant_types_supported";
    let mut authorization = None;
    if document[grants].is_null() || lists(grants, "authorization_code").is_ok() {
        authorization = Some(endpoint("authorization_endpoint")?);
        lists("response_types_supported", "code")?;
        lists("code_challenge_methods_supported", "S256")?;
    }
    let registers = !document["registration_endpoint"].is_null();
    Ok(Metadata {
        issuer: issuer.to_owned(),
        authorization,
        token: endpoint("token_endpoint")?,
        registration: registers
            .then(|| endpoint("registration_endpoint"))
            .transpose()?,
        document,
    })
}

impl Metadata {
    pub fn takes_documents(&self) -> bool {
        self.document["client_id_metadata_document_supported"] == true
    }

    pub fn lists(&self, key: &str, item: &str) -> bool {
        texts(&self.document[key]).any(|it| it == item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server() -> Url {
        "https://mcp.example.com/v1/mcp?key=a".parse().unwrap()
    }

    #[test]
    fn a_resource_is_the_endpoint_or_a_folder_above_it() {
        for (resource, expected) in [
            ("https://mcp.example.com/v1/mcp", true),
            ("https://MCP.example.com:443/v1/mcp/", true),
            ("https://mcp.example.com", true),
            ("https://mcp.example.com/v1/m", false),
            ("https://mcp.example.com/v1/mcp/more", false),
            ("http://mcp.example.com/v1/mcp", false),
            ("https://mcp.example.co", false),
            ("my-api", false),
        ] {
            let document = json!({"resource": resource, "authorization_servers": ["a"]});
            assert_eq!(
                issuer_of(&document, &server()).is_ok(),
                expected,
                "{resource}"
            );
        }
    }

    #[test]
    fn each_field_that_clients_need_is_validated() {
        let sound = by_default(&server()).ok().unwrap().document;
        for (key, value) in [
            ("token_endpoint", json!("http://mcp.example.com/token")),
            ("authorization_endpoint", json!("/authorize")),
            ("registration_endpoint", json!("http://localhost/register")),
            ("response_types_supported", json!(["token"])),
            ("code_challenge_methods_supported", json!(["plain"])),
            ("issuer", json!(null)),
        ] {
            let mut document = sound.clone();
            document[key] = value;
            let found = validated(document, |_| true, &server());
            assert!(
                matches!(found, Err(Trouble::Rejected(flaw, _)) if flaw.contains(key)),
                "{key}"
            );
        }
        let for_machines = json!({"issuer": "a", "token_endpoint": sound["token_endpoint"], "grant_types_supported": ["client_credentials"]});
        assert!(
            validated(for_machines, |_| true, &server()).is_ok_and(|it| it.authorization.is_none())
        );
    }
}
