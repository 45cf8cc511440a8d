//! Holds a request against its operation.

use http::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, COOKIE};
use serde_json::{Value, json};

use super::decode::{nest, of_property, typed};
use super::document::{Document, text_of};
use super::route::Route;
use super::translate::{Direction, parts, translate};
use crate::json::{entries, items};
use crate::secrets::{Place, is_secret};
use crate::text::{did_you_mean, excerpt};
use crate::upstream::body;
use crate::upstream::log::Objection;
use crate::upstream::relay::Outgoing;
use crate::upstream::reply::has_type;

/// Headers that OpenAPI describes in other ways, and that it ignores as parameters.
const RESERVED_HEADERS: [&str; 3] = ["accept", "authorization", "content-type"];
const MOST_UNDECLARED: usize = 5;

type Pairs = Vec<(String, String)>;

pub struct Check<'a> {
    pub document: &'a Document,
    pub route: &'a Route<'a>,
    pub request: &'a Outgoing,
    /// Whether a value counts wherever it was sent: in the query, in a form or in JSON.
    pub is_lenient: bool,
}

impl Check<'_> {
    /// An error says why the operation's description cannot be used.
    pub fn objection(&self) -> Result<Option<Objection>, String> {
        if let Some(credential) = self.missing_credential() {
            return Ok(Some(Objection::NoCredential(credential)));
        }
        let parameters = self.route.operation.parameters(self.document)?;
        let (mut faults, mut undeclared) = (Vec::new(), Vec::new());
        for place in ["path", "query", "header", "cookie"] {
            let own: Vec<_> = parameters
                .iter()
                .copied()
                .filter(|it| {
                    it["in"] == place && !self.is_replaced_by_authorization(it["name"].as_str())
                })
                .collect();
            if own.is_empty() && place != "query" {
                continue;
            }
            let (schema, value) = self.parameters(place, &own)?;
            faults.extend(violations(place, &schema, &value)?);
            if place == "query" {
                let mut value = value;
                let is_credential = |name: &str| {
                    is_secret(name, Place::Parameter) || self.schemes().any(|it| it["name"] == name)
                };
                value
                    .as_object_mut()
                    .into_iter()
                    .for_each(|it| it.retain(|name, _| !is_credential(name)));
                find_undeclared(&schema, &[&schema], &value, "query $", &mut undeclared);
            }
        }
        match self.body()? {
            Ok(Some((schema, value))) => {
                faults.extend(violations("body", &schema, &value)?);
                find_undeclared(&schema, &[&schema], &value, "body $", &mut undeclared);
            }
            Ok(None) => {}
            Err(fault) => faults.push(fault),
        }
        undeclared.truncate(MOST_UNDECLARED);
        Ok(match (faults.is_empty(), undeclared.is_empty()) {
            (false, _) => Some(Objection::NotAllowed([faults, undeclared].concat())),
            (true, false) => Some(Objection::Undeclared(undeclared)),
            (true, true) => None,
        })
    }

    fn is_replaced_by_authorization(&self, name: Option<&str>) -> bool {
        self.is_lenient
            && self.request.headers.contains_key(AUTHORIZATION)
            && name.is_some_and(|name| is_secret(name, Place::Parameter))
    }

    fn described_body(&self) -> Result<&Value, String> {
        let operation = &self.route.operation;
        self.document.resolve(&operation.definition["requestBody"])
    }

    /// The values of the query and of the body, sorted into those that the operation takes in its
    /// query and those that it takes in its body.
    fn regrouped(&self) -> (Pairs, Pairs) {
        let json: Value = serde_json::from_slice(&self.request.body).unwrap_or_default();
        let of_json = entries(&json).map(|(name, value)| (name.clone(), text_of(value)));
        let in_body = body::form(self.request).unwrap_or_else(|| of_json.collect());
        let parameters = self
            .route
            .operation
            .parameters(self.document)
            .unwrap_or_default();
        let takes_no_body = self.described_body().is_ok_and(Value::is_null);
        let belongs_in_query = |(name, _): &(String, String)| {
            let is_named =
                |parameter: &&Value| parameter["in"] == "query" && parameter["name"] == *name;
            takes_no_body || parameters.iter().any(is_named)
        };
        let all = self.sent("query").into_iter().chain(in_body);
        all.partition(belongs_in_query)
    }

    fn sent(&self, place: &str) -> Pairs {
        let headers = self.request.headers.iter();
        let headers = headers.map(|(name, value)| {
            (
                name.to_string(),
                String::from_utf8_lossy(value.as_bytes()).into_owned(),
            )
        });
        match place {
            "path" => self.route.values.clone(),
            "query" => url::form_urlencoded::parse(
                self.request.query.as_deref().unwrap_or_default().as_bytes(),
            )
            .into_owned()
            .collect(),
            "header" => headers.collect(),
            _ => {
                let lines: Vec<_> = headers
                    .filter(|(name, _)| *name == COOKIE.as_str())
                    .map(|(_, it)| it)
                    .collect();
                let cookies = lines
                    .iter()
                    .flat_map(|it| it.split(';'))
                    .filter_map(|it| it.trim().split_once('='));
                cookies
                    .map(|(name, value)| (name.to_owned(), value.to_owned()))
                    .collect()
            }
        }
    }

    /// The parameters of one place as the properties of an object: its schema, and what was sent.
    fn parameters(&self, place: &str, declared: &[&Value]) -> Result<(Value, Value), String> {
        let name_of = |it: &Value| {
            let name = it["name"].as_str().unwrap_or_default();
            if place == "header" {
                name.to_lowercase()
            } else {
                name.to_owned()
            }
        };
        let (mut properties, mut required) = (json!({}), Vec::new());
        for parameter in declared
            .iter()
            .filter(|it| place != "header" || !RESERVED_HEADERS.contains(&&*name_of(it)))
        {
            let inner = entries(&parameter["content"])
                .map(|(_, media)| media)
                .next();
            properties[name_of(parameter)] = inner.unwrap_or(parameter)["schema"].clone();
            if parameter["required"] == true && place != "path" {
                required.push(name_of(parameter));
            }
        }
        let whole = json!({"properties": properties, "required": required});
        let schema = translate(self.document, &whole, Direction::Request)?;
        let sent = match place {
            "query" if self.is_lenient => self.regrouped().0,
            _ => self.sent(place),
        };
        let mut sent = nest(&sent, |name| properties.get(name).is_some());
        let fields = sent.as_object_mut().expect("pairs nest into an object");
        if place == "header" || place == "cookie" {
            fields.retain(|name, _| properties.get(name).is_some());
        }
        for parameter in declared {
            let name = name_of(parameter);
            let own = [&schema["allOf"][0]["properties"][&name]];
            let style = parameter["style"].as_str().unwrap_or(if place == "query" {
                "form"
            } else {
                "simple"
            });
            let explodes = style == "form" && parameter["explode"] != false;
            if explodes && !fields.contains_key(&name) {
                // The properties of an exploded object are parameters of their own.
                let members = parts(&schema, &own, |all| all)
                    .into_iter()
                    .flat_map(|it| entries(&it["properties"]));
                let members: Value = members
                    .filter(|(it, _)| properties.get(it).is_none())
                    .filter_map(|(it, _)| fields.shift_remove_entry(it))
                    .collect();
                fields.extend((members != json!({})).then(|| (name.clone(), members)));
            }
            let separator = match style {
                "spaceDelimited" => Some(' '),
                "pipeDelimited" => Some('|'),
                _ => (!explodes).then_some(','),
            };
            if let Some(value) = fields.get_mut(&name) {
                if let (Some(text), "label" | "matrix") = (value.as_str(), style) {
                    *value = text
                        .trim_start_matches('.')
                        .trim_start_matches(&format!(";{name}="))
                        .into();
                }
                *value = typed(&schema, &own, value.take(), separator);
            }
        }
        Ok((schema, sent))
    }

    /// The body's schema and value where it can be read, or else what is wrong with it as a whole.
    fn body(&self) -> Result<Result<Option<(Value, Value)>, String>, String> {
        let described = self.described_body()?;
        let kinds: Vec<_> = entries(&described["content"]).collect();
        let was_json = has_type(&self.request.headers, "json");
        // JSON that is described as nothing else keeps its types, so that a wrong one is refused.
        let moved_to = kinds.iter().find(|(kind, _)| {
            self.is_lenient && (kind.contains("form") || is_json(kind) && !was_json)
        });
        if let Some((_, media)) = moved_to
            && let fields @ [_, ..] = &self.regrouped().1[..]
        {
            return Ok(Ok(Some(self.form(media, fields)?)));
        }
        if self.request.body.is_empty() || kinds.is_empty() {
            let is_missing = described["required"] == true && !kinds.is_empty();
            return Ok(if is_missing {
                Err("body: it is required, and none was sent".into())
            } else {
                Ok(None)
            });
        }
        let sent = self
            .request
            .headers
            .get(CONTENT_TYPE)
            .and_then(|it| it.to_str().ok());
        let sent = essence(sent.unwrap_or("no content type"));
        let group = format!("{}/*", sent.split('/').next().unwrap_or_default());
        let mut wanted = [sent.as_str(), &group, "*/*"].into_iter();
        let exact =
            wanted.find_map(|wanted| kinds.iter().find(|(kind, _)| essence(kind) == wanted));
        let Some((_, media)) = exact.or(kinds
            .iter()
            .find(|(kind, _)| is_json(kind) && is_json(&sent)))
        else {
            let kinds: Vec<_> = kinds.iter().map(|(kind, _)| kind.as_str()).collect();
            return Ok(Err(format!(
                "body: expected {}, got {sent}",
                kinds.join(" or ")
            )));
        };
        let value = match body::form(self.request) {
            _ if self.request.headers.contains_key(CONTENT_ENCODING) => return Ok(Ok(None)),
            Some(fields) => return Ok(Ok(Some(self.form(media, &fields)?))),
            None if is_json(&sent) => match serde_json::from_slice(&self.request.body) {
                Ok(value) => value,
                Err(error) => return Ok(Err(format!("body: it is not JSON: {error}"))),
            },
            None => return Ok(Ok(None)),
        };
        let schema = translate(self.document, &media["schema"], Direction::Request)?;
        Ok(Ok(Some((schema, value))))
    }

    /// The schema of `media`, and the value that a form's fields stand for under it.
    fn form(&self, media: &Value, fields: &[(String, String)]) -> Result<(Value, Value), String> {
        let mut written = media["schema"].clone();
        if let Some(Value::Array(required)) = written.get_mut("required") {
            required.retain(|name| !self.is_replaced_by_authorization(name.as_str()));
        }
        let schema = translate(self.document, &written, Direction::Request)?;
        let own = parts(&schema, &[&schema], |all| all);
        let mut value = nest(fields, |name| {
            own.iter()
                .any(|part| part["properties"].get(name).is_some())
        });
        for (name, field) in value.as_object_mut().into_iter().flatten() {
            let separator = (media["encoding"][name]["explode"] == false).then_some(',');
            *field = typed(&schema, &of_property(&own, name), field.take(), separator);
        }
        Ok((schema, value))
    }

    fn schemes(&self) -> impl Iterator<Item = &Value> {
        let schemes = entries(self.document.get("/components/securitySchemes"));
        schemes.filter_map(|(_, it)| self.document.resolve(it).ok())
    }

    /// Where the operation wants a credential, unless one of its ways to give them was used.
    fn missing_credential(&self) -> Option<String> {
        let ways = self
            .route
            .operation
            .definition
            .get("security")
            .unwrap_or(self.document.get("/security"));
        let has = |place, wanted: &str| {
            self.sent(place).iter().any(|(name, value)| {
                // A server whose variable is not set sends the scheme, with a word for nothing.
                let credential = value
                    .rsplit([' ', '='])
                    .find(|it| !it.is_empty())
                    .unwrap_or_default();
                let nothing = ["", "bearer", "basic", "token", "undefined", "none", "null"];
                name.eq_ignore_ascii_case(wanted) && !nothing.contains(&&*credential.to_lowercase())
            })
        };
        let lacking = |way: &Value| {
            entries(way).find_map(|(name, _)| {
                let scheme = self
                    .document
                    .resolve(&self.document.get("/components/securitySchemes")[name])
                    .ok()?;
                let (place, name) = match scheme["type"].as_str()? {
                    "apiKey" => (scheme["in"].as_str()?, scheme["name"].as_str()?),
                    "mutualTLS" => return None,
                    _ if has("query", "access_token") => return None,
                    _ => ("header", AUTHORIZATION.as_str()),
                };
                let noun = if place == "query" { "parameter" } else { place };
                (!has(place, name)).then(|| format!("the {noun} `{name}`"))
            })
        };
        let mut lacks: Vec<_> = items(ways).map(lacking).collect::<Option<_>>()?;
        lacks.dedup();
        (!lacks.is_empty()).then(|| lacks.join(" or "))
    }
}

/// A media type without its parameters.
pub fn essence(kind: &str) -> String {
    kind.split(';')
        .next()
        .unwrap_or_default()
        .trim()
        .to_lowercase()
}

pub fn is_json(kind: &str) -> bool {
    essence(kind).ends_with("/json") || essence(kind).ends_with("+json")
}

fn violations(place: &str, schema: &Value, value: &Value) -> Result<Vec<String>, String> {
    let found = crate::schema::violations(schema, value);
    let found = found.map_err(|error| format!("its {place} cannot be checked: {error}"))?;
    Ok(found.iter().map(|it| format!("{place} {it}")).collect())
}

/// The fields that a schema neither lists nor invites. JSON Schema allows them, and services
/// ignore them, which is how a misspelt optional field goes unnoticed.
fn find_undeclared(
    root: &Value,
    schemas: &[&Value],
    value: &Value,
    path: &str,
    found: &mut Vec<String>,
) {
    let parts = parts(root, schemas, |all| all);
    let of_items: Vec<_> = parts.iter().filter_map(|it| it.get("items")).collect();
    for (index, item) in items(value).enumerate().take(MOST_UNDECLARED) {
        find_undeclared(root, &of_items, item, &format!("{path}[{index}]"), found);
    }
    let listed: Vec<_> = parts
        .iter()
        .flat_map(|it| entries(&it["properties"]))
        .map(|(name, _)| name.as_str())
        .collect();
    let speaks_of_others = parts.iter().any(|it| {
        it.get("additionalProperties")
            .or(it.get("patternProperties"))
            .is_some()
    });
    let is_closed = !speaks_of_others && (!listed.is_empty() || path == "query $");
    for (name, field) in entries(value) {
        let path = format!("{path}.{}", excerpt(name, 100));
        if listed.contains(&name.as_str()) {
            find_undeclared(root, &of_property(&parts, name), field, &path, found);
        } else if is_closed && found.len() < MOST_UNDECLARED {
            let unsent = listed.iter().copied().filter(|it| value.get(it).is_none());
            found.push(format!(
                "{path}: it is not in the description{}",
                did_you_mean(&excerpt(name, 100), unsent)
            ));
        }
    }
}
